import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import poisson

import eventscope as es
from eventscope.forecast import probability
from eventscope.forecast.query import parse_query
from eventscope.forecast.ways import ways_of
from tests.forecast.models import ABC, pcim, random_query
from tests.naive import forecast as naive
from tests.pcim.worlds import LABELS, random_tree

METHODS = ["auto", "importance", "forward"]
AFTER_A = (("A", 0, 2), 0.5, 0)


def forecast(model, query, events=None, **options):
    return model.forecast(events, query, **options).row(0, named=True)


def assert_agrees(row, truth, slack=0.0):
    assert (
        abs(row["probability"] - truth) <= 4 * math.hypot(row["std_error"], slack) + 1e-12 * truth
    )


def sf(count, *means):
    """The chance of at least so many events, for each mean."""
    return poisson.sf(count - 1, means).tolist()


def quiet_sequences(count):
    """Many sequences whose only event is too old to matter."""
    return pl.DataFrame({"sequence": range(count), "time": -100.0, "label": "A"})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("trees", "query", "truth"),
    [
        ({"A": 0.01}, "A in 0..10 then A in 0..10", 0.0046788401604),
        ({"A": 0.3}, "at least 3 A in 2..9", poisson.sf(2, 2.1)),
        ({"A": 0.3}, "no A in 1..3", math.exp(-0.6)),
        ({"A": 0.3}, "A in 0..2 and no A in 1..3", (1 - math.exp(-0.3)) * math.exp(-0.6)),
        ({"A": 0.3, "B": 0.2}, "A in 0..1 or B in 0..2", 1 - math.exp(-0.7)),
        ({"A": 0.3}, "A in 0..1 or A in 0..2", 1 - math.exp(-0.6)),
        ({"A": 0.3}, "A in 0..1 or no A in 0..1", 1),
        ({"A": 1, "B": 1}, "A in 0..1 then B in 0..1", 1 - 2 / math.e),
        ({"A": 1, "B": 1}, "A in 0..9 then B in 0..1", 1 - 2 / math.e),
    ],
)
def test_closed_forms(method, trees, query, truth):
    assert_agrees(forecast(pcim(trees), query, method=method, samples=20_000), truth)


@pytest.mark.parametrize("method", METHODS)
def test_history_counts(method):
    history = pl.DataFrame({"time": [9], "label": ["A"]})
    row = forecast(pcim({"A": 0, "B": AFTER_A}), "B in 0..5", history, at=10, method=method)
    assert_agrees(row, 1 - math.exp(-0.5))
    assert row["rules"] == [{"label": "B", "when": "`A` in the last 2", "rate": 0.5}]


@pytest.mark.parametrize(("time", "rate"), [(10, 0.5), (8, 0)])
def test_the_present_is_just_after_its_events(time, rate):
    history = pl.DataFrame({"time": [time], "label": ["A"]})
    row = forecast(pcim({"A": 0, "B": AFTER_A}), "B in 0..1", history, at=10)
    assert (row["rules"][0]["rate"], row["probability"]) == pytest.approx(
        (rate, -math.expm1(-rate))
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "query", ["Z in 0..5", "A in 0..5 then Z in 0..5", "A in 3..4 then A in 0..2"]
)
def test_the_impossible_gets_zero(method, query):
    row = forecast(pcim({"A": 1, "Z": 0}), query, method=method)
    assert row["probability"] == row["std_error"] == row["high"] == 0


def test_no_hit_gives_a_bound_and_not_certainty():
    row = forecast(pcim({"A": 1e-9}), "A in 0..1", method="forward", samples=1000)
    assert (row["probability"], row["high"]) == pytest.approx((0, 0.003), abs=1e-4)
    assert row["std_error"] > 0


