"""The odd intervals of a series, at every length of a geometric ladder.

At each length the period is cut into epochs, and the highest deviance of each is a peak. A peak is
judged by a tail fitted to the series' lower peaks (peaks over threshold), shrunk toward that of
series of like size. What is found is masked, and the series is fitted and searched again.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import called_step, kernel, step
from eventscope.detect.offline.expectation import REACH, Cycles, Fit, fit_series
from eventscope.detect.statistic import (
    CLUMPED,
    FALL,
    RISE,
    STARK,
    STEADY,
    TINY,
    deviance_step,
    tail_nats,
)
from eventscope.detect.unsigned import unsigned

EPOCHS = 64
ROUNDS, PER_ROUND = 6, 8
_SUSPECTS = 8  # highest peaks, which may all be incidents, and so play no part in the tail
_FITTED = 32  # peaks down to which the tail is fitted
_PEERS = 8.0  # peaks that the series of like size count for
_NEAR = 4  # spacings below a peak, which overrule the rest if they are much wider
_CARRIED = 0.8  # of a tail's scale, to the next length: bursts do not vanish in longer intervals
_POOLED = 8.0  # nats under the bar, from which a peak may tell of its family's tail
_ASLEEP = 30  # times below its mean rate, at which a series is known to rest
_ORDINARY = 6.0  # nats, under which a peak belongs to the tail that is carried on

PEAK = np.dtype(
    [
        *((name, "i8") for name in ("series", "first", "end", "side")),
        *((name, "f8") for name in ("deviance", "nats", "observed", "expected")),
    ]
)


class Setting(NamedTuple):
    """What series with bins of one width share."""

    cycles: Cycles
    blocks: NDArray[np.int64]
    lengths: NDArray[np.int64]  # in bins, by rung; 0 for one to skip. The last rung is for gaps.
    whole: NDArray[np.float64]  # all events, observed and expected, cumulative; or zeros
    learned: int  # bins, after which nothing is learned
    bar: float  # nats, from which a peak may be an incident
    is_mortal: bool  # whether the series may begin late and end early, as a value may
    is_sample: bool  # whether its tails are wanted, even if it has no peak to speak of


class Room(NamedTuple):
    sums: NDArray[np.float64]  # cumulative: observed, expected, the most and the least expected
    heights: NDArray[np.float64]  # by side and epoch
    places: NDArray[np.int64]  # first bin and end, by side and epoch
    order: NDArray[np.int64]
    spacings: NDArray[np.float64]
    suspects: NDArray[Any]  # of `PEAK`
    size: NDArray[np.int64]  # one item: the suspects
    masked: NDArray[np.int64]  # peaks, by side
    learned: int  # as in `Setting`

    @classmethod
    def blank(cls, bins: int, rungs: int, learned: int) -> "Room":
        return cls(
            np.zeros((4, bins + 1)),
            np.zeros((2, 2 * EPOCHS)),
            np.zeros((2, 2 * EPOCHS, 2), np.int64),
            np.zeros(2 * EPOCHS, np.int64),
            np.zeros(2 * EPOCHS),
            np.zeros(2 * rungs * (_SUSPECTS + EPOCHS), PEAK),
            np.zeros(1, np.int64),
            np.zeros(2, np.int64),
            learned,
        )


class Results(NamedTuple):
    peaks: NDArray[Any]
    scales: NDArray[np.float64]  # of each series' own tails, by side and rung
    blocks: NDArray[np.float64]  # by series: observed, shape and level, by block


@kernel
def search(
    counts: NDArray[np.float64],
    bases: NDArray[np.float64],
    peers: NDArray[np.float64],
    setting: Setting,
    fit: Fit,
    room: Room,
    rounds: int,
    out: Results,
) -> int:
    """Returns how many peaks it wrote: the masked ones, and each side's highest of the rest.

    `bases` has a line for each series, or one for all. `peers` has the scales of their tails.
    """
    size = 0
    for series in range(len(counts)):
        own, base = counts[series], bases[min(series, len(bases) - 1)]
        start, room.masked[RISE], room.masked[FALL] = size, 0, 0
        for turn in range(rounds):
            _mask(fit.is_kept, out.peaks[start:size], setting.learned)
            fit_series(own, base, setting.cycles, setting.blocks, fit)
            _mask(fit.is_kept, out.peaks[start:size], len(own))
            _accumulate(own, setting, fit, room.sums)
            _list_suspects(setting, fit.is_kept, room, peers, out.scales[series])
            before, size = size, _take_suspects(room, setting.bar, out.peaks, size)
            if size == before or turn == rounds - 1:
                break
        for side in range(2):
            best = _best(room, side, -math.inf, False)
            if best >= 0:
                out.peaks[size] = room.suspects[best]
                size += 1
        for at in range(start, size):
            out.peaks[at].series = series
        for block in range(len(fit.levels)):
            line = out.blocks[series]
            line[0, block], line[1, block] = fit.blocks[0, block], fit.blocks[1, block]
            line[2, block] = fit.levels[block]
    return size


@step
def _mask(is_kept: NDArray[np.bool_], peaks: NDArray[Any], end: int) -> None:
    for at in range(len(is_kept)):
        is_kept[at] = at < end
    for peak in range(len(peaks)):
        for at in range(peaks[peak].first, peaks[peak].end):
            is_kept[at] = False


@step
def _accumulate(
    counts: NDArray[np.float64], setting: Setting, fit: Fit, sums: NDArray[np.float64]
) -> None:
    """A block may hold a step, so an interval must stand out from the levels beside it too.

    Before a value's first event nothing is missing. After its last, the level stays as it was.
    """
    blocks, levels, born, died = setting.blocks, fit.levels, 0, len(counts)
    while setting.is_mortal and born < died and not counts[born]:
        born += 1
    while setting.is_mortal and born < died and not counts[died - 1]:
        died -= 1
    for block in range(1, len(levels)):
        if (blocks[block + 1] > died and died < len(counts)) or blocks[block] >= setting.learned:
            levels[block] = levels[block - 1]
    observed = expected = most = least = 0.0
    for block in range(len(levels)):
        level, before = levels[block], levels[max(block - 1, 0)]
        after = levels[min(block + 1, len(levels) - 1)]
        flat = levels[
            max(min(max(block, REACH), len(levels) - 1 - REACH), 0)
        ]  # with no trend carried
        bent = level * level / max(flat, TINY)  # or twice as much
        high, low = max(level, before, after, flat, bent), min(level, before, after, flat, bent)
        for at in range(blocks[block], blocks[block + 1]):
            shape = fit.shape[at] * fit.is_kept[at]
            observed, expected = observed + counts[at] * fit.is_kept[at], expected + shape * level
            most, least = most + shape * high, least + shape * low * (born <= at < died)
            sums[0, at + 1], sums[1, at + 1] = observed, expected
            sums[2, at + 1], sums[3, at + 1] = most, least


@called_step
def _list_suspects(
    setting: Setting,
    is_kept: NDArray[np.bool_],
    room: Room,
    peers: NDArray[np.float64],
    scales: NDArray[np.float64],
) -> None:
    bins, gaps = room.sums.shape[1] - 1, len(setting.lengths) - 1
    room.size[0], rise, fall, clump = 0, 1.0, 1.0, 1.0
    for rung in range(gaps if setting.is_sample or _may_peak(room.sums, setting) else 0):
        length = setting.lengths[rung]
        if length:
            epochs = _find_peaks(room, setting.whole, length)
            tries = math.log(min(bins / length, room.sums[0, bins] + 1))
            rise = _judge(room, RISE, epochs, rise, peers[RISE, rung], tries, scales[RISE, rung:])
            fall = _judge(
                room,
                FALL,
                epochs,
                max(fall, rise * CLUMPED),
                peers[FALL, rung],
                tries,
                scales[FALL, rung:],
            )
            clump = max(clump, rise) if rung * 3 < gaps * 2 else clump
    tries = math.log(room.sums[0, bins] + 1)
    for way in range(1 + setting.is_mortal):  # All events have no shape but their own.
        epochs = _find_gaps(room, setting.whole, is_kept, way == 0)
        _judge(
            room,
            FALL,
            epochs,
            clump * CLUMPED,
            peers[1 - way, gaps],
            tries,
            scales[1 - way, gaps:],
        )


@step
def _sum(sums: NDArray[np.float64], line: int, first: int, end: int) -> float:
    return float(sums[line, unsigned(end)] - sums[line, unsigned(first)])


@step
def _may_peak(sums: NDArray[np.float64], setting: Setting) -> bool:
    """Most series are so near their expectation that a bound on the deviance settles it."""
    bins = sums.shape[1] - 1
    for length in setting.lengths[:-1]:
        bar = setting.bar - _POOLED + math.log(min(bins / max(length, 1), sums[0, bins] + 1))
        for step_ in range(0, bins if length else 0, max(length // 3, 1)):
            first = min(step_, bins - length)
            end = first + length
            seen = _sum(sums, 0, first, end)
            most, least = _sum(sums, 2, first, end), _sum(sums, 3, first, end)
            if (
                (seen - most) ** 2 > 2 * bar * most
                and seen > most
                and deviance_step(seen, max(most, seen / STARK)) > bar
            ):
                return True
            if (least - seen) ** 2 > bar * (least + seen) and seen < least:
                return True
    return False


@step
def _find_peaks(room: Room, whole: NDArray[np.float64], length: int) -> int:
    """Returns the number of epochs."""
    sums, bins = room.sums, room.sums.shape[1] - 1
    stride, span, epochs = max(length // 3, 1), max(-(-bins // EPOCHS), 2 * length), 0
    for start in range(0, bins - length + 1, span):
        # Intervals are ranked by a close match to the deviance that needs no logarithm.
        high = low = 0.0
        highest = lowest = start
        for step_ in range(start, min(start + span, bins - length + stride), stride):
            first = min(step_, bins - length)
            end = first + length
            seen = _sum(sums, 0, first, end)
            most, least = _sum(sums, 2, first, end), _sum(sums, 3, first, end)
            rest = _rest(sums, whole, first, end)
            most, least = most * max(rest, 1.0), least * min(rest, 1.0)
            over, under = max(seen - most, 0.0), max(least - seen, 0.0)
            rise, fall = (
                over * over / (seen + 2 * most + 1e-9),
                under * under / (2 * seen + least + 1e-9),
            )
            highest, high = (first, rise) if rise > high else (highest, high)
            lowest, low = (first, fall) if fall > low else (lowest, low)
        _note(room, whole, RISE, epochs, highest, highest + length)
        _note(room, whole, FALL, epochs, lowest, lowest + length)
        epochs += 1
    return epochs


@step
def _find_gaps(
    room: Room, whole: NDArray[np.float64], is_kept: NDArray[np.bool_], is_shaped: bool
) -> int:
    """The longest run of empty bins that ends in each epoch, in the events that it misses.

    Unless it `is_shaped` they come at the mean rate, as a heartbeat keeps its pace at any hour.
    """
    sums, bins = room.sums, room.sums.shape[1] - 1
    span, epochs, first = -(-bins // EPOCHS), 0, 0
    for start in range(0, bins, span):
        most, longest = 0.0, (start, start)
        for end in range(start + 1, min(start + span, bins) + 1):
            if sums[0, end] > sums[0, end - 1] or not is_kept[end - 1]:
                first = end
            elif end == bins or sums[0, end + 1] > sums[0, end] or not is_kept[end]:
                line = 1 if end == bins else 3
                missed = sums[line, end] - sums[line, first]
                if not is_shaped:
                    low, high = max(first - bins // 8, 0), min(end + bins // 8, bins)
                    pace = min(sums[1, bins] / bins, _sum(sums, 1, low, high) / (high - low))
                    if missed < max(_POOLED / 2, pace * (end - first) / _ASLEEP):
                        continue  # It is a night like any other.
                    missed = min(pace * (end - first), 10 * missed)
                missed *= min(_rest(sums, whole, first, end), 1.0)
                most, longest = (missed, (first, end)) if missed > most else (most, longest)
        room.heights[FALL, epochs] = most
        room.places[FALL, epochs, 0], room.places[FALL, epochs, 1] = longest
        epochs += 1
    return epochs


@step
def _rest(sums: NDArray[np.float64], whole: NDArray[np.float64], first: int, end: int) -> float:
    """How the other events moved. A slice that only moved with them is no news of its own."""
    seen = _sum(whole, 0, first, end) - _sum(sums, 0, first, end)
    due = _sum(whole, 1, first, end) - _sum(sums, 1, first, end)
    return float((max(seen, 0.0) + STEADY) / (max(due, 0.0) + STEADY))


@step
def _note(
    room: Room, whole: NDArray[np.float64], side: int, epoch: int, first: int, end: int
) -> None:
    sums, rest = room.sums, _rest(room.sums, whole, first, end)
    seen, due = sums[0, end] - sums[0, first], sums[2 + side, end] - sums[2 + side, first]
    due *= min(rest, 1.0) if side else max(rest, 1.0)
    height = deviance_step(seen, max(due, seen / STARK)) if (seen < due) == side else 0.0
    if epoch and first < room.places[side, epoch - 1, 1]:  # One peak lies across two epochs.
        if height > room.heights[side, epoch - 1]:
            room.heights[side, epoch - 1] = 0.0
        else:
            height = 0.0
    room.heights[side, epoch] = height
    room.places[side, epoch, 0], room.places[side, epoch, 1] = first, end


@called_step
def _judge(
    room: Room,
    side: int,
    epochs: int,
    shorter: float,
    peers: float,
    tries: float,
    own: NDArray[np.float64],
) -> float:
    """List the peaks above the tail's start. Returns its scale; `shorter` is the last rung's.

    `own[0]` gets the scale that the series alone suggests. `tries` is the log of the intervals.
    """
    heights, order, size = room.heights[side], room.order, 0
    for epoch in range(epochs):
        if heights[epoch] > 0 and room.places[side, epoch, 1] <= room.learned:
            at, size = size, size + 1
            while at and heights[order[at - 1]] < heights[epoch]:
                order[at], at = order[at - 1], at - 1
            order[at] = epoch
    most = max(min(size // 4 + 1, _SUSPECTS - room.masked[side]), 1)
    last, nats, carried, spacings = min(size, _FITTED), -math.inf, _CARRIED * shorter, room.spacings
    for rank in range(last, 0, -1):  # In an exponential tail, each spacing has its scale as mean.
        below = heights[order[rank]] if rank < size else 0.0
        spacings[rank] = rank * (heights[order[rank - 1]] - below)
    own[0] = max(heights[order[0]] / 2, 1.0) if size else 1.0
    for rank in range(min(most, size), 0, -1):
        fitted, total, nearest = last - 1 - rank, 0.0, 0.0
        for lower in range(rank + 1, last):
            total += spacings[lower]
            nearest += spacings[lower] * (lower <= rank + _NEAR)
        # A few large peaks among many small ones have a longer tail than all together suggest.
        fitted = max(fitted, 0)
        alone = max(total / max(fitted, 1), nearest / _NEAR / 1.5, 1.0)
        # One wild peer says little of a series that has shown itself calm, so they count by ratio.
        weight = _PEERS / (_PEERS + fitted)
        scale = (
            alone * (peers / alone) ** weight if peers > alone else alone + weight * (peers - alone)
        )
        scale = max(scale, _CARRIED * shorter)
        if rank == most and fitted >= 4:
            own[0] = alone
        if nats < _ORDINARY:
            carried = scale
        nats = max(nats, tail_nats(spacings[rank], scale, _PEERS + fitted) - math.log(rank))
        if nats > 0 or rank == 1:
            _suspect(room, side, order[rank - 1], nats, tries)
    # A peak that teaches nothing is judged against the highest that does, however many its like.
    top = heights[order[0]] if size else 0.0
    for epoch in range(epochs):
        if heights[epoch] > top and room.places[side, epoch, 1] > room.learned:
            nats = tail_nats(heights[epoch] - top, max(carried, peers), _PEERS + last)
            _suspect(room, side, epoch, nats - math.log(epochs / (size + 1)), tries)
    return float(carried)


@step
def _suspect(room: Room, side: int, epoch: int, nats: float, tries: float) -> None:
    height, peak = room.heights[side, epoch], room.suspects[room.size[0]]
    peak.nats, peak.deviance, peak.side = min(nats, height - tries), height, side
    peak.first, peak.end = room.places[side, epoch]
    peak.observed = room.sums[0, peak.end] - room.sums[0, peak.first]
    room.size[0] += 1


@step
def _best(room: Room, side: int, least: float, by_deviance: bool) -> int:
    """The best suspect with more than `least` nats, or -1. Side -1 stands for either."""
    best, most = -1, -math.inf
    for at in range(room.size[0]):
        peak = room.suspects[at]
        worth = peak.deviance if by_deviance else peak.nats
        if peak.nats > least and side in (-1, peak.side) and worth > most:
            best, most = at, worth
    return best


@called_step
def _take_suspects(room: Room, bar: float, peaks: NDArray[Any], size: int) -> int:
    """Move the clear ones to `peaks`, after the first `size`, with their edges fitted.

    An incident bends the fit, and so makes peaks on the other side. They wait for the next round.
    """
    side = -1
    for _ in range(PER_ROUND):
        best = _best(room, side, bar, True)
        if best < 0:
            break
        peaks[size] = room.suspects[best]
        peak = peaks[size]
        side = peak.side
        _fit_edges(room.sums, peak)
        room.suspects[best].nats = -math.inf
        for at in range(room.size[0]):
            other = room.suspects[at]
            if other.first < peak.end and peak.first < other.end:
                peak.nats = max(peak.nats, other.nats) if other.side == side else peak.nats
                other.nats = -math.inf
        size, room.masked[side] = size + 1, room.masked[side] + 1
    return size


@step
def _fit_edges(sums: NDArray[np.float64], peak: Any) -> None:
    """Move each edge in turn to where the deviance is highest."""
    first, end, best, bins = peak.first, peak.end, 0.0, sums.shape[1] - 1
    turn = moved = 0
    while turn <= moved + 1:
        reach, held = end - first, end if turn % 2 else first
        low, high = (
            (max(first - reach, 0), end) if turn % 2 else (first + 1, min(end + reach, bins) + 1)
        )
        for edge in range(low, high):
            one, other = min(edge, held), max(edge, held)
            seen, due = sums[0, other] - sums[0, one], sums[1, other] - sums[1, one]
            height = deviance_step(seen, due) if (seen < due) == peak.side else 0.0
            if height > best or (height == best and other - one < end - first and height > 0):
                best, first, end, peak.observed, peak.expected = height, one, other, seen, due
                moved = turn
        turn += 1
    peak.first, peak.end, peak.deviance = first, end, best
