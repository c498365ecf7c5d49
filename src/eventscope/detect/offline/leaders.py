"""The finding that leads an incident, with its times fitted and its slice narrowed."""

from typing import Any, NamedTuple

import numpy as np

from eventscope.detect.causes import MOST_CONDITIONS, Difference, Slice, fewest_slices
from eventscope.detect.incident import MOST_REASONS
from eventscope.detect.offline.calibration import is_record
from eventscope.detect.offline.edges import Span, among_bins, among_events, total
from eventscope.detect.offline.expectation import Fitted
from eventscope.detect.offline.findings import BRIEF, DRIFT, STEP, Examiner
from eventscope.detect.offline.rows import Rows, Sample
from eventscope.detect.offline.series import FEWEST_EVENTS
from eventscope.detect.statistic import FALL, LEAST_RATIO, RISE, TINY

MOST = 0.8  # of a difference, which a narrower slice must hold to take the incident's name
_IMPLIED = 0.95  # of an incident's events, which must have a value for it to go with the name
_UNSURE = 5.0  # events by which the mix around an incident is shrunk toward its own
_OPENING = 1.5  # blocks: a rise at the very start that lasts so long was the level until it fell


class Leader(NamedTuple):
    finding: Any  # a line of `FINDING`
    conditions: Slice
    span: Span
    events: float
    expected: float
    during: Sample
    around: Sample
    is_plain: bool  # whether it is a record, or lasts
    causes: tuple[tuple[Slice, float], ...] = ()  # narrower slices, and their expected events
    is_counted: bool = True  # whether it is a finding about the number of events

    @property
    def is_sound(self) -> bool:
        """Whether its figures still bear it out, now that its times and its slice are fitted."""
        low, high = (self.events, self.expected)[:: -1 if self.finding["side"] == RISE else 1]
        return not self.is_counted or high >= max(LEAST_RATIO * low, FEWEST_EVENTS)


def lead(finding: Any, conditions: Slice, examiner: Examiner, rows: Rows) -> Leader:
    census = examiner.census
    panel = census.panels[finding["panel"]]
    fitted = examiner.fitted(finding["panel"], finding["series"], finding["side"])
    finding = _as_step(finding, fitted) if panel.about is None else finding
    sign, span = 1 - 2 * int(finding["side"]), (int(finding["first"]), int(finding["end"]))
    reach = span[1] - span[0]
    if finding["shape"] in (STEP, DRIFT):
        level = finding["expected"] / max(total(fitted.edges, fitted.shape, span), TINY)
        fitted, reach = fitted._replace(expected=fitted.shape * level), 2 * finding["block"]
    if finding["shape"] != DRIFT:
        span = among_bins(fitted.edges, fitted.counts, fitted.expected, span, reach, sign)
    if finding["shape"] != DRIFT and panel.about is None:
        zones = _zones(conditions, fitted, span, rows, panel.measure == "arrivals")
        span = among_events(fitted.edges, fitted.expected, zones, span, census.axis.step, sign)
    is_normal = examiner.learned is None or span[1] <= examiner.learned  # Later, no habit excuses.
    is_plain = (
        finding["shape"] != BRIEF or not is_normal or is_record(fitted, span, sign, census.axis.day)
    )
    if panel.measure != "events":
        fitted = _of_events(finding, examiner, span)
    reach = max(span[1] - span[0], int(finding["block"]))
    sides = [(span[0] - reach, span[0]), (span[1], span[1] + reach)]
    samples = rows.sample([span]), rows.sample(sides if finding["shape"] == BRIEF else sides[:1])
    figures = rows.count(conditions, span), total(fitted.edges, fitted.expected, span)
    leader = Leader(finding, conditions, span, *figures, *samples, is_plain)
    if panel.about is not None:
        return leader._replace(is_counted=False)
    return _with_implied(_narrowed(leader, sign, rows), sign, examiner, rows)


