"""The state table: one row for each distinct set of answers to the tests, with its exposure.

One sweep of the events fills it, and it serves every label's tree.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, prefetch, step
from eventscope.errors import LimitError
from eventscope.events.sharded import Cut, Sharded
from eventscope.pcim.bits import Words
from eventscope.pcim.grouping import group_by
from eventscope.pcim.shards import Shard, cuts_of, load_shard, total_exposure
from eventscope.pcim.tracker import (
    Basis,
    Tracker,
    advance,
    begin,
    forget_history,
    new_tracker,
    next_change,
    take_event,
)
from eventscope.progress import Progress
from eventscope.workers import Executor

Codes = NDArray[np.uint16 | np.uint32]  # the narrower, if the tests are few enough

UNSCORED = -1
_FULL = -1
_SPARE = 16  # codes that may be written past the last
_AHEAD = 8  # rows, for memory to be fetched in time


class TableTooLargeError(LimitError):
    """It is raised with the bytes that were allowed."""

    def __str__(self) -> str:
        return (
            f"These tests tell so many histories apart that learning would need over "
            f"{self.args[0] >> 20:,} MB. Give fewer --windows or --thresholds, or none at all."
        )


class States(NamedTuple):
    """Row `i` holds `codes[offsets[i]:offsets[i + 1]]`.

    A code stands for eight neighbouring tests of which some hold: `256 * group + answers`. So a
    row is short both when few tests hold and when most of them do. Rows are filled up to a
    multiple of four with codes that have no answers, so as to be read four at a time.
    """

    keys: Words  # the xor of a random number for each test that holds
    exposures: NDArray[np.int64]
    offsets: NDArray[np.uint32]
    codes: Codes


class StateTable(NamedTuple):
    states: States
    seen: list[NDArray[np.int32]]  # by label: the row that each of its scored events saw
    exposure_ticks: int  # ticks in one unit of `exposures`


class _Seen(NamedTuple):
    """The rows that a shard's scored events saw, one label after another."""

    rows: NDArray[np.int32]
    counts: NDArray[np.uint32]  # by label


class _Index(NamedTuple):
    """An open-addressed hash table that is filling `states`."""

    states: States
    slots: NDArray[np.int32]  # a row + 1, or 0 if free
    size: NDArray[np.int64]  # one number: the rows in use


