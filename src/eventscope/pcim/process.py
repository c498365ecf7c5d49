"""A model running along one sequence: every label's rate, kept current as the tests change."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.pcim.bits import Words, next_member, packed, toggle
from eventscope.pcim.forest import LOG_STEP, Factors, Forest, Trees
from eventscope.pcim.model import LARGEST_LOG_FACTOR
from eventscope.pcim.tracker import Basis, Tracker, advance, new_tracker


class Walk(NamedTuple):
    answers: Words  # the leaves, and the nodes whose tests hold
    leaves: NDArray[np.uint32]  # by label
    log_factors: NDArray[np.int64]
    rates: NDArray[np.float64]


class Process(NamedTuple):
    tracker: Tracker
    trees: Trees
    factors: Factors
    walk: Walk
    memory: Words  # holds all that changes with time, so that one copy saves or restores it


def new_process(
    forest: Forest, basis: Basis, ticks: NDArray[np.int64], labels: NDArray[np.int32]
) -> Process:
    """A process with no history, which is to take its events from `ticks` and `labels`."""
    trees = forest.trees
    leaves = np.flatnonzero(trees.yes == 0).astype(np.uint32)
    leaves = leaves[leaves.searchsorted([numbers[0] for numbers in forest.nodes])]
    walk = Walk(
        packed(trees.yes == 0), leaves, np.zeros(len(leaves), np.int64), trees.rates[leaves]
    )
    tracker = new_tracker(basis, ticks, labels)
    changing = ("cursors", "due", "shortfall", "flags", "registers")
    memory, views = _in_one_block([*(getattr(tracker, name) for name in changing), *walk])
    tracker = tracker._replace(**dict(zip(changing, views, strict=False)))
    return Process(tracker, trees, forest.factors, Walk(*views[len(changing) :]), memory)


def _in_one_block(arrays: list[NDArray[Any]]) -> tuple[Words, list[Any]]:
    starts = np.cumsum([0, *((array.nbytes + 7) // 8 for array in arrays)])
    block = np.zeros(starts[-1], np.uint64)
    views = []
    for array, start in zip(arrays, starts, strict=False):
        views.append(block[start:].view(array.dtype)[: len(array)])
        views[-1][:] = array
    return block, views


@step
def copy_words(source: Words, target: Words) -> None:
    for word in range(len(source)):
        target[word] = source[word]


@step
def change(process: Process) -> bool:
    """Make the changes due at the tracker's `next_change`. False if no rate can have moved."""
    tracker, trees, factors, walk = process.tracker, process.trees, process.factors, process.walk
    moved = False
    for flip in range(advance(tracker)):
        test = tracker.flipped[flip]
        for asker in trees.askers[trees.asker_offsets[test] : trees.asker_offsets[test + 1]]:
            toggle(walk.answers, asker["node"])
            if asker["node"] <= walk.leaves[asker["label"]] < asker["end"]:
                node = next_member(walk.answers, asker["node"])
                while trees.yes[node]:
                    node = next_member(walk.answers, trees.yes[node])
                walk.leaves[asker["label"]] = node
                _update_rate(process, asker["label"])
                moved = True
        for line in range(factors.offsets[test], factors.offsets[test + 1]):
            label, rise = factors.lines[line, 0], factors.lines[line, 1]
            walk.log_factors[label] += rise if tracker.turned_on[flip] else -rise
            _update_rate(process, label)
            moved = True
    return moved


@step
def _update_rate(process: Process, label: int) -> None:
    walk = process.walk
    rate = process.trees.rates[walk.leaves[label]]
    if walk.log_factors[label]:
        rate *= math.exp(min(walk.log_factors[label] * LOG_STEP, LARGEST_LOG_FACTOR))
        rate = min(rate, process.factors.ceilings[label])
    walk.rates[label] = rate
