"""Single times that the user gives, such as `--start`."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import polars as pl

from eventscope.arguments import plain_time
from eventscope.errors import SettingsError
from eventscope.events.clock import EPOCH_UNITS, Clock, Moment
from eventscope.events.dates import AmbiguousOrder, VagueZone, parse_dates
from eventscope.events.times import epoch_unit
from eventscope.events.zones import instants
from eventscope.text import quoted


def units_at(when: Moment, option: str, clock: Clock) -> Fraction:
    """`when` exactly: in seconds since 1970 on a date clock, else in the column's unit."""
    when = plain_time(when)
    text = str(when).strip()
    number = _number(text)
    if clock.kind == "number":
        if number is None:
            raise SettingsError(
                f"{option}: {quoted(text)} is not a number, as the times of the events are. "
                "Give a number, or --epoch if they are Unix time."
            )
        return number
    if number is not None and (unit := clock.epoch or epoch_unit(float(number), float(number))):
        return number / EPOCH_UNITS[unit]
    if isinstance(when, datetime) and when == when:  # pandas' NaT is unequal to itself
        aware = when if when.tzinfo else when.replace(tzinfo=ZoneInfo(clock.zone))
        micros = (aware - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
        return Fraction(micros * 1000 + getattr(when, "nanosecond", 0), 10**9)
    with suppress(AmbiguousOrder, VagueZone):
        dates = parse_dates(pl.Series([text]), zone=clock.zone)
        micros = instants(dates, clock.zone)[0][0]
        if micros is not None and not dates.lack_year:
            return Fraction(micros * 1000 + (0 if dates.nanos is None else dates.nanos[0]), 10**9)
    raise SettingsError(
        f"{option}: {quoted(text)} is not a clear date. "
        "Write one such as 2024-03-01 or 2024-03-01T08:30."
    )


def _number(text: str) -> Fraction | None:
    with suppress(ArithmeticError):
        number = Decimal(text)
        if number.is_finite() and abs(number.adjusted()) < 300:
            return Fraction(number)
    return None
