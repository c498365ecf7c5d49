"""A run of windows, judged one after another in a single kernel."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import called_step, kernel, outer_step, prefetch, step
from eventscope.detect.online.calibration import (
    add_highest,
    add_peak,
    add_score,
    excess,
    fit_tail,
    p_value,
    scale_of,
)
from eventscope.detect.online.expectation import Line, expect, factor, is_first_day_off, mean_rate
from eventscope.detect.online.memory import NOTABLE, ODD, SILENT, YOUNG, Memory, Room, Run
from eventscope.detect.online.search import Policy, noise_of
from eventscope.detect.online.slices import (
    AMOUNTS,
    MAX_RECORDS,
    MAX_SLICES,
    TURNS,
    Tally,
    clear,
    count_window,
    lacks_room,
    prefetch_record,
)
from eventscope.detect.online.watching import SIZE, is_due, judge_entry, judge_record, total
from eventscope.detect.statistic import FALL, RISE
from eventscope.detect.unsigned import indices, unsigned

DONE, FULL, NEEDS_LINES, NEEDS_RECORDS = range(4)
_AHEAD = 2  # turns, by which a record is fetched early
_OTHERS = 0.25  # of the channels' excess, apart from the highest
_UNSETTLED = 3  # A stream's first windows say more of the detector than of the stream.
_RENEWED, _FEWEST_SCORES = 3, 24  # For that reason, one score in so many pushes out the oldest.
_CARRIED = 0.7  # of an incident's evidence, from one window to the next
_MOST_CARRIED = 4.0  # scales: enough to make a window alert that is one in twenty by itself
_SILENT_SPREAD = 2.0  # nats
_DAY_OFF = 0.15  # of a working day, which the first one off may fall to
_FINE_SHRINKAGE = 24.0  # bursts


@kernel
def judge_run(memory: Memory, run: Run, room: Room, policy: Policy, first: int) -> tuple[int, int]:
    """From the window `first` on. Returns where it stopped, and why."""
    slices, tally, own = memory.slices, room.tally, memory.state[0]
    for at in range(first, len(run.windows)):
        is_full = slices.table.size[0] > MAX_SLICES + 1 or slices.recorded[0] > MAX_RECORDS
        if is_full and tally.size[0]:  # A size of 0 marks a second try at one window.
            return at, FULL
        tally.size[0] = 1
        stale = int(own.closed - min(own.closed, policy.memory) / 4)
        count_window(slices, memory.kinds, run.rows, at, stale, tally)
        lacks_lines, due = lacks_room(tally), 0
        for line in range(1, tally.size[0]):
            due += is_due(slices.entries[tally.lines[line].number], tally.counts[line], line)
        if lacks_lines or slices.recorded[0] + due > len(slices.records):
            clear(slices, tally)
            tally.size[0] = 0
            return at, NEEDS_LINES if lacks_lines else NEEDS_RECORDS
        _judge_window(memory, run, at, room, policy)
        clear(slices, tally)
    return len(run.windows), DONE


@outer_step
def _judge_window(memory: Memory, run: Run, at: int, room: Room, policy: Policy) -> None:
    slices, tally = memory.slices, room.tally
    _set_scene(memory, run, at, room, policy)
    for first in range(0, slices.recorded[0], TURNS):
        size = _list_turns(memory, tally, first)
        for turn in range(size):
            place, line = tally.turns[min(turn + _AHEAD, size - 1)]
            prefetch_record(slices.records[place])
            prefetch(tally.counts, line * tally.counts.shape[1])
            place, line = tally.turns[turn]
            judge_record(memory, run, at, room, policy, slices.records[place], line)
    for line in range(1, tally.size[0]):
        if tally.lines[line].number:
            judge_entry(memory, run, at, room, line)
    _conclude(memory, run.windows[at], room, policy)


@called_step
def _list_turns(memory: Memory, tally: Tally, first: int) -> int:
    """Which of the records from `first` on are judged. Apart from that work, their loads overlap.

    All events come first, as the others lean on them.
    """
    slices, closed = memory.slices, memory.state[0].closed
    whole = slices.entries[tally.lines[1].number].record - 1
    tally.turns[0, 0], tally.turns[0, 1], size = whole, 1, int(not first and whole >= 0)
    for place in indices(first, min(first + TURNS, slices.recorded[0])):
        record = slices.records[place]
        line = slices.entries[unsigned(record.number)].line
        is_turn = not (closed + record.one + record.other) & (record.stride - 1)
        is_turn &= memory.kinds[unsigned(record.family)].measure != AMOUNTS
        tally.turns[size, 0], tally.turns[size, 1] = place, line
        size += ((line > 0) | is_turn) & (line != 1)
    return size


@step
def _lay_out(slots: NDArray[np.int64], segments: NDArray[Any]) -> int:
    size = 0
    for tick in range(len(slots)):
        if not tick or slots[tick, 0] != slots[tick - 1, 0] or slots[tick, 1] != slots[tick - 1, 1]:
            own, size = segments[size], size + 1
            own.hour, own.weekday, own.month = slots[tick, 0], slots[tick, 1], slots[tick, 2]
            own.first, own.like_hour, own.like_day, own.like_month = tick, 1.0, 1.0, 1.0
            own.hourly = own.daily = own.shaped = 1.0
        segments[size - 1].end = tick + 1
    return size


@called_step
def _set_scene(memory: Memory, run: Run, at: int, room: Room, policy: Policy) -> None:
    """What a window's slices share: its segments and exposure, and what all events expect."""
    window, scene, counts = run.windows[at], room.scene[0], room.tally.counts[1]
    for family in range(len(memory.kinds)):
        room.tops[family, RISE] = room.tops[family, FALL] = 0.0
        for channel in memory.channels[family]:
            channel.highest = channel.onset = 0.0
    scene.segments, scene.is_odd, scene.least = _lay_out(run.slots[at], room.segments), False, 1.0
    scene.observed = scene.expected = window.expected = total(counts)
    scene.base = scene.largest[0] = scene.largest[1] = window.watched = 0.0
    scene.bar = ODD if window.is_warm and memory.state[0].windows >= policy.fading.day else np.inf
    segments, noise, level, rate = room.segments[: scene.segments], 1.0, 0.0, 1.0
    place = memory.slices.entries[room.tally.lines[1].number].record
    if place:
        record = memory.slices.records[place - 1]
        noise, rate = noise_of(record, 1.0), mean_rate(record.cells)
        level = expect(record, segments, noise, policy.fading.day, False) * record.shift
        for segment in segments:
            scene.least = (
                _DAY_OFF if is_first_day_off(record.cells, segment.weekday) else scene.least
            )
    for segment in segments:
        for tick in range(segment.first, segment.end):
            for cycle in range(2):
                slot = run.slots[at, tick, 3 + cycle]
                # An hour that is odd each week is itself much of the noise.
                damping = _FINE_SHRINKAGE * (1.0 if memory.fine[slot, 3] > 0 else noise)
                room.fine[cycle, tick] = factor(memory.fine, slot, damping) if slot >= 0 else 1.0
            fine, exposure = room.fine[0, tick] * room.fine[1, tick], abs(run.exposures[at, tick])
            # A step that was watched in part may have all its events, as where times are rounded.
            if run.exposures[at, tick] < 0 and place:
                exposure = min(counts[tick] / (segment.shaped * fine * level), exposure)
            room.bases[0, tick], room.bases[1, tick] = exposure * fine, exposure
            window.watched += exposure
            scene.base += exposure * segment.shaped / rate


