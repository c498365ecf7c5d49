"""Features as ladders of count tests, and the states that stand on each rung."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.events.clock import FOREVER
from eventscope.events.views import Sequences
from eventscope.pcim.bits import lowest, without_lowest
from eventscope.pcim.candidates import Candidates
from eventscope.pcim.grouping import group_by
from eventscope.pcim.model import FEATURE_COUNTS, CountTest, Feature
from eventscope.pcim.states import States


class Rungs(NamedTuple):
    """A rung is a test. A state stands on the highest one that holds in each ladder."""

    ladders: NDArray[np.int64]  # by rung
    firsts: NDArray[np.int64]  # by ladder: its lowest rung; then the number of rungs
    values: NDArray[np.float64]  # by rung: the feature, scaled so that one event gives 1
    sizes: NDArray[np.int64]  # by rung: its states
    offsets: NDArray[np.int64]  # by rung: its part of `runs`
    runs: NDArray[np.uint32]  # lines (first, end) of rows; neighbours mostly share their rungs


class _Cursors(NamedTuple):
    """By rung."""

    lines: NDArray[np.int64]  # the next of `runs`
    ends: NDArray[np.int64]  # of its last run
    sizes: NDArray[np.int64]


def ladder_tests(candidates: Candidates, sequences: Sequences) -> list[CountTest]:
    """For each cause and window, the counts that some sequence is dense enough to reach."""
    spans = dict(zip(sequences.label_names, _shortest_spans(sequences).tolist(), strict=True))
    ticks = sequences.clock.ticks
    widths = [ticks(far) - ticks(near) for near, far in candidates.windows]
    return [
        CountTest(cause, near, far, count)
        for cause in candidates.causes
        for (near, far), width in zip(candidates.windows, widths, strict=True)
        for count, span in zip(FEATURE_COUNTS, spans[cause], strict=True)
        if span < width
    ]


def _shortest_spans(sequences: Sequences) -> NDArray[np.int64]:
    """By label and count: the fewest ticks from first to last of so many events in a sequence."""
    order, _ = group_by(sequences.labels, len(sequences.label_names))
    owners = sequences.owners[order]
    ticks, labels = sequences.ticks[order], sequences.labels[order]
    spans = np.full((len(FEATURE_COUNTS), len(sequences.label_names)), FOREVER)
    firsts = np.arange(len(ticks))
    for shortest, count in zip(spans, FEATURE_COUNTS, strict=True):
        firsts = firsts[firsts + count <= len(ticks)]
        lasts = firsts + count - 1
        firsts = firsts[(owners[firsts] == owners[lasts]) & (labels[firsts] == labels[lasts])]
        np.minimum.at(shortest, labels[firsts], ticks[firsts + count - 1] - ticks[firsts])
    return spans.T


def unweighted(test: CountTest, per: float | None) -> Feature:
    return Feature(test.label, test.near, test.far, 0.0, per=per)


def index_rungs(states: States, tests: list[CountTest], per: float | None) -> Rungs:
    lowest_rungs = np.array([test.at_least == 1 for test in tests], np.bool_)
    features = [(unweighted(test, per), test.at_least) for test in tests]
    values = [feature.value(count) / feature.value(1) for feature, count in features]
    ladders = np.cumsum(lowest_rungs, dtype=np.int64) - 1
    lines, ends = np.zeros(len(tests) + 1, np.int64), np.full(len(tests), -1)
    sizes = np.zeros(len(tests), np.int64)
    _list_runs(
        states, ladders, _Cursors(lines[1:], ends.copy(), sizes), np.empty((0, 2), np.uint32)
    )
    offsets = np.cumsum(lines)
    runs = np.empty((offsets[-1], 2), np.uint32)
    _list_runs(states, ladders, _Cursors(offsets.copy(), ends, sizes.copy()), runs)
    firsts = np.append(np.flatnonzero(lowest_rungs), len(tests))
    return Rungs(ladders, firsts, np.array(values, np.float64), sizes, offsets, runs)


def sum_by_rung(rungs: Rungs, by_state: NDArray[np.float64]) -> NDArray[np.float64]:
    """From running totals. They are whole numbers of a tiny unit, so that they subtract exactly."""
    unit = math.ldexp(1, math.frexp(by_state.sum())[1] - 62)
    sums = np.empty(len(rungs.values))
    _sum_by_rung(rungs, by_state, 1 / unit, np.empty(len(by_state) + 1, np.int64), sums)
    return sums * unit


def sum_by_ladder(rungs: Rungs, by_rung: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.add.reduceat(by_rung, rungs.firsts[:-1])


@kernel
def _list_runs(
    states: States, ladders: NDArray[np.int64], cursors: _Cursors, runs: NDArray[np.uint32]
) -> None:
    """Write each state at the cursors of its rungs. With no `runs`, only move the cursors."""
    for row in range(len(states.keys)):
        below = np.int64(-1)
        for entry in range(states.offsets[row], states.offsets[row + 1]):
            code = np.int64(states.codes[entry])
            answers = np.uint64(code & 255)
            while answers:
                rung = 8 * (code >> 8) + lowest(answers)
                answers = without_lowest(answers)
                if below >= 0 and ladders[below] != ladders[rung]:
                    _put(row, below, cursors, runs)
                below = rung
        if below >= 0:
            _put(row, below, cursors, runs)


@step
def _put(row: int, rung: np.int64, cursors: _Cursors, runs: NDArray[np.uint32]) -> None:
    if cursors.ends[rung] != row:
        if len(runs):
            runs[cursors.lines[rung], 0] = row
        cursors.lines[rung] += 1
    if len(runs):
        runs[cursors.lines[rung] - 1, 1] = row + 1
    cursors.ends[rung] = row + 1
    cursors.sizes[rung] += 1


@kernel
def _sum_by_rung(
    rungs: Rungs,
    by_state: NDArray[np.float64],
    scale: float,
    before: NDArray[np.int64],
    sums: NDArray[np.float64],
) -> None:
    before[0] = total = 0
    for row in range(len(by_state)):
        total += int(by_state[row] * scale + 0.5)
        before[row + 1] = total
    for rung in range(len(sums)):
        runs, total = rungs.runs[rungs.offsets[rung] : rungs.offsets[rung + 1]], 0
        for line in range(len(runs)):
            total += before[runs[line, 1]] - before[runs[line, 0]]
        sums[rung] = total
