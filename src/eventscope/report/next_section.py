"""What the page shows under "What is likely next"."""

from typing import Any

import polars as pl

from eventscope.charts.curves import precision_curves
from eventscope.events.options import NONE
from eventscope.forecast.track_record import Backtest
from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.phrases import Times
from eventscope.report.prospects import RECENT, Prospect, is_doubtful
from eventscope.report.verdicts import prospect_id, question, spoken_horizon, track_record, verdict

_CLEARLY_ABOVE = 1.25
_BANDS, _FEWEST_CASES = (0.02, 0.1, 0.25, 0.5), 10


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
        "label": events.label_name,
        "notes": found.notes,
        "recent": RECENT,
        "counts": [
            row | {"doubtful": is_doubtful(row["expected"], row["least"], row["most"])}
            for row in found.counts.to_dicts()
        ],
        "rows": [
            {
                "id": prospect_id(number),
                "question": question(one.target, found.horizon, events),
                "at_risk": _standing_out(one, events.options.by != NONE),
                "usual": one.usual,
                "record": track_record(one.record),
                "chances": _calibration(one.record) if verdict(one.record) != "untested" else [],
                "chart": precision_curves(one.record.drawn_curves(), key=False)
                if verdict(one.record) in ("ranks", "skilled")
                else None,
            }
            for number, one in enumerate(found.targets)
        ],
    }


def _standing_out(prospect: Prospect, several: bool) -> list[dict[str, Any]]:
    """Sequences with equal chances would be listed in the order of their sampling errors."""
    least = several * min(_CLEARLY_ABOVE * prospect.usual, (1 + prospect.usual) / 2)
    return prospect.at_risk.filter(pl.col("probability") >= least).to_dicts()


def _calibration(record: Backtest) -> list[dict[str, Any]]:
    """For each band of the chances that were given: its cases, their mean, and what came true."""
    band = pl.sum_horizontal(pl.col("full") >= edge for edge in _BANDS).alias("band")
    bands = record.cases.group_by(band).agg(
        cases=pl.len(), said=pl.mean("full"), came=pl.mean("happened")
    )
    return bands.filter(pl.col("cases") >= _FEWEST_CASES).sort("band", descending=True).to_dicts()
