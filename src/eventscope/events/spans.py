"""The `--spans` table: each sequence's own period."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import polars as pl
from numpy.typing import NDArray

from eventscope.events.cells import as_text
from eventscope.events.clock import Clock
from eventscope.events.dates import may_be_serial
from eventscope.events.options import EXCEL, NONE, ReadOptions
from eventscope.events.sources import open_table
from eventscope.events.table import Table
from eventscope.events.times import read_times


@dataclass(frozen=True)
class Spans:
    names: pl.Series
    starts: NDArray[Any]
    ends: NDArray[Any]


def read_spans(options: ReadOptions, clock: Clock, notes: list[str]) -> Spans:
    """The spans, in the terms of the events' `Times`."""
    table = open_table(options.spans, options.encoding)
    notes += table.notes
    name, start, end = (table.require(name, "--spans") for name in ("sequence", "start", "end"))
    names = as_text(table.column(name)).fill_null("")
    for row in (names == "").arg_true().head(1):
        raise table.fault(names, row, "names no sequence. Fill it in, or remove the row.")
    for row in (~names.is_first_distinct()).arg_true().head(1):
        raise table.fault(names, row, "is listed twice. Give each sequence one span.")
    if options.epoch != EXCEL:
        options = replace(options, epoch=NONE if clock.kind == "number" else clock.epoch)
    starts, ends = (_bounds(table, column, options, clock, notes) for column in (start, end))
    for row in (ends < starts).arg_true().head(1):
        raise table.fault(table.column(end), row, "is before the span's start. Swap the two.")
    return Spans(names, starts.to_numpy(), ends.to_numpy())


def _bounds(
    table: Table, column: str, options: ReadOptions, clock: Clock, notes: list[str]
) -> pl.Series:
    times = read_times(table, (column,), options)
    if times.clock.kind != clock.kind == "date" and may_be_serial(times.values):
        times = read_times(table, (column,), replace(options, epoch=EXCEL))
    notes += [f"--spans: {note}" for note in times.notes]
    unfit = times.values.is_null() | (times.clock.kind != clock.kind)
    for row in unfit.arg_true().head(1):
        complaint = f"is not a {clock.kind}, as the times of the events are. Write it as one."
        raise table.fault(table.column(column), row, complaint)
    ratio = Fraction(clock.ticks_per_unit, times.clock.ticks_per_unit)
    return times.values if ratio == 1 else times.values * ratio.numerator // ratio.denominator
