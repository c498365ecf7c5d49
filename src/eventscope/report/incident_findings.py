"""Findings for the incidents that are no part of a lasting change: one for each type."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from eventscope.detect.incident import Incident, Reason
from eventscope.detect.sentences import expectation, figures, headline
from eventscope.events.phrases import capitalised, joined, valued
from eventscope.report.analysis import Analysis
from eventscope.report.findings import MOST_OF_A_KIND, Finding, Kind
from eventscope.report.incidents import Listed
from eventscope.report.narrator import Narrator
from eventscope.report.timeline import telling

_KINDS: dict[str, Kind] = {"burst": "episode", "drop": "lull", "silence": "lull"}
_NAMED = 3  # repeats whose times are told
_ROUTINE = 0.04  # A type's weight is divided by this power of the times that it came.


def incident_findings(analysis: Analysis) -> Iterator[Finding]:
    if (narrator := analysis.narrator) is None:
        return
    told = {one.number for change in analysis.changes for one in change.incidents}
    types: dict[Kind, dict[object, list[Listed]]] = defaultdict(lambda: defaultdict(list))
    for one in sorted(analysis.incidents, key=lambda one: -one.weight(narrator.timeline)):
        if not (one.is_change or one.number in told):
            types[_KINDS.get(one.incident.kind, "incident")][one.type].append(one)

    def weight(alike: list[Listed]) -> float:
        return float(alike[0].weight(narrator.timeline) / len(alike) ** _ROUTINE)

    for kind, groups in types.items():
        for alike in sorted(groups.values(), key=weight, reverse=True)[:MOST_OF_A_KIND]:
            yield _finding(narrator, kind, alike, weight(alike))


def incident_facts(incidents: Sequence[Listed]) -> dict[str, Any]:
    """Of a finding that tells these, and is led by the first."""
    first = incidents[0] if incidents else None
    return {
        "incident": first and first.number,
        "slice": dict(first.incident.values) if first else {},
        "incidents": sorted(one.number for one in incidents),
    }


def measure(incident: Incident) -> str:
    """A clause on what was seen and what was expected."""
    measured = figures(incident, noun="such event" if incident.values else "event")
    if incident.amounts:
        return f"It was {measured}"
    return f"There {'was' if measured.startswith('1 ') else 'were'} {measured}"


def repeated(narrator: Narrator, others: Sequence[Listed]) -> str:
    """A sentence to append, on the other incidents of a type."""
    if len(others) > _NAMED:
        return f" It repeats: there were {len(others):,} more like it."
    times = [narrator.when(one) for one in sorted(others, key=lambda one: one.number)]
    listing = "; ".join([*times[:-2], "; and ".join(times[-2:])])  # The times have commas.
    return f" It also happened {listing}." if times else ""


def _finding(narrator: Narrator, kind: Kind, alike: list[Listed], weight: float) -> Finding:
    first, *others = alike
    incident, row = first.incident, first.row
    title = f"{headline(incident)} {narrator.when(first)}"
    text = f"{measure(incident)}."
    if besides := [_count(one) for one in incident.reasons[1:] if _adds_to(first, one)][:2]:
        text += f" {capitalised(joined(besides))}."
    differences = narrator.timeline.contrast_during(incident.start, incident.end).differences
    own = [one for one in differences if one[:2] in incident.values]
    facts = {
        **incident_facts(alike),
        **{name: row[name] for name in ("type", "p_value", "reasons", "events")},
        "usual": row["expected"],
        "values": [one._asdict() for one in own or telling(differences) * first.of_volume],
    }
    text += repeated(narrator, others)
    return Finding(kind, title, text, weight, first.id, row["start"], row["end"], facts)


def _adds_to(listed: Listed, reason: Reason) -> bool:
    """Whether a reason is news: other values, which moved the same way and did not just follow."""
    incident = listed.incident
    if incident.about or not reason.values or {*reason.values} & {*incident.values}:
        return False
    part, whole = max(reason.observed, reason.expected), max(incident.events, incident.expected)
    if incident.values and part < whole / 2:
        return False  # It is only one of the ways to divide the slice.
    ratio = (reason.observed + 1) / (reason.expected + 1)
    own = (incident.events + 1) / (incident.expected + 1)
    # A common value is carried along by the slice's events, but is diluted by its others.
    bar = own if listed.of_volume else math.sqrt(own)
    return ratio > 2 * bar if incident.rose else ratio < bar / 2


def _count(reason: Reason) -> str:
    whose = " with ".join(valued(*one) for one in reason.values)
    return f"{whose} had {reason.observed:,} ({expectation(reason.expected)} expected)"
