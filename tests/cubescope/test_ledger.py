import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from eventscope.cubescope import baseline as baselines
from eventscope.cubescope.baseline import Baseline
from eventscope.cubescope.batch import Batch
from eventscope.cubescope.features import families, list_features
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.cubescope.volume import When
from tests.naive import alerts as naive_alerts
from tests.naive import cubescope as naive

MEMBERS = families(3)


def window(random, vocabulary, values=(3, 5, 40)):
    """A random window's cube, its new values, and its events."""
    size = int(random.integers(40, 120))
    columns = [random.integers(0, count, size).astype(str) for count in values]
    stream = naive.stream(np.sort(random.integers(0, 4, size)), *columns)
    batch = Batch.of(stream, ["a0", "a1", "a2"])
    cube, new = batch.cube(stream.ticks.searchsorted(np.arange(5)), vocabulary)
    return cube, new, list(zip(*(column.tolist() for column in columns), strict=True))


def names_in(vocabulary, cube, new):
    return {
        value: vocabulary.name_in(cube, new, attribute, value)
        for attribute in range(3)
        for value in range(*cube.starts[attribute + 1 : attribute + 3])
    }


def named(listing, names):
    return {
        (family, *((names[first], names[second]) if first >= 0 else ())): count
        for first, second, family, count in zip(*listing.features, strict=True)
    }


@pytest.mark.parametrize("seed", range(3))
def test_features_are_the_counts_of_values_and_pairs(seed):
    random, vocabulary = np.random.default_rng(seed), Vocabulary(3, 4, 1000)
    cube, new, events = window(random, vocabulary)
    names = names_in(vocabulary, cube, new)
    vocabulary.admit(cube, new)
    expected = Counter()
    for one in range(3):
        expected.update((one, event[one], event[one]) for event in events)
        expected.update((3 + one, event[one], event[one]) for event in set(events))
        expected[6 + one,] = len({event[one] for event in events})
    for family, (one, other) in enumerate(combinations(range(3), 2), 9):
        expected.update((family, event[one], event[other]) for event in events)
    assert named(list_features(cube, MEMBERS, 4), names) == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("memory", [0.05, 50])  # The shorter one passes a change of unit.
def test_the_ledger_agrees_with_a_dense_regression(seed, memory):
    random, vocabulary = np.random.default_rng(seed), Vocabulary(3, 4, 1000)
    baseline, history = Baseline(3, len(MEMBERS), memory), []
    for number in range(45):
        cube, new, events = window(random, vocabulary, (3, 5, 40) if number < 44 else (2, 7, 40))
        when = When(number, number * 14_400.0, 1.0)
        listing = list_features(cube, MEMBERS, 4)
        counts = named(listing, names_in(vocabulary, cube, new))
        seen = baseline.assess(listing, when, len(events), 0.0)
        if number < 44:
            vocabulary.admit(cube, new)
            baseline.learn(listing, when, len(events), seen)
            drivers = baselines._drivers(when, len(events), 1.0)
            history.append((drivers, 1 / baseline._noise(len(events)), counts))
    usual = baseline._events / baseline._weight + 1
    peaks, totals = naive_alerts.surprises(
        history,
        fade=1 / (1 + 1 / memory),
        ridge=[1, 1e-6 * usual, 2 * usual, 2 * usual, usual],
        drivers=baselines._drivers(when, len(events), 1.0),
        counts=counts,
        predictor=baseline._predictor(when, len(events), 0.0),
    )
    assert totals.sum() > 0
    assert seen.marks.peaks == pytest.approx(peaks, rel=1e-4)
    assert seen.marks.totals == pytest.approx(totals, rel=1e-4, abs=1e-4)
    assert not seen.marks.present.any()


def test_a_full_ledger_keeps_its_regulars(monkeypatch):
    monkeypatch.setattr(baselines, "MAX_FEATURES", 1024)
    random, vocabulary = np.random.default_rng(0), Vocabulary(3, 4, 300)
    baseline = Baseline(3, len(MEMBERS), 100)
    for number in range(60):
        cube, new, events = window(random, vocabulary, (3, 5, 1000))
        listing, when = list_features(cube, MEMBERS, 4), When(number, None, 1.0)
        seen = baseline.assess(listing, when, len(events), 0.0)
        for eviction in vocabulary.admit(cube, new):
            baseline.forget(eviction.rows)
        baseline.learn(listing, when, len(events), seen)
    assert vocabulary.pooled[2] > 0
    assert len(baseline.ledger.keys) == 1024
    assert math.isclose(seen.marks.new[:2].sum(), 0)
    assert seen.nats < 10
