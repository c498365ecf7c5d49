"""From findings to incidents: the strongest leads one, and takes in those that it explains."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.causes import Slice
from eventscope.detect.incident import DISTINCT, LEVEL, MOST_REASONS, Incident, Kind, Reason, Values
from eventscope.detect.levels import percent_of
from eventscope.detect.offline.findings import BRIEF, DRIFT, ENDED, STEP, Examiner
from eventscope.detect.offline.leaders import MOST, Leader, lead
from eventscope.detect.offline.rows import Rows
from eventscope.detect.statistic import TINY

Marked = NDArray[np.bool_]  # by finding

_PACES = 5  # mean gaps, which a last event may come before the true end
_COINCIDENT = 0.4  # of the longer of two intervals, which they share if they have one cause


class Merged(NamedTuple):
    incident: Incident
    usual: float  # its nats against the peaks of like slices, or none if it is no record


class _Relation(NamedTuple):
    """Of some findings to a leader."""

    found: NDArray[Any]
    slices: NDArray[np.intp]  # equal for equal ones
    overlap: NDArray[np.int64]  # in ticks; negative for a gap
    joint: NDArray[np.float64]  # events that each may share with the leader's slice
    share: NDArray[np.float64]  # of its own events
    is_same: Marked  # whether it lies within the leader's slice
    is_alike: Marked  # whether it is a count that moved the same way


class Merger:
    def __init__(self, examiner: Examiner, findings: NDArray[Any]) -> None:
        self._examiner, self._census = examiner, examiner.census
        self._rows, panels = Rows(self._census), self._census.panels
        self._findings = findings = findings[np.argsort(-findings["deviance"], kind="stable")]
        self._measures = np.array([panel.measure for panel in panels])[findings["panel"]]
        # Each finding's slice: a code for each attribute, or -1.
        self._codes = np.full((len(self._census.names), len(findings)), -1)
        for number in np.unique(findings["panel"]):
            panel, own = panels[number], np.flatnonzero(findings["panel"] == number)
            codes = panel.family.codes(panel.numbers[findings["series"][own]])
            for attribute, column in zip(panel.family.attributes, codes, strict=True):
                self._codes[attribute, own] = column
        self._slices = np.unique(
            np.pad(self._codes, [(1, 0), (0, 0)]), axis=1, return_inverse=True
        )[1]

    def incidents(self) -> Iterator[Merged]:
        left = np.arange(len(self._findings))
        while len(left):
            at = int(left[0])
            leader = lead(self._findings[at], self._conditions(at), self._examiner, self._rows)
            if not leader.is_sound:
                left = left[1:]
                continue
            is_taken = self._explained(leader, left)
            is_taken[0] = True
            usual = self._findings["usual"][left[is_taken]].max() if leader.is_plain else -math.inf
            yield Merged(self._incident(leader, left[is_taken]), float(usual))
            left = left[~is_taken]

    def _conditions(self, at: int) -> Slice:
        return tuple((n, code) for n, code in enumerate(self._codes[:, at].tolist()) if code >= 0)

    def _values(self, conditions: Slice) -> Values:
        census = self._census
        return tuple((census.names[n], census.values[n][code]) for n, code in conditions)

    def _explained(self, leader: Leader, left: NDArray[np.intp]) -> Marked:
        """Which of the findings that are `left`, the leader's first, belong to its incident."""
        found, codes, (start, end) = self._findings[left], self._codes[:, left], leader.span
        sample = leader.around if leader.finding["side"] else leader.during
        joint = self._rows.by_slice(sample.of(leader.conditions), codes)
        share = joint / np.maximum(self._rows.by_slice(sample, codes), TINY)
        is_same = (codes < 0).all(axis=0)
        if leader.conditions:
            is_same = np.all([codes[n] == code for n, code in leader.conditions], axis=0)
            is_same |= (share >= MOST) | (self._slices[left] == self._slices[left[0]])
        is_level = self._measures[left] == "level"
        is_alike = (found["side"] == leader.finding["side"]) & ~is_level
        overlap = np.minimum(found["end"], end) - np.maximum(found["first"], start)
        relation = _Relation(
            found, self._slices[left], overlap, joint, share, np.asarray(is_same), is_alike
        )
        if leader.finding["shape"] != BRIEF:
            # A fall that was found as the rise before it leaves like rises in its parts.
            was = found[0]
            is_part = (found["side"] == was["side"]) & (found["first"] < was["end"] + was["block"])
            is_part &= (joint > 0) & (was["shape"] == BRIEF)
            return np.asarray(_of_change(leader, relation) | is_part)
        # A burst moves the level of a quantity, and a level moves the counts of its bins.
        is_within = (overlap > (found["end"] - found["first"]) / 2) & (joint > 0)
        return np.asarray(_of_episode(leader, relation) | (is_level | is_level[0]) & is_within)

    def _incident(self, leader: Leader, members: NDArray[np.intp]) -> Incident:
        finding, values, rows = leader.finding, self._values(leader.conditions), self._rows
        is_new = self._is_new(leader)
        measured = [at for at in members if self._measures[at] == "fresh" and not is_new]
        measured = [at for at in measured if self._is_spread(at, leader)]
        if self._measures[members[0]] == "level" or (
            self._measures[members[0]] == "fresh" and not is_new
        ):
            measured = [members[0]]
        about = self._about(measured[0]) if measured else None
        reasons = [
            *map(self._reason, measured[:1]),
            Reason.of(values, leader.events, leader.expected),
        ]
        for conditions, expected in leader.causes:
            reasons.append(
                Reason.of(self._values(conditions), rows.count(conditions, leader.span), expected)
            )
        told = [self._conditions(members[0]), leader.conditions, *(own for own, _ in leader.causes)]
        for at in members[self._measures[members] == "events"][: 4 * MOST_REASONS]:
            own = self._conditions(at)
            is_told = any(own == other or (other and {*own} >= {*other}) for other in told)
            # Only over the incident's own time are its figures the incident's.
            edges = self._findings[at][["first", "end"]].tolist()
            if (
                not is_told
                and np.abs(np.subtract(edges, leader.span)).max() <= np.ptp(leader.span) / 4
            ):
                told.append(own)
                expected = self._findings[at]["expected"] * np.ptp(leader.span) / np.ptp(edges)
                reasons.append(Reason.of(self._values(own), rows.count(own, leader.span), expected))
            if len(reasons) >= MOST_REASONS:
                break
        nats = float(self._findings["nats"][members].max())
        return Incident(
            kind="new" if is_new and not about else _kind(leader, about),
            values=values,
            start=leader.span[0],
            end=leader.span[1],
            events=round(leader.events),
            expected=leader.expected,
            score=nats + math.log1p(finding["deviance"]),
            p_value=max(-math.expm1(-math.exp(-nats)), 1e-300),
            reasons=tuple(reasons[:MOST_REASONS]),
            rose=not finding["side"],
            about=about,
            amounts=self._amounts(members[0]),
            is_lasting=bool(finding["shape"] != BRIEF),
        )

    def _is_new(self, leader: Leader) -> bool:
        """Whether its slice had no event before, in time enough to have had one."""
        first = self._census.axis.period[0]
        if not leader.conditions or leader.span[0] - first <= leader.finding["block"]:
            return False
        # Most slices have events just before, which spares a pass over all the earlier rows.
        for start in (leader.span[0] - leader.finding["block"], first):
            if leader.finding["side"] or self._rows.count(
                leader.conditions, (start, leader.span[0])
            ):
                return False
        return True

    def _is_spread(self, at: int, leader: Leader) -> bool:
        """Whether fresh values are much of a burst's events, and not only one of its effects."""
        finding, own = self._findings[at], {*self._conditions(at)}
        excess = finding["observed"] - finding["expected"]
        is_much = excess > (leader.events - leader.expected) / 2 > 0
        return bool(own and own <= {*leader.conditions} and is_much)

    def _about(self, at: int) -> tuple[str, str] | None:
        panel = self._census.panels[self._findings[at]["panel"]]
        if panel.about is None:
            return None
        return self._census.names[panel.about], LEVEL if panel.measure == "level" else DISTINCT

    def _reason(self, at: int) -> Reason:
        figures = self._findings[at][["observed", "expected"]].tolist()
        if amounts := self._amounts(at):
            figures = (percent_of(*amounts), 100)
        return Reason.of(
            self._values(self._conditions(at)), figures[0], figures[1], self._about(at)
        )

    def _amounts(self, at: int) -> tuple[float, float] | None:
        finding = self._findings[at]
        panel = self._census.panels[finding["panel"]]
        if panel.measure != "level" or panel.about is None:
            return None
        scores, events = self._census.scores[panel.about], self._examiner.amounts(finding)
        return scores.amount(finding["observed"] / events), scores.amount(
            finding["expected"] / events
        )


