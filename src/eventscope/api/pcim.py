"""`PCIM`: learn what triggers what, read the rules, and score other events."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Self, Unpack

import polars as pl

from eventscope import notebook
from eventscope.api.bridge import prepared, with_tables
from eventscope.api.estimator import Estimator
from eventscope.api.reading import model_roles, read_for_model, read_validation
from eventscope.arguments import checked
from eventscope.errors import SettingsError
from eventscope.events import Events, read
from eventscope.events.clock import Duration, Moment
from eventscope.events.options import ReadKeywords
from eventscope.files import write_whole
from eventscope.forecast.assumptions import assumption_notes, assumptions
from eventscope.pcim import likelihood, rules
from eventscope.pcim.graph.questions import edges
from eventscope.pcim.learning import learn
from eventscope.pcim.model import Direction, Edge, Model
from eventscope.pcim.saving import model_text
from eventscope.pcim.settings import Settings
from eventscope.pcim.wording import spoken_rate
from eventscope.progress import Progress, silent
from eventscope.text import counted
from eventscope.workers import Executor, executor_for

if TYPE_CHECKING:
    from eventscope.charts.picture import Chart
    from eventscope.forecast.tables import Forecaster

EDGE_ROWS = 4_000_000  # that edges are measured on


class PCIM(Estimator):
    """A tree of rates for each label, which asks how often each label came in the recent past.

    The parameters are the options of `eventscope learn`. Those left out are chosen from the data.
    """

    _FITTED = ("model_", "labels_", "notes_")
    _NOT_FITTED = "This PCIM has not learned anything yet. Call fit first."

    model_: Model
    labels_: list[str]
    notes_: list[str]  # what `fit` pooled or left out

    def __init__(
        self,
        *,
        kind: str = "tree",
        tests: str | Sequence[str] | None = None,
        windows: str | Sequence[str | tuple[Duration, Duration]] | None = None,
        boundaries: str | Sequence[Duration] | None = None,
        thresholds: str | int | Sequence[int] | None = None,
        feature: str | None = None,
        prior_rate: float | None = None,
        prior_time: Duration | None = None,
        kappa: float | None = None,
        component_labels: bool = False,
        component_count: int | None = None,
        regime_window: Duration | None = None,
        seed: int = 0,
        threads: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.kind = kind
        self.tests = tests
        self.windows = windows
        self.boundaries = boundaries
        self.thresholds = thresholds
        self.feature = feature
        self.prior_rate = prior_rate
        self.prior_time = prior_time
        self.kappa = kappa
        self.component_labels = component_labels
        self.component_count = component_count
        self.regime_window = regime_window
        self.seed = seed
        self.threads = threads
        self.scheduler = scheduler

    @classmethod
    def of(
        cls,
        model: Model,
        *,
        seed: int = 0,
        threads: int | None = None,
        scheduler: str | None = None,
    ) -> Self:
        """Wrap a model that was not learned here."""
        return cls(seed=seed, threads=threads, scheduler=scheduler)._fitted(model, [])

    def _fitted(self, model: Model, notes: list[str]) -> Self:
        self.model_, self.labels_, self.notes_ = model, list(model.trees), notes
        return self

    @property
    def settings(self) -> Settings:
        self._check_params()
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def executor(self) -> Executor:
        """With a `scheduler`, the cluster is kept for as long as this is."""
        self._check_params()
        return executor_for(self.threads, self.scheduler)

    @checked
    def fit(self, events: Any, progress: Progress | None = None, *, validation: Any = None) -> Self:
        """Learn from `Events`, or from anything that `read` takes.

        A boosted model is stopped early on `validation`, read with the same roles, if it is given.
        """
        progress = progress or silent  # A scikit-learn pipeline passes None, for the targets.
        settings, executor = self.settings, self.executor()
        if not isinstance(events, Events):
            events = read(events, needs=("sequences",), scheduler=self.scheduler)
        events = prepared(events, settings, self.seed, progress)
        sharded = events.sharded()
        learned = learn(sharded, settings, executor, progress, read_validation(events, validation))
        model, notes = with_tables(learned, events, settings)
        if settings.kind == "poisson-net" and set(settings.given_tests() or ()) - {"count"}:
            notes.insert(0, "A Poisson network uses counts alone, whatever --tests names.")
        if not settings.own_windows:  # With them, the edges are those of the model's tests.
            from eventscope.pcim.graph.measuring import measure_edges

            sample = sharded.thinned(EDGE_ROWS)
            model = replace(model, edges=measure_edges(model, sample, executor, progress))
            if len(sample.ticks) < len(sharded.rows):
                notes.append(
                    f"The edges were measured on {len(sample.starts):,} of the sequences, "
                    "so their gains are those of that sample."
                )
        return self._fitted(replace(model, roles=model_roles(events)), notes)

    def summary(self) -> dict[str, Any]:
        """The model's size, and what it was learned from and with."""
        model = self.model_
        size = {"labels": len(model.trees), "leaves": model.leaves, "features": model.feature_count}
        return size | model.training

    @checked
    def rules(self, target: str | None = None) -> pl.DataFrame:
        """A row for each leaf or feature: when it applies, and the label's rate then."""
        return _frame(rules.rules(self.model_, None if target is None else str(target)), rules.Rule)

    def graph(self) -> pl.DataFrame:
        """A row for each edge from a cause to an effect, strongest first."""
        return _frame(edges(self.model_), Edge)

    def chart(self) -> "Chart":
        """The graph's strongest edges."""
        from eventscope.charts.picture import Chart
        from eventscope.pcim.graph.drawing import svg

        return Chart(svg(edges(self.model_), self.model_.scale), "What triggers what")

    def _repr_html_(self) -> str:
        if not self.__sklearn_is_fitted__():
            return notebook.card(repr(self), notebook.lines([self._NOT_FITTED]))
        size = f"{counted(self.model_.leaves, 'rule')} for {counted(len(self.labels_), 'label')}."
        strongest = sorted(rules.rules(self.model_), key=lambda rule: -(rule.gain or 0))
        shown = _frame(strongest, rules.Rule).select("label", "when", "lift", "count")
        rates = [spoken_rate(rule.rate, self.model_.scale) for rule in strongest]
        return notebook.card(
            repr(self),
            notebook.lines([size, *self.notes_, *assumption_notes(self.model_)]),
            self.chart().to_html(),
            notebook.table(shown.insert_column(2, pl.Series("rate", rates)), "rule"),
        )

    @checked
    def read(
        self, events: Any, *, at: Moment | None = None, **options: Unpack[ReadKeywords]
    ) -> Events:
        """Events with the roles that the model was learned with, except where others are given.

        With `at`, later rows are left out.
        """
        self._check_params()
        return read_for_model(self.model_, events, at, dict(options), self.scheduler)

    @checked
    def score(
        self, events: Any, progress: Progress = silent, *, fit: bool = False
    ) -> likelihood.Score:
        """The exact log-likelihood of the events, in all and for each label.

        `fit` adds the goodness of fit, and the most surprising sequences and events.
        """
        executor = self.executor()
        sharded = self.read(events).sharded()
        return likelihood.score(
            self.model_, sharded, executor, progress, self.seed if fit else None
        )

    @checked
    def forecast(
        self,
        events: Any,
        query: str,
        *,
        at: Moment | None = None,
        method: str = "auto",
        samples: int | None = None,
        progress: Progress = silent,
    ) -> pl.DataFrame:
        """The probability of a query such as `B in 0..1h` for each sequence, likeliest first.

        `events` are the histories, or None for one sequence without any.
        """
        return self._caveated(
            self._forecaster(events, at, progress).probabilities(query, method, samples)
        )

    @checked
    def expected_counts(
        self,
        events: Any,
        horizon: Duration,
        *,
        at: Moment | None = None,
        samples: int | None = None,
        progress: Progress = silent,
    ) -> pl.DataFrame:
        """The events to expect of each label in each sequence, and a range for their number."""
        return self._caveated(self._forecaster(events, at, progress).counts(horizon, samples))

    @checked
    def next_event(self, events: Any, *, at: Moment | None = None) -> pl.DataFrame:
        """Each sequence's likeliest next label, and the wait for its next event, soonest first."""
        return self._caveated(self._forecaster(events, at, silent).next_events())

    @checked
    def simulate(
        self,
        duration: Duration,
        events: Any = None,
        *,
        at: Moment | None = None,
        sequences: int = 1,
        progress: Progress = silent,
    ) -> pl.DataFrame:
        """New events: of so many fresh sequences, or so many futures for each one in `events`."""
        if sequences < 1:
            raise SettingsError(f"--sequences must be a whole number, at least 1, not {sequences}.")
        fresh, copies = (int(sequences), 1) if events is None else (1, int(sequences))
        return self._forecaster(events, at, progress, fresh).events(duration, copies)

    def assumptions(self) -> list[str]:
        """What forecasts and simulations take for granted, as the model does not predict it."""
        return assumptions(self.model_)

    def _caveated(self, forecasts: pl.DataFrame) -> pl.DataFrame:
        assumed = "; ".join(self.assumptions())
        return forecasts.with_columns(assumes=pl.lit(assumed)) if assumed else forecasts

    def _forecaster(
        self, events: Any, at: Moment | None, progress: Progress, fresh: int = 1
    ) -> "Forecaster":
        from eventscope.forecast.present import Present, ShardedPresent  # Learning needs neither.
        from eventscope.forecast.tables import Forecaster

        executor = self.executor()
        if events is None:
            present = Present.blank(self.model_.scale, at, fresh)
        else:
            present = ShardedPresent(self.read(events, at=at))
        return Forecaster(self.model_, present, self.seed, executor, progress)

    @checked
    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(path, model_text(self.model_))


@checked
def load(
    path: str | os.PathLike[str],
    *,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
) -> PCIM:
    """A model from a file that `save` or a person wrote."""
    from eventscope.pcim.loading import load_model  # Learning need not wait for pydantic.

    return PCIM.of(load_model(path), seed=seed, threads=threads, scheduler=scheduler)


def _frame(rows: Sequence[object], kind: type) -> pl.DataFrame:
    schema = {name: str if of is Direction else of for name, of in kind.__annotations__.items()}
    return pl.DataFrame([vars(row) for row in rows], schema=schema)
