"""One section for incidents, episodes and the costliest windows, and findings for the untold."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from eventscope.cubescope import KeyedScan, Scan
from eventscope.cubescope.reasons import ALL_EVENTS, DISTINCT, Reason
from eventscope.report.analysis import Analysis
from eventscope.report.charts import time_charts
from eventscope.report.episodes import Episode
from eventscope.report.findings import Finding
from eventscope.report.narrator import Narrator
from eventscope.report.phrases import joined, valued
from eventscope.report.time_findings import episode_id
from eventscope.report.timeline import Span, leading
from eventscope.text import clipped, counted, figure, quoted

_SHOWN = 8
_COSTLIEST = 5
_CHANCE = 0.01  # A finding is an incident that a quiet stream this long has less chance to show.


def incidents_section(analysis: Analysis, findings: list[Finding]) -> dict[str, Any] | None:
    """Each stretch has one row: its episode's if a finding cites that, or else its incident's."""
    scan, narrator = analysis.keyed or analysis.scan, analysis.narrator
    if narrator is None or not (scan or analysis.episodes):
        return None
    cited = {finding.evidence for finding in findings}
    incidents = list(_oddest_first(analysis, narrator)) if scan else []
    episodes = [
        _episode_row(episode, narrator, incidents)
        for episode in analysis.episodes
        if episode_id(episode) in cited
        or not any(episode.span.overlaps(row["span"]) for row in incidents[:_SHOWN])
    ]
    folded = {number for row in episodes for number in row["incidents"]}
    return {
        "scores": scan and _scores(scan, narrator),
        "per": scan and scan.settings.per,
        "window": narrator.length(1),
        "episodes": episodes,
        "rows": [
            row | {"period": narrator.period(row["span"])}
            for rank, row in enumerate(incidents)
            if row["id"] in cited or (rank < _SHOWN and row["incident"] not in folded)
        ],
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
    return {
        "id": episode_id(episode),
        "episode": episode,
        "period": narrator.period(episode.span),
        "peak": narrator.peak(episode),
        "bars": leading([one for one in episode.differences if one.rose], 4),
        "incidents": sorted(
            row["incident"] for row in incidents if episode.span.overlaps(row["span"])
        ),
    }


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
        *(Span(change.at - 1, change.after.first + 2) for change in analysis.changes),
        *(Span(at - 1, at + 2) for change in analysis.changes for at in change.repeats),
        *(span for cycle in analysis.cycles for span in cycle.spans),
    ]
    types = set()
    for row in _oddest_first(analysis, narrator):
        span, kind = row["span"], (row.get("per"), row["type"])
        is_told = any(span.overlaps(other) for other in told)
        if not (kind in types or is_told or row["p_value"] * len(scan.windows) > _CHANCE):
            yield _finding(row, narrator, scan.settings.per)
        types.add(kind)


def _oddest_first(analysis: Analysis, narrator: Narrator) -> Iterator[dict[str, Any]]:
    scan = analysis.keyed or analysis.scan
    assert scan is not None
    places = {edge: at for at, edge in enumerate(narrator.timeline.edges)}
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


def _finding(row: dict[str, Any], narrator: Narrator, per: str | None) -> Finding:
    first, *others = (Reason(**reason) for reason in row["reasons"][:3])
    amount = "many" if first.observed > first.expected else "few"
    what = _subject(first)
    whose = f" for {valued(per, row['per'])}" if per else ""
    title = f"Unusually {amount} {what}{whose} {narrator.during(row['span'])}"
    counts = [
        f"{one.observed:,} {_subject(one)} ({_expected(one)} expected)" for one in (first, *others)
    ]
    text = f"{'Its oddest window' if row['windows'] > 1 else 'It'} had {joined(counts)}."
    if row["alike"]:
        text += f" There {'was' if row['alike'] == 1 else 'were'} "
        text += f"{counted(row['alike'], 'other incident')} like it."
    weight = min(0.25 - math.log10(row["p_value"]) / 40, 0.7)
    facts = {name: row[name] for name in ("incident", "type", "p_value", "reasons")}
    return Finding("incident", title, text, weight, row["id"], row["start"], row["end"], facts)
