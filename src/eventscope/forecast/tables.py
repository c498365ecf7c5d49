"""Each kind of forecast, from a model and the present to a frame."""

import math
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import LimitError, SettingsError
from eventscope.events.clock import SECONDS, Duration
from eventscope.events.options import NONE
from eventscope.events.sequences import split_label
from eventscope.forecast.counts import expected_counts
from eventscope.forecast.effort import Effort
from eventscope.forecast.next_event import next_events
from eventscope.forecast.outlook import Outlook, until
from eventscope.forecast.present import Present
from eventscope.forecast.probability import Z95, probabilities
from eventscope.forecast.query import episodes, parse_query
from eventscope.forecast.simulation import MAX_SIMULATED, simulate
from eventscope.forecast.standing import standing_rules
from eventscope.pcim.model import Model
from eventscope.progress import Progress, silent
from eventscope.workers import Executor, Threads

_YEAR_9999 = 253_370_764_800  # in Unix time


@dataclass(frozen=True)
class Forecaster:
    model: Model
    present: Present
    seed: int = 0
    executor: Executor = field(default_factory=Threads)
    progress: Progress = silent
    effort: Effort = field(default_factory=Effort)

    def probabilities(self, text: str, method: str, samples: int | None) -> pl.DataFrame:
        query = parse_query(text, self.model)
        asked = list(dict.fromkeys(str(episode.label) for episode in episodes(query)))
        outlook = Outlook(self.model, self.present, query, asked, self.seed)
        found = probabilities(
            outlook, method, self.effort._replace(samples=samples), self.executor, self.progress
        )
        return pl.DataFrame(
            {"sequence": outlook.names, **found._asdict(), "rules": standing_rules(outlook, asked)}
        ).sort("probability", descending=True, maintain_order=True)

    def counts(self, horizon: Duration, samples: int | None) -> pl.DataFrame:
        outlook = self._outlook(self._horizon(horizon, "--counts"))
        found, samples = expected_counts(
            outlook, self.effort._replace(samples=samples), self.executor, self.progress
        )
        sequence, label = np.divmod(np.arange(found.size), len(outlook.labels))
        names = {
            "sequence": outlook.names.gather(sequence),
            "label": pl.Series(outlook.labels).gather(label),
        }
        return pl.DataFrame({**names, **_columns(found.ravel()), "samples": samples}).sort(
            "expected", descending=True, maintain_order=True
        )

    def next_events(self) -> pl.DataFrame:
        # The calendar never stops changing, so it is followed for a year and then held.
        year = 366 * SECONDS["d"] if self.model.scale.kind == "date" else 0
        outlook = self._outlook(max(self.model.longest_lag, year) or 1.0)
        found = pl.DataFrame(_columns(next_events(outlook, self.executor)))
        waits = pl.col("median_wait", "mean_wait")
        found = found.with_columns(pl.when(waits.is_finite()).then(waits))
        return found.select(
            outlook.names.alias("sequence"),
            pl.col("label").replace_strict(dict(enumerate(outlook.labels)), default=None),
            "probability",
            self._times(found["median_wait"]).alias("time"),
            waits,
        ).sort("median_wait", nulls_last=True, maintain_order=True)

    def events(self, duration: Duration, copies: int) -> pl.DataFrame:
        """Simulated events, under the names of the columns that the model was learned from."""
        outlook = self._outlook(self._horizon(duration, "--for"))
        if len(outlook) * copies > MAX_SIMULATED:
            raise LimitError(f"At most {MAX_SIMULATED:,} sequences can be simulated at once.")
        if self._times(pl.Series([outlook.clock.units(int(outlook.goal.edges[-1]))])).has_nulls():
            raise SettingsError("--for reaches past the year 9998. Ask for a shorter time.")
        arrivals = simulate(outlook, copies, self.executor, self.progress)
        sequences = outlook.names.gather(arrivals.futures // copies)
        if copies > 1:
            sequences = sequences + "#" + pl.Series(arrivals.futures % copies + 1).cast(pl.String)
        roles = {role: name for role, name in self.model.roles.items() if name != NONE}
        label_columns = roles.get("label", "label").split(",")
        parts = [split_label(label, len(label_columns)) for label in outlook.labels]
        labels = pl.DataFrame(parts, label_columns, orient="row")[arrivals.labels]
        frame = pl.DataFrame(
            {
                roles.get("by", "sequence"): sequences,
                roles.get("time", "time"): self._times(
                    pl.Series(arrivals.ticks * outlook.clock.units(1))
                ),
                **labels.to_dict(),
            }
        )
        covariates = self.present.sequences.covariates
        for column in covariates or filter(None, roles.get("covariates", "").split(",")):
            if column not in frame.columns:
                known = covariates.get(column, {})
                cells = pl.Series(column, [known.get(name) for name in outlook.names], pl.String)
                frame = frame.with_columns(cells.gather(arrivals.futures // copies))
        if "count" in roles:
            return frame.with_columns(pl.Series(roles["count"], arrivals.sizes))
        return (
            frame[np.repeat(np.arange(len(frame)), arrivals.sizes)] if self.model.batches else frame
        )

    def _outlook(self, horizon: float) -> Outlook:
        return Outlook(self.model, self.present, until(horizon), self.model.trees, self.seed)

    def _horizon(self, given: Duration, option: str) -> float:
        horizon = self.model.scale.duration(given, option)
        if not 0 < horizon < math.inf:
            raise SettingsError(f"{option} must be longer than 0, and not inf.")
        return horizon

    def _times(self, waits: pl.Series) -> pl.Series:
        """The times that lie so many units after the present; null beyond the calendar."""
        clock, tick = self.present.sequences.clock, self.present.tick
        if clock.kind == "number":
            return waits + clock.units(tick)
        within = waits.set((waits > _YEAR_9999 - clock.units(tick)).fill_null(True), None)
        micros = (within * 1e6).ceil().cast(pl.Int64) + int(tick * 10**6 / clock.ticks_per_unit)
        return micros.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(clock.zone)


def total_counts(counts: pl.DataFrame) -> pl.DataFrame:
    """`Forecaster.counts` summed over the sequences, which are independent.

    The interval of a sum of several is approximate: it takes the sum's square root to be normal.
    """
    root = pl.col("expected").sum().sqrt()
    reach = (Z95 * pl.col("variance").sum().sqrt() / (2 * root)).fill_nan(0)
    alone = pl.len() == 1
    return (
        counts.group_by("label")
        .agg(
            pl.col("expected").sum(),
            std_error=pl.col("std_error").pow(2).sum().sqrt(),
            low=pl.when(alone)
            .then(pl.first("low"))
            .otherwise((root - reach).clip(0).pow(2).floor()),
            high=pl.when(alone).then(pl.first("high")).otherwise((root + reach).pow(2).ceil()),
        )
        .cast({"low": pl.Int64, "high": pl.Int64})
        .sort("expected", "label", descending=[True, False])
    )


def _columns(records: NDArray[np.void]) -> dict[str, NDArray[np.generic]]:
    return {name: records[name].copy() for name in records.dtype.names or ()}
