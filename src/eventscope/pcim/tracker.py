"""The state machine that answers every test as time runs. Learning and scoring both drive it.

An event at `s` is inside a window at `t` when `s + near < t <= s + far`. So a change at tick `u`
holds from just after `u`, and an event at `u` sees the state from before that change.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.events.clock import FOREVER, Clock
from eventscope.pcim.bits import Words, has, toggle_if, words_for
from eventscope.pcim.context_tests import (
    CalendarTest,
    CovariateTest,
    ElapsedTest,
    LastTest,
    NeighbourTest,
    RegimeTest,
)
from eventscope.pcim.cues import cue_numbers
from eventscope.pcim.cycles import Period, Schedule, schedule
from eventscope.pcim.grouping import group_by
from eventscope.pcim.model import Test, window
from eventscope.pcim.regime_steps import with_regime_steps

NEVER = np.iinfo(np.int64).max
# The places in Tracker.registers.
TAKEN, OWN_TAKEN, NEXT_CHANGE, CALENDAR_STEP, CALENDAR_DUE, LAST_DUE, ELAPSED_DUE = range(7)
# Where runs of simultaneous events begin: those not yet seen by the tests on the last events, the
# last run, and the one before. Each ends where the next newer begins.
NEWEST, LAST, SECOND_LAST = range(7, 10)
# A ladder is the elapsed-time tests that need the same number of events, from the shortest. They
# all turn on the age of one event, so only the next to fail is watched: the rung.
LADDER = np.dtype([(name, np.int64) for name in ("at_least", "first", "end", "rung", "row")])


class Basis(NamedTuple):
    """Tests, arranged by what happens when an event of some label reaches some age (a lag)."""

    labels: int  # Higher numbers are cues.
    lags: NDArray[np.int64]
    count_lags: NDArray[np.int64]  # those at which a count of one label's events changes
    move_offsets: NDArray[np.uint32]  # by label * len(count_lags) + lag
    move_tests: NDArray[np.uint32]
    move_steps: NDArray[np.int32]  # +1 into the test's window, -1 out of it
    at_least: NDArray[np.int32]  # by test
    last_tests: NDArray[np.int64]  # by label and `back` - 1, or -1; empty if there are none
    rung_lags: NDArray[np.int64]  # one ladder after another
    rung_tests: NDArray[np.uint32]
    calendar: Schedule


class Tracker(NamedTuple):
    basis: Basis
    ticks: NDArray[np.int64]  # the history: rows before registers[TAKEN] have happened
    labels: NDArray[np.int32]
    cursors: NDArray[np.int64]  # by count lag: the next row to reach that age
    due: NDArray[np.int64]  # and when it does
    ladders: NDArray[np.void]
    shortfall: NDArray[np.int32]  # by test: events lacking for it to hold
    flags: Words  # the tests that hold
    flipped: NDArray[np.uint32]  # the tests that the last `advance` changed; some maybe twice
    registers: NDArray[np.int64]


def compile_basis(
    tests: Sequence[Test], labels: Sequence[str], clock: Clock, period: Period
) -> Basis:
    """For events numbered as in `labels`, and cues as `with_cues` numbers them for these tests."""
    numbers, cues = {label: at for at, label in enumerate(labels)}, cue_numbers(tests, len(labels))
    ticks = functools.cache(clock.ticks)
    moves, lasts, calendar, regimes = [], np.full((len(labels), 2), -1), {}, {}
    rungs = []
    for index, test in enumerate(tests):
        match test:
            case LastTest():
                lasts[numbers[test.label], test.back - 1] = index
                continue
            case CalendarTest():
                calendar[index] = test
                continue
            case RegimeTest():
                regimes[index] = test
                continue
            case ElapsedTest():
                rungs.append((test.at_least, ticks(test.far), index))
                continue
            case NeighbourTest():
                counted = cues[test.label]
            case CovariateTest():
                counted = cues[test]
            case _:
                counted = numbers[test.label]
        near, far = map(ticks, window(test)[:2])
        # A window narrower than a tick holds nothing, and would flip without bound.
        ends = [(lag, move) for lag, move in ((near, 1), (far, -1)) if near < far and lag < FOREVER]
        moves += [(counted, lag, index, move) for lag, move in ends]
    label, lag, moved, move = np.array(moves, dtype=np.int64).reshape(-1, 4).T
    lags, lag_index = np.unique(lag, return_inverse=True)
    order, offsets = group_by(label * len(lags) + lag_index, (len(labels) + len(cues)) * len(lags))
    _, rung_lags, rung_tests = np.array(sorted(rungs), np.int64).reshape(-1, 3).T.copy()
    return Basis(
        labels=len(labels),
        lags=all_lags(lags, rung_lags),
        count_lags=lags,
        move_offsets=offsets,
        move_tests=moved[order].astype(np.uint32),
        move_steps=move[order].astype(np.int32),
        at_least=np.array([window(test)[2] for test in tests], dtype=np.int32),
        last_tests=lasts if (lasts >= 0).any() else lasts[:0],
        rung_lags=rung_lags,
        rung_tests=rung_tests.astype(np.uint32),
        calendar=with_regime_steps(schedule(calendar, clock, period), regimes, period),
    )


def all_lags(lags: NDArray[np.int64], rung_lags: NDArray[np.int64]) -> NDArray[np.int64]:
    """With those of a ladder, which each event starts afresh at the lag 0."""
    return (
        np.union1d(lags, np.append(0, rung_lags[rung_lags < FOREVER])) if len(rung_lags) else lags
    )


def new_tracker(basis: Basis, ticks: NDArray[np.int64], labels: NDArray[np.int32]) -> Tracker:
    tests = len(basis.at_least)
    needs, firsts, sizes = np.unique(
        basis.at_least[basis.rung_tests], return_index=True, return_counts=True
    )
    ladders = np.zeros(len(needs), LADDER)
    ladders["at_least"], ladders["first"], ladders["end"] = needs, firsts, firsts + sizes
    ladders["rung"], ladders["row"] = ladders["end"], -1
    registers = np.zeros(SECOND_LAST + 1, np.int64)
    registers[[NEXT_CHANGE, CALENDAR_DUE, LAST_DUE, ELAPSED_DUE]] = NEVER
    return Tracker(
        basis=basis,
        ticks=ticks,
        labels=labels,
        cursors=np.zeros(len(basis.count_lags), np.int64),
        due=np.full(len(basis.count_lags), NEVER),
        ladders=ladders,
        shortfall=basis.at_least.copy(),
        flags=np.zeros(words_for(tests), np.uint64),
        flipped=np.zeros(2 * tests + 1, np.uint32),
        registers=registers,
    )


@step
def forget_history(tracker: Tracker) -> None:
    for lag in range(len(tracker.due)):
        tracker.due[lag] = NEVER
    for test in range(len(tracker.shortfall)):
        tracker.shortfall[test] = tracker.basis.at_least[test]
    for word in range(len(tracker.flags)):
        tracker.flags[word] = 0


@step
def begin(tracker: Tracker, first_row: int, start: int) -> None:
    """Set a tracker with no history to a sequence that is watched from the tick `start`."""
    registers, calendar = tracker.registers, tracker.basis.calendar.ticks
    registers[TAKEN] = registers[NEWEST] = registers[LAST] = registers[SECOND_LAST] = first_row
    registers[CALENDAR_DUE] = registers[LAST_DUE] = registers[ELAPSED_DUE] = NEVER
    registers[OWN_TAKEN] = 0
    for index in range(len(tracker.ladders)):
        ladder = tracker.ladders[index]
        ladder["rung"], ladder["row"] = ladder["end"], first_row - 1
    low, high = 0, len(calendar)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if calendar[middle] < start else (low, middle)
    if high:
        registers[CALENDAR_STEP], registers[CALENDAR_DUE] = low, calendar[low]
    registers[NEXT_CHANGE] = registers[CALENDAR_DUE]


@step
def take_event(tracker: Tracker) -> None:
    """Let the next row happen. Every change before its tick must have been made."""
    basis, registers = tracker.basis, tracker.registers
    row = registers[TAKEN]
    tick, label = tracker.ticks[np.uint64(row)], tracker.labels[np.uint64(row)]
    registers[TAKEN] = row + 1
    if label < len(basis.last_tests):
        registers[LAST_DUE] = tick
    if len(tracker.ladders) and label < basis.labels:
        _count_own(tracker)
        registers[ELAPSED_DUE] = tick
    soonest = min(registers[NEXT_CHANGE], registers[LAST_DUE], registers[ELAPSED_DUE])
    for lag in range(len(tracker.due)):
        first, last = _moves(tracker, lag, label)
        aims = (first < last) & (tracker.due[lag] == NEVER)
        tracker.cursors[lag] += aims * (row - tracker.cursors[lag])
        tracker.due[lag] = min(tracker.due[lag], tick + basis.count_lags[lag] if aims else NEVER)
        soonest = min(soonest, tracker.due[lag])
    registers[NEXT_CHANGE] = soonest


@step
def _count_own(tracker: Tracker) -> None:
    """Move each ladder's row on to the oldest of the events that it needs."""
    tracker.registers[OWN_TAKEN] += 1
    for index in range(len(tracker.ladders)):
        ladder = tracker.ladders[index]
        if tracker.registers[OWN_TAKEN] >= ladder["at_least"]:
            ladder["row"] += 1
            while tracker.labels[ladder["row"]] >= tracker.basis.labels:
                ladder["row"] += 1


