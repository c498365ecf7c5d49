"""Leaves that lean on their parents, and tests and priors that are chosen from the data."""

import math

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.pcim import boundaries, folds, trial
from eventscope.pcim.growth import LEAF, Charges, grow_tree
from eventscope.pcim.histograms import index_columns
from eventscope.pcim.leaves import new_belief
from eventscope.pcim.model import cause
from eventscope.pcim.pairs import with_pairs
from eventscope.pcim.placing import place_rows
from eventscope.pcim.shards import scored_rows, total_exposure
from eventscope.workers import Threads
from tests.naive import leaves as naive
from tests.pcim.worlds import packed, random_sequences, states_of


@pytest.fixture(params=range(4))
def rng(request):
    return np.random.default_rng(request.param)


def frame(**columns):
    return pl.DataFrame(columns)


@pytest.fixture
def world(rng):
    """Eight tests with effects of every size, on 60 states."""
    answers, exposures = rng.random((60, 8)) < 0.4, rng.integers(1, 200, 60)
    counts = rng.poisson(0.02 * exposures * np.exp(answers @ rng.laplace(0, 0.8, 8).clip(max=1.5)))
    states = states_of(answers, exposures)
    extras = np.column_stack([rng.uniform(0, 4, 8), np.zeros(8)])
    charges = Charges(
        0.5,
        extras,
        rng.integers(4, size=8),
        rng.uniform(1, 300, 9),
        rng.uniform(-50, 99, 8).clip(0),
        8,
    )
    seen = np.repeat(np.arange(60, dtype=np.int32), counts)
    return answers, counts, index_columns(states, 8), seen, charges


def test_pairs_change_no_tree(rng):
    answers, exposures = rng.random((3000, 12)) < 0.15, rng.integers(1, 200, 3000)
    counts = rng.poisson(0.01 * exposures * np.exp(answers @ rng.normal(0, 0.8, 12)))
    columns = index_columns(states_of(answers, exposures), 12)
    charges = Charges(1.0, np.zeros((12, 2)), np.zeros(12, int), np.ones(13), np.zeros(12), 12)
    seen, paired = (
        np.arange(3000, dtype=np.int32).repeat(counts),
        with_pairs(columns, 20, Threads(2)),
    )
    assert np.array_equal(paired.pairs[:, :-1], answers.T * exposures @ answers)
    plain, other = (
        grow_tree(each, seen, new_belief(1.0, 50.0, len(seen)), charges, 0)
        for each in (columns, paired)
    )
    assert len(plain) > 20
    assert plain.tolist() == other.tolist()


def test_a_leaning_tree_matches_the_definition(world):
    answers, counts, columns, seen, charges = world
    nodes = grow_tree(columns, seen, new_belief(4.0, None, len(seen)), charges, 0)
    leaves = place_rows(columns, nodes)
    found = {frozenset(np.flatnonzero(leaves == at)): nodes["rate"][at] for at in set(leaves)}
    assert len(found) > 2
    assert found == pytest.approx(
        naive.tree(answers, counts, columns.states.exposures, 4, charges, 0)
    )


def test_a_tree_cut_back_scores_as_one_grown_with_that_charge(world, rng):
    *_, columns, seen, charges = world
    belief, bars = new_belief(2.0, None, len(seen)), np.array([0.0, 3.0, 1e9])
    held = np.column_stack([rng.poisson(3, 60), rng.uniform(0, 99, 60)])
    nodes = grow_tree(columns, seen, belief, charges, 0)
    sums, below = np.zeros((len(nodes), 2)), np.empty((len(nodes), 3))
    np.add.at(sums, place_rows(columns, nodes), held)
    trial._score_cut_back(nodes, belief, sums, bars, below)
    for bar, score in zip(bars, below[0], strict=True):
        grown = grow_tree(columns, seen, belief, charges._replace(base=charges.base + bar), 0)
        rates = grown["rate"][place_rows(columns, grown)]
        assert score == pytest.approx(held[:, 0] @ np.log(rates) - held[:, 1] @ rates)
    assert grown["test"].tolist() == [LEAF]


@pytest.mark.parametrize("count", [5, 60])
def test_folds_share_out_every_event_and_all_the_time(rng, count):
    whole = packed(random_sequences(rng, count))
    parts = [folds.fold(whole, part, 4) for part in range(4)]

    def scored(part):
        rows = scored_rows(part)
        return [*zip(part.sequence_names[part.owners[rows]], part.ticks[rows], strict=True)]

    assert sorted(event for part in parts for event in scored(part)) == scored(whole)
    assert sum(map(total_exposure, parts)) == total_exposure(whole)


