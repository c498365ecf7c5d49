"""One section for incidents, episodes and the costliest windows, and findings for the untold."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from eventscope.cubescope import KeyedScan, Scan
from eventscope.cubescope.reasons import ALL_EVENTS, DISTINCT, Reason
from eventscope.events.phrases import joined, valued
from eventscope.report.analysis import Analysis
from eventscope.report.charts import time_charts
from eventscope.report.episodes import Episode
from eventscope.report.findings import Finding
from eventscope.report.narrator import Narrator
from eventscope.report.time_findings import episode_id, lull_id
from eventscope.report.timeline import Span, leading, runs
from eventscope.text import clipped, figure, quoted

_SHOWN, _OPEN = 12, 4  # alerts that get a row, and rows that are not folded away
_COSTLIEST, _NAMED = 5, 3
_CHANCE = 0.01  # A finding is an incident that a quiet stream this long has less chance to show.


def incidents_section(analysis: Analysis, findings: list[Finding]) -> dict[str, Any] | None:
    """Each stretch has one row: its episode's if a finding cites that, or else its incident's."""
    scan, narrator = analysis.keyed or analysis.scan, analysis.narrator
    if narrator is None or not (scan or analysis.episodes or analysis.lulls):
        return None
    cited = {finding.evidence for finding in findings}
    incidents = list(_incidents(analysis))
    episodes = [
        _episode_row(episode, narrator, incidents)
        for episode in analysis.episodes
        if episode_id(episode) in cited
        or not any(episode.span.overlaps(row["span"]) for row in incidents[:_SHOWN])
    ]
    lulls = [
        _row(lull_id(lull), lull.span, lull.events, lull.usual, narrator, incidents)
        for lull in analysis.lulls
    ]
    folded = {number for row in (*episodes, *lulls) for number in row["incidents"]}
    alerted = [
        row | _row(row["id"], row["span"], row["events"], row["expected"], narrator, [row])
        for rank, row in enumerate(incidents)
        if row["id"] in cited or (rank < _SHOWN and row["incident"] not in folded)
    ]
    ranks = {finding.evidence: rank for rank, finding in enumerate(findings)}
    rows = sorted([*episodes, *lulls, *alerted], key=lambda row: ranks.get(row["id"], len(ranks)))
    return {
        "scores": scan and _scores(scan, narrator),
        "per": scan and scan.settings.per,
        "window": narrator.length(1),
        "rows": rows,
        "open": max(_OPEN, sum(row["id"] in cited for row in rows)),
        "counts_rows": narrator.timeline.counts_rows,
        "all_events": ALL_EVENTS,
        "costliest": analysis.scan and _costliest(analysis.scan, narrator),
    }


def _scores(scan: Scan | KeyedScan, narrator: Narrator) -> dict[str, Any] | None:
    if not (scored := scan.windows["score"].count()):
        return None
    places = {edge: at for at, edge in enumerate(narrator.timeline.edges)}
    oddest = scan.windows.group_by("start").agg(pl.max("score", "alert")).drop_nulls()
    return {
        "chart": time_charts(narrator).scores(
            {places[start]: rest for start, *rest in oddest.rows()}
        ),
        "scored": scored,
        "alerts": int(scan.windows["alert"].sum()),
        "by_chance": scored * scan.settings.false_alarms,
        "count": len(scan.incidents),
        "more": len(scan.incidents) > _SHOWN,
    }


def _episode_row(
    episode: Episode, narrator: Narrator, incidents: list[dict[str, Any]]
) -> dict[str, Any]:
    risen = leading([one for one in episode.differences if one.rose], 4)
    row = _row(
        episode_id(episode), episode.span, episode.events, episode.usual, narrator, incidents
    )
    return row | {
        "peak": narrator.peak(episode),
        "reasons": [
            {"attribute": one.attribute, "value": one.value, "observed": one.events}
            | {"expected": episode.expected(one)}
            for one in risen
        ],
    }


def _row(
    id: str,
    span: Span,
    events: int,
    expected: float,
    narrator: Narrator,
    incidents: list[dict[str, Any]],
) -> dict[str, Any]:
    return {
        "id": id,
        "period": narrator.period(span),
        "ends": narrator.timeline.ends(span),
        "events": events,
        "expected": expected,
        "incidents": sorted(row["incident"] for row in incidents if span.overlaps(row["span"])),
    }


def odd_spans(analysis: Analysis) -> list[Span]:
    """Every alert, episode and lull, in order of time. Those that touch are one."""
    return _joined(analysis, [row["span"] for row in _incidents(analysis)])


def brief_oddities(analysis: Analysis) -> list[Span]:
    """`odd_spans`, less the alerts that only announce a lasting change."""
    turns = _turns(analysis)
    spans = [row["span"] for row in _incidents(analysis) if not row["new_normal"]]
    return _joined(analysis, [span for span in spans if not any(map(span.overlaps, turns))])


def _joined(analysis: Analysis, alerts: list[Span]) -> list[Span]:
    odd = np.zeros(len(analysis.timeline or ()), np.bool_)
    episodes = (episode.span for episode in analysis.episodes)
    for span in (*alerts, *episodes, *(lull.span for lull in analysis.lulls)):
        odd[slice(*span)] = True
    return runs(odd)


def _turns(analysis: Analysis) -> list[Span]:
    return [
        *(Span(one.at - 1, max(one.at + 2, one.after.first + 1)) for one in analysis.changes),
        *(Span(at - 1, at + 2) for change in analysis.changes for at in change.repeats),
    ]


def _costliest(scan: Scan, narrator: Narrator) -> list[dict[str, Any]]:
    windows = scan.windows.with_row_index("at").filter(pl.col("events") > 0)
    ranked = windows.sort("bits", descending=True, maintain_order=True).head(_COSTLIEST)
    return [
        row | {"period": narrator.period(Span(row["at"], row["at"] + 1))}
        for row in ranked.iter_rows(named=True)
    ]


def incident_findings(analysis: Analysis) -> Iterator[Finding]:
    """One for each type of incident that no other finding is about."""
    scan, narrator = analysis.keyed or analysis.scan, analysis.narrator
    if scan is None or narrator is None:
        return
    told = [
        *(episode.span for episode in analysis.episodes),
        *(Span(lull.span.first, lull.span.end + 1) for lull in analysis.lulls),  # and its ending
        *_turns(analysis),
        *(span for cycle in analysis.cycles for span in cycle.spans),
    ]
    types, incidents = set(), list(_incidents(analysis))
    for row in incidents:
        span, kind = row["span"], (row.get("per"), row["type"])
        is_told = any(span.overlaps(other) for other in told)
        if not (kind in types or is_told or row["p_value"] * len(scan.windows) > _CHANCE):
            alike = (one["span"] for one in incidents if (one.get("per"), one["type"]) == kind)
            yield _finding(row, sorted({*alike} - {span}), narrator, scan.settings.per)
        types.add(kind)


def _incidents(analysis: Analysis) -> Iterator[dict[str, Any]]:
    """The oddest first."""
    scan = analysis.keyed or analysis.scan
    if scan is None or analysis.timeline is None:
        return
    places = {edge: at for at, edge in enumerate(analysis.timeline.edges)}
    alike = pl.len().over("type", *["per"] * (analysis.keyed is not None)) - 1
    ranked = scan.incidents.with_columns(alike=alike).sort("score", descending=True)
    for row in ranked.iter_rows(named=True):
        span = Span(places[row["start"]], places[row["end"]])
        yield row | {"id": f"incident-{row['incident']}", "span": span}


def _subject(reason: Reason) -> str:
    if reason.value == DISTINCT:
        return f"values of {quoted(clipped(reason.attribute))}"
    return "events" if reason.value == ALL_EVENTS else f"events with {valued(*reason[:2])}"


def _expected(reason: Reason) -> str:
    return figure(reason.expected, 2) if reason.expected >= 1 else "under 1"


def _ratio(reason: Reason) -> float:
    return (reason.observed + 1) / (reason.expected + 1)


def _finding(
    row: dict[str, Any], alike: list[Span], narrator: Narrator, per: str | None
) -> Finding:
    first, *others = (Reason(**reason) for reason in row["reasons"][:3])
    if first.value == ALL_EVENTS:  # A value that only moved with the volume adds nothing.
        others = [one for one in others if not 0.5 < _ratio(one) / _ratio(first) < 2]
    amount = "many" if first.observed > first.expected else "few"
    what = _subject(first)
    whose = f" for {valued(per, row['per'])}" if per else ""
    title = f"Unusually {amount} {what}{whose} {narrator.during(row['span'])}"
    counts = [
        f"{one.observed:,} {_subject(one)} ({_expected(one)} expected)" for one in (first, *others)
    ]
    text = f"{'Its oddest window' if row['windows'] > 1 else 'It'} had {joined(counts)}."
    if len(alike) > _NAMED:
        text += f" There were {len(alike):,} other incidents like it."
    elif alike:
        text += f" It also happened {joined([narrator.during(span) for span in alike])}."
    weight = min(0.25 - math.log10(row["p_value"]) / 40, 0.7)
    facts = {name: row[name] for name in ("incident", "type", "p_value", "reasons")}
    return Finding("incident", title, text, weight, row["id"], row["start"], row["end"], facts)
