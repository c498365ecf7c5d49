"""Dates as people and programs spell them."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from eventscope.errors import SettingsError
from eventscope.events.cells import CELL, streamed
from eventscope.events.clock import DAY
from eventscope.events.fixed_dates import fixed_dates
from eventscope.text import quoted

ASSUMED_YEAR = 2000  # a leap year, so that every day of the calendar exists

_SAMPLE = 1000  # rows
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Hours east of UTC.
_ZONES: dict[str, float] = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1}
_ZONES |= {"cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3, "msk": 3, "wat": 1, "cat": 2}
_ZONES |= {"sast": 2, "eat": 3, "pkt": 5, "wib": 7, "hkt": 8, "sgt": 8, "awst": 8, "jst": 9}
_ZONES |= {"kst": 9, "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_ZONES |= {"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_ZONES |= {"akdt": -8, "akst": -9, "hst": -10, "brt": -3, "adt": -3, "idt": 3}
# Each of these names several zones. `--tz` settles it, or else its summer twin in the same column.
_VAGUE_ZONES = {"cst": "cdt", "ast": "adt", "ist": "idt"}

_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_NTH = r"(?:st|nd|rd|th|\.)?"
_DAY = "|".join(
    (
        r"(?P<year1>\d{4})[-/.年](?P<month1>\d\d?)[-/.月](?P<day1>\d\d?)日?",
        r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year2>\d{4}|\d\d)",
        rf"(?P<day3>\d\d?){_NTH}[-/ ]?(?P<month3>{_MONTH})[-/, ]*(?P<year3>\d{{4}}|\d\d)",
        rf"(?P<month4>{_MONTH})[- ]+(?P<day4>\d\d?){_NTH}(?:[-, ]+(?P<year4>\d{{4}}))?",
        rf"(?P<year5>\d{{4}})[-/ ](?P<month5>{_MONTH})[-/ ](?P<day5>\d\d?)",
    )
)
_TIME = (
    r"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?:[:.](?P<sec>\d\d)(?:[.,:](?P<fraction>\d+))?)?)?"
    r"\s*(?P<half>[ap])?(?:\.?m\.?)?"
)
_ZONE_NAME = "|".join(_ZONES | _VAGUE_ZONES)
_ZONE = (
    rf"(?:\(?(?P<zone>{_ZONE_NAME})\)?)?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?"
    r"(?:\s+[a-z]{2,5})?)?(?:\s*(?:utc|\[[^\]]*\]|\([^)]*\)))?"
)
_DATE = (
    rf"(?i)^[\s\['\"=]*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?(?:{_DAY})"
    rf"(?:(?:[t_:]|,?\s+(?:at\s+|@\s+|-\s+)?){_TIME}\s*{_ZONE}(?:\s+(?P<year6>\d{{4}}))?)?[\s\]'\"]*$"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)"
_COMPACT_TIME = _COMPACT + r"[T_ -]?(\d\d)(\d\d)(\d\d)"
_DB2 = r"^\s*(\d{4}-\d\d-\d\d)-(\d\d)\.(\d\d)\.(\d\d)"  # Otherwise, a dash there opens an offset.
_ISO = re.compile(r"\d{4}([-/])\d\d\1\d\d([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d(?::?\d\d)?)?")
# A spreadsheet counts days from 1900; these are the years from 2001 to 2037.
_SERIAL_DAYS, SERIAL_1970 = (36_892, 50_406), 25_569
_YEAR = r"((?:19|20)\d\d)"
WHOLE_MONTH = rf"(?i)^\s*(?:{_YEAR}[-/](0[1-9]|1[0-2])|(0?[1-9]|1[0-2]|{_MONTH})[-/ ]{_YEAR})\s*$"
TIME_OF_DAY = (
    r"(?i)^\s*(([01]?\d|2[0-4]):\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?|1?\d\s*[ap]m)"
    rf"\s*({_ZONE_NAME})?([+-]\d\d:?(\d\d)?)?\s*$"
)


class AmbiguousOrder(Exception):
    """The dates fit several orders of day, month and year, or some fit one and some another."""

    def __init__(self, row: int, patterns: list[str], contrary_row: int | None = None) -> None:
        self.row = row
        self.patterns = patterns
        self.contrary_row = contrary_row


class VagueZone(Exception):
    """A date names a zone such as CST, which is in use in several parts of the world."""

    def __init__(self, row: int) -> None:
        self.row = row


@dataclass(frozen=True)
class Dates:
    """A row's date is in `local` if it names no zone, in `utc` if it does, or else in neither."""

    local: pl.Series  # microseconds from 1970, as on a wall clock
    utc: pl.Series
    nanos: pl.Series | None = None  # the digits below a microsecond, if any row has some
    pattern: str | None = None  # the order of day and month, where the data had to settle it
    lack_year: bool = False


