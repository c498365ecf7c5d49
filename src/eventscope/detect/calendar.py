"""Where times fall in the day, the week and the month, on the stream's own wall clock."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.clock import DAY, Scale

SUNDAY = 6
_THURSDAY = 3  # 1 January 1970
_MONTH_END = 3  # days that are counted back from the end of a month


class Dates(NamedTuple):
    day: NDArray[np.int64]  # since 1970
    second: NDArray[np.int64]  # of the day
    weekday: NDArray[np.int64]  # from Monday; a holiday counts as a Sunday
    is_holiday: NDArray[np.bool_]
    monthday: NDArray[np.int64]  # from 0; the last three days of any month are 28, 29 and 30


@dataclass(frozen=True)
class Calendar:
    """For a clock whose unit has a length. Plain numbers count days from their zero."""

    scale: Scale
    holidays: str | None = None

    def wall(self, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
        """Seconds on the wall clock, from those since 1970 in UTC."""
        if self.scale.kind != "date" or self.scale.zone == "UTC":
            return seconds
        whole = np.floor(seconds).astype(np.int64)
        local = _dates(whole).dt.replace_time_zone("UTC").dt.convert_time_zone(self.scale.zone)
        ahead = local.dt.replace_time_zone(None).dt.epoch("s").to_numpy() - whole
        return np.asarray(seconds + ahead)

    def offsets(self, wall: NDArray[np.float64]) -> NDArray[np.int64]:
        """How far ahead of UTC the wall clock is when it first shows each time, in seconds."""
        whole = np.floor(wall).astype(np.int64)
        if self.scale.kind != "date" or self.scale.zone == "UTC":
            return np.zeros_like(whole)
        instants = _dates(whole).dt.replace_time_zone(
            self.scale.zone, ambiguous="earliest", non_existent="null"
        )
        filled = instants.dt.epoch("s").fill_null(strategy="backward").fill_null(strategy="forward")
        return np.asarray(whole - filled.to_numpy())

    def dates(self, wall: NDArray[np.float64]) -> Dates:
        day, second = np.divmod(np.floor(wall).astype(np.int64), DAY)
        is_holiday, monthday = np.zeros(len(day), np.bool_), np.zeros_like(day)
        if self.scale.kind == "date" and len(day):
            months = day.astype("datetime64[D]").astype("datetime64[M]")
            first, following = ((months + n).astype("datetime64[D]").astype(int) for n in (0, 1))
            monthday = np.where(following - day <= _MONTH_END, 31 + day - following, day - first)
            if self.holidays:
                from eventscope.events.holidays import holiday_days

                years = months[[0, -1]].astype(int) // 12 + 1970
                is_holiday = np.isin(day, holiday_days(self.holidays, *years.tolist()))
        weekday = np.where(is_holiday, SUNDAY, (day + _THURSDAY) % 7)
        return Dates(day, second, weekday, is_holiday, monthday)


def _dates(seconds: NDArray[np.int64]) -> pl.Series:
    return pl.Series(seconds * 1000).cast(pl.Datetime("ms"))
