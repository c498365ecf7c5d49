"""What normal predicts for each value and pair, and how far a window is from it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.cubescope import ledger
from eventscope.cubescope.features import PAIRS, Features
from eventscope.cubescope.ledger import (
    DRIVERS,
    MAX_FEATURES,
    Ledger,
    Marks,
    assess_features,
    record_features,
)
from eventscope.cubescope.sheet import NO_CALENDAR, Line
from eventscope.cubescope.volume import WEEKEND
from eventscope.events.clock import DAY
from eventscope.events.saved import Record, Saved

_LEAST_BAR = 2.0  # nats
_HABIT = 64  # windows, over which bars and the rate of new features are taken
_SMALL_WINDOW = 200  # events, observed and expected, that count towards any window's distance
_LEAST_DISTANCE = 0.02
_LARGEST_UNIT = 1e50

_STATE = np.dtype(
    [
        ("attributes", "i8"),
        ("memory", "f8"),
        ("windows", "i8"),
        ("unit", "f8"),  # Old windows fade because new ones are written in an ever larger unit.
        ("weight", "f8"),  # the faded number of windows
        ("events", "f8"),  # their faded sum of events
        ("distance", "f8"),
        ("gram", "f8", (DRIVERS, DRIVERS)),
        ("usual_nats", "f8", (PAIRS + 1, 2)),
    ]
)
_FAMILY = np.dtype([("peaks", "f8", (2,)), ("swings", "f8", (2,)), ("new_features", "f8")])


class Sums(NamedTuple):
    """A baseline, as kernels take it."""

    state: NDArray[Any]  # one line
    families: NDArray[Any]
    ledger: Ledger


class Baseline:
    """Fading regressions of every feature on the window's volume and its time of the week.

    Among thousands of features some are always surprising. So only the nats count by which one
    passes its family's bar: the surprise of the oddest in an ordinary window. Families of one kind
    restate each other, so they are averaged. A last term grows with the share of the events that
    is out of place.
    """

    def __init__(self, attributes: int, families: int, memory: float) -> None:
        state = np.zeros(1, _STATE)
        state["attributes"], state["memory"], state["unit"] = attributes, memory, 1.0
        self.sums = Sums(state, np.zeros(families, _FAMILY), ledger.ledger(64))

    @property
    def windows(self) -> int:
        return int(self.sums.state[0]["windows"])

    def make_room(self, more: int) -> None:
        """For a window of so many features. A full ledger drops the half with the fewest events."""
        own, held = self.sums.state[0], self.sums.ledger
        if (unit := own["unit"]) > _LARGEST_UNIT:
            held.sums[held.sums[:, DRIVERS] < 1e-12 * unit] = 0
            held.sums[:] /= unit
            own["gram"] /= unit
            own["unit"] = 1.0
        size = int(held.sizes[0])
        if size + more <= len(held.keys):
            return
        kept = np.ones(size, np.bool_)
        if size + more > MAX_FEATURES and size > MAX_FEATURES // 2:
            order = np.argpartition(-held.sums[:size, DRIVERS], MAX_FEATURES // 2)
            kept[order[MAX_FEATURES // 2 :]] = False
        capacity = min(1 << (size + more).bit_length(), MAX_FEATURES)
        self.sums = self.sums._replace(ledger=ledger.resized(held, kept, capacity))

    def forget(self, rows: NDArray[np.int64]) -> None:
        """Drop the features of values that have left the vocabulary."""
        ledger.forget(self.sums.ledger, rows)

    def record(self) -> Record:
        (own,), families, held = self.sums
        return {
            **{name: own[name].item() for name in ("windows", "unit", "weight", "events")},
            "distance": own["distance"].item(),
            **{name: own[name] for name in ("gram", "usual_nats")},
            **{name: families[name] for name in ("peaks", "swings", "new_features")},
            "ledger": ledger.ledger_record(held),
        }

    def restore(self, saved: Saved, rows: int) -> None:
        """For a vocabulary of so many `rows`."""
        (own,), families, _ = self.sums
        own["windows"], own["unit"] = saved.whole("windows"), saved.number("unit", 1)
        own["weight"] = saved.number("weight", min(self.windows, 1))
        own["events"], own["distance"] = saved.number("events", 0), saved.number("distance")
        for name in ("gram", "usual_nats"):
            own[name] = saved.floats(name, *own[name].shape)
        for name in ("peaks", "swings", "new_features"):
            families[name] = saved.floats(name, *families[name].shape)
        held = ledger.restored_ledger(saved.part("ledger"), len(families), rows)
        self.sums = self.sums._replace(ledger=held)


@step
def lacks_room(sums: Sums, more: int) -> bool:
    """Whether `Baseline.make_room` has work to do."""
    held = sums.ledger
    return bool(sums.state[0].unit > _LARGEST_UNIT or held.sizes[0] + more > len(held.keys))


@step
def assess(
    sums: Sums,
    features: Features,
    rows: NDArray[np.int64],
    window: Line,
    events: float,
    doubt: float,
    marks: Marks,
) -> float:
    """A window's nats. `events` is the volume that its counts are held against."""
    own, found = sums.state[0], marks.predictor[0]
    window.marked = 0
    if not own.windows:
        return 0.0
    noise = _noise(own, events)
    _fill_drivers(found.drivers, window.phase, events, window.exposure)
    _fill_predictor(own, noise, found)
    found.doubt = (doubt + (1 - min(window.exposure, 1.0)) ** 2) / 4
    for family in range(len(sums.families)):
        usual, seen = sums.families[family], marks.families[family]
        churn = usual.new_features**2
        seen.churn, seen.distance, seen.new = noise * churn / (4 + 4 * churn), 0.0, 0.0
        for regular in range(2):
            seen.bars[regular] = max(usual.peaks[regular] + usual.swings[regular], _LEAST_BAR)
            seen.peaks[regular] = seen.totals[regular] = 0.0
    window.marked = assess_features(sums.ledger, features, rows, window.families, marks)
    nats = distance = 0.0
    for kind in range(PAIRS + 1):
        first = kind * own.attributes
        end = first + own.attributes if kind < PAIRS else len(sums.families)
        for regular in range(2):
            total = 0.0
            for family in range(first, end):
                total += marks.families[family].totals[regular] / (end - first)
            found.excess[kind, regular] = total
            nats += total / max(own.usual_nats[kind, regular], 1.0)
    for family in range(own.attributes):
        distance += marks.families[family].distance
    found.distance = distance / max(own.attributes, 1) / (events + window.events + _SMALL_WINDOW)
    beyond = max(found.distance - own.distance, 0.0)
    return float(nats + (beyond / (own.distance + _LEAST_DISTANCE)) ** 2)


