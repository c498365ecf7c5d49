"""Sums over rows of the state table, for every test at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, prefetch, step
from eventscope.pcim.bits import Words, lowest, packed, population, without_lowest
from eventscope.pcim.states import States

_ONE = np.uint64(1)
_BATCH = 128  # rows


class Columns(NamedTuple):
    """The state table, with what is needed to select and sum its rows."""

    states: States
    holds: Words  # by test: the set of rows in which it holds
    used_codes: NDArray[np.uint32]
    everything: Words  # the set of all rows
    exposures: NDArray[np.int64]  # the histogram of all rows


class Tally(NamedTuple):
    """Scratch space."""

    sums: NDArray[np.int64]  # by code; all zeros between uses
    rows: NDArray[np.uint32]  # a batch, and then where the codes of each begin
    ends: NDArray[np.uint32]
    amounts: NDArray[np.int64]


def index_columns(states: States, tests: int) -> Columns:
    rows = len(states.keys)
    everything = packed(np.ones(rows, np.bool_))
    holds = np.zeros((tests, len(everything)), np.uint64)
    used = np.zeros(len(new_tally(tests).sums), np.bool_)
    _transpose(
        states, holds, used, np.zeros(len(used), np.uint64), np.zeros(len(used) + 1, np.uint32)
    )
    columns = Columns(
        states,
        holds,
        np.flatnonzero(used).astype(np.uint32),
        everything,
        np.zeros(tests + 1, np.int64),
    )
    sum_exposures(columns, everything, new_tally(tests), columns.exposures)
    return columns


def new_tally(tests: int) -> Tally:
    rows, ends = np.empty((2, _BATCH + 64 + 8), np.uint32)
    sums = np.zeros(256 * max((tests + 7) // 8, 4), np.int64)
    return Tally(sums, rows, ends, np.empty(len(rows), np.int64))


@kernel
def _transpose(
    states: States,
    holds: Words,
    used: NDArray[np.bool_],
    blocks: Words,
    touched: NDArray[np.uint32],
) -> None:
    """Gathers 64 rows at a time by code, since neighbouring rows share most of their codes."""
    for word in range(holds.shape[1]):
        codes = 0
        for row in range(64 * word, min(64 * word + 64, len(states.keys))):
            for entry in range(states.offsets[row], states.offsets[row + 1]):
                code = states.codes[np.uint64(entry)]
                touched[codes] = code
                codes += blocks[code] == 0
                blocks[code] |= np.uint64(1) << np.uint64(row & 63)
        for code in touched[:codes]:
            answers = np.uint64(code & 255)
            while answers:
                holds[_first_test(code, answers), word] |= blocks[code]
                answers = without_lowest(answers)
            used[code], blocks[code] = True, 0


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
    for code in columns.used_codes:
        if tally[code]:
            answers = np.uint64(code & 255)
            while answers:
                histogram[_first_test(code, answers)] += tally[code]
                answers = without_lowest(answers)
            tally[code] = 0


@step
def _first_test(code: np.uint32, answers: np.uint64) -> np.uint64:
    return np.uint64(8 * (code >> 8) + lowest(answers))