def build_table(
    sequences: Sharded,
    labels: int,
    basis: Basis,
    executor: Executor,
    progress: Progress,
    max_bytes: int,
) -> StateTable:
    tests = len(basis.at_least)
    test_keys = np.random.default_rng(0).integers(2**64, size=tests, dtype=np.uint64)
    # Exposures are whole numbers, so that they add and subtract exactly, in any order.
    exposure_ticks = 1
    while total_exposure(sequences.outline) / exposure_ticks > 2**62:
        exposure_ticks *= 10
    # A row costs its place in the hash table and in `states`, and a bit for each test. A narrow
    # code counts as a wide one, since a growing table is held twice.
    row_bytes, code_bytes = 32 + tests // 8, 4

    def sweep(cut: Cut) -> tuple[States, _Seen]:
        shard = load_shard(cut)
        # An event changes the state at each lag and as the last; so does each step of the schedule.
        changes = len(shard.ticks) * (len(basis.lags) + bool(len(basis.last_tests)))
        changes += len(shard.starts) * len(basis.calendar.ticks)
        rows = min(changes + 1, 2 ** min(tests, 62), max_bytes // row_bytes)
        index = _new_index(
            rows, min(rows * 4 * ((tests + 31) // 32), max_bytes // code_bytes), tests
        )
        event_states = np.empty(len(shard.ticks), np.int32)
        tracker = new_tracker(basis, shard.ticks, shard.labels)
        if not _sweep(shard, tracker, test_keys, exposure_ticks, index, event_states):
            raise TableTooLargeError(max_bytes)
        scored = (event_states != UNSCORED) & (shard.labels < labels)  # The others are cues.
        order, offsets = group_by(shard.labels[scored], labels)
        return _filled(index), _Seen(event_states[scored][order], np.diff(offsets))

    cuts, shards = cuts_of(sequences)
    whole, sights = _new_index(0, 0, tests), []
    for done, (part, seen) in enumerate(executor.map(sweep, cuts), 1):
        progress("Sweeping the events", done, shards)
        held = _filled(whole)
        rows, codes = len(held.keys) + len(part.keys), len(held.codes) + len(part.codes)
        if rows * row_bytes + codes * code_bytes > max_bytes:
            raise TableTooLargeError(max_bytes)
        if shards == 1:
            return StateTable(part, _by_label([seen]), exposure_ticks)
        if rows > len(whole.states.keys) or codes > len(whole.states.codes) - _SPARE:
            # Room for the shards to come as well, so that the table is seldom copied.
            growth = min(1.25 * shards / done, 16)
            whole = _new_index(int(rows * growth), int(codes * growth), tests)
            _merge(held, whole, np.empty(len(held.keys), np.int32))
        renumbered = np.empty(len(part.keys), np.int32)
        _merge(part, whole, renumbered)
        sights.append(seen._replace(rows=renumbered[seen.rows]))
    return StateTable(_filled(whole), _by_label(sights), exposure_ticks)


def picked(states: States, rows: NDArray[np.intp]) -> States:
    offsets = np.zeros(len(rows) + 1, np.uint32)
    firsts = states.offsets[rows]
    np.cumsum(states.offsets[rows + 1] - firsts, out=offsets[1:])
    codes = np.empty(offsets[-1], states.codes.dtype)
    _pick(states.codes, firsts, offsets, codes)
    return States(states.keys[rows], states.exposures[rows], offsets, codes)


def find_rows(keys: Words, wanted: Words) -> NDArray[np.int32]:
    """The place in `keys` of each of the `wanted`, or -1. Neither has repeats."""
    index, places = _new_index(len(wanted), 0, 0), np.empty(len(wanted), np.int32)
    index.states.keys[:], places[:] = wanted, -1
    _find(index, keys, places)
    return places


def _by_label(sights: list[_Seen]) -> list[NDArray[np.int32]]:
    ends = np.cumsum(np.sum([seen.counts for seen in sights], axis=0, dtype=np.int64))
    rows, cursors = np.empty(ends[-1], np.int32), np.append(0, ends[:-1])
    for seen in sights:
        cursors += seen.counts
        shifts = np.repeat(cursors - seen.counts.cumsum(dtype=np.int64), seen.counts)
        rows[shifts + np.arange(len(shifts))] = seen.rows
    return np.split(rows, ends[:-1])


def _new_index(rows: int, codes: int, tests: int) -> _Index:
    states = States(
        keys=np.empty(rows, np.uint64),
        exposures=np.empty(rows, np.int64),
        offsets=np.empty(rows + 1, np.uint32),
        codes=np.empty(codes + _SPARE, np.uint16 if tests <= 2048 else np.uint32),
    )
    states.offsets[0] = 0
    slots = np.zeros(1 << (rows + rows // 2).bit_length(), np.int32)
    return _Index(states, slots, np.zeros(1, np.int64))


def _filled(index: _Index) -> States:
    rows, states = index.size[0], index.states
    return States(
        states.keys[:rows],
        states.exposures[:rows],
        states.offsets[: rows + 1],
        states.codes[: states.offsets[rows]],
    )


@kernel
def _sweep(
    shard: Shard,
    tracker: Tracker,
    test_keys: Words,
    exposure_ticks: int,
    index: _Index,
    event_states: NDArray[np.int32],
) -> bool:
    """Add a shard's states to `index`. False if they do not fit."""
    for sequence in range(len(shard.starts)):
        start, end = shard.starts[sequence], shard.ends[sequence]
        last_row = shard.offsets[sequence + 1]
        forget_history(tracker)
        begin(tracker, shard.offsets[sequence], start)
        key, elapsed = np.uint64(0), 0
        state = _row_for(index, key, tracker.flags)
        # One turn more than there are events, for the quiet time after the last.
        for row in range(shard.offsets[sequence], last_row + 1):
            until = shard.ticks[row] if row < last_row else end
            while state != _FULL and next_change(tracker) < until:
                now = next_change(tracker)
                flips = advance(tracker)
                if flips:
                    reached = max(now - start, 0) // exposure_ticks
                    index.states.exposures[state] += reached - elapsed
                    elapsed = reached
                    for flip in range(flips):
                        key ^= test_keys[tracker.flipped[flip]]
                    state = _row_for(index, key, tracker.flags)
            if state == _FULL:
                return False
            if row < last_row:
                event_states[row] = state if row >= shard.first_scored[sequence] else UNSCORED
                take_event(tracker)
        index.states.exposures[state] += (end - start) // exposure_ticks - elapsed
    return True


@step
def _row_for(index: _Index, key: np.uint64, flags: Words) -> int:
    slot = _slot_for(index, key)
    if index.slots[slot]:
        return int(index.slots[slot] - 1)
    states, row = index.states, index.size[0]
    if row == len(states.keys):
        return _FULL
    filled = np.uint64(states.offsets[row])
    for word in range(len(flags)):
        rest = flags[word]
        if rest:
            for group in range(8 * word, 8 * word + 8):
                answers, rest = np.int64(rest & np.uint64(255)), rest >> np.uint64(8)
                states.codes[filled] = 256 * group + answers
                filled += np.uint64(answers != 0)
            if filled > len(states.codes) - _SPARE:
                return _FULL
    for group in range(3):
        states.codes[filled + np.uint64(group)] = 256 * group
    return _add_row(index, slot, key, (np.int64(filled) + 3) & ~3)


@step
def _slot_for(index: _Index, key: np.uint64) -> np.uint64:
    """The slot that holds `key`, or the free one where it belongs."""
    mask = np.uint64(len(index.slots) - 1)
    slot = key & mask
    while index.slots[slot] and index.states.keys[index.slots[slot] - 1] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@step
def _add_row(index: _Index, slot: np.uint64, key: np.uint64, codes_end: np.int64) -> int:
    row = index.size[0]
    index.states.keys[row] = key
    index.states.exposures[row] = 0
    index.states.offsets[row + 1] = codes_end
    index.slots[slot] = index.size[0] = row + 1
    return int(row)


@kernel
def _merge(part: States, index: _Index, renumbered: NDArray[np.int32]) -> None:
    """Add `part` to `index`, which has room, and note where each of its rows went."""
    states, mask, last = index.states, np.uint64(len(index.slots) - 1), len(part.keys) - 1
    for row in range(len(part.keys)):
        prefetch(index.slots, part.keys[min(row + 2 * _AHEAD, last)] & mask)
        likely = index.slots[part.keys[min(row + _AHEAD, last)] & mask] - 1
        prefetch(states.keys, likely)
        prefetch(states.exposures, likely)
        slot = _slot_for(index, part.keys[row])
        if not index.slots[slot]:
            filled = np.int64(states.offsets[index.size[0]])
            length = np.int64(part.offsets[row + 1]) - np.int64(part.offsets[row])
            _copy_row(part.codes, part.offsets[row], states.codes, filled, length)
            _add_row(index, slot, part.keys[row], filled + length)
        renumbered[row] = index.slots[slot] - 1
        states.exposures[renumbered[row]] += part.exposures[row]


@step
def _copy_row(source: Codes, first: int, target: Codes, at: Any, length: Any) -> None:
    done = np.uint64(0)
    while done < np.uint64(length):
        for place in range(4):
            own = done + np.uint64(place)
            target[np.uint64(at) + own] = source[np.uint64(first) + own]
        done += np.uint64(4)


@kernel
def _pick(
    source: Codes, firsts: NDArray[np.uint32], offsets: NDArray[np.uint32], codes: Codes
) -> None:
    for row in range(len(firsts)):
        prefetch(source, firsts[min(row + _AHEAD, len(firsts) - 1)])
        _copy_row(source, firsts[row], codes, offsets[row], offsets[row + 1] - offsets[row])


@kernel
def _find(index: _Index, keys: Words, places: NDArray[np.int32]) -> None:
    for row in range(len(places)):
        index.slots[_slot_for(index, index.states.keys[row])] = row + 1
    for place in range(len(keys)):
        slot = _slot_for(index, keys[place])
        if index.slots[slot]:
            places[index.slots[slot] - 1] = place
