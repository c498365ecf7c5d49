"""Changes and cycles in words, each with how much it matters."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from eventscope.detect.sentences import headline, subject
from eventscope.events.phrases import joined, percent, valued
from eventscope.report.analysis import Analysis
from eventscope.report.changes import Change
from eventscope.report.findings import LEAST_WEIGHT, Finding
from eventscope.report.incident_findings import incident_facts, measure, repeated
from eventscope.report.incidents import Listed
from eventscope.report.narrator import Narrator
from eventscope.report.regimes import Cycle, regime_name
from eventscope.report.timeline import Difference, Span, Timeline, telling
from eventscope.text import counted, figure

_MARKED = 0.15  # a difference in share that earns a value its place in a title


def time_findings(analysis: Analysis) -> Iterator[Finding]:
    if (narrator := analysis.narrator) is None:
        return
    types: dict[object, list[Change]] = defaultdict(list)
    for change in sorted(
        lasting_changes(analysis), key=lambda one: -_weight(one, narrator.timeline)
    ):
        lead = change.lead
        types[lead.type if lead and lead.is_change else change.number].append(change)
    for first, *others in types.values():
        yield _change(narrator, first, others, analysis.changes)
    daily = [change for change in analysis.changes if change.daily]
    if daily and not any(cycle.habit for cycle in analysis.cycles):
        yield _daily_round(narrator, max(daily, key=lambda change: change.moved))
    yield from (_cycle(narrator, cycle) for cycle in analysis.cycles)


def lasting_changes(analysis: Analysis) -> list[Change]:
    """Those that are worth a word, in order of time."""
    timeline = analysis.timeline
    return [
        change
        for change in analysis.changes
        if timeline and not change.daily and _weight(change, timeline) >= LEAST_WEIGHT
    ]


def greatest_change(narrator: Narrator, analysis: Analysis) -> Change:
    return max(lasting_changes(analysis), key=lambda one: _weight(one, narrator.timeline))


def change_moment(narrator: Narrator, change: Change) -> str:
    """With its preposition."""
    if dating := _dating(change):
        return narrator.when(dating)
    if change.at < change.after.first:
        return narrator.during(Span(change.at, change.after.first))
    return narrator.at(change.at)


def change_id(change: Change) -> str:
    return f"change-{change.number}"


def _dating(change: Change) -> Listed | None:
    """The incident whose times are the change's own. A slide spans more than any one step."""
    lead = change.lead
    if lead is None or not lead.is_change:
        return None
    return lead if lead.incident.kind == "drift" or change.after.first <= change.at + 1 else None


def _weight(change: Change, timeline: Timeline) -> float:
    weight = 0.1 + 0.85 * math.sqrt(change.moved) if change.regimes and change.differences else 0
    # A change between two long stretches matters more than one at the timeline's very edge.
    shorter = min(change.before.windows, change.after.windows) / len(timeline)
    weight *= min(1, 0.7 + 6 * shorter)
    if change.lead and change.lead.of_volume and change.lead_rates:
        weight = max(weight, min(1.05 - 0.85 * min(change.ratio, 1 / change.ratio), 1))
    return max([weight, *(one.weight(timeline) for one in change.incidents)])


def _change(
    narrator: Narrator, change: Change, alike: list[Change], changes: list[Change]
) -> Finding:
    timeline, lead, reasons = narrator.timeline, change.lead, telling(change.differences)
    if lead is None:
        title, text = _mix_headline(reasons), f"{_shares_moved(reasons)}."
        # Where the volume shifted at another time, that shift is not this change's doing.
        shifts = (one.at for one in changes if one.lead and one.lead.of_volume)
        alone = not any(change.before.first < at < change.after.end for at in shifts)
        if alone and abs(math.log(change.ratio)) > math.log(1.15):
            text += f" Events went {narrator.rates(change.events_before, change.events_after)}."
    else:
        title, text = _led(narrator, change, lead, reasons)
    if change.repeats and not (lead and lead.is_change):
        what = "level" if lead else "mix"
        once = f" The earlier {what} came back {narrator.at(change.repeats[0])}."
        often = (
            f" The two {'levels' if lead else 'mixes'} swapped {len(change.repeats):,} more times."
        )
        text += often if change.repeats[1:] else once
    text += repeated(narrator, [one.lead for one in alike if one.lead])
    facts = {
        **incident_facts([one for told in (change, *alike) for one in told.incidents]),
        "rate_before": change.events_before / timeline.window,
        "rate_after": change.events_after / timeline.window,
        "values": _facts(reasons),
    }
    start, end = timeline.ends(Span(change.at, change.after.end))
    if lead and lead.is_change:
        start, end = lead.row["start"] if _dating(change) else start, lead.row["end"]
    title += f" {change_moment(narrator, change)}"
    weight = _weight(change, timeline)
    return Finding("change", title, text, weight, change_id(change), start, end, facts)


