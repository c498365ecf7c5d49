"""The rows of `Events`, once their times are known."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.annotation import Annotator
from eventscope.events.cells import as_text, is_text
from eventscope.events.flow import Flow
from eventscope.events.options import ReadOptions
from eventscope.events.sequences import BuiltSequences, build_sequences
from eventscope.events.stream import build_stream
from eventscope.events.survey import LoadedSurvey, Survey
from eventscope.events.table import Table
from eventscope.events.timeline import Extent, build_timeline
from eventscope.events.times import Times, read_times


class Body(Protocol):
    def __init__(self, table: Table, times: Times, options: ReadOptions, end_flag: str) -> None: ...

    @staticmethod
    def read_times(table: Table, columns: tuple[str, ...], options: ReadOptions) -> Times: ...

    @property
    def extent(self) -> Extent: ...

    @property
    def survey(self) -> Survey: ...

    def sequences(self, options: ReadOptions, annotator: Annotator | None) -> BuiltSequences: ...

    def flow(self, options: ReadOptions) -> tuple[Flow, list[str]]: ...

    def rows(self, origins: NDArray[np.int64] | None) -> pl.DataFrame:
        """Those of a flow's `origins`, or else all of the period's, in order of time."""


class LoadedBody:
    def __init__(self, table: Table, times: Times, options: ReadOptions, end_flag: str) -> None:
        timeline = build_timeline(table, times, options, end_flag)
        self._table, self.extent, self.survey = table, timeline, LoadedSurvey(table, timeline)

    @staticmethod
    def read_times(table: Table, columns: tuple[str, ...], options: ReadOptions) -> Times:
        return read_times(table, columns, options)

    def sequences(self, options: ReadOptions, annotator: Annotator | None) -> BuiltSequences:
        return build_sequences(self._table, self.extent, options, annotator)

    def flow(self, options: ReadOptions) -> tuple[Flow, list[str]]:
        stream, notes = build_stream(self._table, self.extent, options)
        return Flow.of(stream), notes

    def rows(self, origins: NDArray[np.int64] | None) -> pl.DataFrame:
        table, timeline = self._table, self.extent
        kept = np.arange(table.height) if timeline.rows is None else timeline.rows
        rows = kept[timeline.in_period][slice(None) if origins is None else origins]
        return as_frame(table.column(name)[rows] for name in table.names)


def body_for(table: Table) -> type[Body]:
    if not table.in_blocks:
        return LoadedBody
    from eventscope.events.large.body import LargeBody

    return LargeBody


def as_frame(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([as_text(column) if is_text(column) else column for column in columns])
