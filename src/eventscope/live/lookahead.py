"""Forecasts from a history's rows, made only as exact as a threshold needs.

A monitor asks many times a window, so the rows go straight to the sampler, and are not read anew.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.cubescope.labelling import likeliest
from eventscope.events.cells import as_numbers, encode, encode_sorted
from eventscope.events.clock import Clock
from eventscope.events.frozen import TICK, WEIGHT
from eventscope.events.observed import Arrivals
from eventscope.events.sequences import encode_labels, encode_owners, in_order
from eventscope.events.surroundings import by_name, first_cells
from eventscope.events.views import Category, Quantity, Sequences, Stream
from eventscope.forecast.effort import Effort
from eventscope.forecast.outlook import Outlook
from eventscope.forecast.present import Present
from eventscope.forecast.probability import probabilities
from eventscope.forecast.query import Query, episodes
from eventscope.live.history import History
from eventscope.pcim.model import Model
from eventscope.progress import silent
from eventscope.workers import Executor

_FEW, _SOME, _MOST = 24, 120, 480  # samples
_HITS = 3  # that a round should have at the threshold
_CROWD = 50  # sequences, below which the round of `_FEW` saves less than it costs
_CAUTION = 1.5  # widens the 95% interval


@dataclass(frozen=True)
class Lookahead:
    model: Model
    query: Query
    threshold: float
    history: History
    clock: Clock
    ties: str
    covariates: dict[str, str]  # by the model's name for each, its column
    attributes: Sequence[str]  # the columns of the model's components
    decimal_comma: bool
    seed: int
    executor: Executor

    def forecasts(self, rows: pl.DataFrame, at: int, above: set[str]) -> pl.DataFrame:
        """Plain samples settle most sequences. Those in doubt, or newly above, get the best."""
        chance, threshold, settled = pl.col("probability"), self.threshold, []
        low, high = (chance + _CAUTION * (pl.col(edge) - chance) for edge in ("low", "high"))
        is_new = ~pl.col("sequence").is_in(above)
        may_pass = (high >= threshold) & (high > low)
        sequences = self._sequences(rows, at)
        least = max(round(_HITS / threshold), _FEW if len(sequences.starts) > _CROWD else _SOME)
        for samples in sorted({min(max(size, least), _MOST) for size in (_FEW, _SOME, _MOST)}):
            settled.append(found := self._sample(sequences, at, samples))
            # One that has warned needs no exact figure, only to be seen when it comes down.
            in_doubt = is_new | (low <= threshold) if samples < _SOME else is_new
            if samples == _MOST or not len(doubts := found.filter(may_pass & in_doubt)):
                break
            sequences = self._sequences(self.only(rows, set(doubts["sequence"])), at)
        return pl.concat(settled).unique("sequence", keep="last") if settled[1:] else found

    def only(self, rows: pl.DataFrame, sequences: set[str]) -> pl.DataFrame:
        """Linked sequences need each other's histories, so then none is left out."""
        by = self.history.by
        return rows if by is None or self.model.links else rows.filter(pl.col(by).is_in(sequences))

    def _sample(self, sequences: Sequences, at: int, samples: int) -> pl.DataFrame:
        asked = list(dict.fromkeys(str(episode.label) for episode in episodes(self.query)))
        outlook = Outlook(self.model, Present(sequences, at), self.query, asked, self.seed)
        # `auto` rehearses a rare goal at length, which is wasted on one far below the threshold.
        method = "auto" if samples == _MOST else "forward"
        found = probabilities(outlook, method, Effort(samples), self.executor, silent)
        return pl.DataFrame({"sequence": outlook.names, **found._asdict()})

    def _sequences(self, rows: pl.DataFrame, at: int) -> Sequences:
        history, ticks = self.history, rows[TICK].to_numpy()
        owners, names = encode_owners([rows[history.by]] if history.by else [], len(rows), None)
        labels, label_names = self._labels(rows)
        covariates = {
            name: by_name(first_cells(owners, ticks, history.cells(rows, column)), names)
            for name, column in self.covariates.items()
        }
        own = in_order(Arrivals(owners, ticks, labels, rows[WEIGHT].to_numpy()), self.ties)
        offsets = own.runs()
        starts, ends = np.full(len(names), ticks.min()), np.full(len(names), at)
        arrivals = (np.array(own.ticks), own.labels, np.array(own.sizes), offsets, offsets[:-1])
        return Sequences(
            self.clock, label_names.to_list(), names, *arrivals, starts, ends, covariates
        )

    def _labels(self, rows: pl.DataFrame) -> tuple[NDArray[np.int32], pl.Series]:
        if (components := self.model.components) is None:
            return encode_labels([rows[name] for name in self.history.labels], len(rows))
        attributes: list[Category | Quantity] = []
        for tally, column in zip(components.tallies, self.attributes, strict=True):
            cells = self.history.cells(rows, column)
            if tally.quantity:
                amounts = as_numbers(cells, self.decimal_comma).cast(pl.Float64).fill_null(np.nan)
                attributes.append(Quantity(column, amounts.to_numpy()))
            else:
                attributes.append(Category(column, *encode(cells)))
        stream = Stream(self.clock, rows[TICK].to_numpy(), attributes, None, None, None)
        ranks, names = encode_sorted(pl.Series(components.names))
        return ranks[likeliest(components.tallies, stream)], names
