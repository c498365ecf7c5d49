"""What the page shows under "What is likely next"."""

from typing import Any

import polars as pl

from eventscope.charts.curves import precision_curves
from eventscope.events.options import NONE
from eventscope.events.phrases import Times
from eventscope.forecast.track_record import Backtest
from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.prospects import RECENT, Prospect
from eventscope.report.verdicts import prospect_id, question, spoken_horizon, track_record, verdict
from eventscope.report.volume_words import volume_words

_CLEARLY_ABOVE = 1.25
_BANDS, _FEWEST_CASES = (0.02, 0.1, 0.25, 0.5), 10


def likely_next(analysis: Analysis, findings: list[Finding]) -> dict[str, Any] | None:
    volume, why = volume_words(analysis), analysis.skipped.get("forecast")
    if volume is None and analysis.prospects is None:
        return None if why is None else {"skipped": why}  # Else the section on rules has said why.
    return {"volume": volume, "by_label": _by_label(analysis), "why_not": why}


def _by_label(analysis: Analysis) -> dict[str, Any] | None:
    if (found := analysis.prospects) is None:
        return None
    events, record = analysis.events, found.targets[0].record
    times = Times(str(events.options.time), found.horizon)
    return {
        "tells": any(verdict(one.record) in ("ranks", "skilled") for one in found.targets),
        "horizon": spoken_horizon(found.horizon, events),
        "present": times.at(events.clock.moment(events.end)),
        "tested": times.at(record.at),
        "origins": len(record.origins),
        "by": None if events.options.by == NONE else events.options.by,
        "label": events.label_name,
        "notes": found.notes,
        "recent": RECENT,
        "counts": [
            row | {"doubtful": _is_doubtful(row["expected"], row["least"], row["most"])}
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


def _is_doubtful(expected: float, least: int, most: int) -> bool:
    """Whether a forecast count is unlike those of late."""
    return not least / 2 - 1 <= expected <= 2 * most + 1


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
