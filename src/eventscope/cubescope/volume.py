"""How many events a window should hold, by the time of day and the day of the week.

Five forecasters work on the logarithm of the count: a steady level, a quick one, and levels with a
shape for the day, for workdays and weekends, and for the week. Each weighs by its past errors, so
a stream without a cycle does not pay for one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.saved import LARGEST, Record, Saved
from eventscope.events.clock import DAY, HOUR

WEEKEND = 5 * DAY  # seconds from Monday's midnight

_STEADY, _QUICK, _DAILY, _WORKING, _WEEKLY = range(5)
_SHORTEST_SLOT = 600  # seconds
_SHAPE_GAIN = 0.15  # a cycle
_LONGEST_LAG = 10_080  # windows: a week of minutes
_LEAST_SHARE = 0.01  # of a window's events
_ODD = 3.0  # standard deviations


class When(NamedTuple):
    number: int
    phase: float | None  # seconds from local Monday's midnight to the start; None with no calendar
    exposure: float  # the window's observed part, as a share of an ordinary window's events


class Forecast(NamedTuple):
    expected: float  # events
    variance: float  # of the logarithm
    deviation: float  # of the observed count, in standard deviations
    error: float  # the observed logarithm less the expected one
    level: float  # the observed logarithm, less the part that the time of the week explains
    doubt: float  # the variance that is owed to a part of the week not yet seen


class Volume:
    def __init__(self, seconds: float | None, ticks: int) -> None:
        """`seconds` is the length of a window, where the clock has a calendar."""
        self._calendar = seconds is not None
        day = DAY / seconds if seconds else 32.0  # in windows
        self.day = math.ceil(day) if seconds else 1
        self.lags = [
            round(lag) for lag in (day, 7 * day) if seconds and 4 <= lag <= _LONGEST_LAG
        ]  # of the cycles, in windows
        self._slot = min(max(seconds or HOUR, _SHORTEST_SLOT), HOUR)
        self._slots = math.ceil(DAY / self._slot)  # in a day
        self._shape_gain = (
            _SHAPE_GAIN * min(DAY / self._slot, day) / day if day > 24 else _SHAPE_GAIN
        )
        gain = min(max(1 / day, 1 / 200), 1 / 4)
        self._gains = [min(gain, 1 / 32), 0.5, gain, gain, gain]
        self._memory = min(max(7 * day, 48), 1024)
        self._levels = [0.0] * 5
        self._errors = [0.0] * 5  # mean squares
        self._shapes = [0.0] * (10 * self._slots)  # the day's, the two kinds of day's, the week's
        self._visits = [0] * (10 * self._slots)
        self._shape_sums = [0.0] * 5
        self._shape_sizes = [0] * 5
        self._spread = 0.0  # the variance beyond that of a Poisson count
        self._windows = 0
        self._history = [math.nan] * (2 * max(self.lags, default=0) + 1)  # a ring of logarithms
        self._profile = np.ones(ticks)  # fading events in each tick of a window

    def cut_short(self, when: When, events: float, whole: slice, touched: slice) -> When:
        """The exposure of a window of which only some ticks were watched.

        A tick that was watched in part may have brought none of its events or all, as where times
        are rounded, so it counts for whatever suits the number seen.
        """
        least, most = (
            self._profile[ticks].sum() / self._profile.sum() for ticks in (whole, touched)
        )
        suiting = events / max(self.forecast(when, events).expected, 1)
        share = max(min(max(suiting, least), most), _LEAST_SHARE)
        return when._replace(exposure=when.exposure * float(share))

    def expected(self, when: When) -> float:
        """The events of a window that has not come yet."""
        guess = _dot(self._weights(), self._guesses(self._slots_at(when.phase)))
        return math.expm1(max(guess, 0.0)) * when.exposure

    def forecast(self, when: When, events: float, shift: float = 0.0) -> Forecast:
        """Judge a count. `shift` moves the level, to try another normal."""
        observed = math.log1p(events / when.exposure)
        if not self._windows:
            return Forecast(events, 1.0, 0.0, 0.0, observed, 0.0)
        slots = self._slots_at(when.phase)
        weights = self._weights()
        guess = shift + _dot(weights, self._guesses(slots))
        level = shift + _dot(weights, self._mean_levels())
        doubt = self._doubt(when, slots)
        spread = self._spread * (1 + 4 / self._windows) + doubt
        spread += (min(abs(1 - when.exposure), 1) / 4) ** 2
        tolerance = _ODD * math.sqrt(spread + _counting_noise(math.expm1(max(guess, 0))))
        if abs(observed - guess) > tolerance:
            echoes = self._echoes(when.number, tolerance)
            guess = min([guess, *echoes], key=lambda other: abs(observed - other))
        guess = max(guess, 0.0)
        expected = math.expm1(guess) * when.exposure
        variance = spread + _counting_noise(expected)
        error = math.log1p(events) - math.log1p(expected)
        # The logarithm overstates the fall of a small count.
        square = min(error**2 / variance, 2 * deviance(events, max(expected, 1 / self._memory)))
        deviation = math.copysign(math.sqrt(square), error)
        return Forecast(expected, variance, deviation, error, level + observed - guess, doubt)

    def remember(self, when: When, events: float) -> None:
        """Note a count, ordinary or not, in case it comes again at this time of the day or week."""
        self._history[when.number % len(self._history)] = math.log1p(events / when.exposure)

    def learn(self, when: When, ticks: NDArray[np.float64], forecast: Forecast) -> None:
        """`ticks` has the events of each tick, or one figure for them all."""
        observed = math.log1p(float(ticks.sum()) / when.exposure)
        self._profile *= 1 - 1 / self._memory
        self._profile += ticks + 1e-9
        if not self._windows:
            self._levels = [observed] * 5
        slots = self._slots_at(when.phase)
        reach = _ODD * math.sqrt(forecast.variance)
        if self._windows:
            self._learn_errors(observed, self._guesses(slots), forecast)
        self._windows += 1
        for model in (_STEADY, _QUICK):
            error = observed - self._levels[model]
            self._levels[model] += max(self._gains[model], 1 / self._windows) * error
        for model, slot in enumerate(slots, _DAILY):
            error = observed - self._levels[model] - self._shapes[slot]
            if self._visits[slot]:
                step = self._gains[model] * min(max(error, -reach), reach)
                self._levels[model] += step
                error -= step
            else:
                self._shape_sizes[model] += 1
            self._visits[slot] += 1
            step = max(self._shape_gain, 1 / self._visits[slot]) * error
            self._shapes[slot] += step
            self._shape_sums[model] += step

    def move(self, shift: float) -> None:
        self._levels = [level + shift for level in self._levels]

    def freeze(self) -> None:
        """Nothing more will be learned, so the quick level would go stale."""
        if not self._calendar:
            self._spread += max(self._errors[_STEADY] - self._errors[_QUICK], 0)
            self._levels[_QUICK] = self._levels[_STEADY]

    def record(self) -> Record:
        return {
            "windows": self._windows,
            "spread": self._spread,
            "levels": np.array(self._levels),
            "errors": np.array(self._errors),
            "shapes": np.array(self._shapes),
            "visits": np.array(self._visits, np.int64),
            "shape_sums": np.array(self._shape_sums),
            "shape_sizes": np.array(self._shape_sizes, np.int64),
            "history": np.array(self._history),
            "profile": self._profile,
        }

    def restore(self, saved: Saved) -> None:
        def floats(name: str, blank: list[float]) -> list[float]:
            return list(saved.floats(name, len(blank)).tolist())

        def counts(name: str, blank: list[int]) -> list[int]:
            return list(saved.array(name, np.int64, (len(blank),), (0, LARGEST)).tolist())

        self._windows, self._spread = saved.whole("windows"), saved.number("spread", 0)
        self._levels, self._errors = floats("levels", self._levels), floats("errors", self._errors)
        self._shapes, self._visits = floats("shapes", self._shapes), counts("visits", self._visits)
        self._shape_sums = floats("shape_sums", self._shape_sums)
        self._shape_sizes = counts("shape_sizes", self._shape_sizes)
        self._history = floats("history", self._history)
        self._profile = saved.floats("profile", len(self._profile))

    def _learn_errors(self, observed: float, guesses: list[float], forecast: Forecast) -> None:
        gain = max(2 / (self._windows + 1), 1 / self._memory)
        for model, guess in enumerate(guesses):
            self._errors[model] += gain * ((observed - max(guess, 0)) ** 2 - self._errors[model])
        square = min(forecast.error**2, 16 * forecast.variance)
        beyond = square - _counting_noise(forecast.expected)
        # A count that was sure to be near zero says little of how large counts vary.
        gain *= (forecast.expected + 1) / (forecast.expected + 4)
        self._spread = max(self._spread + gain * (beyond - self._spread), 0.0)

    def _slots_at(self, phase: float | None) -> tuple[int, ...]:
        if phase is None:
            return ()
        slot, size = int(phase % DAY // self._slot), self._slots
        return slot, (1 + (phase >= WEEKEND)) * size + slot, (3 + int(phase // DAY)) * size + slot

    def _guesses(self, slots: tuple[int, ...]) -> list[float]:
        """A shape that has not seen this time yet defers to the next simpler forecaster."""
        guesses = self._levels[:_DAILY]
        for model, slot in enumerate(slots, _DAILY):
            seen = self._visits[slot]
            guesses.append(self._levels[model] + self._shapes[slot] if seen else guesses[-1])
        return guesses

    def _mean_levels(self) -> list[float]:
        shapes = zip(self._levels, self._shape_sums, self._shape_sizes, strict=True)
        return [level + total / max(size, 1) for level, total, size in shapes]

    def _weights(self) -> list[float]:
        errors = self._errors if self._calendar else self._errors[:_DAILY]
        weights = [(error + 1e-6) ** -4 for error in errors]
        if self._calendar:
            weights[_QUICK] = 0.0  # It would follow a disruption down, and hide it.
        total = sum(weights)
        return [weight / total for weight in weights]

    def _doubt(self, when: When, slots: tuple[int, ...]) -> float:
        """A stream with a daily cycle may differ as much again on its first weekend."""
        if when.phase is None or self._visits[slots[2]]:
            return 0.0
        if self._visits[slots[1]] and when.phase < WEEKEND:
            return 0.0
        return max(self._errors[_STEADY] - min(self._errors[_DAILY:]), 0.0)

    def _echoes(self, number: int, tolerance: float) -> list[float]:
        """What this time brought in the last cycle, unless the cycle before brought otherwise."""
        size = len(self._history)
        pairs = ([self._history[(number - n * lag) % size] for n in (1, 2)] for lag in self.lags)
        return [
            last
            for last, before in pairs
            if not math.isnan(last) and not abs(last - before) > tolerance
        ]


def deviance(count: float, expected: float) -> float:
    """The nats by which a Poisson count is likelier under its own mean than under `expected`."""
    return max((count * math.log(count / expected) if count else 0.0) - count + expected, 0.0)


def count_bits(events: float, forecast: Forecast) -> float:
    """The cost of a count under the negative binomial with the forecast's mean and variance."""
    mean = max(forecast.expected, 0.01)
    shape = 1 / max(forecast.variance - _counting_noise(forecast.expected), 1e-6)
    ways = math.lgamma(events + shape) - math.lgamma(shape) - math.lgamma(events + 1)
    nats = shape * math.log1p(mean / shape) + events * math.log1p(shape / mean) - ways
    return nats / math.log(2)


def _counting_noise(mean: float) -> float:
    """About the variance of log(1 + a Poisson count)."""
    return (mean + 0.05) / (mean + 1) ** 2


def _dot(weights: list[float], figures: list[float]) -> float:
    return sum(weight * figure for weight, figure in zip(weights, figures, strict=False))
