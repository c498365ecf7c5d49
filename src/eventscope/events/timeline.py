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
from eventscope.events.counts import least_count, read_counts
from eventscope.events.lattice import Lattice, common_step, fit_lattice
from eventscope.events.moments import units_at
from eventscope.events.options import ReadOptions
from eventscope.events.spans import Spans, read_spans
from eventscope.events.store import Store
from eventscope.events.strays import at_origin, without_strays
from eventscope.events.table import Table
from eventscope.events.times import Times
from eventscope.text import counted, quoted


@dataclass(frozen=True)
class Extent:
    """The observed period and its clock. Kept rows before `start` are kept only as history."""

    clock: Clock
    start: int
    end: int
    spans: Spans | None  # in ticks
    notes: list[str]
    lattice: Lattice | None  # of a clock of plain numbers
    bounds: tuple[Any, Any]  # the least and the greatest time that is kept, as it was read
    early: int  # kept rows before the period
    inside: int  # and within it

    def on_clock(self, values: NDArray[Any]) -> NDArray[np.int64]:
        return _ticks(self.lattice, values)


@dataclass(frozen=True)
class Timeline(Extent):
    """The kept rows, in the table's order."""

    rows: NDArray[np.intp] | None  # of the table; None for all
    ticks: NDArray[np.int64]
    counts: NDArray[np.int64] | None
    known_sorted: bool = False

    def kept(self, column: pl.Series) -> pl.Series:
        return column if self.rows is None else column.gather(self.rows)

    @cached_property
    def in_period(self) -> NDArray[np.intp] | slice:
        """An index of the kept rows that lists those within the period, by time."""
        if self.known_sorted or is_sorted(self.ticks):
            return slice(int(np.searchsorted(self.ticks, self.start)), None)
        return stable_order(self.ticks)[np.count_nonzero(self.ticks < self.start) :]

    @cached_property
    def period_ticks(self) -> NDArray[np.int64]:
        """Those of `in_period`."""
        return self.ticks[self.in_period]


