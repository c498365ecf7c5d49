"""What each section of the page shows. A section's template has its name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl
from markupsafe import Markup

from eventscope.events.options import NONE
from eventscope.pcim.graph.drawing import svg
from eventscope.pcim.wording import spoken_rate
from eventscope.report.analysis import Analysis
from eventscope.report.charts import time_charts
from eventscope.report.findings import Finding
from eventscope.report.incidents import incidents_section
from eventscope.report.narrator import Narrator
from eventscope.report.next_section import likely_next
from eventscope.report.phrases import duration
from eventscope.report.regimes import distinctive, regime_spans
from eventscope.report.rule_findings import described, headline, rule_id
from eventscope.report.time_findings import change_id
from eventscope.report.timeline import Span, leading, telling
from eventscope.report.triggers import Trigger

Context = dict[str, Any]

_STRIPS = 7
_TOP = 5  # values of a component
_PERIODS = 3  # listed for a regime
_OPEN_REGIMES = 6  # The others are folded away.
_REGIMES_WITH_COMPONENTS = 6
_COMPONENTS = 12
_EDGES = 30
_RULES = {"follows": 8, "accompanies": 3, "repeats": 3, "prevents": 2, "drifts": 2}


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    context: Context


def sections(analysis: Analysis, findings: list[Finding]) -> list[Section]:
    """In the page's order. One with nothing to show, or to explain, is left out."""
    found = []
    for name, title, build in _SECTIONS:
        if (context := build(analysis, findings)) is not None:
            found.append(Section(name, title, context))
    return found


def _timeline(analysis: Analysis, findings: list[Finding]) -> Context | None:
    if (narrator := analysis.narrator) is None:
        return None
    charts, values = time_charts(narrator), _values_to_follow(analysis, narrator, findings)
    cited = {finding.evidence for finding in findings}
    starts = {at: one.start for at, one in enumerate(findings, 1) if one.start is not None}
    followed = {value: narrator.timeline.events_with(*value) for value in values}
    return {
        "volume": charts.volume(starts),
        "per": narrator.per(charts.step),
        "logarithmic": charts.is_logarithmic,
        "regimes": sorted(regime_spans(narrator.timeline)),
        "shares": charts.shares(followed) if values else None,
        "changes": [
            {
                "id": change_id(change),
                "regimes": None if change.of_volume else change.regimes,
                "when": narrator.at(change.at),
                "nearby": change.of_volume,
                "before": (narrator.period(change.before), narrator.rate(change.events_before)),
                "after": (narrator.period(change.after), narrator.rate(change.events_after)),
                "bars": leading(change.differences),
            }
            for change in analysis.changes
            if change_id(change) in cited
        ],
    }


def _values_to_follow(
    analysis: Analysis, narrator: Narrator, findings: list[Finding]
) -> list[tuple[str, str]]:
    """Those that the findings name, then other telling ones, or failing that the commonest."""
    timeline = narrator.timeline
    named = [finding.facts.get("values", []) for finding in findings]
    by_rank = [values[rank] for rank in range(3) for values in named if rank < len(values)]
    values = [(value["attribute"], value["value"]) for value in by_rank]
    for change in analysis.changes:
        values += [one[:2] for one in telling(change.differences)]
    if len(set(values)) < 3:
        commonest = timeline.contrast([Span(0, len(timeline))], []).differences
        values += [one[:2] for one in commonest if one.share < 0.95][:4]
    return list(dict.fromkeys(values))[:_STRIPS]


def _regimes(analysis: Analysis, findings: list[Finding]) -> Context:
    if analysis.scan is None or (narrator := analysis.narrator) is None:
        return {"skipped": analysis.skipped["regimes"]}
    timeline, cards = narrator.timeline, []
    names = dict(analysis.scan.regimes.select("regime", "name").rows())
    for regime, spans in regime_spans(timeline).items():
        windows = sum(span.windows for span in spans)
        events = sum(timeline.events[slice(*span)].sum() for span in spans)
        cards.append(
            {
                "regime": regime,
                "name": names[regime],
                "share": windows / len(timeline),
                "rate": narrator.rate(events / windows),
                "periods": [narrator.period(span) for span in spans[:_PERIODS]],
                "more": len(spans[_PERIODS:]),
                "bars": leading(distinctive(timeline, regime).differences),
            }
        )
    return {"cards": cards, "open": _OPEN_REGIMES, "window": narrator.length(1)}


