"""Whether a forecast has earned trust, in plain words; and the finding, where it has."""

import math
from collections.abc import Iterator
from typing import Literal

import polars as pl

from eventscope.api.backtest import FEWEST_OUTCOMES
from eventscope.events import Events
from eventscope.events.options import NONE
from eventscope.events.phrases import capitalised, joined, percent, valued
from eventscope.forecast.track_record import Backtest
from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.prospects import Prospect
from eventscope.report.rule_findings import spoken_label
from eventscope.text import clipped, counted, figure, quoted

Verdict = Literal["untested", "no better", "ranks", "skilled"]

_SIGMAS = 3.0
_LEAST_LIFT = 1.25  # in average precision
_LEAST_BRIER_GAIN = 0.05  # as a share of the baseline's
_MISCOUNT = 1.5  # between the cases expected and those that came
_FEWEST_GROUPS = 5
_WEIGHT = 0.4
_LEAST_TO_NAME = 0.2  # a probability


def verdict(record: Backtest) -> Verdict:
    """`skilled`: clearly better probabilities than `ever-seen`. `ranks`: only a better order."""
    cases = record.cases
    if min(hits := int(cases["happened"].sum()), len(cases) - hits) < FEWEST_OUTCOMES:
        return "untested"
    if not _ranks_above(record, "ever-seen"):
        return "no better"
    errors = {name: (pl.col(name) - pl.col("happened")) ** 2 for name in ("full", "ever-seen")}
    gains = cases.with_columns(gain=errors["ever-seen"] - errors["full"], base=errors["ever-seen"])
    least = max(_SIGMAS * _error_of_sum(gains), _LEAST_BRIER_GAIN * float(gains["base"].sum()))
    return "skilled" if float(gains["gain"].sum()) > least else "ranks"


def track_record(record: Backtest) -> list[str]:
    """The first sentence is the verdict."""
    full = record.skill("full")
    hits, cases = int(full.happened.sum()), len(full.happened)
    came = f"It came in {hits:,} of {counted(cases, 'past case')}"
    if (judged := verdict(record)) == "untested":
        return ["Untested.", f"{came}, which is too one-sided to judge the forecast by."]
    expected = float(full.probabilities.sum())
    sentences = [
        {
            "no better": "No better than a simple guess.",
            "ranks": "It ranks better than a simple guess, but its chances are not clearly better.",
            "skilled": "Clearly better than a simple guess.",
        }[judged],
        f"{came}, and the model expected {figure(expected, 2)}"
        + (", so its chances ran high" if expected > _MISCOUNT * hits else "")
        + (", so its chances ran low" if hits > _MISCOUNT * expected else "")
        + ".",
        capitalised(_first_picks(record)),
    ]
    if judged != "no better" and not _ranks_above(record, "self-only"):
        sentences.append("Its own history alone does about as well, or better.")
    return sentences


def _first_picks(record: Backtest) -> str:
    full, ever = record.skill("full"), record.skill("ever-seen")
    hits = int(full.happened.sum())
    return (
        f"of its top {hits:,} picks, {percent(full.precision_among(hits))} came true, "
        f"against {percent(ever.precision_among(hits))} for a simple guess."
    )


def question(target: str, horizon: float, events: Events) -> str:
    """Such as '`link_down` within 6 h'."""
    name = "another event" if events.label_name is None else spoken_label(target, events)
    return f"{name} within {spoken_horizon(horizon, events)}"


def spoken_horizon(horizon: float, events: Events) -> str:
    return events.clock.spoken(horizon) + ("" if events.clock.seconds_per_unit else " units")


def prospect_id(number: int) -> str:
    return f"next-{number + 1}"


def forecast_findings(analysis: Analysis) -> Iterator[Finding]:
    """One at most: the first forecast with a good record, and with something to say now."""
    targets = analysis.prospects.targets if analysis.prospects else []
    for number, prospect in enumerate(targets):
        if verdict(prospect.record) == "skilled" and len(likely := _likely(prospect)):
            yield _finding(prospect, likely, number, analysis.events)
            return


def _likely(prospect: Prospect) -> pl.DataFrame:
    return prospect.at_risk.filter(pl.col("probability") >= _LEAST_TO_NAME).head(3)


def _finding(prospect: Prospect, likely: pl.DataFrame, number: int, events: Events) -> Finding:
    record, by = prospect.record, events.options.by
    asked = question(prospect.target, record.horizon, events)
    if by == NONE:
        title = f"The chance of {asked} is now {percent(likely['probability'][0])}"
        now = "The forecast has a good record."
    else:
        names = [
            f"{quoted(clipped(name))} ({percent(chance)})" for name, chance, _ in likely.rows()
        ]
        title = f"{valued(str(by), likely['sequence'][0])} is the likeliest to have {asked}"
        now = f"The highest chances are for {joined(names)}."
    return Finding(
        kind="forecast",
        title=title,
        text=f"{now} It was tested on the past: {_first_picks(record)}",
        weight=_WEIGHT,
        evidence=prospect_id(number),
        facts={
            "label": prospect.target,
            "horizon": record.horizon,
            "at_risk": prospect.at_risk.to_dicts(),
            "models": record.models.to_dicts(),
        },
    )


def _ranks_above(record: Backtest, baseline: str) -> bool:
    """By a margin in average precision, and by more hits near the top than luck would give."""
    full, other = record.skill("full"), record.skill(baseline)
    hits = int(full.happened.sum())
    ours, theirs = (hits * skill.precision_among(hits) for skill in (full, other))
    lifted = (full.average_precision or 0) > _LEAST_LIFT * (other.average_precision or 0)
    return lifted and ours - theirs > 2 * math.sqrt((theirs + 1) * (1 - theirs / hits))


def _error_of_sum(gains: pl.DataFrame) -> float:
    """Cases of one sequence go together, and so do those of one origin. The worst view counts."""
    views = [gains["gain"]]
    for column in ("sequence", "origin"):
        if gains[column].n_unique() >= _FEWEST_GROUPS:
            views.append(gains.group_by(column, maintain_order=True).agg(pl.sum("gain"))["gain"])
    return max(math.sqrt(len(sums) * sums.to_numpy().var(ddof=1)) for sums in views)
