"""`Backtest`: past forecasts beside what happened, as frames and as JSON."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from eventscope import notebook
from eventscope.errors import SettingsError
from eventscope.forecast.skill import Skill
from eventscope.text import counted, quoted

if TYPE_CHECKING:
    from eventscope.charts.picture import Chart

MODELS = ("full", "self-only", "ever-seen")

_MEASURES = ("average_precision", "auc", "brier")
_MOST_POINTS = 200  # of a curve in JSON
_DRAWN_POINTS = 60
_FEWEST_WARNINGS = 10  # behind a drawn point; the share of fewer is mostly luck


@dataclass(frozen=True, repr=False)
class Backtest:
    """`cases` has a row for each origin and sequence, with each model's probability."""

    target: str
    horizon: float  # in the clock's units
    origins: list[datetime | float]  # The first is `at`.
    cases: pl.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        cases = counted(len(self.cases), "case")
        return f"<Backtest of {quoted(self.target)} in {cases}>\n{self.models.drop('undefined')}"

    def _repr_html_(self) -> str:
        return notebook.card(
            f"Backtest of {quoted(self.target)} in {counted(len(self.cases), 'case')}",
            notebook.table(self.models.drop("undefined"), "model"),
            self.chart().to_html(),
            notebook.lines([*self.models["undefined"].drop_nulls().unique(), *self.notes]),
        )

    def chart(self) -> "Chart":
        """Each model's precision against its recall."""
        from eventscope.charts.curves import precision_curves
        from eventscope.charts.picture import Chart

        curves = self.drawn_curves()
        title = "Warnings of {}" if any(curves.values()) else "Too few cases of {} to draw"
        return Chart.of(precision_curves(curves, key=True), title.format(self.target))

    @property
    def at(self) -> datetime | float:
        return self.origins[0]

    @property
    def models(self) -> pl.DataFrame:
        """A row for each model. `undefined` says why a measure is null."""
        return self._measures(first=False)

    @property
    def first_occurrences(self) -> pl.DataFrame:
        """`models`, over the cases in which the target had never come before."""
        return self._measures(first=True)

    def precision_recall(self, *, first: bool = False) -> pl.DataFrame:
        """Every model's curve; with `first`, for first occurrences alone."""
        return _stacked([self.skill(name, first=first).precision_recall() for name in MODELS])

    def drawn_curves(self) -> dict[str, list[tuple[float, float]]]:
        """For each model, enough points of (recall, precision) to draw."""
        curves = {name: self.skill(name).precision_recall() for name in MODELS}
        return {
            name: thinned(curve.filter(pl.col("cases") >= _FEWEST_WARNINGS), _DRAWN_POINTS)
            .select("recall", "precision")
            .rows()
            for name, curve in curves.items()
        }

    def calibration(self, *, first: bool = False) -> pl.DataFrame:
        return _stacked([self.skill(name, first=first).calibration() for name in MODELS])

    def skill(self, name: str, *, first: bool = False) -> Skill:
        if not (isinstance(name, str) and name in MODELS):
            raise SettingsError(f"The models are {', '.join(MODELS)}, and not {name!r}.")
        cases = self.cases.filter(~pl.col("seen")) if first else self.cases
        return Skill(cases[name].to_numpy(), cases["happened"].to_numpy())

    def to_json(self) -> dict[str, Any]:
        origins = [at.isoformat() if isinstance(at, datetime) else at for at in self.origins]
        return {
            "target": self.target,
            "horizon": self.horizon,
            "at": origins[0],
            "origins": origins,
            "sequences": self.cases["sequence"].n_unique(),
            **self._json(first=False),
            "first_occurrences": self._json(first=True),
            "notes": self.notes,
        }

    def _measures(self, first: bool) -> pl.DataFrame:
        rows = []
        for name in MODELS:
            skill = self.skill(name, first=first)
            mean = skill.probabilities.mean() if len(skill.happened) else None
            rows.append((name, *(getattr(skill, one) for one in _MEASURES), mean, skill.undefined))
        numbers = dict.fromkeys((*_MEASURES, "mean_probability"), pl.Float64)
        schema = {"name": pl.String, **numbers, "undefined": pl.String}
        return pl.DataFrame(rows, schema, orient="row")

    def _json(self, first: bool) -> dict[str, Any]:
        models = self._measures(first).to_dicts()
        for model in models:
            skill = self.skill(model["name"], first=first)
            model["precision_recall"] = thinned(skill.precision_recall(), _MOST_POINTS).to_dicts()
            model["calibration"] = skill.calibration().to_dicts()
        cases, hits = len(skill.happened), int(skill.happened.sum())
        share = hits / cases if cases else None
        return {"cases": cases, "happened": hits, "base_rate": share, "models": models}


def thinned(curve: pl.DataFrame, most: int) -> pl.DataFrame:
    """So many rows of a precision-recall curve at most, at even steps of recall."""
    if len(curve) <= most:
        return curve
    rows = np.searchsorted(curve["recall"].to_numpy(), np.linspace(0, 1, most - 1))
    return curve[np.union1d(rows, [len(curve) - 1])]


def _stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(
        frame.with_columns(name=pl.lit(name)).select("name", *frame.columns)
        for name, frame in zip(MODELS, frames, strict=True)
    )
