import math
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from scipy.stats import kstest, poisson

import eventscope as es
from eventscope.forecast import simulation
from eventscope.forecast.tables import total_counts
from tests.forecast.models import ABC, pcim
from tests.naive import forecast as naive
from tests.naive.pcim import rate_at


def rescaled_gaps(trees, events, label):
    """The label's integrated rate between its events. No window of ABC is longer than 5."""
    cuts = sorted({0.0} | {time + lag for time, _ in events for lag in (0, 1, 2, 5)})
    times = np.array([time for time, _ in events])
    integral = [0.0]
    for left, right in pairwise(cuts):
        recent = events[times.searchsorted(left - 6) : times.searchsorted(right)]
        integral.append(
            integral[-1] + (right - left) * rate_at(trees[label], recent, (left + right) / 2)
        )
    own = [time for time, name in events if name == label]
    return np.diff(np.interp([0, *own], cuts, integral))


def test_simulated_events_pass_time_rescaling():
    model = pcim(ABC)
    events = model.simulate(3000)["time", "label"].rows()
    for label in ABC:
        gaps = rescaled_gaps(model.model_.trees, events, label)
        assert len(gaps) > 1000
        assert kstest(gaps, "expon").pvalue > 0.01
        assert kstest(gaps * 1.15, "expon").pvalue < 0.01


def test_learning_from_simulated_events_gives_the_model_back():
    model = pcim(ABC)
    events = es.read(model.simulate(500, sequences=40), start=0, end=500, ties="count")
    learned = es.PCIM(boundaries="0,1,2,3,4,5,6,inf", prior_rate=0.1, prior_time=1, kappa=1e-6)
    truth, found = (
        dict(each.rules()["when", "rate"].rows()) for each in (model, learned.fit(events))
    )
    assert found == pytest.approx(truth, rel=0.1, abs=1e-3)


def test_a_history_is_continued():
    model = pcim({"A": 0, "B": (("A", 0, 2), 3, 0)})
    history = pl.DataFrame({"sequence": ["hot", "cold"], "time": [9, 1], "label": "A"})
    events = model.simulate(5, history, at=10, sequences=500)
    assert events["sequence"].str.starts_with("hot#").all()
    assert 10 < events["time"].min() <= events["time"].max() <= 11
    assert len(events) == pytest.approx(1500, abs=4 * math.sqrt(1500))


def test_batches_come_back_as_rows():
    events = pcim({"A": 1}, batches={"A": {1: 3, 5: 1}}).simulate(4000)
    sizes = events["time"].value_counts()["count"]
    assert set(sizes) == {1, 5}
    assert (sizes == 5).mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("sequences", [1, 5000])
def test_a_runaway_is_refused(monkeypatch, sequences):
    monkeypatch.setattr(simulation, "MAX_SIMULATED", 10_000)
    with pytest.raises(es.LimitError, match="10,000 events"):
        pcim({"A": (("A", 0, 1), 1e9 if sequences == 1 else 1, 1)}).simulate(5, sequences=sequences)


@pytest.mark.parametrize("method", ["auto", "forward"])
def test_a_runaway_forecast_names_the_label(method):
    model = pcim({"A": (("A", 0, 1), 1e9, 1), "B": (("A", 0, 1), 1e-9, 0)})
    with pytest.raises(es.LimitError, match="`A`"):
        model.forecast(None, "B in 0..50", method=method)


def test_counts_of_a_poisson_process():
    model = pcim({"A": 0.5, "B": 300, "rare": 1e-9})
    rows = {row["label"]: row for row in model.expected_counts(None, 10, samples=2000).to_dicts()}
    for label, mean in {"A": 5, "B": 3000, "rare": 1e-8}.items():
        assert rows[label]["expected"] == pytest.approx(mean)
        bounds = rows[label]["low"], rows[label]["high"]
        assert bounds == pytest.approx(poisson.interval(0.95, mean), rel=0.015, abs=1)


def test_counts_and_next_events_agree_with_brute_force():
    model, rng = pcim(ABC), np.random.default_rng(0)
    history = [(-4.5, "A"), (-1.5, "B"), (-1.2, "A")]
    frame = pl.DataFrame(history, ["time", "label"], orient="row")
    futures = [naive.simulate(model.model_.trees, history, 6, rng) for _ in range(1500)]
    for row in model.expected_counts(frame, 6, at=0).to_dicts():
        seen = np.array([sum(label == row["label"] for _, label in future) for future in futures])
        assert row["expected"] == pytest.approx(seen.mean(), abs=4 * seen.std() / math.sqrt(1500))
        assert np.mean((row["low"] <= seen) & (seen <= row["high"])) > 0.93

    (following,) = model.next_event(frame, at=0).to_dicts()
    firsts = [future[0] for future in futures if future]
    share = sum(label == following["label"] for _, label in firsts) / 1500
    assert following["probability"] == pytest.approx(share, abs=0.04)
    assert sum(time <= following["time"] for time, _ in firsts) / 1500 == pytest.approx(
        0.5, abs=0.04
    )


def test_the_next_event_may_never_come():
    model = pcim({"A": 0, "B": (("A", 0, 2), 0.5, 0)})
    history = pl.DataFrame({"sequence": ["x", "y", "z"], "time": [10, 9, 1], "label": "A"})
    assert model.next_event(history).drop("time").rows() == [
        ("x", "B", pytest.approx(1 - math.exp(-1)), pytest.approx(2 * math.log(2)), None),
        ("y", "B", pytest.approx(1 - math.exp(-0.5)), None, None),
        ("z", None, 0, None, None),
    ]
    assert pcim({"A": 0.25}).next_event(None)["mean_wait"][0] == pytest.approx(4)


def test_totals_add_sequences_and_batches():
    history = pl.DataFrame({"sequence": range(50), "time": 0, "label": "A"})
    found = pcim({"A": 1}, batches={"A": {2: 1}}).expected_counts(history, 4, samples=500)
    (total,) = total_counts(found).to_dicts()
    assert total["expected"] == pytest.approx(400)
    assert (total["low"], total["high"]) == pytest.approx(
        2 * np.array(poisson.interval(0.95, 200)), abs=4
    )


def test_a_count_that_no_sample_saw_is_not_certain():
    rows = pcim({"A": 1e-6, "B": (("A", 0, 1), 1, 0), "Z": 0}).expected_counts(None, 1, samples=100)
    assert dict(rows["label", "std_error"].rows()) == pytest.approx({"A": 0, "B": 0.01, "Z": 0})


def test_simulated_events_keep_their_covariates_so_that_they_can_be_scored():
    rng = np.random.default_rng(0)
    sizes = np.repeat([1, 9], [40, 400])
    frame = pl.DataFrame({"time": rng.uniform(0, 100, 440), "sequence": sizes, "size": sizes})
    events = es.read(frame, label="none", covariates="size", observed="shared")
    model = es.PCIM(tests="covariate").fit(events)
    futures = model.simulate(100, events, sequences=2)
    assert set(futures.select("sequence", "size").rows()) == {
        (f"{size}#{copy}", size) for size in "19" for copy in "12"
    }
    fresh = model.simulate(1000)
    assert fresh["size"].null_count() == len(fresh) > 0
    for simulated in (futures, fresh):
        assert model.score(simulated, fit=True).fit.passes
