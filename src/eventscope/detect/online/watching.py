"""One slice's turn in a window: it is judged, and then marked if it stands out, or taught."""

import math

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import called_step, step
from eventscope.detect import levels
from eventscope.detect.online.calibration import excess, scale_of
from eventscope.detect.online.expectation import RATE, Line, blend, expect, mean_rate, share_cycles
from eventscope.detect.online.memory import MARKS, NOTABLE, ODD, SILENT, YOUNG, Memory, Room, Run
from eventscope.detect.online.search import (
    SUREST,
    Policy,
    find_peaks,
    forget_runs,
    height,
    is_regular,
    is_silent,
    judge_peaks,
    noise_of,
    persists,
    remember,
    returns,
    teach,
)
from eventscope.detect.online.slices import AMOUNTS, EVENTS, FRESH, RUNGS
from eventscope.detect.statistic import FALL, LEAST_RATIO, RISE, STEADY, TINY, tail_nats
from eventscope.detect.unsigned import unsigned

RECORDED = 8  # events, from which a slice has a record
SIZE = 3.0  # nats that the largest deviance counts for, each time that it grows by e
_SWING = 4.0  # standard deviations
_LONGEST_STRIDE = 32  # windows
_LEAST_SHIFT = 1 + levels.LEAST_SHIFT / levels.SPREAD

Named = tuple[int, int, int]  # a family, and the hashes of the values
Totals = tuple[float, float]  # of a window: observed and expected


@step
def total(counts: NDArray[np.float64]) -> float:
    events = 0.0
    for count in counts:
        events += count
    return events


@step
def is_due(entry: Line, counts: NDArray[np.float64], line: int) -> bool:
    """For a record."""
    return not entry.record and (line == 1 or entry.events + total(counts) >= RECORDED)


@step
def judge_record(
    memory: Memory, run: Run, at: int, room: Room, policy: Policy, record: Line, line: int
) -> None:
    """`line` is its place in the tally, or 0."""
    window, scene, look, counts = run.windows[at], room.scene[0], room.look, room.tally.counts[line]
    measure, times = memory.kinds[record.family].measure, 1 if line else record.stride
    bases = room.tally.counts[line + 1] if measure == AMOUNTS else room.bases[min(record.family, 1)]
    noise = noise_of(record, scale_of(memory.peers[record.family, RISE]))
    totals = _expect(record, counts, bases, room, noise, policy, measure == AMOUNTS, 1.0)
    if returns(record, totals, noise):
        totals = _expect(
            record, counts, bases, room, noise, policy, measure == AMOUNTS, 1 / record.shift
        )
        if window.teaches:
            window.new_normal |= record.was_odd > 0
            record.shift = 1.0
            forget_runs(record)
    (observed, expected), rest = totals, 1.0
    if not record.family:
        # Slices have no finer tables, so they are held against what the others would do without.
        window.expected = expected
        scene.expected = expected * window.watched / max(total(bases), TINY)
        share_cycles(record, room.segments[: scene.segments])
    elif measure == EVENTS:  # A slice that only moves with the other events is no news of its own.
        rest = (max(scene.observed - observed, 0.0) + STEADY) / (
            max(scene.expected - expected, 0.0) + STEADY
        )
    low = 0.0 if measure == FRESH else 1.0 if measure == AMOUNTS else min(rest, scene.least)
    find_peaks(record, counts, totals, (low, max(rest, 1.0)), times, look)

    channels, best = memory.channels[record.family], look.best[0]
    peers = noise, scale_of(memory.peers[record.family, FALL])
    floor = min(channels[RISE].mean, channels[FALL].mean) / 2
    judge_peaks(record, peers, _LEAST_SHIFT if measure == AMOUNTS else LEAST_RATIO, floor, look)
    is_odd = False
    if best.nats:
        named = record.family, record.one, record.other
        over = _note(
            memory,
            run,
            at,
            room,
            named,
            best,
            SILENT if not observed and best.ago > 0 and is_regular(record) else best.side,
            (observed, expected, total(bases)),
            record.pressure > 0,
        )
        is_odd = over > scene.bar
    scene.is_odd |= is_odd and not record.family
    is_held = (
        is_odd
        or (scene.is_odd and measure != AMOUNTS)
        or (scene.bar <= ODD and is_silent(record, look))
    )

    silence = look.peaks[FALL, RUNGS - 1]
    has_ended = silence.ago - times < min(policy.settle - 1, record.seen) <= silence.ago
    if record.family and has_ended and 2 * record.seen > record.age - silence.ago:
        room.tops[record.family, FALL] = max(room.tops[record.family, FALL], silence.deviance)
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
        if persists(record, totals):
            is_odd = is_held = True
        window.new_normal |= _teach(
            memory, run, at, room, policy, record, counts, totals, noise, (is_odd, is_held), times
        )