@step
def next_change(tracker: Tracker) -> int:
    return int(tracker.registers[NEXT_CHANGE])


@step
def advance(tracker: Tracker) -> int:
    """Make the changes due at `next_change`. Returns how much of `flipped` they fill."""
    basis, now = tracker.basis, tracker.registers[NEXT_CHANGE]
    flips = _follow_last(tracker) if tracker.registers[LAST_DUE] == now else 0
    if tracker.registers[CALENDAR_DUE] == now:
        flips = _follow_calendar(tracker, flips)
    if tracker.registers[ELAPSED_DUE] == now:
        flips = _follow_elapsed(tracker, now, flips)
    soonest = min(tracker.registers[CALENDAR_DUE], tracker.registers[ELAPSED_DUE])
    for lag in range(len(tracker.due)):
        while tracker.due[lag] == now:
            row = tracker.cursors[lag]
            first, last = _moves(tracker, lag, tracker.labels[np.uint64(row)])
            for move in range(first, last):
                test = basis.move_tests[move]
                tracker.shortfall[test] -= basis.move_steps[move]
                flips = _answer(tracker, test, tracker.shortfall[test] <= 0, flips)
            _aim(tracker, lag, row + 1)
        soonest = min(soonest, tracker.due[lag])
    tracker.registers[NEXT_CHANGE] = soonest
    return flips


