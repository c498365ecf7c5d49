"""What normal predicts for each value and pair, and how far a window is from it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope import ledger
from eventscope.cubescope.features import PAIRS, Listing
from eventscope.cubescope.ledger import DRIVERS, MAX_FEATURES, Marks, Predictor
from eventscope.cubescope.saved import Record, Saved
from eventscope.cubescope.volume import WEEKEND, When
from eventscope.events.clock import DAY

_LEAST_BAR = 2.0  # nats
_HABIT = 64  # windows, over which bars and the rate of new features are taken
_SMALL_WINDOW = 200  # events, observed and expected, that count towards any window's distance
_LEAST_DISTANCE = 0.02
_LARGEST_UNIT = 1e50


class Assessment(NamedTuple):
    nats: float
    marks: Marks
    distance: float  # the squared Hellinger distance of the values from their prediction, up to 1
    size: int  # of the lists in `marks`
    sums: NDArray[np.float64]  # the nats over the bar, for each kind of family and of feature


class Baseline:
    """Fading regressions of every feature on the window's volume and its time of the week.

    Among thousands of features some are always surprising. So only the nats count by which one
    passes its family's bar: the surprise of the oddest in an ordinary window. Families of one kind
    restate each other, so they are averaged. A last term grows with the share of the events that
    is out of place.
    """

    def __init__(self, attributes: int, families: int, memory: float) -> None:
        self.ledger = ledger.ledger(64)
        self.windows = 0
        self._memory = memory
        self._unit = 1.0  # Old windows fade because new ones are written in an ever larger unit.
        self._gram = np.zeros((DRIVERS, DRIVERS))
        self._weight = 0.0  # the faded number of windows
        self._events = 0.0  # their faded sum of events
        kinds = np.minimum(np.arange(families) // attributes, PAIRS)
        self._kinds = np.equal.outer(np.arange(PAIRS + 1), kinds).astype(np.float64)
        self._kinds /= np.maximum(self._kinds.sum(axis=1, keepdims=True), 1)
        self._peaks = np.zeros((families, 2))
        self._swings = np.zeros((families, 2))
        self._new = np.zeros(families)
        self._sums = np.zeros((PAIRS + 1, 2))
        self._attributes = attributes
        self._distance = 0.0
        self._present = np.zeros(64, np.bool_)

    def assess(self, listing: Listing, when: When, events: float, doubt: float) -> Assessment:
        """`events` is the volume that the counts are held against. Nothing is learned."""
        size, families = len(listing.features.counts) + self.ledger.sizes[1], len(self._new)
        figures, by_family = np.empty((3, size)), np.zeros((2, families, 2))
        marks = Marks(
            np.empty(size, np.int64),
            figures[0],
            figures[1],
            figures[2],
            by_family[0],
            by_family[1],
            np.zeros(self._attributes),
            np.zeros(families),
            self._present,
        )
        if not self.windows:
            return Assessment(0.0, marks, 0.0, 0, self._sums)
        if not size:  # Nothing is here, and nothing is missed.
            return Assessment(0.0, marks, 0.0, 0, np.zeros(self._sums.shape))
        predictor = self._predictor(when, events, doubt)
        size = ledger.assess(self.ledger, *listing[:3], predictor, marks)
        sums = self._kinds @ marks.totals
        nats = float((sums / np.maximum(self._sums, 1)).sum())
        both = events + float(listing.ticks.sum()) + _SMALL_WINDOW
        distance = float(marks.distances.sum()) / self._attributes / both
        nats += (max(distance - self._distance, 0) / (self._distance + _LEAST_DISTANCE)) ** 2
        return Assessment(nats, marks, distance, size, sums)

    def learn(self, listing: Listing, when: When, events: float, seen: Assessment) -> None:
        """`seen` is this baseline's assessment of the window, whose values now all have rows."""
        if self.windows:
            gain = max(2 / (self.windows + 1), 1 / _HABIT)
            errors = seen.marks.peaks - self._peaks
            self._peaks += gain * errors
            if self.windows > 2:
                self._swings += gain * (np.abs(errors) - self._swings)
                self._distance += gain * (seen.distance - self._distance)
            self._new += gain * (seen.marks.new - self._new)
            if self.windows > 2:  # Until then there were no bars to speak of.
                self._sums += gain * (np.minimum(seen.sums, 4 * self._sums + 4) - self._sums)
        self.windows += 1
        self._fade()
        self._weight += 1
        self._events += events
        drivers, weight = _drivers(when, events, 1.0), self._unit / self._noise(events)
        self._gram += weight * drivers[:, None] * drivers
        self._reserve(len(listing.features.counts))
        ledger.record(self.ledger, *listing[:2], drivers, weight, self._gram[0, 0])

    def forget(self, rows: NDArray[np.int64]) -> None:
        """Drop the features of values that have left the vocabulary."""
        ledger.forget(self.ledger, rows)

    def record(self) -> Record:
        return {
            "windows": self.windows,
            "unit": self._unit,
            "weight": self._weight,
            "events": self._events,
            "distance": self._distance,
            "gram": self._gram,
            "peaks": self._peaks,
            "swings": self._swings,
            "new_features": self._new,
            "usual_nats": self._sums,
            "ledger": ledger.ledger_record(self.ledger),
        }

    def restore(self, saved: Saved, rows: int) -> None:
        """For a vocabulary of so many `rows`."""
        self.windows, self._unit = saved.whole("windows"), saved.number("unit", 1)
        self._weight = saved.number("weight", min(self.windows, 1))
        self._events, self._distance = saved.number("events", 0), saved.number("distance")
        self._gram = saved.floats("gram", *self._gram.shape)
        self._peaks = saved.floats("peaks", *self._peaks.shape)
        self._swings = saved.floats("swings", *self._swings.shape)
        self._new = saved.floats("new_features", *self._new.shape)
        self._sums = saved.floats("usual_nats", *self._sums.shape)
        self.ledger = ledger.restored_ledger(saved.part("ledger"), len(self._new), rows)
        self._present = np.zeros(len(self.ledger.keys), np.bool_)

    def _noise(self, events: float) -> float:
        """A window's variance against the usual: part is fixed, and part grows with its events."""
        return (1 + (events + 1) / (self._events / self._weight + 1)) / 2

    def _predictor(self, when: When, events: float, doubt: float) -> Predictor:
        usual = self._events / self._weight + 1
        gram = self._gram / self._unit
        # Until shown otherwise, a count keeps its share of the volume at every time of the week.
        ridged = gram.copy()
        ridged.flat[:: DRIVERS + 1] += (1, 1e-6 * usual, 2 * usual, 2 * usual, usual)
        inverse = np.linalg.inv(ridged)
        fitted = inverse @ gram
        drivers, noise = _drivers(when, events, when.exposure), self._noise(events)
        mean = inverse @ drivers
        churn = self._new**2
        return Predictor(
            mean / self._unit,
            (2 * inverse - fitted @ inverse) / self._unit,
            self._unit,
            noise / max(self._weight - float(fitted.trace()), 0.5),
            1 + min(float(mean @ drivers) / noise, 1.0),
            (doubt + (1 - min(when.exposure, 1)) ** 2) / 4,
            noise * churn / (4 + 4 * churn),
            np.maximum(self._peaks + self._swings, _LEAST_BAR),
        )

    def _fade(self) -> None:
        growth = 1 + 1 / self._memory
        self._unit *= growth
        self._weight /= growth
        self._events /= growth
        if self._unit > _LARGEST_UNIT:
            self.ledger.sums[self.ledger.sums[:, DRIVERS] < 1e-12 * self._unit] = 0
            self.ledger.sums[:] /= self._unit
            self._gram /= self._unit
            self._unit = 1.0

    def _reserve(self, more: int) -> None:
        """Grow the ledger. At its limit, drop the half with the fewest recent events."""
        size, capacity = int(self.ledger.sizes[0]), len(self.ledger.keys)
        if size + more <= capacity:
            return
        kept = np.ones(size, np.bool_)
        if size + more > MAX_FEATURES and size > MAX_FEATURES // 2:
            order = np.argpartition(-self.ledger.sums[:size, DRIVERS], MAX_FEATURES // 2)
            kept[order[MAX_FEATURES // 2 :]] = False
        capacity = min(1 << (size + more).bit_length(), MAX_FEATURES)
        self.ledger = ledger.resized(self.ledger, kept, capacity)
        self._present = np.zeros(capacity, np.bool_)


def _drivers(when: When, events: float, exposure: float) -> NDArray[np.float64]:
    root = math.sqrt(events)
    if when.phase is None:
        return np.array([math.sqrt(exposure), root, 0.0, 0.0, 0.0])
    angle, weekend = 2 * math.pi * when.phase / DAY, when.phase >= WEEKEND
    return np.array(
        [math.sqrt(exposure), root, root * math.sin(angle), root * math.cos(angle), root * weekend]
    )