def looks_like_date(text: pl.Series) -> pl.Series:
    return text.str.contains(f"{_DATE}|{_DB2}|{_COMPACT}T\\d{{6}}").fill_null(False)


def may_be_serial(numbers: pl.Series) -> bool:
    return numbers.count() > 0 and numbers.is_between(*_SERIAL_DAYS).all()


def typed_dates(column: pl.Series) -> Dates:
    """The dates of a column of type Date or Datetime."""
    nanos = None
    if column.dtype == pl.Datetime("ns", getattr(column.dtype, "time_zone", None)):
        micros, nanos = column.to_physical() // 1000, column.to_physical() % 1000
    else:
        micros = _micros(column)
    nothing = micros.clear(len(micros))
    aware = getattr(column.dtype, "time_zone", None) is not None
    local, utc = (nothing, micros) if aware else (micros, nothing)
    return Dates(local, utc, nanos if nanos is not None and nanos.max() else None)


def _micros(column: pl.Series) -> pl.Series:
    """Straight into one array where that can be, as it would be copied into one later."""
    if column.n_chunks() == 1:
        return column.dt.epoch("us")
    micros, done = np.empty(len(column), np.int64), 0
    for chunk in column.get_chunks():
        if (own := chunk.dt.epoch("us")).has_nulls():
            return column.dt.epoch("us")
        micros[done : done + len(own)] = own.to_numpy()
        done += len(own)
    return pl.Series(column.name, micros)


def parse_dates(text: pl.Series, time_format: str | None = None, zone: str = "UTC") -> Dates:
    """Dates in any mix of spellings. `time_format` is tried first, and settles the day's place."""
    if not time_format and _are_months(text):
        text = text.str.replace(WHOLE_MONTH, "${1}${4}-${2}${3}-01")
    pattern = time_format or _iso_pattern(text)
    if not pattern and (alike := _all_alike(text, zone)):
        return alike
    dates = _by_pattern(text, pattern) if pattern else typed_dates(_nulls(text))
    left = (dates.local.is_null() & dates.utc.is_null() & text.is_not_null()).arg_true()
    if not len(left):
        return dates
    rest = _by_parts(text.gather(left), left, time_format, zone)
    local, utc = dates.local.scatter(left, rest.local), dates.utc.scatter(left, rest.utc)
    return Dates(local, utc, _nanos(text), rest.pattern, rest.lack_year)


