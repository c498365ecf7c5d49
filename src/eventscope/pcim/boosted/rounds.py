"""Boosting: each round adds a small tree, fitted to what the earlier ones left unexplained.

A tree's shape comes from a sample of the events, real and expected, so finding it costs nothing
for the many states in which little happens. Its factors come from the whole table.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.pcim.bits import Words, lowest, without_lowest
from eventscope.pcim.boosted.shapes import STEADYING, Sample, Shape, grow_shape, new_scratch
from eventscope.pcim.growth import LEAF
from eventscope.pcim.histograms import Columns

Vector = NDArray[np.float64]

LEARNING_RATE = 0.07
EVENT_SHARE = 0.8  # of the real events, that a shape is chosen on
TEST_SHARES = (0.25, 0.8)  # of the tests, that it may ask: the least and the most
_ASKED = 80  # tests, where that lies between
MOST_SAMPLED = 40_000
DRAWS = 3  # expected events for each real one in the sample
FEWEST_DRAWS = 2_000
_MOST_BARREN = 8  # samples in a row that show nothing to split
DIGITS = 4  # of a factor, so that the file is short


class Evidence(NamedTuple):
    """Some of the time watched, and the events in it."""

    exposures: Vector  # by row
    seen: NDArray[np.int32]  # the row that each event saw

    def log_likelihood(self, rates: Vector) -> float:
        return float(np.log(rates[self.seen]).sum() - weighted_sum(rates, self.exposures))


class Term(NamedTuple):
    shape: Shape
    factors: Vector  # by node


def boost(columns: Columns, evidence: Evidence, rates: Vector) -> Iterator[Term]:
    """Terms, while samples give any. `rates`, by row, are multiplied by each before it is given."""
    rng, tests = np.random.default_rng(0), len(columns.holds)
    scratch, leaves = new_scratch(tests), np.empty(len(rates), np.uint32)
    share = min(EVENT_SHARE, MOST_SAMPLED / max(len(evidence.seen), 1))
    draws = max(round(DRAWS * share * len(evidence.seen)), FEWEST_DRAWS)
    drawn, seen = np.empty((draws + 2, 2), np.int64), np.sort(evidence.seen)
    total = weighted_sum(rates, evidence.exposures)
    barren = 0
    while total > 0 and barren < _MOST_BARREN:
        chosen = seen[rng.random(len(seen)) < share]
        real = np.column_stack([chosen, np.ones(len(chosen), np.int64)])
        lines = _draw(rates, evidence.exposures, total / draws, rng.random(), drawn)
        offered = rng.random(tests) < np.clip(_ASKED / max(tests, 1), *TEST_SHARES)
        shape = grow_shape(
            columns, Sample((real, drawn[:lines]), share * total / draws, offered), scratch
        )
        barren = barren + 1 if len(shape.tests) == 1 else 0
        if barren:
            continue
        expected = np.zeros(len(shape.tests))
        place_rows(columns, shape, np.empty(len(expected), np.uint64), leaves)
        _sum_by_leaf(leaves, rates, evidence.exposures, expected)
        counts = np.bincount(leaves[seen], minlength=len(expected))
        factors = (((counts + STEADYING) / (expected + STEADYING)) ** LEARNING_RATE).round(DIGITS)
        factors = factors.clip(10.0**-DIGITS)
        _scale(leaves, factors, rates)
        total = math.fsum(factors * expected)
        yield Term(shape, factors)


def product(columns: Columns, terms: list[Term]) -> Vector:
    """By row."""
    rates = np.ones(len(columns.states.keys))
    leaves = np.empty(len(rates), np.uint32)
    for shape, factors in terms:
        place_rows(columns, shape, np.empty(len(factors), np.uint64), leaves)
        _scale(leaves, factors, rates)
    return rates


@kernel
def weighted_sum(rates: Vector, exposures: Vector) -> float:
    """Not numpy's `dot`, whose rounding depends on the threads of the linear algebra library."""
    total = 0.0
    for row in range(len(rates)):
        total += rates[row] * exposures[row]
    return total


@kernel
def _draw(
    rates: Vector, exposures: Vector, worth: float, phase: float, lines: NDArray[np.int64]
) -> int:
    """Systematic sampling: a count for each `worth` of expected events. Returns the lines used."""
    used, total, due = 0, 0.0, phase * worth
    for row in range(len(rates)):
        total += rates[row] * exposures[row]
        if total > due and used < len(lines):
            count = int((total - due) / worth) + 1
            lines[used, 0], lines[used, 1] = row, count
            used, due = used + 1, due + count * worth
    return used


@kernel
def place_rows(columns: Columns, shape: Shape, reached: Words, leaves: NDArray[np.uint32]) -> None:
    """Find every row's leaf, 64 rows at a time."""
    for word in range(len(columns.everything)):
        reached[0] = columns.everything[word]
        for node in range(len(reached)):
            rows = reached[node]
            if shape.tests[node] != LEAF:
                holds = columns.holds[shape.tests[node], word]
                reached[shape.yes[node]], reached[shape.yes[node] + 1] = rows & holds, rows & ~holds
                continue
            while rows:
                leaves[np.uint64(64 * word + lowest(rows))] = node
                rows = without_lowest(rows)


@kernel
def _sum_by_leaf(
    leaves: NDArray[np.uint32], rates: Vector, exposures: Vector, sums: Vector
) -> None:
    for row in range(len(rates)):
        sums[leaves[row]] += rates[row] * exposures[row]


@kernel
def _scale(leaves: NDArray[np.uint32], factors: Vector, rates: Vector) -> None:
    for row in range(len(rates)):
        rates[row] *= factors[leaves[row]]
