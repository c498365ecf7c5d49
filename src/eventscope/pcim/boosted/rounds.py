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
from eventscope.pcim.bits import Words
from eventscope.pcim.boosted.shapes import LEAVES, STEADYING, Banks, Grower, Shape
from eventscope.pcim.boosted.terms import Term, Vector, leaves_of, scale, sums_by_leaf, weighted_sum
from eventscope.pcim.growth import LEAF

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
    seen: NDArray[np.uint32]  # the row that each event saw, in order

    def log_likelihood(self, rates: Vector) -> float:
        return float(np.log(rates.take(self.seen)).sum() - weighted_sum(rates, self.exposures))


def boost(holds: Words, banks: Banks, evidence: Evidence, rates: Vector) -> Iterator[Term]:
    """Terms, while samples give any. `rates`, by row, are multiplied by each before it is given."""
    rng, seen, tests = np.random.default_rng(0), evidence.seen, len(holds)
    share = min(EVENT_SHARE, MOST_SAMPLED / max(len(seen), 1))
    draws = max(round(DRAWS * share * len(seen)), FEWEST_DRAWS)
    worth = weighted_sum(rates, evidence.exposures) / draws
    if not (worth > 0 and tests):
        return
    drawn = np.empty(2 * draws, np.uint32)
    grower = Grower(banks, max(len(drawn), len(seen)), share * worth)
    asked = np.clip(_ASKED / tests, *TEST_SHARES) * len(banks.tests)
    opened = min(math.ceil(asked), len(banks.tests))
    barren = 0
    while barren < _MOST_BARREN:
        real = seen[rng.random(len(seen)) < share]
        expected = drawn[: _draw(rates, evidence.exposures, 1 / worth, rng.random(), drawn)]
        chosen = rng.permutation(len(banks.tests))[:opened]
        places = banks.tests[chosen].ravel()
        offered = np.flatnonzero((rng.random(len(places)) * opened < asked) & (places != LEAF))
        shape = grower.grow([real, expected], chosen, offered)
        barren = barren + 1 if len(shape.tests) == 1 else 0
        if not barren:
            yield fit_term(holds, shape, evidence, rates)


def fit_term(holds: Words, shape: Shape, evidence: Evidence, rates: Vector) -> Term:
    """Factors for a shape. `rates` are multiplied by them."""
    leaves = leaves_of(holds, shape)
    expected = sums_by_leaf(leaves, rates, evidence.exposures) + STEADYING
    counts = np.bincount(leaves.take(evidence.seen), minlength=LEAVES) + STEADYING
    factors = np.maximum(((counts / expected) ** LEARNING_RATE).round(DIGITS), 10.0**-DIGITS)
    scale(leaves, factors, rates)
    return Term(shape, factors)


@kernel
def _draw(
    rates: Vector, exposures: Vector, density: float, phase: float, rows: NDArray[np.uint32]
) -> int:
    """Systematic sampling: so many `rows` for each expected event. Returns how many they are."""
    used, total, room = 0, phase, len(rows) - 2
    for row in range(len(rates)):
        total += rates[row] * exposures[row] * density
        due = min(int(total), room)
        rows[np.uint64(used)] = rows[np.uint64(used + 1)] = row  # No branch for the usual counts.
        if due > used + 2:
            for at in range(used + 2, due):
                rows[at] = row
        used = due
    return used
