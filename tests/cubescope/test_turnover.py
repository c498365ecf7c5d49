"""Sessions and short-lived ids make no regimes, and hide none."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import eventscope as es
from tests.cubescope.turnover import DAY, HOUR, MINUTE, START, described, ids, sessions

STREAMS = {
    "brief sessions": lambda random: sessions(random, 60, 60_000, 10 * MINUTE),
    "uneven sessions": lambda random: sessions(random, 40, 80_000, HOUR, lognormal=True, zipf=True),
    "long sessions": lambda random: sessions(random, 8, 40_000, 4 * HOUR),
    "few brief ids": lambda random: ids(random, 60, 100_000, 40 * MINUTE, alive=4),
    "ids of hours": lambda random: ids(random, 14, 60_000, 4 * HOUR, alive=25, lognormal=True),
    "many ids of days": lambda random: ids(random, 28, 100_000, 2 * DAY, alive=200),
}
streams = pytest.mark.parametrize("kind", STREAMS)
seeds = pytest.mark.parametrize("seed", range(3))


def scan(frame):
    return es.CubeScope(frame.columns[1:]).scan(frame)


@streams
@seeds
def test_steady_turnover_is_one_regime(kind, seed):
    random = np.random.default_rng(seed)
    found = scan(described(random, *STREAMS[kind](random), others=1 + seed % 2))
    assert set(found.windows["regime"]) == {0}


@streams
@seeds
def test_a_change_in_another_attribute_is_found_and_dated(kind, seed):
    random = np.random.default_rng(seed)
    times, owners = STREAMS[kind](random)
    change = 0.6 * times.max()
    found = scan(described(random, times, owners, change=change))
    assert found.segments["regime"].to_list() == [0, 1]
    assert abs(found.segments["start"][1].timestamp() - START - change) <= 5 * found.settings.window


def test_a_regime_is_known_again_though_all_its_ids_are_gone():
    random = np.random.default_rng(0)
    frame = described(random, *ids(random, 60, 100_000, DAY))
    is_down = pl.col("time").is_between(START + 20 * DAY, START + 40 * DAY, "left")
    frame = frame.with_columns(status=pl.when(is_down).then(pl.lit("down")).otherwise("status"))
    assert scan(frame).segments.select("regime", "windows").rows() == [(0, 20), (1, 20), (0, 20)]


def test_restarts_change_nothing_once_the_oldest_windows_are_forgotten(tmp_path):
    random = np.random.default_rng(0)
    frame = described(random, *ids(random, 14, 60_000, 4 * HOUR), change=12 * DAY)
    options = {"attrs": frame.columns[1:], "window": "1h", "components": 4}
    monitor, rows = es.CubeScope(**options), []
    for batch in frame.iter_slices(7000):
        rows.append(monitor.update(batch))
        monitor.save(tmp_path)
        monitor = es.CubeScope.load(tmp_path)
    whole = es.CubeScope(**options).scan(frame).windows
    assert_frame_equal(pl.concat([*rows, monitor.flush()]), whole, check_exact=True)
