"""One slice in one window: how odd it is at each length, and what it learns.

Within the window it is a scan over steps. Across windows it is Page's CUSUM at two ratios a side,
which finds where a run began. An odd window teaches nothing, until it has lasted and is normal.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import called_step, step
from eventscope.detect.online.calibration import add_peak, scale_of
from eventscope.detect.online.expectation import HOURS, RATE, WEEKDAYS, Fading, Line, learn
from eventscope.detect.online.slices import RUNGS
from eventscope.detect.statistic import CLUMPED, FALL, RISE, STARK, TINY, deviance_step, tail_nats

WINDOW = 2  # the rung
_FEW = 4  # steps
_RATIOS = ((1.5, 4.0), (0.6, 0.001))  # to the expectation, by side
_LOGS = tuple(tuple(map(math.log, own)) for own in _RATIOS)
_PEERS = 8.0  # windows that the young slices of a family count for, in a slice's tail
SUREST = 8.0  # peaks that a tail of rises ever counts as fitted to; falls have lighter tails
_FAINT = 3.0  # events, seen or expected, under which a window's steps are not looked into
_REGULAR = 64  # windows with events
_SILENT = 0.05  # of the expectation
_GROWN = 1.4  # times its last deviance, at which a run is news again
_ORDINARY = 4.0  # scales, up to which a deviance is nothing special

# An interval of one slice. It begins so many windows `ago`, at the step `first`.
PEAK = np.dtype(
    [
        *((name, "f8") for name in ("nats", "deviance", "observed", "expected")),
        *((name, "i8") for name in ("side", "ago", "first", "end")),
    ]
)


class Policy(NamedTuple):
    fading: Fading
    memory: float  # windows
    settle: int
    false_alarms: float


class Look(NamedTuple):
    """Room for one slice's window."""

    expected: NDArray[np.float64]  # by step
    peaks: NDArray[Any]  # by side and rung
    scales: NDArray[np.float64]  # of its tails, likewise
    best: NDArray[Any]  # one line


@step
def height(side: int, observed: float, expected: float) -> float:
    if (observed < expected) != side:
        return 0.0
    return deviance_step(observed, max(expected, observed / STARK))


@step
def _set(
    peak: Line, side: int, observed: float, expected: float, ago: int, first: int, end: int
) -> None:
    peak.deviance, peak.observed, peak.expected = (
        height(side, observed, expected),
        observed,
        expected,
    )
    peak.side, peak.ago, peak.first, peak.end = side, ago, first, end


@called_step
def find_peaks(
    record: Line,
    counts: NDArray[np.float64],
    totals: tuple[float, float],
    band: tuple[float, float],
    times: int,
    look: Look,
) -> None:
    """`band` has the least and the most that the expectation may be multiplied by.

    `totals` are the window's observed and expected. An empty one stands for so many `times`.
    """
    (observed, expected), steps = totals, len(counts)
    for rung in range(WINDOW):
        look.peaks[RISE, rung].deviance = look.peaks[FALL, rung].deviance = 0.0
        length = _FEW if rung else 1
        if 2 * length <= steps and observed and max(observed, expected) >= _FAINT:
            _scan_steps(counts, look.expected, length, band, look.peaks[:, rung])
    for side in range(2):
        due = expected * band[1 - side]
        _set(look.peaks[side, WINDOW], side, observed, due, 0, 0, steps)
        for ratio in range(2):
            run, peak = record.runs[side, ratio], look.peaks[side, WINDOW + 1 + ratio]
            seen, missed = run[0] + observed, run[1] + due * times
            is_on = seen * _LOGS[side][ratio] > (_RATIOS[side][ratio] - 1) * missed
            is_on &= not (side and ratio and observed)  # A silence ends with any event.
            peak.deviance, peak.observed, peak.expected, peak.ago = 0.0, 0.0, 0.0, -1
            if is_on:
                _set(peak, side, seen, missed, int(run[2]) + times - 1, 0, steps)


