"""What the page shows under "Regimes" and "Components"."""

from typing import Any

import polars as pl

from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.regimes import distinctive, habit, regime_spans
from eventscope.report.timeline import Span, Timeline, leading

_PERIODS = 2  # listed for a regime
_OPEN = 6  # regimes; the others are folded away
_ALONE = 9  # components of an only regime
_COMPARED = 10  # values
_SIDE_BY_SIDE, _COMPONENTS, _TOP = 3, 5, 4  # regimes, components of each, and values of each


def regimes_section(analysis: Analysis, findings: list[Finding]) -> dict[str, Any]:
    if "regimes" in analysis.skipped or not (analysis.scan and (narrator := analysis.narrator)):
        return {"skipped": analysis.skipped["regimes"]}
    timeline, cards = narrator.timeline, []
    names = dict(analysis.scan.regimes.select("regime", "name").rows())
    longest_first = regime_spans(timeline)
    for regime, spans in longest_first.items():
        windows = sum(span.windows for span in spans)
        events = sum(timeline.events[slice(*span)].sum() for span in spans)
        cards.append(
            {
                "regime": regime,
                "name": names[timeline.scanned_as[regime]],
                "share": windows / len(timeline),
                "rate": None if timeline.counts_rows else narrator.rate(events / windows),
                "periods": [narrator.period(span) for span in spans[:_PERIODS]],
                "times": len(spans),
                "habit": habit(timeline, spans),
                "track": [(first, end - first) for first, end in spans],
            }
        )
    return {
        "cards": cards,
        "open": _OPEN,
        "windows": len(timeline),
        "window": narrator.length(1),
        "switches": len(timeline.segments) - 1,
        "daily": any(change.daily for change in analysis.changes),
        "compared": _compared(timeline, dict(sorted(list(longest_first.items())[:_OPEN]))),
    }


def _compared(timeline: Timeline, regimes: dict[int, list[Span]]) -> list[dict[str, Any]]:
    """The values that best tell the regimes apart, and the share of each in each."""
    if len(regimes) < 2:
        return []
    own = [leading(distinctive(timeline, regime).differences) for regime in regimes]
    by_rank = [values[rank][:2] for rank in range(5) for values in own if rank < len(values)]
    rows = []
    for attribute, value in list(dict.fromkeys(by_rank))[:_COMPARED]:
        shares = [timeline.share(attribute, value, spans) for spans in regimes.values()]
        rows.append({"attribute": attribute, "value": value, "shares": shares})
    attributes = [row["attribute"] for row in rows]
    return sorted(rows, key=lambda row: attributes.index(row["attribute"]))


def components_section(analysis: Analysis, findings: list[Finding]) -> dict[str, Any] | None:
    scan, timeline = analysis.scan, analysis.timeline
    if scan is None or timeline is None or len(scan.settings.attributes) < 2:
        return None  # With one attribute, nothing can go together.
    if not (regimes := list(regime_spans(timeline))):
        return None
    groups = {
        regime: [
            {"share": row["share"], "values": _marks(row)}
            for row in scan.components.filter(pl.col("regime") == timeline.scanned_as[regime])
            .head(_COMPONENTS if regimes[1:] else _ALONE)
            .iter_rows(named=True)
        ]
        for regime in sorted(regimes[:_SIDE_BY_SIDE])
    }
    return {"groups": groups, "regimes": len(regimes)}


def _marks(component: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """By attribute, the values that set a component apart; or its likeliest, if none does."""
    marks: dict[str, list[dict[str, Any]]] = {}
    for value in (component["distinctive"] or component["top"])[:_TOP]:
        marks.setdefault(value["attribute"], []).append(value)
    return marks
