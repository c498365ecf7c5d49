import numpy as np
import polars as pl
import pytest

import eventscope as es
from benchmarks.alarm_networks import network
from benchmarks.edges import alarms, f1, found_pairs
from eventscope.pcim.graph import additive, attribution
from eventscope.pcim.graph.lags import Moments, count_by_lag, on_neighbours, waits
from tests.naive import graph as naive

SPAN = 30 * 86_400


def moments(pairs):
    return Moments(*(np.array(column) for column in zip(*pairs, strict=True)))


def random_pairs(rng, count):
    return sorted(zip(rng.integers(4, size=count), rng.integers(-9, 20, count), strict=True))


def frame(**labels):
    """Each label's hosts and seconds."""
    return pl.concat(
        pl.DataFrame({"sequence": hosts, "time": 1.7e9 + seconds, "label": label})
        for label, (hosts, seconds) in labels.items()
    )


def noise(rng, count=1000, shares=None):
    return rng.choice(20, count, p=shares), rng.uniform(0, SPAN, count)


def after(rng, events, chance, soonest, latest):
    hosts, seconds = events
    kept = rng.random(len(hosts)) < chance
    return hosts[kept], seconds[kept] + rng.uniform(soonest, latest, kept.sum())


def joined(*parts):
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def graph(events, **options):
    return es.PCIM().fit(es.read(events, **options)).graph()


def pairs(events):
    return found_pairs(es.read(events))


@pytest.mark.parametrize("seed", range(20))
def test_lags_match_a_look_at_every_pair(seed):
    rng = np.random.default_rng(seed)
    at, events = (random_pairs(rng, rng.choice([1, 5, 80])) for _ in range(2))
    lags = np.array([-7, -1, 0, 1, 4, 100])
    counts = count_by_lag(moments(at), moments(events), lags)
    assert counts.tolist() == naive.count_by_lag(at, events, lags)
    for beyond in (0, 3):
        for ahead, sign in ((True, -1), (False, 1)):
            found = waits(moments(at), moments(events), beyond, ahead)
            assert found.tolist() == naive.waits(at, events, beyond, sign)


def test_neighbours_see_each_other():
    seen = on_neighbours(moments([(0, 5), (1, 3), (1, 9), (3, 1)]), np.array([[0, 1], [2, 1]]))
    assert list(zip(*seen, strict=True)) == [(0, 3), (0, 9), (1, 5), (2, 3), (2, 9)]


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_and_the_loss_without_a_term_are_the_best_possible(seed):
    rng = np.random.default_rng(seed)
    values = np.vstack([np.ones(300), rng.poisson(0.3, (5, 300))])
    integrals = values.sum(axis=1) * np.array([1, 0.3, 0.6, 0.9, 1, 3])
    gatherer = additive.Gatherer(len(values), 300, 1.0)
    gatherer.add(values, integrals)
    terms = gatherer.terms
    full = additive.fit(terms, 300, 1e-9)
    best = naive.best_log_likelihood(values, integrals)
    assert full.log_likelihood == pytest.approx(best, abs=0.1)
    rest = naive.best_log_likelihood(np.delete(values, 1, 0), np.delete(integrals, 1))
    assert additive.without(terms, full, slice(1, 2), 1e-9, 0) == pytest.approx(
        best - rest, abs=0.1
    )


@pytest.mark.parametrize("seed", range(3))
def test_chains_and_shared_causes_make_no_shortcuts(seed):
    rng = np.random.default_rng(seed)
    a = noise(rng)
    b, d = (joined(noise(rng), after(rng, a, 0.7, 0, lag)) for lag in (60, 600))
    c = joined(noise(rng), after(rng, b, 0.7, 0, 60))
    assert pairs(frame(a=a, b=b, c=c, d=d)) == {("a", "b"), ("b", "c"), ("a", "d")}


def test_unrelated_labels_in_one_large_graph_get_no_weak_edges():
    rng = np.random.default_rng(0)
    roots = {f"r{number}": (np.zeros(600, int), rng.uniform(0, SPAN, 600)) for number in range(30)}
    sink = joined(*(after(rng, events, 0.2, 0, 5) for events in roots.values()))
    assert pairs(frame(**roots, sink=sink)) == {(root, "sink") for root in roots}


def test_feedback_at_another_lag_keeps_its_weaker_way():
    rng = np.random.default_rng(0)
    a = noise(rng, 3000)
    b = after(rng, a, 0.8, 0, 5)
    assert pairs(frame(a=joined(a, after(rng, b, 0.2, 600, 3000)), b=b)) == {("a", "b"), ("b", "a")}


@pytest.mark.parametrize("own_mix", [False, True])
def test_hosts_that_only_differ_make_no_edges(own_mix):
    clean = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        busy = 1 / np.arange(1, 21)
        shares = {label: busy * rng.gamma(0.5, size=20) ** own_mix for label in "abc"}
        events = {label: noise(rng, 700, own / own.sum()) for label, own in shares.items()}
        clean += graph(frame(**events)).is_empty()
    assert clean == 10


@pytest.mark.parametrize("hosts", [1, 20])
def test_shared_working_hours_make_no_edges(hosts):
    rng = np.random.default_rng(0)

    def by_day():
        seconds = rng.integers(30, size=2000) * 86_400 + rng.normal(12, 2, 2000) * 3600
        return rng.integers(hosts, size=2000), seconds

    assert graph(frame(a=by_day(), b=by_day(), c=by_day())).is_empty()


def test_a_cause_that_prevents_lowers():
    rng = np.random.default_rng(0)
    a, b = np.sort(rng.uniform(0, SPAN, 400)), rng.uniform(0, SPAN, 6000)
    b = b[np.abs(b - a[a.searchsorted(b) - 1]) > 1800]
    found = graph(frame(a=(0, a), b=(0, b))).filter(pl.col("cause") != pl.col("effect"))
    assert found["cause", "effect", "direction"].rows() == [("a", "b", "lowers")]


def test_a_cause_on_a_neighbour_needs_the_links():
    rng = np.random.default_rng(0)
    a = noise(rng)
    hosts, seconds = after(rng, a, 0.5, 10, 30)
    events = frame(a=a, b=(hosts ^ 1, seconds))
    links = pl.DataFrame({"a": range(0, 20, 2), "b": range(1, 20, 2)})
    assert graph(events).is_empty()
    (edge,) = graph(events, links=links).iter_rows(named=True)
    assert (edge["cause"], edge["effect"], edge["linked"]) == ("a", "b", True)
    assert edge["lag"] == pytest.approx(20, abs=2)


def test_sampling_and_screening_keep_an_edge_and_its_gain(monkeypatch):
    rng = np.random.default_rng(0)
    a = noise(rng, 2000)
    others = {f"n{number}": noise(rng, 300) for number in range(8)}
    events = frame(a=a, b=after(rng, a, 0.8, 0, 60), **others)
    (whole,) = graph(events)["gain"]
    monkeypatch.setattr(attribution, "MOST_EVENTS", 500)
    monkeypatch.setattr(attribution, "MOST_CAUSES", 3)
    assert graph(events)["gain"].to_list() == [pytest.approx(whole, rel=0.1)]


def test_a_made_up_network_is_recovered():
    events, links, true = network(5, labels=10, devices=30, roots=4000)
    assert f1(found_pairs(es.read(events, links=links)), true) > 0.7


def test_real_alarms_beat_the_published_method(shared):
    events, true = alarms("alarms_18")
    assert f1(found_pairs(events), true) > 0.6
