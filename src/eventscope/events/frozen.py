"""Roles and a clock that the first rows settle, and that every further block is then read with.

    layout, body = Layout.of(head, name)
    first = layout.cells(head[body:])
    reader = FrozenReader.of(first_events(first, layout, name, given), first, layout)
    rows, faults = reader.read(layout.cells(block, reader.columns))
    stream = reader.stream(rows)

What becomes of a row does not depend on which others share its block.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from eventscope.errors import InputError, SettingsError
from eventscope.events.blocks import Cells, Faults, Layout
from eventscope.events.cells import as_numbers, encode, is_missing
from eventscope.events.clock import FOREVER, Clock
from eventscope.events.counts import least_count
from eventscope.events.dates import AmbiguousOrder, Dates, VagueZone, parse_dates
from eventscope.events.delimited import uses_decimal_comma
from eventscope.events.events import Events
from eventscope.events.limits import MAX_COUNTED_EVENTS
from eventscope.events.options import EXCEL, ReadOptions
from eventscope.events.part import Part
from eventscope.events.roles import with_columns_found
from eventscope.events.table import Table, shown
from eventscope.events.times import from_dates, from_epoch, from_serial, interpret, time_cells
from eventscope.events.views import Category, Quantity, Stream
from eventscope.text import quoted

# The columns of `Rows`. The users' own go by number, as they may have any name.
TICK, ROW, WEIGHT = "tick", "row", "weight"
Rows = pl.DataFrame

_GROWTH = 10**7  # times the first rows' period, for which a numeric clock leaves room
_DIGITS = 15  # that a float holds
_DAY_OR_MONTH_FIRST = r"^\D*\d\d?[-/.]\d\d?[-/.]\d\d"
_MOST_IN_A_ROW = MAX_COUNTED_EVENTS >> 16


def first_events(cells: Cells, layout: Layout, name: str, given: ReadOptions) -> Events:
    """The first rows as `Events`, less those that would have a whole file refused."""
    if not len(cells.rows):
        why = next((f": the first is bad ({why})" for why in cells.faults.values()), "")
        raise InputError(f"{name} has no rows that can be read{why}. Give CSV or JSON Lines.")
    sound = pl.repeat(True, len(cells.rows), eager=True)
    table = _table(cells, layout, name)
    found = with_columns_found(table, given)
    pieces = [table.column(column) for column in table.require_all(str(found.time), "--time")]
    text = time_cells(pieces, found.time_format)
    with suppress(AmbiguousOrder, VagueZone):  # `Events` words those refusals.
        sound = interpret(table, text, found).values.is_not_null()
    if found.count is not None:
        sound &= _is_count(table.as_numbers(table.column(found.count)), least_count(found.attrs))
    for column in map(table.column, found.quantities or ()):
        sound &= table.as_numbers(column).is_not_null() | is_missing(column)
    if 2 * sound.sum() >= len(sound):
        kept = cells._replace(frame=cells.frame.filter(sound), rows=cells.rows[sound.to_numpy()])
        table = _table(kept, layout, name)
    events = Events(table, given, ("stream",))
    unsettled = not (events.options.time_format or events.options.epoch)
    if unsettled and 2 * text.str.contains(_DAY_OR_MONTH_FIRST).sum() > len(text):
        raise SettingsError(
            f"{name}: the first dates, such as {shown(text, 0)}, do not show whether the day "
            "or the month comes first. Give a --time-format, such as '%d/%m/%Y %H:%M:%S'."
        )
    return events


@dataclass(frozen=True)
class FrozenReader:
    clock: Clock
    time: tuple[str, ...]
    time_format: str | None
    serial: bool  # whether the times are a spreadsheet's counts of days
    count: str | None
    attributes: tuple[str, ...]
    quantities: tuple[str, ...]
    decimal_comma: bool
    start: int | None = None  # `--start` and `--end`
    end: int | None = None

    @classmethod
    def of(cls, events: Events, cells: Cells, layout: Layout) -> Self:
        """Read further rows as `cells` were read into `events`."""
        table = _table(cells, layout, events.source)
        options, stream, clock = events.options, events.stream(), events.clock
        if clock.kind == "number":
            clock = _with_room(clock, events.start, events.end)
        factor = clock.ticks_per_unit / events.clock.ticks_per_unit
        start, end = (
            None if at is None else round(at * factor) for at in (stream.start, stream.end)
        )
        return cls(
            clock,
            table.require_all(str(options.time), "--time"),
            options.time_format,
            options.epoch == EXCEL,
            options.count,
            tuple(one.name for one in stream.attributes),
            tuple(one.name for one in stream.attributes if isinstance(one, Quantity)),
            table.decimal_comma,
            start,
            end,
        )

    @cached_property
    def columns(self) -> list[str]:
        """Those that `read` needs."""
        count = [] if self.count is None else [self.count]
        return list(dict.fromkeys([*self.time, *count, *self.attributes]))

    @cached_property
    def schema(self) -> dict[str, Any]:
        """Of `Rows`, less their numbers."""
        kinds = [pl.Float64 if name in self.quantities else pl.String for name in self.attributes]
        own = dict.fromkeys([TICK] if self.count is None else [TICK, WEIGHT], pl.Int64)
        return own | {str(number): kind for number, kind in enumerate(kinds)}

    def read(self, cells: Cells) -> tuple[Rows, Faults]:
        """The good rows, in their order and with their numbers, and the faults of the others."""
        frame, faults = cells.frame, dict(cells.faults)
        if not len(frame):
            return pl.DataFrame(schema={ROW: pl.Int64, **self.schema}), faults
        text = time_cells([frame[name] for name in self.time], self.time_format)
        ticks = self._shared_ticks(text)
        columns = {ROW: pl.Series(cells.rows, dtype=pl.Int64), TICK: ticks}
        checks = [(ticks.is_null(), f"no time can be read in {quoted(text.name)}")]
        if self.start is not None:
            checks.append((ticks < self.start, "before --start"))
        if self.end is not None:
            checks.append((ticks > self.end, "after --end"))
        if self.count is not None:
            counts = as_numbers(frame[self.count], self.decimal_comma)
            why = f"no count of events, such as 1 or 2, in {quoted(self.count)}"
            checks.append((~_is_count(counts, least_count(self.attributes)), why))
            columns[WEIGHT] = counts.cast(pl.Int64, strict=False)
        for number, name in enumerate(self.attributes):
            column = frame[name]
            if name in self.quantities:
                column = as_numbers(column, self.decimal_comma).cast(pl.Float64).fill_null(np.nan)
            columns[str(number)] = column.fill_null("") if column.has_nulls() else column
        kept = np.ones(len(frame), bool)
        for failed, why in checks:
            places = failed.arg_true().to_numpy()
            faults |= dict.fromkeys(cells.rows[places[kept[places]]].tolist(), why)
            kept[places] = False
        rows = pl.DataFrame(columns)
        return (rows if kept.all() else rows.filter(pl.Series(kept))), faults

    def stream(self, rows: Rows) -> Stream:
        """Rows of any blocks, in any order, as the monitor takes them."""
        if not rows[TICK].is_sorted():
            rows = rows.sort(TICK)
        attributes = [
            Quantity(name, rows[str(number)].to_numpy())
            if name in self.quantities
            else Category(name, *encode(rows[str(number)]))
            for number, name in enumerate(self.attributes)
        ]
        weights = None if self.count is None else rows[WEIGHT].to_numpy()
        return Stream(self.clock, rows[TICK].to_numpy(), attributes, weights, self.start, self.end)

    def _shared_ticks(self, text: pl.Series) -> pl.Series:
        """Busy streams repeat a time row after row, and a date is slow to read."""
        is_new = text.ne_missing(text.shift()).scatter(0, True)
        if 2 * is_new.sum() > len(text):
            return self._ticks(text)
        return self._ticks(text.filter(is_new)).gather(is_new.cum_sum() - 1)

    def _ticks(self, text: pl.Series) -> pl.Series:
        clock, zoned = self.clock, ReadOptions(tz=self.clock.zone)
        if clock.kind == "number":
            return _number_ticks(as_numbers(text, self.decimal_comma), clock.ticks_per_unit)
        if self.serial:
            times = from_serial(as_numbers(text, self.decimal_comma), zoned)
        elif clock.epoch is not None:
            times = from_epoch(text, as_numbers(text, self.decimal_comma), clock.epoch, clock.zone)
        else:
            times = from_dates(self._dates(text), zoned)
        return _rescaled(times.values, clock.ticks_per_unit / times.clock.ticks_per_unit)

    def _dates(self, text: pl.Series) -> Dates:
        """A date that the first rows gave no means to read is null, whatever its neighbours say."""
        while True:
            try:
                dates = parse_dates(text, self.time_format, self.clock.zone)
                if dates.pattern is None:
                    return dates
                doubtful = text.str.contains(_DAY_OR_MONTH_FIRST)
            except AmbiguousOrder:
                doubtful = text.str.contains(_DAY_OR_MONTH_FIRST)
            except VagueZone as doubt:
                spellings = text.str.replace_all(r"\d", "")
                doubtful = spellings == spellings[doubt.row]
            text = text.set(doubtful.fill_null(False) if doubtful.any() else text != "", None)


def _table(cells: Cells, layout: Layout, name: str) -> Table:
    def place(row: int) -> str:
        return f"row {cells.rows[row] + 1}"

    frame, decimal_comma = cells.frame, uses_decimal_comma(cells.frame, layout.separator or ",")
    part = Part(name, frame.columns, len(frame), frame.get_column, place, (), decimal_comma)
    return Table([part], name)


def _is_count(numbers: pl.Series, least: int) -> pl.Series:
    is_whole = numbers == numbers.floor()
    return (numbers.is_between(least, _MOST_IN_A_ROW) & is_whole).fill_null(False)


def _with_room(clock: Clock, first: int, last: int) -> Clock:
    """Decimal ticks, as fine as the first rows' unless an endless stream would outgrow them."""
    period = clock.units(last - first) or 1.0
    reach = max(abs(clock.units(first)), abs(clock.units(last))) + _GROWTH * period
    power = math.floor(min(math.log10(clock.ticks_per_unit), math.log10(FOREVER / reach)) + 1e-12)
    per_unit = max(Fraction(10) ** power, min(clock.ticks_per_unit, Fraction(1)))
    resolution = max(round(clock.resolution * per_unit / clock.ticks_per_unit), 1)
    return replace(clock, ticks_per_unit=per_unit, resolution=resolution)


def _rescaled(ticks: pl.Series, factor: Fraction) -> pl.Series:
    """Null where the result is out of range."""
    limit = (FOREVER - 1) // factor.numerator
    ticks = ticks.cast(pl.Int64)
    wild = (~ticks.is_between(-limit, limit)).fill_null(False)
    return (ticks.set(wild, None) if wild.any() else ticks) * factor.numerator // factor.denominator


def _number_ticks(numbers: pl.Series, per_unit: Fraction) -> pl.Series:
    if numbers.dtype == pl.Int64 and 1 <= per_unit < FOREVER:
        return _rescaled(numbers, per_unit)
    with np.errstate(all="ignore"):
        scaled = numbers.cast(pl.Float64).fill_null(np.nan).to_numpy() * float(per_unit)
        sound = np.abs(scaled) < FOREVER
        # Digits past the fifteenth are the float's rounding, which could cross a window's edge.
        step = 10 ** np.maximum(np.ceil(np.log10(np.abs(scaled))) - _DIGITS, 0)
        ticks = np.rint(scaled / step).astype(np.int64) * step.astype(np.int64)
    return pl.Series(ticks).set(pl.Series(~sound), None)
