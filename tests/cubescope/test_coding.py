import math

import numpy as np
import pytest

from eventscope.cubescope import coding
from eventscope.cubescope.dispersion import Dispersion
from eventscope.cubescope.factors import Factors
from tests.naive import cubescope as naive

WEIGHTS = np.array([1, 0.3, 0.8])

seeds = pytest.mark.parametrize("seed", range(4))


@seeds
@pytest.mark.parametrize("sizes", [(1, 1), (3, 4, 5), (2, *[3] * 20)])
@pytest.mark.parametrize(("components", "cells"), [(1, 12), (4, 12), (9, 600)])
def test_encoding_matches_the_formula(seed, sizes, components, cells):
    cube, prior = naive.random_problem(np.random.default_rng(seed), sizes, components, cells)
    bits, counts = naive.encode(cube, prior.means)
    coded = coding.encode(cube, prior.means)
    assert coded.bits == pytest.approx(bits.sum())
    assert coded.tick_bits == pytest.approx(bits)
    assert coded.counts == pytest.approx(counts)


def test_many_rare_values_do_not_underflow():
    cube, prior = naive.random_problem(np.random.default_rng(0), (2, *[3] * 60))
    rare = prior.means * 1e-12
    assert coding.encode(cube, rare).bits == pytest.approx(naive.encode(cube, rare)[0].sum())


@seeds
def test_the_sequential_code_is_a_true_code(seed):
    cube, prior = naive.random_problem(np.random.default_rng(seed), (2, 3, 2), 2, cells=4, most=2)
    bits = coding.sequential_bits(cube, prior, prior.means)
    assert bits == pytest.approx(naive.variational_bits(cube, prior, prior.means))
    assert bits >= -math.log2(sum(naive.joint_probabilities(cube, prior).values()))


@seeds
def test_with_one_component_the_sequential_code_is_exact(seed):
    cube, prior = naive.random_problem(np.random.default_rng(seed), components=1)
    (exact,) = naive.joint_probabilities(cube, prior).values()
    assert coding.sequential_bits(cube, prior, prior.means) == pytest.approx(-math.log2(exact))


@seeds
def test_misfit_matches_the_g_statistic(seed):
    cube, prior = naive.random_problem(np.random.default_rng(seed), most=9)
    counts = coding.encode(cube, prior.means).counts
    *expected, by_attribute = naive.misfit(cube, counts, prior.means, WEIGHTS)
    found = coding.misfit(cube, counts, prior.means, WEIGHTS)
    assert found[:4] == pytest.approx(expected)
    assert found.by_group[1:] == pytest.approx(by_attribute)


@seeds
def test_each_attribute_counts_for_its_weight_in_the_sequential_code(seed):
    cube, prior = naive.random_problem(np.random.default_rng(seed))
    bits = coding.sequential_bits(cube, prior, prior.means, WEIGHTS)
    assert bits == pytest.approx(naive.variational_bits(cube, prior, prior.means, WEIGHTS))


def test_dispersion_follows_the_quantiles_of_the_latest_windows():
    random, dispersion = np.random.default_rng(0), Dispersion(3)
    misfits, savings = (random.normal(0.5, 1, (2, 600, 3)) * [1, 0.1, 2]).round(1)
    weights, usual = np.ones(3), np.zeros(3)
    for at in range(600):
        excess = savings[at] - np.minimum(3 * usual, savings[at].clip(0))
        found = dispersion.add(10 * misfits[at], 10 * savings[at], 10.0)
        expected = (10 * weights @ savings[at], 10 * weights @ excess)
        assert found == pytest.approx(expected, abs=1e-4)
        weights, usual = naive.dispersion(misfits[: at + 1], savings[: at + 1])
        assert dispersion.weights == pytest.approx(weights)


@seeds
def test_saving_is_a_lower_bound_on_the_bits_saved(seed):
    cube, prior = naive.random_problem(np.random.default_rng(seed))
    coded = coding.encode(cube, prior.means)
    rival = coding.posterior_means(cube, prior, coded.counts)
    by_group = np.empty(3)
    coding.savings(cube.starts, coded.counts, prior.means, rival, by_group)
    saved = by_group.sum()
    assert saved == pytest.approx((coded.counts * np.log2(rival / prior.means)).sum(), abs=1e-3)
    assert 0 < saved <= coded.bits - coding.encode(cube, rival).bits


@seeds
@pytest.mark.parametrize("windows", [0, 3, 150])  # 150 passes a change of unit
def test_factors_fade_smooth_and_tune_like_a_dense_table(seed, windows):
    random = np.random.default_rng(seed)
    smoothing = random.uniform(0.5, 9, 3)
    factors, table = Factors(3, smoothing), np.zeros((12, 3))
    for _ in range(windows + 1):
        cube, prior = naive.random_problem(random)
        counts = coding.encode(cube, prior.means).counts
        if _ < windows:
            factors.absorb(cube, counts, 0.5, memory=2, rows=12)
            table = table * 2 / 3 + 0.5 * counts
    backoff = random.random(12) / 5
    prior = factors.prior(cube, backoff)
    assert prior.means == pytest.approx(naive.means(table, smoothing, backoff, cube.starts), 1e-5)
    factors.tune(cube, prior, counts)
    tuned = naive.tuned_smoothing(table, smoothing, cube.starts, prior, counts)
    assert factors.counts.smoothing == pytest.approx(tuned, 1e-4)


def test_evicted_counts_move_to_other():
    cube, prior = naive.random_problem(np.random.default_rng(0))
    counts = coding.encode(cube, prior.means).counts
    factors = Factors(3, np.ones(3))
    factors.absorb(cube, counts, 1.0, memory=4, rows=12)
    factors.pool(np.array([8, 9]), other=7)
    expected = [counts[7:10].sum(axis=0), [0] * 3, [0] * 3]
    assert factors.table(np.arange(7, 10)) == pytest.approx(np.array(expected), 1e-6)


@seeds
def test_spare_rows_do_not_change_what_is_pooled(seed):
    """How many a table has depends on where batches were cut."""
    random = np.random.default_rng(seed)
    held, evicted = random.random((500, 1), np.float32), 1 + random.permutation(999)
    others = []
    for spare in (0, 100, 300, 500):
        factors, rows = Factors(1, np.ones(2)), np.pad(held, [(0, spare), (0, 0)])
        factors.counts = factors.counts._replace(rows=rows)
        factors.pool(evicted, other=0)
        others.append(factors.table(np.arange(1)).item())
    assert set(others) == {others[0]}
    assert others[0] == pytest.approx(held.sum(), 1e-5)
