import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from eventscope.api.cubescope import CubeScope
from eventscope.errors import InputError, NotFittedError, SettingsError
from eventscope.events import read

SETTINGS = {"attrs": ["host", "bytes"], "tick": "1m", "window": "10m", "components": 4}
START = datetime(2024, 5, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def frame():
    """Thirty windows of 600 events. In the last ten, `db` sends large messages instead of `web`."""
    seconds = np.arange(18_000)
    host = np.where(seconds % 4 == 0, "mail", np.where(seconds < 12_000, "web", "db"))
    size = np.where(host == "db", 1000.0, 10.0) + np.random.default_rng(0).random(len(seconds))
    times = [START + timedelta(seconds=second) for second in seconds.tolist()]
    return pl.DataFrame({"time": times, "host": host, "bytes": size})


@pytest.fixture(scope="module")
def found(frame):
    return CubeScope(**SETTINGS).scan(read(frame, needs=("stream",)))


def test_segments_and_regimes(found):
    change, end = START + timedelta(minutes=200), START + timedelta(minutes=300)
    assert found.segments[:, :5].rows() == [
        (START, change, 0, 20, 12_000),
        (change, end, 1, 10, 6000),
    ]
    assert "rose from 0.0% to 75.0%" in found.segments["change"][1]
    assert found.regimes["name"][1] == "bytes 1,000 to 2,000, host db"
    assert found.regimes.select("regime", "segments", "windows", "events", "normal").rows() == [
        (0, 1, 20, 12_000, True),
        (1, 1, 10, 6000, False),
    ]
    assert {value["value"] for value in found.regimes["distinctive"][1]} == {"db", "1,000 to 2,000"}


def test_changes_say_what_rose_and_fell(found):
    assert set(found.changes(1).drop("bits").rows()) == {
        ("host", "db", 4500, 0.75, 0),
        ("host", "web", 0, 0, 0.75),
        ("bytes", "1,000 to 2,000", 4500, 0.75, 0),
        ("bytes", "10 to 20", 1500, 0.25, 1),
    }
    with pytest.raises(SettingsError):
        found.changes(0)


def test_an_incident_lists_its_rows(found, frame):
    (incident,) = found.incidents.to_dicts()
    assert (incident["start"], incident["windows"]) == (START + timedelta(minutes=200), 10)
    rows = found.incident_rows(0)
    assert_frame_equal(rows.drop("incident", "reason"), frame[12_000:])
    assert rows["reason"].is_null().equals(rows["host"] == "mail")
    with pytest.raises(SettingsError, match="no incident 1"):
        found.incident_rows(1)


def test_components_hold_the_planted_pairs(found):
    components = found.components.filter(regime=1)
    assert components["share"].sum() == pytest.approx(1, abs=0.02)
    top = [value for value in components["top"][0] if value["probability"] > 0.99]
    assert [value["value"] for value in top] == ["db", "1,000 to 2,000"]


def test_json_is_plain_with_iso_times_and_seconds(found):
    document = json.loads(json.dumps(found.to_json(), allow_nan=False))
    assert (document["settings"]["tick"], document["settings"]["window"]) == (60, 600)
    assert document["windows"][1] == {
        "start": "2024-05-01T00:10:00+00:00",
        "end": "2024-05-01T00:20:00+00:00",
        "events": 600,
        "regime": 0,
        "bits": pytest.approx(600 * 0.811, rel=0.02),
        "bits_per_event": pytest.approx(0.811, rel=0.02),
        "partial": False,
        "expected": None,
        "score": None,
        "p_value": None,
        "alert": False,
        "reasons": [],
        "new_normal": False,
        "raised": None,
    }


@pytest.mark.parametrize("wrap", [lambda batch: batch, lambda batch: read(batch, needs=())])
def test_updates_give_the_windows_of_a_scan(frame, found, wrap):
    monitor = CubeScope(**SETTINGS)
    batches = [frame[:700], frame[700:701], frame[701:9000], frame[9000:]]
    closed = [monitor.update(wrap(batch)) for batch in batches]
    assert [len(windows) for windows in closed] == [1, 0, 13, 15]
    assert_frame_equal(
        pl.concat([*closed, monitor.update(frame[:0]), monitor.flush()]), found.windows
    )


@pytest.mark.parametrize("first", [0, 500])
def test_a_lone_event_after_a_flood_is_not_lost(frame, first):
    monitor = CubeScope(**SETTINGS)
    batches = [frame[:first], pl.concat([frame[first:2500], frame[-1:]])]
    windows = pl.concat([*map(monitor.update, batches), monitor.flush()])
    assert windows["events"].sum() == 2501


def test_looking_is_not_learning(frame, found):
    monitor = CubeScope(**SETTINGS)
    before = monitor.update(frame[:9000])
    odd = monitor.score(frame[-1200:])
    assert_frame_equal(monitor.score(frame[-1200:]), odd)
    assert odd["bits_per_event"].min() > 5 * monitor.score(frame[:600])["bits_per_event"][0]
    after = [monitor.update(frame[9000:]), monitor.flush()]
    assert_frame_equal(pl.concat([before, *after]), found.windows)


def test_scoring_needs_a_closed_window(frame):
    monitor = CubeScope(**SETTINGS)
    with pytest.raises(NotFittedError, match="Call update"):
        monitor.score(frame)
    monitor.update(frame[:100])
    with pytest.raises(InputError, match="No window has closed"):
        monitor.score(frame)


def test_batches_may_count_no_events_or_have_one_time():
    def batch(time, *counts):
        return pl.DataFrame({"time": time, "host": "web", "n": counts})

    monitor = CubeScope(window=10, tick=1, attrs=["host"], time="time", count="n")
    for one in (batch(1, 0), batch(2, 3, 0), batch(5, 0, 0)):
        assert monitor.update(one).is_empty()
    assert monitor.update(batch(11, 1))["events"].to_list() == [3]
    assert monitor.score(batch(12, 0)).is_empty()
