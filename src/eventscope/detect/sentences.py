"""An incident in one sentence, and the parts of that sentence."""

from datetime import datetime, time, timedelta

from eventscope.detect.incident import LEVEL, Incident
from eventscope.events.clock import DAY, HOUR, MINUTE, WEEK, Clock
from eventscope.events.phrases import Moment, Times, joined, valued
from eventscope.text import clipped, counted, figure, quoted

_SLACK = 0.02  # of an incident's length: how near to midnight an edge is told as midnight


def sentence(incident: Incident, clock: Clock, repeats: int = 0) -> str:
    """`repeats` counts the other incidents of its type."""
    until = f" until {ending(incident, clock)}" * (incident.kind == "step")
    again = f"; there {'was' if repeats == 1 else 'were'} {repeats:,} more like it" * bool(repeats)
    return f"{headline(incident)} {when(incident, clock)}: {figures(incident, until)}{again}."


def headline(incident: Incident) -> str:
    """What happened, in words that `when` can follow."""
    kind, what = incident.kind, subject(incident)
    moved = "rose" if incident.rose else "fell"
    if incident.about and incident.about[1] != LEVEL:
        values = f"unusually many new values of {quoted(clipped(incident.about[0]))}"
        return f"{what} had {values}" if incident.values else f"There were {values}"
    if kind in ("step", "drift"):
        return f"{what} {moved} {'gradually' if kind == 'drift' else 'to a new level'}"
    if incident.about:
        return f"{what} was unusually {'high' if incident.rose else 'low'}"
    if kind == "burst":
        return f"A burst of e{what[1:]}"
    verbs = {"new": "came for the first time", "silence": "stopped"}
    return f"{what} {verbs.get(kind, 'dropped')}"


def subject(incident: Incident) -> str:
    """Such as 'Events with `host` = `ash`', or '`duration` for `host` = `ash`' of a level."""
    whose = joined([valued(*one) for one in incident.values]) if incident.values else ""
    if incident.about and incident.about[1] == LEVEL:
        return quoted(clipped(incident.about[0])) + f" for {whose}" * bool(whose)
    return "Events" + f" with {whose}" * bool(whose)


def when(incident: Incident, clock: Clock, column: str = "") -> str:
    """With its preposition. A step is a moment, and anything else a period."""
    start, end = _edges(incident, clock)
    if incident.kind == "step":
        return Times(column, _precision(incident, clock, start)).at(start)
    step = min(_precision(incident, clock, edge) for edge in (start, end))
    is_long = clock.kind == "date" and clock.units(incident.end - incident.start) >= WEEK
    return Times(column, DAY if is_long else step).during(start, end)


def ending(incident: Incident, clock: Clock, column: str = "") -> str:
    end = _edges(incident, clock)[1]
    is_long = clock.kind == "date" and clock.units(incident.end - incident.start) >= WEEK
    times = Times(column, DAY if is_long else _precision(incident, clock, end))
    return times.at(end).split(" ", 1)[1]


def figures(incident: Incident, until: str = "", noun: str = "event") -> str:
    """What was measured, against what was expected."""
    if incident.amounts:
        now, usual = map(figure, incident.amounts)
        return f"typically {now}{until}, against a usual {usual}"
    if incident.about:
        first = incident.reasons[0]
        seen, due = counted(first.observed, "new value"), first.expected
    else:
        seen = counted(incident.events, noun) if incident.events else f"no {noun}s"
        due = incident.expected
    return f"{seen}{until}, against {expectation(due)} expected"


def expectation(events: float) -> str:
    return figure(events, 2) if events >= 1 else "under 1"


def _edges(incident: Incident, clock: Clock) -> tuple[Moment, Moment]:
    """An edge lies at some event's time, so it falls a little short of a round one."""
    start, end = clock.moment(incident.start), clock.moment(incident.end)
    if not (isinstance(start, datetime) and isinstance(end, datetime)):
        return start, end
    length = clock.units(incident.end - incident.start)
    if length < 2 * MINUTE:
        return start, end
    slack = timedelta(seconds=min(_SLACK * length, HOUR))
    return _rounded(start, slack, 0), _rounded(end, slack, 59)


def _rounded(moment: datetime, slack: timedelta, seconds: int) -> datetime:
    """To midnight if that is within `slack`, and else down to the minute, `seconds` later."""
    midnight = datetime.combine((moment + slack).date(), time(), moment.tzinfo)
    if abs(moment - midnight) <= slack:
        return midnight
    return (moment + timedelta(seconds=seconds)).replace(second=0, microsecond=0)


def _precision(incident: Incident, clock: Clock, edge: Moment) -> float:
    """The least length of time that is worth telling at an edge."""
    length, finest = clock.units(incident.end - incident.start), clock.units(clock.resolution)
    if not isinstance(edge, datetime):
        return max(length / 20, finest)
    if edge.time() == time() and length > DAY / 2:
        return DAY
    return max(MINUTE if length >= 2 * MINUTE else min(length / 2, 1), finest)