def is_sorted(values: NDArray[Any]) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def stable_order(keys: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
    """As a stable argsort, in a sixth of the time.

    With the row in a key's low bits a plain sort is stable, and that uses SIMD.
    """
    if not len(keys):
        return np.zeros(0, np.int64)
    low, row_bits = keys.min(), len(keys).bit_length()
    spare_bits = 64 - row_bits - (int(keys.max()) - int(low)).bit_length()
    packed = np.subtract(keys, low, dtype=np.uint64, casting="unsafe")
    if spare_bits < 0:
        packed >>= -spare_bits
    packed <<= row_bits
    packed |= np.arange(len(keys), dtype=np.min_scalar_type(len(keys)))
    packed.sort()
    packed &= (1 << row_bits) - 1
    rows: NDArray[np.int64] = packed.view(np.int64)
    if spare_bits < 0 and not is_sorted(nearly := keys.take(rows)):
        return rows.take(nearly.argsort(kind="stable"))  # quick where few are out of place
    return rows


def build_timeline(
    table: Table, times: Times, options: ReadOptions, end_flag: str = "--end"
) -> Timeline:
    column = times.values
    values = (column.fill_null(0) if column.has_nulls() else column).to_numpy()
    known = column.is_not_null().to_numpy() if column.has_nulls() else np.ones(len(values), bool)
    counts = None if options.count is None else read_counts(table, options.count)
    least = least_count(options.attrs)
    counted_rows = known if counts is None else known & (counts >= least)
    present = values if counted_rows.all() else values[counted_rows]
    in_order = is_sorted(present)
    ordered = Store.of(present if in_order else np.sort(present))
    empty = int(np.count_nonzero(known)) - len(present)
    extent, kept = find_extent(table.name, times, ordered, empty, options, end_flag)
    if len(kept) < len(values):
        return replace(on_timeline(extent, values, counted_rows, counts), known_sorted=in_order)
    ticks = extent.on_clock(values)
    return Timeline(**vars(extent), rows=None, ticks=ticks, counts=counts, known_sorted=in_order)


def on_timeline(
    extent: Extent,
    values: NDArray[Any],
    usable: NDArray[np.bool_],
    counts: NDArray[np.int64] | None,
) -> Timeline:
    keep = usable & (values >= extent.bounds[0]) & (values <= extent.bounds[1])
    rows = None if keep.all() else np.flatnonzero(keep)
    if rows is not None:
        values, counts = values[rows], None if counts is None else counts[rows]
    return Timeline(**vars(extent), rows=rows, ticks=extent.on_clock(values), counts=counts)


class ZeroCountsError(InputError):
    """Every row counts no events."""


def find_extent(
    source: str, times: Times, ordered: Store, empty: int, options: ReadOptions, end_flag: str
) -> tuple[Extent, Store]:
    """And the times that are kept. `ordered` has all, but for `empty` rows with a count of 0."""
    given = start, end = _given_period(options, times.clock, end_flag)
    notes = list(times.notes)
    spans = None if options.spans is None else read_spans(options, times.clock, notes)

    def keep(kept: Store, rows: int, why: str, fault: type[InputError] = InputError) -> Store:
        if rows > len(kept):
            notes.append(f"Set aside {counted(rows - len(kept), 'row')} {why}.")
        if not len(kept):
            raise fault(f"{source} has only rows {why}. Change that option, or the file.")
        return kept

    why = f"with no events in the --count column {quoted(str(options.count))}"
    ordered = keep(ordered, len(ordered) + empty, why, ZeroCountsError)
    is_dated = start is None and times.clock.kind == "date"
    if is_dated and (unknown := at_origin(ordered, int(times.clock.ticks_per_unit))):
        origin = times.clock.written(int(ordered.at(unknown - 1)))
        why = f"dated {origin}, which stands for no time; --start would keep them"
        ordered = keep(ordered[unknown:], len(ordered), why)
    if end is not None:
        is_whole = ordered.at(0).dtype.kind == "i"
        last = min(max(math.floor(end), -(2**63)), 2**63 - 1) if is_whole else float(end)
        kept = ordered[: ordered.rank(last, "right")]
        ordered = keep(kept, len(ordered), f"after {end_flag} {options.end}")
    elif start is None and spans is None:
        first, last = without_strays(ordered)
        if (first, last) != (ordered.at(0), ordered.at(-1)):
            period = " to ".join(times.clock.written(t.item()) for t in np.array([first, last]))
            ordered = keep(
                ordered[ordered.rank(first) : ordered.rank(last, "right")],
                len(ordered),
                f"as strays, far outside the period of the rest ({period}); "
                "--start or --end would keep them",
            )

    extent = _on_ticks(source, times.clock, ordered, spans, given)
    if extent.early:
        if not extent.inside and end is None and spans is None:
            latest = int(extent.on_clock(np.array(extent.bounds))[1])
            raise SettingsError(
                f"--start {options.start} is after the last event of {source}, at "
                f"{extent.clock.written(latest)}. Give an earlier one."
            )
        notes.append(
            f"Set aside {counted(extent.early, 'row')} before --start {options.start}, "
            "except as the history of later events."
        )
    return replace(extent, notes=notes), ordered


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
    source: str,
    clock: Clock,
    values: Store,
    spans: Spans | None,
    given: tuple[Fraction | None, Fraction | None],
) -> Extent:
    bounds = np.array([values.at(0), values.at(-1)])
    arrays = [bounds] if spans is None else [bounds, spans.starts, spans.ends]
    extremes = [Fraction(str(pick(array))) for array in arrays for pick in (np.min, np.max)]
    extremes += [bound for bound in given if bound is not None]
    largest = max(map(abs, extremes))
    if max(largest, max(extremes) - min(extremes)) >= FOREVER:
        raise InputError(
            f"{source}: times from {float(min(extremes)):.6g} to {float(max(extremes)):.6g} "
            "are too large or too far apart to count exactly (the limit is 2^62). Subtract a "
            "common start from them, use a coarser unit, or narrow the period."
        )
    lattice = fit_lattice(values, largest) if clock.kind == "number" else None
    scale = Fraction(1) if lattice is None else lattice.ticks_per_unit
    if lattice is not None:
        clock = replace(clock, ticks_per_unit=scale)
    origin, _ = first, last = _ticks(lattice, bounds).tolist()
    if spans is not None:
        unsnapped = Lattice(scale)
        spans = Spans(spans.names, unsnapped.ticks(spans.starts), unsnapped.ticks(spans.ends))
        first, last = min(first, int(spans.starts.min())), max(last, int(spans.ends.max()))
    start, end = (
        default if bound is None else round(bound * scale)
        for bound, default in zip(given, (first, last), strict=True)
    )

    def measure(own: NDArray[Any]) -> tuple[int, int]:
        ticks = _ticks(lattice, own)
        return common_step(ticks, origin), int(ticks.searchsorted(start))

    steps, early = zip(*values.map(measure), strict=True)
    clock = replace(clock, resolution=math.gcd(*steps) or 1)
    inside = len(values) - sum(early)
    return Extent(clock, start, end, spans, [], lattice, tuple(bounds), sum(early), inside)


def _ticks(lattice: Lattice | None, values: NDArray[Any]) -> NDArray[np.int64]:
    return values if lattice is None else lattice.ticks(values)
