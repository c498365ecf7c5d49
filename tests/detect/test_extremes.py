"""Odd counts and odd clocks."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from tests.detect.logs import HOSTS, cyclic, during, incident, log, scan, steady, told


def plain(found):
    return json.loads(json.dumps(found.to_json(), allow_nan=False))


def with_burst(random):
    """Times from 0 to 1, with a burst of one host from 0.7 to 0.705."""
    places = np.append(random.random(20_000), random.uniform(0.7, 0.705, 500))
    hosts = np.append(random.choice(HOSTS, 20_000), ["h1"] * 500)
    return places, hosts


def assert_burst(found, start, length, slack=0.0005):
    (one,) = found.incidents.to_dicts()
    assert (one["kind"], one["slice"]) == ("burst", [{"attribute": "host", "value": "h1"}])
    edges = [(one[edge] - start) / length for edge in ("start", "end")]
    assert edges == pytest.approx([0.7, 0.705], abs=slack)
    assert plain(found)["incidents"][0]["text"]


@pytest.mark.parametrize(
    ("start", "length"), [(0, 1), (-5000, 10_000), (0, 1e-4), (123_456, 1e6), (0, 1e15)]
)
def test_a_numeric_clock(random, start, length):
    places, hosts = with_burst(random)
    frame = pl.DataFrame({"time": start + length * places, "host": hosts})
    found = scan(frame, epoch="none") if length > 1e8 else scan(frame)
    assert_burst(found, start, length)
    assert found.incidents["live"][0]


@pytest.mark.parametrize(
    ("start", "length"),
    [
        (datetime(2024, 1, 1, tzinfo=UTC), timedelta(milliseconds=20)),
        (datetime(2024, 1, 1, 23, 59, 59, tzinfo=UTC), timedelta(seconds=2)),
        (datetime(1890, 1, 1, tzinfo=UTC), timedelta(days=50_000)),
    ],
)
def test_very_short_and_very_long_periods(random, start, length):
    places, hosts = with_burst(random)
    micros = pl.Series((places * (length / timedelta(microseconds=1))).astype(np.int64))
    found = scan(pl.select(time=start + pl.duration(microseconds=micros), host=pl.Series(hosts)))
    assert_burst(found, start, length)


def test_a_period_under_a_millisecond(random):
    places, hosts = with_burst(random)
    frame = pl.DataFrame({"time": (8e-4 * places).round(9), "host": hosts})
    assert_burst(scan(frame, time_unit="s"), 0, 8e-4)


def test_row_numbers_as_the_clock(random):
    hosts = random.choice(HOSTS, 20_000)
    hosts[14_000:14_100] = "h1"
    found = scan(pl.DataFrame({"time": np.arange(20_000), "host": hosts}), time="time")
    assert_burst(found, 0, 20_000)


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/New_York", (2024, 3, 10)),
        ("Europe/Berlin", (2024, 10, 27)),
        ("Australia/Lord_Howe", (2024, 4, 7)),  # by half an hour
        ("America/Sao_Paulo", (2018, 11, 4)),  # at midnight
    ],
)
def test_habits_keep_to_the_wall_clock_when_it_changes(random, zone, day):
    origin = datetime(*day) - timedelta(days=24)
    job = np.repeat(24 * np.arange(35) + 6, 60) + random.uniform(0, 0.25, 35 * 60)
    parts = log(random, cyclic(random, 35, 2000), origin), log(random, job, origin, event="backup")
    local = pl.col("time").dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    frame = pl.concat(parts).with_columns(local).drop_nulls()
    start = datetime(*day, 13, tzinfo=ZoneInfo(zone))
    end = start + timedelta(hours=2)
    found = scan(frame.filter(~pl.col("time").is_between(start, end)), tz=zone, window="1h")
    (one,) = [
        one for one in found.incidents.to_dicts() if one["start"] > start - timedelta(hours=1)
    ]
    assert max(abs(one["start"] - start), abs(one["end"] - end)) < timedelta(minutes=5)
    assert (one["kind"], one["live"]) == ("silence", True)
    alerts = found.windows.filter("alert", pl.col("start") > end + timedelta(hours=3))
    assert len(alerts) <= 1


def test_rows_with_a_count_of_zero_change_nothing(random):
    calm = log(random, steady(random, 20, 1000), n=1).filter(~during(300, 304))
    zeros = log(random, random.uniform(1, 479, 5000), host=["h0", "ghost"], n=0)
    options = {"attrs": "host,event", "count": "n", "window": "1h"}
    found, without = scan(calm, zeros, **options), scan(calm, **options)
    assert told(found) == [incident("silence", 300, 304, 0.2)]
    assert found.incidents.equals(without.incidents)
    assert found.windows.equals(without.windows)


@pytest.mark.parametrize("size", [10**4, 10**9, 10**12])
def test_huge_counts(random, size):
    hours = np.repeat(np.arange(500), 3)
    hosts = np.tile(HOSTS[:3], 500)
    counts = (
        size * random.lognormal(0, 0.05, 1500) * np.where((hours == 400) & (hosts == "h1"), 9, 1)
    )
    frame = log(random, hours, host=hosts, n=counts.astype(np.int64))
    found = scan(frame, attrs="host", count="n", window="1h")
    assert told(found) == [incident("burst", 400, 401, 0, host="h1")]
    assert found.incidents["events"][0] == int(counts[1201])
    assert found.incidents["expected"][0] == pytest.approx(size, rel=0.1)
    assert found.windows["alert"][400]
    assert found.windows["alert"].sum() <= 4
    assert plain(found)


def test_one_huge_row_among_ordinary_ones(random):
    calm = log(random, steady(random, 20, 500), n=1)
    huge = log(random, [400.5], host="h1", event="read", n=10**14)
    found = scan(calm, huge, attrs="host,event", count="n", window="1h")
    assert told(found) == [incident("burst", 400.5, 400.5, 0.1, host="h1", event="read")]
    assert found.windows["alert"][400]
    assert found.windows["expected"][405:].mean() == pytest.approx(500 / 24, rel=0.15)


@pytest.mark.parametrize("columns", [{}, {"host": ["ash"]}, {"host": ["ash"], "ms": [1.5]}])
@pytest.mark.parametrize("time", [7, datetime(2024, 1, 1)])
def test_one_event(columns, time):
    found = scan(pl.DataFrame({"time": [time], **columns}), attrs=list(columns) or "none")
    assert found.incidents.is_empty()
    assert "only 1 event," in found.unjudged
    assert [window["events"] for window in plain(found)["windows"]] == [1]


@pytest.mark.parametrize("amount", [0.0, 5.0, -1e300, None])
def test_a_quantity_that_never_varies(random, amount):
    frame = log(random, steady(random, 5, 1000)).with_columns(ms=pl.lit(amount, pl.Float64))
    frame[0, "ms"] = amount or 0.0
    found = scan(frame, attrs="host,ms", quantities="ms", window="1h")
    assert plain(found)["incidents"] == []
    assert found.windows["alert"].sum() <= 1
