import json
import math
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.events.clock import Scale
from eventscope.pcim.context_tests import CalendarTest, RegimeTest
from eventscope.pcim.model import Leaf, Split
from tests.api.planted import weather

STORMS = {*range(15, 25), *range(40, 48)}


def watched(frame, **options):
    return es.read(frame, attrs="weather", **{"start": 0, "end": 600} | options)


@pytest.fixture(scope="module")
def frame():
    return weather(0, STORMS)


@pytest.fixture(scope="module")
def model(frame):
    return es.PCIM(tests="regime", regime_window=10).fit(watched(frame))


def stormy_windows(model, events):
    """The windows at whose close the regime was the storm's."""
    view = model.read(events).sequences()
    closes = np.array([view.clock.ticks(10.0 * (window + 1)) for window in range(60)])
    return {
        at for at, r in enumerate(view.regimes.after(closes)) if "storm" in view.regimes.names[r]
    }


def test_the_training_verdicts_are_the_scans(model, frame):
    windows = es.CubeScope(window=10).scan(watched(frame)).windows
    assert stormy_windows(model, frame) == set(np.flatnonzero(windows["regime"])) == STORMS


def test_names_keep_their_meaning_in_a_stream_that_begins_otherwise(model):
    storms = {*range(12), *range(30, 50)}
    assert stormy_windows(model, weather(1, storms)) == storms


def test_rules_say_what_the_regime_looks_like(model):
    high, low = model.rules("B").rows(named=True)
    assert high["when"].startswith("the stream is ")
    assert "weather" in high["when"]
    assert high["rate"] > 4 * low["rate"]
    assert len(model.rules("A")) == 1


def test_a_regime_of_volume_alone_is_recognised():
    def stream(seed, busy):
        rng = np.random.default_rng(seed)
        counts = rng.poisson([400 if window in busy else 50 for window in range(90)])
        times = (np.arange(90).repeat(counts) + rng.random(counts.sum())) * 10
        return pl.DataFrame({"time": times, "label": rng.choice(["A", "B"], len(times))})

    model = es.PCIM(tests="regime", regime_window=10).fit(stream(0, range(55, 90)))
    view = model.read(stream(1, range(20, 30))).sequences()
    assert [round(view.clock.units(int(tick))) for tick in view.regimes.ticks] == [210, 310]
    assert "high volume" in view.regimes.names[view.regimes.regimes[0]]


def test_the_likelihood_uses_the_last_closed_window_beside_the_calendar(model, frame):
    """Windows are hours here. The rate is 3 in a storm, and else 2 before noon and 1 after."""
    regimes, midnight = replace(model.model_.regimes, window=3600.0), datetime(2025, 1, 6)
    tree = [Split(RegimeTest(regimes.names[1]), 1, 2), Leaf(3.0)]
    tree += [Split(CalendarTest("hour", 0, 12), 3, 4), Leaf(2.0), Leaf(1.0)]
    by_hand = replace(model.model_, scale=Scale("date"), trees={"B": tree}, regimes=regimes)
    by_hand = es.PCIM.of(replace(by_hand, roles={"ties": "count", "by": "none"}))
    # Whole minutes, so that events fall on the windows' very edges.
    dated = frame.with_columns(time=midnight + pl.duration(minutes=(pl.col("time") * 6).cast(int)))
    events = by_hand.read(dated, start=midnight, end=midnight + timedelta(hours=60))
    rates = [3 if hour - 1 in STORMS else 2 if hour % 24 < 12 else 1 for hour in range(60)]
    hours = (frame.filter(label="B")["time"] // 10).cast(int)
    expected = sum(math.log(rates[hour]) for hour in hours) - 3600 * sum(rates)
    assert by_hand.score(events).log_likelihood == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("at", "stormy"), [(159, False), (161, True), (259, True), (261, False)])
def test_a_forecast_holds_the_regime_of_the_last_closed_window(model, frame, at, stormy):
    rate = model.rules("B")["rate"][0 if stormy else 1]
    whole, cut = (
        model.forecast(each, "B in 0..15", at=at)
        for each in (frame, frame.filter(pl.col("time") <= at))
    )
    assert whole.equals(cut)
    assert whole["probability"].to_list() == pytest.approx([1 - math.exp(-15 * rate)] * 10)
    assert whole["assumes"][0] == "the regime stays as it is"


def test_a_backtest_sees_no_later_regime(frame):
    other = pl.concat(
        [frame.filter(pl.col("time") <= 405), weather(2, set()).filter(pl.col("time") > 405)]
    )
    one, two = (
        es.backtest(
            watched(each),
            target="B",
            horizon=5,
            at=405,
            origins=6,
            tests="regime",
            regime_window=10,
        )
        for each in (frame, other)
    )
    first, last = (pl.col("origin") == origin for origin in (405, 430))
    assert one.cases.filter(first)["full"].equals(two.cases.filter(first)["full"])
    assert one.cases.filter(last)["full"].min() > 2 * two.cases.filter(last)["full"].max()
    assert "The future assumes that the regime stays as it is." in one.notes


def test_commands_say_what_they_assume(cli, frame):
    frame.write_csv("e.csv")
    pl.DataFrame({"a": ["0"], "b": ["1"]}).write_csv("links.csv")
    assert not cli("learn e.csv --tests regime --regime-window 10 -o m.json").status
    document = json.loads(Path("m.json").read_text())
    test = {"kind": "neighbour", "label": "A", "far": 1}
    document["trees"]["A"] = {"test": test, "yes": {"rate": 1}, "no": {"rate": 0.5}}
    Path("m.json").write_text(json.dumps(document))
    for command in ("forecast --next", "forecast --counts 1", "simulate --for 1 -o s.csv"):
        outcome = cli(command, "m.json e.csv --links links.csv --json")
        for words in ("regime stays as it is", "neighbours have no more events"):
            assert words in outcome.out
            assert words in outcome.err


def test_a_model_that_asks_about_no_regime_stores_none():
    model = es.PCIM(tests="count,regime", regime_window=10).fit(watched(weather(0, set())))
    assert model.model_.regimes is None
    assert "show 1 regime, but no rule asks" in model.notes_[-1]


def test_a_test_of_an_unknown_regime_is_refused(model, tmp_path):
    model.save(path := tmp_path / "m.json")
    document = json.loads(path.read_text())
    del document["regimes"]
    path.write_text(json.dumps(document))
    with pytest.raises(es.InputError, match="is not named in regimes"):
        es.load(path)


def test_too_many_windows_are_refused_by_the_options_own_name(frame):
    with pytest.raises(es.LimitError, match="Lengthen --regime-window, or"):
        es.PCIM(tests="regime", regime_window=1e-4).fit(watched(frame))


def test_an_endless_window_is_refused_with_the_file(model, tmp_path):
    model.save(path := tmp_path / "m.json")
    document = json.loads(path.read_text()) | {"clock": "date"}
    document["regimes"]["window"] = 1e12
    path.write_text(json.dumps(document))
    with pytest.raises(es.InputError, match="window of regimes"):
        es.load(path)