def _all_alike(text: pl.Series, zone: str) -> Dates | None:
    """Ten times as fast, where a sample settles a pattern that every other row follows too."""
    if len(text) < 10 * _SAMPLE:
        return None
    sample = text.gather_every(len(text) // _SAMPLE)
    try:
        pattern = _by_parts(sample, pl.int_range(len(sample), eager=True), None, zone).pattern
    except (AmbiguousOrder, VagueZone):
        return None
    if not pattern or "%Y" not in pattern:  # Only the whole column tells if 24 is a year or a day.
        return None
    dates = _by_pattern(text, pattern)
    if dates.local.null_count() > text.null_count():
        return None
    return replace(dates, pattern=pattern)


def _are_months(text: pl.Series) -> bool:
    """Among full dates, 2024-03 is one that was cut short."""
    if not re.match(WHOLE_MONTH, str(text.first(ignore_nulls=True))):
        return False
    return not looks_like_date(text.filter(~text.str.contains(WHOLE_MONTH))).any()


def _nulls(like: pl.Series) -> pl.Series:
    return pl.Series(dtype=pl.Datetime("us")).clear(len(like))


def _iso_pattern(text: pl.Series) -> str | None:
    """The pattern of the first date, if polars can read it quickly and it has but one meaning."""
    match = _ISO.fullmatch(text.first(ignore_nulls=True) or "")  # type: ignore[arg-type]
    if not match:
        return None
    dash, joint, zone = match.groups()
    return f"%Y{dash}%m{dash}%d{joint}%H:%M:%S%.f{'%#z' if zone else ''}"


def _by_pattern(text: pl.Series, pattern: str) -> Dates:
    # To Python %f is a fraction of any length; to polars it is a count of nanoseconds.
    chrono = pattern.replace(".%f", "%.f").replace("%z", "%#z")
    if ",%f" in chrono:
        text, chrono = text.str.replace(r"(:\d\d),(\d)", "${1}.${2}"), chrono.replace(",%f", "%.f")
    if re.search("%[HI]", chrono) and not re.search("%[MRT]", chrono):
        text, chrono = text + " 00", chrono + " %M"  # polars takes no hour without a minute
    general = CELL.str.to_datetime(chrono, time_unit="us", strict=False, cache=False)
    try:
        fixed = fixed_dates(text, chrono) if len(text) >= _SAMPLE else None
        parsed = streamed(text, general) if fixed is None else fixed.moments
        may_have_nanos = fixed is None or fixed.digits > 6
        if fixed is not None and parsed.null_count() > text.null_count():
            left, may_have_nanos = parsed.is_null().arg_true(), True
            parsed = parsed.scatter(left, streamed(text.gather(left), general))
    except pl.exceptions.PolarsError:
        raise SettingsError(
            f"--time-format: {quoted(pattern)} is not a pattern for a date. "
            "Write one such as '%d/%m/%Y %H:%M:%S'."
        ) from None
    # %Y also takes two digits, and would read 01/02/20 as a day of the year 1 or 20.
    too_early = parsed.to_physical() < -30 * 10**15
    dates = typed_dates(parsed.set(too_early.fill_null(False), None) if too_early.any() else parsed)
    return replace(dates, nanos=_nanos(text) if may_have_nanos else None)


def _by_parts(text: pl.Series, rows: pl.Series, time_format: str | None, zone: str) -> Dates:
    spelled = text.str.replace(_COMPACT_TIME, "${1}-${2}-${3} ${4}:${5}:${6}")
    spelled = spelled.str.replace(_COMPACT + r"(\s|$)", "${1}-${2}-${3}${4}")
    spelled = spelled.str.replace(_DB2, "${1} ${2}:${3}:${4}")
    parts = spelled.str.to_lowercase().str.extract_groups(_DATE).struct.unnest()
    day_first, pattern = _day_comes_first(parts, text, rows, time_format)
    day, month = ("first", "second") if day_first else ("second", "first")
    numbered = {name: f"{number}" for number, name in enumerate(_MONTHS, 1)}
    named_month = pl.coalesce("^month[345]$").str.head(3).replace(numbered)
    parts = parts.with_columns(
        day=pl.coalesce("^day.$", day),
        month=pl.coalesce("month1", month, named_month).cast(pl.Int32, strict=False),
        year=pl.coalesce("^year.$").cast(pl.Int32, strict=False),
    )
    undated = parts.filter(pl.col("year").is_null())["month"].drop_nulls()
    crosses_new_year = 12 in undated and 1 in undated and 6 not in undated
    year, short = pl.col("year"), pl.coalesce(r"^year\d$").str.len_bytes() == 2
    year = year + pl.when(~short).then(0).when(year < 69).then(2000).otherwise(1900)
    year = year.fill_null(ASSUMED_YEAR - ((pl.col("month") > 6) & crosses_new_year).cast(pl.Int32))
    midnight = pl.format("{}-{}-{}", year, "month", "day").str.to_date("%Y-%m-%d", strict=False)
    offset = _offset(_named_zones(parts, rows, zone))
    times = parts.select(wall=midnight.dt.epoch("us") + _since_midnight(), offset=offset)
    local, utc = times.select(
        local=pl.when(pl.col("offset").is_null()).then("wall"),
        utc=pl.col("wall") - pl.col("offset"),
    )
    return Dates(local, utc, None, pattern, len(undated) > 0)


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)