@step
def _scan_steps(
    counts: NDArray[np.float64],
    expected: NDArray[np.float64],
    length: int,
    band: tuple[float, float],
    peaks: NDArray[Any],
) -> None:
    seen = due = high = low = 0.0
    highest = lowest = (0, 0.0, 0.0)
    for end in range(1, len(counts) + 1):
        seen, due = seen + counts[end - 1], due + expected[end - 1]
        if end > length:
            seen, due = seen - counts[end - 1 - length], due - expected[end - 1 - length]
        most, least = due * band[1], due * band[0]
        over, under = max(seen - most, 0.0), max(least - seen, 0.0)
        rise, fall = (
            over * over / (seen + 2 * most + TINY),
            under * under / (2 * seen + least + TINY),
        )
        if end >= length:
            highest, high = ((end, seen, most), rise) if rise > high else (highest, high)
            lowest, low = ((end, seen, least), fall) if fall > low else (lowest, low)
    _set(peaks[RISE], RISE, highest[1], highest[2], 0, highest[0] - length, highest[0])
    _set(peaks[FALL], FALL, lowest[1], lowest[2], 0, lowest[0] - length, lowest[0])


@step
def noise_of(record: Line, peers: float) -> float:
    """The scale of a slice's window counts. A young one's is near that of its peers."""
    own = scale_of(record.tails[RISE, WINDOW])
    if peers <= own:
        return own
    # The moments have single precision, in which a power takes half the time.
    return own * float(np.float32(peers / own) ** np.float32(_PEERS / (_PEERS + record.seen)))


@called_step
def judge_peaks(
    record: Line, peers: tuple[float, float], least: float, floor: float, look: Look
) -> None:
    """Leave in `look.best` the most nats, on the interval of the highest clear deviance.

    Peaks that cannot reach so many nats as `floor` are passed over.
    """
    best, now = look.best[0], look.peaks[RISE, WINDOW]
    best.nats = best.deviance = 0.0
    nats, (noise, mortality) = 0.0, peers
    brief = noise / scale_of(record.tails[RISE, WINDOW])
    for side in range(2):
        # Peers tell how far a slice may rise, but only its own past that it will keep coming.
        fitted = min(_PEERS * (not side) + record.seen / 2, 3 * SUREST if side else SUREST)
        for rung in range(RUNGS):
            scale, peak = scale_of(record.tails[side, rung]), look.peaks[side, rung]
            is_silence = side == FALL and rung == RUNGS - 1
            if rung > WINDOW and not is_silence:
                scale = max(scale, look.scales[side, WINDOW])
            if not side:
                scale = max(scale, noise if rung >= WINDOW else brief)
            else:
                scale = max(scale, mortality, CLUMPED * look.scales[RISE, min(rung, WINDOW)])
            look.scales[side, rung] = scale
            if peak.deviance <= floor * scale or (side and record.seen < _PEERS):
                continue
            is_large = max(peak.observed, peak.expected) > least * min(peak.observed, peak.expected)
            # A run counts only while it goes on: this window must be nearer to it than to normal.
            middle = (
                math.sqrt(max(peak.observed / max(peak.expected, TINY), 0.1))
                * look.peaks[side, WINDOW].expected
            )
            if rung > WINDOW:  # and once for each time that it has grown by a good part
                before = max(record.runs[side, rung - WINDOW - 1, 3], TINY)
                is_large &= (now.observed < middle) == side
                is_large = is_large and _stage(peak.deviance) > _stage(before)
            if is_large:
                own = tail_nats(peak.deviance, scale, float(record.seen) if is_silence else fitted)
                if own > 2 * nats or (2 * own > nats and peak.deviance > best.deviance):
                    look.best[0] = peak
                nats = max(nats, own)
    if best.side and nats and look.peaks[FALL, RUNGS - 1].ago > 0:  # A silence is told whole.
        look.best[0] = look.peaks[FALL, RUNGS - 1]
    best.nats = nats


@step
def _stage(deviance: float) -> int:
    return math.floor(math.log(deviance) / math.log(_GROWN))


@step
def is_regular(record: Line) -> bool:
    """Whether a slice has come so often that it can be missed."""
    return bool(record.seen > min(record.age / 4, _REGULAR))


