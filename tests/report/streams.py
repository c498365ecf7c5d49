"""Small streams with known stories."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

import eventscope as es
from eventscope.report.timeline import Timeline

START = datetime(2024, 1, 1, tzinfo=UTC)  # a Monday
DAY = 86_400


def day(number):
    return datetime.fromtimestamp(START.timestamp() + number * DAY, UTC)


def near(moment, number, minutes=30):
    """Whether an incident's own edge is at the start of a day, within the gaps between events."""
    return abs(moment - day(number)) <= timedelta(minutes=minutes)


def at_seconds(seconds, **columns):
    micros = (np.asarray(seconds) * 1e6).astype(np.int64) + int(START.timestamp() * 1e6)
    return pl.DataFrame({"time": pl.Series(micros).cast(pl.Datetime("us")), **columns})


def daily(rates, seed=0, hosts=None, labels="abcd"):
    """Poisson events at each day's rate. `hosts` gives a day's shares of four hosts."""
    random = np.random.default_rng(seed)
    days = []
    for number, rate in enumerate(rates):
        count = random.poisson(rate)
        shares = hosts(number) if hosts else None
        days.append(
            at_seconds(
                (number + random.random(count)) * DAY,
                label=pl.Series(random.choice(list(labels), count).tolist(), dtype=pl.String),
                host=random.choice(["ash", "elm", "fir", "oak"], count, p=shares),
            )
        )
    return pl.concat([frame for frame in days if len(frame)])


def timeline_of(events):
    return Timeline.of_scan(es.CubeScope().scan(events), events.stream())


def with_follower(frame, cause, effect, lag):
    causes = frame.filter(pl.col("label") == cause)
    later = pl.col("time") + pl.duration(seconds=lag)
    return pl.concat([frame, causes.with_columns(later, label=pl.lit(effect))])
