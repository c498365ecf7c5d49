"""A time column as dates or plain numbers, before any row is set aside."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import SettingsError
from eventscope.events.cells import as_text, is_missing, is_text
from eventscope.events.clock import DAY, EPOCH_UNITS, FOREVER, Clock
from eventscope.events.dates import (
    ASSUMED_YEAR,
    SERIAL_1970,
    AmbiguousOrder,
    Dates,
    VagueZone,
    may_be_serial,
    parse_dates,
    typed_dates,
)
from eventscope.events.names import DAYS, STAMPS, Name
from eventscope.events.options import EXCEL, NONE, ReadOptions
from eventscope.events.pieces import joined_clock
from eventscope.events.table import Flaws, Table, shown, unreadable
from eventscope.events.zones import instants
from eventscope.text import counted, quoted

FEW = 0.001  # the share of rows that may be strays, or have a time that cannot be read
CUT_TO_MICROSECONDS = "Times are cut to microseconds, as some lie too far from 1970 for finer ones."

_GLANCE = 200  # rows

_YEAR_1990, _YEAR_2001, _YEAR_2038 = 631_152_000, 978_307_200, 2_145_916_800
_MICROS_OF_YEARS_2_TO_9999 = (-62_104_060_800 * 10**6, 253_402_128_000 * 10**6)
_NO_DATE = r"^(0000-00-00|0001-01-01|9999-12-31)"  # as databases write it


@dataclass(frozen=True)
class Times:
    """Ticks of `clock` for dates. Numbers are as written, until `lattice` fits ticks to them."""

    values: pl.Series  # null where a row has no time
    clock: Clock
    notes: list[str] = field(default_factory=list)
    time_format: str | None = None  # where the data had to settle the order of day and month
    columns: tuple[str, ...] = ()
    is_serial: bool = False  # whether the dates were a spreadsheet's counts of days

    @property
    def epoch(self) -> str | None:
        """The `--epoch` that reads other cells as these were read."""
        return (
            EXCEL if self.is_serial else NONE if self.clock.kind == "number" else self.clock.epoch
        )


def epoch_unit(low: float, high: float) -> str | None:
    """The unit in which these numbers are Unix times from 2001 to 2037, if there is one."""
    for unit, per_second in EPOCH_UNITS.items():
        if _YEAR_2001 * per_second <= low and high < _YEAR_2038 * per_second:
            return unit
    return None


def time_cells(pieces: list[pl.Series], time_format: str | None) -> pl.Series:
    return pieces[0] if len(pieces) == 1 else joined_clock(pieces, time_format)


def read_times(table: Table, columns: tuple[str, ...], options: ReadOptions) -> Times:
    """The times in one column, or in several that each hold a piece."""
    cells, times = interpreted(table, columns, options)
    if times.values.has_nulls():
        flaws = Flaws.of(cells, unreadable_times(cells, times.values))
        times.notes.extend(gap_notes(table, cells.name, times.clock, times.values.count(), flaws))
    return times


def interpreted(
    table: Table, columns: tuple[str, ...], options: ReadOptions
) -> tuple[pl.Series, Times]:
    """The cells and their times, with no word yet on the rows that have none."""
    cells = time_cells([table.column(name) for name in columns], options.time_format)
    try:
        times = interpret(table, cells, options)
    except AmbiguousOrder as doubt:
        raise _order_fault(table, cells, doubt) from None
    except VagueZone as doubt:
        raise table.fault(
            cells,
            doubt.row,
            "names a zone that is in use in several countries. Say which with --tz, such as "
            "America/Chicago, Asia/Shanghai or Asia/Kolkata, or write offsets such as +05:30.",
        ) from None
    if times.clock.epoch:
        _check_not_rounded(table, cells)
    return cells, replace(times, columns=columns)


def interpret(table: Table, cells: pl.Series, options: ReadOptions) -> Times:
    zone = options.tz or "UTC"
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        return from_dates(typed_dates(cells), options)
    if options.time_format is None or options.epoch or options.time_unit:
        numbers = _numbers(table, cells)
        if numbers is not None and not _are_compact_dates(numbers, options):
            unit = options.epoch or (None if options.time_unit else _guess_epoch(numbers))
            if unit == EXCEL or (unit is None and not options.time_unit and _are_serial(numbers)):
                return from_serial(numbers, options)
            if unit in EPOCH_UNITS:
                return from_epoch(cells, numbers, str(unit), zone)
            time_unit = "s" if isinstance(cells.dtype, pl.Duration) else options.time_unit
            clock = Clock("number", zone, time_unit, ticks_per_unit=Fraction(1))
            return Times(numbers, clock, [] if _is_plain(options) else _doubts(numbers))
    return from_dates(parse_dates(as_text(cells), options.time_format, zone), options)


def _is_plain(options: ReadOptions) -> bool:
    """Whether the user said that numbers are only numbers."""
    return options.epoch == NONE or options.time_unit is not None


def _doubts(numbers: pl.Series) -> list[str]:
    if may_be_serial(numbers):
        doubt = "a spreadsheet's count of days. If so, give --epoch excel"
    elif numbers.is_between(_YEAR_1990, _YEAR_2038).all():
        doubt = "Unix time from before 2001. If so, give --epoch s"
    else:
        return []
    return [f"The times in {quoted(numbers.name)} are read as plain numbers, but may be {doubt}."]


def _numbers(table: Table, cells: pl.Series) -> pl.Series | None:
    """The column as numbers, if that is what most of it holds."""
    # A glance spares a column of dates the attempt; it rules out only clear cases.
    glance = cells.gather_every(max(1, len(cells) // _GLANCE))
    glance = glance.filter(~is_missing(glance))
    if cells.dtype == pl.Boolean or (len(glance) and not table.as_numbers(glance).count()):
        return None
    numbers = table.as_numbers(cells)
    return numbers if numbers.count() > len(unreadable(cells, numbers)) else None


def _are_compact_dates(numbers: pl.Series, options: ReadOptions) -> bool:
    """Whether every number is a date such as 20240301 or 20240301083000."""
    if options.epoch or options.time_unit or numbers.dtype != pl.Int64:
        return False
    if not any(numbers.is_between(19_700_101 * n, 21_000_101 * n).all() for n in (1, 10**6)):
        return False
    return parse_dates(as_text(numbers)).local.count() == numbers.count()


def _are_serial(numbers: pl.Series) -> bool:
    """Whether the numbers are a spreadsheet's days, which is what a date is without its format."""
    if not may_be_serial(numbers):
        return False
    name, seconds, hundredths = Name.of(numbers.name), numbers * DAY, numbers * 100
    if name.has(DAYS | {"datetime"}):
        return True
    # Seconds since midnight have this range too, but seldom many decimals.
    if ((hundredths - hundredths.round()).abs() < 1e-6).all():
        return False
    return name.has(STAMPS) or ((seconds - seconds.round()).abs() < 1e-3).all()


