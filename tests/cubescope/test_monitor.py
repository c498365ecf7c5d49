from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from eventscope.cubescope import Monitor, Request
from eventscope.cubescope.results import scan
from eventscope.cubescope.settings import choose
from eventscope.errors import InputError, LimitError, SettingsError
from eventscope.events.clock import Clock
from tests.naive import cubescope as naive

HOUR, DAY = 3600, 86_400


def dates(zone="UTC"):
    return Clock(kind="date", zone=zone, ticks_per_unit=Fraction(1))


def monitor_of(stream, **options):
    return Monitor(choose(Request(**{"tick": 10, "window": 100} | options), stream), stream)


@pytest.mark.parametrize("method", ["variational", "gibbs"])
@pytest.mark.parametrize("cap", [12, 1000])
def test_batches_row_order_codes_clocks_and_weights_change_nothing(method, cap):
    random = np.random.default_rng(0)
    ticks = naive.even_ticks([80] * 8 + [0, 0, 3] + [80] * 9, random)
    columns = random.geometric(0.3, (2, len(ticks))) + 7 * (ticks > 1300)
    weights = random.integers(1, 3, len(ticks))
    whole = naive.stream(np.repeat(ticks, weights), *np.repeat(columns, weights, axis=1))
    options = {"method": method, "max_values": cap, "components": 3}
    unbroken = monitor_of(whole, **options)
    expected = unbroken.update(whole, last=True)
    assert len(unbroken.compressor.roster.regimes) == 2

    monitor, rows = monitor_of(whole, **options), []
    order = np.lexsort([random.random(len(ticks)), ticks // 100])
    for first, last in pairwise([0, 1, 2, *np.sort(random.choice(1300, 30)) + 3, len(ticks)]):
        part = order[first:last][np.argsort(ticks[order[first:last]])]
        finer = int(random.choice([1, 7, 1000]))
        clock = Clock(kind="number", ticks_per_unit=Fraction(finer))
        batch = naive.stream(
            ticks[part] * finer,
            *columns[:, part],
            clock=clock,
            weights=weights[part],
            random=random,
        )
        rows += monitor.update(batch)
    rows += monitor.flush()
    assert [row._replace(rows=0) for row in rows] == [row._replace(rows=0) for row in expected]
    assert monitor.compressor.total_bits == unbroken.compressor.total_bits


def test_windows_count_from_zero_and_list_the_empty_ones():
    stream = naive.stream([-150, -100, 199, 200, 250], list("aabab"))
    rows = monitor_of(stream).update(stream, last=True)
    assert [(row.start, row.end, row.events, row.partial) for row in rows] == [
        (-200, -100, 1, True),
        (-100, 0, 1, False),
        (0, 100, 0, False),
        (100, 200, 1, False),
        (200, 300, 2, True),
    ]
    assert rows[2].bits == 0


def test_a_given_period_sets_the_edges_and_what_is_partial():
    stream = naive.stream([80, 140], list("ab"), start=30, end=230)
    rows = monitor_of(stream).update(stream, last=True)
    assert [(row.start, row.partial) for row in rows] == [(30, False), (130, False)]


def test_decimal_windows_are_exact():
    clock = Clock(kind="number", ticks_per_unit=Fraction(10))
    stream = naive.stream(np.arange(30), ["a"] * 30, clock=clock)
    rows = monitor_of(stream, tick=0.05, window=0.3).update(stream, last=True)
    assert [row.events for row in rows] == [3] * 10
    assert rows[3].start == 0.9


@pytest.mark.parametrize(("month", "day", "hours"), [(3, 7, 23), (10, 31, 25)])
def test_daily_windows_follow_local_midnights(month, day, hours):
    zone = ZoneInfo("America/New_York")
    first = datetime(2020, month, day, tzinfo=zone)
    ticks = np.arange(first.timestamp(), (first + timedelta(days=3)).timestamp(), HOUR)
    stream = naive.stream(ticks, ["a"] * len(ticks), clock=dates(zone.key))
    rows = monitor_of(stream, tick="1h", window="1d").update(stream, last=True)
    assert [row.events for row in rows] == [24, hours, 24]
    assert [row.start for row in rows] == [first + timedelta(days=days) for days in range(3)]
    assert not any(row.partial for row in rows)


def test_dated_windows_count_from_the_midnight_before_the_first_event():
    stream = naive.stream([DAY + 23 * HOUR], ["a"], clock=dates())
    (row,) = monitor_of(stream, tick="1h", window="10h").update(stream, last=True)
    assert row.start == datetime(1970, 1, 2, 20, tzinfo=UTC)


def test_a_late_event_is_refused_and_harms_nothing():
    stream = naive.stream([10, 150], list("ab"))
    monitor = monitor_of(stream)
    monitor.update(stream)
    with pytest.raises(InputError, match="late"):
        monitor.update(naive.stream([99, 160], list("ab")))
    assert [row.events for row in monitor.flush()] == [1]
    assert monitor.flush() == []


def test_a_batch_must_have_the_same_attributes():
    stream = naive.stream([1], ["a"], ["b"])
    with pytest.raises(InputError, match="`a1`"):
        monitor_of(stream).update(naive.stream([2], ["a"]))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"tick": 1, "window": 2}, LimitError, "Lengthen --window"),
        ({"tick": 1, "window": 1e6}, LimitError, "Lengthen --tick"),
        ({"tick": 10, "window": 5}, SettingsError, "longer than --window"),
        ({"window": 0}, SettingsError, "longer than zero"),
        ({"tick": "inf"}, SettingsError, "finite"),
        ({"components": 0}, SettingsError, "--components"),
        ({"components": 10**6}, LimitError, "--components"),
        ({"memory": 1.5}, SettingsError, "--memory"),
        ({"method": "guess"}, SettingsError, "gibbs"),
    ],
)
def test_bad_settings_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        scan(naive.stream([0, 10**12], list("ab")), Request(**options))


@pytest.mark.parametrize(
    ("days", "daily_cycle", "tick", "window"),
    [
        (1, False, 30, 600),
        (20, False, 600, 3 * HOUR),
        (20, True, HOUR, DAY),
        (300, False, HOUR, DAY),
        (900, False, DAY, 7 * DAY),
    ],
)
def test_durations_come_from_the_data(days, daily_cycle, tick, window):
    random = np.random.default_rng(0)
    ticks = np.sort(random.integers(0, days * DAY, 60_000))
    ticks = ticks[ticks % DAY > 8 * HOUR] if daily_cycle else ticks
    settings = choose(Request(), naive.stream(ticks, ticks % 3, clock=dates()))
    assert (settings.tick, settings.window) == (tick, window)


def test_a_chosen_window_is_a_whole_number_of_given_ticks():
    ticks = np.arange(0, 5 * DAY, 20)
    settings = choose(Request(tick="7m"), naive.stream(ticks, ticks % 3, clock=dates()))
    assert settings.window == 70 * 60


@pytest.mark.parametrize("clock", [naive.NUMBERS, dates()])
@pytest.mark.parametrize("ticks", [[5], [5, 5, 5], [0, 1], [0, 10**9]])
def test_tiny_streams_need_no_settings(clock, ticks):
    found = scan(naive.stream(ticks, ["a"] * len(ticks), clock=clock), Request())
    assert found.to_json()["regimes"][0]["events"] == len(ticks)
