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
from eventscope.detect.unsigned import unsigned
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
    weekday, by_day, by_month = -1, 1.0, 1.0
    for at in range(len(segments)):
        own, hourly = segments[at], rate
        if own.hour >= 0:
            prior = rate * (own.like_hour if leans else 1.0)
            if is_first_day:  # The hour before is the best guide to one that is new.
                prior = _shrunk(cells, HOURS + (own.hour + 23) % 24, rate, damping)
            hourly = _shrunk(cells, HOURS + own.hour, prior, damping)
        if own.weekday != weekday:
            weekday, by_month = own.weekday, 1.0
            # One day may be busy by chance, so a working day counts against a usual one.
            doubt = damping + rate * day * (1.0 if weekday < SUNDAY - 1 else 0.1)
            by_day = _shrunk(cells, WEEKDAYS + weekday, own.like_day if leans else 1.0, doubt)
            if own.month:
                prior = own.like_month if leans else 1.0
                by_month = _shrunk(cells, MONTH + own.month, prior, damping + rate * day / 2)
        own.like = own.like_hour * own.like_day * own.like_month if leans else 1.0
        own.hourly, own.daily, own.shaped = hourly, hourly * by_day, hourly * by_day * by_month
    return factor(cells, LEVEL, damping)


@step
def _shrunk(cells: Cells, slot: int, prior: float, damping: float) -> float:
    at = unsigned(slot)
    return float(prior * (cells[at, 0] + damping) / (prior * cells[at, 1] + damping))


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
    Weekdays learn first, so that a first weekend does not pass for a lower level.
    """
    cells, is_settled = record.cells, record.age > fading.day
    level, observed, base, shaped = factor(cells, LEVEL, _SHRINKAGE), 0.0, 0.0, 0.0
    scale, day = record.shift * times, (0.0, 0.0, 1.0)
    for at in range(len(segments) if is_settled and segments[0].weekday >= 0 else 0):
        own = segments[at]
        # A day's segments are blended first: each would wait for the last one's store.
        kept = _kept(fading.weekday * (own.end - own.first) * times)
        due = own.hourly * level * own.base * scale
        day = day[0] * kept + own.observed, day[1] * kept + due, day[2] * kept
        if at + 1 == len(segments) or segments[at + 1].weekday != own.weekday:
            _renew(cells, WEEKDAYS + own.weekday, day[0], day[1], day[2])
            day = 0.0, 0.0, 1.0
    for own in segments:
        seen, exposure, steps = own.observed, own.base * scale, (own.end - own.first) * times
        off = news = 1.0
        if own.weekday >= SUNDAY - 1 and is_settled:
            known = own.daily / own.hourly
            off = _shrunk(cells, WEEKDAYS + own.weekday, known, _SHRINKAGE)
            news = off / known
        if own.hour >= 0:
            blend(cells, HOURS + own.hour, seen, exposure * off, fading.hour * steps)
        if own.month > 0 and is_settled:
            due = own.daily * news * level * exposure
            blend(cells, MONTH + own.month, seen, due, fading.month * steps)
        observed, base = observed + seen, base + exposure * (own.like if record.family else off)
        shaped += own.shaped * news * exposure
    steps = segments[len(segments) - 1].end * times
    blend(cells, RATE, observed, base, fading.rate * steps)
    if is_settled:
        blend(cells, LEVEL, observed, shaped, fading.level * steps)


@step
def blend(cells: Cells, slot: int, observed: float, expected: float, fading: float) -> None:
    _renew(cells, slot, observed, expected, _kept(fading))


@step
def _kept(fading: float) -> float:
    return max(1 - fading, 0.25)


@step
def _renew(cells: Cells, slot: int, observed: float, expected: float, kept: float) -> None:
    at = unsigned(slot)
    cells[at, 0], cells[at, 1] = cells[at, 0] * kept + observed, cells[at, 1] * kept + expected


@step
def is_first_day_off(cells: Cells, weekday: int) -> bool:
    return weekday >= SUNDAY - 1 and cells[WEEKDAYS + weekday, 1] == 0
