"""Small random inputs. Times are whole and crowded, so ties and window edges are the rule."""

import math
from fractions import Fraction

import numpy as np
import polars as pl

from eventscope.events.clock import Clock
from eventscope.events.views import Sequences
from eventscope.pcim.holding import code_count
from eventscope.pcim.model import CountTest, Leaf, Split
from eventscope.pcim.states import States
from tests.naive.pcim import Sequence

LABELS = ["A", "B", "C"]
LAGS = [0, 1, 2, 3, 5, 8, math.inf]
CLOCK = Clock("number", ticks_per_unit=Fraction(1))


def random_sequences(rng, count=6):
    sequences = []
    for _ in range(count):
        start = int(rng.integers(-10, 10))
        end = start + int(rng.choice([0, 5, 30, 60]))
        earliest = start - int(rng.choice([0, 6]))
        times = rng.integers(earliest, end + 1, rng.choice([0, 1, 8, 40]))
        events = sorted((int(time), str(rng.choice(LABELS))) for time in times)
        last_of_history = start - int(rng.integers(2))
        history = sum(time <= last_of_history for time, _ in events)
        sequences.append(Sequence(events, history, start, end))
    return sequences


def random_test(rng):
    near, far = sorted(rng.choice(LAGS, 2, replace=False).tolist())
    return CountTest(str(rng.choice(LABELS)), near, far, int(rng.choice([1, 1, 2, 4])))


def random_tree(rng, splits, draw_rate=lambda rng: rng.exponential()):
    tree = [Leaf(draw_rate(rng))]
    for _ in range(splits):
        place = rng.choice([place for place, node in enumerate(tree) if isinstance(node, Leaf)])
        tree[place] = Split(random_test(rng), len(tree), len(tree) + 1)
        tree += [Leaf(draw_rate(rng)), Leaf(draw_rate(rng))]
    return tree


def stump(cause, far, yes, no):
    return [Split(CountTest(cause, 0.0, far, 1), 1, 2), Leaf(yes), Leaf(no)]


def packed(sequences):
    rows = [event for sequence in sequences for event in sequence.events]
    offsets = np.cumsum([0] + [len(sequence.events) for sequence in sequences])
    return Sequences(
        clock=CLOCK,
        label_names=LABELS,
        sequence_names=pl.Series([f"{index:03}" for index in range(len(sequences))]),
        ticks=np.array([time for time, _ in rows], np.int64),
        labels=np.array([LABELS.index(label) for _, label in rows], np.int32),
        sizes=np.ones(len(rows), np.int64),
        offsets=offsets,
        first_scored=offsets[:-1] + [sequence.history for sequence in sequences],
        starts=np.array([sequence.start for sequence in sequences]),
        ends=np.array([sequence.end for sequence in sequences]),
    )


def states_of(answers, exposures):
    """A state table, from each row's answers to the tests."""
    groups = np.packbits(answers, 1, "little")
    codes = (groups + 256 * np.arange(groups.shape[1])).astype(np.uint16)
    codes = np.pad(codes, ((0, 0), (0, -codes.shape[1] % 4)))
    assert codes.max() < code_count(answers.shape[1])  # The kernels would write past their arrays.
    offsets = np.arange(len(codes) + 1, dtype=np.uint32) * codes.shape[1]
    return States(np.zeros(len(codes), np.uint64), exposures, offsets, codes.ravel())
