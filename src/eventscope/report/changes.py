"""Lasting changes: of regime, of volume, or of both at once."""

import math
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from eventscope.report.episodes import Episode
from eventscope.report.regimes import Cycle, is_lasting
from eventscope.report.timeline import Difference, Segment, Span, Timeline, runs, telling
from eventscope.report.volume import Lull, shifts, typical

_NEARBY = 21  # windows on each side of a shift in volume, whose mixes are compared

_MOST = 12  # changes of regime that are looked into
_CHECKED = 12  # differences at each
_SIGMAS = 4.0
_LEAST_GAP = 0.02  # between a value's two shares


@dataclass
class Change:
    before: Span
    after: Span
    events_before: float  # in a typical window
    events_after: float
    differences: list[Difference]
    moved: float  # as in `Contrast`
    of_volume: bool
    regimes: tuple[int, int] | None = None  # from and to, where the regime changed
    repeats: list[int] = field(default_factory=list)  # later switches between the same two
    daily: bool = False  # whether it is only the turn from night to day, or back

    @property
    def at(self) -> int:
        """The window in which it began. A slide ends later, where `after` begins."""
        return self.before.end if self.of_volume else self.after.first

    @property
    def ratio(self) -> float:
        return (self.events_after + 1e-9) / (self.events_before + 1e-9)


def changes(
    timeline: Timeline, cycles: list[Cycle], episodes: list[Episode], lulls: list[Lull]
) -> list[Change]:
    """In order of time. A switch between two regimes is listed the first time only."""
    ordinary = ~timeline.partial
    for span in (*(episode.span for episode in episodes), *(lull.span for lull in lulls)):
        ordinary[slice(*span)] = False
    found = [
        _compare(timeline, ordinary, *pair, of_volume=True) for pair in shifts(timeline, ordinary)
    ]
    by_pair: dict[frozenset[int], Change] = {}
    for before, after in pairwise(_eras(timeline, cycles)):
        pair = frozenset((before.regime, after.regime))
        if pair in by_pair:
            by_pair[pair].repeats.append(after.span.first)
        elif len(by_pair) < _MOST:
            change = _compare(timeline, ordinary, before.span, after.span, of_volume=False)
            same = next((shift for shift in found if _is_same(shift, change, timeline)), None)
            if same is None:
                change.daily = _is_daily(change, timeline)
                found.append(same := change)
            same.regimes = same.regimes or (before.regime, after.regime)
            by_pair[pair] = same
    return sorted(found, key=lambda change: change.at)


def _is_same(shift: Change, change: Change, timeline: Timeline) -> bool:
    """Whether a shift in volume and a change of regime are one event, dated in two ways."""
    gap = max(shift.before.end - change.at, change.at - shift.after.first)
    # The more of the shift's step that the change shows too, the further apart they may be.
    likeness = math.log(change.ratio) / (math.log(shift.ratio) or math.inf)
    return shift.of_volume and gap <= max(2, min(likeness, 0.5) * len(timeline) / 5)


def _is_daily(change: Change, timeline: Timeline) -> bool:
    """Whether one side lasts only hours, and its mix is there at those hours across the change."""
    if not change.differences:
        return False
    attribute, value, _, share, baseline, _ = telling(change.differences)[0]
    later = [span for span in timeline.days_away(change.before) if span > change.before]
    earlier = [span for span in timeline.days_away(change.after) if span < change.after]
    return any(
        abs(timeline.share(attribute, value, spans) - own) < abs(share - baseline) / 3
        for spans, own in ((later, baseline), (earlier, share))
        if spans
    )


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
    if of_volume:
        # A level may span several regimes, and only the nearest windows speak of this shift.
        for side, outward in zip(sides, (-1, 1), strict=True):
            side[np.flatnonzero(side)[::outward][_NEARBY:]] = False
    if not (timeline.events * sides).sum(axis=1).all():
        return Change(before, after, was, now, [], 0.0, of_volume)
    differences, moved = timeline.contrast(runs(sides[1]), runs(sides[0]))
    steady = [
        one
        for one in differences[:_CHECKED]
        if abs(one.share - one.baseline) >= _LEAST_GAP and _is_steady(timeline, one, sides)
    ]
    if differences:
        moved *= _gaps(steady) / _gaps(differences[:_CHECKED])
    return Change(before, after, was, now, steady, moved, of_volume)


def _gaps(differences: list[Difference]) -> float:
    return sum(abs(one.share - one.baseline) for one in differences)


def _is_steady(timeline: Timeline, difference: Difference, sides: NDArray[np.bool_]) -> bool:
    """Whether the two sides' windows differ as a rule, and not by a few of them (Welch's t)."""
    shares = timeline.events_with(difference.attribute, difference.value) / np.maximum(
        timeline.events, 1
    )
    was, now = (shares[side & (timeline.events > 0)] for side in sides)
    error = math.sqrt(was.var() / len(was) + now.var() / len(now))
    low, high = sorted((difference.share, difference.baseline))
    sigmas = _SIGMAS / 2 if high > 0.1 + 20 * low else _SIGMAS  # A newcomer may come in fits.
    return bool((now.mean() - was.mean()) * (1 if difference.rose else -1) > sigmas * error)
