"""Lasting changes: the scan's steps and drifts, and its changes of regime, each told once."""

import math
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import DAY, WEEK
from eventscope.report.incidents import Listed
from eventscope.report.regimes import Cycle, is_lasting
from eventscope.report.timeline import Difference, Segment, Span, Timeline, runs, telling

_NEARBY = 28  # windows on each side of a step, from which its figures come
_SLACK = 2  # windows between two datings of one change
_SLIDE = 14  # windows, under which a level between two like steps is part of one slide
_FEWEST = 3  # windows on a side, for its mix to be told from one odd window
_MARKED = 1.5  # the ratio between two levels that are plainly not the same
_DROWNING = 0.1  # of its windows' events, past which an incident would distort a level

_MOST = 12  # changes of regime that are looked into, and as many others
_CHECKED = 12  # differences at each
_SIGMAS = 4.0
_LEAST_GAP = 0.02  # between a value's two shares


@dataclass
class Change:
    before: Span
    after: Span
    sides: NDArray[np.bool_]  # the windows of those two that are compared
    events_before: float  # in a mean window
    events_after: float
    differences: list[Difference]
    moved: float  # as in `Contrast`
    regimes: tuple[int, int] | None = None  # from and to, where the regime changed
    repeats: list[int] = field(default_factory=list)  # later switches between the same two
    daily: bool = False  # whether it is only the turn from night to day, or back
    incidents: list[Listed] = field(default_factory=list)  # that it tells; the lead comes first
    lead_rates: tuple[float, float] | None = None  # of the lead's slice, where the windows show it
    number: int = 0

    @property
    def lead(self) -> Listed | None:
        """The incident that it is named after."""
        return next((one for one in self.incidents if one.is_change or one.of_volume), None)

    @property
    def at(self) -> int:
        """The window in which it began. A slide or a drift ends later, where `after` begins."""
        return self.before.end if self.lead else self.after.first

    @property
    def end(self) -> int:
        """Past the last window in which it is known to hold."""
        return max([self.after.end, *(one.span.end for one in self.incidents if one.is_change)])

    @property
    def turn(self) -> Span:
        """The windows in which it took place, give or take."""
        first = max(self.before.end, self.after.first - _SLIDE)
        return Span(first - _SLACK, self.after.first + _SLACK + 1)

    @property
    def ratio(self) -> float:
        return (self.events_after + 1e-9) / (self.events_before + 1e-9)


def changes(timeline: Timeline, cycles: list[Cycle], incidents: list[Listed]) -> list[Change]:
    """In order of time. A switch between two regimes is listed the first time only."""
    ordinary = _ordinary(timeline, incidents)
    switches = _switches(timeline, ordinary, cycles)
    found: list[Change] = []
    # A step of all events leads the steps of the slices that came with it.
    for one in sorted(
        (one for one in incidents if one.is_change), key=lambda one: not one.of_volume
    ):
        own = [switch for switch in switches if _is_same(switch, one)]
        if same := next((change for change in found if _continues(change, one)), None):
            same.incidents.append(one)
        elif own or len(found) < _MOST:
            same = own[0] if own else _compare(timeline, ordinary, one.span, one.span)
            same.incidents, same.daily = [one], False
            found.append(same)
        switches = [switch for switch in switches if not any(switch is other for other in own)]
    found = [_measured(timeline, ordinary, change, incidents) for change in found] + switches
    for one in (one for one in incidents if not one.is_change):
        if same := next((change for change in found if _explains(change, one, timeline)), None):
            same.incidents.append(one)
    found.sort(key=lambda change: change.at)
    for number, change in enumerate(found):
        change.number = number
        change.incidents = sorted(change.incidents, key=lambda one: one is not change.lead)
        change.lead_rates = _lead_rates(change, timeline)
    return found


