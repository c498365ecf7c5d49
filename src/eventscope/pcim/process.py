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
    leaves: NDArray[np.uint32]  # by tree
    log_factors: NDArray[np.int64]  # by label; and last, a common change yet to be passed on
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
    leaves = leaves[leaves.searchsorted(forest.roots)]
    walk = Walk(packed(trees.yes == 0), leaves, *_rates_at(forest, leaves))
    tracker = new_tracker(basis, ticks, labels)
    changing = ("cursors", "due", "shortfall", "flags", "registers")
    memory, views = _in_one_block([*(getattr(tracker, name) for name in changing), *walk])
    tracker = tracker._replace(**dict(zip(changing, views, strict=False)))
    return Process(tracker, trees, forest.factors, Walk(*views[len(changing) :]), memory)


def _rates_at(
    forest: Forest, leaves: NDArray[np.uint32]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    factors = forest.factors
    rates, steps = np.split(forest.trees.rates[leaves], [len(factors.ceilings)])
    log_factors = np.zeros(len(rates) + 1, np.int64)
    np.add.at(log_factors, factors.owners, steps.astype(np.int64))
    log_factors[:-1] += factors.follows * log_factors[-1]
    log_factors[-1] = 0
    rates *= np.exp(np.minimum(log_factors[:-1] * LOG_STEP, LARGEST_LOG_FACTOR))
    return log_factors, np.minimum(rates, factors.ceilings)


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
    moved, summed, labels = False, False, len(walk.rates)
    for flip in range(advance(tracker)):
        test = tracker.flipped[flip]
        for asker in trees.askers[trees.asker_offsets[test] : trees.asker_offsets[test + 1]]:
            toggle(walk.answers, asker["node"])
            tree, leaf = asker["tree"], walk.leaves[asker["tree"]]
            if asker["node"] <= leaf < asker["end"]:
                node = next_member(walk.answers, asker["node"])
                while trees.yes[node]:
                    node = next_member(walk.answers, trees.yes[node])
                walk.leaves[tree], moved = node, True
                if tree < labels:
                    _update_rate(process, tree)
                else:
                    rise = np.int64(trees.rates[node] - trees.rates[leaf])
                    walk.log_factors[factors.owners[tree - labels]] += rise
                    summed = True
        for line in range(factors.offsets[test], factors.offsets[test + 1]):
            label, rise = factors.lines[line, 0], factors.lines[line, 1]
            walk.log_factors[label] += rise if tracker.turned_on[flip] else -rise
            _update_rate(process, label)
            moved = True
    if summed:  # Once, since one change may move hundreds of a label's trees.
        for label in range(labels):
            walk.log_factors[label] += factors.follows[label] * walk.log_factors[labels]
            _update_rate(process, label)
        walk.log_factors[labels] = 0
    return moved


@step
def _update_rate(process: Process, label: int) -> None:
    walk = process.walk
    rate = process.trees.rates[walk.leaves[label]]
    if walk.log_factors[label]:
        rate *= math.exp(min(walk.log_factors[label] * LOG_STEP, LARGEST_LOG_FACTOR))
        rate = min(rate, process.factors.ceilings[label])
    walk.rates[label] = rate
