"""What the guesses of roles need to know of a large table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.large.dated import Dated, Opened
from eventscope.events.large.dictionary import cells_of, distinct, unique_rows
from eventscope.events.store import records_of
from eventscope.events.survey import Sample, contents, sampled_ranks
from eventscope.workers import Records


@dataclass(frozen=True)
class LargeSurvey:
    dated: Dated

    def sample(self, columns: Sequence[str]) -> Sample:
        extent = self.dated.extent
        ordered = self.dated.ordered[extent.early :] or self.dated.ordered
        ranks = sampled_ranks(len(ordered))
        ticks = extent.on_clock(ordered.gather(ranks))
        wanted, is_all = np.unique(ticks), len(ranks) == len(ordered)

        def at_wanted(block: Opened) -> tuple[None, Records]:
            own = block.timeline.ticks
            rows = np.flatnonzero(wanted.take(wanted.searchsorted(own), mode="clip") == own)
            cells = (block.cells(column)[rows] for column in columns)
            content = np.zeros(len(rows), np.uint64) if is_all else contents(cells, len(rows))
            return None, records_of(ticks=own[rows], content=content, origins=block.origins[rows])

        def by_content(records: Records) -> tuple[None, Records]:
            return None, records["origins"][np.lexsort((records["content"], records["ticks"]))]

        _, tied = self.dated.sorted_by("ticks", at_wanted)
        befores = ordered.map(lambda own: extent.on_clock(own).searchsorted(ticks))
        firsts = sum(tied.map(lambda own: own["ticks"].searchsorted(ticks)))
        rows = tied.rebuilt(by_content)[1].gather(firsts + ranks - sum(befores))
        some = self.dated.table.some(rows)
        return Sample({column: some.column(column) for column in columns}, ticks)

    def is_constant(self, column: str) -> bool:
        firsts = self.dated.map(lambda block: [unique_rows(cells_of(block, [column])).head(2)])
        return len(distinct(firsts)[0]) == 1

    def moments_per_value(self, column: str) -> float:
        def pairs(block: Opened) -> tuple[None, Records]:
            cells = cells_of(block, [column]).to_series()
            records = records_of(value=cells.hash().to_numpy(), tick=block.timeline.ticks)
            return None, records[cells.is_not_null().to_numpy()]

        def count(records: Records) -> NDArray[np.int64]:
            frame = pl.DataFrame({name: records[name].copy() for name in ("value", "tick")})
            return np.array([frame.n_unique(), frame["value"].n_unique()])

        moments, values = np.sum(list(self.dated.sorted_by("value", pairs)[1].map(count)), axis=0)
        return float(moments / max(values, 1))
