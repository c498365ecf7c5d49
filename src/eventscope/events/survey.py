"""What the guesses of roles look at: a sample that the order of the rows cannot change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.cells import as_text
from eventscope.events.table import Table
from eventscope.events.timeline import Timeline, stable_order

SAMPLE = 20_000


class Sample(NamedTuple):
    cells: dict[str, pl.Series]
    ticks: NDArray[np.int64]


class Survey(Protocol):
    def sample(self, columns: Sequence[str]) -> Sample:
        """Kept rows at fixed ranks in time. Rows that share a tick are ranked by their content."""

    def is_constant(self, column: str) -> bool: ...

    def moments_per_value(self, column: str) -> float:
        """At how many different times a value occurs, on average."""


@dataclass(frozen=True)
class LoadedSurvey:
    table: Table
    timeline: Timeline

    def sample(self, columns: Sequence[str]) -> Sample:
        kept = self._sampled(columns)
        return Sample(
            {name: self._cells(name, kept) for name in columns}, self.timeline.ticks[kept]
        )

    def is_constant(self, column: str) -> bool:
        return self.timeline.kept(self.table.column(column)).n_unique() == 1

    def moments_per_value(self, column: str) -> float:
        cells = self.timeline.kept(self.table.column(column))
        pairs = pl.DataFrame({"value": cells, "tick": self.timeline.ticks}).drop_nulls()
        return pairs.n_unique() / max(pairs["value"].n_unique(), 1)

    def _cells(self, column: str, kept: NDArray[np.intp]) -> pl.Series:
        rows = self.timeline.rows
        return self.table.column(column).gather(kept if rows is None else rows[kept])

    def _sampled(self, columns: Sequence[str]) -> NDArray[np.intp]:
        rows, ticks = self.timeline.in_period, self.timeline.period_ticks
        if not len(ticks):
            rows = stable_order(self.timeline.ticks)
            ticks = self.timeline.ticks[rows]

        def rows_at(ranks: NDArray[np.intp]) -> NDArray[np.intp]:
            return ranks + int(rows.start) if isinstance(rows, slice) else rows[ranks]

        ranks = sampled_ranks(len(ticks))
        if len(ranks) == len(ticks):
            return rows_at(ranks)
        own = ticks[ranks]
        is_tied = (ticks[np.maximum(ranks - 1, 0)] == own) | (
            ticks.take(ranks + 1, mode="clip") == own
        )
        moments = np.unique(own[is_tied], return_index=True)[0]  # sorts, which beats hashing
        if len(moments):
            lows, highs = (ticks.searchsorted(moments, side) for side in ("left", "right"))
            sizes = highs - lows
            tied = np.repeat(lows - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
            content = contents((self._cells(name, rows_at(tied)) for name in columns), len(tied))
            tie = np.repeat(np.arange(len(lows), dtype=np.uint64), sizes)
            by_content = tied[np.argsort(tie << np.uint64(48) | content)]
            ranks[is_tied] = by_content[tied.searchsorted(ranks[is_tied])]
        return rows_at(ranks)


def sampled_ranks(rows: int, most: int | None = None) -> NDArray[np.int64]:
    """One from each equal stretch, and not its first, lest a cycle in the rows alias."""
    count = min(most or SAMPLE, rows)
    edges = np.arange(count + 1) * rows // count
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def contents(columns: Iterable[pl.Series], rows: int) -> NDArray[np.uint64]:
    """A hash of each row, in 48 bits."""
    content = np.zeros(rows, np.uint64)
    for cells in columns:
        content += as_text(cells).fill_null("").hash().to_numpy()
        content *= np.uint64(0x9E3779B97F4A7C15)
    return content >> np.uint64(16)
