"""Conditions and rates in the user's own names and units."""

import math

from eventscope.events.clock import SECONDS, Scale
from eventscope.pcim.model import Condition, CountTest
from eventscope.text import figure, quoted

_PERIODS = {"second": 1.0, "minute": SECONDS["m"], "hour": SECONDS["h"], "day": SECONDS["d"]}
_PERIODS |= {"week": SECONDS["w"], "year": 365.25 * SECONDS["d"]}

AT_REST = "at rest"  # of a net whose features are all 0


def spoken_conditions(conditions: list[Condition], scale: Scale) -> str:
    """Such as '`A` in the last 5 min; no `B` or `C` in the last 1 h'. What holds comes first."""
    clauses = [
        f"{_how_many(test)}{quoted(test.label)} {_when(test, scale)}"
        for test, holds in conditions
        if holds
    ]
    absent: dict[CountTest, list[str]] = {}
    for test, holds in conditions:
        if not holds:
            absent.setdefault(test._replace(label=""), []).append(quoted(test.label))
    for test, labels in absent.items():
        names = " or ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
        few = "no" if test.at_least == 1 else f"fewer than {test.at_least:,}"
        clauses.append(f"{few} {names} {_when(test, scale)}")
    return "; ".join(clauses) or "always"


def spoken_trigger(test: CountTest, scale: Scale) -> str:
    """Such as 'within 5 min after `A`'."""
    cause = _how_many(test) + quoted(test.label)
    if test.far == math.inf:
        lag = f"over {scale.spoken(test.near)}" if test.near else "at any time"
    else:
        lag = f"{scale.spoken(test.near)} to " if test.near else "within "
        lag += scale.spoken(test.far)
    return f"{lag} after {cause}"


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


def _when(test: CountTest, scale: Scale) -> str:
    if test.far == math.inf:
        return f"over {scale.spoken(test.near)} ago" if test.near else "so far"
    if test.near:
        return f"{scale.spoken(test.near)} to {scale.spoken(test.far)} ago"
    return f"in the last {scale.spoken(test.far)}"
