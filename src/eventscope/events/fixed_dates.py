"""Dates with fractions or offsets, brought to the one width that polars reads six times as fast."""

import re
from typing import NamedTuple

import polars as pl

from eventscope.events.cells import CELL, streamed

_ENDING = re.compile(r"(.*%S)(%\.f)?(%#z)?")
_EXAMPLE = re.compile(r"(.*?\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d(?::?\d\d)?)?")


class FixedDates(NamedTuple):
    moments: pl.Series  # null in the rows that are shaped unlike the first
    digits: int  # of the longest fraction of a second


def fixed_dates(text: pl.Series, pattern: str) -> FixedDates | None:
    """What polars' `pattern` gives, for the rows like the first; None if there is no gain."""
    ending = _ENDING.fullmatch(pattern)
    example = _EXAMPLE.fullmatch(str(text.first(ignore_nulls=True)))
    if not (ending and example and (ending[2] or ending[3])) or bool(ending[3]) != bool(example[2]):
        return None
    whole, zone = len(example[1]), example[2] or ""
    cells = CELL.str.head(-len(zone)) if zone else CELL
    lengths = text.str.len_bytes()
    least, most = (int(str(n)) - len(zone) - whole - 1 for n in (lengths.min(), lengths.max()))
    fraction = ""
    if ending[2] and most > 0:
        width = min(-(-most // 3) * 3, 9)  # polars knows three, six and nine digits
        fraction = f".%{width}f"
        if least < width:
            cells = pl.when(~cells.str.ends_with(".")).then(cells.str.pad_end(whole + 1, "."))
            cells = cells.str.pad_end(whole + 1 + width, "0")
    moments = cells.str.to_datetime(ending[1] + fraction, time_unit="us", strict=False, cache=False)
    if zone:
        moments = (moments.to_physical() + _to_utc(text, zone)).cast(pl.Datetime("us", "UTC"))
    return FixedDates(streamed(text, moments), most)


def _to_utc(text: pl.Series, first: str) -> pl.Expr:
    """Microseconds to add to each row; null where it ends with no zone as long as the first."""
    tails = CELL.str.tail(len(first))
    zones = pl.Series([first])
    if not text.str.ends_with(first).all():
        zones = streamed(text, tails.unique())
        zones = zones.filter(zones.str.contains(r"^(Z|[+-]\d\d(:?\d\d)?)$"))
    midnights = "1970-01-01 00:00" + zones
    shifts = midnights.str.to_datetime("%F %R%#z", time_unit="us", strict=False).to_physical()
    if len(zones) == 1:
        return pl.when(CELL.str.ends_with(first)).then(pl.lit(shifts[0], pl.Int64))
    return tails.replace_strict(zones, shifts, default=None)
