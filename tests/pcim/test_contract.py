"""What every kind of model must do."""

import math

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.events.clock import Scale
from eventscope.pcim.learning import learn
from eventscope.pcim.model import Model
from eventscope.pcim.settings import KINDS, Settings
from eventscope.progress import silent
from eventscope.workers import Threads
from tests.api.planted import kinds_of_event, weather
from tests.naive import boosted, net, pcim
from tests.pcim.worlds import packed, random_sequences, stump

SPAN = 100


TRUTH = es.PCIM.of(
    Model(
        Scale("number"),
        {"A": stump("A", 1, 0.6, 0.1), "B": stump("A", 2, 0.8, 0.03), "C": stump("C", 1, 0.6, 0.1)},
    )
)


def watched(frame, unit=1):
    return es.read(frame.with_columns(pl.col("time") * unit), start=0, end=SPAN * unit)


@pytest.fixture(scope="module")
def frame():
    return TRUTH.simulate(SPAN, sequences=60)


@pytest.fixture(params=KINDS, scope="module")
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def model(kind, frame):
    return es.PCIM(kind=kind, threads=2).fit(watched(frame))


def test_training_likelihood_is_the_score(model, frame):
    scored = model.score(watched(frame)).log_likelihood
    assert model.summary()["log_likelihood"] == pytest.approx(scored, rel=1e-9)


def test_most_of_what_can_be_learned_is(model):
    events = watched(es.PCIM.of(TRUTH.model_, seed=1).simulate(SPAN, sequences=100))
    constant = es.PCIM(kappa=1e-100, windows="1000..inf").fit(events)
    worst, found, best = (each.score(events).per_event for each in (constant, model, TRUTH))
    assert worst + 0.7 * (best - worst) < found < best


@pytest.mark.parametrize("seed", range(4))
def test_likelihood_matches_the_definition(kind, seed):
    sequences = random_sequences(np.random.default_rng(seed), 12)
    # Bursts, so that even a kind that checks itself on held-out events finds something.
    bursts = [(time + lag, label) for time in range(0, 90, 9) for lag, label in enumerate("ABBC")]
    sequences += [pcim.Sequence(bursts, 0, -1, 90)] * 4
    settings = Settings(kind, windows=[(0, 1), (0, 3), (2, 5), (3, math.inf)], kappa=0.5)
    learned = learn(packed(sequences), settings, Threads(1), silent).model
    assert learned.causes("B")
    if learned.sums:
        naive = boosted.log_likelihood(learned, sequences)
    elif learned.features:
        naive = net.log_likelihood(learned, sequences)
    else:
        naive = pcim.log_likelihood(learned.trees, sequences)
    assert learned.training["log_likelihood"] == pytest.approx(naive)


def test_the_file_holds_the_whole_model(model, frame, tmp_path):
    model.save(tmp_path / "first.json")
    loaded = es.load(tmp_path / "first.json")
    loaded.save(tmp_path / "second.json")
    assert es.load(tmp_path / "second.json").model_ == loaded.model_
    assert loaded.score(watched(frame)) == model.score(watched(frame))
    assert (
        loaded.rules()
        .sort("label", "count", "rate")
        .drop("when")
        .equals(model.rules().sort("label", "count", "rate").drop("when"))
    )


def test_threads_change_nothing(kind, model, frame):
    assert es.PCIM(kind=kind, threads=1).fit(watched(frame)).model_ == model.model_


def test_the_unit_of_time_changes_nothing(kind, model, frame):
    scaled = es.PCIM(kind=kind).fit(watched(frame, 1000))
    assert scaled.summary()["leaves"] == model.summary()["leaves"]
    shift = len(frame) * math.log(1000)
    assert scaled.summary()["log_likelihood"] + shift == pytest.approx(
        model.summary()["log_likelihood"], rel=1e-5
    )


@pytest.mark.parametrize("method", ["auto", "importance", "forward"])
def test_forecasts_agree_with_simulation(model, method):
    history, futures = (
        pl.DataFrame({"sequence": "x", "time": [1.0, 8.5], "label": ["C", "A"]}),
        20_000,
    )
    events = model.simulate(3, history, at=10, sequences=futures)
    share = events.filter(pl.col("time") > 11, label="B")["sequence"].n_unique() / futures
    row = model.forecast(history, "B in 1..3", at=10, method=method, samples=futures).row(
        0, named=True
    )
    assert 0.05 < share < 0.9
    assert row["probability"] == pytest.approx(
        share, abs=4 * math.hypot(row["std_error"], math.sqrt(share * (1 - share) / futures))
    )


def test_a_long_simulation_does_not_run_away(model, frame):
    assert 0.5 < len(model.simulate(60 * SPAN)) / len(frame) < 2


def test_rules_name_the_cause(model):
    assert len(model.rules()) == model.summary()["leaves"]
    assert "`A`" in model.rules("B")["when"][0]
    assert model.graph().filter(effect="B")["cause"][0] == "A"


@pytest.mark.parametrize("times", [[5], [0, 0, 10], [0, 5, 10], [10] * 30])
def test_a_few_events_are_enough(kind, times):
    events = es.read(pl.DataFrame({"time": times}), label="none", start=0, end=10, ties="count")
    model = es.PCIM(kind=kind).fit(events)
    assert model.summary()["log_likelihood"] == pytest.approx(model.score(events).log_likelihood)


def test_regimes_serve_from_learning_to_forecast(kind, tmp_path):
    def watched(seed, storms):
        return es.read(weather(seed, storms, 40), attrs="weather", start=0, end=400)

    events, new = watched(0, {*range(10, 17), *range(28, 34)}), watched(1, range(20))
    tests = "regime" if kind != "poisson-net" else "count,regime"
    learned = es.PCIM(kind=kind, tests=tests, regime_window=10).fit(events)
    learned.save(tmp_path / "m.json")
    model = es.load(tmp_path / "m.json")
    assert model.score(events).log_likelihood == pytest.approx(learned.summary()["log_likelihood"])
    assert model.score(new) == learned.score(new)
    if kind == "poisson-net":  # It has features, and no tests.
        assert "counts alone" in learned.notes_[0]
        assert "no rule asks about the regime" in learned.notes_[-1]
        return
    assert "in regime" in model.rules("B")["when"][0]
    assert model.graph().filter(pl.col("cause") != pl.col("effect")).is_empty()
    storm, calm = (
        model.forecast(new, "B in 0..2", at=at)["probability"].mean() for at in (55, 355)
    )
    assert storm > 3 * calm
    futures = model.simulate(2, new, at=55, sequences=300).filter(label="B")
    assert futures["sequence"].n_unique() / 3000 == pytest.approx(storm, abs=0.04)
    assert len(model.simulate(10)) > 0
    found = es.backtest(
        events, target="B", horizon=2, at=250, kind=kind, tests=tests, regime_window=10
    )
    assert found.models["auc"][0] > 0.65


def test_components_serve_as_labels(kind, tmp_path):
    events, new = (kinds_of_event(seed).drop("kind") for seed in (0, 1))
    learned = es.PCIM(kind=kind, component_labels=True).fit(events)
    learned.save(tmp_path / "m.json")
    model = es.load(tmp_path / "m.json")
    assert model.score(events).log_likelihood == pytest.approx(learned.summary()["log_likelihood"])
    assert model.score(new) == learned.score(new)
    cause, effect = model.graph().row(0)[:2]
    assert ("probe" in cause, "login" in effect) == (True, True)
    assert cause in model.rules(effect)["when"][0]
    assert len(model.forecast(new, f"'{effect}' in 0..5")) == 12
