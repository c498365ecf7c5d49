"""A run of windows, judged one after another in a single kernel."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import called_step, kernel, step
from eventscope.detect import levels
from eventscope.detect.online.calibration import (
    Scores,
    add_highest,
    add_peak,
    add_score,
    excess,
    fit_tail,
    p_value,
    scale_of,
)
from eventscope.detect.online.expectation import (
    RATE,
    Line,
    blend,
    expect,
    factor,
    is_first_day_off,
    mean_rate,
)
from eventscope.detect.online.search import (
    PEAK,
    SUREST,
    Look,
    Policy,
    find_peaks,
    forget_runs,
    height,
    is_silent,
    judge_peaks,
    noise_of,
    remember,
    returns,
    teach,
)
from eventscope.detect.online.slices import (
    AMOUNTS,
    EVENTS,
    FRESH,
    LINE,
    MAX_RECORDS,
    MAX_SLICES,
    RUNGS,
    Rows,
    Slices,
    Tally,
    clear,
    count_window,
    lacks_room,
)
from eventscope.detect.statistic import FALL, RISE, STEADY, TINY, tail_nats

DONE, FULL, NEEDS_LINES, NEEDS_RECORDS = range(4)
YOUNG = 2  # the channel, after those of the two sides
MARKS = 24  # slices that are noted for a window
RECORDED = 8  # events, from which a slice has a record
ODD = 8.0  # a slice's excess, from which it teaches nothing
_NOTABLE = 2.0  # and from which it counts in the score
_OTHERS = 0.25  # of the channels' excess, apart from the highest
_SIZE = 3.0  # nats that the largest deviance counts for, each time that it grows by e
_SWING = 4.0  # standard deviations
_UNSETTLED = 3  # A stream's first windows say more of the detector than of the stream.
_RENEWED = 3  # One score in so many pushes out the oldest, for the same reason.
_CARRIED = 0.7  # of an incident's evidence, from one window to the next
_MOST_CARRIED = 4.0  # scales: enough to make a window alert that is one in twenty by itself
_DAY_OFF = 0.15  # of a working day, which the first one off may fall to
_LONGEST_STRIDE = 32  # windows

STATE = np.dtype(
    [
        ("windows", "i8"),  # that were learned from
        ("base", "f8"),  # in all of them
        ("closed", "i8"),  # windows
        ("carried", "f8"),  # the evidence that the next window starts with
        ("streak", "i8"),  # alerts in a row
    ]
)
WINDOW = np.dtype(
    [
        *((name, "?") for name in ("is_warm", "closes", "teaches", "alert", "new_normal")),
        *((name, "f8") for name in ("expected", "watched", "score", "p_value", "alone")),
        *((name, "i8") for name in ("streak", "marked")),
    ],
    align=True,
)
# A slice that stands out, with its interval, and its counts in the whole window.
MARK = np.dtype(
    [
        *LINE.descr,
        *PEAK.descr,
        *((name, "f8") for name in ("excess", "events", "due", "base")),
        ("is_new", "i8"),
    ]
)


class Memory(NamedTuple):
    """All that the detector has learned."""

    state: NDArray[Any]  # one line
    slices: Slices
    kinds: NDArray[Any]  # of `FAMILY`
    fine: NDArray[np.float32]  # the further cells of all events
    peers: NDArray[np.float32]  # by family: the moments of its young slices' deviances
    channels: NDArray[Any]  # by family, and side or `YOUNG`
    scores: Scores


class Run(NamedTuple):
    windows: NDArray[Any]
    rows: Rows
    exposures: NDArray[np.float64]  # by window and step; negative for one that was watched in part
    slots: NDArray[np.int64]  # by window, step and cycle
    marks: NDArray[Any]  # by window


class Room(NamedTuple):
    tally: Tally
    look: Look
    bases: NDArray[np.float64]  # by step: for all events, for the other slices, and for a level
    fine: NDArray[np.float64]  # by step: the two further factors of all events
    segments: NDArray[Any]
    whole: NDArray[np.float64]  # all events observed and expected; whether odd; the least share due
    tops: NDArray[np.float64]  # by family: the highest deviance of a young slice


@kernel
def judge_run(memory: Memory, run: Run, room: Room, policy: Policy, first: int) -> tuple[int, int]:
    """From the window `first` on. Returns where it stopped, and why."""
    slices, tally, own = memory.slices, room.tally, memory.state[0]
    for at in range(first, len(run.windows)):
        is_full = slices.table.size[0] > MAX_SLICES + 1 or slices.recorded[0] > MAX_RECORDS
        if is_full and tally.size[0]:  # A size of 0 marks a second try at one window.
            return at, FULL
        tally.size[0] = 1
        stale = int(own.windows - min(own.windows / 4, policy.memory / 4))
        count_window(slices, memory.kinds, run.rows, at, stale, tally)
        lacks_lines = lacks_room(tally)
        due = 0
        for line in range(1, tally.size[0]):
            due += _is_due(slices.entries[tally.lines[line].number], tally.counts[line], line)
        if lacks_lines or slices.recorded[0] + due > len(slices.records):
            clear(slices, tally)
            tally.size[0] = 0
            return at, NEEDS_LINES if lacks_lines else NEEDS_RECORDS
        _judge_window(memory, run, at, room, policy)
        clear(slices, tally)
    return len(run.windows), DONE


@step
def _is_due(entry: Line, counts: NDArray[np.float64], line: int) -> bool:
    """For a record."""
    return not entry.record and (line == 1 or entry.events + _sum(counts) >= RECORDED)


@step
def _sum(counts: NDArray[np.float64]) -> float:
    total = 0.0
    for count in counts:
        total += count
    return total


@step
def _judge_window(memory: Memory, run: Run, at: int, room: Room, policy: Policy) -> None:
    slices, tally, own, window = memory.slices, room.tally, memory.state[0], run.windows[at]
    for family in range(len(memory.kinds)):
        room.tops[family, RISE] = room.tops[family, FALL] = 0.0
        for channel in range(YOUNG + 1):
            memory.channels[family, channel].highest = memory.channels[family, channel].onset = 0.0
    size, whole = _lay_out(run.slots[at], room.segments), slices.entries[tally.lines[1].number]
    recorded = slices.recorded[0]
    for turn in range(-1, recorded):  # All events come first, as the others lean on them.
        place = whole.record - 1 if turn < 0 else turn
        if turn < 0:
            _fill_exposure(memory, run, at, room, policy, size)
        if place >= 0 and (turn < 0 or place != whole.record - 1):
            record = slices.records[place]
            line = slices.entries[record.number].line
            is_turn = not (own.closed + record.one + record.other) & (record.stride - 1)
            if line or (is_turn and memory.kinds[record.family].measure != AMOUNTS):
                _judge_record(memory, run, at, room, policy, record, line, size)
    base = _sum(room.bases[1])
    for line in range(1, tally.size[0]):
        if tally.lines[line].number:
            _judge_entry(memory, run, at, room, line, base)
    _conclude(memory, window, room, policy)
    if window.teaches:
        own.windows, own.base = own.windows + 1, own.base + base


@step
def _lay_out(slots: NDArray[np.int64], segments: NDArray[Any]) -> int:
    size = 0
    for tick in range(len(slots)):
        if not tick or slots[tick, 0] != slots[tick - 1, 0] or slots[tick, 1] != slots[tick - 1, 1]:
            own, size = segments[size], size + 1
            own.first, own.hour, own.weekday, own.month = (
                tick,
                slots[tick, 0],
                slots[tick, 1],
                slots[tick, 2],
            )
        segments[size - 1].end = tick + 1
    return size


@called_step
def _fill_exposure(
    memory: Memory, run: Run, at: int, room: Room, policy: Policy, size: int
) -> None:
    """The bases. That of the other slices is the shape of all events, with a mean of about 1."""
    window, counts, exposures = run.windows[at], room.tally.counts[1], run.exposures[at]
    place, segments = memory.slices.entries[room.tally.lines[1].number].record, room.segments[:size]
    room.whole[0] = room.whole[1] = window.expected = _sum(counts)
    room.whole[2], room.whole[3], window.watched = 0.0, 1.0, 0.0
    noise, level, rate, shift = 1.0, 1.0, 1.0, 1.0
    if place:
        record = memory.slices.records[place - 1]
        noise, rate, shift = noise_of(record, 1.0), mean_rate(record.cells), record.shift
        level = expect(record, segments, noise, policy.fading.day)
    room.whole[4] = (
        ODD if window.is_warm and memory.state[0].windows >= policy.fading.day else np.inf
    )
    for segment in segments:
        if place and is_first_day_off(record.cells, segment.weekday):
            room.whole[3] = _DAY_OFF
        for tick in range(segment.first, segment.end):
            for cycle in range(2):
                slot = run.slots[at, tick, 3 + cycle]
                room.fine[cycle, tick] = factor(memory.fine, slot, 24 * noise) if slot >= 0 else 1.0
            fine = room.fine[0, tick] * room.fine[1, tick]
            shaped, exposure = segment.shaped if place else 1.0, exposures[tick]
            if (
                exposure < 0
            ):  # It may have brought none of its events or all, as where times are rounded.
                exposure = (
                    min(counts[tick] / (shaped * fine * level * shift), -exposure)
                    if place
                    else -exposure
                )
            room.bases[0, tick], room.bases[1, tick] = (
                exposure * fine,
                exposure * fine * shaped / rate,
            )
            window.watched += exposure


@called_step
def _judge_record(
    memory: Memory,
    run: Run,
    at: int,
    room: Room,
    policy: Policy,
    record: Line,
    line: int,
    size: int,
) -> None:
    window, look, counts, segments = (
        run.windows[at],
        room.look,
        room.tally.counts[line],
        room.segments[:size],
    )
    measure, times = memory.kinds[record.family].measure, 1 if line else record.stride
    bases = room.tally.counts[line + 1] if measure == AMOUNTS else room.bases[min(record.family, 1)]
    noise = noise_of(record, scale_of(memory.peers[record.family, RISE]))
    level = expect(record, segments, noise, policy.fading.day) * record.shift
    observed = expected = 0.0
    for segment in segments:
        segment.observed = segment.base = 0.0
        for tick in range(segment.first, segment.end):
            look.expected[tick] = segment.shaped * level * bases[tick]
            segment.observed += counts[tick]
            segment.base += bases[tick]
        observed, expected = (
            observed + segment.observed,
            expected + segment.shaped * level * segment.base,
        )
    if returns(record, (observed, expected), noise):
        expected /= record.shift
        for tick in range(len(counts)):
            look.expected[tick] /= record.shift
        if window.teaches:
            window.new_normal |= measure == EVENTS and (record.family == 0 or expected > 10 * noise)
            record.shift = 1.0
            forget_runs(record)
    rest = 1.0
    if record.family == 0:
        room.whole[1] = window.expected = expected
    elif measure != AMOUNTS:  # A slice that only moves with the other events is no news of its own.
        share = measure == EVENTS
        rest = (max(room.whole[0] - share * observed, 0.0) + STEADY) / (
            max(room.whole[1] - share * expected, 0.0) + STEADY
        )
        rest = rest if share else 1.0
    low = 0.0 if measure == FRESH else min(rest, 1.0 if measure == AMOUNTS else room.whole[3])
    find_peaks(record, counts, (observed, expected), (low, max(rest, 1.0)), times, look)
    channels = memory.channels[record.family]
    least = 1 + levels.LEAST_SHIFT / levels.SPREAD if measure == AMOUNTS else policy.least
    silence = look.peaks[FALL, RUNGS - 1]
    if (
        record.family
        and silence.ago - times < min(policy.settle - 1, record.seen) <= silence.ago
        and 2 * record.seen > record.age - silence.ago
    ):
        room.tops[record.family, FALL] = max(room.tops[record.family, FALL], silence.deviance)
    judge_peaks(
        record,
        (noise, scale_of(memory.peers[record.family, FALL])),
        least,
        min(channels[RISE].mean, channels[FALL].mean) / 2,
        look,
    )
    best = look.best[0]
    over = _note(
        memory,
        run,
        at,
        (record.family, record.one, record.other),
        best,
        best.side if best.nats else RISE,
        (observed, expected, _sum(bases)),
        False,
        observed > 0 or not record.pressure or excess(channels[FALL], best.nats) < ODD,
    )
    is_odd = over > room.whole[4]
    if record.family == 0:
        room.whole[2] = is_odd
    is_known = room.whole[4] < np.inf
    is_held = (
        is_odd
        or (is_known and is_silent(record, look))
        or (room.whole[2] > 0 and measure != AMOUNTS)
    )
    if window.closes:
        remember(
            record,
            is_odd,
            times,
            policy,
            look,
            window.teaches and not (is_held and record.pressure),
        )
    if window.teaches:
        # As in Huber's estimate, no window counts for more than an ordinary swing.
        most = expected + _SWING * (math.sqrt(noise * expected) + noise)
        if is_known and observed > most:
            for segment in segments:
                segment.observed *= most / observed
        if (
            record.family == 0
            and not is_held
            and (observed <= most or not is_known)
            and record.age > policy.fading.day
        ):
            _teach_fine(memory, run.slots[at], counts, look.expected, room.fine, policy)
        window.new_normal |= (
            teach(record, segments, (observed, expected), is_held, times, policy) and is_odd
        )
        record.stride, usual = 1, mean_rate(record.cells) * record.shift
        while record.stride < _LONGEST_STRIDE and 4 * record.stride * usual < 1 and record.family:
            record.stride *= 2


@step
def _teach_fine(
    memory: Memory,
    slots: NDArray[np.int64],
    counts: NDArray[np.float64],
    expected: NDArray[np.float64],
    factors: NDArray[np.float64],
    policy: Policy,
) -> None:
    """Each of the two tables learns what all else leaves over."""
    for tick in range(len(counts)):
        for cycle in range(2):
            slot, fading = (
                slots[tick, 3 + cycle],
                policy.fading.minute if cycle else policy.fading.week_hour,
            )
            if slot >= 0:
                blend(
                    memory.fine, slot, counts[tick], expected[tick] / factors[cycle, tick], fading
                )


@called_step
def _judge_entry(memory: Memory, run: Run, at: int, room: Room, line: int, base: float) -> None:
    """A slice with no record is judged by its count alone, against its young peers."""
    slices, own, window, named = (
        memory.slices,
        memory.state[0],
        run.windows[at],
        room.tally.lines[line],
    )
    entry, counts = slices.entries[named.number], room.tally.counts[line]
    observed, measure, is_odd = _sum(counts), memory.kinds[named.family].measure, False
    since = own.base - entry.born if entry.last else own.base
    if not entry.record and own.windows and measure != AMOUNTS and line > 1:
        peak = room.look.best[0]
        expected = (entry.events + 0.5) * base / max(since, base, TINY)
        rest = (
            max((room.whole[0] - observed + STEADY) / (room.whole[1] + STEADY), 1.0)
            if measure == EVENTS
            else 1.0
        )
        peak.deviance = height(RISE, observed, expected * rest)
        peak.nats = tail_nats(peak.deviance, scale_of(memory.peers[named.family, RISE]), SUREST)
        peak.observed, peak.expected, peak.side, peak.ago, peak.first, peak.end = (
            observed,
            expected,
            RISE,
            0,
            0,
            len(counts),
        )
        room.tops[named.family, RISE] = max(room.tops[named.family, RISE], peak.deviance)
        over = _note(
            memory,
            run,
            at,
            (named.family, named.one, named.other),
            peak,
            YOUNG,
            (observed, expected, base),
            not entry.last,
            True,
        )
        is_odd = over > room.whole[4]
    if not window.teaches:
        return
    if not entry.last:
        entry.born, since = own.base, since * is_odd
    if _is_due(entry, counts, line):
        record = slices.records[slices.recorded[0]]
        slices.recorded[0] += 1
        entry.record, record.shift, record.stride, record.pressure = (
            slices.recorded[0],
            1.0,
            1,
            is_odd,
        )
        record.number, record.family, record.one, record.other = (
            named.number,
            named.family,
            named.one,
            named.other,
        )
        record.cells[RATE, 0] = entry.events + observed * (not is_odd)
        record.cells[RATE, 1] = since + base
        if measure == AMOUNTS:
            record.cells[RATE, 0], record.cells[RATE, 1] = (
                observed,
                _sum(room.tally.counts[line + 1]),
            )
    if room.whole[2]:  # What an incident brings stays as rare as it was.
        entry.last = max(entry.last, 1)
    else:
        entry.events, entry.last = (
            min(entry.events + observed, 1e30),
            min(own.windows + 1, 2**31 - 1),
        )


@called_step
def _note(
    memory: Memory,
    run: Run,
    at: int,
    named: tuple[int, int, int],
    peak: Line,
    channel: int,
    totals: tuple[float, float, float],
    is_new: bool,
    is_onset: bool,
) -> float:
    """Count a slice's nats in its channel, and mark it if it stands out. Returns by how much."""
    own, window, marks = memory.channels[named[0], channel], run.windows[at], run.marks[at]
    own.highest, own.onset = max(own.highest, peak.nats), max(own.onset, peak.nats * is_onset)
    over = excess(own, peak.nats)
    if not peak.side and memory.kinds[named[0]].measure == EVENTS:
        # Where every slice is wild in its own way, sheer size still tells.
        largest, size = memory.channels[0, YOUNG], _SIZE * math.log1p(peak.deviance)
        largest.highest, largest.onset = (
            max(largest.highest, size),
            max(largest.onset, size * is_onset),
        )
        over = max(over, excess(largest, size)) if over > _NOTABLE else over
    if over <= _NOTABLE:
        return over
    place = window.marked
    if place == MARKS:
        place = 0
        for other in range(MARKS):
            if _order(marks[other]) < _order(marks[place]):
                place = other
        if (over > ODD, peak.deviance, named) < _order(marks[place]):
            return over
    else:
        window.marked += 1
    mark = marks[place]
    mark.family, mark.one, mark.other = named
    mark.excess, mark.is_new = over, is_new
    mark.deviance, mark.observed, mark.expected = peak.deviance, peak.observed, peak.expected
    mark.side, mark.ago, mark.first, mark.end = peak.side, peak.ago, peak.first, peak.end
    mark.events, mark.due, mark.base = totals
    return over


