"""The scan's alerts on the page: a section for its incidents, and findings for those untold."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from eventscope.cubescope.reasons import ALL_EVENTS, Reason
from eventscope.report.analysis import Analysis
from eventscope.report.charts import Charts
from eventscope.report.findings import Finding
from eventscope.report.narrator import Narrator
from eventscope.report.phrases import valued
from eventscope.report.timeline import Span
from eventscope.text import counted

_SHOWN = 8
_CHANCE = 0.01  # A finding is an incident that a quiet stream this long has less chance to show.


def incidents_section(analysis: Analysis, findings: list[Finding]) -> dict[str, Any] | None:
    scan, narrator = analysis.keyed or analysis.scan, analysis.narrator
    if scan is None or narrator is None:
        return None
    scored = scan.windows["score"].count()
    if not scored:
        return {"skipped": "The warm-up took every window, so none was scored."}
    places = {edge: at for at, edge in enumerate(narrator.timeline.edges)}
    oddest = scan.windows.group_by("start").agg(pl.max("score", "alert")).drop_nulls()
    cited = {finding.evidence for finding in findings}
    return {
        "chart": Charts(narrator).scores({places[start]: rest for start, *rest in oddest.rows()}),
        "scored": scored,
        "alerts": int(scan.windows["alert"].sum()),
        "by_chance": scored * scan.settings.false_alarms,
        "count": len(scan.incidents),
        "per": scan.settings.per,
        "window": narrator.length(1),
        "rows": [
            row | {"period": narrator.period(row["span"])}
            for rank, row in enumerate(_oddest_first(analysis, narrator))
            if rank < _SHOWN or row["id"] in cited
        ],
    }


def incident_findings(analysis: Analysis) -> Iterator[Finding]:
    """One for each type of incident that no other finding is about."""
    scan, narrator = analysis.keyed or analysis.scan, analysis.narrator
    if scan is None or narrator is None:
        return
    told = [
        *(episode.span for episode in analysis.episodes if episode.stands_out),
        *(lull.span for lull in analysis.lulls),
        *(Span(change.at - 1, change.after.first + 2) for change in analysis.changes),
        *(Span(at - 1, at + 2) for change in analysis.changes for at in change.repeats),
        *(span for cycle in analysis.cycles for span in cycle.spans),
    ]
    types = set()
    for row in _oddest_first(analysis, narrator):
        span, kind = row["span"], (row.get("per"), row["type"])
        is_told = any(span.first < other.end and other.first < span.end for other in told)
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


def _finding(row: dict[str, Any], narrator: Narrator, per: str | None) -> Finding:
    leading = Reason(**row["reasons"][0])
    amount = "many" if leading.observed > leading.expected else "few"
    what = "" if leading.value == ALL_EVENTS else f" with {valued(*leading[:2])}"
    whose = f" for {valued(per, row['per'])}" if per else ""
    title = f"Unusually {amount} events{what}{whose} {narrator.during(row['span'])}"
    reasons = "; ".join(str(Reason(**reason)) for reason in row["reasons"][:3])
    text = f"{'In its oddest window' if row['windows'] > 1 else 'What stood out'}: {reasons}."
    if row["alike"]:
        text += f" There {'was' if row['alike'] == 1 else 'were'} "
        text += f"{counted(row['alike'], 'other incident')} like it."
    weight = min(0.25 - math.log10(row["p_value"]) / 40, 0.7)
    facts = {name: row[name] for name in ("incident", "type", "p_value", "reasons")}
    return Finding("incident", title, text, weight, row["id"], row["start"], row["end"], facts)