def _of_change(leader: Leader, others: _Relation) -> Marked:
    """Other lasting changes at the time of a lasting one, and what its edges or course cause."""
    found, own, (start, end) = others.found, leader.finding, leader.span
    is_lasting, is_related = found["shape"] != BRIEF, others.joint > 0
    reach = np.where(is_lasting, 2 * found["block"], own["block"])
    # A value's end is dated by its last event, as exactly as its pace allows.
    is_dated = (found["shape"] == ENDED) & ~others.is_same
    pace = (found["end"] - found["first"]) / np.maximum(found["expected"], 1)
    reach = np.where(is_dated, np.maximum(reach // 8, _PACES * pace), reach)
    begins = np.minimum(np.abs(found["first"] - start), np.abs(found["first"] - end)) <= reach
    is_near = (found["first"] <= start + reach) & (found["end"] >= start - 2 * reach)
    is_long = found["end"] - found["first"] >= own["block"] / 2
    is_taken = is_lasting & (begins | is_near & (found["shape"] == DRIFT))
    is_taken |= (
        ~is_lasting
        & is_near
        & is_long
        & (is_related | np.isin(others.slices, others.slices[is_taken]))
    )
    # The blocks in which it begins and ends hold a part of it, which passes for a brief one.
    is_edge = (found["first"] <= start) | (np.abs(found["end"] - end) * 8 <= own["block"])
    is_taken |= others.is_same & others.is_alike & is_edge & (others.overlap > 0)
    if own["shape"] == DRIFT or not leader.events:
        is_part = others.is_same | is_related & np.isin(found["shape"], (STEP, DRIFT))
        is_taken |= is_part & others.is_alike & (others.overlap > 0)
    return np.asarray(is_taken)


def _of_episode(leader: Leader, others: _Relation) -> Marked:
    """What has the same times as a brief incident, is a piece of it, or is made of its events."""
    found, length = others.found, leader.span[1] - leader.span[0]
    lengths = found["end"] - found["first"]
    low, high = sorted((leader.events, leader.expected))
    if leader.finding["side"]:
        events = others.share * found["expected"] * others.overlap / lengths
    else:
        events = others.joint * np.minimum(2 * others.overlap / length, 1)
    is_made = (
        events * (1 - low / max(high, TINY)) >= np.abs(found["observed"] - found["expected"]) / 2
    )
    is_piece = others.is_same & (others.overlap > -np.minimum(lengths, length) / 2)
    is_piece &= (found["shape"] == BRIEF) | (lengths < 4 * length)
    is_coincident = others.overlap >= _COINCIDENT * np.maximum(lengths, length)
    is_smaller = np.abs(found["observed"] - found["expected"]) <= high - low
    is_coincident |= is_smaller & (
        others.overlap >= np.maximum(MOST * lengths, _COINCIDENT * length / 2)
    )
    return np.asarray(is_coincident | others.is_alike & (is_made | is_piece))


def _kind(leader: Leader, about: tuple[str, str] | None) -> Kind:
    if about and about[1] == DISTINCT:
        return "spread" if leader.conditions else "new"
    if not about and not leader.events:
        return "silence"
    if leader.finding["shape"] in (STEP, DRIFT):
        return "step" if leader.finding["shape"] == STEP else "drift"
    return "drop" if leader.finding["side"] else "burst"
