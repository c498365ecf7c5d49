"""How many events a window should hold, for the regimes' levels, the bits and the forecasts.

Five forecasters work on the logarithm of the count: a steady level, a quick one, and levels with a
shape for the day, for workdays and weekends, and for the week. Each weighs by its past errors, so
a stream without a cycle does not pay for one.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.cubescope.sheet import Line, Sheet, new_sheet
from eventscope.events.clock import DAY, HOUR
from eventscope.events.saved import LARGEST, Record, Saved

WEEKEND = 5 * DAY  # seconds from Monday's midnight

_STEADY, _QUICK, _DAILY, _WORKING, _WEEKLY = range(5)
_SHORTEST_SLOT = 600  # seconds
_SHAPE_GAIN = 0.15  # a cycle
_LONGEST_LAG = 10_080  # windows: a week of minutes
_ODD = 3.0  # standard deviations

_STATE = np.dtype(
    [
        ("models", "i8"),  # that are in use: without a calendar, the first two
        ("slot", "f8"),  # seconds
        ("slots", "i8"),  # in a day
        ("day", "i8"),  # in windows
        ("lags", "i8", (2,)),  # of the cycles, in windows; 0 for one that is not followed
        ("memory", "f8"),
        ("shape_gain", "f8"),
        ("gains", "f8", (5,)),
        ("windows", "i8"),
        ("spread", "f8"),  # the variance beyond that of a Poisson count
        ("levels", "f8", (5,)),
        ("errors", "f8", (5,)),  # mean squares
        ("shape_sums", "f8", (5,)),
        ("shape_sizes", "i8", (5,)),
    ]
)


class Volume(NamedTuple):
    state: NDArray[Any]  # one line
    shapes: NDArray[np.float64]  # the day's, the two kinds of day's, the week's
    visits: NDArray[np.int64]
    history: NDArray[np.float64]  # a ring of logarithms

    @classmethod
    def blank(cls, seconds: float | None) -> "Volume":
        """`seconds` is the length of a window, where the clock has a calendar."""
        state = np.zeros(1, _STATE)
        own, day = state[0], DAY / seconds if seconds else 32.0
        own["models"] = _WEEKLY + 1 if seconds else _DAILY
        own["day"] = min(math.ceil(day), LARGEST) if seconds else 1
        own["lags"] = [
            round(lag) if seconds and 4 <= lag <= _LONGEST_LAG else 0 for lag in (day, 7 * day)
        ]
        own["slot"] = slot = min(max(seconds or HOUR, _SHORTEST_SLOT), HOUR)
        own["slots"] = slots = math.ceil(DAY / slot)
        own["shape_gain"] = _SHAPE_GAIN * min(DAY / slot, day) / day if day > 24 else _SHAPE_GAIN
        gain = min(max(1 / day, 1 / 200), 1 / 4)
        own["gains"] = [min(gain, 1 / 32), 0.5, gain, gain, gain]
        own["memory"] = min(max(7 * day, 48), 1024)
        shapes, history = np.zeros(10 * slots), np.full(2 * own["lags"].max() + 1, np.nan)
        return cls(state, shapes, np.zeros(len(shapes), np.int64), history)

    @property
    def day(self) -> int:
        """In windows."""
        return int(self.state[0]["day"])

    def record(self) -> Record:
        own = self.state[0]
        return {name: own[name].item() for name in ("windows", "spread")} | self._arrays()

    def restore(self, saved: Saved) -> None:
        own = self.state[0]
        own["windows"], own["spread"] = saved.whole("windows"), saved.number("spread", 0)
        for name, array in self._arrays().items():
            within = (0, LARGEST) if array.dtype == np.int64 else None
            array[:] = saved.array(name, array.dtype, array.shape, within)

    def _arrays(self) -> Record:
        return {
            **{n: self.state[0][n] for n in ("levels", "errors", "shape_sums", "shape_sizes")},
            "shapes": self.shapes,
            "visits": self.visits,
            "history": self.history,
        }


def foreseen(
    events: NDArray[np.float64], phases: Sequence[float], seconds: float | None
) -> NDArray[np.float64]:
    """`[origin, lead]`: window `origin + lead`, as foreseen from the windows before `origin`.

    There are `phases` for the windows that have `events`, and for those to come.
    """
    sheet, guesses = new_sheet(phases), np.zeros((len(events) + 1, len(phases) - len(events)))
    sheet["events"][: len(events)] = events
    _foresee(Volume.blank(seconds), sheet, guesses)
    return guesses


def usual_events(
    volume: Volume, phases: Sequence[float]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The mean events of windows that begin at these times, and whether any has begun then."""
    sheet = new_sheet(phases)
    _follow(volume._replace(history=np.full_like(volume.history, np.nan)), sheet)
    means = sheet["foreseen"] * math.exp(min(volume.state["spread"][0], 1) / 2)
    return means, volume.visits[sheet["slots"][:, _WEEKLY]] > 0


def follow(volume: Volume, sheet: Sheet, first: int) -> None:
    """Forecast the windows from number `first` on, and learn from the ordinary ones."""
    turns = len(volume.history)
    sheet["turn"] = (np.arange(len(sheet)) + first % turns) % turns
    _follow(volume, sheet)


@kernel
def _follow(volume: Volume, sheet: Sheet) -> None:
    for window in sheet:
        forecast(volume, window)
        window.bits = count_bits(window)
        if not window.teaches:
            continue
        # Ordinary or not, a count may come again at this time of the day or week.
        volume.history[window.turn] = math.log1p(window.events / window.exposure)
        if window.new_normal:
            for model in range(_WEEKLY + 1):
                volume.state[0].levels[model] += window.error
        elif not window.alert:
            teach_volume(volume, window)


