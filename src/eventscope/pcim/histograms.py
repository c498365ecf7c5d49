"""Sums over rows of the state table, for every test at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, prefetch, step
from eventscope.pcim.bits import Words, lowest, packed, population, without_lowest
from eventscope.pcim.holding import Holds, code_count, transposed
from eventscope.pcim.states import States

_ONE = np.uint64(1)
_BATCH = 128  # rows


class Columns(NamedTuple):
    """The state table, with what is needed to select and sum its rows."""

    states: States
    holds: Holds
    used_codes: NDArray[np.uint32]
    meanings: NDArray[np.uint32]  # a line (code, test) for each test that holds in one of those
    everything: Words  # the set of all rows
    exposures: NDArray[np.int64]  # the histogram of all rows
    pairs: NDArray[np.int64]  # by test: the histogram of the rows in which it holds; or empty


class Tally(NamedTuple):
    """Scratch space."""

    sums: NDArray[np.int64]  # by code; all zeros between uses
    rows: NDArray[np.uint32]  # a batch, and then where the codes of each begin
    ends: NDArray[np.uint32]
    amounts: NDArray[np.int64]


def index_columns(states: States, tests: int) -> Columns:
    everything = packed(np.ones(len(states.keys), np.bool_))
    holds, used = transposed(states, tests)
    places, bits = np.nonzero(used[:, None] >> np.arange(8) & 1)
    meanings = np.column_stack([used[places], 8 * (used[places] >> 8) + bits]).astype(np.uint32)
    exposures, pairs = np.zeros(tests + 1, np.int64), np.zeros((0, tests + 1), np.int64)
    columns = Columns(states, holds, used, meanings, everything, exposures, pairs)
    sum_exposures(columns, everything, new_tally(tests), columns.exposures)
    return columns


def new_tally(tests: int) -> Tally:
    rows, ends = np.empty((2, _BATCH + 64 + 8), np.uint32)
    sums = np.zeros(code_count(tests), np.int64)
    return Tally(sums, rows, ends, np.empty(len(rows), np.int64))


@kernel
def sum_exposures(
    columns: Columns, rows: Words, tally: Tally, histogram: NDArray[np.int64]
) -> None:
    """Fill `histogram` with the exposure of `rows` under each test, and last with the total."""
    total, word, words = 0, np.uint64(0), np.uint64(len(rows))
    while word < words:
        size = np.uint64(0)
        while word < words and size < _BATCH:
            rest, first = rows[word], word << np.uint64(6)
            word += _ONE
            while rest:
                found = min(int(population(rest)), 8)
                for place in range(8):  # Writing too many costs less than a branch for each.
                    tally.rows[size + np.uint64(place)] = first + np.uint64(lowest(rest))
                    rest = without_lowest(rest)
                size += np.uint64(found)
        for at in range(size):
            tally.amounts[at] = columns.states.exposures[tally.rows[at]]
        total += _add(columns.states, tally, size)
    _spread(columns, tally.sums, total, histogram)


@kernel
def sum_counts(
    columns: Columns, events: NDArray[np.int64], tally: Tally, histogram: NDArray[np.int64]
) -> None:
    """The same for the number of events. `events` has a line (row, count) for each state."""
    total = 0
    for first in range(0, len(events), _BATCH):
        size = min(len(events) - first, _BATCH)
        for at in range(size):
            tally.rows[at], tally.amounts[at] = events[first + at, 0], events[first + at, 1]
        total += _add(columns.states, tally, np.uint64(size))
    _spread(columns, tally.sums, total, histogram)


@step
def _add(states: States, tally: Tally, size: np.uint64) -> int:
    """Add up a batch. Its rows are all asked for first, so that the waits for memory overlap."""
    codes, total = states.codes, 0
    for at in range(size):
        first, end = states.offsets[tally.rows[at]], states.offsets[tally.rows[at] + _ONE]
        tally.rows[at], tally.ends[at] = first, end
        prefetch(codes, first)
        prefetch(codes, end)
    for at in range(size):
        entry, end, amount = np.uint64(tally.rows[at]), tally.ends[at], tally.amounts[at]
        total += amount
        while entry < end:
            for code in (
                codes[entry],
                codes[entry + _ONE],
                codes[entry + np.uint64(2)],
                codes[entry + np.uint64(3)],
            ):
                tally.sums[code] += amount
            entry += np.uint64(4)
    return total


@step
def _spread(
    columns: Columns, tally: NDArray[np.int64], total: int, histogram: NDArray[np.int64]
) -> None:
    """Move the sums by code to sums by test."""
    for test in range(len(histogram)):
        histogram[test] = 0
    histogram[-1] = total
    for line in range(len(columns.meanings)):
        histogram[columns.meanings[line, 1]] += tally[columns.meanings[line, 0]]
    for code in columns.used_codes:
        tally[code] = 0
