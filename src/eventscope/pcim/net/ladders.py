"""Features as ladders of count tests, and the states that stand on each rung."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step, vector_kernel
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
    offsets: NDArray[np.int64]  # by rung: its part of `rows`
    rows: NDArray[np.uint32]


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
    sizes = np.zeros(len(tests) + 1, np.int64)
    _list_rows(states, ladders, sizes[1:], np.empty(0, np.uint32))
    offsets = np.cumsum(sizes)
    rows = np.empty(offsets[-1], np.uint32)
    _list_rows(states, ladders, offsets.copy(), rows)
    firsts = np.append(np.flatnonzero(lowest_rungs), len(tests))
    return Rungs(ladders, firsts, np.array(values, np.float64), offsets, rows)


def sum_by_rung(rungs: Rungs, by_state: NDArray[np.float64]) -> NDArray[np.float64]:
    sums = np.empty(len(rungs.values))
    _sum_by_rung(rungs, by_state, sums)
    return sums


def sum_by_ladder(rungs: Rungs, by_rung: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.add.reduceat(by_rung, rungs.firsts[:-1])


@kernel
def _list_rows(
    states: States, ladders: NDArray[np.int64], cursors: NDArray[np.int64], rows: NDArray[np.uint32]
) -> None:
    """Write each state at the cursors of its rungs. With no `rows`, only move the cursors."""
    for row in range(len(states.keys)):
        below = np.int64(-1)
        for entry in range(states.offsets[row], states.offsets[row + 1]):
            code = np.int64(states.codes[entry])
            answers = np.uint64(code & 255)
            while answers:
                rung = 8 * (code >> 8) + lowest(answers)
                answers = without_lowest(answers)
                if below >= 0 and ladders[below] != ladders[rung]:
                    _put(row, below, cursors, rows)
                below = rung
        if below >= 0:
            _put(row, below, cursors, rows)


@step
def _put(row: int, rung: np.int64, cursors: NDArray[np.int64], rows: NDArray[np.uint32]) -> None:
    if len(rows):
        rows[cursors[rung]] = row
    cursors[rung] += 1


@vector_kernel
def _sum_by_rung(rungs: Rungs, by_state: NDArray[np.float64], sums: NDArray[np.float64]) -> None:
    for rung in range(len(sums)):
        total = 0.0
        for entry in range(rungs.offsets[rung], rungs.offsets[rung + 1]):
            total += by_state[rungs.rows[np.uint64(entry)]]
        sums[rung] = total
