from collections import Counter

import numpy as np
import pytest

from eventscope.cubescope import decomposer
from eventscope.cubescope.coding import encode, posterior_means
from eventscope.cubescope.factors import Factors
from eventscope.cubescope.lanes import widened
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.events import read
from eventscope.events.bins import as_category
from tests.naive import cubescope as naive


@pytest.mark.parametrize("seed", range(2))
def test_gibbs_frequencies_match_the_enumerated_posterior(seed):
    random = np.random.default_rng(seed)
    cube, prior = naive.random_problem(random, (2, 2, 3), components=2, cells=3, most=2)
    joints = naive.joint_probabilities(cube, prior)
    events, tally = naive.events_of(cube), decomposer.Tally.empty(prior)
    assigned, visits, sweeps = np.full(len(events), 2), Counter(), 60_000
    for uniforms in random.random((sweeps, len(events))):
        decomposer.gibbs_sweep(cube, events, False, tally, assigned, uniforms)
        visits[tuple(assigned.tolist())] += 1
    posterior = np.array(list(joints.values())) / sum(joints.values())
    frequencies = np.array([visits[assignment] / sweeps for assignment in joints])
    assert np.abs(frequencies - posterior).sum() / 2 < 0.02


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sizes", [(3, 4, 5), (2, *[3] * 12)])
@pytest.mark.parametrize("components", [3, 4, 9])
def test_a_variational_sweep_matches_recounting(seed, sizes, components):
    random = np.random.default_rng(seed)
    cube, prior = naive.random_problem(random, sizes, components)
    before, tally = (
        random.dirichlet(np.ones(components), len(cube.cells)),
        decomposer.Tally.empty(prior),
    )
    wide = widened(before.copy())
    tally.counts[:] = naive.counts_of(cube, wide)
    tally.totals[:] = cube.counts @ wide
    moved, shares = decomposer.variational_sweep(cube, tally, wide), wide[:, :components]
    assert shares == pytest.approx(naive.variational_sweep(cube, prior, before))
    assert tally.found == pytest.approx(naive.counts_of(cube, shares), abs=1e-9)
    assert moved == pytest.approx(cube.counts @ np.abs(shares - before).sum(axis=1) / 2)


@pytest.mark.parametrize("method", [decomposer.variational, decomposer.gibbs])
@pytest.mark.parametrize("cells", [20, 2 * decomposer.SAMPLE])
def test_every_event_is_shared_out_once(method, cells):
    random = np.random.default_rng(0)
    cube, prior = naive.random_problem(random, (10, 60, 60), cells=cells)
    occurrences = naive.counts_of(cube, np.ones((len(cube.cells), 1)))[:, 0]
    assert method(cube, prior, random).sum(axis=1) == pytest.approx(occurrences, abs=1e-6)


def held_out_bits(stream, size, method):
    """Fit four fifths of a window, and code the rest; the mean over three splits."""
    attributes = list(map(as_category, stream.attributes))
    vocabulary = Vocabulary(len(attributes), slots=10, cap=10**6)
    bounds = len(stream.ticks) // 10 + np.arange(11) * size // 10
    run = naive.cut(vocabulary, attributes, bounds, stream.weights)
    cube, costs = run.cubes.cube(0), []
    for seed in range(3):
        random = np.random.default_rng(seed)
        kept = random.binomial(cube.counts.astype(int), 0.8).astype(float)
        train = cube._replace(cells=cube.cells[kept > 0], counts=kept[kept > 0])
        test = cube._replace(counts=cube.counts - kept)
        prior = Factors.blank(train, 8).prior(train, run.backoff)
        means = posterior_means(train, prior, method(train, prior, random))
        costs.append(encode(test, means).bits / test.counts.sum())
    return np.mean(costs)


@pytest.mark.parametrize(
    ("file", "attrs"),
    [
        (None, "a,b,c"),
        ("green_taxi_2020.parquet", "pickup,dropoff,fare_amount"),
        ("alerts_santos.parquet", "short,host,ip"),
        ("online_retail.parquet", "customer,item,price"),
    ],
)
def test_the_default_fits_held_out_events_as_well_as_gibbs(shared, workload, file, attrs):
    path = shared / "data/streams" / file if file else workload("regimes")
    stream = read(path, needs=("stream",), time="time", attrs=attrs).stream()
    for size in (2_000, 40_000):
        sampled = held_out_bits(stream, size, decomposer.gibbs)
        assert held_out_bits(stream, size, decomposer.variational) < 1.01 * sampled
