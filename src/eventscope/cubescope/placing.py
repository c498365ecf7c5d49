"""A monitor's second stage: a judged run goes through the compressor, and comes out as rows."""

from typing import NamedTuple

from eventscope.cubescope.compressor import Compressor, Verdict
from eventscope.cubescope.cube import Cube
from eventscope.cubescope.grid import Moment
from eventscope.cubescope.level import LASTING, Reading
from eventscope.cubescope.regime import Admission, Window
from eventscope.cubescope.sentinel import Opinion, Run
from eventscope.detect.incident import Reason, Values

_DOUBTFUL = 0.04  # the variance of a forecast's logarithm
_READ = ["events", "partial", "warm", "level", "doubt", "streak", "bits", "new_normal"]
_OPINION = ["expected", "score", "p_value", "alert"]
_NOTHING = Opinion()
_UNSCORED = (None, None, None, False)


class WindowRow(NamedTuple):
    """What was known of a window when it closed. It is never revised."""

    number: int
    start: Moment
    end: Moment
    rows: int  # of the input; a row may stand for several events
    events: int
    regime: int
    bits: float
    partial: bool
    expected: float | None  # events; this and the next two are None during the warm-up
    score: float | None
    p_value: float | None
    alert: bool
    new_normal: bool  # whether what is normal changed with this window
    reasons: tuple[Reason, ...]  # these three as in `Opinion`
    raised: str | None
    involved: tuple[tuple[Values, bool], ...]


class Judged(NamedTuple):
    """A run between the two stages."""

    run: Run
    moments: list[Moment]  # of the windows' edges
    rows: list[int]  # of the input, by window
    opinions: dict[int, Opinion]
    day: int  # in windows
    fixes_normal: bool = False  # whether `normal_until` has passed as it begins


def place(compressor: Compressor, judged: Judged, regime: int | None = None) -> list[WindowRow]:
    """`regime` is that of the window before, where that was only looked at."""
    run, moments, sizes, opinions, day, fixes_normal = judged
    first, cut, sheet, closes = run.first, run.cut, run.sheet, run.closes
    roster, cubes, rows = compressor.roster, cut.cubes, []
    if fixes_normal:
        roster.fix_normal()
    firsts = cubes.first_values.tolist()
    regime = roster.current if regime is None else regime
    for at, line in enumerate(sheet[_READ + _OPINION].tolist()):
        events, partial, warm, level, doubt, streak, bits, new_normal, *opinion = line
        verdict = Verdict(regime, 0.0)
        if events:
            cube, values = cubes.cube(at), slice(firsts[at], firsts[at + 1])
            reading = None if partial else _reading(level, doubt, streak, day)
            window = Window(first + at, events, cube, cut.backoff[values], reading)
            if closes:
                admitted = Cube(*cube[:3], cubes.admitted[values])
                verdict = compressor.learn(window, Admission(admitted, cut.evictions, cut.size))
            else:
                verdict = compressor.judge(window)
            regime = verdict.regime
        if closes:
            compressor.total_bits += bits
        if new_normal:
            roster.accept_as_normal()
        seen = (first + at, moments[at], moments[at + 1], sizes[at], round(events))
        found = (*(opinion if warm else _UNSCORED), new_normal, *opinions.get(at, _NOTHING))
        rows.append(WindowRow._make((*seen, *verdict, partial, *found)))
    return rows


def _reading(level: float, doubt: float, streak: int, day: int) -> Reading | None:
    """A shift must outlast a day, lest night be a regime, unless it has alerted throughout."""
    if doubt > _DOUBTFUL:
        return None
    return Reading(level, LASTING if streak >= LASTING - 1 else max(LASTING, day))
