"""From a window's marks to its reasons, and to the incidents that the past alone raises."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from eventscope.detect import levels
from eventscope.detect.incident import DISTINCT, LEVEL, MOST_REASONS, Incident, Kind, Reason, Values
from eventscope.detect.online.detector import Detector, Names
from eventscope.detect.online.memory import ODD
from eventscope.detect.online.slices import AMOUNTS, EVENTS
from eventscope.detect.statistic import deviance

_APART = 2  # windows
_RESTATED = 0.5  # of a pair's deviance: a value that has so much says it all


class Mark(NamedTuple):
    """A line of `judging.MARK`, named."""

    line: Any
    values: Values
    about: tuple[str, str] | None
    reason: Reason
    amounts: tuple[float, float] | None

    @property
    def keys(self) -> set[int]:
        """One for each of its values and the way that it moved; or one for all events."""
        one, other, side = self.line[["one", "other", "side"]].tolist()
        return {own ^ side for own in (one, other or one)}

    @property
    def is_odd(self) -> bool:
        return bool(self.line["excess"] > ODD)

    @property
    def rank(self) -> tuple[Any, ...]:
        """The odd come before the notable."""
        return not self.is_odd, -self.strength, len(self.values), self.reason[:2]

    @property
    def strength(self) -> float:
        return deviance(float(self.line["observed"]), float(self.line["expected"]))


def named_marks(
    lines: Any, detector: Detector, attributes: Sequence[str], names: Names
) -> list[Mark]:
    """The strongest first, without those that only restate another."""
    found = names.find(lines["one"]) | names.find(lines["other"])
    marks = []
    for line in lines:
        measure, one, other, about, _ = detector.memory.kinds[line["family"]].tolist()
        hashes = ((one, int(line["one"])), (other, int(line["other"])))
        values = tuple(
            (attributes[at], found.get(own, detector.names.get(own, "")))
            for at, own in hashes
            if at >= 0
        )
        figures, amounts = (line["events"], line["due"]), None
        marker = (
            None
            if measure == EVENTS
            else (attributes[about], LEVEL if measure == AMOUNTS else DISTINCT)
        )
        if measure == AMOUNTS and isinstance(scores := detector.scores[about], levels.Scores):
            amounts = (
                scores.amount(figures[0] / line["base"]),
                scores.amount(figures[1] / line["base"]),
            )
            figures = (levels.percent_of(*amounts), 100)
        marks.append(Mark(line, values, marker, Reason.of(values, *figures, marker), amounts))
    return sorted(marks, key=lambda mark: mark.rank)


def reasons_of(marks: list[Mark], events: int, expected: float) -> tuple[Reason, ...]:
    """A pair must say twice as much as its values. With no mark, it is the volume."""
    singles = {
        mark.values[0]: deviance(*mark.reason[2:4])
        for mark in marks
        if len(mark.values) == 1 and not mark.about
    }
    kept = [
        mark.reason
        for mark in marks
        if len(mark.values) < 2
        or all(singles.get(own, 0) < _RESTATED * deviance(*mark.reason[2:4]) for own in mark.values)
    ]
    return tuple(kept[:MOST_REASONS]) or (Reason.of((), events, expected),)


def by_incident(marks: list[Mark]) -> list[list[Mark]]:
    """They go with the strongest, apart from long silences that began at another time."""
    groups = [[marks[0]]]
    for mark in marks[1:]:
        if mark.line["observed"]:
            groups[0].append(mark)
        elif like := [own for own in groups if abs(own[0].line["ago"] - mark.line["ago"]) < _APART]:
            like[0].append(mark)
        elif mark.is_odd:
            groups.append([mark])
    return groups


def incident_of(marks: list[Mark], p_value: float, edge: Callable[[int, int], int]) -> Incident:
    """`edge` gives the tick at which a step begins, so many windows ago."""
    mark = marks[0]
    if len(mark.values) == 2:  # A value that says as much names it better.
        alike = (
            one
            for one in marks
            if len(one.values) == 1 and not one.about and one.values[0] in mark.values
        )
        mark = next((one for one in alike if one.strength > _RESTATED * mark.strength), mark)
    line = mark.line
    observed, expected, rose = round(line["observed"]), float(line["expected"]), not line["side"]
    kind: Kind = "burst" if rose else "drop" if observed else "silence"
    if mark.about:
        kind = "step" if mark.amounts else "spread" if mark.values else "new"
    elif line["is_new"]:
        kind = "new"
    start, end = edge(int(line["ago"]), int(line["first"])), edge(0, int(line["end"]))
    own = mark.reason if mark.amounts else Reason.of(mark.values, observed, expected, mark.about)
    return Incident(
        kind,
        mark.values,
        start,
        end,
        observed,
        expected,
        -math.log(p_value),
        p_value,
        (own,),
        rose,
        mark.about,
        mark.amounts,
    )
