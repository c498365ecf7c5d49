"""Each sequence's past, cut down to what a model's tests can still see."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.frozen import TICK, WEIGHT
from eventscope.events.saved import Record, Saved, column_record
from eventscope.pcim.model import FEATURE_COUNTS, Model, window

MOST_SEQUENCES, MOST_ROWS = 100_000, 1_000_000
KNOWN = "known"  # the tick from which a row counts: its own, unless it came later than that

_LAST = 2  # events of a label that the tests of the last events can ask about


class History:
    def __init__(self, columns: Sequence[str], by: str | None, labels: Sequence[str]) -> None:
        """`by` and `labels` are among the `columns`, which are held as text and go by number."""
        self.columns = list(columns)
        self.by = None if by is None else str(self.columns.index(by))
        self.labels = [str(self.columns.index(name)) for name in labels]
        self._texts = [str(number) for number in range(len(columns))]
        schema = dict.fromkeys((TICK, KNOWN, WEIGHT), pl.Int64)
        self.rows = pl.DataFrame(schema=schema | dict.fromkeys(self._texts, pl.String))

    def add(
        self,
        cells: pl.DataFrame,
        ticks: pl.Series,
        known: NDArray[np.int64],
        weights: pl.Series | None,
    ) -> None:
        numbers = {TICK: ticks, KNOWN: known, WEIGHT: np.ones(len(ticks), np.int64)}
        numbers |= {} if weights is None else {WEIGHT: weights}
        texts = {str(n): cells[name].fill_null("") for n, name in enumerate(self.columns)}
        rows = pl.DataFrame(numbers | texts)
        rows = rows if self.by is None else rows.filter(rows[self.by] != "")
        self.rows = pl.concat([self.rows, rows], rechunk=self.rows.n_chunks() > 64)

    def cells(self, rows: pl.DataFrame, column: str) -> pl.Series:
        return rows[str(self.columns.index(column))]

    def prune(self, now: int, lag: int, model: Model) -> bool:
        """Past the longest `lag`, only a few events matter. Returns whether a cap was met."""
        coming = self.rows[KNOWN] >= now
        past = self.rows.filter(~coming).sort(TICK, *self._texts, KNOWN, WEIGHT, descending=True)
        rank = pl.col(TICK).rank("dense", descending=True)
        own = [] if self.by is None else [self.by]
        rank = rank.over(*own, *self.labels) if own or self.labels else rank
        past = past.filter((pl.col(TICK) >= now - lag) | (rank <= _counted(model)))
        size = len(past)
        if self.by is not None and past[self.by].n_unique() > MOST_SEQUENCES:
            latest = past[self.by].unique(maintain_order=True).head(MOST_SEQUENCES)
            past = past.filter(pl.col(self.by).is_in(latest.implode()))
        past = past.head(MOST_ROWS)
        self.rows = pl.concat([past.reverse(), self.rows.filter(coming)], rechunk=True)
        return len(past) < size

    def record(self) -> Record:
        rows = self.rows
        return {
            "ticks": rows[TICK].to_numpy(),
            "known": rows[KNOWN].to_numpy(),
            "weights": rows[WEIGHT].to_numpy(),
            "columns": [{"cells": column_record(rows[name])} for name in self._texts],
        }

    def restore(self, saved: Saved) -> None:
        ticks = saved.array("ticks", np.int64)
        known, weights = (saved.array(name, np.int64, ticks.shape) for name in ("known", "weights"))
        cells = (one.column("cells", len(ticks)) for one in saved.parts("columns"))
        texts = dict(zip(self._texts, cells, strict=True))
        self.rows = pl.DataFrame({TICK: ticks, KNOWN: known, WEIGHT: weights, **texts})


def _counted(model: Model) -> int:
    """How many events of one label, however old, can make a difference."""
    windows = (window(test) for label in model.trees for test in model.tests(label))
    counts = [least for _, far, least in windows if far == math.inf]
    features = (each for own in model.features.values() for each in own)
    counts += [FEATURE_COUNTS[-1] for each in features if each.far == math.inf]
    return max([_LAST, *counts])
