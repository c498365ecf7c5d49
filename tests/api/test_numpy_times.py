"""numpy's dates and lengths of time mean what Python's do."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from eventscope import PCIM, CubeScope, read
from eventscope.errors import SettingsError
from eventscope.events.clock import Scale

NOON, HOUR = datetime(2024, 3, 2, 12), timedelta(hours=1)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(3 * 86_400, size=600))
    times = np.datetime64("2024-03-01", "ms") + seconds.astype("m8[s]")
    return pl.DataFrame({"time": times, "label": rng.choice(["a", "b"], 600)})


@pytest.mark.parametrize("unit", ["h", "us", "ns"])
def test_calls_give_the_same_results(frame, unit, tmp_path):
    def results(noon, hour):
        events = read(frame, start=noon, tz="Europe/Paris")
        model = PCIM(windows=[(0 * hour, hour)], prior_time=hour).fit(read(frame, end=noon))
        model.save(tmp_path / "model.json")
        counts = model.expected_counts(frame, at=noon, horizon=hour, samples=20)
        scan = CubeScope(window=4 * hour, tick=hour, normal_until=noon).scan(frame)
        return events.start, counts.rows(), scan.windows.rows()

    assert results(np.datetime64(NOON, unit), np.timedelta64(HOUR, unit)) == results(NOON, HOUR)


def test_nanoseconds_are_kept():
    times = np.array([1, 2, 3], "m8[ns]") + np.datetime64("2024-03-01", "ns")
    assert len(read(pl.DataFrame({"time": times}), start=times[1])) == 2
    assert Scale("date").duration(np.timedelta64(1500, "ns"), "--tick") == 1.5e-6


@pytest.mark.parametrize(
    "value",
    [np.timedelta64(1, "M"), np.timedelta64("NaT", "s"), np.datetime64("NaT", "s")],
    ids=str,
)
def test_what_is_no_time_is_refused(frame, value):
    with pytest.raises(SettingsError, match=r"window"):
        CubeScope(window=value).fit(frame)
    with pytest.raises(SettingsError, match="--start"):
        read(frame, start=value)