@step
def _order(mark: Line) -> tuple[bool, float, tuple[int, int, int]]:
    return mark.excess > ODD, mark.deviance, (mark.family, mark.one, mark.other)


@step
def _evidence(channels: NDArray[Any], of_onsets: bool) -> float:
    """The oddest channel counts in full. The others often restate it, and so count in part."""
    most = total = 0.0
    for family in range(len(channels)):
        for channel in channels[family]:
            over = excess(channel, channel.onset if of_onsets else channel.highest)
            most, total = max(most, over), total + max(over - _NOTABLE, 0.0)
    return most + _OTHERS * (total - max(most - _NOTABLE, 0.0))


@step
def _conclude(memory: Memory, window: Line, room: Room, policy: Policy) -> None:
    own, evidence = memory.state[0], _evidence(memory.channels, False)
    fit_tail(memory.scores)
    tail = memory.scores.tail[0]
    window.score = evidence + min(own.carried, _MOST_CARRIED * tail.scale) * window.closes
    window.p_value, window.alone = (
        p_value(memory.scores, window.score),
        p_value(memory.scores, evidence),
    )
    window.alert, window.streak = (
        window.is_warm and window.p_value <= policy.false_alarms,
        own.streak,
    )
    if window.closes:
        own.carried = _CARRIED * max(own.carried, evidence - tail.start)
        own.streak, own.closed = own.streak + 1 if window.alert else 0, own.closed + 1
    if not window.teaches or not own.windows or own.streak % _RENEWED > 1:
        return  # The windows of one incident are not so many separate chances.
    if own.windows >= _UNSETTLED:
        add_score(
            memory.scores,
            _evidence(memory.channels, True),
            own.windows % _RENEWED == 0 and tail.size > 24,
        )
    kept = 1 - 1 / max(min(own.windows / 2, policy.memory), 8)
    for family in range(len(memory.kinds)):
        for side in range(2):
            moments = memory.peers[family, side]
            add_peak(moments, room.tops[family, side], scale_of(moments), kept)
        for channel in memory.channels[family]:
            add_highest(channel)
