"""An incident in one sentence."""

from eventscope.detect.incident import LEVEL, Incident, Values
from eventscope.events.clock import DAY, MINUTE, Clock
from eventscope.events.phrases import Times, joined, valued
from eventscope.text import clipped, counted, figure, quoted


def sentence(incident: Incident, clock: Clock, repeats: int = 0) -> str:
    """`repeats` counts the other incidents of its type."""
    again = f" The same happened {counted(repeats, 'more time')}." if repeats else ""
    return f"{headline(incident)} {period(incident, clock)}: {figures(incident)}.{again}"


def headline(incident: Incident) -> str:
    kind, whose = incident.kind, _named(incident.values)
    events = f"events with {whose}" if whose else "events"
    moved = "rose" if incident.rose else "fell"
    if incident.about:
        attribute = quoted(clipped(incident.about[0]))
        if incident.about[1] == LEVEL:
            return f"{attribute} {moved}{' gradually' * (kind == 'drift')}{f' for {whose}' * bool(whose)}"
        return f"{whose} met many new values of {attribute}" if whose else f"Many new values of {attribute} came"
    return {
        "burst": f"A burst of {events} came",
        "silence": f"There were no {events}",
        "new": f"{whose} appeared, and was busy",
        "drift": f"E{events[1:]} gradually {moved}",
        "step": f"E{events[1:]} {moved} to a new level",
    }.get(kind, f"E{events[1:]} dropped")


def period(incident: Incident, clock: Clock) -> str:
    """With its preposition, and about as exact as its length calls for."""
    length, unit = clock.units(incident.end - incident.start), clock.seconds_per_unit
    step = max(length / 20, clock.units(clock.resolution))
    if unit and clock.kind == "date":
        step = max(DAY if incident.kind == "drift" else min(step * 10, MINUTE), clock.units(clock.resolution))
    return Times("", step).during(clock.moment(incident.start), clock.moment(incident.end))


def figures(incident: Incident) -> str:
    if incident.amounts:
        now, usual = map(figure, incident.amounts)
        return f"typically {now}, against a usual {usual}"
    seen, due = incident.reasons[0][2:4] if incident.about else (incident.events, incident.expected)
    expected = figure(due, 2) if due >= 1 else "under 1"
    if incident.kind == "silence":
        return f"about {expected} were expected"
    return f"{seen:,} against {expected} expected"


def _named(values: Values) -> str:
    return joined([valued(*one) for one in values]) if values else ""
