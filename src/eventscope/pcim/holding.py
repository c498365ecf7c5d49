"""The state table by test: the set of rows in which each holds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.pcim.bits import Words, lowest, without_lowest, words_for
from eventscope.pcim.states import States


class Holds(NamedTuple):
    """Only the words that are not 0 are kept, since with many labels nearly all are."""

    offsets: NDArray[np.int64]  # by test: its part of the other two
    places: NDArray[np.uint32]  # rising
    words: Words
    width: int  # the words in a whole set

    @property
    def tests(self) -> int:
        return len(self.offsets) - 1

    def of(self, test: int) -> Words:
        rows, own = np.zeros(self.width, np.uint64), slice(*self.offsets[test : test + 2])
        rows[self.places[own]] = self.words[own]
        return rows

    def whole(self) -> Words:
        """By test and word."""
        sets = np.empty((self.tests, self.width), np.uint64)
        for test in range(self.tests):
            sets[test] = self.of(test)
        return sets


def code_count(tests: int) -> int:
    return 256 * max((tests + 7) // 8, 4)  # The codes that fill up rows are in the first groups.


def transposed(states: States, tests: int) -> tuple[Holds, NDArray[np.uint32]]:
    """Also gives the codes that occur."""
    codes, offsets = code_count(tests), np.zeros(tests + 1, np.int64)
    touched = np.empty(codes + 1, np.uint32)
    _count_words(states, np.zeros(codes // 256, np.uint8), offsets[1:])
    np.cumsum(offsets, out=offsets)
    # One entry is spare, so that a reader may look past the last.
    places, words = np.zeros(offsets[-1] + 1, np.uint32), np.zeros(offsets[-1] + 1, np.uint64)
    holds, used = Holds(offsets, places, words, words_for(len(states.keys))), np.zeros(codes, bool)
    cursors = np.column_stack([offsets[:-1] - 1, np.full(tests, -1)])
    _transpose(states, holds, cursors, used, np.zeros(codes, np.uint64), touched)
    return holds, np.flatnonzero(used).astype(np.uint32)


@kernel
def _count_words(states: States, groups: NDArray[np.uint8], counts: NDArray[np.int64]) -> None:
    rows = len(states.keys)
    for first in range(0, rows, 64):
        for code in states.codes[states.offsets[first] : states.offsets[min(first + 64, rows)]]:
            groups[np.uint64(code >> 8)] |= np.uint8(code & 255)
        for group in range(len(groups)):
            answers, groups[group] = np.uint64(groups[group]), 0
            while answers:
                counts[np.uint64(8 * group + lowest(answers))] += 1
                answers = without_lowest(answers)


@kernel
def _transpose(
    states: States,
    holds: Holds,
    cursors: NDArray[np.int64],
    used: NDArray[np.bool_],
    blocks: Words,
    touched: NDArray[np.uint32],
) -> None:
    """Gathers 64 rows at a time by code, since neighbouring rows share most of their codes.

    `cursors` has each test's last entry, and the place of that.
    """
    for place in range(holds.width):
        codes = np.uint64(0)
        for row in range(64 * place, min(64 * place + 64, len(states.keys))):
            entry, bit = np.uint64(states.offsets[row]), np.uint64(1) << np.uint64(row & 63)
            while entry < states.offsets[row + 1]:
                for at in range(4):
                    touched[codes] = code = states.codes[entry + np.uint64(at)]
                    codes += np.uint64(blocks[code] == 0)
                    blocks[code] |= bit
                entry += np.uint64(4)
        for code in touched[:codes]:
            answers = np.uint64(code & 255)
            while answers:
                test = np.uint64(8 * (code >> 8) + lowest(answers))
                answers = without_lowest(answers)
                own = np.uint64(cursors[test, 0] + (cursors[test, 1] != place))
                cursors[test, 0], cursors[test, 1], holds.places[own] = own, place, place
                holds.words[own] |= blocks[code]
            used[code], blocks[code] = True, 0