def _since_midnight() -> pl.Expr:
    """In microseconds; null for a time that no clock shows."""
    hour, minute, second, half = _whole("hour"), _whole("minute"), _whole("sec"), pl.col("half")
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    )
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
    seconds = (hour * 60 + minute) * 60 + second
    shown = (minute < 60) & (second <= 60) & (seconds <= DAY)
    return pl.when(shown).then(seconds * 10**6 + micros.fill_null(0))


def _named_zones(parts: pl.DataFrame, rows: pl.Series, zone: str) -> dict[str, int]:
    """Minutes east of UTC, for the names that the dates use."""
    used = parts.filter(pl.col("sign").is_null())["zone"].unique().drop_nulls()
    hours = {name: _ZONES[twin] - 1 for name, twin in _VAGUE_ZONES.items() if twin in used}
    for month in (1, 7):
        local = datetime(2020, month, 1, tzinfo=ZoneInfo(zone))
        hours[str(local.tzname()).lower()] = (local.utcoffset() or timedelta()) / timedelta(hours=1)
    hours |= _ZONES
    for name in sorted(set(used) - set(hours)):
        raise VagueZone(rows[(parts["zone"] == name).arg_true()[0]])
    return {name: round(60 * east) for name, east in hours.items()}


def _offset(zones: dict[str, int]) -> pl.Expr:
    """Microseconds east of UTC; null where no zone is named."""
    sign = pl.col("sign").replace_strict({"+": 1, "-": -1}, default=None, return_dtype=pl.Int64)
    named = pl.col("zone").replace_strict(zones, default=None, return_dtype=pl.Int64)
    return pl.coalesce(sign * (_whole("hours") * 60 + _whole("minutes")), named) * 60 * 10**6


def _day_comes_first(
    parts: pl.DataFrame, text: pl.Series, rows: pl.Series, time_format: str | None
) -> tuple[bool, str | None]:
    """Whether 01/02/2024 is in February, and the pattern that says so if the data settled it."""
    first, second = (parts[name].cast(pl.Int32, strict=False) for name in ("first", "second"))
    if time_format and re.search("%[dm].*%[dm].*%[yY]", time_format):
        return time_format.index("%d") < time_format.index("%m"), None
    differ = (first != second).arg_true()
    if not len(differ):
        return True, None
    example = str(text.gather(differ).min())
    day_first, month_first = _pattern(example, "dm"), _pattern(example, "md")
    days = (first.is_between(13, 31) & (second <= 12)).arg_true()
    months = (second.is_between(13, 31) & (first <= 12)).arg_true()
    if len(days) and len(months):
        raise AmbiguousOrder(rows[days[0]], [day_first, month_first], rows[months[0]])
    if not len(days) and not len(months):
        raise AmbiguousOrder(rows[differ[0]], [day_first, month_first])
    # 24/03/09, 24/03/10, 24/03/11 are more likely three days than one day of three years.
    years = parts["year2"].cast(pl.Int32, strict=False)
    if len(days) and (years <= 31).all() and years.n_unique() > first.n_unique():
        raise AmbiguousOrder(rows[differ[0]], [_pattern(example, "ymd"), day_first])
    return len(days) > 0, day_first if len(days) else month_first


def _pattern(example: str, order: str) -> str:
    """The strptime pattern of `example`, with its fields in an order such as "dm" or "ymd"."""
    day = re.search(r"\d+([-/.])\d+[-/.](\d+)", example)
    dash, year = day.groups() if day else ("/", "2000")
    pattern = dash.join(f"%{letter}" for letter in (order + "yY"[len(year) == 4])[:3])
    if time := re.search(r"(?i)\d:\d\d(:\d\d)?(\.\d+)?\s*([ap]m)?", example):
        seconds, fraction, half = time.groups()
        pattern += f" %{'I' if half else 'H'}:%M{':%S' * bool(seconds)}{'.%f' * bool(fraction)}"
        pattern += " %p" * bool(half)
    return pattern


def _nanos(text: pl.Series) -> pl.Series | None:
    if not (text.str.len_bytes() >= len("1/1/20 0:00:00.0000001")).any():
        return None
    if not text.str.contains(r"[.,]\d{6}0{0,2}[1-9]").any():
        return None
    digits = text.str.extract(r":\d\d[.,]\d{6}(\d{1,3})").str.pad_end(3, "0")
    return digits.cast(pl.Int64, strict=False).fill_null(0)