def _led(
    narrator: Narrator, change: Change, lead: Listed, reasons: list[Difference]
) -> tuple[str, str]:
    """The title, less its time, and the text of a change that is named after an incident."""
    incident, rates = lead.incident, change.lead_rates
    title, sides = headline(incident), incident.amounts[::-1] if incident.amounts else rates
    if sides and min(sides) >= 0 and incident.kind != "drift":
        title = f"{subject(incident)} {_moved_by((sides[1] + 1e-9) / (sides[0] + 1e-9))}"
    text = f"They went {narrator.rates(*rates)}" if rates else measure(incident)
    if incident.kind == "step":
        text += ", and" if rates or incident.amounts else ", and they"
        text += f" stayed {'higher' if incident.rose else 'lower'} {narrator.until(lead)}"
    text += "."
    # The bins of a quantity only say again that its level moved.
    measured = incident.about[0] if incident.about else None
    moved = [one for one in reasons if one.attribute != measured]
    if moved := [one for one in moved if abs(one.share - one.baseline) >= 0.05]:
        then = "Meanwhile" if incident.kind == "drift" else "Around then"
        text += f" {then}, {_shares_moved(moved)}."
    others = (one for one in change.incidents if one.is_change and one.type != lead.type)
    named = {one[:2] for one in moved}
    if other := next((one for one in others if not named & {*one.incident.values}), None):
        text += f" {headline(other.incident)} {narrator.when(other)}."
    return title, text


def _daily_round(narrator: Narrator, change: Change) -> Finding:
    reasons = telling(change.differences)
    text = f"For example, {narrator.at(change.at)}, {_shares_moved(reasons)}."
    weight = 0.15 + 0.2 * math.sqrt(change.moved)
    title, facts = "The mix of events follows the time of day", {"values": _facts(reasons)}
    return Finding("cycle", title, text, weight, "regimes", facts=facts)


def _cycle(narrator: Narrator, cycle: Cycle) -> Finding:
    reasons = telling(cycle.contrast.differences)
    share = sum(span.windows for span in cycle.spans) / len(narrator.timeline)
    leading = next((one for one in reasons if one.share - one.baseline >= _MARKED), None)
    what = f"A wave of {valued(*leading[:2])}" if leading else "A different mix of events"
    title = f"{what} comes {cycle.habit}" if cycle.habit else f"{what} keeps coming back"
    text = f"It came {counted(len(cycle.spans), 'time')}, for {percent(share)} of the period."
    text += f" At those times, {_shares_moved(reasons)}." if reasons else ""
    weight = 0.15 + 0.55 * math.sqrt(cycle.contrast.moved) if reasons else 0.0
    regime = narrator.timeline.scanned_as[cycle.regime]
    facts = {"regime": regime, "times": len(cycle.spans), "values": _facts(reasons)}
    evidence = f"regime-{regime_name(cycle.regime)}"
    return Finding("cycle", title, text, weight, evidence, facts=facts)


def _mix_headline(reasons: list[Difference]) -> str:
    """Names the leading value, where it is much of the story."""
    if not reasons or abs(reasons[0].share - reasons[0].baseline) < _MARKED:
        return "The mix of events changed"
    leading = reasons[0]
    if leading.rose:
        gained = "became commoner" if leading.baseline else "appeared"
        verb = "took over" if leading.baseline < 0.5 < leading.share else gained
    else:
        verb = "fell away" if leading.share < 0.2 * leading.baseline else "became rarer"
    return f"{valued(leading.attribute, leading.value)} {verb}"


def _shares_moved(reasons: list[Difference]) -> str:
    first, *rest = (
        (valued(one.attribute, one.value), f"from {percent(one.baseline)} to {percent(one.share)}")
        for one in reasons
    )
    return joined([f"{first[0]} went {first[1]} of events", *map(" ".join, rest)])


def _moved_by(ratio: float) -> str:
    if ratio < 1:
        return f"fell by {percent(1 - ratio)}" if ratio > 0.001 else "stopped"
    if ratio > 1000:
        return "took off"
    return f"rose by {percent(ratio - 1)}" if ratio < 2 else f"rose {figure(ratio, 2)}-fold"


def _facts(reasons: list[Difference]) -> list[dict[str, Any]]:
    return [one._asdict() for one in reasons]
