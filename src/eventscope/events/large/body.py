"""The rows of `Events`, where they are not in memory."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.annotation import Annotator
from eventscope.events.body import as_frame
from eventscope.events.flow import Flow
from eventscope.events.large.dated import Dated
from eventscope.events.large.sequences import store_sequences
from eventscope.events.large.stream import store_stream
from eventscope.events.large.survey import LargeSurvey
from eventscope.events.large.table import LargeTable
from eventscope.events.large.times import StoredTimes, read_large_times
from eventscope.events.options import ReadOptions
from eventscope.events.sequences import BuiltSequences
from eventscope.events.table import Table
from eventscope.events.times import Times


class LargeBody:
    def __init__(self, table: Table, times: Times, options: ReadOptions, end_flag: str) -> None:
        assert isinstance(table, LargeTable)
        assert isinstance(times, StoredTimes)
        dated = Dated.of(table, times, options, end_flag)
        self._dated, self.extent, self.survey = dated, dated.extent, LargeSurvey(dated)

    @staticmethod
    def read_times(table: Table, columns: tuple[str, ...], options: ReadOptions) -> Times:
        assert isinstance(table, LargeTable)
        return read_large_times(table, columns, options)

    def sequences(self, options: ReadOptions, annotator: Annotator | None) -> BuiltSequences:
        assert annotator is None, "an annotator takes the whole table"
        return store_sequences(self._dated, options)

    def flow(self, options: ReadOptions) -> tuple[Flow, list[str]]:
        return store_stream(self._dated, options)

    def rows(self, origins: NDArray[np.int64] | None) -> pl.DataFrame:
        table = self._dated.table
        some = table.some(self.flow(ReadOptions())[0].origins() if origins is None else origins)
        return as_frame(map(some.column, table.names))