@pytest.mark.parametrize("seed", range(10))
def test_random_models_agree_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    trees = {
        label: random_tree(rng, 4, lambda rng: rng.choice([0, 0.05, 0.4, 0.9])) for label in LABELS
    }
    history = [(float(time), str(rng.choice(LABELS))) for time in rng.integers(-9, 1, 5)]
    frame = pl.DataFrame(history, ["time", "label"], orient="row")
    futures = [naive.simulate(trees, history, 4, rng) for _ in range(3000)]
    model = pcim(trees, seed=seed)
    for query in (random_query(rng) for _ in range(5)):
        parsed = parse_query(query, model.model_)
        share = np.mean([naive.is_true(parsed, future) for future in futures])
        long_run = forecast(model, query, frame, at=0, method="forward", samples=200_000)
        truth = long_run["probability"]
        assert_agrees(long_run, share, math.sqrt((truth * (1 - truth) + 1e-3) / len(futures)))
        for method, samples in [("auto", 5000), ("auto", 400), ("importance", 5000)]:
            row = forecast(model, query, frame, at=0, method=method, samples=samples)
            assert_agrees(row, truth, long_run["std_error"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("samples", [200, 1000])
def test_intervals_cover_the_truth(method, samples):
    model, query = pcim({"A": 0.2, "B": AFTER_A}), "A in 0..2 then B in 1..4"
    truth = forecast(model, query, method="forward", samples=2_000_000)["probability"]
    rows = model.forecast(quiet_sequences(1200), query, at=0, method=method, samples=samples)
    assert 0.91 < ((rows["low"] <= truth) & (truth <= rows["high"])).mean() < 0.985


def one_cause(rate, window, horizon):
    """To first order in the cause's rate, for a target with the rate 0.5 after it."""
    caught = 1 - math.exp(-0.5 * window)
    return rate * ((horizon - window) * caught + window - caught / 0.5)


@pytest.mark.parametrize(
    ("trees", "query", "truth"),
    [
        ({"A": 1}, "at least 30 A in 0..10", poisson.sf(29, 10)),
        ({"A": 1e-6, "B": AFTER_A}, "B in 0..10", one_cause(1e-6, 2, 10)),
        ({"A": 1e-4, "B": (("A", 50, 51), 0.5, 0)}, "B in 80..81", 1e-4 * one_cause(2, 1, 1)),
        (
            {"A": 1e-3, "B": (("A", 0, 1), 1e-3, 0), "C": (("B", 0, 1), 1e-3, 0)},
            "C in 0..100",
            99e-9,
        ),
    ],
)
def test_rare_events_are_within_a_few_percent(trees, query, truth):
    row = forecast(pcim(trees), query, samples=10_000)
    assert row["probability"] == pytest.approx(truth, rel=0.06)


@pytest.mark.parametrize(
    "trees",
    [
        {"A": 1e-7, "B": AFTER_A},
        {"A": 1e-4, "B": (("A", 0, 2, 2), 0.5, 0)},
        {"A": 2, "B": (("A", 0, 9), 0, (("C", 0, 20), 0, 1)), "C": 0},
    ],
)
def test_a_possible_event_does_not_get_zero_from_few_samples(trees):
    rows = pcim(trees).forecast(quiet_sequences(20), "B in 9..10", at=0, samples=100)
    assert rows["probability"].min() > 0


def test_a_batch_counts_toward_at_least_but_is_one_arrival_in_a_chain():
    model = pcim({"A": 0.1}, batches={"A": {1: 1, 3: 1}})
    three = 1 - math.exp(-0.05) * poisson.cdf(2, 0.05)
    assert_agrees(forecast(model, "at least 3 A in 0..1"), three)
    assert_agrees(forecast(model, "A in 0..1 then A in 0..1"), poisson.sf(1, 0.1))


def test_later_rows_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(probability, "_BLOCK", 600)
    events = pcim(ABC).simulate(60, sequences=6)
    newcomer = pl.DataFrame({"sequence": ["0 new"], "time": [5e4], "label": ["A"]})
    past, query = events.filter(pl.col("time") <= 30), "B in 0..1 then C in 0..2"
    rows = pcim(ABC, threads=1).forecast(past, query, at=30, samples=2000)
    assert rows["probability"].is_sorted(descending=True)
    everything = pl.concat([events, newcomer])
    assert rows.equals(pcim(ABC, threads=3).forecast(everything, query, at=30, samples=2000))
    assert not rows.equals(pcim(ABC, seed=1).forecast(past, query, at=30, samples=2000))


def test_a_span_lists_quiet_sequences_but_not_those_yet_to_begin():
    spans = pl.DataFrame({"sequence": ["x", "quiet", "late"], "start": [0, 0, 20], "end": 30})
    events = es.read(pl.DataFrame({"sequence": ["x"], "time": [1], "label": ["A"]}), spans=spans)
    assert pcim({"A": 1}).forecast(events, "A in 0..1", at=10)["sequence"].to_list() == [
        "quiet",
        "x",
    ]


@pytest.mark.parametrize("horizon", [1e-20, 1e30])
def test_a_horizon_on_any_scale(horizon):
    model = pcim({"A": (("A", 0, math.inf), 1 / horizon, 0)})
    history = pl.DataFrame({"time": [1.5, 9], "label": "A"})
    row = forecast(model, f"A in 0..{horizon}", history)
    assert row["probability"] == pytest.approx(1 - 1 / math.e)


EVER = math.inf


@pytest.mark.parametrize("samples", [100, 3000])
@pytest.mark.parametrize(
    ("trees", "query", "truth"),
    [
        # A missing heartbeat, two rare failures together, and the third of a kind.
        ({"A": 10, "B": (("A", 0, EVER), 1e-5, 100)}, "B in 1..2", 5.13e-5),
        (
            {"A": 0.003, "Q": 0.003, "B": (("A", 0, EVER), (("Q", 0, EVER), 10, 1e-6), 1e-6)},
            "B in 0..1",
            8.36e-6,
        ),
        ({"A": 0.03, "B": (("A", 0, EVER, 3), 5, 1e-6)}, "B in 0..1", 3.61e-6),
    ],
)
def test_a_small_base_rate_does_not_hide_the_main_route(trees, query, truth, samples):
    model = pcim(trees | {"old": 0})
    history = quiet_sequences(60).with_columns(label=pl.lit("old"))
    rows = model.forecast(history, query, at=0, samples=samples)
    assert rows["probability"].mean() == pytest.approx(truth, rel=0.1)
    assert ((rows["low"] <= truth) & (truth <= rows["high"])).mean() > 0.8


@pytest.mark.parametrize("rate", [1e-9, 0.01, 0.0499, 0.0501, 3])
def test_a_lone_rate_is_integrated_to_full_precision(rate):
    row = forecast(pcim({"A": rate}), "A in 0..1", samples=100)
    assert row["probability"] == pytest.approx(-math.expm1(-rate), rel=1e-14, abs=0)


def test_a_rare_large_batch_is_found():
    row = forecast(pcim({"A": 0.1}, batches={"A": {1: 9999, 9: 1}}), "at least 5 A in 0..1")
    assert row["probability"] == pytest.approx(1e-5 + poisson.sf(4, 0.1), rel=0.1)


def test_a_rare_large_batch_leaves_many_small_ones_in_reach():
    model = pcim({"A": 10}, batches={"A": {1: 10**12, 50: 1}})
    rows = model.forecast(quiet_sequences(7), "at least 30 A in 0..1", at=0, samples=2000)
    assert rows["probability"].median() == pytest.approx(poisson.sf(29, 10), rel=0.1)


@pytest.mark.parametrize("query", ["at least 10 A in 0..1", "B in 0..1 then at least 5 A in 0..1"])
def test_a_batch_is_paced_as_one_arrival(query):
    [truth] = sf(2, 0.05)  # Each takes two arrivals, at one rate.
    model = pcim({"A": 0.05, "B": 0.05}, batches={"A": {5: 1}})
    rows = model.forecast(quiet_sequences(100), query, at=0, samples=100)
    assert rows["probability"].median() == pytest.approx(truth, rel=0.03)
    assert ((rows["low"] <= truth) & (truth <= rows["high"])).mean() > 0.9


def test_an_interval_too_short_for_the_clock_is_refused():
    for query in ("A in 0..1e-300", "A in 0..1e-12 and A in 0..1e8"):
        with pytest.raises(es.LimitError, match="too short"):
            forecast(pcim({"A": 1}), query)


@pytest.mark.parametrize("seed", range(8))
def test_boosting_a_cause_leaves_its_absence_in_reach(seed):
    model = pcim({"A": 1, "B": (("A", 0, 2), 1, 0)}, seed=seed)
    row = forecast(model, "B in 0..0.3 or no A in 0..2", samples=2000)
    assert_agrees(row, poisson.sf(1, 0.3) + math.exp(-2))  # B needs an A, so not both can hold.


@pytest.mark.parametrize(
    ("trees", "query", "sides"),
    [
        ({"A": 10, "B": 1e-4}, "no A in 0..1 or B in 0..1", [math.exp(-10), -math.expm1(-1e-4)]),
        ({"A": 0.3, "B": 0.2}, "at least 5 A in 0..1 or at least 5 B in 0..1", sf(5, 0.3, 0.2)),
        ({"A": 5}, "at least 10 A in 0..0.1 or at least 10 A in 1..1.3", sf(10, 0.5, 1.5)),
        ({"A": 0.5}, "at least 2 A in 0..1 or at least 2 A in 0..1", sf(2, 0.5)),
    ],
)
def test_every_side_of_an_or_counts_once_with_few_samples(trees, query, sides):
    truth = 1 - math.prod(1 - side for side in sides)
    rows = pcim(trees).forecast(quiet_sequences(200), query, at=0, samples=100)
    assert rows["probability"].median() == pytest.approx(truth, rel=0.03)
    assert ((rows["low"] <= truth) & (truth <= rows["high"])).mean() > 0.9


@pytest.mark.parametrize(
    ("trees", "query"),
    [
        ({"A": (("A", 0, 5, 2), 1.5, 0.05)}, "at least 4 A in 0..3"),
        ({"A": (("A", 0, 1, 2), 6, 0.05)}, "at least 4 A in 0..3"),
        ({"A": 0.2, "B": (("A", 0, 1, 2), 1.5, 0.01)}, "at least 3 B in 0..3"),
    ],
)
def test_a_rate_that_rises_only_after_several_events(trees, query):
    model, history = pcim(trees), quiet_sequences(60).with_columns(time=-0.1)
    truth = forecast(model, query, history[0], at=0, method="forward", samples=200_000)
    rows, truth = model.forecast(history, query, at=0, samples=100), truth["probability"]
    assert rows["probability"].median() == pytest.approx(truth, rel=0.15)
    assert ((rows["low"] <= truth) & (truth <= rows["high"])).mean() > 0.8


def test_a_batch_that_completes_two_sides_counts_once():
    model = pcim({"A": 2, "B": 9}, batches={"A": {1: 1, 3: 1}})
    row = forecast(model, "(at least 3 A in 1..2 or A in 1..2) and B in 0..1", samples=20_000)
    assert_agrees(row, math.expm1(-2) * math.expm1(-9))


def test_more_ways_than_the_limit_are_still_right():
    query = " and ".join(f"(A in {at}..{at + 1} or B in {at}..{at + 1})" for at in range(8))
    model = pcim({"A": 1, "B": 0.5})
    assert len(ways_of(parse_query(query, model.model_))) == 32
    assert_agrees(forecast(model, query, samples=1000), (1 - math.exp(-1.5)) ** 8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("rate", "count"), [(1, 2), (1e-4, 3)])
def test_pacing_one_side_of_an_or_leaves_the_other_in_reach(rate, count, seed):
    first, second = poisson.sf(count - 1, [0.1 * rate, 0.3 * rate])
    query = f"at least {count} A in 0..0.1 or at least {count} A in 1..1.3"
    assert_agrees(forecast(pcim({"A": rate}, seed=seed), query), first + second - first * second)