@pytest.mark.parametrize("sequences", [1, 30, 5000])
def test_a_sample_is_bounded_and_keeps_the_rate(sequences):
    rng = np.random.default_rng(0)
    events = frame(sequence=rng.integers(sequences, size=50_000), time=rng.random(50_000))
    whole = es.read(events, label="none", observed="shared").sequences()
    some = folds.sample(whole, 5000)
    assert 4000 < len(some.ticks) < 5100
    assert len(some.ticks) / total_exposure(some) == pytest.approx(
        50_000 / total_exposure(whole), rel=0.05
    )


def test_a_strong_trigger_gets_its_observed_rate():
    causes = np.random.default_rng(0).uniform(0, 1e8, 200)
    lags = np.random.default_rng(1).uniform(0, 1, 200)
    events = frame(time=[*causes, *(causes + lags)], label=["A"] * 200 + ["B"] * 200)
    rule = es.PCIM().fit(events).rules("B").sort("count").row(-1, named=True)
    assert rule["rate"] == pytest.approx(rule["count"] / rule["exposure"], rel=0.2)


def test_a_state_seen_only_in_bursts_may_last():
    """In training every A is cleared by a B at once, with Cs between. Later one is not."""
    rng, rows = np.random.default_rng(0), []
    for sequence in range(40):
        start = rng.uniform(0, 9e5)
        rows += [(sequence, start, "A"), (sequence, start + 1, "B")]
        rows += [(sequence, start + lag, "C") for lag in rng.random(5)]
    events = pl.DataFrame(rows, ["sequence", "time", "label"], orient="row")
    model = es.PCIM().fit(es.read(events, start=0, end=1e6))
    uncleared = model.read(events.head(1), start=0, end=1e6)
    assert sum(label.expected for label in model.score(uncleared).labels) < 1000


def test_a_timer_is_found_to_the_second():
    rng = np.random.default_rng(0)
    opened = rng.integers(10**6, size=1000)
    waits = np.where(rng.random(1000) < 0.5, 3777, rng.integers(1, 9000, 1000))
    tickets = frame(
        sequence=np.tile(np.arange(1000), 2),
        time=[*opened, *(opened + waits)],
        label=["open"] * 1000 + ["close"] * 1000,
    )
    rule = es.PCIM().fit(es.read(tickets, observed="since-first")).rules("close").row(0, named=True)
    assert rule["count"] == (waits == 3777).sum()
    assert rule["rate"] == pytest.approx(rule["count"] / (waits >= 3777).sum(), rel=0.05)


def test_a_low_charge_brings_no_false_causes():
    rng = np.random.default_rng(0)
    steady = rng.gamma(8, size=6000).cumsum()
    noise = rng.uniform(0, steady[-1], 3000)
    labels = ["steady"] * 6000 + [f"L{number}" for number in rng.integers(10, size=3000)]
    model = es.PCIM().fit(frame(time=[*steady, *noise], label=labels))
    assert model.summary()["kappa"] > math.exp(-5)
    asked = {(cause(test), label) for label in set(labels) for test in model.model_.tests(label)}
    assert {(one, other) for one, other in asked if one not in (None, other)} == set()


def test_neighbour_windows_follow_the_gaps_across_links():
    rng = np.random.default_rng(0)
    pairs, times = rng.integers(20, size=1000), rng.uniform(0, 1e7, 1000)
    events = frame(
        sequence=[*(2 * pairs), *(2 * pairs + 1)],
        time=[*times, *(times + rng.exponential(1, 1000))],
        label=["A"] * 1000 + ["B"] * 1000,
    )
    links = frame(a=np.arange(0, 40, 2), b=np.arange(1, 40, 2))
    assert es.PCIM().fit(es.read(events, links=links)).rules("B")["rate"][0] > 0.2


@pytest.mark.parametrize("sizes", [[150] * 5000, [750_000] + [1] * 5000])
def test_a_sample_of_many_sequences_gives_the_same_boundaries(sizes, monkeypatch):
    owners = np.repeat(np.arange(len(sizes)), sizes)
    times = np.random.default_rng(0).integers(10**7, size=len(owners))
    sequences = es.read(frame(sequence=owners, time=times, label=["A"] * len(owners))).sequences()
    sampled = boundaries.choose_boundaries(sequences, 6)
    monkeypatch.setattr(boundaries, "_ENOUGH_SEQUENCES", 10**9)
    assert len(sampled) > 2
    assert sampled == pytest.approx(boundaries.choose_boundaries(sequences, 6), rel=0.1)
