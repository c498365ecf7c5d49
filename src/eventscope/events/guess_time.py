"""Which column is the clock."""

from collections.abc import Collection
from itertools import takewhile

import polars as pl

from eventscope.errors import SettingsError
from eventscope.events import names
from eventscope.events.cells import as_text, is_missing, is_text
from eventscope.events.dates import TIME_OF_DAY, WHOLE_MONTH, looks_like_date
from eventscope.events.names import Name
from eventscope.events.options import listed
from eventscope.events.pieces import MONTH_NAME, SPREADSHEET_DAY, is_day_fraction, is_serial_day
from eventscope.events.table import Table
from eventscope.events.times import epoch_unit
from eventscope.text import quoted

_SAMPLE = 500
_CLOCK_WORDS = names.TIMES | names.TIME_UNITS | names.OPENINGS | names.CLOSINGS
_CLOCK_WORDS |= {"unix", "log", "arrival", "relative", "local", "sim", "in", "day", "hour"}
_PIECES = ("year", "month", "day", "hour", "minute", "second")


def guess_time(table: Table, taken: Collection[str]) -> tuple[str, ...]:
    """One column, or the pieces of a clock. A damaged clock is chosen too, to be refused."""
    free = [name for name in table.names if name not in taken]
    named = table.find("time")
    if named in free and not _may_be_time_of_day(table, str(named)):
        return (str(named),)
    samples = {name: _sample(table, name) for name in free}
    hours = [name for name in free if _may_be_time_of_day(table, name)]
    plain_hours = [name for name in hours if _is_time_of_day(samples[name])]
    choices: dict[tuple[str, ...], tuple[float, ...]] = {}
    for name, sample in samples.items():
        words = Name.of(name)
        if name in plain_hours or not (evidence := _evidence(table, words, sample)):
            continue
        columns: tuple[str, ...] = (name,)
        days_only = (evidence == 3 or _is_digit_date(words, sample)) and not _has_hours(sample)
        if days_only and (partner := _partner(words, hours)):
            columns = (name, *_from_hour(table, free, partner))
        choices[columns] = _rank(table, columns, evidence, days_only and len(columns) == 1)
    if pieces := _calendar_pieces(table, samples, hours):
        choices[pieces] = _rank(table, pieces, 2, days_only=not set(pieces) & set(hours))
    joined = {name for columns in choices if len(columns) > 1 for name in columns}
    if named in free and named not in joined and named not in plain_hours:
        return (str(named),)  # With no date to go with, its digits are plain numbers.
    if whole := [columns for columns in choices if len(columns) > 1 or columns[0] not in joined]:
        return max(whole, key=choices.__getitem__)
    if plain_hours:
        return (plain_hours[0],)
    raise SettingsError(
        f"{table.name}: no column looks like a time. Name one with --time: dates, or numbers "
        f"such as seconds or a row number. The columns are {listed(table.names)}."
    )


def _rank(
    table: Table, columns: tuple[str, ...], evidence: int, days_only: bool
) -> tuple[float, ...]:
    words = Name.of(columns[0])
    filled = round(table.column(columns[0]).count() / table.height, 1)
    return (
        evidence > 1,
        filled >= 0.5,
        not words.has(names.CLOSINGS | names.ACTORS),  # as in `end_time`, `account_created`
        not days_only,
        len(columns) == 1 or columns[-1] != table.find("hour"),
        evidence,
        filled,
        words.has(names.OPENINGS) or words.is_only(names.TIMES),
    )


def rival_notes(table: Table, chosen: str) -> list[str]:
    """A column of numbers named `time` is the clock even if it holds durations, so say so."""
    stamps = (name for name in table.names if Name.of(name).has(names.STAMPS) and name != chosen)
    return [
        f"The clock is {quoted(chosen)}, which holds plain numbers. "
        f"{quoted(name)} holds dates: name it in --time if it tells when events happened."
        for name in stamps
        if _evidence(table, Name.of(name), _sample(table, name)) == 3
    ][:1]


