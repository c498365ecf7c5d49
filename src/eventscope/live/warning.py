"""Early warning: a line when a sequence's forecast crosses a threshold.

Forecasts are made at fixed steps of event time, so that every run makes the same ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import LimitError, SettingsError
from eventscope.events import Events, ReadOptions
from eventscope.events.frozen import TICK, WEIGHT, FrozenReader, Rows
from eventscope.events.options import NONE, nearest
from eventscope.events.saved import Record, Saved
from eventscope.events.table import folded
from eventscope.live.history import KNOWN, History
from eventscope.live.plan import EarlyWarning
from eventscope.live.source import Notify
from eventscope.live.windows import Closed, Windows
from eventscope.text import quoted

if TYPE_CHECKING:
    from eventscope.api.pcim import PCIM

_ROLES = ("label", "by", "ties", "covariates")
_STEPS_IN_HORIZON, _MOST_STEPS = 4, 1000  # the second in a window


def load_model(asked: EarlyWarning, seed: int, threads: int | None) -> "PCIM":
    """It is checked before any event is read."""
    from eventscope.api.pcim import load  # A plain `watch` need not load these kernels.

    loaded = load(asked.model, seed=seed, threads=threads)
    if loaded.model_.regimes is not None:
        raise SettingsError(
            f"--model: {asked.model} asks about the regime, which takes all of a stream's "
            "history to tell. Learn one without the regime test."
        )
    return loaded


def guessed_roles(model: "PCIM", given: ReadOptions, first: Events | None) -> dict[str, str]:
    """Those given, else the model's, else those that the `first` events suggest."""
    roles = {"ties": "count"} | {
        n: model.model_.roles[n] for n in _ROLES if n in model.model_.roles
    }
    for name in _ROLES:
        if (value := getattr(given, name)) is not None:
            roles[name] = value if isinstance(value, str) else ",".join(value) or NONE
    if first is not None and not {"label", "by"} <= roles.keys():
        options = first.replace(needs=("sequences",), **roles).options
        roles |= {"label": str(options.label), "by": str(options.by)}
    return roles


