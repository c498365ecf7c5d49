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
from eventscope.report.prospects import RECENT, Prospect
from eventscope.report.verdicts import prospect_id, question, spoken_horizon, track_record, verdict

_POINTS = 60
_FEWEST_WARNINGS = 10  # behind a point; the share of fewer is mostly luck
_CLEARLY_ABOVE = 1.25
_WIDTHS = dict(zip(MODELS, (2, 2, 6), strict=True))  # The baselines often coincide.
_COLOURS = dict(zip(MODELS, ("var(--accent)", "var(--regime-1)", "var(--pale)"), strict=True))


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
                "chart": None if verdict(one.record) == "untested" else _curves(one.record),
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


def _curves(record: Backtest) -> Spec:
    points = {}
    for name in reversed(MODELS):
        skill = record.skill(name)
        enough = skill.precision_recall().filter(pl.col("cases") >= _FEWEST_WARNINGS)
        curve = thinned(enough, _POINTS)
        rows = [(0.0, curve["precision"][0]), *curve.select("recall", "precision").rows()]
        points[name] = [
            {"x": round(x, 4), "y": round(y, 4), "step": step} for step, (x, y) in enumerate(rows)
        ]
    axis = alt.Axis(format="%", tickCount=4, title=None)
    lines = [
        alt.Chart(alt.NamedData(name))
        .mark_line(interpolate="step-before", strokeWidth=_WIDTHS[name], color=_COLOURS[name])
        .encode(
            alt.X("x:Q", scale=alt.Scale(domain=[0, 1]), axis=axis),
            alt.Y("y:Q", axis=axis),
            order="step:Q",
        )
        for name in points
    ]
    return layered(lines, 130, points)