def _components(analysis: Analysis, findings: list[Finding]) -> Context | None:
    scan, timeline = analysis.scan, analysis.timeline
    if scan is None or timeline is None or len(scan.settings.attributes) < 2:
        return None  # With one attribute, nothing can go together.
    regimes = list(regime_spans(timeline))
    groups = {
        regime: [
            {"share": row["share"], "values": _marks(row)}
            for row in scan.components.filter(pl.col("regime") == regime)
            .head(_COMPONENTS)
            .iter_rows(named=True)
        ]
        for regime in regimes[:_REGIMES_WITH_COMPONENTS]
    }
    return {"groups": groups, "several": len(regimes) > 1}


def _marks(component: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """By attribute, the values that set a component apart; or its likeliest, if none does."""
    marks: dict[str, list[dict[str, Any]]] = {}
    for value in component["distinctive"] or component["top"][:_TOP]:
        marks.setdefault(value["attribute"], []).append(value)
    return marks


def _rules(analysis: Analysis, findings: list[Finding]) -> Context:
    if analysis.model is None:
        return {"skipped": analysis.skipped["rules"]}
    cited = {finding.evidence for finding in findings}
    shown: list[Trigger] = []
    for pattern, most in _RULES.items():
        alike = [one for one in analysis.triggers if one.pattern == pattern]
        if pattern == "accompanies":  # Either way round, a pair is the same news.
            pairs = [{one.edge.cause, one.edge.effect} for one in alike]
            alike = [
                one
                for at, one in enumerate(alike)
                if pairs[at] not in pairs[:at] or rule_id(one, analysis) in cited
            ]
        if pattern == "drifts" and shown:
            break  # These say little, and only stand in where there is nothing else.
        shown += [
            one for rank, one in enumerate(alike) if rank < most or rule_id(one, analysis) in cited
        ]
    options = analysis.events.options
    joined = any(edge.cause != edge.effect for edge in analysis.edges)
    return {
        "label": analysis.events.label_name,
        "by": None if options.by == NONE else options.by,
        "leaves": analysis.model.summary()["leaves"],
        # The drawing escapes every label itself.
        "graph": Markup(svg(analysis.edges, analysis.events.clock, _EDGES)) if joined else None,
        "any_follows": any(trigger.pattern == "follows" for trigger in shown),
        "rows": [_rule(trigger, analysis) for trigger in shown],
    }


def _rule(trigger: Trigger, analysis: Analysis) -> Context:
    clock = analysis.events.clock
    per = "" if clock.seconds_per_unit else " per unit"
    return {
        "id": rule_id(trigger, analysis),
        "title": headline(trigger, analysis.events),
        "text": described(trigger, analysis.events),
        "rates": [spoken_rate(rate, clock) + per for rate in (trigger.rate, trigger.usual)],
        "profile": trigger.profile,
        "reach": duration(trigger.reach, clock),
    }


def _reading(analysis: Analysis, findings: list[Finding]) -> Context:
    options, scan = analysis.events.options, analysis.scan
    clock = analysis.events.clock
    return {
        "time": options.time,
        "label": analysis.events.label_name,
        "by": None if options.by == NONE else options.by,
        "attributes": options.attrs,
        "quantities": options.quantities,
        "window": scan and clock.spoken(scan.settings.window),
        "summary": analysis.model and analysis.model.summary(),
    }


_SECTIONS: list[tuple[str, str, Callable[[Analysis, list[Finding]], Context | None]]] = [
    ("timeline", "Timeline", _timeline),
    ("regimes", "Regimes", _regimes),
    ("components", "Components", _components),
    ("incidents", "Incidents", incidents_section),
    ("rules", "What triggers what", _rules),
    ("next", "What is likely next", likely_next),
    ("reading", "How it was read", _reading),
]