@step
def _answer(tracker: Tracker, test: int, holds: bool, flips: int) -> int:
    changes = holds != has(tracker.flags, test)
    toggle_if(tracker.flags, test, changes)
    tracker.flipped[np.uint64(flips)] = test
    return flips + changes


@step
def _follow_elapsed(tracker: Tracker, now: int, flips: int) -> int:
    lags, soonest = tracker.basis.rung_lags, NEVER
    for index in range(len(tracker.ladders)):
        ladder = tracker.ladders[index]
        if tracker.registers[OWN_TAKEN] < ladder["at_least"]:
            break
        since, old = tracker.ticks[np.uint64(ladder["row"])], ladder["rung"]
        rung = old
        while rung > ladder["first"] and lags[np.uint64(rung - 1)] > now - since:
            rung -= 1
        rung, due = climb(lags, rung, ladder["end"], since, now)
        for passed in range(min(old, rung), max(old, rung)):
            flips = _answer(tracker, tracker.basis.rung_tests[np.uint64(passed)], rung < old, flips)
        ladder["rung"], soonest = rung, min(soonest, due)
    tracker.registers[ELAPSED_DUE] = soonest
    return flips


@step
def climb(lags: NDArray[np.int64], rung: int, end: int, since: int, now: int) -> tuple[int, int]:
    """The first rung from this one that holds just after `now`, and when it will fail."""
    while rung < end:
        lag = lags[np.uint64(rung)]
        if lag > now - since:
            return rung, since + lag if lag < FOREVER else NEVER
        rung += 1
    return rung, NEVER


@step
def _follow_last(tracker: Tracker) -> int:
    registers, tests, flips = tracker.registers, tracker.basis.last_tests, 0
    for row in range(registers[SECOND_LAST], registers[TAKEN]):
        label, run = tracker.labels[row], (row >= registers[LAST]) + (row >= registers[NEWEST])
        # Oldest first: each run leaves its place, and takes the next one back.
        for back in range(2):
            if label < len(tests) and tests[label, back] >= 0 and 1 <= run + back <= 2:
                flips = _answer(tracker, tests[label, back], run + back == 2, flips)
    registers[SECOND_LAST], registers[LAST] = registers[LAST], registers[NEWEST]
    registers[NEWEST], registers[LAST_DUE] = registers[TAKEN], NEVER
    return flips


@step
def _follow_calendar(tracker: Tracker, flips: int) -> int:
    calendar, at = tracker.basis.calendar, tracker.registers[CALENDAR_STEP]
    for column in range(len(calendar.tests)):
        holds = calendar.answers[calendar.hours[at], column]
        flips = _answer(tracker, calendar.tests[column], holds, flips)
    tracker.registers[CALENDAR_STEP] = at + 1
    tracker.registers[CALENDAR_DUE] = (
        calendar.ticks[at + 1] if at + 1 < len(calendar.ticks) else NEVER
    )
    return flips


@step
def _moves(tracker: Tracker, lag: int, label: int) -> tuple[int, int]:
    key = np.uint64(label * len(tracker.due) + lag)
    return tracker.basis.move_offsets[key], tracker.basis.move_offsets[key + np.uint64(1)]


@step
def _aim(tracker: Tracker, lag: int, row: int) -> None:
    """Point a lag's cursor at the first event, from `row` on, that any test follows there."""
    while row < tracker.registers[TAKEN]:
        first, last = _moves(tracker, lag, tracker.labels[np.uint64(row)])
        if first < last:
            tracker.cursors[lag] = row
            tracker.due[lag] = tracker.ticks[np.uint64(row)] + tracker.basis.count_lags[lag]
            return
        row += 1
    tracker.due[lag] = NEVER