@kernel
def _foresee(volume: Volume, sheet: Sheet, guesses: NDArray[np.float64]) -> None:
    for origin in range(len(guesses)):
        for lead in range(guesses.shape[1]):
            forecast(volume, sheet[origin + lead])
            guesses[origin, lead] = sheet[origin + lead].foreseen if origin else 0.0
        teach_volume(volume, sheet[origin])


@step
def forecast(volume: Volume, window: Line) -> None:
    """Judge a window's count, in its line."""
    own, events, exposure = volume.state[0], window.events, window.exposure
    observed = math.log1p(events / exposure)
    guess, level = _blend(volume, window)
    if not own.windows:
        window.foreseen, window.variance, window.level = events, 1.0, observed
        window.error = window.doubt = 0.0
        return
    window.doubt = 0.0
    # A stream with a daily cycle may differ as much again on its first weekend.
    if own.models > _DAILY and not volume.visits[window.slots[_WEEKLY]]:
        best = min(own.errors[_DAILY], min(own.errors[_WORKING], own.errors[_WEEKLY]))
        if window.phase >= WEEKEND or not volume.visits[window.slots[_WORKING]]:
            window.doubt = max(own.errors[_STEADY] - best, 0.0)
    spread = own.spread * (1 + 4 / own.windows) + window.doubt
    spread += (min(abs(1 - exposure), 1.0) / 4) ** 2
    tolerance = _ODD * math.sqrt(spread + _counting_noise(math.expm1(max(guess, 0.0))))
    if abs(observed - guess) > tolerance:
        # What this time brought in the last cycle, unless the cycle before brought otherwise.
        for cycle in range(2):
            lag = own.lags[cycle]
            last, before = volume.history[window.turn - lag], volume.history[window.turn - 2 * lag]
            is_nearer = abs(observed - last) < abs(observed - guess)
            if lag and is_nearer and not abs(last - before) > tolerance:
                guess = last
    guess = max(guess, 0.0)
    window.foreseen = expected = math.expm1(guess) * exposure
    window.variance = spread + _counting_noise(expected)
    window.error = math.log1p(events) - math.log1p(expected)
    window.level = level + observed - guess


@step
def _blend(volume: Volume, window: Line) -> tuple[float, float]:
    """The forecasters' weighed guess, and their mean level. Each one's own goes in the line."""
    own = volume.state[0]
    slot = int(window.phase % DAY // own.slot)
    window.slots[_DAILY] = slot
    window.slots[_WORKING] = (1 + (window.phase >= WEEKEND)) * own.slots + slot
    window.slots[_WEEKLY] = (3 + int(window.phase / DAY)) * own.slots + slot
    guess = blend = level = total = 0.0
    for model in range(own.models):
        # A shape that has not seen this time yet defers to the next simpler forecaster.
        if model < _DAILY:
            guess = own.levels[model]
        elif volume.visits[window.slots[model]]:
            guess = own.levels[model] + volume.shapes[window.slots[model]]
        window.guesses[model] = guess
        # The quick one would follow a disruption down, and hide it.
        if model != _QUICK or own.models == _DAILY:
            weight = (own.errors[model] + 1e-6) ** -4.0
            shape = own.shape_sums[model] / max(own.shape_sizes[model], 1)
            blend += weight * guess
            level += weight * (own.levels[model] + shape)
            total += weight
    return blend / total, level / total


@step
def teach_volume(volume: Volume, window: Line) -> None:
    """With a window that was forecast."""
    own, observed = volume.state[0], math.log1p(window.events / window.exposure)
    if own.windows:
        gain = max(2 / (own.windows + 1), 1 / own.memory)
        for model in range(own.models):
            error = observed - max(window.guesses[model], 0.0)
            own.errors[model] += gain * (error**2 - own.errors[model])
        beyond = min(window.error**2, 16 * window.variance) - _counting_noise(window.foreseen)
        # A count that was sure to be near zero says little of how large counts vary.
        gain *= (window.foreseen + 1) / (window.foreseen + 4)
        own.spread = max(own.spread + gain * (beyond - own.spread), 0.0)
    else:
        for model in range(_WEEKLY + 1):
            own.levels[model] = observed
    own.windows += 1
    reach = _ODD * math.sqrt(window.variance)
    for model in range(own.models):
        error, slot = observed - own.levels[model], window.slots[model]
        if model < _DAILY:
            own.levels[model] += max(own.gains[model], 1 / own.windows) * error
            continue
        error -= volume.shapes[slot]
        if volume.visits[slot]:
            move = own.gains[model] * min(max(error, -reach), reach)
            own.levels[model] += move
            error -= move
        else:
            own.shape_sizes[model] += 1
        volume.visits[slot] += 1
        move = max(own.shape_gain, 1 / volume.visits[slot]) * error
        volume.shapes[slot] += move
        own.shape_sums[model] += move


@step
def count_bits(window: Line) -> float:
    """The cost of a count under the negative binomial with the forecast's mean and variance."""
    events, mean = window.events, max(window.foreseen, 0.01)
    shape = 1 / max(window.variance - _counting_noise(window.foreseen), 1e-6)
    ways = math.lgamma(events + shape) - math.lgamma(shape) - math.lgamma(events + 1)
    nats = shape * math.log1p(mean / shape) + events * math.log1p(shape / mean) - ways
    return float(nats / math.log(2))


@step
def _counting_noise(mean: float) -> float:
    """About the variance of log(1 + a Poisson count)."""
    return (mean + 0.05) / (mean + 1) ** 2
