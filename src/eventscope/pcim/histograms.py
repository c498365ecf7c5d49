"""Sums over rows of the state table, for every test at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.pcim.bits import Words, lowest, packed, without_lowest
from eventscope.pcim.states import States


class Columns(NamedTuple):
    """The state table, with what is needed to select and sum its rows."""

    states: States
    holds: Words  # by test: the set of rows in which it holds
    used_codes: NDArray[np.uint32]
    everything: Words  # the set of all rows
    exposures: NDArray[np.int64]  # the histogram of all rows


def index_columns(states: States, tests: int) -> Columns:
    rows = len(states.keys)
    everything = packed(np.ones(rows, np.bool_))
    holds = np.zeros((tests, len(everything)), np.uint64)
    used = np.zeros(len(new_tally(tests)), np.bool_)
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


def new_tally(tests: int) -> NDArray[np.int64]:
    """Scratch space with a sum for each code. It is all zeros between uses."""
    return np.zeros(256 * ((tests + 7) // 8), np.int64)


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
    columns: Columns, rows: Words, tally: NDArray[np.int64], histogram: NDArray[np.int64]
) -> None:
    """Fill `histogram` with the exposure of `rows` under each test, and last with the total."""
    total = 0
    for word in range(len(rows)):
        rest = rows[word]
        while rest:
            row = np.uint64(64 * word + lowest(rest))
            rest = without_lowest(rest)
            total += columns.states.exposures[row]
            _add(columns.states, row, columns.states.exposures[row], tally)
    _spread(columns, tally, total, histogram)


@kernel
def sum_counts(
    columns: Columns,
    events: NDArray[np.int64],
    tally: NDArray[np.int64],
    histogram: NDArray[np.int64],
) -> None:
    """The same for the number of events. `events` has a line (row, count) for each state."""
    total = 0
    for line in range(len(events)):
        total += events[line, 1]
        _add(columns.states, np.uint64(events[line, 0]), events[line, 1], tally)
    _spread(columns, tally, total, histogram)


@step
def _add(states: States, row: np.uint64, amount: int, tally: NDArray[np.int64]) -> None:
    for entry in range(states.offsets[row], states.offsets[row + np.uint64(1)]):
        tally[states.codes[np.uint64(entry)]] += amount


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
