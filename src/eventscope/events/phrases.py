"""Times, shares and lists, as they read within a sentence."""

import math
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from eventscope.events.clock import SECONDS, Scale
from eventscope.text import clipped, figure, quoted

Moment = datetime | float

# Spelled here, as strftime's names follow the locale and the rest of a sentence does not.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def valued(attribute: str, value: str) -> str:
    """Such as '`site` = `oslo`'."""
    return f"{quoted(clipped(attribute))} = {quoted(clipped(value))}"


def joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def percent(share: float) -> str:
    """Never 0% or 100% unless it is exactly so."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.995 <= share < 1:
        return "over 99%"
    return f"{figure(100 * share, 2)}%"


def times_as_often(ratio: float) -> str:
    """Such as '340 times'. Past a million, the digits say only how short the window is."""
    return "over a million times" if ratio > 1e6 else f"{figure(ratio, 2)} times"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def duration(units: float, scale: Scale) -> str:
    """A measured length of time, to two digits."""
    if scale.seconds_per_unit is None or units <= 0:
        return figure(units, 2)
    seconds = units * scale.seconds_per_unit
    step = next((SECONDS[unit] for unit in "dhms" if seconds >= 2 * SECONDS[unit]), 0.001)
    amount = seconds / step
    rounded = round(amount) if amount >= 10 else float(f"{amount:.2g}")
    return scale.spoken(rounded * step / scale.seconds_per_unit)


class Times:
    """Words for moments and periods, as exact as `step`, the least length that matters."""

    def __init__(self, column: str, step: float) -> None:
        self._column, self._step = f"{quoted(clipped(column))} " if column else "", step

    def moment(self, at: Moment) -> str:
        """'3 Mar 2025', '3 Mar 2025, 14:00' or '1,200'."""
        if not isinstance(at, datetime):
            decimals = max(0, 1 - math.floor(math.log10(self._step))) if self._step > 0 else 6
            written = f"{at:,.{decimals}f}"
            return written.rstrip("0").rstrip(".") if decimals else written
        return _date(at) if self._is_daily else f"{_date(at)}, {self.hour(at)}"

    def hour(self, at: datetime) -> str:
        if self._step < 1:
            return at.time().isoformat("milliseconds")
        return at.time().isoformat("minutes" if self._step >= 60 else "seconds")

    def period(self, start: Moment, end: Moment) -> str:
        """'3 to 9 Mar 2025' or '3 Mar 2025, 14:00 to 16:00'. It stops just short of `end`."""
        if not (isinstance(start, datetime) and isinstance(end, datetime)):
            return f"{self._column}{self.moment(start)} to {self.moment(end)}"
        last = max(start, end - timedelta(microseconds=1))
        if self._is_daily:
            if start.date() == last.date():
                return _date(start)
            if start.year != last.year:
                return f"{_date(start)} to {_date(last)}"
            month = "" if start.month == last.month else f" {_MONTHS[start.month - 1]}"
            return f"{start.day}{month} to {_date(last)}"
        if start.date() != last.date():
            return f"{self.moment(start)} to {self.moment(end)}"
        until = "midnight" if end.time() == time() else self.hour(end)
        return self.moment(start) + (f" to {until}" if until != self.hour(start) else "")

    def at(self, moment: Moment) -> str:
        """`moment` with its preposition."""
        if isinstance(moment, datetime):
            return f"on {self.moment(moment)}"
        return f"at {self._column}{self.moment(moment)}"

    def during(self, start: Moment, end: Moment) -> str:
        """`period` with its preposition."""
        one_day = (
            isinstance(start, datetime)
            and isinstance(end, datetime)
            and (end - timedelta(microseconds=1)).date() <= start.date()
        )
        return f"{'on' if one_day else 'from'} {self.period(start, end)}"

    @property
    def _is_daily(self) -> bool:
        return self._step >= SECONDS["d"]


def day_and_month(at: date) -> str:
    return f"{at.day} {_MONTHS[at.month - 1]}"


def _date(at: datetime) -> str:
    return f"{day_and_month(at)} {at.year}"
