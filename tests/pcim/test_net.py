import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.errors import SettingsError
from eventscope.events.clock import Scale
from eventscope.pcim.learning import learn
from eventscope.pcim.likelihood import score
from eventscope.pcim.model import Feature, Leaf, Model
from eventscope.pcim.saving import model_text
from eventscope.pcim.settings import Settings
from eventscope.progress import silent
from eventscope.workers import Threads
from tests.naive import net as naive
from tests.naive.pcim import Sequence
from tests.pcim.worlds import LABELS, packed, random_sequences, random_test

WINDOWS = [(0, 1), (0, 3), (2, 5), (3, math.inf)]
SETTINGS = Settings("poisson-net", windows=WINDOWS, prior_rate=0.3, prior_time=1.5, kappa=0.9)


@pytest.fixture(params=range(8))
def rng(request):
    return np.random.default_rng(request.param)


def loaded(model, folder):
    (folder / "net.json").write_text(model_text(model))
    return es.load(folder / "net.json")


def test_score_matches_the_definition(rng):
    sequences = random_sequences(rng)
    sequences.append(Sequence([(time // 3, "A") for time in range(70)], 0, 0, 30))
    model = Model(
        Scale("number"),
        {label: [Leaf(rng.uniform(0.1, 2))] for label in LABELS},
        {x: [Feature(*random_test(rng)[:3], rng.normal()) for _ in range(4)] for x in "AB"},
        {"A": 9.0},
    )
    result = score(model, packed(sequences), Threads(2), silent)
    assert result.log_likelihood == pytest.approx(naive.log_likelihood(model, sequences))


def test_weights_are_the_mode_and_no_single_change_raises_the_evidence(rng):
    feature, per = [("density", None), ("count", 1)][rng.integers(2)]
    # No event at a sequence's start, where it may see a state that has no exposure.
    sequences = [one._replace(start=one.start - 7, history=0) for one in random_sequences(rng, 10)]
    model = learn(packed(sequences), replace(SETTINGS, feature=feature), Threads(2), silent).model
    assert model.feature_count
    offered = [(cause, *window, per) for cause in LABELS for window in WINDOWS]
    for label in LABELS:
        features = model.features.get(label, [])
        chosen = [(each.label, each.near, each.far, each.per) for each in features]

        def fit(windows, label=label):
            return naive.laplace(sequences, label, windows, 0.3, 0.45, 0.9)

        weights, evidence = fit(chosen)
        found = [math.log(model.trees[label][0].rate / 0.3)]
        found += [each.weight * each.value(1) for each in features]
        assert found == pytest.approx(weights, abs=1e-4)
        for window in offered:
            # The search is greedy and its comparisons rough, so it may leave a little.
            assert fit(sorted({*chosen} ^ {window}))[1] < evidence + 1


def test_training_likelihood_is_the_score_on_any_number_of_threads(rng):
    sequences = random_sequences(rng, 10)
    sequences.append(Sequence([(time // 3, "A") for time in range(70)], 0, 0, 30))
    one, two = (learn(packed(sequences), SETTINGS, Threads(n), silent).model for n in (1, 2))
    assert one == two
    assert one.training["log_likelihood"] == pytest.approx(naive.log_likelihood(one, sequences))


def test_a_simulated_net_is_learned_back(tmp_path):
    truth = {"B": [Feature("A", 0, 1, 2.0), Feature("B", 1, 4, -3.0)]}
    model = Model(Scale("number"), {"A": [Leaf(0.4)], "B": [Leaf(0.2)]}, truth)
    events = es.read(loaded(model, tmp_path).simulate(400, sequences=100), start=0, end=400)
    learned = es.PCIM(kind="poisson-net", boundaries="0,1,4,inf").fit(events).model_
    assert learned.features.keys() == {"B"}
    found = sorted(learned.features["B"], key=lambda each: each.label)
    assert [Feature(x.label, x.near, x.far, 0) for x in found] == [
        replace(x, weight=0) for x in truth["B"]
    ]
    assert [each.weight for each in found] == pytest.approx([2, -3], rel=0.05)
    assert [tree[0].rate for tree in learned.trees.values()] == pytest.approx([0.4, 0.2], rel=0.05)


def test_a_forecast_uses_the_features(tmp_path):
    model = Model(
        Scale("number"), {"A": [Leaf(0)], "B": [Leaf(0.1)]}, {"B": [Feature("A", 0, 2, 3)]}
    )
    history = pl.DataFrame({"time": [9.0, 9.5], "label": ["A", "A"]})
    forecast = loaded(model, tmp_path).forecast(history, "B in 0..1", at=10)
    assert forecast["probability"][0] == pytest.approx(1 - math.exp(-0.1 * 2**3))


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
@pytest.mark.parametrize("prior", [False, True])
def test_a_millionfold_effect_is_fitted_in_any_unit(unit, prior):
    rng = np.random.default_rng(0)
    causes = np.arange(400) * 1e6
    times = [causes, rng.choice(causes, 400) + rng.uniform(0.001, 0.999, 400)]
    times.append(rng.uniform(0, 4e8, 400))
    frame = pl.DataFrame({"time": np.concatenate(times) / unit, "label": ["A"] * 400 + ["B"] * 800})
    events = es.read(frame, start=0, end=4e8 / unit, epoch="none")
    weak = {"prior_rate": 1e-7 * unit, "prior_time": 1 / unit} if prior else {}
    net = es.PCIM(kind="poisson-net", windows=[(0, 1 / unit)], **weak).fit(events)
    assert net.rules("B")["factor"].max() == pytest.approx(1e6, rel=0.01)
    assert net.summary()["log_likelihood"] == pytest.approx(net.score(events).log_likelihood)


def test_by_default_the_time_unit_changes_no_weight():
    rng = np.random.default_rng(0)
    times = np.repeat(rng.uniform(0, 1e4, 300), 4) + rng.exponential(3, 1200)
    weights = []
    for unit in (1, 1000):
        events = es.read(pl.DataFrame({"time": times / unit}), label="none")
        features = es.PCIM(kind="poisson-net").fit(events).model_.features["event"]
        weights.append([each.weight for each in features])
    assert weights[0] == pytest.approx(weights[1], rel=1e-3)


@pytest.mark.parametrize(("kind", "feature"), [("tree", "count"), ("poisson-net", "log")])
def test_a_feature_that_cannot_apply_is_refused(kind, feature):
    with pytest.raises(SettingsError, match="--feature"):
        Settings(kind, feature=feature)


def test_independent_labels_get_no_features():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"time": rng.uniform(0, 1e4, 3000), "label": rng.choice(LABELS, 3000)})
    assert es.PCIM(kind="poisson-net").fit(frame).summary()["features"] == 0


@pytest.mark.parametrize("times", [[5], [0, 0, 10], [0, 5, 10]])
@pytest.mark.parametrize("prior", [None, 1e-100, 1e100])
def test_a_few_events_under_any_prior(times, prior):
    events = es.read(pl.DataFrame({"time": times}), label="none", start=0, end=10)
    net = es.PCIM(kind="poisson-net", prior_rate=prior, prior_time=prior).fit(events)
    assert net.summary()["log_likelihood"] == pytest.approx(net.score(events).log_likelihood)
