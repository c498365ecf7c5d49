"""A clock that is spread over several columns, such as a date and a time of day."""

from collections.abc import Sequence

import polars as pl

from eventscope.events.cells import as_text

# Spreadsheets give a date a midnight, and a time of day a date in 1899.
_MIDNIGHT = r"[T ]00:00:00(\.0+)?$"
SPREADSHEET_DAY = r"^1899-12-3[01] "
MONTH_NAME = r"^[A-Za-z]{3,9}$"


def joined_clock(columns: Sequence[pl.Series], time_format: str | None) -> pl.Series:
    """The pieces as one text: a date, or a year, month and day, and then the time of day."""
    pieces = [as_text(column).str.strip_chars() for column in columns]
    pieces[0] = pieces[0].str.replace(_MIDNIGHT, "")
    pieces[1:] = [piece.str.replace(SPREADSHEET_DAY, "") for piece in pieces[1:]]
    # A pattern without a colon describes the cells as they are written.
    if time_format is None or ":" in time_format:
        pieces = _in_usual_spelling(pieces)
    name = ",".join(column.name for column in columns)
    return pl.select(pl.concat_str(pieces, separator=" ").alias(name)).to_series()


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
