"""What the page shows under "What is likely next"."""

from typing import Any

import polars as pl

from eventscope.charts.curves import precision_curves
from eventscope.events.options import NONE
from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.phrases import Times
from eventscope.report.prospects import RECENT, Prospect
from eventscope.report.verdicts import prospect_id, question, spoken_horizon, track_record, verdict

_CLEARLY_ABOVE = 1.25


def likely_next(analysis: Analysis, findings: list[Finding]) -> dict[str, Any] | None:
    if analysis.model is None:
        return None  # The section on rules has said why.
    if (found := analysis.prospects) is None:
        return {"skipped": analysis.skipped["forecast"]}
    events, record = analysis.events, found.targets[0].record
    times = Times(str(events.options.time), found.horizon)
    return {
        "horizon": spoken_horizon(found.horizon, events),
        "present": times.at(events.clock.moment(events.end)),
        "tested": times.at(record.at),
        "origins": len(record.origins),
        "by": None if events.options.by == NONE else events.options.by,
        "recent": RECENT,
        "counts": [row | {"doubtful": _is_doubtful(row)} for row in found.counts.to_dicts()],
        "rows": [
            {
                "id": prospect_id(number),
                "question": question(one.target, found.horizon, events),
                "at_risk": _standing_out(one, events.options.by != NONE),
                "usual": one.usual,
                "record": track_record(one.record),
                "chart": None
                if verdict(one.record) == "untested"
                else precision_curves(one.record.drawn_curves(), key=False),
            }
            for number, one in enumerate(found.targets)
        ],
    }


def _standing_out(prospect: Prospect, several: bool) -> list[dict[str, Any]]:
    """Sequences with equal chances would be listed in the order of their sampling errors."""
    least = several * min(_CLEARLY_ABOVE * prospect.usual, (1 + prospect.usual) / 2)
    return prospect.at_risk.filter(pl.col("probability") >= least).to_dicts()


def _is_doubtful(count: dict[str, Any]) -> bool:
    return not count["least"] / 2 - 1 <= count["expected"] <= 2 * count["most"] + 1
