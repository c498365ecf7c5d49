"""The local calendar: when its tests change, and whether events follow it at all."""

import functools
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import LimitError
from eventscope.events.clock import DAY, HOUR, Clock
from eventscope.events.views import RegimePath, Sequences
from eventscope.pcim.context_tests import CalendarTest
from eventscope.pcim.shards import total_exposure

MAX_YEARS = 300
_QUARTER = 900  # seconds; every zone's offset is a whole number of these
_BLOCK = 3  # hours that the offered tests tell apart
_CLEAR = 6.0  # the F ratio at which a cycle is plain
_TRIED_LABELS = 20
_STEPS_AN_EVENT, _FREE_STEPS = 10, 2e6  # what the calendar may add to a sweep


class Period(NamedTuple):
    """The ticks over which tests must be answered."""

    first: int
    last: int
    origin: Fraction = Fraction(0)  # the Unix time of tick 0
    regimes: RegimePath | None = None

    @classmethod
    def of(cls, sequences: Sequences) -> "Period":
        return cls(
            int(sequences.starts.min()), int(sequences.ends.max()), regimes=sequences.regimes
        )


class Schedule(NamedTuple):
    ticks: NDArray[np.int64]  # just after each, the answers are those of its line
    hours: NDArray[np.int64]  # the lines; for the calendar alone, hours of the week
    answers: NDArray[np.bool_]  # by line and test
    tests: NDArray[np.int64]  # their numbers


def schedule(tests: dict[int, CalendarTest], clock: Clock, period: Period) -> Schedule:
    day, hour = np.divmod(np.arange(7 * 24), 24)
    answers = np.zeros((len(hour), len(tests)), np.bool_)
    for column, test in enumerate(tests.values()):
        place = hour if test.part == "hour" else day
        answers[:, column] = (test.start <= place) & (place < test.end)
    ticks, hours = [], np.zeros(0, np.int64)
    if tests:
        first, last = (
            (tick / clock.ticks_per_unit + period.origin) // _QUARTER for tick in period[:2]
        )
        if (last - first) * _QUARTER > MAX_YEARS * 365.25 * DAY:
            raise LimitError(f"Calendar tests can span {MAX_YEARS} years at most.")
        seconds = np.arange(first, last + 1) * _QUARTER
        hours = _local_hours(seconds, clock.zone) % len(hour)
        patterns = np.unique(answers, axis=0, return_inverse=True)[1][hours]
        changes = np.flatnonzero(np.diff(patterns, prepend=-1))
        # One tick early, so that an event on the hour is within that hour.
        per, origin = clock.ticks_per_unit, period.origin
        over, under = per.numerator, per.denominator * origin.denominator
        since = (at * origin.denominator - origin.numerator for at in seconds[changes].tolist())
        ticks = [part * over // under - 1 for part in since]  # Fractions are far slower.
        ticks[0], hours = period.first - 1, hours[changes]
    return Schedule(np.array(ticks, np.int64), hours, answers, np.array(list(tests), np.int64))


def _local_hours(seconds: NDArray[np.int64], zone: str) -> NDArray[np.int64]:
    """Hours on the wall clock since the Monday before 1970."""
    moments = pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    return (moments.dt.replace_time_zone(None).dt.epoch("s") // HOUR + 3 * 24).to_numpy()


def calendar_tests(sequences: Sequences, *, asked: bool) -> list[CalendarTest]:
    """Unless asked for, only for a plain cycle that is cheap to follow: each step is a state."""
    clock = sequences.clock
    days = clock.units(total_exposure(sequences)) / DAY
    budget = max(_STEPS_AN_EVENT * len(sequences.ticks), _FREE_STEPS)

    @functools.cache
    def groups() -> list[NDArray[np.int64]]:
        hours = _local_hours(sequences.ticks // int(clock.ticks_per_unit), clock.zone)
        busiest = np.argsort(-np.bincount(sequences.labels), kind="stable")[:_TRIED_LABELS]
        return [hours, *(hours[sequences.labels == label] for label in busiest)]

    def follows(step: int, steps: int) -> bool:
        # Dates with no time of day would make a cycle of midnights.
        visible = clock.units(clock.resolution) <= step * HOUR and days * 24 / step <= budget
        return asked or (
            visible and any(_has_cycle(own // step, steps) for own in groups() if len(own))
        )

    tests = []
    if follows(_BLOCK, 24 // _BLOCK):
        tests += [CalendarTest("hour", *ends) for ends in combinations(range(0, 24, _BLOCK), 2)]
    if follows(24, 7):
        tests += [CalendarTest("day", day, day + 1) for day in range(7)] + [
            CalendarTest("day", 5, 7)
        ]
    return tests


def _has_cycle(steps: NDArray[np.int64], length: int) -> bool:
    """An analysis of variance on root counts, so that a few bursts do not pass for a cycle."""
    counts = np.bincount(steps - steps.min() // length * length)
    table = np.sqrt(counts[: len(counts) // length * length]).reshape(-1, length)[1:]
    if len(table) < 3:
        return False
    table -= table.mean(axis=1, keepdims=True)
    between = len(table) * table.mean(axis=0).var(ddof=1)
    return bool(between > _CLEAR * table.var(axis=0, ddof=1).mean())
