"""A slice's expected counts from its past: a rate for the hour, times factors for the day and level.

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
        cycles = (
            min((seconds or 0) / steps / length, 1) / visits
            for length, visits in zip(lengths, _VISITS, strict=True)
        )
        level = min(max(seconds / DAY, 1 / 200), 1 / 8) if seconds else 1 / 32
        return cls(*cycles, 1 / memory / steps, level / steps, DAY / seconds if seconds else 0.0)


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
def expect(record: Line, segments: NDArray[Any], noise: float, day: float) -> float:
    """Fill in the segments' rates, before the level. Returns the level."""
    cells, is_first_day = record.cells, record.age < day
    rate, damping = mean_rate(cells), _SHRINKAGE * noise
    daily = rate * day
    for at in range(len(segments)):
        own = segments[at]
        own.hourly = own.daily = own.shaped = rate
        if own.hour >= 0:
            seen, base = cells[HOURS + own.hour, 0], cells[HOURS + own.hour, 1]
            prior, before = rate, HOURS + (own.hour + 23) % 24
            if is_first_day:  # The hour before is the best guide to one that is new.
                prior *= (cells[before, 0] + damping) / (rate * cells[before, 1] + damping)
            own.hourly = own.daily = own.shaped = (
                prior * (seen + damping) / (prior * base + damping)
            )
        if own.weekday >= 0:
            # One day may be busy by chance, so a working day counts against a usual one.
            doubt = damping + daily * (1.0 if own.weekday < SUNDAY - 1 else 0.1)
            own.daily = own.shaped = own.hourly * factor(cells, WEEKDAYS + own.weekday, doubt)
            if own.month:
                own.shaped *= factor(cells, MONTH + own.month, damping + daily / 2)
    return factor(cells, LEVEL, damping)


@step
def learn(record: Line, segments: NDArray[Any], fading: Fading, times: int) -> None:
    """From segments that `expect` has filled in. They count so many `times`.

    What the hours have yet to learn must not go into the other tables, so those wait a day.
    """
    cells, scale, is_first_day = record.cells, record.shift, record.age <= fading.day
    observed = base = shaped = 0.0
    level = factor(cells, LEVEL, _SHRINKAGE)
    for at in range(len(segments)):
        own = segments[at]
        exposure, steps = own.base * scale * times, (own.end - own.first) * times
        if own.hour >= 0:
            blend(cells, HOURS + own.hour, own.observed, exposure, fading.hour * steps)
        if own.weekday >= 0 and not is_first_day:
            blend(
                cells,
                WEEKDAYS + own.weekday,
                own.observed,
                own.hourly * level * exposure,
                fading.weekday * steps,
            )
            if own.month:
                blend(
                    cells,
                    MONTH + own.month,
                    own.observed,
                    own.daily * level * exposure,
                    fading.month * steps,
                )
        observed, base, shaped = (
            observed + own.observed,
            base + exposure,
            shaped + own.shaped * exposure,
        )
    steps = segments[len(segments) - 1].end * times
    blend(cells, RATE, observed, base, fading.rate * steps)
    if not is_first_day:
        blend(cells, LEVEL, observed, shaped, fading.level * steps)


@step
def blend(cells: Cells, slot: int, observed: float, expected: float, fading: float) -> None:
    kept = max(1 - fading, 0.25)
    cells[slot, 0] = cells[slot, 0] * kept + observed
    cells[slot, 1] = cells[slot, 1] * kept + expected


@step
def is_first_day_off(cells: Cells, weekday: int) -> bool:
    return weekday >= SUNDAY - 1 and cells[WEEKDAYS + weekday, 1] == 0
