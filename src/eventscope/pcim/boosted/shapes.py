"""The shape of one small tree: the tests that best tell real events from those a model expects."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.pcim.growth import LEAF, split_events
from eventscope.pcim.histograms import Columns, Tally, new_tally, sum_counts

LEAVES = 16
NODES = 2 * LEAVES - 1
# Each factor is fitted as if this many more events had come, just as expected.
STEADYING = 4.0
LEAST_GAIN = 0.3  # in nats. It is low, since a weak split often opens the way to a strong one.
REAL, EXPECTED = range(2)


class Sample(NamedTuple):
    """Real and expected events, as lines (row, count) for the states in which there are any."""

    lines: tuple[NDArray[np.int64], NDArray[np.int64]]
    worth: float  # of one expected count, in real ones
    offered: NDArray[np.bool_]  # by test


class Shape(NamedTuple):
    """By node. The root comes first, and every node before its children."""

    tests: NDArray[np.int64]  # or LEAF
    yes: NDArray[np.int64]  # `no` is the node after it


class Scratch(NamedTuple):
    """By node."""

    spans: NDArray[np.int64]  # and side: where its lines begin and end
    counts: NDArray[np.int64]  # and side: a histogram
    best: NDArray[np.int64]  # the test to split it by
    gains: NDArray[np.float64]
    tally: Tally


def new_scratch(tests: int) -> Scratch:
    return Scratch(
        spans=np.zeros((NODES, 2, 2), np.int64),
        counts=np.empty((NODES, 2, tests + 1), np.int64),
        best=np.zeros(NODES, np.int64),
        gains=np.zeros(NODES),
        tally=new_tally(tests),
    )


def grow_shape(columns: Columns, sample: Sample, scratch: Scratch) -> Shape:
    """Split the most promising leaf, again and again. The sample's lines are reordered."""
    shape = Shape(np.full(NODES, LEAF), np.zeros(NODES, np.int64))
    for side, lines in enumerate(sample.lines):
        scratch.spans[0, side] = 0, len(lines)
        sum_counts(columns, lines, scratch.tally, scratch.counts[0, side])
    size = _grow(columns, sample, scratch, shape)
    return Shape(shape.tests[:size], shape.yes[:size])


@kernel
def _grow(columns: Columns, sample: Sample, scratch: Scratch, shape: Shape) -> int:
    size, judged = 1, 0
    while size < len(shape.tests):
        for node in range(judged, size):
            scratch.best[node], scratch.gains[node] = _best_split(sample, scratch.counts[node])
        judged, parent = size, 0
        for node in range(size):
            if scratch.gains[node] > scratch.gains[parent]:
                parent = node
        if scratch.gains[parent] < LEAST_GAIN:
            break
        test = scratch.best[parent]
        shape.tests[parent], shape.yes[parent], scratch.gains[parent] = test, size, 0.0
        for side in range(2):
            lines, spans, counts = sample.lines[side], scratch.spans, scratch.counts
            first, last = spans[parent, side, 0], spans[parent, side, 1]
            # Only the smaller child is summed. The other is what remains.
            answer = 2 * counts[parent, side, test] < counts[parent, side, -1]
            small, large = size + (not answer), size + answer
            middle = first + split_events(columns.holds[test], answer, lines[first:last])
            spans[small, side, 0], spans[small, side, 1] = first, middle
            spans[large, side, 0], spans[large, side, 1] = middle, last
            sum_counts(columns, lines[first:middle], scratch.tally, counts[small, side])
            for at in range(counts.shape[2]):
                counts[large, side, at] = counts[parent, side, at] - counts[small, side, at]
        size += 2
    return size


@step
def _best_split(sample: Sample, counts: NDArray[np.int64]) -> tuple[int, float]:
    real, expected = counts[REAL, -1], counts[EXPECTED, -1]
    unsplit = _fit(real, expected * sample.worth)
    best, best_fit = LEAF, unsplit
    for test in range(len(sample.offered)):
        yes_real, yes_expected = counts[REAL, test], counts[EXPECTED, test]
        if sample.offered[test] and 0 < yes_real + yes_expected < real + expected:
            fit = _fit(yes_real, yes_expected * sample.worth)
            fit += _fit(real - yes_real, (expected - yes_expected) * sample.worth)
            if fit > best_fit:
                best, best_fit = test, fit
    return best, best_fit - unsplit


@step
def _fit(real: int, expected: float) -> float:
    """The log posterior of a leaf's best factor, less terms that no split changes."""
    return (real + STEADYING) * math.log((real + STEADYING) / (expected + STEADYING))
