"""A term of a sum is a small tree of factors. Here it is applied to rows of the state table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, vector_kernel
from eventscope.pcim.bits import Words
from eventscope.pcim.boosted.shapes import NODES, Shape
from eventscope.pcim.growth import LEAF

Vector = NDArray[np.float64]
Leaves = NDArray[np.uint8]  # by row, for whole words of rows

_DIGITS = NODES.bit_length()  # of a node's number, in binary
_WORDS = 64  # that are placed at once
# By byte: each of its bits in a byte of its own.
_SPREAD = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)


class Term(NamedTuple):
    shape: Shape
    factors: Vector  # by node


def leaves_of(holds: Words, shape: Shape) -> Leaves:
    leaves = np.empty(8 * holds.shape[1], np.uint64)
    reached, digits = np.empty((NODES, _WORDS), np.uint64), np.empty((_DIGITS, _WORDS), np.uint64)
    _place(holds, *shape, reached, digits, leaves)
    return leaves.view(np.uint8)


def sums_by_leaf(leaves: Leaves, rates: Vector, exposures: Vector) -> Vector:
    sums = np.zeros((4, NODES))
    _sum_by_leaf(leaves, rates, exposures, sums)
    return np.asarray(sums.sum(axis=0))


def product(holds: Words, terms: list[Term]) -> Vector:
    """By row, for whole words of rows."""
    rates = np.ones(64 * holds.shape[1])
    for shape, factors in terms:
        scale(leaves_of(holds, shape), factors, rates)
    return rates


@kernel
def _place(
    holds: Words,
    tests: NDArray[np.int64],
    yes: NDArray[np.int64],
    reached: Words,
    digits: Words,
    leaves: Words,
) -> None:
    """Finds the set of rows for each binary digit of the leaves' numbers, and spreads those."""
    for first in range(0, holds.shape[1], _WORDS):
        words = min(holds.shape[1] - first, _WORDS)
        for word in range(_WORDS):
            reached[0, word] = ~np.uint64(0)
            for digit in range(_DIGITS):
                digits[digit, word] = 0
        for node in range(len(tests)):
            rows = reached[node]
            if tests[node] != LEAF:
                answers = holds[tests[node], first:]
                inside, outside = reached[yes[node]], reached[yes[node] + 1]
                for word in range(words):
                    inside[word] = rows[word] & answers[word]
                    outside[word] = rows[word] & ~answers[word]
                continue
            for digit in range(_DIGITS):
                for word in range(words * (node >> digit & 1)):
                    digits[digit, word] |= rows[word]
        placed = leaves[8 * first :]
        for word in range(words):
            for byte in range(8):
                eight = np.uint64(0)
                for digit in range(_DIGITS):
                    some = digits[digit, word] >> np.uint64(8 * byte) & np.uint64(255)
                    eight += _SPREAD[some] << np.uint64(digit)
                placed[np.uint64(8 * word + byte)] = eight


@kernel
def _sum_by_leaf(leaves: Leaves, rates: Vector, exposures: Vector, sums: Vector) -> None:
    """Neighbouring rows often share a leaf, so they take turns among four sums."""
    for row in range(len(rates)):
        sums[row & 3, leaves[row]] += rates[row] * exposures[row]


@kernel
def scale(leaves: Leaves, factors: Vector, rates: Vector) -> None:
    for row in range(len(rates)):
        rates[row] *= factors[leaves[row]]


@vector_kernel
def weighted_sum(rates: Vector, exposures: Vector) -> float:
    """Not numpy's `dot`, whose rounding depends on the threads of the linear algebra library."""
    total = 0.0
    for row in range(len(rates)):
        total += rates[row] * exposures[row]
    return total