class Warner:
    def __init__(
        self,
        asked: EarlyWarning,
        model: "PCIM",
        roles: dict[str, str],
        names: Sequence[str],
        windows: Windows,
        reader: FrozenReader,
        notify: Notify,
    ) -> None:
        """`names` are the source's columns."""
        from eventscope.forecast.query import episodes, parse_query
        from eventscope.live.lookahead import Lookahead

        clock, scale = reader.clock, model.model_.scale
        if scale.kind != clock.kind:
            raise SettingsError(
                f"--model: its times are {scale.kind}s, but those of the events are {clock.kind}s. "
                "Check --time and --epoch."
            )
        scale = replace(scale, time_unit=scale.time_unit or clock.time_unit)
        self._tables = own = replace(model.model_, roles={}, scale=scale)
        self._asked, self._windows, self._clock, self._notify = asked, windows, clock, notify
        self._roles = {"label": "label", "by": "sequence" if "sequence" in names else NONE} | roles
        labels, by, covariates = (
            [_column(part, names, role) for part in _listed(self._roles.get(role), names)]
            for role in ("label", "by", "covariates")
        )
        tallies = own.components.tallies if own.components else []
        attributes = [_column(tally.attribute, names, "model") for tally in tallies]
        self.columns = list(dict.fromkeys([*labels, *by, *covariates, *attributes]))
        self._history = History(self.columns, next(iter(by), None), labels)
        query = parse_query(asked.query, own)
        self._lookahead = Lookahead(
            own,
            query,
            asked.above,
            self._history,
            replace(clock, zone=scale.zone, time_unit=scale.time_unit),
            self._roles["ties"],
            dict(zip(_listed(self._roles.get("covariates"), names), covariates, strict=True)),
            attributes,
            reader.decimal_comma,
            model.seed,
            model.executor(),
        )
        self._lag = clock.ticks(own.longest_lag)
        horizon = max(episode.until for episode in episodes(query))
        settings = windows.monitors.settings
        step = max(min(settings.tick, horizon / _STEPS_IN_HORIZON), settings.window / _MOST_STEPS)
        self._step = max(clock.ticks(step), 1)
        self._done: int | None = None  # the tick up to which forecasts have been made
        self._above: set[str] = set()

    def add(self, cells: pl.DataFrame, rows: Rows, known: NDArray[np.int64]) -> None:
        self._history.add(cells, rows[TICK], known, rows.get_column(WEIGHT, default=None))

    def advance(self, mark: int) -> list[Closed]:
        """The warnings of every step that ends by `mark`."""
        windows, lines = self._windows, []
        while len(self._history.rows):
            since = windows.start(windows.open) if self._done is None else self._done
            number = windows.number(since)
            start, end = windows.start(number), windows.start(number + 1)
            known = self._history.rows[KNOWN]
            coming = since if self._above else known.filter(known >= since).min()
            steps = ((end if coming is None else int(coming)) - start) // self._step + 1  # type: ignore[arg-type]
            at = min(start + steps * self._step, end)
            if at > mark:
                break
            lines += [Closed(at, line) for line in self._look(since, at, everyone=at == end)]
            self._done = at
            if at == end and self._history.prune(at, self._lag, self._tables):
                self._notify("The early warning's history is full, and forgets its oldest events.")
        return lines

    def record(self) -> Record:
        return {
            "roles": self._roles,
            "columns": self.columns,
            "query": self._asked.query,
            "threshold": self._asked.above,
            "done": self._done,
            "above": sorted(self._above),
            "history": self._history.record(),
        }

    def restore(self, saved: Saved) -> None:
        """The model and the query may have changed. The history serves any that reads alike."""
        if saved.texts("columns") != self.columns:
            self._notify("The model reads other columns, so its histories begin anew.")
            return
        self._history.restore(saved.part("history"))
        self._done = saved.maybe_signed("done")
        if (saved.text("query"), saved.number("threshold")) == (
            self._asked.query,
            self._asked.above,
        ):
            self._above = set(saved.texts("above"))

    def _look(self, since: int, at: int, everyone: bool) -> list[dict[str, Any]]:
        """Within a window, only sequences with new events, or that are above, are looked at."""
        history, query, above = self._history, self._asked.query, self._asked.above
        rows = history.rows.filter(pl.col(KNOWN) < at)
        if history.by is not None and not everyone:
            stirred = rows.filter(pl.col(KNOWN) >= since)[history.by]
            rows = self._lookahead.only(rows, {*stirred.unique(), *self._above})
        if not len(rows):
            self._above.clear()
            return []
        try:
            found = self._lookahead.forecasts(rows, at, self._above)
        except LimitError as error:
            self._notify(f"A forecast was left out: {error}")
            return []
        chance, was_above = pl.col("probability"), pl.col("sequence").is_in(self._above)
        # A forecast that only wavers within its error has not come down.
        stays = was_above & (chance + 2 * pl.col("std_error") > above)
        crossed = found.filter((chance > above) & ~was_above).sort("sequence")
        self._above = set(found.filter((chance > above) | stays)["sequence"])
        common = {"warning": True, "at": self._clock.moment(at), "query": query, "above": above}
        shown = crossed.select("sequence", "probability", "std_error")
        return [common | row for row in shown.to_dicts()]


def _listed(role: str | None, names: Sequence[str]) -> list[str]:
    return [] if role in (None, NONE) else [role] if role in names else str(role).split(",")


def _column(name: str, names: Sequence[str], role: str) -> str:
    for known in (name, *names):
        if known in names and folded(known) == folded(name):
            return known
    raise SettingsError(
        f"--{role}: the events have no column {quoted(name)}. {nearest(name, names)}"
    )
