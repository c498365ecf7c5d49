import math
from collections import Counter

import numpy as np
import pytest

from eventscope.events.clock import Scale
from eventscope.events.sharded import Sharded
from eventscope.pcim import shards
from eventscope.pcim.cycles import Period
from eventscope.pcim.learning import learn
from eventscope.pcim.likelihood import score
from eventscope.pcim.model import CountTest, Leaf, Model, Prior
from eventscope.pcim.settings import Settings
from eventscope.pcim.states import TableTooLargeError, build_table
from eventscope.pcim.tracker import compile_basis
from eventscope.progress import silent
from eventscope.workers import Threads
from tests.naive import pcim as naive
from tests.pcim.worlds import LABELS, packed, random_sequences, random_test, random_tree


@pytest.fixture(params=range(25))
def rng(request, monkeypatch):
    if request.param % 2:
        monkeypatch.setattr(shards, "SHARD_ROWS", 16)
    return np.random.default_rng(request.param)


def table_of(sequences, tests, max_bytes=1 << 30):
    basis = compile_basis(tests, LABELS, sequences.clock, Period.of(sequences))
    return build_table(Sharded.of(sequences), len(LABELS), basis, Threads(2), silent, max_bytes)


def answers(states, row, tests):
    codes = states.codes[states.offsets[row] : states.offsets[row + 1]]
    groups = {code >> 8: code & 255 for code in codes.tolist() if code & 255}
    return tuple(bool(groups.get(test // 8, 0) >> test % 8 & 1) for test in range(tests))


def nested(tree, place=0):
    node = tree[place]
    if isinstance(node, Leaf):
        return node.count, node.exposure
    return node.test, nested(tree, node.yes), nested(tree, node.no)


def test_state_table_matches_the_definition(rng):
    sequences = random_sequences(rng)
    tests = [random_test(rng) for _ in range(rng.choice([0, 3, 20, 70]))]
    table = table_of(packed(sequences), tests)

    states = [answers(table.states, row, len(tests)) for row in range(len(table.states.keys))]
    seen = [(row, label) for label, rows in zip(LABELS, table.seen, strict=True) for row in rows]
    exposures, counts = naive.state_table(sequences, tests)
    assert len(set(states)) == len(states)
    assert Counter(dict(zip(states, table.states.exposures, strict=True))) == exposures
    assert Counter((states[row], label) for row, label in seen) == counts


def test_tests_past_the_narrow_codes_grow_the_same_trees():
    sequences = packed(random_sequences(np.random.default_rng(0), count=10))
    windows = [(0, 1), (0, 3), (2, 5)]
    never = [(10_000 + step, 10_001 + step) for step in range(700)]
    few, many = (
        learn(sequences, Settings(windows=given, prior_time=1.5, kappa=0.9), Threads(2), silent)
        for given in (windows, never + windows)
    )
    assert many.model.training["tests"] > 2048
    assert few.model.leaves > len(LABELS)
    for label in LABELS:
        assert nested(many.model.trees[label]) == nested(few.model.trees[label])


def test_trees_match_greedy_search(rng):
    sequences = random_sequences(rng, count=10)
    windows, thresholds = [(0, 1), (0, 3), (2, 5), (3, math.inf)], [1, 3]
    prior, kappa = Prior(0.3, 1.5), 0.9
    settings = Settings(
        windows=windows, thresholds=thresholds, prior_rate=0.3, prior_time=1.5, kappa=kappa
    )
    model = learn(packed(sequences), settings, Threads(2), silent).model

    tests = [CountTest(x, *window, k) for x in LABELS for k in thresholds for window in windows]
    assert model.leaves > len(LABELS)
    for label in LABELS:
        assert nested(model.trees[label]) == naive.tree(sequences, tests, label, prior, kappa)
    expected = naive.log_likelihood(model.trees, sequences)
    assert model.training["log_likelihood"] == pytest.approx(expected)


def test_likelihood_matches_the_definition(rng):
    sequences = random_sequences(rng)
    trees = {label: random_tree(rng, rng.choice([0, 3, 12])) for label in reversed(LABELS)}
    result = score(Model(Scale("number"), trees), packed(sequences), Threads(2), silent)
    assert result.log_likelihood == pytest.approx(naive.log_likelihood(trees, sequences))
    assert result.events == sum(len(s.events) - s.history for s in sequences)


def test_exposure_beyond_int64_is_still_right():
    long = naive.Sequence([(10**18, "A")], 0, 0, 4 * 10**18)
    table = table_of(packed([long] * 50), [CountTest("A", 0, 10**18, 1)])
    exposures = [int(steps) * table.exposure_ticks for steps in table.states.exposures]
    assert exposures == [150 * 10**18, 50 * 10**18]


def test_a_window_narrower_than_a_tick_never_holds():
    tied = naive.Sequence([(1, "A")] * 500, 0, 0, 9)
    table = table_of(packed([tied]), [CountTest("A", 1, 1.2, 1)])
    assert table.states.exposures.tolist() == [9]


@pytest.mark.parametrize("max_bytes", [10, 200, 2000])
def test_a_table_past_its_limit_is_refused(rng, max_bytes):
    events = sorted((int(time), str(rng.choice(LABELS))) for time in rng.integers(0, 900, 300))
    sequences = packed([naive.Sequence(events, 0, 0, 900)] * 2)
    with pytest.raises(TableTooLargeError):
        table_of(sequences, [random_test(rng) for _ in range(70)], max_bytes)
