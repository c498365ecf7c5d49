"""From findings to incidents: the strongest is dated and named, and takes in those it explains."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.causes import MOST_CONDITIONS, Difference, Slice, fewest_slices
from eventscope.detect.incident import DISTINCT, LEVEL, MOST_REASONS, Incident, Kind, Reason, Values
from eventscope.detect.levels import percent_of
from eventscope.detect.offline.calibration import is_record
from eventscope.detect.offline.edges import Span, among_bins, among_events
from eventscope.detect.offline.findings import BRIEF, DRIFT, STEP, Examiner, Fitted
from eventscope.detect.offline.rows import Rows, Sample
from eventscope.detect.statistic import TINY

_MOST = 0.8  # of a difference, which a narrower slice must hold to take the incident's name
_IMPLIED = 0.95  # of an incident's events, which must have a value for it to go with the name
_UNSURE = 5.0  # rows by which the mix around an incident is shrunk toward its own


class Leader(NamedTuple):
    finding: Any
    conditions: Slice
    span: Span
    events: float
    expected: float
    during: Sample
    around: Sample
    causes: list[Reason]
    is_plain: bool


class Merger:
    def __init__(self, examiner: Examiner, findings: NDArray[Any]) -> None:
        self._examiner, self._census = examiner, examiner.census
        self._rows, panels = Rows(self._census), self._census.panels
        self._findings = findings = findings[np.argsort(-findings["deviance"], kind="stable")]
        # Each finding's slice: a code for each attribute, or -1.
        self._codes = np.full((len(self._census.names), len(findings)), -1)
        for number in np.unique(findings["panel"]):
            panel, own = panels[number], np.flatnonzero(findings["panel"] == number)
            codes = panel.family.codes(panel.numbers[findings["series"][own]])
            for attribute, column in zip(panel.family.attributes, codes, strict=True):
                self._codes[attribute, own] = column
        self._measures = np.array([panel.measure for panel in panels])[findings["panel"]]

    def incidents(self) -> Iterator[Incident]:
        left = np.arange(len(self._findings))
        while len(left):
            leader = self._lead(int(left[0]))
            is_taken = self._explained(leader, left)
            is_taken[0] = True
            yield self._incident(leader, left[is_taken])
            left = left[~is_taken]

    def _conditions(self, at: int) -> Slice:
        return tuple((n, code) for n, code in enumerate(self._codes[:, at].tolist()) if code >= 0)

    def _values(self, conditions: Slice) -> Values:
        return tuple(
            (self._census.names[n], self._census.values[n][code]) for n, code in conditions
        )

    def _lead(self, at: int) -> Leader:
        finding, conditions = self._findings[at], self._conditions(at)
        panel, sign = self._census.panels[finding["panel"]], -1 if finding["side"] else 1
        fitted = self._examiner.fitted(finding["panel"], finding["series"], finding["side"])
        span = (int(finding["first"]), int(finding["end"]))
        if finding["shape"] in (STEP, DRIFT):
            level = finding["expected"] / max(_total(fitted.edges, fitted.shape, span), TINY)
            fitted = fitted._replace(expected=fitted.shape * level)
        if finding["shape"] != DRIFT:
            reach = 2 * finding["block"] if finding["shape"] == STEP else span[1] - span[0]
            span = among_bins(fitted.edges, fitted.counts, fitted.expected, span, reach, sign)
        if finding["shape"] != DRIFT and panel.about is None:
            span = self._dated(conditions, fitted, span, sign, panel.measure == "arrivals")
        expected = _total(fitted.edges, fitted.expected, span)
        is_plain = finding["shape"] != BRIEF or is_record(fitted, span, sign, self._census.axis.day)
        if panel.measure != "events":
            expected = self._expected_events(finding, span)
        events = self._rows.count(conditions, span)
        during, around = self._rows.sample([span]), self._rows.sample(self._around(finding, span))
        leader = Leader(finding, conditions, span, events, expected, during, around, [], is_plain)
        return self._named(leader, sign) if panel.about is None else leader

    def _dated(
        self, conditions: Slice, fitted: Fitted, span: Span, sign: int, is_arrivals: bool
    ) -> Span:
        edges, before, zones = fitted.edges, np.append(0, fitted.counts.cumsum()), []
        for at in edges.searchsorted(span):
            low, high = max(at - 1, 0), min(at + 1, len(edges) - 1)
            zone = (int(edges[low]), int(edges[high]))
            ticks, events = self._rows.instants(conditions, zone)
            zones.append((zone, before[low], ticks, np.ones(len(ticks)) if is_arrivals else events))
        return among_events(edges, fitted.expected, zones, span, self._census.axis.step, sign)

    def _expected_events(self, finding: Any, span: Span) -> float:
        """Of the slice of a finding that measured something else."""
        panels, own = self._census.panels, self._census.panels[finding["panel"]]
        number = next(n for n, panel in enumerate(panels) if panel.family is own.family)
        (series,) = np.flatnonzero(panels[number].numbers == own.numbers[finding["series"]])
        fitted = self._examiner.fitted(number, int(series))
        return _total(fitted.edges, fitted.expected, span)

    def _around(self, finding: Any, span: Span) -> list[Span]:
        reach = max(span[1] - span[0], int(finding["block"]))
        sides = [(span[0] - reach, span[0]), (span[1], span[1] + reach)]
        return sides if finding["shape"] == BRIEF else sides[:1]

    def _named(self, leader: Leader, sign: int) -> Leader:
        """Narrow its slice to where the difference lies, and add the values that go with it."""
        during, around = (side.of(leader.conditions) for side in (leader.during, leader.around))
        trust = len(around.events) / (len(around.events) + _UNSURE)
        mixes = [side.events / max(side.events.sum(), TINY) for side in (during, around)]
        difference = Difference(
            [np.concatenate(sides) for sides in zip(during.codes, around.codes, strict=True)],
            np.concatenate([mixes[0] * leader.events, 0 * mixes[1]]),
            leader.expected * np.concatenate([mixes[0] * (1 - trust), mixes[1] * trust]),
        )
        noise = max(
            1.0, *(side.events.mean() for side in (during, around) if len(side.events)), 1.0
        )
        causes = fewest_slices(difference, sign, MOST_REASONS - 1, noise, leader.conditions)
        causes = [cause for cause in causes if cause.conditions != leader.conditions]
        excess = sign * (leader.events - leader.expected)
        if causes and sign * (causes[0].observed - causes[0].expected) >= _MOST * excess:
            conditions, _, expected, _ = causes[0]
            events, causes = self._rows.count(conditions, leader.span), []
            leader = leader._replace(conditions=conditions, events=events, expected=expected)
        reasons = [
            Reason.of(
                self._values(one.conditions),
                self._rows.count(one.conditions, leader.span),
                one.expected,
            )
            for one in causes
        ]
        return self._with_implied(leader, sign)._replace(causes=reasons)

    def _with_implied(self, leader: Leader, sign: int) -> Leader:
        """A rare value that nearly all its events have, such as a host's address, names it as well."""
        own = (leader.during if sign > 0 else leader.around).of(leader.conditions)
        conditions, whole = dict(leader.conditions), self._census.families[0].totals["events"][1]
        for attribute, codes in enumerate(
            own.codes if conditions and len(own.events) > _UNSURE else []
        ):
            events = np.bincount(codes, own.events)
            code = int(events.argmax())
            is_rare = (
                self._census.families[1 + attribute].totals["events"][code + 1] - events[code]
                < whole / 2
            )
            if (
                is_rare
                and events[code] >= _IMPLIED * events.sum()
                and len(conditions) < MOST_CONDITIONS
            ):
                conditions.setdefault(attribute, code)
        named = tuple(sorted(conditions.items()))
        if named == leader.conditions:
            return leader
        return leader._replace(conditions=named, events=self._rows.count(named, leader.span))

    def _explained(self, leader: Leader, left: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of the findings that are `left` belong to the leader's incident."""
        found, codes, (start, end) = self._findings[left], self._codes[:, left], leader.span
        own, length, lengths = leader.finding, end - start, found["end"] - found["first"]
        overlap = np.minimum(found["end"], end) - np.maximum(found["first"], start)
        is_coincident = overlap >= 0.4 * np.maximum(lengths, length)
        sample = leader.around if own["side"] else leader.during
        joint, whole = (
            self._rows.by_slice(side, codes) for side in (sample.of(leader.conditions), sample)
        )
        is_inside = np.all([codes[n] == code for n, code in leader.conditions], axis=0)
        is_inside = (is_inside | (joint >= _MOST * np.maximum(whole, TINY))) & bool(
            leader.conditions
        )
        is_same = is_inside | (codes < 0).all(axis=0) & (not leader.conditions)
        is_alike = (found["side"] == own["side"]) & (self._measures[left] != "level")
        is_lasting = found["shape"] != BRIEF
        if own["shape"] != BRIEF:
            reach = 2 * np.maximum(found["block"] * is_lasting, own["block"] // 2)
            apart = np.abs(found["first"][:, None] - np.array(leader.span)).min(axis=1)
            is_at_edge = (apart <= reach) | (found["first"] <= start) & (overlap > 0)
            is_wider = (joint > 0) & is_alike
            is_part = (own["shape"] == DRIFT) | (leader.events == 0)
            return np.asarray(
                is_coincident
                | is_at_edge & (is_lasting | is_wider)
                | is_part & (is_same | is_wider & is_lasting) & is_alike & (overlap > 0)
            )
        low, high = sorted((leader.events, leader.expected))
        moved = 1 - low / max(high, TINY)
        if own["side"]:
            accounted = (
                joint / np.maximum(whole, TINY) * moved * found["expected"] * overlap / lengths
            )
        else:
            accounted = joint * moved * np.minimum(2 * overlap / length, 1)
        is_accounted = accounted >= np.abs(found["observed"] - found["expected"]) / 2
        is_near = overlap > -np.minimum(lengths, length) / 2
        is_within = overlap > lengths / 2
        is_measured = (self._measures[left] == "level") | (
            self._census.panels[own["panel"]].measure == "level"
        )
        return np.asarray(
            is_coincident
            | is_alike & (is_accounted | is_same & is_near & (~is_lasting | (lengths < 4 * length)))
            | is_measured & is_within & (joint > 0)
        )

    def _incident(self, leader: Leader, members: NDArray[np.intp]) -> Incident:
        finding, values = leader.finding, self._values(leader.conditions)
        own = Reason.of(values, leader.events, leader.expected)
        reasons = [own, *leader.causes]
        fresh = [
            at for at in members[self._measures[members] == "fresh"] if self._is_spread(at, leader)
        ]
        measured = (
            members[0]
            if self._measures[members[0]] in ("level", "fresh")
            else next(iter(fresh), None)
        )
        about = None
        if measured is not None:
            about, reason = self._reason(measured)
            reasons.insert(0, reason)
        told = {self._conditions(members[0]), leader.conditions}
        for at in members[self._measures[members] == "events"][: 4 * MOST_REASONS]:
            conditions = self._conditions(at)
            if (
                not any({*conditions} >= {*other} and other for other in told)
                and conditions not in told
            ):
                told.add(conditions)
                reasons.append(self._reason(at)[1])
        return Incident(
            self._kind(leader, about),
            values,
            *leader.span,
            round(leader.events),
            leader.expected,
            float(self._findings["nats"][members].max()),
            tuple({reason[:2]: reason for reason in reversed(reasons)}.values())[::-1][
                :MOST_REASONS
            ],
            not finding["side"],
            about,
            self._amounts(members[0]),
            bool(finding["shape"] != BRIEF),
            float(self._findings["usual"][members].max()) if leader.is_plain else -99,
        )

    def _is_spread(self, at: int, leader: Leader) -> bool:
        """Whether fresh values are much of a burst's events, and not only one of its effects."""
        finding = self._findings[at]
        is_own = {*self._conditions(at)} <= {*leader.conditions} and bool(self._conditions(at))
        excess = finding["observed"] - finding["expected"]
        return is_own and not finding["side"] and excess > (leader.events - leader.expected) / 2 > 0

    def _reason(self, at: int) -> tuple[tuple[str, str] | None, Reason]:
        finding, census = self._findings[at], self._census
        panel, values = census.panels[finding["panel"]], self._values(self._conditions(at))
        figures, about = (finding["observed"], finding["expected"]), None
        if panel.about is not None:
            about = (census.names[panel.about], DISTINCT if panel.amounts is None else LEVEL)
        if amounts := self._amounts(at):
            figures = (percent_of(*amounts), 100)
        return about, Reason.of(values, *figures, about)

    def _amounts(self, at: int) -> tuple[float, float] | None:
        finding, census = self._findings[at], self._census
        panel, series = census.panels[finding["panel"]], finding["series"]
        if panel.amounts is None or panel.about is None:
            return None
        edges, scores = census.axis.edges(panel.ratios[series]), census.scores[panel.about]
        amounts = panel.lines(series, series + 1, len(edges) - 1, panel.amounts)[0]
        events = max(_total(edges, amounts, (finding["first"], finding["end"])), 1)
        return scores.amount(finding["observed"] / events), scores.amount(
            finding["expected"] / events
        )

    def _kind(self, leader: Leader, about: tuple[str, str] | None) -> Kind:
        finding, first = leader.finding, self._census.axis.period[0]
        if about and about[1] == DISTINCT:
            return "spread" if leader.conditions else "new"
        if not about and not leader.events:
            return "silence"
        is_late = leader.span[0] - first > finding["block"]
        if (
            not about
            and leader.conditions
            and is_late
            and not self._rows.count(leader.conditions, (first, leader.span[0]))
        ):
            return "new"
        if finding["shape"] != BRIEF:
            return "step" if finding["shape"] == STEP else "drift"
        return "drop" if finding["side"] else "burst"


def _total(edges: NDArray[np.int64], by_bin: NDArray[np.float64], span: Span) -> float:
    before = np.interp(np.array(span) - edges[0], edges - edges[0], np.append(0, by_bin.cumsum()))
    return float(before[1] - before[0])
