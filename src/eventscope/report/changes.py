"""Lasting changes: of regime, of volume, or of both at once."""

from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from eventscope.report.episodes import Episode
from eventscope.report.regimes import Cycle, is_lasting
from eventscope.report.timeline import Difference, Segment, Span, Timeline, runs
from eventscope.report.volume import Lull, levels, typical

_MOST = 12  # changes of regime that are looked into


@dataclass
class Change:
    before: Span
    after: Span
    events_before: float  # in a typical window
    events_after: float
    differences: list[Difference]
    of_volume: bool
    regimes: tuple[int, int] | None = None  # from and to, where the regime changed
    undone: int | None = None  # the window in which the earlier regime came back
    repeats: list[int] = field(default_factory=list)  # later switches between the same two

    @property
    def at(self) -> int:
        return self.after.first

    @property
    def ratio(self) -> float:
        return (self.events_after + 1e-9) / (self.events_before + 1e-9)


def changes(
    timeline: Timeline, cycles: list[Cycle], episodes: list[Episode], lulls: list[Lull]
) -> list[Change]:
    """In order of time. A switch between two regimes is listed the first time only."""
    ordinary = ~timeline.partial
    passing = [episode.span for episode in episodes if episode.stands_out]
    for span in (*passing, *(lull.span for lull in lulls)):
        ordinary[slice(*span)] = False
    pieces = levels(timeline, ordinary)
    found = [_compare(timeline, ordinary, *pair, of_volume=True) for pair in pairwise(pieces)]
    shifts = list(found)

    by_pair: dict[frozenset[int], Change] = {}
    for before, after in pairwise(_eras(timeline, cycles)):
        at, pair = after.span.first, frozenset((before.regime, after.regime))
        if first := by_pair.get(pair):
            first.repeats.append(at)
            first.undone = first.undone or (
                at if first.regimes != (before.regime, after.regime) else None
            )
        elif len(by_pair) < _MOST:
            reach = max(2, min(before.span.windows, after.span.windows, len(timeline) // 15) // 2)
            near = [one for one in shifts if abs(one.at - at) <= reach and one.regimes is None]
            if not near:
                found.append(_compare(timeline, ordinary, before.span, after.span, of_volume=False))
            by_pair[pair] = near[0] if near else found[-1]
            by_pair[pair].regimes = before.regime, after.regime
    return sorted(found, key=lambda change: change.at)


def _eras(timeline: Timeline, cycles: list[Cycle]) -> list[Segment]:
    """The lasting segments, joined across the brief and the recurring ones."""
    recurring = {cycle.regime for cycle in cycles}
    lasting = [
        segment
        for segment in timeline.segments
        if is_lasting(segment.span, timeline) and segment.regime not in recurring
    ]
    groups = [list(group) for _, group in groupby(lasting, lambda segment: segment.regime)]
    return [
        Segment(Span(group[0].span.first, group[-1].span.end), group[0].regime) for group in groups
    ]


def _compare(
    timeline: Timeline, ordinary: NDArray[np.bool_], before: Span, after: Span, *, of_volume: bool
) -> Change:
    """Two stretches, without the episodes in them, which would drown the lasting difference."""
    sides = np.zeros((2, len(timeline)), np.bool_)
    for side, span in zip(sides, (before, after), strict=True):
        within = slice(*span)
        side[within] = ordinary[within] if ordinary[within].any() else True
    was, now = (typical(timeline.events[side]) for side in sides)
    differences = timeline.contrast(runs(sides[1]), runs(sides[0])) if was else []
    return Change(before, after, was, now, differences, of_volume)
