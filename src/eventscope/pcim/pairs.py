"""The exposure for which each two tests hold together.

With it, a node that has most of a test's rows need sum only the others.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.pcim.bits import Words, lowest, without_lowest, words_for
from eventscope.pcim.histograms import Columns
from eventscope.pcim.states import States
from eventscope.workers import Executor

# For each row: what finding the pairs costs, beside a step for each test that holds, and what
# they spare a tree.
_STEPS, _SPARED = 16, 2
_PARTS = 4


def with_pairs(columns: Columns, trees: int, executor: Executor) -> Columns:
    """Unless they would take much memory, or more time than they save."""
    tests, rows = columns.holds.tests, len(columns.states.keys)
    steps = _STEPS * rows + np.bitwise_count(columns.holds.words).sum()
    if 4 * tests**2 > rows or steps > _SPARED * trees * rows:
        return columns

    def summed(part: States) -> NDArray[np.int64]:
        sums, holding = np.zeros((tests, tests), np.int64), np.empty((2, tests), np.uint32)
        _sum_pairs(part, np.zeros((2, words_for(tests) + 1), np.uint64), holding, sums)
        return sums

    cuts = np.unique(np.linspace(0, rows, _PARTS + 1, dtype=np.int64))
    parts = (_between(columns.states, *ends) for ends in pairwise(cuts))
    sums = np.sum([*executor.map(summed, parts)], axis=0)
    alone = sums.diagonal()
    return columns._replace(pairs=np.column_stack([sums + sums.T - np.diag(alone), alone]))


def _between(states: States, first: int, end: int) -> States:
    offsets = states.offsets[first : end + 1]
    codes = states.codes[offsets[0] : offsets[-1]]
    return States(states.keys[first:end], states.exposures[first:end], offsets - offsets[0], codes)


@kernel
def _sum_pairs(
    states: States, flags: Words, holding: NDArray[np.uint32], sums: NDArray[np.int64]
) -> None:
    """Rows are in the order in which they were met, so few tests change from one to the next.

    A pair gets the time elapsed when it ends, less that when it begins, on the changed test's line.
    """
    old, new, tests, places = flags[0], flags[1], holding[0], holding[1]
    size, elapsed, rows = np.uint64(0), 0, len(states.keys)
    for row in range(rows + 1):  # After the last, nothing holds.
        entry = np.uint64(states.offsets[row])
        while entry < states.offsets[min(row + 1, rows)]:
            for at in range(4):
                code = states.codes[entry + np.uint64(at)]
                new[np.uint64(code >> 11)] |= np.uint64(code & 255) << np.uint64(code >> 5 & 56)
            entry += np.uint64(4)
        for word in range(len(new)):
            changed, old[word], new[word] = new[word] ^ old[word], new[word], 0
            while changed:
                bit, changed = np.uint64(lowest(changed)), without_lowest(changed)
                test, begins = np.uint64(64 * word) + bit, bool(old[word] >> bit & np.uint64(1))
                if begins:
                    tests[size], places[test] = test, size
                    size += np.uint64(1)
                own, amount, other = sums[test], -elapsed if begins else elapsed, np.uint64(0)
                while other < size:
                    own[tests[other]] += amount
                    other += np.uint64(1)
                if not begins:
                    size -= np.uint64(1)
                    tests[places[test]], places[tests[size]] = tests[size], places[test]
        elapsed += states.exposures[min(row, rows - 1)]
