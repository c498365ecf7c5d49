"""A rate that is a sum of terms with weights of 0 or more, fitted by maximum likelihood."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, vector_step

_DENSE = 4  # events for each one at which a term is not 0
_MOST_SWEEPS = 60
_SETTLED = 0.02  # nats gained in a sweep


class Terms(NamedTuple):
    """Sparse columns: each term's value at the events, scaled so that its integral over time is 1.

    A term's weight is therefore the number of events that it accounts for. One that is not 0 at
    many events has an entry for every event, in order, which is quicker to go through.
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


class Gatherer:
    """For at most so many terms, at `events` that are a `share` of all."""

    def __init__(self, most: int, events: int, share: float) -> None:
        self._size, self._share = 0, share
        rows = np.empty(most * events + 1, np.uint32)  # Only the pages written take memory.
        self._terms = Terms(np.zeros(most + 1, np.int64), rows, np.empty(len(rows)))

    @property
    def terms(self) -> Terms:
        return self._terms._replace(offsets=self._terms.offsets[: self._size + 1])

    def add(self, values: NDArray[Any], integrals: NDArray[np.float64]) -> None:
        """Some terms' values, `[term, event]`, and their integrals over the time watched."""
        assert self._size + len(values) < len(self._terms.offsets)
        values = np.ascontiguousarray(values, np.float64)
        _append(values, integrals * self._share, *self._terms, self._size)
        self._size += len(values)


def fit(terms: Terms, events: int, floor: float) -> Fit:
    """`floor` is a rate added throughout, which keeps every logarithm finite."""
    nothing = Fit(np.zeros(len(terms.offsets) - 1), np.full(events, floor))
    found = Fit(*map(np.copy, nothing))
    _refit(terms, nothing, 0, 0, found, floor, -math.inf)
    return found


def without(terms: Terms, full: Fit, gone: slice, floor: float, enough: float) -> float:
    """The nats lost with some terms gone and the rest refitted; 0 if plainly under `enough`."""
    rest = Fit(full.weights.copy(), full.rates.copy())
    if not _refit(terms, full, gone.start, gone.stop, rest, floor, enough):
        return 0.0
    return full.log_likelihood - rest.log_likelihood


@kernel
def _append(
    block: NDArray[np.float64],
    integrals: NDArray[np.float64],
    offsets: NDArray[np.int64],
    rows: NDArray[np.uint32],
    values: NDArray[np.float64],
    term: int,
) -> None:
    for line in range(len(block)):
        first = end = np.uint64(offsets[term + line])
        for event in range(block.shape[1] * (integrals[line] > 0)):
            rows[end], values[end] = event, block[line, event]
            end += np.uint64(block[line, event] > 0)
        if _DENSE * (end - first) > block.shape[1]:
            end = first + np.uint64(block.shape[1])
            for event in range(block.shape[1]):
                at = first + np.uint64(event)
                rows[at], values[at] = event, block[line, event]
        own = values[first:end]
        for entry in range(len(own)):
            own[entry] /= integrals[line]
        offsets[term + line + 1] = end


@kernel
def _refit(
    terms: Terms, full: Fit, first: int, end: int, found: Fit, floor: float, enough: float
) -> bool:
    """Take terms `first:end` out of `found`, a copy of `full`. If that loses `enough`, refit it.

    By coordinate ascent. Terms at 0 mostly stay there, so only some sweeps try them.
    """
    lost = 0.0
    for term in range(first, end):
        weight, found.weights[term] = found.weights[term], 0.0
        lost -= weight
        for entry in range(terms.offsets[term], terms.offsets[term + (weight > 0)]):
            row = terms.rows[entry]
            found.rates[row] = max(found.rates[row] - weight * terms.values[entry], floor)
    for row in range(len(full.rates)):
        if found.rates[row] != full.rates[row]:
            lost += math.log(full.rates[row] / found.rates[row])
    if lost < enough:
        return False
    everything = True
    for sweep in range(_MOST_SWEEPS):
        gained = 0.0
        for term in range(len(found.weights)):
            if (everything or found.weights[term] > 0) and not first <= term < end:
                gained += _improve(terms, term, found, floor)
        if gained < _SETTLED and everything:
            break
        everything = gained < _SETTLED or sweep % 8 == 7
    return True


@vector_step
def _improve(terms: Terms, term: int, found: Fit, floor: float) -> float:
    """One step that cannot overshoot. Returns about what it gained."""
    rows = terms.rows[terms.offsets[term] : terms.offsets[term + 1]]
    values = terms.values[terms.offsets[term] : terms.offsets[term + 1]]
    rates, is_dense = found.rates, len(rows) == len(found.rates)
    pull, curvature, top = 0.0, 0.0, np.int64(0)
    for entry in range(len(rows)):
        share = values[entry] / (rates[entry] if is_dense else rates[rows[entry]])
        pull += share
        curvature += share * share
        top = max(top, np.float64(share).view(np.int64))  # The most of floats has no SIMD form.
    largest = np.int64(top).view(np.float64)
    slope = pull - 1
    if slope > 0:
        change = slope * pull / curvature  # Newton's step on 1 / pull, which is nearly linear.
    elif found.weights[term] > 0:
        change = max(slope / (curvature - slope * largest), -found.weights[term])
    else:
        return 0.0
    found.weights[term] += change
    for entry in range(len(rows)):
        row = np.uint64(entry) if is_dense else np.uint64(rows[entry])
        rates[row] = max(rates[row] + change * values[entry], floor)
    return slope * change / 2
