"""The state machine that answers every test as time runs. Learning and scoring both drive it.

An event at `s` is inside a window at `t` when `s + near < t <= s + far`. So a change at tick `u`
holds from just after `u`, and an event at `u` sees the state from before that change.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.events.clock import FOREVER, Clock
from eventscope.pcim.bits import Words, has, toggle, words_for
from eventscope.pcim.grouping import group_by
from eventscope.pcim.model import CountTest

NEVER = np.iinfo(np.int64).max
# The places in Tracker.registers.
TAKEN, NEXT_CHANGE = range(2)


class Basis(NamedTuple):
    """Tests, arranged by what happens when an event of some label reaches some age (a lag)."""

    lags: NDArray[np.int64]
    move_offsets: NDArray[np.uint32]  # by label * len(lags) + lag
    move_tests: NDArray[np.uint32]
    move_steps: NDArray[np.int32]  # +1 into the test's window, -1 out of it
    at_least: NDArray[np.int32]  # by test


class Tracker(NamedTuple):
    basis: Basis
    ticks: NDArray[np.int64]  # the history: rows before registers[TAKEN] have happened
    labels: NDArray[np.int32]
    cursors: NDArray[np.int64]  # by lag: the next row to reach that age
    due: NDArray[np.int64]  # by lag: when it does
    shortfall: NDArray[np.int32]  # by test: events lacking for it to hold
    flags: Words  # the tests that hold
    flipped: NDArray[np.uint32]  # the tests that the last `advance` changed; some maybe twice
    turned_on: NDArray[np.bool_]  # and which way
    registers: NDArray[np.int64]


def compile_basis(tests: Sequence[CountTest], labels: Sequence[str], clock: Clock) -> Basis:
    label_index = {label: index for index, label in enumerate(labels)}
    ticks = {lag: clock.ticks(lag) for lag in {x for test in tests for x in (test.near, test.far)}}
    moves = [
        (label_index[test.label], ticks[lag], index, move)
        for index, test in enumerate(tests)
        for lag, move in ((test.near, 1), (test.far, -1))
        # A window narrower than a tick holds nothing, and would flip without bound.
        if ticks[lag] < FOREVER and ticks[test.near] < ticks[test.far]
    ]
    label, lag, test, move = np.array(moves, dtype=np.int64).reshape(-1, 4).T
    lags, lag_index = np.unique(lag, return_inverse=True)
    keys = label * len(lags) + lag_index
    order, offsets = group_by(keys, len(labels) * len(lags))
    return Basis(
        lags=lags,
        move_offsets=offsets,
        move_tests=test[order].astype(np.uint32),
        move_steps=move[order].astype(np.int32),
        at_least=np.array([test.at_least for test in tests], dtype=np.int32),
    )


def new_tracker(basis: Basis, ticks: NDArray[np.int64], labels: NDArray[np.int32]) -> Tracker:
    tests = len(basis.at_least)
    return Tracker(
        basis=basis,
        ticks=ticks,
        labels=labels,
        cursors=np.zeros(len(basis.lags), np.int64),
        due=np.full(len(basis.lags), NEVER),
        shortfall=basis.at_least.copy(),
        flags=np.zeros(words_for(tests), np.uint64),
        flipped=np.zeros(2 * tests, np.uint32),
        turned_on=np.zeros(2 * tests, np.bool_),
        registers=np.array([0, NEVER]),
    )


@step
def restart(tracker: Tracker, first_row: int) -> None:
    """Forget all history. The next event to be taken is at `first_row`."""
    for lag in range(len(tracker.due)):
        tracker.due[lag] = NEVER
    for test in range(len(tracker.shortfall)):
        tracker.shortfall[test] = tracker.basis.at_least[test]
    for word in range(len(tracker.flags)):
        tracker.flags[word] = 0
    tracker.registers[TAKEN] = first_row
    tracker.registers[NEXT_CHANGE] = NEVER


@step
def take_event(tracker: Tracker) -> None:
    """Let the next row happen. Every change before its tick must have been made."""
    row = tracker.registers[TAKEN]
    tracker.registers[TAKEN] = row + 1
    soonest = tracker.registers[NEXT_CHANGE]
    for lag in range(len(tracker.due)):
        if tracker.due[lag] == NEVER:
            _aim(tracker, lag, row)
            soonest = min(soonest, tracker.due[lag])
    tracker.registers[NEXT_CHANGE] = soonest


@step
def next_change(tracker: Tracker) -> int:
    return int(tracker.registers[NEXT_CHANGE])


@step
def advance(tracker: Tracker) -> int:
    """Make the changes due at `next_change`. Returns how much of `flipped` they fill."""
    basis, now = tracker.basis, tracker.registers[NEXT_CHANGE]
    soonest, flips = NEVER, 0
    for lag in range(len(tracker.due)):
        while tracker.due[lag] == now:
            row = tracker.cursors[lag]
            first, last = _moves(tracker, lag, row)
            for move in range(first, last):
                test = basis.move_tests[move]
                tracker.shortfall[test] -= basis.move_steps[move]
                if (tracker.shortfall[test] <= 0) != has(tracker.flags, test):
                    toggle(tracker.flags, test)
                    tracker.flipped[flips] = test
                    tracker.turned_on[flips] = basis.move_steps[move] > 0
                    flips += 1
            _aim(tracker, lag, row + 1)
        soonest = min(soonest, tracker.due[lag])
    tracker.registers[NEXT_CHANGE] = soonest
    return flips


@step
def _moves(tracker: Tracker, lag: int, row: int) -> tuple[int, int]:
    key = np.uint64(tracker.labels[np.uint64(row)] * len(tracker.due) + lag)
    return tracker.basis.move_offsets[key], tracker.basis.move_offsets[key + np.uint64(1)]


@step
def _aim(tracker: Tracker, lag: int, row: int) -> None:
    """Point a lag's cursor at the first event, from `row` on, that any test follows there."""
    while row < tracker.registers[TAKEN]:
        first, last = _moves(tracker, lag, row)
        if first < last:
            tracker.cursors[lag] = row
            tracker.due[lag] = tracker.ticks[np.uint64(row)] + tracker.basis.lags[lag]
            return
        row += 1
    tracker.due[lag] = NEVER