@step
def _expect(
    record: Line,
    counts: NDArray[np.float64],
    bases: NDArray[np.float64],
    room: Room,
    noise: float,
    policy: Policy,
    is_own: bool,
    scale: float,
) -> Totals:
    """Fill in the segments and the steps. A base that `is_own` has the stream's cycles already."""
    segments, observed, expected = room.segments[: room.scene[0].segments], 0.0, 0.0
    level = expect(record, segments, noise, policy.fading.day, not is_own) * record.shift * scale
    at, seen, base = 0, 0.0, 0.0
    for tick in range(len(counts)):  # Most segments are one step, too few for a loop of their own.
        segment = segments[unsigned(at)]
        rate, seen, base = segment.shaped * level, seen + counts[tick], base + bases[tick]
        room.look.expected[tick] = rate * bases[tick]
        if tick + 1 == segment.end:
            segment.observed, segment.base = seen, base
            observed, expected = observed + seen, expected + rate * base
            at, seen, base = at + 1, 0.0, 0.0
    return observed, expected


@step
def _teach(
    memory: Memory,
    run: Run,
    at: int,
    room: Room,
    policy: Policy,
    record: Line,
    counts: NDArray[np.float64],
    totals: Totals,
    noise: float,
    state: tuple[bool, bool],
    times: int,
) -> bool:
    """`state` says whether the slice is odd, and held. Returns whether normal has changed."""
    (observed, expected), (is_odd, is_held), scene = totals, state, room.scene[0]
    segments = room.segments[: scene.segments]
    # As in Huber's estimate, no window counts for more than an ordinary swing.
    most = expected + _SWING * (math.sqrt(noise * expected) + noise)
    is_beyond = scene.bar <= ODD and observed > most
    for segment in segments[: len(segments) * is_beyond]:
        segment.observed *= most / observed
    if not record.family and record.age > policy.fading.day:
        side = (1 if observed > expected else -1) * (is_held or is_beyond)
        _teach_fine(memory.fine, run.slots[at], counts, room, policy, side, record.age)
    has_settled = teach(record, segments, totals, is_held, times, policy)
    if has_settled:
        record.was_odd = is_odd
    record.stride, usual = 1, mean_rate(record.cells) * record.shift
    while record.stride < _LONGEST_STRIDE and 4 * record.stride * usual < 1 and record.family:
        record.stride *= 2
    return has_settled and is_odd


@called_step
def _teach_fine(
    fine: NDArray[np.float32],
    slots: NDArray[np.int64],
    counts: NDArray[np.float64],
    room: Room,
    policy: Policy,
    side: int,
    age: int,
) -> None:
    """Each of the two tables learns what all else leaves over.

    A window that is odd on some `side` teaches them only if its hour was so a week before.
    """
    for tick in range(len(counts)):
        hour, is_routine = slots[tick, 3], not side
        if side and hour >= 0:
            days = (age - side * fine[hour, 2]) / policy.fading.day
            is_routine = fine[hour, 2] * side > 0 and (
                6 < days < 8 or (days < 1 and fine[hour, 3] > 0)
            )
            fine[hour, 2], fine[hour, 3] = side * age, is_routine
        for cycle in range(2 if not side else int(is_routine)):
            slot, due = slots[tick, 3 + cycle], room.look.expected[tick] / room.fine[cycle, tick]
            if slot >= 0:
                blend(
                    fine,
                    slot,
                    counts[tick],
                    due,
                    policy.fading.minute if cycle else policy.fading.week_hour,
                )


