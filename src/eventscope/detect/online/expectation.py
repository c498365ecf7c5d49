"""A slice's expected counts from its past: an hour's rate, times factors for day and level.

Each is a fading ratio of observed to expected, which learns what the ones before it leave over, as
in Holt-Winters smoothing. It is shrunk by as many events as the slice's bursts are worth.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.detect.calendar import SUNDAY, Dates
from eventscope.detect.statistic import TINY
from eventscope.events.clock import DAY, HOUR, MINUTE

# Where each table begins among a slice's cells. Only all events together have the last two.
RATE, LEVEL, HOURS, WEEKDAYS, MONTH, CELLS = 0, 1, 2, 26, 33, 36
MINUTES, FINE_CELLS = 168, 312  # after the hours of the week
_FINEST = 10 * MINUTE
_VISITS = (14, 6, 6, 6, 14)  # to a slot, over which each cycle's table fades
_SHRINKAGE = 6.0  # bursts

Cells = NDArray[np.float32]  # observed and expected, by slot
Line = Any  # of a structured array; in a kernel, its fields are attributes

# A run of a window's steps that lie in the same slots.
SEGMENT = np.dtype(
    [
        *((name, "i8") for name in ("first", "end", "hour", "weekday", "month")),
        *((name, "f8") for name in ("base", "observed", "hourly", "daily", "shaped")),
        *((name, "f8") for name in ("like_hour", "like_day", "like_month", "like")),  # all events'
    ]
)


class Fading(NamedTuple):
    """The share of each table that one step of the clock replaces."""

    hour: float
    weekday: float
    month: float
    week_hour: float
    minute: float
    rate: float
    level: float
    day: float  # in windows

    @classmethod
    def of(cls, seconds: float | None, steps: int, memory: float) -> "Fading":
        """For windows of so many `seconds` and `steps`, of which the rate remembers `memory`."""
        lengths = (HOUR, DAY, DAY, HOUR, _FINEST)
        hour, weekday, month, week_hour, minute = (
            min((seconds or 0) / steps / length, 1) / visits
            for length, visits in zip(lengths, _VISITS, strict=True)
        )
        level = min(max(seconds / DAY, 1 / 200), 1 / 8) if seconds else 1 / 32
        return cls(
            hour,
            weekday,
            month,
            week_hour,
            minute,
            1 / memory / steps,
            level / steps,
            DAY / seconds if seconds else 0.0,
        )


def slots_of(dates: Dates, seconds: float) -> NDArray[np.int64]:
    """The hour, weekday, part of the month, hour of the week and ten minutes of some steps.

    A cycle that steps of so many `seconds` cannot follow has -1.
    """
    hour = dates.second // HOUR
    month = (dates.monthday == 0) + 2 * (dates.monthday == 30)
    slots = np.column_stack(
        [hour, dates.weekday, month, 24 * dates.weekday + hour, MINUTES + dates.second // _FINEST]
    )
    return np.where(
        [seconds < DAY, *[seconds <= DAY] * 2, seconds < DAY, seconds < HOUR], slots, -1
    )


@step
def factor(cells: Cells, slot: int, damping: float) -> float:
    return float((cells[slot, 0] + damping) / (cells[slot, 1] + damping))


@step
def mean_rate(cells: Cells) -> float:
    return float((cells[RATE, 0] + 0.5) / max(cells[RATE, 1], TINY))


@step
def expect(record: Line, segments: NDArray[Any], noise: float, day: float, leans: bool) -> float:
    """Fill in the segments' rates, before the level. Returns the level.

    A slice that `leans` on all events takes their cycles until it has shown its own.
    """
    cells, is_first_day = record.cells, record.age < day and not record.family
    rate, damping = mean_rate(cells), _SHRINKAGE * noise
    for own in segments:
        own.like = own.like_hour * own.like_day * own.like_month if leans else 1.0
        own.hourly = rate
        if own.hour >= 0:
            prior, before = rate * (own.like_hour if leans else 1.0), HOURS + (own.hour + 23) % 24
            if is_first_day:  # The hour before is the best guide to one that is new.
                prior = _shrunk(cells, before, rate, damping)
            own.hourly = _shrunk(cells, HOURS + own.hour, prior, damping)
        own.daily = own.shaped = own.hourly
        if own.weekday >= 0:
            # One day may be busy by chance, so a working day counts against a usual one.
            doubt = damping + rate * day * (1.0 if own.weekday < SUNDAY - 1 else 0.1)
            own.daily *= _shrunk(
                cells, WEEKDAYS + own.weekday, own.like_day if leans else 1.0, doubt
            )
            own.shaped = own.daily
            if own.month:
                prior = own.like_month if leans else 1.0
                own.shaped *= _shrunk(cells, MONTH + own.month, prior, damping + rate * day / 2)
    return factor(cells, LEVEL, damping)


@step
def _shrunk(cells: Cells, slot: int, prior: float, damping: float) -> float:
    return float(prior * (cells[slot, 0] + damping) / (prior * cells[slot, 1] + damping))


@step
def share_cycles(record: Line, segments: NDArray[Any]) -> None:
    """From all events, whose rates the segments have."""
    for own in segments:
        own.like_hour = own.hourly / mean_rate(record.cells)
        own.like_day, own.like_month = own.daily / own.hourly, own.shaped / own.daily


@step
def learn(record: Line, segments: NDArray[Any], fading: Fading, times: int) -> None:
    """From segments that `expect` has filled in. They count so many `times`.

    What the hours have yet to learn must not go into the other tables, so those wait a day.
    """
    cells, is_settled = record.cells, record.age > fading.day
    level, observed, base, shaped = factor(cells, LEVEL, _SHRINKAGE), 0.0, 0.0, 0.0
    for own in segments:
        seen, exposure, steps = (
            own.observed,
            own.base * record.shift * times,
            (own.end - own.first) * times,
        )
        if own.hour >= 0:
            blend(cells, HOURS + own.hour, seen, exposure, fading.hour * steps)
        if own.weekday >= 0 and is_settled:
            due = own.hourly * level * exposure
            blend(cells, WEEKDAYS + own.weekday, seen, due, fading.weekday * steps)
            if own.month:
                due = own.daily * level * exposure
                blend(cells, MONTH + own.month, seen, due, fading.month * steps)
        observed, base, shaped = (
            observed + seen,
            base + exposure * own.like,
            shaped + own.shaped * exposure,
        )
    steps = segments[len(segments) - 1].end * times
    blend(cells, RATE, observed, base, fading.rate * steps)
    if is_settled:
        blend(cells, LEVEL, observed, shaped, fading.level * steps)


@step
def blend(cells: Cells, slot: int, observed: float, expected: float, fading: float) -> None:
    kept = max(1 - fading, 0.25)
    cells[slot, 0] = cells[slot, 0] * kept + observed
    cells[slot, 1] = cells[slot, 1] * kept + expected


@step
def is_first_day_off(cells: Cells, weekday: int) -> bool:
    return weekday >= SUNDAY - 1 and cells[WEEKDAYS + weekday, 1] == 0
