"""Blocks with their times: the period that they span, and which of their rows are kept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.counts import check_total, least_count, read_counts
from eventscope.events.large.sorting import sorted_by
from eventscope.events.large.table import Block, LargeTable
from eventscope.events.large.times import StoredTimes
from eventscope.events.options import ReadOptions
from eventscope.events.store import Result, Store
from eventscope.events.table import Table
from eventscope.events.timeline import Extent, Timeline, find_extent, on_timeline
from eventscope.workers import Kept, Records

Job = tuple[Block, Kept]


class Opened(NamedTuple):
    """A block as the readers of small tables take it."""

    first: int
    table: Table
    timeline: Timeline

    def cells(self, column: str) -> pl.Series:
        return self.timeline.kept(self.table.column(column))

    @property
    def origins(self) -> NDArray[np.int64]:
        """The kept rows, in the whole table."""
        rows = self.timeline.rows
        return self.first + (np.arange(self.table.height) if rows is None else rows)


@dataclass(frozen=True)
class Dated:
    table: LargeTable
    jobs: list[Job]
    count: str | None
    least: int  # the count of a row that is kept
    extent: Extent
    ordered: Store  # the kept rows' values, which `extent.on_clock` puts on the clock

    @classmethod
    def of(
        cls, table: LargeTable, times: StoredTimes, options: ReadOptions, end_flag: str
    ) -> "Dated":
        count, least = options.count, least_count(options.attrs)

        def present(job: Job) -> tuple[tuple[int, float], Records]:
            records = job[1].load()
            known = records["known"]
            if count is None:
                return (0, 0), records["values"][known]
            counts = read_counts(job[0].table(), count)
            empty = int(np.count_nonzero(known & (counts < least)))
            events = counts.sum(dtype=np.float64, where=counts > 0)
            return (empty, events), records["values"][known & (counts >= least)]

        jobs = list(zip(table.blocks, times.blocks.pieces, strict=True))
        tallies, ordered = sorted_by(None, table.executor, present, jobs)
        check_total(sum(events for _, events in tallies), str(count))
        empty = sum(empty for empty, _ in tallies)
        extent, ordered = find_extent(table.name, times, ordered, empty, options, end_flag)
        return cls(table, jobs, count, least, extent, ordered)

    def map(self, function: Callable[[Opened], Result]) -> Iterator[Result]:
        return self.table.executor.map(self._opening(function), self.jobs)

    def sorted_by(
        self, field: str, make: Callable[[Opened], tuple[Result, Records]]
    ) -> tuple[list[Result], Store]:
        return sorted_by(field, self.table.executor, self._opening(make), self.jobs)

    def _opening(self, function: Callable[[Opened], Result]) -> Callable[[Job], Result]:
        extent, count, least = self.extent, self.count, self.least

        def on_block(job: Job) -> Result:
            table, records = job[0].table(), job[1].load()
            counts = None if count is None else read_counts(table, count)
            usable = records["known"] if counts is None else records["known"] & (counts >= least)
            timeline = on_timeline(extent, records["values"].copy(), usable, counts)
            return function(Opened(job[0].first, table, timeline))

        return on_block
