"""A clock that is spread over several columns, such as a date and a time of day."""

from collections.abc import Sequence

import polars as pl

from eventscope.events.cells import as_numbers, as_text
from eventscope.events.clock import DAY
from eventscope.events.dates import SERIAL_1970, may_be_serial

# Spreadsheets give a date a midnight, and a time of day a date in 1899.
_MIDNIGHT = r"[T ]00:00:00(\.0+)?$"
SPREADSHEET_DAY = r"^1899-12-3[01] "
MONTH_NAME = r"^[A-Za-z]{3,9}$"


def joined_clock(columns: Sequence[pl.Series], time_format: str | None) -> pl.Series:
    """The pieces as one text: a date, or a year, month and day, and then the time of day."""
    pieces = [as_text(column).str.strip_chars() for column in columns]
    pieces[0] = pieces[0].str.replace(_MIDNIGHT, "")
    if time_format is None and is_serial_day(pieces[0]):
        pieces = _from_serial(pieces)
    pieces[1:] = [piece.str.replace(SPREADSHEET_DAY, "") for piece in pieces[1:]]
    # A pattern without a colon describes the cells as they are written.
    if time_format is None or ":" in time_format:
        pieces = _in_usual_spelling(pieces)
    name = ",".join(column.name for column in columns)
    return pl.select(pl.concat_str(pieces, separator=" ").alias(name)).to_series()


def is_serial_day(text: pl.Series) -> bool:
    """Whether cells hold days as a spreadsheet counts them, such as 45376."""
    return _mostly(text, r"^\d{5}$") and may_be_serial(as_numbers(text))


def is_day_fraction(text: pl.Series) -> bool:
    return _mostly(text, r"^0([.,]\d+)?$") and text.str.contains("[.,]").any()


def _from_serial(pieces: list[pl.Series]) -> list[pl.Series]:
    day, time, *finer = pieces
    date = (as_numbers(day).cast(pl.Int32) - SERIAL_1970).cast(pl.Date).cast(pl.String)
    if is_day_fraction(time):
        millis = (as_numbers(time) * (DAY * 1000)).round().cast(pl.Int64, strict=False)
        time = (millis * 10**6).cast(pl.Time, strict=False).dt.to_string("%T%.f")
    return [date, time, *finer]


def _in_usual_spelling(pieces: list[pl.Series]) -> list[pl.Series]:
    if len(pieces) >= 3 and _mostly(pieces[0], r"^\d{4}$"):
        pieces = [pieces[0] + "-" + pieces[1] + "-" + pieces[2], *pieces[3:]]
    date = pieces[:2] if _mostly(pieces[0], MONTH_NAME) else pieces[:1]
    time = pieces[len(date) :]
    if not time or not all(_mostly(piece, r"^\d{1,6}$") for piece in time):
        return pieces
    return [*date, _time_of_day(time)]


def _time_of_day(numbers: list[pl.Series]) -> pl.Series:
    """From an hour, minute and second, or from one number such as 9, 930 or 93015."""
    longest = len(max(numbers[0].drop_nulls().unique(), key=len))
    digits = numbers[0].str.zfill(longest + longest % 2)
    for number in numbers[1:]:
        digits = digits + number.str.zfill(2)
    return digits.str.pad_end(6, "0").str.replace(r"^(\d\d)(\d\d)(\d\d)$", "${1}:${2}:${3}")


def _mostly(piece: pl.Series, pattern: str) -> bool:
    return 2 * piece.str.contains(pattern).sum() > piece.count()