def _sample(table: Table, name: str) -> pl.Series:
    """Some of a column's values, spread evenly. Only clear majorities are read from them."""
    cells = table.column(name).drop_nulls()
    cells = cells.gather_every(max(1, len(cells) // _SAMPLE))
    return cells.filter(~is_missing(cells))


def _evidence(table: Table, name: Name, sample: pl.Series) -> int:
    """3 for dates, 2 for numbers that seem to be a clock, 1 for weaker signs of one, or 0."""
    if not len(sample):
        return 0
    if isinstance(sample.dtype, pl.Datetime | pl.Date):
        return 3
    if is_text(sample) and _most(looks_like_date(as_text(sample))):
        return 3
    if is_text(sample) and _most(as_text(sample).str.contains(WHOLE_MONTH)):
        return 1  # Any finer clock is better.
    numbers = table.as_numbers(sample)
    timely = name.last in names.TIMES or name.is_only(_CLOCK_WORDS)
    if not _most(numbers.is_not_null()):
        return int(timely and name.has(names.TIMES) and _most(as_text(sample).str.contains(r"\d")))
    if name.subject in names.STAMPS or (timely and name.is_only(_CLOCK_WORDS)):
        # A column of `seconds` may be a clock, but beside a real one it is a duration.
        return 2 if name.has(names.TIMES) else 1
    low, high = (float(numbers.quantile(share) or 0) for share in (0.05, 0.95))
    if epoch_unit(low, high) and name.last not in names.CODES:
        return 2 if name.has(names.TIMES) else int(not name.has(names.AMOUNTS | names.ACTORS))
    return 0


def _most(flags: pl.Series) -> bool:
    return 2 * flags.sum() > len(flags)


def _calendar_pieces(
    table: Table, samples: dict[str, pl.Series], hours: list[str]
) -> tuple[str, ...]:
    """Columns such as `year,month,day,hour`, or the `Month,Date,Time` of a split syslog."""
    year, month, day = (table.find(piece) for piece in _PIECES[:3])
    day = day if day in samples else table.find("date")
    if month not in samples or day not in samples:
        return ()
    if not _most(as_text(samples[str(day)]).str.contains(r"^\s*\d\d?\s*$")):
        return ()
    if year not in samples and not _most(as_text(samples[str(month)]).str.contains(MONTH_NAME)):
        return ()
    date = [name for name in (year, month, day) if name in samples]
    partner = _partner(Name.of(str(day)), hours)
    return (*map(str, date), *(_from_hour(table, samples, partner) if partner else ()))


def _from_hour(table: Table, free: Collection[str], first: str) -> list[str]:
    """A time-of-day column and, if it holds only the hour, the minute and second."""
    finer = map(table.find, _PIECES[4:] if first == table.find("hour") else ())
    return [first, *map(str, takewhile(lambda name: name in free, finer))]


def _is_digit_date(name: Name, sample: pl.Series) -> bool:
    """Whether a column holds days such as 20240301 or 240301, or a spreadsheet's 45352."""
    if not name.has(names.DAYS):
        return False
    return _most(as_text(sample).str.contains(r"^(\d\d)?\d{6}$")) or is_serial_day(as_text(sample))


def _may_be_time_of_day(table: Table, column: str) -> bool:
    """A time of day, or digits that would be one beside a date: an hour, 0930 or 093015."""
    sample, name = _sample(table, column), Name.of(column)
    if _is_time_of_day(sample):
        return True
    if name.is_only(names.TIMES) and is_day_fraction(as_text(sample)):
        days = (other for other in table.names if Name.of(other).has(names.DAYS))
        return any(is_serial_day(as_text(_sample(table, day))) for day in days)
    if name.words == ("hour",):
        return len(sample) > 0 and as_text(sample).str.contains(r"^([01]?\d|2[0-4])$").all()
    if name.last not in names.TIMES - names.DAYS or not (
        is_text(sample) or sample.dtype.is_integer()
    ):
        return False
    text = as_text(sample)
    width = len(max(text, key=len, default=""))
    digits = text.str.zfill(width + width % 2)
    return width > 2 and digits.str.contains(r"^([01]\d|2[0-4])([0-5]\d){1,2}$").all()


def _is_time_of_day(sample: pl.Series) -> bool:
    if sample.dtype == pl.Time:
        return True
    if not is_text(sample):
        return False
    return _most(as_text(sample).str.replace(SPREADSHEET_DAY, "").str.contains(TIME_OF_DAY))


def _has_hours(sample: pl.Series) -> bool:
    text = as_text(sample).str.replace(r"[T ]0?0:00(:00(\.0+)?)?", "")
    return text.str.contains(r"\d:\d\d|T\d").any()


def _partner(date: Name, hours: list[str]) -> str | None:
    """The time-of-day column that goes with a date: `start_time` for `start_date`."""
    own = set(date.words) - names.TIMES
    fitting = [hour for hour in hours if not Name.of(hour).has(names.AMOUNTS - names.TIMES)]
    return min(
        fitting, key=lambda hour: len(own ^ (set(Name.of(hour).words) - names.TIMES)), default=None
    )
