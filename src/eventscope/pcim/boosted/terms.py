"""A term of a sum is a small tree of factors. Here it is applied to rows of the state table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step, vector_kernel
from eventscope.pcim.bits import Words
from eventscope.pcim.boosted.shapes import LEAVES, NODES, Shape, swap_bits
from eventscope.pcim.growth import LEAF

Vector = NDArray[np.float64]
Leaves = NDArray[np.uint8]  # by row, for whole words of rows: a leaf's rank among the leaves

_DIGITS = 4  # of a leaf's rank, in binary
_WORDS = 64  # that are placed at once
# By byte: each of its bits in a byte of its own.
_SPREAD = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)


class Term(NamedTuple):
    shape: Shape
    factors: Vector  # by the rank of a leaf; always `LEAVES` of them


def leaves_of(holds: Words, shape: Shape) -> Leaves:
    leaves = np.empty(8 * holds.shape[1], np.uint64)
    reached, digits = np.empty((NODES, _WORDS), np.uint64), np.empty((_DIGITS, _WORDS), np.uint64)
    _place(holds, *shape, reached, digits, leaves)
    return leaves.view(np.uint8)


def sums_by_leaf(leaves: Leaves, rates: Vector, exposures: Vector) -> Vector:
    sums = np.zeros((4, LEAVES))
    _sum_by_leaf(leaves, rates, exposures, sums)
    return np.asarray(sums.sum(axis=0))


def product(holds: Words, terms: list[Term]) -> Vector:
    """By row, for whole words of rows. Terms go in pairs, whose two leaves fit in one byte."""
    if not terms:
        return np.ones(64 * holds.shape[1])
    pairs = (len(terms) + 1) // 2
    tests, yes = np.full((2, 2 * pairs, NODES), LEAF)
    sizes, factors = np.ones(2 * pairs, np.int64), np.ones((2 * pairs, LEAVES))
    for at, (shape, own) in enumerate(terms):
        sizes[at], factors[at] = len(shape.tests), own
        tests[at, : sizes[at]], yes[at, : sizes[at]] = shape
    tables = (factors[1::2, :, None] * factors[::2, None, :]).reshape(pairs, -1)
    reached, digits = np.empty((NODES, _WORDS), np.uint64), np.empty((8, _WORDS), np.uint64)
    rates, part = np.empty(64 * holds.shape[1]), np.empty(64 * _WORDS)
    both = digits.view(np.uint8).ravel()
    _multiply(holds, tests, yes, sizes, tables, reached, digits, both, part, rates)
    return rates


@kernel
def _multiply(
    holds: Words,
    tests: NDArray[np.int64],
    yes: NDArray[np.int64],
    sizes: NDArray[np.int64],
    tables: Vector,
    reached: Words,
    digits: Words,
    both: NDArray[np.uint8],
    part: Vector,
    rates: Vector,
) -> None:
    for first in range(0, holds.shape[1], _WORDS):
        for at in range(len(part)):
            part[at] = 1.0
        for term in range(len(tests)):
            own = digits[_DIGITS * (term & 1) :]
            _find_digits(holds, first, tests[term, : sizes[term]], yes[term], reached, own)
            if term & 1:
                _gather_digits(digits)
                table = tables[term // 2]
                for at in range(len(part)):
                    part[at] *= table[both[at]]
        for row in range(min(len(part), len(rates) - 64 * first)):
            rates[64 * first + row] = part[8 * _WORDS * (row & 7) + (row >> 3)]


@step
def _gather_digits(digits: Words) -> None:
    """From a line for each of 8 digits, to a byte for each row: row `8 * i + j` is in line `j`."""
    gap, mask = 4, np.uint64(0x0F0F0F0F0F0F0F0F)
    while gap:
        for line in range(8):
            if not line & gap:
                swap_bits(digits[line], digits[line + gap], np.uint64(gap), mask)
        gap //= 2
        mask ^= mask << np.uint64(gap)


@kernel
def _place(
    holds: Words,
    tests: NDArray[np.int64],
    yes: NDArray[np.int64],
    reached: Words,
    digits: Words,
    leaves: Words,
) -> None:
    for first in range(0, holds.shape[1], _WORDS):
        _find_digits(holds, first, tests, yes, reached, digits)
        placed = leaves[8 * first :]
        for word in range(min(holds.shape[1] - first, _WORDS)):
            for byte in range(8):
                eight = np.uint64(0)
                for digit in range(_DIGITS):
                    some = digits[digit, word] >> np.uint64(8 * byte) & np.uint64(255)
                    eight += _SPREAD[some] << np.uint64(digit)
                placed[np.uint64(8 * word + byte)] = eight


@step
def _find_digits(
    holds: Words,
    first: int,
    tests: NDArray[np.int64],
    yes: NDArray[np.int64],
    reached: Words,
    digits: Words,
) -> None:
    """From the word `first` on: for each binary digit, the rows whose leaf's rank has it."""
    words, rank = min(holds.shape[1] - first, _WORDS), 0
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
                inside[word], outside[word] = (
                    rows[word] & answers[word],
                    rows[word] & ~answers[word],
                )
            continue
        for digit in range(_DIGITS):
            if rank >> digit & 1:
                line = digits[digit]
                for word in range(_WORDS):
                    line[word] |= rows[word]
        rank += 1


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