def _ordinary(timeline: Timeline, incidents: list[Listed]) -> NDArray[np.bool_]:
    """The whole windows that no large and passing incident touches."""
    ordinary = ~timeline.partial
    for one, _, span in incidents:
        within = slice(*span)
        is_large = abs(one.events - one.expected) > _DROWNING * timeline.events[within].sum()
        if is_large and not one.is_lasting:
            ordinary[within] = False
    return ordinary


def _switches(timeline: Timeline, ordinary: NDArray[np.bool_], cycles: list[Cycle]) -> list[Change]:
    by_pair: dict[frozenset[int], Change] = {}
    for before, after in pairwise(_eras(timeline, ordinary, cycles)):
        pair = frozenset((before.regime, after.regime))
        if pair in by_pair:
            by_pair[pair].repeats.append(after.span.first)
        elif len(by_pair) < _MOST:
            change = by_pair[pair] = _compare(timeline, ordinary, before.span, after.span)
            change.regimes = before.regime, after.regime
            change.daily = _is_daily(change, timeline)
    return list(by_pair.values())


def _is_same(switch: Change, listed: Listed) -> bool:
    """Whether a change of regime came with a step, or is a stage of a drift."""
    incident = listed.incident
    if incident.kind == "step":
        return switch.turn.first <= listed.span.first < switch.turn.end
    if listed.of_volume:
        is_related = not switch.differences or (switch.ratio > 1) == incident.rose
    else:
        # The slice may be the value that lost what the telling one gained.
        told = {one.attribute for one in telling(switch.differences)}
        moved = (one for one in switch.differences if one.rose == incident.rose)
        is_related = any(one.attribute in told and one[:2] in incident.values for one in moved)
        is_related |= incident.about is not None and incident.about[0] in told
    return is_related and switch.turn.overlaps(listed.span)


def _continues(change: Change, listed: Listed) -> bool:
    """Whether a step is a further stage of a slide, or came with the same change of regime."""
    if change.regimes and _is_same(change, listed) and listed.incident.kind == "step":
        return True
    return any(
        one.type == listed.type and abs(one.span.first - listed.span.first) < _SLIDE
        for one in change.incidents
    )


def _measured(
    timeline: Timeline, ordinary: NDArray[np.bool_], draft: Change, incidents: list[Listed]
) -> Change:
    """A change that incidents lead, with its figures from just before and just after."""
    lead = draft.incidents[0]
    stages = [one for one in draft.incidents if one.type == lead.type]
    first, end = min(one.span.first for one in stages), max(one.span.end for one in stages)
    settled = max(map(_settled, stages))
    if draft.regimes and lead.of_volume and 1 < draft.after.first - draft.before.end <= _SLIDE:
        first, settled = min(first, draft.before.end), max(settled, draft.after.first)
    earlier = (
        one.span
        for one in incidents
        if one.is_change and one.incident.values == lead.incident.values
    )
    since = max((edge for span in earlier for edge in span if edge < first - _SLACK), default=0)
    first, settled = max(first, 1), min(settled, end - 1)
    before = Span(first - _reach(timeline, first - since), first)
    after = Span(settled, settled + _reach(timeline, end - settled))
    change = _compare(timeline, ordinary, before, after)
    if change.sides.sum(axis=1).min() < _FEWEST:
        change.differences, change.moved = [], 0.0
    change.regimes, change.repeats, change.incidents = draft.regimes, draft.repeats, draft.incidents
    return change


