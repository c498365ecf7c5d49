"""What the page shows under "What is likely next"."""

from typing import Any

import altair as alt
import polars as pl

from eventscope.events.options import NONE
from eventscope.forecast.track_record import MODELS, Backtest, thinned
from eventscope.report.analysis import Analysis
from eventscope.report.charts import Spec, layered
from eventscope.report.findings import Finding
from eventscope.report.phrases import Times
from eventscope.report.prospects import RECENT
from eventscope.report.verdicts import prospect_id, question, track_record, verdict

_POINTS = 60
_COLOURS = dict(zip(MODELS, ("var(--accent)", "var(--regime-1)", "var(--pale)"), strict=True))


def likely_next(analysis: Analysis, findings: list[Finding]) -> dict[str, Any] | None:
    if analysis.model is None:
        return None  # The section on rules has said why.
    if (found := analysis.prospects) is None:
        return {"skipped": analysis.skipped["forecast"]}
    events, record = analysis.events, found.targets[0].record
    times = Times(str(events.options.time), found.horizon)
    return {
        "horizon": events.clock.spoken(found.horizon),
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
                "at_risk": one.at_risk.to_dicts(),
                "record": track_record(one.record),
                "chart": None if verdict(one.record) == "untested" else _curves(one.record),
            }
            for number, one in enumerate(found.targets)
        ],
    }


def _is_doubtful(count: dict[str, Any]) -> bool:
    return not count["least"] / 2 - 1 <= count["expected"] <= 2 * count["most"] + 1


def _curves(record: Backtest) -> Spec:
    """Steps, so that the area under each is its average precision."""
    points = {}
    for name in reversed(MODELS):
        curve = thinned(record.skill(name).precision_recall().filter(pl.col("recall") > 0), _POINTS)
        rows = [(0.0, curve["precision"][0]), *curve.select("recall", "precision").rows()]
        points[name] = [
            {"x": round(x, 4), "y": round(y, 4), "step": step} for step, (x, y) in enumerate(rows)
        ]
    axis = alt.Axis(format="%", tickCount=4, title=None)
    lines = [
        alt.Chart(alt.NamedData(name))
        .mark_line(interpolate="step-before", strokeWidth=2, color=_COLOURS[name])
        .encode(
            alt.X("x:Q", scale=alt.Scale(domain=[0, 1]), axis=axis),
            alt.Y("y:Q", axis=axis),
            order="step:Q",
        )
        for name in points
    ]
    return layered(lines, 130, points)
