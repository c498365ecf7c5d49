"""Made-up logs whose times are given in hours from a Monday's midnight."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import eventscope as es

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
HOSTS = [f"h{number}" for number in range(6)]
HOURS = (pl.col("time") - MONDAY).dt.total_milliseconds() / 3.6e6


def steady(random, days, daily):
    return random.uniform(0, 24 * days, random.poisson(days * daily))


def cyclic(random, days, daily):
    """With busy afternoons."""
    hours = steady(random, days, 1.8 * daily)
    return hours[1.8 * random.random(len(hours)) < 1 + 0.8 * np.cos((hours - 14) * np.pi / 12)]


def log(random, hours, origin=MONDAY, **columns):
    """A list is a choice for each row. There are hosts and events, unless they are given."""
    frame = pl.DataFrame({"time": (np.asarray(hours) * 3.6e6).astype(np.int64)})
    for name, own in ({"host": HOSTS, "event": ["read", "write", "list"]} | columns).items():
        cells = random.choice(own, len(hours)) if isinstance(own, list) else own
        frame = frame.with_columns(pl.Series(name, np.broadcast_to(cells, len(hours))))
    return frame.with_columns(time=origin + pl.duration(milliseconds="time"))


def during(start, end):
    return HOURS.is_between(start, end, "left")


def scan(*parts, **options):
    return es.CubeScope(threads=1, **options).scan(pl.concat(parts).sort("time"))


def hour(moment):
    return (moment - MONDAY) / timedelta(hours=1)


def told(found):
    """Each incident's kind, slice, start and end."""
    return [
        (kind, {one["attribute"]: one["value"] for one in values}, hour(start), hour(end))
        for kind, values, start, end in found.incidents["kind", "slice", "start", "end"].rows()
    ]


def incident(kind, start, end, slack, **values):
    return kind, values, pytest.approx(start, abs=slack), pytest.approx(end, abs=slack)


def raised(found):
    """The end of each window in which the past alone opened an incident, with its sentence."""
    return [(hour(end), text) for end, text in found.windows["end", "raised"].drop_nulls().rows()]