def _settled(listed: Listed) -> int:
    """A drift is measured where it has gone furthest, and a step past its own, mixed window."""
    span = listed.span
    if listed.incident.kind == "step":
        return span.first + 1
    return span.end - max(span.windows // 4, min(span.windows // 2, 7))


def _reach(timeline: Timeline, room: int) -> int:
    """The windows to take of a side: whole weeks or days if it has them, lest a night mislead."""
    seconds = timeline.window * (timeline.clock.seconds_per_unit or math.inf)
    cycles = (round(cycle / seconds) for cycle in (WEEK, DAY))
    cycle = next((windows for windows in cycles if 1 <= windows <= room), 1)
    return cycle * min(room // cycle, math.ceil(_NEARBY / cycle))


def _explains(change: Change, listed: Listed, timeline: Timeline) -> bool:
    """Whether an incident at a change is just its slice at the old level, the new, or between."""
    one, lead = listed.incident, change.lead
    is_sudden = not (change.daily or (lead and lead.incident.kind == "drift"))
    is_told = bool(lead or change.differences or listed.of_volume)
    if one.amounts or not (is_sudden and is_told and change.turn.overlaps(listed.span)):
        return False
    if not timeline.can_count(one.values):
        return False
    low, high = sorted(_means(timeline.events_of(one.values), change.sides))
    rate = one.events * timeline.window / timeline.clock.units(max(one.end - one.start, 1))
    floor = low - 0.1 * high if one.is_lasting else low / 1.25  # A side has the turn's last traces.
    return high > _MARKED * low and floor <= rate <= 1.25 * high


def _lead_rates(change: Change, timeline: Timeline) -> tuple[float, float] | None:
    """None where the windows are too coarse to show what the detector saw."""
    lead = change.lead
    if lead is None or lead.incident.about or not timeline.can_count(lead.incident.values):
        return None
    was, now = _means(timeline.events_of(lead.incident.values), change.sides)
    is_shown = change.sides.sum(axis=1).min() > 1 and (now > was) == lead.incident.rose
    return (was, now) if is_shown or not lead.is_change else None


def _means(events: NDArray[np.float64], sides: NDArray[np.bool_]) -> tuple[float, float]:
    return float(events[sides[0]].mean()), float(events[sides[1]].mean())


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


def _eras(timeline: Timeline, ordinary: NDArray[np.bool_], cycles: list[Cycle]) -> list[Segment]:
    """The lasting segments, joined across the brief, the recurring and a passing incident's own."""
    recurring = {cycle.regime for cycle in cycles}
    lasting = [
        Segment(span, regime)
        for span, regime in timeline.segments
        if is_lasting(span, timeline) and regime not in recurring
        if span.first == 0 or span.end == len(timeline) or ordinary[slice(*span)].mean() > 0.2
    ]
    groups = [list(group) for _, group in groupby(lasting, lambda segment: segment.regime)]
    eras = [
        Segment(Span(group[0].span.first, group[-1].span.end), group[0].regime) for group in groups
    ]
    levels = [timeline.events[slice(*era.span)].mean() for era in eras]

    def is_passed_through(at: int) -> bool:
        low, high = sorted((levels[at - 1], levels[at + 1]))
        return bool(eras[at].span.windows < _SLIDE and _MARKED * low < levels[at] < high / _MARKED)

    return [
        era for at, era in enumerate(eras) if at in (0, len(eras) - 1) or not is_passed_through(at)
    ]


def _compare(timeline: Timeline, ordinary: NDArray[np.bool_], before: Span, after: Span) -> Change:
    """Two stretches, without the incidents in them, which would drown the lasting difference."""
    sides = np.zeros((2, len(timeline)), np.bool_)
    for side, span in zip(sides, (before, after), strict=True):
        within = slice(*span)
        side[within] = ordinary[within] if ordinary[within].mean() > 0.2 else True
    was, now = _means(timeline.events, sides)
    if not (timeline.events * sides).sum(axis=1).all():
        return Change(before, after, sides, was, now, [], 0.0)
    differences, moved = timeline.contrast(runs(sides[1]), runs(sides[0]))
    steady = [
        one
        for one in differences[:_CHECKED]
        if abs(one.share - one.baseline) >= _LEAST_GAP and _is_steady(timeline, one, sides)
    ]
    if differences:
        moved *= _gaps(steady) / _gaps(differences[:_CHECKED])
    return Change(before, after, sides, was, now, steady, moved)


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
