"""Which rows are kept, their ticks, and the observed period."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import InputError, SettingsError
from eventscope.events.clock import FOREVER, Clock
from eventscope.events.counts import read_counts
from eventscope.events.lattice import Lattice, fit_lattice, resolution_of
from eventscope.events.moments import units_at
from eventscope.events.options import ReadOptions
from eventscope.events.spans import Spans, read_spans
from eventscope.events.strays import at_origin, without_strays
from eventscope.events.table import Table
from eventscope.events.times import Times
from eventscope.text import counted, quoted


@dataclass(frozen=True)
class Timeline:
    """The kept rows, in the table's order. Those before `start` are kept only as history."""

    clock: Clock
    rows: NDArray[np.intp] | None  # of the table; None for all
    ticks: NDArray[np.int64]
    counts: NDArray[np.int64] | None
    start: int
    end: int
    spans: Spans | None  # in ticks
    notes: list[str]

    def kept(self, column: pl.Series) -> pl.Series:
        return column if self.rows is None else column.gather(self.rows)

    @cached_property
    def in_period(self) -> NDArray[np.intp] | slice:
        """An index of the kept rows that lists those within the period, by time."""
        if is_sorted(self.ticks):
            return slice(int(np.searchsorted(self.ticks, self.start)), None)
        return np.argsort(self.ticks)[np.count_nonzero(self.ticks < self.start) :]


def is_sorted(values: NDArray[Any]) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def build_timeline(
    table: Table, times: Times, options: ReadOptions, end_flag: str = "--end"
) -> Timeline:
    start, end = _given_period(options, times.clock, end_flag)
    notes = list(times.notes)
    spans = None if options.spans is None else read_spans(options, times.clock, notes)
    values = times.values.fill_null(0).to_numpy()
    keep = times.values.is_not_null().to_numpy().copy()

    def set_aside(unwanted: NDArray[np.bool_], why: str) -> None:
        if count := int(np.count_nonzero(unwanted & keep)):
            notes.append(f"Set aside {counted(count, 'row')} {why}.")
            keep[unwanted] = False
        if not keep.any():
            raise InputError(f"{table.name} has only rows {why}. Change that option, or the file.")

    counts = None if options.count is None else read_counts(table, options.count)
    if counts is not None:
        set_aside(counts == 0, f"with no events in the --count column {quoted(str(options.count))}")
    if start is None and times.clock.kind == "date":
        unknown = np.zeros(len(keep), bool)
        unknown[keep] = at_origin(values[keep], int(times.clock.ticks_per_unit))
        if unknown.any():
            origin = times.clock.written(int(values[unknown].max()))
            set_aside(unknown, f"dated {origin}, which stands for no time; --start would keep them")
    if end is not None:
        last = math.floor(end) if values.dtype.kind == "i" else float(end)
        set_aside(values > last, f"after {end_flag} {options.end}")
    elif start is None and spans is None:
        present = values if keep.all() else values[keep]
        first, last = without_strays(present if is_sorted(present) else np.sort(present))
        period = " to ".join(times.clock.written(time.item()) for time in np.array([first, last]))
        set_aside(
            (values < first) | (values > last),
            f"as strays, far outside the period of the rest ({period}); "
            "--start or --end would keep them",
        )
    rows = None if keep.all() else np.flatnonzero(keep)
    if rows is not None:
        values, counts = values[rows], None if counts is None else counts[rows]

    clock, ticks, spans, (first_tick, last_tick) = _on_ticks(
        table, times.clock, values, spans, (start, end)
    )
    if start is not None and (early := int(np.count_nonzero(ticks < first_tick))):
        if early == len(ticks) and end is None and spans is None:
            raise SettingsError(
                f"--start {options.start} is after the last event of {table.name}, at "
                f"{clock.written(int(ticks.max()))}. Give an earlier one."
            )
        notes.append(
            f"Set aside {counted(early, 'row')} before --start {options.start}, "
            "except as the history of later events."
        )
    return Timeline(clock, rows, ticks, counts, first_tick, last_tick, spans, notes)


def _given_period(
    options: ReadOptions, clock: Clock, end_flag: str
) -> tuple[Fraction | None, Fraction | None]:
    """`--start` and `--end`, in the terms of the values of `Times`."""
    start, end = (
        None if when is None else units_at(when, option, clock) * clock.ticks_per_unit
        for when, option in ((options.start, "--start"), (options.end, end_flag))
    )
    if start is not None and end is not None and end <= start:
        raise SettingsError(f"{end_flag} {options.end} must be later than --start {options.start}.")
    return start, end


def _on_ticks(
    table: Table,
    clock: Clock,
    values: NDArray[Any],
    spans: Spans | None,
    given: tuple[Fraction | None, Fraction | None],
) -> tuple[Clock, NDArray[np.int64], Spans | None, tuple[int, int]]:
    """The clock, and on it the events, the spans and the period."""
    arrays = [values] if spans is None else [values, spans.starts, spans.ends]
    extremes = [Fraction(str(pick(array))) for array in arrays for pick in (np.min, np.max)]
    extremes += [bound for bound in given if bound is not None]
    largest = max(map(abs, extremes))
    if max(largest, max(extremes) - min(extremes)) >= FOREVER:
        raise InputError(
            f"{table.name}: times from {float(min(extremes)):.6g} to {float(max(extremes)):.6g} "
            "are too large or too far apart to count exactly (the limit is 2^62). Subtract a "
            "common start from them, use a coarser unit, or narrow the period."
        )
    lattice, ticks = Lattice(Fraction(1)), values
    if clock.kind == "number":
        lattice = fit_lattice(values, largest)
        clock, ticks = replace(clock, ticks_per_unit=lattice.ticks_per_unit), lattice.ticks(values)
    first, last = int(ticks.min()), int(ticks.max())
    if spans is not None:
        unsnapped = Lattice(lattice.ticks_per_unit)
        spans = Spans(spans.names, unsnapped.ticks(spans.starts), unsnapped.ticks(spans.ends))
        first, last = min(first, int(spans.starts.min())), max(last, int(spans.ends.max()))
    start, end = (
        default if bound is None else round(bound * lattice.ticks_per_unit)
        for bound, default in zip(given, (first, last), strict=True)
    )
    return replace(clock, resolution=resolution_of(ticks)), ticks, spans, (start, end)
