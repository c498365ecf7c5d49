"""A rate that is a sum of terms with weights of 0 or more, fitted by maximum likelihood."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, vector_step

# Some terms' values, `[term, event]`, and their integrals over the time watched.
Block = tuple[NDArray[Any], NDArray[np.float64]]

_MOST_SWEEPS = 60
_SETTLED = 0.02  # nats gained in a sweep


class Terms(NamedTuple):
    """Sparse columns: each term's value at the events, scaled so that its integral over time is 1.

    A term's weight is therefore the number of events that it accounts for.
    """

    offsets: NDArray[np.int64]
    rows: NDArray[np.uint32]
    values: NDArray[np.float64]


class Fit(NamedTuple):
    weights: NDArray[np.float64]
    rates: NDArray[np.float64]  # at each event

    @property
    def log_likelihood(self) -> float:
        return float(np.log(self.rates).sum() - self.weights.sum())


def gather(blocks: Iterable[Block], share: float) -> Terms:
    """`share` is the part of all the events that the blocks have values for."""
    rows, values = [], []
    for block, integrals in blocks:
        for line, integral in zip(block, integrals, strict=True):
            rows.append(np.flatnonzero(line > (0 if integral > 0 else np.inf)))
            values.append(line.take(rows[-1]) / (integral * share))
    offsets = np.cumsum([0, *map(len, rows)])
    return Terms(offsets, np.concatenate(rows).astype(np.uint32), np.concatenate(values))


def fit(terms: Terms, events: int, floor: float) -> Fit:
    """`floor` is a rate added throughout, which keeps every logarithm finite."""
    found = Fit(np.zeros(len(terms.offsets) - 1), np.full(events, floor))
    _ascend(terms, np.arange(len(found.weights)), found, floor)
    return found


def without(terms: Terms, full: Fit, gone: slice, floor: float, enough: float) -> float:
    """The nats lost with some terms gone and the rest refitted; 0 if plainly under `enough`."""
    rest = Fit(full.weights.copy(), full.rates.copy())
    for term in range(gone.start, gone.stop):
        own = slice(*terms.offsets[term : term + 2])
        rest.rates[terms.rows[own]] -= rest.weights[term] * terms.values[own]
    rest.weights[gone] = 0
    np.maximum(rest.rates, floor, out=rest.rates)
    whole = full.log_likelihood
    if whole - rest.log_likelihood < enough:
        return 0.0
    _ascend(terms, np.delete(np.arange(len(rest.weights)), gone), rest, floor)
    return whole - rest.log_likelihood


@kernel
def _ascend(terms: Terms, free: NDArray[np.int64], found: Fit, floor: float) -> None:
    """Coordinate ascent. Terms at 0 mostly stay there, so only some sweeps try them."""
    everything = True
    for sweep in range(_MOST_SWEEPS):
        gained = 0.0
        for term in free:
            if everything or found.weights[term] > 0:
                gained += _improve(terms, term, found, floor)
        if gained < _SETTLED and everything:
            return
        everything = gained < _SETTLED or sweep % 8 == 7


@vector_step
def _improve(terms: Terms, term: int, found: Fit, floor: float) -> float:
    """One step that cannot overshoot. Returns about what it gained."""
    rows = terms.rows[terms.offsets[term] : terms.offsets[term + 1]]
    values = terms.values[terms.offsets[term] : terms.offsets[term + 1]]
    pull = curvature = largest = 0.0
    for entry in range(len(rows)):
        share = values[entry] / found.rates[rows[entry]]
        pull += share
        curvature += share * share
        largest = max(largest, share)
    slope = pull - 1
    if slope > 0:
        change = slope * pull / curvature  # Newton's step on 1 / pull, which is nearly linear.
    elif found.weights[term] > 0:
        change = max(slope / (curvature - slope * largest), -found.weights[term])
    else:
        return 0.0
    found.weights[term] += change
    for entry in range(len(rows)):
        found.rates[rows[entry]] = max(found.rates[rows[entry]] + change * values[entry], floor)
    return slope * change / 2
