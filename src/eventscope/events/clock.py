"""Clocks: every time is an int64 count of ticks, so that sums and comparisons are exact."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from typing import Literal
from zoneinfo import ZoneInfo

from eventscope.arguments import plain_time
from eventscope.errors import SettingsError
from eventscope.text import figure, quoted

Duration = str | float | timedelta
Moment = str | float | date

MINUTE, HOUR, DAY, WEEK = 60, 3_600, 86_400, 604_800  # in seconds
SECONDS = {"ms": 0.001, "s": 1.0, "m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}
# The durations that people would choose, up to a day.
ROUND_SECONDS = [
    *(digit * 10.0**power for power in range(-9, 0) for digit in (1, 2, 5)),
    *(count * unit for unit in (1, MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12, 24)),
]
EPOCH_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in a second
# Longer than any observed period, yet safe to add to any tick.
FOREVER = 2**62

_DURATION = re.compile(r"\s*((?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf)\s*(ms|s|m|h|d|w)?\s*")
_SPOKEN = (("d", "day"), ("h", "h"), ("m", "min"), ("s", "s"), ("ms", "ms"))


@dataclass(frozen=True)
class Scale:
    """What durations and rates mean. A model keeps this much of the clock it was learned on.

    The unit is the second on a date clock, and the column's own on a numeric one.
    """

    kind: Literal["date", "number"]
    zone: str = "UTC"
    time_unit: str | None = None  # of a numeric clock, where the user named it

    @property
    def seconds_per_unit(self) -> float | None:
        return 1.0 if self.kind == "date" else SECONDS.get(self.time_unit or "")

    def duration(self, given: Duration, option: str) -> float:
        """A duration such as `90s`, `inf` or a plain number, in units."""
        given = plain_time(given)
        text = f"{given.total_seconds()}s" if isinstance(given, timedelta) else str(given)
        match = _DURATION.fullmatch(text)
        if not match:
            raise SettingsError(
                f"{option}: {quoted(text)} is not a duration. "
                "Write one such as 500ms, 90s, 5m, 1h, 1d or 1w, or a plain number."
            )
        amount, suffix = float(match[1]), match[2]
        if suffix is None:
            return amount
        if self.seconds_per_unit is None:
            raise SettingsError(
                f"{option}: {text} means nothing on a clock of plain numbers. "
                "Give a plain number, or name the column's unit with --time-unit."
            )
        return amount * SECONDS[suffix] / self.seconds_per_unit

    def spoken(self, units: float) -> str:
        """A duration for people: '90 s', '5 min', '2 days', or a bare number."""
        if self.seconds_per_unit is None or not 0 < units < math.inf:
            # A duration that someone chose, such as 604800, is shown in full.
            return figure(units, 6 if float(f"{units:.6g}") == units else 3)
        seconds = units * self.seconds_per_unit
        for suffix, word in _SPOKEN:
            amount = round(seconds / SECONDS[suffix], 9)
            if amount == 1 or amount >= 2 or suffix == "ms":
                return f"{figure(amount)} {word}{'s' * (word == 'day' and amount != 1)}"
        raise AssertionError("milliseconds take every duration")


@dataclass(frozen=True, kw_only=True)
class Clock(Scale):
    """A scale with ticks. Date ticks count from 1970 UTC, numeric ones from the column's zero."""

    ticks_per_unit: Fraction
    resolution: int = 1  # in ticks: the step of the lattice that all the times lie on
    epoch: str | None = None  # the unit of a date clock that was written as Unix time

    def parse(self, when: Moment, option: str) -> int:
        """The tick of a time that the user gave: a date, in the clock's zone, or a number."""
        from eventscope.events.moments import units_at  # Dates need polars; a clock does not.

        tick = round(units_at(when, option, self) * self.ticks_per_unit)
        if abs(tick) >= FOREVER:
            raise SettingsError(
                f"{option}: {when} is too far from the events. Give a time nearer to them."
            )
        return tick

    def written(self, tick: int) -> str:
        """The time at `tick`, for a message."""
        moment = self.moment(tick)
        return f"{moment:%Y-%m-%d %H:%M:%S}" if isinstance(moment, datetime) else f"{moment:.15g}"

    def ticks(self, units: float) -> int:
        """A duration in ticks, at most `FOREVER`."""
        if units == math.inf:
            return FOREVER
        return min(round(Fraction(units) * self.ticks_per_unit), FOREVER)

    def units(self, ticks: float) -> float:
        return float(Fraction(ticks) / self.ticks_per_unit)

    def moment(self, tick: int) -> datetime | float:
        """The time at `tick`: an aware datetime in the clock's zone, or a number."""
        if self.kind == "number":
            return self.units(tick)
        since_1970 = timedelta(microseconds=int(int(tick) * 1_000_000 / self.ticks_per_unit))
        return (datetime(1970, 1, 1, tzinfo=UTC) + since_1970).astimezone(ZoneInfo(self.zone))