@step
def judge_entry(memory: Memory, run: Run, at: int, room: Room, line: int) -> None:
    """A slice with no record is judged by its count alone, against its young peers."""
    own, scene, named, counts = (
        memory.state[0],
        room.scene[0],
        room.tally.lines[line],
        room.tally.counts[line],
    )
    window, entry = run.windows[at], memory.slices.entries[named.number]
    observed, measure, is_odd = total(counts), memory.kinds[named.family].measure, False
    since = own.base - entry.born if entry.events else own.base
    if not entry.record and own.windows and measure != AMOUNTS and line > 1:
        peak, expected = (
            room.look.best[0],
            (entry.events + 0.5) * scene.base / max(since, scene.base, TINY),
        )
        rest = (scene.observed - observed + STEADY) / (scene.expected + STEADY)
        peak.deviance = height(RISE, observed, expected * max(rest * (measure == EVENTS), 1.0))
        peak.nats = tail_nats(peak.deviance, scale_of(memory.peers[named.family, RISE]), SUREST)
        peak.observed, peak.expected, peak.side = observed, expected, RISE
        peak.ago, peak.first, peak.end = -(not entry.last), 0, len(counts)
        room.tops[named.family, RISE] = max(room.tops[named.family, RISE], peak.deviance)
        over = _note(
            memory,
            run,
            at,
            room,
            (named.family, named.one, named.other),
            peak,
            YOUNG,
            (observed, expected, scene.base),
            False,
        )
        is_odd = over > scene.bar
    if window.teaches:
        if not entry.events:
            entry.born, since = own.base, since * is_odd
        if is_due(entry, counts, line):
            record = memory.slices.records[memory.slices.recorded[0]]
            memory.slices.recorded[0] += 1
            entry.record, record.number, record.family = (
                memory.slices.recorded[0],
                named.number,
                named.family,
            )
            record.one, record.other = named.one, named.other
            record.shift, record.stride, record.pressure = 1.0, 1, is_odd
            seen, base = entry.events + observed * (not is_odd), since + scene.base
            if measure == AMOUNTS:
                seen, base = observed, total(room.tally.counts[line + 1])
            record.cells[RATE, 0], record.cells[RATE, 1] = seen, base
        entry.events = min(entry.events + observed * (not scene.is_odd), 1e30)
    if window.closes:  # What an incident brings stays as rare as it was.
        entry.last = max(entry.last, 1) if scene.is_odd else min(own.closed + 1, 2**31 - 1)


@called_step
def _note(
    memory: Memory,
    run: Run,
    at: int,
    room: Room,
    named: Named,
    peak: Line,
    channel: int,
    totals: tuple[float, float, float],
    goes_on: bool,
) -> float:
    """Count a slice's nats in its channel, and mark it if it stands out. Returns by how much.

    An incident that `goes_on` is left out of what the channel learns.
    """
    own, scene, window, marks = (
        memory.channels[named[0], channel],
        room.scene[0],
        run.windows[at],
        run.marks[at],
    )
    over = excess(own, peak.nats)
    is_onset = not goes_on or over < ODD
    own.highest, own.onset = max(own.highest, peak.nats), max(own.onset, peak.nats * is_onset)
    if not peak.side and memory.kinds[named[0]].measure == EVENTS:
        # Where every slice is wild in its own way, sheer size still tells.
        scene.largest[0] = max(scene.largest[0], peak.deviance)
        scene.largest[1] = max(scene.largest[1], peak.deviance * is_onset)
        if over > NOTABLE:
            over = max(over, excess(memory.channels[0, YOUNG], SIZE * math.log1p(peak.deviance)))
    if over <= NOTABLE:
        return over
    place = window.marked
    if place == MARKS:
        place = 0
        for other in range(MARKS):
            place = other if _order(marks[other]) < _order(marks[place]) else place
        if (over > ODD, peak.deviance, named) < _order(marks[place]):
            return over
    window.marked, mark = min(window.marked + 1, MARKS), marks[place]
    mark.family, mark.one, mark.other = named
    mark.events, mark.due, mark.base = totals
    mark.deviance, mark.observed, mark.expected = peak.deviance, peak.observed, peak.expected
    mark.side, mark.ago, mark.first, mark.end = peak.side, max(peak.ago, 0), peak.first, peak.end
    mark.excess, mark.is_new = over, peak.ago < 0
    return over


@step
def _order(mark: Line) -> tuple[bool, float, Named]:
    return mark.excess > ODD, mark.deviance, (mark.family, mark.one, mark.other)
