from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from eventscope.cubescope import baseline as baselines
from eventscope.cubescope.baseline import Baseline
from eventscope.cubescope.calibration import Calibration
from eventscope.cubescope.features import Listing, families
from eventscope.cubescope.ledger import Marks
from eventscope.cubescope.patrol import LIST, STATE, TEACH_RIVAL, Post, patrol
from eventscope.cubescope.sheet import NO_CALENDAR, new_sheet
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.cubescope.volume import Volume
from tests.naive import alerts as naive_alerts
from tests.naive import cubescope as naive

MEMBERS = families(3)


def taught(baseline, random, vocabulary, values=(3, 5, 40), phase=NO_CALENDAR):
    """Teach a random window. Returns what was found in it, its named features, and its events."""
    size = int(random.integers(40, 120))
    columns = [random.integers(0, count, size).astype(str) for count in values]
    stream = naive.stream(np.sort(random.integers(0, 4, size)), *columns)
    run = naive.cut(vocabulary, stream.attributes, stream.ticks.searchsorted(np.arange(5)))
    sheet, listing = new_sheet([phase]), Listing.for_cubes(run.cubes, MEMBERS, 4)
    sheet["events"] = size
    idle = (np.zeros(1, STATE), Volume.blank(None, 4), Calibration.blank(0.001))
    post = Post(*idle, run.cubes, sheet, listing, Marks.for_listing(listing))
    patrol(post, baseline.sums, 0, 1, LIST, 0.0)
    features, names = listing.features[: sheet[0]["features"]].tolist(), naive.names_in(run)
    for eviction in run.evictions:
        baseline.forget(eviction.rows)
    baseline.make_room(len(features))
    patrol(post, baseline.sums, 0, 1, TEACH_RIVAL, 0.0)
    counts = {
        (family, *((names[first], names[second]) if first >= 0 else ())): count
        for first, second, family, _, count in features
    }
    return post.marks.families, counts, list(zip(*(one.tolist() for one in columns), strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_features_are_the_counts_of_values_and_pairs(seed):
    random, vocabulary = np.random.default_rng(seed), Vocabulary(3, 4, 1000)
    baseline = Baseline(3, len(MEMBERS), 50)
    for _ in range(20):  # A pair with a new value may be left out.
        _, counts, events = taught(baseline, random, vocabulary)
    expected = Counter()
    for one in range(3):
        expected.update((one, event[one], event[one]) for event in events)
        expected.update((3 + one, event[one], event[one]) for event in set(events))
        expected[6 + one,] = len({event[one] for event in events})
    for family, (one, other) in enumerate(combinations(range(3), 2), 9):
        expected.update((family, event[one], event[other]) for event in events)
    assert counts == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("memory", [0.05, 50])  # The shorter one passes a change of unit.
def test_the_ledger_agrees_with_a_dense_regression(seed, memory):
    random, vocabulary = np.random.default_rng(seed), Vocabulary(3, 4, 1000)
    baseline, history = Baseline(3, len(MEMBERS), memory), []
    for number in range(45):
        values, phase = (3, 5, 40) if number < 44 else (2, 7, 40), number * 14_400.0
        seen, counts, events = taught(baseline, random, vocabulary, values, phase)
        history.append((phase, len(events), counts))
    fade = 1 / (1 + 1 / memory)
    peaks, totals = naive_alerts.surprises(history, fade, seen["churn"], seen["bars"])
    assert totals.sum() > 0
    assert seen["peaks"] == pytest.approx(peaks, rel=1e-4)
    assert seen["totals"] == pytest.approx(totals, rel=1e-4, abs=1e-4)
    assert not baseline.sums.ledger.is_present.any()


def test_a_full_ledger_keeps_its_regulars(monkeypatch):
    monkeypatch.setattr(baselines, "MAX_FEATURES", 1024)
    random, vocabulary = np.random.default_rng(0), Vocabulary(3, 4, 300)
    baseline = Baseline(3, len(MEMBERS), 100)
    for _ in range(60):
        seen, _, _ = taught(baseline, random, vocabulary, (3, 5, 1000))
    assert vocabulary.pooled[2] > 0
    assert len(baseline.sums.ledger.keys) == 1024
    assert not seen["new"][:2].any()
    assert seen["totals"][:2].sum() < 10
