"""A timeline in shorter windows of round lengths, for the reader who zooms in."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np

from eventscope.charts.steps import MOST_STEPS
from eventscope.cubescope.grid import Moment
from eventscope.events.clock import HOUR
from eventscope.report.lengths import round_lengths
from eventscope.report.timeline import Timeline

_DEPTHS = 3
_FEWEST_PARTS = 3


def closer_views(timeline: Timeline) -> list[Timeline]:
    """The coarsest first. They have volume and values, but no regimes and no expectations."""
    clock, lengths = timeline.clock, [timeline.window]
    ladder = (
        round_lengths(clock.seconds_per_unit)[::-1]
        if clock.seconds_per_unit
        else [timeline.window / parts for parts in (5, 20, 100)]
    )
    most = min(MOST_STEPS, len(timeline.stream.ticks)) / len(timeline)
    for length in ladder:
        parts = round(timeline.window / length, 6)
        is_worthwhile = lengths[-1] >= _FEWEST_PARTS * length and parts <= most
        if is_worthwhile and parts.is_integer() and clock.ticks(length) >= clock.resolution:
            lengths.append(length)
    return [_cut(timeline, length) for length in lengths[1:][-_DEPTHS:]]


def _cut(timeline: Timeline, length: float) -> Timeline:
    edges = [edge for ends in pairwise(timeline.edges) for edge in _starts(*ends, length)]
    return replace(
        timeline,
        edges=[*edges, timeline.edges[-1]],
        window=length,
        partial=np.zeros(len(edges), np.bool_),
        segments=[],
        expected=None,
    )


def _starts(start: Moment, end: Moment, length: float) -> list[Moment]:
    if not isinstance(start, datetime):
        assert not isinstance(end, datetime)
        return [float(f"{start + at * length:.15g}") for at in range(round((end - start) / length))]
    assert isinstance(end, datetime)
    zone, step = start.tzinfo, timedelta(seconds=length)
    if length <= HOUR:  # Hours go by elapsed time, as clocks change; longer steps by the wall.
        start, end = start.astimezone(UTC), end.astimezone(UTC)
    return [(start + at * step).astimezone(zone) for at in range(round((end - start) / step))]
