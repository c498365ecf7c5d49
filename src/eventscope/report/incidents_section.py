"""What the page shows under "Incidents"."""

from typing import Any

import polars as pl

from eventscope.cubescope import KeyedScan, Scan
from eventscope.detect.incident import ALL_EVENTS, JOINT, LEVEL, Incident, Reason
from eventscope.events.phrases import joined, valued
from eventscope.report.analysis import Analysis
from eventscope.report.charts import time_charts
from eventscope.report.findings import Finding
from eventscope.report.incidents import Listed
from eventscope.report.narrator import Narrator
from eventscope.report.time_findings import change_id, change_moment
from eventscope.report.timeline import Span
from eventscope.text import clipped, figure, quoted

_SHOWN, _OPEN = 12, 4  # incidents that get a row, and rows that are not folded away
_COSTLIEST = 5


def incidents_section(analysis: Analysis, findings: list[Finding]) -> dict[str, Any]:
    scan, narrator = analysis.keyed or analysis.scan, analysis.narrator
    if analysis.unjudged or not (scan and analysis.scan and narrator):
        return {"unjudged": analysis.unjudged}
    cited = {finding.evidence for finding in findings}
    changes = {
        one.number: {"id": change_id(change), "when": change_moment(narrator, change)}
        for change in analysis.changes
        for one in change.incidents
    }
    rows = [
        _row(one, narrator) | {"change": changes.get(one.number)}
        for rank, one in enumerate(analysis.incidents)
        if rank < _SHOWN or one.id in cited
    ]
    is_open = [rank < _OPEN or row["id"] in cited for rank, row in enumerate(rows)]
    # The order is kept, so the fold comes after the last row that a finding links to.
    fold = len(rows) - is_open[::-1].index(True) if rows else 0
    return {
        "count": len(analysis.incidents),
        "live": sum(one.row["live"] for one in analysis.incidents),
        "rows": rows,
        "open": fold,
        "has_values": bool(scan.settings.attributes),
        "per": scan.settings.per,
        "window": narrator.length(1),
        "scores": _scores(scan, narrator),
        "costliest": _costliest(analysis.scan, narrator),
    }


def _row(listed: Listed, narrator: Narrator) -> dict[str, Any]:
    incident, row, timeline = listed.incident, listed.row, narrator.timeline
    onset = Span(listed.span.first - 3, listed.span.first + 3).within(timeline)
    counts = [one for one in incident.reasons if _is_count(one)]
    widest = max((max(one.observed, one.expected) for one in counts), default=0)
    return {
        "id": listed.id,
        "number": listed.number,
        "text": row["text"],
        "raised": row["live"] and narrator.moment(row["raised"]),
        "ends": timeline.ends(onset) if incident.kind == "step" else (row["start"], row["end"]),
        "bars": [_bar(incident, one, widest) for one in incident.reasons],
    }


def _is_count(reason: Reason) -> bool:
    return bool(reason.values) or reason.value == ALL_EVENTS


def _bar(incident: Incident, reason: Reason, widest: float) -> dict[str, Any]:
    """Counts of events share the scale `widest`, and any other measure has its own."""
    seen, due = float(reason.observed), reason.expected
    words = [f"{reason.observed:,}", figure(due, 2) if due >= 0.1 else "<0.1"]
    if _is_count(reason):
        name = joined([valued(*one) for one in reason.values] or ["All events"])
    else:
        attribute, _, about = reason.attribute.rpartition(JOINT)
        value, _, measure = reason.value.rpartition(JOINT)
        name = f"{'Typical' if measure == LEVEL else 'New values of'} {quoted(clipped(about))}"
        name += f" for {valued(attribute, value)}" * bool(attribute)
        if incident.amounts and reason is incident.reasons[0]:
            seen, due = map(abs, incident.amounts)
            words = list(map(figure, incident.amounts))
        elif measure == LEVEL:
            words = [f"{word}%" for word in words]
        widest = max(seen, due)
    return {"name": name, "seen": seen, "due": due, "widest": widest, "words": words}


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
    }


def _costliest(scan: Scan, narrator: Narrator) -> list[dict[str, Any]]:
    windows = scan.windows.with_row_index("at").filter(pl.col("events") > 0)
    ranked = windows.sort("bits", descending=True, maintain_order=True).head(_COSTLIEST)
    return [
        row | {"period": narrator.period(Span(row["at"], row["at"] + 1))}
        for row in ranked.iter_rows(named=True)
    ]
