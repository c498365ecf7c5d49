"""The shape of one small tree: the tests that best tell real events from those a model expects.

A sample of each is turned into a set of bits for each test, so that a node's events are counted
64 at a time. Tests are dealt into banks of 64, and a tree pays only for the banks that it asks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.pcim.bits import Words, population, words_for
from eventscope.pcim.growth import LEAF

LEAVES = 16
NODES = 2 * LEAVES - 1
# Each factor is fitted as if this many more events had come, just as expected.
STEADYING = 4.0
LEAST_GAIN = 0.3  # in nats. It is low, since a weak split often opens the way to a strong one.
REAL, EXPECTED = range(2)


class Shape(NamedTuple):
    """By node. The root comes first, and every node before its children."""

    tests: NDArray[np.int64]  # or LEAF
    yes: NDArray[np.int64]  # `no` is the node after it


class Banks(NamedTuple):
    tests: NDArray[np.int64]  # by bank and bit; LEAF in spare places
    answers: Words  # by bank and row


def deal(holds: Words) -> Banks:
    """Like tests are neighbours, so dealing them in turn gives every bank some of each kind."""
    tests = np.arange(64 * words_for(len(holds))).reshape(64, -1).T.copy()
    tests[tests >= len(holds)] = LEAF
    answers = np.empty((len(tests), holds.shape[1], 64), np.uint64)
    for own, by_row in zip(tests, answers, strict=True):
        squares = holds[own]
        _transpose(squares.reshape(-1))
        by_row[:] = squares.T
    return Banks(tests, answers.reshape(len(tests), 64 * holds.shape[1]))


class Grower:
    """For samples of at most so many events a side. An expected one is `worth` of a real one."""

    def __init__(self, banks: Banks, most: int, worth: float) -> None:
        self._banks, counts = banks, np.arange(most + 1)
        self._logs = np.log([counts + STEADYING, counts * worth + STEADYING])
        self._bits = np.empty((2, banks.tests.size * words_for(most)), np.uint64)
        self._members = np.empty((2, NODES, words_for(most)), np.uint64)
        self._counts = np.empty((NODES, 2, banks.tests.size + 1), np.int64)
        self._best, self._gains = np.empty(NODES, np.int64), np.empty(NODES)

    def grow(
        self, sides: list[NDArray[np.uint32]], banks: NDArray[np.int64], offered: NDArray[np.int64]
    ) -> Shape:
        """`sides` are the rows of real and of expected events; `offered`, places in `banks`."""
        for rows, bits, members in zip(sides, self._bits, self._members, strict=True):
            _slice(self._banks.answers, banks, rows, bits, members[0])
        places, yes = np.full(NODES, LEAF), np.zeros(NODES, np.int64)
        widths = words_for(len(sides[REAL])), words_for(len(sides[EXPECTED]))
        scratch = self._members, self._counts, self._best, self._gains
        size = _grow(self._bits, widths, offered, self._logs, *scratch, places, yes)
        return Shape(np.append(self._banks.tests[banks], LEAF)[places[:size]], yes[:size])


@kernel
def _slice(
    answers: Words, banks: NDArray[np.int64], rows: NDArray[np.uint32], bits: Words, everyone: Words
) -> None:
    """Fill `bits` with a set of the events for each test. Event `i` is in word `i % width`."""
    width = (len(rows) + 63) // 64
    for at in range(len(banks)):
        own, squares = answers[banks[at]], bits[64 * width * at : 64 * width * (at + 1)]
        for event in range(len(rows)):
            squares[event] = own[rows[event]]
        _transpose(squares)
    for word in range(width):
        everyone[word] = ~np.uint64(0) >> np.uint64(63 - (len(rows) - 1 - word) // width)


@kernel
def _transpose(squares: Words) -> None:
    """These are 64 lines of words. Each column is a square of bits, and is turned on its side."""
    width, gap, mask = len(squares) // 64, 32, np.uint64(0xFFFFFFFF)
    while gap:
        shift, span = np.uint64(gap), gap * width
        for first in range(0, 64 * width, max(2 * span, 1)):
            upper, lower = squares[first : first + span], squares[first + span : first + 2 * span]
            swap_bits(upper, lower, shift, mask)
        gap //= 2
        mask ^= mask << np.uint64(gap)


@step
def swap_bits(upper: Words, lower: Words, shift: np.uint64, mask: np.uint64) -> None:
    """The `mask` of each lower word changes places with the bits that far up in the upper one."""
    for word in range(len(upper)):
        swapped = ((upper[word] >> shift) ^ lower[word]) & mask
        upper[word] ^= swapped << shift
        lower[word] ^= swapped


@kernel
def _grow(
    bits: Words,
    widths: tuple[int, int],
    offered: NDArray[np.int64],
    logs: NDArray[np.float64],
    members: Words,
    counts: NDArray[np.int64],
    best: NDArray[np.int64],
    gains: NDArray[np.float64],
    places: NDArray[np.int64],
    yes: NDArray[np.int64],
) -> int:
    """Split the most promising leaf, again and again. Returns the number of nodes."""
    size, parent = 1, 0
    while size < len(places):
        newest = max(size - 2, 0)
        for side in range(2):
            own = counts[newest, side]
            _count(bits[side], members[side, newest, : widths[side]], offered, own)
            if newest:  # Its sibling has what remains.
                for at in range(-1, len(offered)):
                    counts[newest + 1, side, at] = counts[parent, side, at] - own[at]
        for node in range(newest, size):
            best[node], gains[node] = _best_split(counts[node], len(offered), logs)
        parent = 0
        for node in range(size):
            if gains[node] > gains[parent]:
                parent = node
        if gains[parent] < LEAST_GAIN:
            break
        places[parent], yes[parent], gains[parent] = offered[best[parent]], size, 0.0
        for side in range(2):
            for word in range(widths[side]):
                holds = bits[side, places[parent] * widths[side] + word]
                members[side, size, word] = members[side, parent, word] & holds
                members[side, size + 1, word] = members[side, parent, word] & ~holds
        size += 2
    return size


@step
def _count(
    bits: Words, members: Words, offered: NDArray[np.int64], counts: NDArray[np.int64]
) -> None:
    """The members for which each test holds, and last all of them."""
    for at in range(-1, len(offered)):
        holds, count = members if at < 0 else bits[offered[at] * len(members) :], np.int64(0)
        for word in range(len(members)):
            count += population(members[word] & holds[word])
        counts[at] = count


@step
def _best_split(
    counts: NDArray[np.int64], offered: int, logs: NDArray[np.float64]
) -> tuple[int, float]:
    real, expected = counts[REAL, -1], counts[EXPECTED, -1]
    unsplit = _fit(real, expected, logs)
    best, best_fit = LEAF, unsplit
    for at in range(offered):
        yes_real, yes_expected = counts[REAL, at], counts[EXPECTED, at]
        fit = _fit(yes_real, yes_expected, logs)
        fit += _fit(real - yes_real, expected - yes_expected, logs)
        if fit > best_fit:
            best, best_fit = at, fit
    return best, best_fit - unsplit


@step
def _fit(real: int, expected: int, logs: NDArray[np.float64]) -> float:
    """The log posterior of a leaf's best factor, less terms that no split changes."""
    ratio = logs[REAL, np.uint64(real)] - logs[EXPECTED, np.uint64(expected)]
    return float((real + STEADYING) * ratio)
