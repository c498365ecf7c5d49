"""Which column is the clock."""

from collections.abc import Collection

import polars as pl

from eventscope.errors import SettingsError
from eventscope.events import names
from eventscope.events.cells import as_text, is_missing, is_text
from eventscope.events.dates import TIME_OF_DAY, looks_like_date
from eventscope.events.names import Name
from eventscope.events.options import listed
from eventscope.events.table import Table
from eventscope.events.times import epoch_unit

_SAMPLE = 500
_CLOCK_WORDS = names.TIMES | names.TIME_UNITS | names.OPENINGS | names.CLOSINGS
_CLOCK_WORDS |= {"unix", "log", "arrival", "relative", "local", "sim", "in", "day", "hour"}
_SPREADSHEET_TIME = r"^1899-12-3[01] "


def guess_time(table: Table, taken: Collection[str]) -> tuple[str, ...]:
    """One column, or a date and a time of day. A damaged clock is chosen too, to be refused."""
    free = [name for name in table.names if name not in taken]
    named = table.find("time")
    if named in free and not _is_time_of_day(_sample(table, str(named))):
        return (str(named),)
    samples = {name: _sample(table, name) for name in free}
    hours = [name for name in free if _is_time_of_day(samples[name])]
    choices: list[tuple[tuple[float, ...], tuple[str, ...]]] = []
    for name, sample in samples.items():
        if name in hours or not (evidence := _evidence(table, Name.of(name), sample)):
            continue
        columns, words = (name,), Name.of(name)
        days_only = evidence == 3 and not _has_hours(sample)
        if days_only and (partner := _partner(words, hours)):
            columns, days_only = (name, partner), False  # type: ignore[assignment]
        filled = round(table.column(name).count() / table.height, 1)
        rank = (
            evidence > 1,
            filled >= 0.5,
            not words.has(names.CLOSINGS | names.ACTORS),  # as in `end_time`, `account_created`
            not days_only,
            evidence,
            filled,
            words.has(names.OPENINGS) or words.is_only(names.TIMES),
        )
        choices.append((rank, columns))
    if choices:
        return max(choices, key=lambda choice: choice[0])[1]
    if hours:
        return (hours[0],)
    raise SettingsError(
        f"{table.name}: no column looks like a time. Name one with --time: dates, or numbers "
        f"such as seconds or a row number. The columns are {listed(table.names)}."
    )


def _sample(table: Table, name: str) -> pl.Series:
    """Some of a column's values, spread evenly. Only clear majorities are read from them."""
    cells = table.column(name).drop_nulls()
    cells = cells.gather_every(max(1, len(cells) // _SAMPLE))
    return cells.filter(~is_missing(cells))


def _evidence(table: Table, name: Name, sample: pl.Series) -> int:
    """3 for dates, 2 for numbers that seem to be a clock, 1 for other text named as one, or 0."""
    if not len(sample):
        return 0
    if isinstance(sample.dtype, pl.Datetime | pl.Date):
        return 3
    if is_text(sample) and _most(looks_like_date(as_text(sample))):
        return 3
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


def _is_time_of_day(sample: pl.Series) -> bool:
    if sample.dtype == pl.Time:
        return True
    if not is_text(sample):
        return False
    return _most(as_text(sample).str.replace(_SPREADSHEET_TIME, "").str.contains(TIME_OF_DAY))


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
