"""The detector's kernels and searches, against their plain versions."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from eventscope.compiled import kernel
from eventscope.detect import levels
from eventscope.detect.causes import Difference, fewest_slices
from eventscope.detect.hashing import Table, number_keys
from eventscope.detect.offline import search as ladder
from eventscope.detect.offline.edges import among_bins, among_events
from eventscope.detect.offline.expectation import REACH, Cycles, Fit, fit_series, select
from eventscope.detect.offline.series import Census
from eventscope.detect.online import slices as live
from eventscope.detect.online.calibration import Scores, add_score, fit_tail, p_value
from eventscope.detect.statistic import FALL, RISE, deviance, deviances
from eventscope.events.flow import Flow
from eventscope.events.spellings import Spellings
from tests.naive import detect as naive
from tests.naive.cubescope import stream

seeds = pytest.mark.parametrize("seed", range(100, 103))
FLAGS = [False] * (len(ladder.Setting._fields) - 6)


@kernel
def selected(items, size, rank):
    return select(items, size, rank)


@kernel
def fit_one(counts, base, cycles, blocks, fit):
    fit_series(counts, base, cycles, blocks, fit)


@kernel
def count_first_window(slices, kinds, rows, tally):
    live.count_window(slices, kinds, rows, 0, 0, tally)


@kernel
def rank_each(scores, new, drops, found):
    for at in range(len(new)):
        fit_tail(scores)
        found[at] = p_value(scores, new[at])
        add_score(scores, new[at], drops[at])


@kernel
def p_values(scores, tried, found):
    fit_tail(scores)
    for at in range(len(tried)):
        found[at] = p_value(scores, tried[at])


def test_the_deviance_is_the_poisson_likelihood_ratio():
    for observed, expected in product([0, 1, 7, 1e12], [0.01, 7, 300.5]):
        right = naive.deviance(observed, expected)
        assert deviance(observed, expected) == pytest.approx(abs(right))
        assert deviances(observed, expected) == pytest.approx(right)


@pytest.mark.parametrize("stride", [1, 2**34, -(2**55), 0x0123456789ABCD])
def test_a_table_numbers_keys_as_they_come(stride):
    keys = np.random.default_rng(100).integers(-127, 128, 2000) * stride
    table = Table.of(np.zeros(0, np.int64), 255)
    number_keys(table, numbers := keys.copy(), True)
    assert numbers.tolist() == naive.numbered(keys.tolist())
    assert table.held[numbers - 1].tolist() == keys.tolist()
    assert table.room == 0
    rebuilt, asked = Table.of(table.held, 1), np.append(keys, 200 * stride)
    number_keys(rebuilt, asked, False)
    assert asked.tolist() == [*numbers, 0]
    assert len(rebuilt.held) == 255


def test_the_stored_hashes_never_change():
    names = ["", "a", "b", "ab", "zu spät", "x" * 300]
    hashes = live.hashed(Spellings.of(pl.Series(names)))
    assert hashes.tolist() == list(map(naive.name_hash, names))


@pytest.mark.parametrize("distinct", [1, 3, 1000])
@pytest.mark.parametrize("size", [1, 2, 9, 64])
def test_quickselect(size, distinct):
    items = np.random.default_rng(100).integers(0, distinct, size + 2).astype(float)
    for rank, order in product(range(size), [items[:size], np.sort(items[:size])[::-1]]):
        own = np.append(order, items[size:])
        assert selected(own, size, rank) == sorted(order)[rank]
        assert sorted(own[:size]) == sorted(order)
        assert own[size:].tolist() == items[size:].tolist()
        assert (own[:rank] <= own[rank]).all()


@seeds
def test_levels_keep_a_step_and_pass_over_bursts_and_masked_bins(seed):
    random, blocks = np.random.default_rng(seed), np.arange(0, 301, 10)
    base, rates = random.uniform(0.5, 2, 300), np.repeat([20, 60], 150)
    counts, fit = random.poisson(base * rates).astype(float), Fit.blank(300, 30)
    counts[[65, 222, 100]] += 5000
    fit.is_kept[98:103] = False
    fit_one(counts, base, Cycles.of(None), blocks, fit)
    sums = ((one * fit.is_kept).reshape(30, 10).sum(axis=1) for one in (counts, base))
    inner = slice(REACH, -REACH)  # A trend is carried to the ends.
    assert fit.levels[inner] == pytest.approx(naive.running_levels(*sums, REACH)[inner])
    assert fit.levels == pytest.approx(rates[::10], rel=0.2)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rare", [0, 600])  # So many values take the pairs into a hash table.
def test_each_slice_has_the_series_of_its_events(weighted, rare):
    random = np.random.default_rng(100)
    ticks = np.sort(random.integers(-500, 20_000, 300 + rare))
    columns = np.hstack([random.geometric(0.5, (2, 300)), np.tile(50 + np.arange(rare), (2, 1))])
    columns = columns[:, random.permutation(len(ticks))].astype(str)
    weights = random.integers(1, 5, len(ticks)) if weighted else np.ones(len(ticks), np.int64)
    events = stream(ticks, *columns, weights=weights if weighted else None, random=random)
    census = Census(Flow.of(events), ["a0", "a1"], None)
    panels = [panel for panel in census.panels if panel.measure == "events"]
    assert [panel.family.attributes for panel in panels] == [(), (0,), (1,), (0, 1)]
    for panel in panels:
        attributes, codes = list(panel.family.attributes), panel.family.codes(panel.numbers)
        assert len(panel.numbers) >= (3 if attributes else 1)
        assert panel.cells.sum() == weights.sum()
        for at, ratio in enumerate(panel.ratios):
            values = [census.values[a][int(c[at])] for a, c in zip(attributes, codes, strict=True)]
            edges = census.axis.edges(ratio)
            right = naive.series(ticks, columns[attributes], weights, values, edges)
            (found,) = panel.lines(at, at + 1, len(right), panel.cells)
            assert found.tolist() == right.tolist()
            assert panel.sizes[at] == right.sum()


def with_interval(seed, length, factor, bins=300):
    random = np.random.default_rng(seed)
    base = random.uniform(0.5, 2, bins)
    rates, first = 40 * base, random.integers(100, 180)
    rates[first : first + length] *= factor
    return random.poisson(rates).astype(float), base


@seeds
@pytest.mark.parametrize(("length", "factor"), [(1, 6), (5, 3), (23, 2), (4, 0), (17, 0.4)])
def test_the_ladder_finds_the_interval_of_the_highest_deviance(seed, length, factor):
    counts, base = with_interval(seed, length, factor)
    lengths, blocks = np.array([1, 2, 4, 8, 16, 32, 0]), np.arange(0, 301, 20)
    setting = ladder.Setting(Cycles.of(None), blocks, lengths, np.zeros((2, 301)), 300, 9.0, *FLAGS)
    out = ladder.Results(np.zeros(64, ladder.PEAK), np.zeros((1, 2, 7)), np.zeros((1, 3, 15)))
    room = Fit.blank(300, 15), ladder.Room.blank(300, 7, 300)
    size = ladder.search(counts[None], base[None], np.ones((2, 7)), setting, *room, 6, out)
    (peak,) = [one for one in out.peaks[:size] if one["nats"] > 9]
    first, end = naive.best_interval(counts, 40 * base, 1 if factor > 1 else -1)
    assert (peak["first"], peak["end"], peak["side"]) == (first, end, RISE if factor > 1 else FALL)
    assert peak["observed"] == counts[first:end].sum()
    assert peak["expected"] == pytest.approx(40 * base[first:end].sum(), rel=0.1)
    assert peak["deviance"] == pytest.approx(deviance(peak["observed"], peak["expected"]))


@seeds
@pytest.mark.parametrize(("factor", "sign"), [(1.8, 1), (0.4, -1), (0, -1)])
def test_edges_among_bins(seed, factor, sign):
    (counts, base), edges = with_interval(seed, 20, factor), 7 * np.arange(301) - 1000
    first, end = naive.best_interval(counts, 40 * base, sign)
    rough = (edges[first - 4], edges[end - 3])
    assert among_bins(edges, counts, 40 * base, rough, 70, sign) == (edges[first], edges[end])


@seeds
@pytest.mark.parametrize(("rate", "sign"), [(3, 1), (0, -1)])
def test_edges_among_events(seed, rate, sign):
    rates, edges = np.full(300, 0.4), np.arange(0, 301, 20)
    rates[107:193] = rate
    counts = np.random.default_rng(seed).poisson(rates).astype(float)
    zones = [
        ((low, low + 40), counts[:low].sum(), low + np.flatnonzero(own), own[own > 0])
        for low in (80, 180)
        for own in [counts[low : low + 40]]
    ]
    found = among_events(edges, np.full(15, 8.0), zones, (100, 200), 1, sign)
    assert found == naive.best_interval(counts, np.full(300, 0.4), sign)


@pytest.mark.parametrize("values", [1, 4, 300])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_windows_tally(values, weighted):
    random, kinds = np.random.default_rng(100), live.families([False, False, True])
    codes = (random.integers(0, values, (3, 200)) + values * np.arange(3)[:, None]).astype("u4")
    weights = random.integers(1, 5, 200) if weighted else np.ones(200, np.int64)
    hashes, bounds = random.integers(2**62, 2**63, 3 * values), np.array([[0, 1, 1, 120, 200]])
    scores = random.integers(0, 129, (3, 200))
    rows = live.Rows(codes, hashes, weights[: 200 * weighted], scores, bounds)
    nothing = (np.zeros(0, dtype) for dtype in (np.int64, live.ENTRY, live.RECORD))
    tally = live.Tally.blank(4000, 4, len(hashes))
    count_first_window(live.Slices.of(*nothing, (4000, 1)), kinds, rows, tally)
    found = {}
    for at in np.flatnonzero(tally.lines["number"]):
        line, kind = tally.lines[at], kinds[tally.lines["family"][at]]
        own = tuple((kind[side], line[side]) for side in ("one", "other") if kind[side] >= 0)
        key = (("events", "fresh", "level")[kind["measure"]], own, kind["about"])
        assert key not in found
        found[key] = {step: count for step, count in enumerate(tally.counts[at]) if count}
        if kind["measure"] == live.AMOUNTS:
            assert tally.counts[at + 1].sum() == weights[scores[2] > 0].sum()
    steps = np.repeat(np.arange(4), np.diff(bounds[0]))
    assert found == naive.tally(steps, hashes[codes], weights, {2: scores[2]})


@pytest.mark.parametrize("drops_every", [3, 10**6])
def test_a_score_is_ranked_among_the_latest(drops_every):
    new = np.random.default_rng(100).exponential(1, 6500).round(1)
    drops, found = np.arange(6500) % drops_every == 1, np.zeros(6500)
    scores, past = Scores.of(np.zeros(0), 0.001, 6500), []
    rank_each(scores, new, drops, found)
    for at, score in enumerate(new.tolist()):
        if at > 50 and at % 40 == 0 and score <= 1:
            assert found[at] == pytest.approx(naive.share_as_high(past, score))
        past = [*past[int(drops[at] or len(past) == 4096) :], score]
    assert scores.held.tolist() == past
    assert scores.ranked[: len(past)].tolist() == sorted(past)


def test_the_tail_is_near_the_truth_and_a_few_incidents_do_not_move_it():
    calm = np.random.default_rng(100).exponential(2, 4000)
    tried, found = np.linspace(0, 14, 57), np.zeros((2, 57))
    for past, line in zip([calm, np.append(calm, [500.0] * 8)], found, strict=True):
        p_values(Scores.of(past, 0.001, 0), tried, line)
    assert (np.diff(found) <= 0).all()
    assert np.abs(np.log(found) + tried / 2).max() < 0.7


def difference(seed, *planted):
    """Each of the `planted` is a slice with its factor."""
    random = np.random.default_rng(seed)
    codes = list(np.array(list(product(range(4), range(3), range(5), range(2))), np.uint32).T)
    expected = random.uniform(20, 60, len(codes[0]))
    found = Difference(codes, expected.copy(), expected)
    for conditions, factor in planted:
        found.observed[found.within(conditions)] *= factor
    return found._replace(observed=random.poisson(found.observed).astype(float))


@seeds
@pytest.mark.parametrize(("factor", "sign"), [(4, 1), (0.1, -1)])
@pytest.mark.parametrize("planted", [(), ((2, 3),), ((0, 1), (3, 0)), ((0, 2), (1, 1), (2, 4))])
def test_the_first_cause_is_the_best_of_all_slices(seed, planted, factor, sign):
    own = difference(seed, (planted, factor))
    cause = fewest_slices(own, sign, 1)[0]
    assert cause.conditions == naive.best_slice(*own, sign, 3) == planted
    inside = own.within(planted)
    assert cause[1:3] == pytest.approx((own.observed[inside].sum(), own.expected[inside].sum()))


@seeds
def test_two_causes_come_strongest_first_and_keep_within_a_given_slice(seed):
    large, small = ((0, 1),), ((0, 2), (2, 0))
    own = difference(seed, (large, 3), (small, 5))
    assert [cause.conditions for cause in fewest_slices(own, 1, 5)] == [large, small]
    assert [cause.conditions for cause in fewest_slices(own, 1, 1)] == [large]
    assert [cause.conditions for cause in fewest_slices(own, 1, 5, given=((0, 2),))] == [small]


def test_scores_of_amounts_add_up_like_counts():
    amounts = np.random.default_rng(100).lognormal(5, 0.5, 20_000)
    scores = levels.Scores.of(amounts)
    found = scores.of_amounts(amounts)
    assert (found.mean(), found.var()) == pytest.approx((levels.MEAN, levels.MEAN), rel=0.02)
    assert scores.amount(found.mean()) == pytest.approx(np.exp(5), rel=0.02)
    wild = np.array([np.nan, -np.inf, -1e308, 1e308, np.inf])
    assert scores.of_amounts(wild).tolist() == [0, 1, 1, 128, 128]
