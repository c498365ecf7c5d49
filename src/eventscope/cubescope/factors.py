"""The matrices of a regime: fading counts of each tick and value in each component."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.cubescope.coding import Prior
from eventscope.cubescope.cube import Cube, Table
from eventscope.cubescope.settings import Settings
from eventscope.events.saved import Record, Saved

_LEAST_SMOOTHING, _MOST_SMOOTHING = 0.1, 1e9
_LARGEST_UNIT = 1e20  # leaves float32 room for 1e18 events

# `Counts` or a `Prior`, without the names, which would cost numba a microsecond in each call.
_Plain = tuple[Any, ...]


class Counts(NamedTuple):
    rows: NDArray[np.float32]  # by row of the vocabulary and component
    totals: NDArray[np.float64]  # by component
    smoothing: NDArray[np.float64]  # by group: the events that the background stands for


class Factors:
    """A component gives a value (count + smoothing * background) / (total + smoothing).

    A tick's mixture falls back in the same way on the mixture of all ticks. Old windows fade
    because new ones are written in an ever larger unit, so only a window's own rows are touched.
    """

    def __init__(self, components: int, smoothing: NDArray[np.float64]) -> None:
        rows = np.zeros((0, components), np.float32)
        self.counts = Counts(rows, np.zeros(components), smoothing.copy())
        self._unit = 1.0

    @classmethod
    def blank(cls, cube: Cube, components: int) -> "Factors":
        """No counts, and the smoothing that the values seen once call for (Good-Turing)."""
        events, groups = cube.counts.sum(), cube.cells.shape[1]
        occurrences = np.bincount(
            cube.cells.ravel(), np.repeat(cube.counts, groups), len(cube.rows)
        )
        once = np.add.reduceat(occurrences == 1, cube.starts[:-1], dtype=np.float64)
        smoothing = 1 + once * events / (events - once + 1) / components
        smoothing[0] = components
        return cls(components, np.minimum(smoothing, _MOST_SMOOTHING))

    def emptied(self) -> "Factors":
        """No counts, and the same smoothing."""
        return Factors(len(self.counts.totals), self.counts.smoothing)

    @property
    def events(self) -> float:
        return float(self.counts.totals.sum()) / self._unit

    def prior(self, cube: Cube, backoff: NDArray[np.float64]) -> Prior:
        components = len(self.counts.totals)
        shape = (len(cube.rows), components)
        prior = Prior(
            np.empty(shape), np.empty((len(cube.starts) - 1, components)), np.empty(shape)
        )
        _fill_prior((*self.counts,), self._unit, cube.starts, cube.rows, backoff, (*prior,))
        return prior

    def tune(self, cube: Cube, prior: Prior, counts: Table) -> None:
        """Move the smoothing towards what would have coded this window best."""
        _tune((*self.counts,), self._unit, cube.starts, cube.rows, (*prior,), counts)

    def absorb(self, cube: Cube, counts: Table, weight: float, memory: int, rows: int) -> None:
        """Fade to about `memory` windows, and add `weight` times a window. There are `rows` now."""
        self._reserve(rows)
        self._unit *= 1 + 1 / memory
        if self._unit > _LARGEST_UNIT:
            self.counts.rows[self.counts.rows < 1e-12 * self._unit] = 0  # Denormals are slow.
            self.counts.rows[:] /= self._unit
            self.counts.totals[:] /= self._unit
            self._unit = 1.0
        _absorb((*self.counts,), cube.starts, cube.rows, counts, weight * self._unit)

    def pool(self, evicted: NDArray[np.int64], other: int) -> None:
        table = self.counts.rows
        rows = evicted[evicted < len(table)]
        if len(rows):
            # `sum` adds a lone column in pairs, so spare rows would change how it rounds.
            table[other] += table.take(rows, axis=0).cumsum(axis=0)[-1]
            table[rows] = 0

    def table(self, rows: NDArray[np.int64]) -> Table:
        """The counts of `rows`, in events."""
        held = rows < len(self.counts.rows)
        table = np.zeros((len(rows), len(self.counts.totals)))
        table[held] = self.counts.rows[rows[held]]
        return table / self._unit

    def record(self, rows: int) -> Record:
        """The vocabulary has `rows` rows. Any further ones here are spare room."""
        return {
            "counts": self.counts.rows[:rows],
            "totals": self.counts.totals,
            "smoothing": self.counts.smoothing,
            "unit": self._unit,
        }

    @classmethod
    def restored(cls, saved: Saved, settings: Settings) -> "Factors":
        components = settings.components
        factors = cls(components, saved.floats("smoothing", len(settings.attributes) + 1))
        factors.counts = factors.counts._replace(
            rows=saved.array("counts", np.float32, (None, components)),
            totals=saved.floats("totals", components),
        )
        factors._unit = saved.number("unit", 1)
        return factors

    def _reserve(self, rows: int) -> None:
        old = self.counts.rows
        if rows > len(old):
            new = np.zeros((rows + rows // 2, old.shape[1]), np.float32)
            new[: len(old)] = old
            self.counts = self.counts._replace(rows=new)


@step
def _held(table: NDArray[np.float32], row: int, k: int, unit: float) -> float:
    """In events. The reciprocal is taken once for a whole loop, where a division would not be."""
    return float(table[row, k]) * (1 / unit) if 0 <= row < len(table) else 0.0


@kernel
def _fill_prior(
    held: _Plain,
    unit: float,
    starts: NDArray[np.int64],
    rows: NDArray[np.int64],
    backoff: NDArray[np.float64],
    prior: _Plain,
) -> None:
    (table, sizes, smoothing), (counts, totals, means) = held, prior
    components, events = len(sizes), 0.0
    for k in range(components):
        events += sizes[k] / unit
    fallback = totals[0]
    for k in range(components):
        fallback[k] = smoothing[0] * ((sizes[k] / unit + 1) / (events + components))
    for tick in range(starts[1]):
        total = 0.0
        for k in range(components):
            counts[tick, k] = _held(table, tick, k, unit) + fallback[k]
            total += counts[tick, k]
        for k in range(components):
            means[tick, k] = counts[tick, k] / total
    for group in range(1, len(totals)):
        for k in range(components):
            totals[group, k] = sizes[k] / unit + smoothing[group]
        for value in range(starts[group], starts[group + 1]):
            row, background = rows[value], smoothing[group] * backoff[value]
            for k in range(components):
                count = counts[value, k] = _held(table, row, k, unit) + background
                means[value, k] = count / totals[group, k]


@kernel
def _tune(
    held: _Plain,
    unit: float,
    starts: NDArray[np.int64],
    rows: NDArray[np.int64],
    prior: _Plain,
    counts: Table,
) -> None:
    """A damped EM step: compare the events that the background explained with those it expected."""
    (table, _, smoothing), (before, _, means) = held, prior
    for group in range(len(smoothing)):
        events = explained = expected = 0.0
        for value in range(starts[group], starts[group + 1]):
            for k in range(counts.shape[1]):
                count = counts[value, k]
                share = count / before[value, k]
                events += count
                explained += count - share * _held(table, rows[value], k, unit)
                expected += share * means[value, k]  # the count, over its prior's total
        expected *= smoothing[group]
        odds = (explained + 1) / (expected + 1) * (events - expected + 1) / (events - explained + 1)
        tuned = smoothing[group] * min(max(odds, 0.25), 4.0) ** 0.5
        smoothing[group] = min(max(tuned, _LEAST_SMOOTHING), _MOST_SMOOTHING)


@kernel
def _absorb(
    held: _Plain, starts: NDArray[np.int64], rows: NDArray[np.int64], counts: Table, weight: float
) -> None:
    table, totals, _ = held
    for value in range(len(counts)):
        for k in range(counts.shape[1]):
            table[rows[value], k] += weight * counts[value, k]
    for tick in range(starts[1]):
        for k in range(counts.shape[1]):
            totals[k] += weight * counts[tick, k]