def _as_step(finding: Any, fitted: Fitted) -> Any:
    """A long rise with which the period opens is better told as the fall that ends it."""
    first, end = fitted.edges[[0, -1]]
    length = finding["end"] - finding["first"]
    is_opening = finding["first"] - first < length / 10 and length >= _OPENING * finding["block"]
    if finding["shape"] != BRIEF or finding["side"] != RISE or not is_opening:
        return finding
    before = (first, finding["end"])
    level = total(fitted.edges, fitted.counts, before) / total(fitted.edges, fitted.shape, before)
    # It lasts until the level is back, more than halfway in ratio.
    back = level * np.sqrt(finding["expected"] / finding["observed"])
    is_back = (fitted.expected > back * fitted.shape) & (fitted.edges[:-1] > before[1] + length)
    after = (before[1], fitted.edges[is_back.argmax()] if is_back.any() else end)
    step = finding.copy()
    step["shape"], step["side"], (step["first"], step["end"]) = STEP, FALL, after
    step["observed"] = total(fitted.edges, fitted.counts, after)
    step["expected"] = level * total(fitted.edges, fitted.shape, after)
    return step


def _zones(conditions: Slice, fitted: Fitted, span: Span, rows: Rows, once: bool) -> list[Any]:
    """The bins on both sides of each edge. With `once`, the events of an instant count as one."""
    edges, before, zones = fitted.edges, np.append(0, fitted.counts.cumsum()), []
    for at in edges.searchsorted(span):
        low, high = max(at - 1, 0), min(at + 1, len(edges) - 1)
        zone = (int(edges[low]), int(edges[high]))
        ticks, events = rows.instants(conditions, zone)
        zones.append((zone, before[low], ticks, np.minimum(events, 1) if once else events))
    return zones


def _of_events(finding: Any, examiner: Examiner, span: Span) -> Fitted:
    """The series of events of a slice in which something else was found."""
    panels, own = examiner.census.panels, examiner.census.panels[finding["panel"]]
    number = next(at for at, panel in enumerate(panels) if panel.family is own.family)
    (series,) = np.flatnonzero(panels[number].numbers == own.numbers[finding["series"]])
    fitted = examiner.fitted(number, int(series))
    if finding["shape"] not in (STEP, DRIFT) or own.about is not None:
        return fitted
    before = (span[0] - 4 * finding["block"], span[0])
    seen, shape = (total(fitted.edges, one, before) for one in (fitted.counts, fitted.shape))
    return fitted._replace(expected=fitted.shape * seen / max(shape, TINY))


def _narrowed(leader: Leader, sign: int, rows: Rows) -> Leader:
    """To where the difference lies, by the mix of its rows against that of the rows around."""
    during, around = (side.of(leader.conditions) for side in (leader.during, leader.around))
    trust = around.events.sum() / (around.events.sum() + _UNSURE)
    now, usual = (side.events / max(side.events.sum(), TINY) for side in (during, around))
    difference = Difference(
        [np.concatenate(sides) for sides in zip(during.codes, around.codes, strict=True)],
        leader.events * np.concatenate([now, 0 * usual]),
        leader.expected * np.concatenate([now * (1 - trust), usual * trust]),
    )
    noise = max(side.events.mean() if len(side.events) else 1.0 for side in (during, around))
    causes = fewest_slices(difference, sign, MOST_REASONS - 1, noise, leader.conditions)
    if not causes or causes[0].conditions == leader.conditions:
        return leader
    conditions, observed, expected, _ = causes[0]
    if sign * (observed - expected) < MOST * sign * (leader.events - leader.expected):
        return leader._replace(causes=tuple((one.conditions, one.expected) for one in causes))
    events = rows.count(conditions, leader.span)
    return leader._replace(conditions=conditions, events=events, expected=expected)


def _with_implied(leader: Leader, sign: int, examiner: Examiner, rows: Rows) -> Leader:
    """A value that nearly all its events have, as a host has its address, names it as well."""
    own = (leader.during if sign > 0 else leader.around).of(leader.conditions)
    if not leader.conditions or len(own.events) <= _UNSURE:
        return leader
    conditions, census = dict(leader.conditions), examiner.census
    for attribute, codes in enumerate(own.codes):
        events = np.bincount(codes, own.events)
        code = int(events.argmax())
        overall = census.families[1 + attribute].totals["events"][code + 1]
        # What fell is named by a further value only if the two stand for each other.
        is_rare = (
            overall - events[code] < census.events / 2
            if sign > 0
            else events[code] >= MOST * leader.around.of(((attribute, code),)).events.sum()
        )
        is_telling = is_rare and events[code] >= _IMPLIED * events.sum()
        if is_telling and len(conditions) < MOST_CONDITIONS:
            conditions.setdefault(attribute, code)
    if (named := tuple(sorted(conditions.items()))) == leader.conditions:
        return leader
    return leader._replace(conditions=named, events=rows.count(named, leader.span))