@step
def teach(
    sums: Sums, features: Features, rows: NDArray[np.int64], window: Line, marks: Marks
) -> None:
    """`marks` are this baseline's assessment of the window, whose values now all have `rows`."""
    own, found = sums.state[0], marks.predictor[0]
    gain = max(2 / (own.windows + 1), 1 / _HABIT)
    late_gain = gain if own.windows > 2 else 0.0  # Until then there were no bars to speak of.
    if own.windows:
        for family in range(len(sums.families)):
            usual, seen = sums.families[family], marks.families[family]
            usual.new_features += gain * (seen.new - usual.new_features)
            for regular in range(2):
                error = seen.peaks[regular] - usual.peaks[regular]
                usual.peaks[regular] += gain * error
                usual.swings[regular] += late_gain * (abs(error) - usual.swings[regular])
        own.distance += late_gain * (found.distance - own.distance)
        for kind in range(PAIRS + 1):
            for regular in range(2):
                nats = own.usual_nats[kind, regular]
                error = min(found.excess[kind, regular], 4 * nats + 4) - nats
                own.usual_nats[kind, regular] = nats + late_gain * error
    growth = 1 + 1 / own.memory
    own.windows += 1
    own.unit *= growth
    own.weight, own.events = own.weight / growth + 1, own.events / growth + window.events
    drivers, weight = found.drivers, own.unit / _noise(own, window.events)
    _fill_drivers(drivers, window.phase, window.events, 1.0)
    for one in range(DRIVERS):
        for other in range(DRIVERS):
            own.gram[one, other] += weight * drivers[one] * drivers[other]
    record_features(sums.ledger, features, rows, drivers, weight, own.gram[0, 0])


@step
def _noise(own: Line, events: float) -> float:
    """A window's variance against the usual: part is fixed, and part grows with its events."""
    return float((1 + (events + 1) / (own.events / own.weight + 1)) / 2)


@step
def _fill_drivers(out: NDArray[np.float64], phase: float, events: float, exposure: float) -> None:
    out[0], out[1] = math.sqrt(exposure), math.sqrt(events)
    root, angle = out[1] * (phase != NO_CALENDAR), 2 * math.pi * phase / DAY
    out[2], out[3] = root * math.sin(angle), root * math.cos(angle)
    out[4] = root * (phase >= WEEKEND)


@step
def _fill_predictor(own: Line, noise: float, out: Line) -> None:
    """From the drivers, which `out` has."""
    usual, ridge, inverse = own.events / own.weight + 1, out.ridge, out.inverse
    # Until shown otherwise, a count keeps its share of the volume at every time of the week.
    ridge[0], ridge[1], ridge[2], ridge[3], ridge[4] = 1, 1e-6 * usual, 2 * usual, 2 * usual, usual
    for one in range(DRIVERS):
        for other in range(DRIVERS):
            inverse[one, other] = own.gram[one, other] / own.unit + ridge[one] * (one == other)
    _invert(inverse)
    freedom, leverage = own.weight, 0.0
    for one in range(DRIVERS):
        mean = 0.0
        for other in range(DRIVERS):
            mean += inverse[one, other] * out.drivers[other]
            explained = inverse[one, other]
            for third in range(DRIVERS):
                explained += inverse[one, third] * ridge[third] * inverse[third, other]
            out.explained[one, other] = explained / own.unit * ((other <= one) + (other < one))
        out.mean[one] = mean / own.unit
        leverage += mean * out.drivers[one]
        freedom -= 1 - inverse[one, one] * ridge[one]
    out.unit, out.scale = own.unit, noise / max(freedom, 0.5)
    out.leverage = 1 + min(leverage / noise, 1.0)


@step
def _invert(matrix: NDArray[np.float64]) -> None:
    """In place, by Gauss-Jordan elimination. A positive definite matrix needs no pivoting."""
    for pivot in range(len(matrix)):
        scale, matrix[pivot, pivot] = matrix[pivot, pivot], 1.0
        for column in range(len(matrix)):
            matrix[pivot, column] /= scale
        for row in range(len(matrix)):
            if row != pivot:
                scale, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(len(matrix)):
                    matrix[row, column] -= scale * matrix[pivot, column]
