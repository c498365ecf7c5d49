"""Holidays, the rate of false alarms, what is learned, and the caps."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.detect.offline import slices as whole_file
from eventscope.detect.online import slices as live
from tests.detect.logs import HOURS, MONDAY, hour, incident, log, scan, steady, told

MEMORIAL_DAY = datetime(2024, 5, 27, tzinfo=UTC)


@pytest.fixture
def office(random):
    """Six weeks, with a fifth of the events on weekends and on the last Monday."""
    origin, hours = MEMORIAL_DAY - timedelta(weeks=5), steady(random, 42, 1500)
    is_off = (hours % 168 >= 120) | (hours // 24 == 35)
    return log(random, hours[~is_off | (random.random(len(hours)) < 0.2)], origin)


@pytest.mark.parametrize("window", ["1h", "1d"])
def test_a_holiday_is_odd_in_both_views_until_it_is_named(office, window):
    is_holiday, start = pl.col("start").dt.date() == MEMORIAL_DAY.date(), hour(MEMORIAL_DAY)
    plain, named = (scan(office, window=window, holidays=code) for code in (None, "US"))
    assert told(plain) == [incident("drop", start, start + 24, 0.5)]
    assert plain.windows.filter(is_holiday)["alert"].any()
    assert told(named) == []
    windows = named.windows.filter(is_holiday)
    assert not windows["alert"].any()
    assert windows["expected"].sum() == pytest.approx(300, rel=0.35)


def test_a_state_keeps_its_holidays(office, tmp_path):
    is_early = pl.col("time") < MEMORIAL_DAY - timedelta(days=3)
    monitor = es.CubeScope(window="1h", holidays="US")
    rows = [monitor.update(office.filter(is_early))]
    monitor.save(tmp_path)
    monitor = es.load(tmp_path)
    rows += [monitor.update(office.filter(~is_early)), monitor.flush()]
    assert pl.concat(rows).equals(scan(office, window="1h", holidays="US").windows)


@pytest.mark.parametrize("rate", [0.003, 0.02, 0.1])
def test_windows_alert_at_the_rate_asked_for(random, rate):
    frame = log(random, steady(random, 28, 3000))
    windows = scan(frame, window="10m", false_alarms=rate).windows.drop_nulls("score")
    assert rate / 3 < windows["alert"].mean() < 2 * rate
    assert windows["alert"].equals(windows["p_value"] <= rate, check_names=False)


def test_a_higher_rate_of_false_alarms_admits_fainter_incidents(random):
    sizes = np.geomspace(8, 400, 12).astype(int)
    bursts = [
        log(random, 100 + 50 * at + random.random(size), host=f"h{at % 6}")
        for at, size in enumerate(sizes)
    ]
    parts = log(random, steady(random, 30, 1500)), *bursts
    scans = [scan(*parts, window="1h", false_alarms=rate) for rate in (1e-12, 0.001, 0.02)]
    strict, usual, loose = ({round(one[2] / 50) for one in told(found)} for found in scans)
    assert {13} <= strict < usual <= loose
    opened = [found.windows["raised"].count() for found in scans]
    assert opened[0] < opened[1] <= opened[2]


def test_normal_until_limits_what_the_whole_file_teaches(random):
    """A nightly job that begins in the second week is a habit, unless only the first is normal."""
    nights = 24 * np.arange(7, 40) + 2
    job = log(random, np.repeat(nights, 100) + random.random(3300), host="h1")
    parts = log(random, steady(random, 40, 1000)), job
    found = told(scan(*parts, normal_until=MONDAY + timedelta(days=7)))
    covered = [any(start < night + 0.5 < end for *_, start, end in found) for night in nights]
    assert all(covered)
    assert len(told(scan(*parts))) <= 8  # at most its absence in the first week


def test_past_the_cap_of_pairs_the_rarest_are_let_go(random, monkeypatch):
    monkeypatch.setattr(whole_file, "MOST_PAIRS", 1000)
    hours, names = steady(random, 10, 20_000), [f"v{number}" for number in range(1500)]
    flood = log(random, random.uniform(100, 101, 300), host="v1", event="v2")
    found = scan(log(random, hours, host=names, event=names), flood, components=1, window="1d")
    assert [one[1:] for one in told(found)] == [
        incident("", 100, 101, 0.1, host="v1", event="v2")[1:]
    ]
    assert any("the rarest were not judged" in note for note in found.notes)


def test_thinning_keeps_the_busiest_slices_and_all_events(monkeypatch):
    monkeypatch.setattr(live, "MAX_SLICES", 60)
    monkeypatch.setattr(live, "MAX_RECORDS", 8)
    entries, records = np.zeros(100, live.ENTRY), np.zeros(10, live.RECORD)
    entries["events"], entries["last"] = np.arange(100), 5000
    entries["last"][99] = 1  # the busiest, but long ago
    records["number"] = records["one"] = [1, 20, 50, 75, 80, 85, 90, 95, 99, 100]
    records["one"][0] = 0
    slices = live.Slices.of(1 + np.arange(100), entries, records, (1, 1)).thinned(5000, 100)
    keys, entries, records = slices.parts
    assert keys.tolist() == [1, *range(71, 100)]
    assert keys[records["number"] - 1].tolist() == [1, 90, 95, 99]
    assert entries["record"][records["number"] - 1].tolist() == [1, 2, 3, 4]
    assert np.count_nonzero(entries["record"]) == 4


def test_past_the_cap_of_records_a_stream_goes_on_alike_across_a_restart(random, tmp_path):
    hours = np.repeat(np.arange(40), live.MAX_RECORDS // 30) + 0.5
    ids = np.arange(len(hours)).astype(str)
    frame = log(random, hours, id=np.char.add("i", ids), n=10)
    frame = frame.with_columns(n=pl.when(HOURS // 1 == 37).then(500).otherwise("n"))
    options = {"attrs": "id", "count": "n", "window": "1h", "tick": "1h", "components": 1}
    unbroken = es.CubeScope(max_values=100, **options)
    unbroken.update(frame.filter(HOURS < 35))
    unbroken.save(tmp_path)
    restarted = es.load(tmp_path)
    rows = restarted.update(frame.filter(HOURS >= 35))
    assert rows.equals(unbroken.update(frame.filter(HOURS >= 35)))
    assert rows["alert"].to_list() == [False, False, False, True, False]
    assert any("The rarest were let go" in note for note in restarted.notes)
    assert restarted._monitor.sentinel.detector.memory.slices.recorded[0] < live.MAX_RECORDS
