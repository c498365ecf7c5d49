from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from eventscope.cubescope import Monitor, Request
from eventscope.cubescope.results import notes, scan
from eventscope.cubescope.settings import choose
from eventscope.events import read
from tests.naive import cubescope as naive

REQUEST = Request(tick=10, window=100)
HOURLY = Request(tick="1h", window="10h")


def layout(found):
    return found.segments.select("regime", "windows").rows()


def zipf(random, values, size):
    weights = 1 / np.arange(1, values + 1)
    return random.choice(values, size, p=weights / weights.sum())


def stream_of(path, **options):
    return read(path, needs=("stream",), **options).stream()


@pytest.mark.parametrize("method", ["variational", "gibbs"])
@pytest.mark.parametrize("size", [30, 1000])
@pytest.mark.parametrize("change", ["values", "pairs"])
def test_a_pattern_that_returns_reuses_its_regime(method, size, change):
    random = np.random.default_rng(0)
    ticks = naive.even_ticks([size] * 69, random)
    changed, first = ticks // 2300 == 1, random.integers(0, 6, len(ticks))
    second = first + 6 * changed if change == "values" else (first + changed) % 6
    found = scan(naive.stream(ticks, first, second), Request(10, 100, method=method))
    assert layout(found) == [(0, 23), (1, 23), (0, 23)]
    assert found.windows["regime"].to_list() == [0] * 23 + [1] * 23 + [0] * 23
    bits = found.windows["bits_per_event"]
    assert bits[23:46].min() > bits[1:23].max()


def test_a_small_change_is_dated_back_to_where_it_began():
    random = np.random.default_rng(0)
    ticks = naive.even_ticks([2000] * 60, random)
    coin = random.random(len(ticks)) < np.where(ticks < 3000, 0.5, 0.65)
    found = scan(naive.stream(ticks, coin, zipf(random, 5, len(ticks))), REQUEST)
    assert found.segments["regime"].to_list() == [0, 1]
    assert found.segments["start"][1] in (3000, 3100)
    assert found.windows["regime"][31] == 0


def test_a_change_inside_a_window_makes_no_regime_of_its_own():
    random = np.random.default_rng(0)
    ticks = naive.even_ticks([500] * 40, random)
    pattern = np.array([0, 1, 2, 1])[np.searchsorted([1080, 2050, 3050], ticks)]
    values = zipf(random, 8, (2, len(ticks))) + 8 * pattern
    assert scan(naive.stream(ticks, *values), REQUEST).segments["regime"].to_list() == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("windows", "size", "values"), [(4000, 30, 20), (1000, 1, 20), (30, 5000, 100_000)]
)
def test_a_stationary_stream_has_one_regime(windows, size, values):
    random = np.random.default_rng(0)
    ticks = naive.even_ticks(random.poisson(size, windows), random)
    for first in (zipf(random, values, len(ticks)), random.integers(0, values, len(ticks))):
        second = first % 4 + zipf(random, 5, len(ticks))
        assert len(scan(naive.stream(ticks, first, second), REQUEST).segments) == 1


def test_a_wavering_mixture_and_a_swinging_volume_are_one_regime():
    random = np.random.default_rng(0)
    sizes = random.poisson(200 * random.lognormal(0, 1, 600))
    draws = [random.choice(20, size, p=random.dirichlet(np.full(20, 3))) for size in sizes]
    found = scan(naive.stream(naive.even_ticks(sizes, random), np.concatenate(draws)), REQUEST)
    assert len(found.segments) == 1


def test_a_first_window_of_two_events_is_no_regime():
    random = np.random.default_rng(0)
    ticks = naive.even_ticks([2] + [3000] * 9, random)
    first = zipf(random, 5, len(ticks))
    assert layout(scan(naive.stream(ticks, first, first), REQUEST)) == [(0, 10)]


def test_bits_approach_the_entropy():
    random = np.random.default_rng(0)
    ticks = naive.even_ticks([2000] * 30, random)
    first = random.integers(0, 4, len(ticks))
    second = 2 * first + random.integers(0, 2, len(ticks))
    found = scan(naive.stream(ticks, first, second), Request(10, 100, components=8))
    assert found.windows["bits_per_event"][-1] == pytest.approx(3, abs=0.02)
    assert 3 < found.total_bits / len(ticks) < 3.05


def test_endless_ids_are_capped_and_the_output_says_so():
    random = np.random.default_rng(0)
    ticks = naive.even_ticks([100] * 200, random)
    stream = naive.stream(ticks, np.arange(len(ticks)), zipf(random, 3, len(ticks)))
    monitor = Monitor(choose(Request(10, 100, max_values=500), stream), stream)
    monitor.update(stream, last=True)
    (regime,) = monitor.compressor.roster.regimes.values()
    assert len(regime.factors.counts.rows) < 1000
    assert notes(monitor)[0].startswith("`a0` was capped at 500 values")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), [(0, 10), (1, 10), (2, 10), (1, 10), (0, 10)]),
        (
            ("--scale", "0.05", "--seed", "1", "--pattern", "12213331"),
            [(0, 10), (1, 20), (0, 10), (2, 30), (0, 10)],
        ),
    ],
)
def test_planted_regimes_are_found(workload, options, expected):
    assert layout(scan(stream_of(workload("regimes", *options), attrs="a,b,c"), HOURLY)) == expected


def test_the_authors_sample_shows_its_four_changes(shared):
    stream = stream_of(shared / "data/streams/cubescope_12321.csv.gz")
    assert layout(scan(stream, HOURLY)) == [(0, 10), (1, 10), (2, 10), (1, 10), (0, 10)]
    assert scan(stream, Request()).segments["regime"].to_list() == [0, 1, 2, 1, 0]


def test_green_taxis_show_the_lockdown(shared):
    found = scan(stream_of(shared / "data/streams/green_taxi_2020.parquet"), Request())
    assert (found.settings.tick, found.settings.window) == (3600, 86_400)
    assert 2 <= len(found.regimes) <= 8
    change = found.segments["start"][1]
    assert datetime(2020, 3, 12, tzinfo=UTC) <= change <= datetime(2020, 3, 24, tzinfo=UTC)


@pytest.mark.parametrize(
    "file",
    ["streams/alerts_shaw.parquet", "sequences/mira_fatal.csv.gz", "sequences/helpdesk.csv.gz"],
)
def test_bursty_streams_have_a_handful_of_regimes(shared, file):
    assert 2 <= len(scan(stream_of(shared / "data" / file), Request()).regimes) <= 8


def test_floods_of_different_kinds_have_different_regimes(shared):
    path = shared / "data/streams/kdd99.parquet"
    found = scan(stream_of(path, time="row", ignore="attack"), Request(100, 1000))
    truth = pl.read_parquet(path).group_by(pl.col("row") // 1000).agg(pl.col("attack").unique())
    pure = truth.filter(pl.col("attack").list.len() == 1)
    regimes = {
        attack: set(found.windows["regime"].gather(windows["row"]))
        for attack in ("smurf", "neptune")
        for windows in [pure.filter(pl.col("attack").list.contains(attack))]
    }
    assert regimes["smurf"].isdisjoint(regimes["neptune"])
