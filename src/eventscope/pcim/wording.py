"""Conditions and rates in the user's own names and units."""

import math
from collections.abc import Sequence

from eventscope.events.clock import SECONDS, Scale
from eventscope.pcim.context_tests import (
    CalendarTest,
    CovariateTest,
    ElapsedTest,
    LastTest,
    NeighbourTest,
    RegimeTest,
)
from eventscope.pcim.model import Condition, CountTest, Test, window
from eventscope.text import figure, quoted

_PERIODS = {"second": 1.0, "minute": SECONDS["m"], "hour": SECONDS["h"], "day": SECONDS["d"]}
_PERIODS |= {"week": SECONDS["w"], "year": 365.25 * SECONDS["d"]}
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

AT_REST = "at rest"  # of a net whose features are all 0


def spoken_conditions(conditions: Sequence[Condition], scale: Scale) -> str:
    """Such as '`A` in the last 5 min; no `B` or `C` in the last 1 h'. What holds comes first."""
    ages = {
        holds: test
        for test, holds in conditions
        if isinstance(test, ElapsedTest) and test.at_least == 1 and test.far < math.inf
    }
    between = []
    if len(ages) == 2:
        between = [_last_age(ages[False].far, ages[True].far, scale)]
        conditions = [each for each in conditions if each[0] not in ages.values()]
    clauses = [_clause(test, True, scale) for test, holds in conditions if holds] + between
    absent: dict[CountTest, list[str]] = {}
    for test, holds in conditions:
        if not holds and isinstance(test, CountTest):
            absent.setdefault(test._replace(label=""), []).append(quoted(test.label))
    for test, labels in absent.items():
        names = " or ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
        few = "no" if test.at_least == 1 else f"fewer than {test.at_least:,}"
        clauses.append(f"{few} {names} {_when(test, scale)}")
    others = (test for test, holds in conditions if not (holds or isinstance(test, CountTest)))
    return "; ".join([*clauses, *(_clause(test, False, scale) for test in others)]) or "always"


def _last_age(near: float, far: float, scale: Scale) -> str:
    if scale.spoken(near) == scale.spoken(far):  # as at a timer
        return f"the last event was {scale.spoken(far)} ago, to within {scale.spoken(far - near)}"
    return f"the last event was {scale.spoken(near)} to {scale.spoken(far)} ago"


def _clause(test: Test, holds: bool, scale: Scale) -> str:
    negation, some = ("", "") if holds else ("not ", "no ")
    match test:
        case CountTest():
            return f"{_how_many(test)}{quoted(test.label)} {_when(test, scale)}"
        case LastTest():
            return (
                f"the {'second-' * (test.back == 2)}last event was {negation}{quoted(test.label)}"
            )
        case ElapsedTest(at_least=1):
            return f"{some or 'an '}event {_when(test, scale)}"
        case ElapsedTest():
            bound = "at least" if holds else "fewer than"
            return f"{bound} {test.at_least:,} events {_when(test, scale)}"
        case NeighbourTest():
            return f"{some}{quoted(test.label)} on a neighbour {_when(test, scale)}"
        case CalendarTest(part="hour"):
            return f"{negation}from {test.start:02}:00 to {test.end:02}:00"
        case CalendarTest():
            days = dict.fromkeys([_DAYS[test.start], _DAYS[test.end - 1]])
            return f"{negation}on {' to '.join(days)}"
        case RegimeTest():
            return f"the stream is {negation}in regime {quoted(test.regime)}"
        case CovariateTest(at_least=None):
            return f"{quoted(test.column)} is {negation}{quoted(test.equals or '')}"
        case CovariateTest():
            return f"{quoted(test.column)} is {negation}at least {test.at_least:.15g}"


def spoken_lone_event(test: CountTest, scale: Scale) -> str:
    """Such as 'one `A` in the last 5 min'."""
    return f"one {quoted(test.label)} {_when(test, scale)}"


def spoken_rate(rate: float, scale: Scale) -> str:
    """A rate over the shortest period in which an event or more is expected."""
    if rate == 0 or scale.seconds_per_unit is None:
        return figure(rate)
    per_second = rate / scale.seconds_per_unit
    period = next((name for name, length in _PERIODS.items() if per_second * length >= 1), "year")
    return f"{figure(per_second * _PERIODS[period])} per {period}"


def _how_many(test: CountTest) -> str:
    return f"at least {test.at_least:,} " if test.at_least > 1 else ""


def _when(test: Test, scale: Scale) -> str:
    near, far, _ = window(test)
    if far == math.inf:
        return f"over {scale.spoken(near)} ago" if near else "so far"
    if near:
        return f"{scale.spoken(near)} to {scale.spoken(far)} ago"
    return f"in the last {scale.spoken(far)}"
