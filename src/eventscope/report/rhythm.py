"""Events by hour and day, where they keep to a daily round."""

from typing import NamedTuple

import numpy as np
import polars as pl

from eventscope.events.clock import DAY, MINUTE
from eventscope.events.phrases import day_and_month
from eventscope.report.timeline import Timeline

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_QUARTER = 15 * MINUTE  # Every zone's hours begin on one.
_FEWEST_DAYS, _MOST_DATES, _MOST_DAYS = 3, 14, 3_650
_LEAST_SWING = 1.6  # between the busiest hours and the quietest
_LEAST_AGREEMENT = 0.7  # the correlation between the hours of odd days and of even ones
_HOURS = 6  # in the busiest stretch, and in the quietest


class Rhythm(NamedTuple):
    rows: dict[str, list[float]]  # by weekday, or by date if there are few: each hour's events
    top: float  # of the colour scale
    busiest: tuple[int, int]  # hours
    quietest: tuple[int, int]
    shares: tuple[float, float]  # of the events, in those two stretches


def rhythm(timeline: Timeline) -> Rhythm | None:
    clock, stream = timeline.clock, timeline.stream
    length = clock.units(int(stream.ticks[-1] - stream.ticks[0])) / DAY
    is_fine = clock.kind == "date" and clock.resolution <= clock.ticks(_QUARTER)
    if not (is_fine and _FEWEST_DAYS - 0.5 < length < _MOST_DAYS):
        return None
    quarters = stream.ticks // clock.ticks(_QUARTER)
    events = np.bincount(quarters - quarters[0], stream.weights)
    seconds = pl.Series((quarters[0] + np.arange(len(events))) * _QUARTER)
    times = pl.from_epoch(seconds).dt.replace_time_zone("UTC").dt.convert_time_zone(clock.zone)
    dates = times.dt.date()
    days = dates.to_physical().to_numpy() - dates.to_physical()[0]
    table = np.zeros((days.max() + 1, 24))
    np.add.at(table, (days, times.dt.hour().to_numpy()), events)
    # One flood must not pass for a habit.
    usual = np.minimum(table, np.quantile(table[table > 0], 0.95, method="lower"))
    hours, halves = usual.sum(axis=0), (usual[::2].sum(axis=0), usual[1::2].sum(axis=0))
    if not all(half.std() for half in halves) or np.corrcoef(*halves)[0, 1] < _LEAST_AGREEMENT:
        return None
    shares = sum(np.roll(hours, -later) for later in range(_HOURS)) / hours.sum()
    if shares.max() < _LEAST_SWING * shares.min():
        return None
    if len(table) <= _MOST_DATES:
        named = dates.unique(maintain_order=True)
        rows = {day_and_month(date): table[(date - named[0]).days] for date in named}
        top = usual.max()
    else:
        weekdays = (dates[0].weekday() + np.arange(len(table))) % 7
        rows = {name: table[weekdays == at].mean(axis=0) for at, name in enumerate(_WEEKDAYS)}
        top = np.quantile(list(rows.values()), 0.98)
    busiest, quietest = ((int(at), (int(at) + _HOURS) % 24) for at in shares.argsort()[[-1, 0]])
    return Rhythm(
        {name: row.tolist() for name, row in rows.items()},
        float(top) or 1.0,
        busiest,
        quietest,
        (float(shares.max()), float(shares.min())),
    )