@step
def _evidence(channels: NDArray[Any], of_onsets: bool) -> float:
    """The oddest channel counts in full. The others often restate it, and at most double it."""
    most = notable = 0.0
    for family in range(len(channels)):
        for channel in channels[family]:
            over = excess(channel, channel.onset if of_onsets else channel.highest)
            most, notable = max(most, over), notable + max(over - NOTABLE, 0.0)
    return most + min(_OTHERS * (notable - max(most - NOTABLE, 0.0)), most)


@called_step
def _conclude(memory: Memory, window: Line, room: Room, policy: Policy) -> None:
    own, scene, sizes = memory.state[0], room.scene[0], memory.channels[0, YOUNG]
    sizes.highest, sizes.onset = (
        SIZE * math.log1p(scene.largest[0]),
        SIZE * math.log1p(scene.largest[1]),
    )
    fit_tail(memory.scores)
    tail, evidence = memory.scores.tail[0], _evidence(memory.channels, False)
    is_backed = window.closes and window.marked > 0  # A window needs a reason of its own.
    window.score = evidence + min(own.carried, _MOST_CARRIED * tail.scale) * is_backed
    window.p_value, window.alone = (
        p_value(memory.scores, window.score),
        p_value(memory.scores, evidence),
    )
    window.alert = window.is_warm and window.p_value <= policy.false_alarms
    window.streak = own.streak
    if window.closes:
        own.carried = _CARRIED * max(own.carried, evidence - tail.start) * (not window.new_normal)
        own.streak, own.closed = own.streak + 1 if window.alert else 0, own.closed + 1
    # The windows of one incident are not so many separate chances.
    if window.teaches and own.windows and own.streak % _RENEWED <= 1:
        if own.windows >= _UNSETTLED:
            drops = own.windows % _RENEWED == 0 and tail.size > _FEWEST_SCORES
            add_score(memory.scores, _evidence(memory.channels, True), drops)
        kept = 1 - 1 / max(min(own.windows / 2, policy.memory), 8)
        for family in range(len(memory.kinds)):
            for side in range(2):
                moments = memory.peers[family, side]
                add_peak(moments, room.tops[family, side], scale_of(moments), kept)
            for channel in memory.channels[family]:
                add_highest(channel)
            # A silence grows a little in each window, and would stretch its channel's tail.
            memory.channels[family, SILENT].spread = _SILENT_SPREAD
    if window.teaches:
        own.windows, own.base = own.windows + 1, own.base + scene.base
