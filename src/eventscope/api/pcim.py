"""`PCIM`: learn what triggers what, read the rules, and score other events."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Self

import polars as pl

from eventscope.errors import SettingsError
from eventscope.events import Events, read
from eventscope.events.clock import Duration, Scale
from eventscope.files import write_whole
from eventscope.pcim import likelihood, rules
from eventscope.pcim.learning import learn
from eventscope.pcim.model import ROLES, Model
from eventscope.pcim.saving import model_text
from eventscope.pcim.settings import Settings
from eventscope.progress import Progress, silent
from eventscope.workers import Threads


class PCIM:
    """A tree of rates for each label, which asks how often each label came in the recent past.

    The parameters are the options of `eventscope learn`. Those left out are chosen from the data.
    """

    def __init__(
        self,
        *,
        kind: str = "tree",
        tests: str | Sequence[str] | None = None,
        windows: str | Sequence[str | tuple[Duration, Duration]] | None = None,
        boundaries: str | Sequence[Duration] | None = None,
        thresholds: str | int | Sequence[int] | None = None,
        prior_rate: float | None = None,
        prior_time: Duration | None = None,
        kappa: float | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.kind = kind
        self.tests = tests
        self.windows = windows
        self.boundaries = boundaries
        self.thresholds = thresholds
        self.prior_rate = prior_rate
        self.prior_time = prior_time
        self.kappa = kappa
        self.seed = seed
        self.threads = threads
        self.notes: list[str] = []  # what `fit` pooled or left out
        self._model: Model | None = None

    @property
    def model(self) -> Model:
        if self._model is None:
            raise SettingsError("This PCIM has not learned anything yet. Call fit first.")
        return self._model

    def fit(self, events: Any, progress: Progress = silent) -> Self:
        """Learn from `Events`, or from anything that `read` takes."""
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        if not isinstance(events, Events):
            events = read(events, needs=("sequences",))
        model, self.notes = learn(events.sequences(), settings, Threads(self.threads), progress)
        roles = {
            role: value for role in ROLES if (value := getattr(events.options, role)) is not None
        }
        self._model = replace(model, roles=roles)
        return self

    def summary(self) -> dict[str, Any]:
        """The model's size, and what it was learned from and with."""
        return {"labels": len(self.model.trees), "leaves": self.model.leaves} | self.model.training

    def rules(self, target: str | None = None) -> pl.DataFrame:
        """A row for each leaf: when it applies, and the label's rate then."""
        return _frame(rules.rules(self.model, target), rules.Rule)

    def effects(self) -> pl.DataFrame:
        """A row for each cause in each label's tree, strongest first, with a sentence."""
        return _frame(rules.effects(self.model), rules.Effect)

    def read(self, events: Any, **options: Any) -> Events:
        """Events with the roles that the model was learned with, except where others are given."""
        scale = self.model.scale
        remembered: dict[str, Any] = {"ties": "count"}
        if scale.kind == "number":
            remembered |= {"epoch": "none", "time_unit": scale.time_unit}
        remembered |= self.model.roles
        if isinstance(events, Events):
            options = events.given.as_dict() | _given(options)
        options = _given(remembered) | _given(options)
        if isinstance(events, Events):
            events = events.replace(**options)
        else:
            events = read(events, needs=("sequences",), **options)
        if _unit(events.clock) != _unit(scale) and (
            scale.time_unit or scale.kind != events.clock.kind
        ):
            raise SettingsError(
                f"The model's times are {_unit(scale)}, but those of {events.source} are "
                f"{_unit(events.clock)}. Check --time, --epoch and --time-unit."
            )
        return events  # type: ignore[no-any-return]

    def score(self, events: Any, progress: Progress = silent) -> likelihood.Score:
        """The exact log-likelihood of the events, in all and for each label."""
        sequences = self.read(events).sequences()
        return likelihood.score(self.model, sequences, Threads(self.threads), progress)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(path, model_text(self.model))


def load(path: str | os.PathLike[str], *, threads: int | None = None) -> PCIM:
    """A model from a file that `save` or a person wrote."""
    from eventscope.pcim.loading import load_model  # Learning need not wait for pydantic.

    loaded = PCIM(threads=threads)
    loaded._model = load_model(path)
    return loaded


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _unit(scale: Scale) -> str:
    if scale.kind == "date":
        return "dates"
    return f"numbers in the unit {scale.time_unit}" if scale.time_unit else "plain numbers"


def _frame(rows: Sequence[object], kind: type) -> pl.DataFrame:
    return pl.DataFrame([vars(row) for row in rows], schema=kind.__annotations__)
