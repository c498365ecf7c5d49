"""What the page shows under "Timeline"."""

from typing import Any

from eventscope.detect.sentences import headline, subject
from eventscope.report.analysis import Analysis
from eventscope.report.changes import Change
from eventscope.report.charts import time_charts
from eventscope.report.closer import closer_views
from eventscope.report.findings import Finding
from eventscope.report.narrator import Narrator
from eventscope.report.regimes import regime_spans
from eventscope.report.rhythm import rhythm
from eventscope.report.time_findings import change_id, change_moment, lasting_changes
from eventscope.report.timeline import Span, leading, telling

_STRIPS = 5


def timeline_section(analysis: Analysis, findings: list[Finding]) -> dict[str, Any] | None:
    if (narrator := analysis.narrator) is None:
        return None
    timeline, odd = narrator.timeline, analysis.incidents
    closer = closer_views(timeline)
    finer = [Narrator(view, str(analysis.events.options.time)) for view in closer]
    charts, values = time_charts(narrator, finer, odd), _values_to_follow(analysis, findings)
    starts = {at: one.start for at, one in enumerate(findings, 1) if one.start is not None}
    followed, *more = (
        {value: view.events_with(*value) for value in values} for view in (timeline, *closer)
    )
    return {
        "volume": charts.volume(starts),
        "finest": charts.finest,
        "per": narrator.per(charts.step),
        "per_window": narrator.per(),
        "logarithmic": charts.is_logarithmic,
        "counts_rows": timeline.counts_rows,
        "expected": analysis.scan is not None and analysis.scan.windows["expected"].count() > 0,
        "incidents": bool(odd),
        "regimes": sorted(regime_spans(timeline)),
        "shares": charts.shares(followed, more) if values else None,
        "rhythm": rhythm(timeline),
        "changes": [
            {
                "id": change_id(change),
                "regimes": change.regimes,
                "when": change_moment(narrator, change),
                "ends": timeline.ends(Span(change.at - 3, change.after.first + 3).within(timeline)),
                "lead": change.lead and change.lead.is_change and headline(change.lead.incident),
                "slice": _slice_bar(change, narrator),
                "events": (change.events_before, change.events_after),
                "before": narrator.period(change.before),
                "after": narrator.period(change.after),
                "bars": leading(change.differences, 4),
            }
            for change in lasting_changes(analysis)
        ],
    }


def _slice_bar(change: Change, narrator: Narrator) -> dict[str, Any] | None:
    """What the leading incident measured, where that is not the number of all events."""
    if (lead := change.lead) is None or lead.of_volume:
        return None
    name = subject(lead.incident)
    if lead.incident.amounts:
        return {"name": f"Typical {name}", "sides": lead.incident.amounts[::-1], "digits": 3}
    bar = {"name": f"{name} {narrator.per()}", "sides": change.lead_rates, "digits": 2}
    return bar if change.lead_rates else None


def _values_to_follow(analysis: Analysis, findings: list[Finding]) -> list[tuple[str, str]]:
    """Those that the findings name, and then other telling ones."""
    named = [finding.facts.get("values", []) for finding in findings]
    by_rank = [values[rank] for rank in range(2) for values in named if rank < len(values)]
    values = [(value["attribute"], value["value"]) for value in by_rank]
    for change in lasting_changes(analysis):
        values += [one[:2] for one in telling(change.differences, 1)]
    return list(dict.fromkeys(values))[:_STRIPS]