def from_serial(days: pl.Series, options: ReadOptions) -> Times:
    # A spreadsheet keeps time to the millisecond; finer digits are its rounding.
    millis = ((days.cast(pl.Float64) - SERIAL_1970) * (DAY * 1000)).round()
    micros = millis.clip(-FOREVER // 1000, FOREVER // 1000).cast(pl.Int64) * 1000
    micros = micros.set(~micros.is_between(*_MICROS_OF_YEARS_2_TO_9999).fill_null(True), None)
    times = from_dates(Dates(micros, micros.clear(len(micros))), options)
    if options.epoch is None:
        times.notes.append(
            f"Read the numbers in {quoted(days.name)} as a spreadsheet's dates; "
            "--epoch none would keep them as numbers."
        )
    return replace(times, is_serial=True)


def _guess_epoch(numbers: pl.Series) -> str | None:
    values: NDArray[Any] = numbers.drop_nulls().to_numpy()
    if values.max() < _YEAR_2001:
        return None
    # Zeros for "unknown" and a few wild values do not make the rest plain numbers.
    if np.count_nonzero(values) > 0.8 * len(values):
        values = values[values != 0]
    strays = int(FEW * (len(values) - 1))
    low, high = np.partition(values, [strays, -1 - strays])[[strays, -1 - strays]]
    return epoch_unit(low, high)


def _check_not_rounded(table: Table, cells: pl.Series) -> None:
    """A spreadsheet saves 1711375509000 as it shows it, 1.71138E+12, which is hours out."""
    rounded = r"^\d[.,]\d{4,5}E\+\d\d$"
    if is_text(cells) and as_text(cells.head(_GLANCE)).str.contains(rounded).any():
        raise table.fault(
            cells,
            as_text(cells).str.contains(rounded).arg_true()[0],
            "is a Unix time that a spreadsheet has rounded. Export it again with all its digits.",
        )


def from_epoch(cells: pl.Series, numbers: pl.Series, unit: str, zone: str) -> Times:
    per_second = EPOCH_UNITS[unit]
    if is_text(cells) and per_second == 1:
        text = as_text(cells)
        if (text.str.len_bytes() > len("1700000000.1234567")).any():  # more than a float holds
            exact = text.cast(pl.Decimal(38, 9), strict=False).to_physical()
            exact = exact.cast(pl.Int64, strict=False)
            if exact.null_count() == numbers.null_count():
                numbers, per_second = exact, 10**9
    if per_second == 10**9:
        whole = numbers.cast(pl.Int64, strict=False)
        nanos = whole % 1000
        return _on_date_clock(whole // 1000, nanos if nanos.max() else None, zone, unit)
    micros_each = 10**6 // per_second
    # Clipping keeps a wild time from overflowing, yet leaves it outside the calendar.
    numbers = numbers.clip(-FOREVER // micros_each, FOREVER // micros_each)
    micros = numbers.floor().cast(pl.Int64) * micros_each
    if numbers.dtype == pl.Float64:
        # A float of Unix time is good to a microsecond; finer digits are its rounding.
        micros += ((numbers - numbers.floor()) * micros_each).round().cast(pl.Int64)
    return _on_date_clock(micros, None, zone, unit)


def from_dates(dates: Dates, options: ReadOptions) -> Times:
    micros, notes = instants(dates, options.tz or "UTC")
    if dates.lack_year:
        notes.append(f"The dates name no year, so {ASSUMED_YEAR} is assumed: weekdays may be off.")
    times = _on_date_clock(micros, dates.nanos, options.tz or "UTC", None)
    return Times(times.values, times.clock, notes + times.notes, dates.pattern)


def _on_date_clock(
    micros: pl.Series, nanos: pl.Series | None, zone: str, epoch: str | None
) -> Times:
    in_calendar = micros.is_between(*_MICROS_OF_YEARS_2_TO_9999)
    if not in_calendar.all():
        micros = micros.set(~in_calendar.fill_null(True), None)
    per_second, notes = 10**6, []
    if nanos is not None and (micros.abs() < FOREVER // 1000 - 1).all():
        micros, per_second = micros * 1000 + nanos, 10**9
    elif nanos is not None:
        notes.append(CUT_TO_MICROSECONDS)
    clock = Clock("date", zone, ticks_per_unit=Fraction(per_second), epoch=epoch)
    return Times(micros, clock, notes)


def unreadable_times(cells: pl.Series, values: pl.Series) -> pl.Series:
    bad = unreadable(cells, values)
    return bad.filter(~as_text(cells.gather(bad)).str.contains(_NO_DATE))


def gap_notes(table: Table, column: str, clock: Clock, known: int, bad: Flaws) -> list[str]:
    """Notes on the rows that have no time. More than a few unreadable ones are refused."""
    if bad.cells and bad.cells >= FEW * table.height:
        if not known:
            raise bad.fault(
                table,
                "is neither a full date in a known spelling nor a number. Give its --time-format, "
                "or another column as --time. If a spreadsheet cut the dates short, export them "
                "again.",
            )
        raise bad.fault(
            table,
            f"is not a {clock.kind} like the other times ({counted(bad.cells, 'such row')}). "
            f"Mend or remove it{', or give --time-format' * (clock.kind == 'date')}.",
        )
    if not known:
        raise SettingsError(
            f"{table.name}: the column {quoted(column)} is empty. Name another with --time."
        )
    notes = []
    if bad.cells:
        notes.append(
            f"Set aside {counted(bad.cells, 'row')} whose time cannot be read, such as "
            f"{bad.example(table)}."
        )
    if empty := table.height - known - bad.cells:
        notes.append(f"Set aside {counted(empty, 'row')} with no time in {quoted(column)}.")
    return notes


def _order_fault(table: Table, cells: pl.Series, doubt: AmbiguousOrder) -> Exception:
    if doubt.contrary_row is not None:
        return table.fault(
            cells,
            doubt.row,
            f"has the day first, but {shown(cells, doubt.contrary_row)} "
            f"({table.place(doubt.contrary_row)}) has the month first. Write all dates one way, "
            "the one of --time-format.",
        )
    return table.fault(
        cells,
        doubt.row,
        "fits more than one order of day, month and year, and no other row settles it. Give "
        + " or ".join(f"--time-format '{pattern}'" for pattern in doubt.patterns)
        + ".",
    )