@step
def is_silent(record: Line, look: Look) -> bool:
    """Whether a silence has gone on for so long that it may become an incident."""
    is_long = look.peaks[FALL, RUNGS - 1].deviance > _ORDINARY * look.scales[FALL, RUNGS - 1]
    return bool(is_long and is_regular(record))


@called_step
def remember(
    record: Line, is_odd: bool, times: int, policy: Policy, look: Look, teaches: bool
) -> None:
    """Carry the runs on, and add the peaks to the tails. Of an incident, only the first counts."""
    kept = 1 - times / max(min(record.age / 2, policy.memory), 32 * times)
    for side in range(2):
        for rung in range(RUNGS):
            peak, scale = look.peaks[side, rung], look.scales[side, rung]
            top = peak.deviance
            if rung > WINDOW:  # A run is one peak, which is known when it ends.
                run = record.runs[side, rung - WINDOW - 1]
                is_over = (
                    peak.ago < 0
                    or peak.ago * policy.fading.level * len(look.expected) > 2
                    or (
                        record.pressure > 0
                        and not is_odd
                        and run[3] > _ORDINARY * scale
                        and not side
                    )
                )
                top = run[3] * is_over
                run[0], run[1] = (0.0, 0.0) if is_over else (peak.observed, peak.expected)
                run[2], run[3] = (
                    (0.0, 0.0) if is_over else (peak.ago + 1.0, max(run[3], peak.deviance))
                )
            if teaches:
                add_peak(record.tails[side, rung], top, scale, kept)
    record.age += times


@step
def returns(record: Line, totals: tuple[float, float], noise: float) -> bool:
    """Whether the normal that gave way has come back."""
    if record.shift == 1:
        return False
    former = deviance_step(totals[0], totals[1] / record.shift)
    return bool(
        former < _ORDINARY * noise
        and deviance_step(totals[0], totals[1]) > former + _ORDINARY * noise
    )


@step
def persists(record: Line, totals: tuple[float, float]) -> bool:
    """Whether a window is nearer to a change that is being held than to normal, though it is thin.

    A silence is left out, as a sparse slice's windows are mostly empty anyway.
    """
    ratio = record.held[0] / max(record.held[1], TINY)
    is_change = ratio > _RATIOS[RISE][0] or _SILENT < ratio < _RATIOS[FALL][0]
    return bool(is_change and (totals[0] > math.sqrt(ratio) * totals[1]) == (ratio > 1))


@step
def forget_runs(record: Line) -> None:
    record.pressure, record.held[0], record.held[1] = 0, 0.0, 0.0
    for side in range(2):
        for ratio in range(2):
            for part in range(4):
                record.runs[side, ratio, part] = 0.0


@called_step
def teach(
    record: Line,
    segments: NDArray[Any],
    totals: tuple[float, float],
    is_held: bool,
    times: int,
    policy: Policy,
) -> bool:
    """Learn from a window, unless it `is_held` back. Returns whether a change has become normal."""
    record.seen += totals[0] > 0
    record.shifted += times
    if record.shift != 1 and record.shifted > policy.memory:  # The former normal is forgotten.
        record.cells[RATE, 1] /= record.shift
        for slot in range(HOURS, WEEKDAYS):
            record.cells[slot, 1] /= record.shift
        record.shift = 1.0
        return False
    if not is_held:
        learn(record, segments, policy.fading, times)
        record.pressure = max(record.pressure - times, 0)
        if not record.pressure:
            record.held[0] = record.held[1] = 0.0
        return False
    if (totals[0] > totals[1]) != (record.held[0] > record.held[1]) and record.held[1]:
        record.pressure, record.held[0], record.held[1] = 0, 0.0, 0.0  # It is another change.
    record.pressure += times
    record.held[0] += totals[0]
    record.held[1] += totals[1] * times
    if record.pressure < policy.settle:
        return False
    record.shift = min(
        max(record.shift * (record.held[0] + 0.5) / (record.held[1] + 0.5), 1e-9), 1e9
    )
    record.shifted = 0
    forget_runs(record)
    return True
