"""A model compiled to arrays: the one form that scoring and sampling run.

Learned trees are long runs of "no" answers. So nodes are numbered with each `no` child right after
its parent, and keep their answers in a set of bits in which a leaf is always set. One search for
the next set bit then skips a whole run.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.grouping import group_by
from eventscope.pcim.model import FEATURE_COUNTS, CountTest, Model, Split, Test, Tree

# Log factors are whole multiples of this, so that taking one off undoes adding it exactly.
LOG_STEP = 2.0**-40
# The nodes under an asker are those from itself up to `end`.
ASKER = np.dtype([("node", np.uint32), ("end", np.uint32), ("label", np.uint32)])


class Trees(NamedTuple):
    """Every tree's nodes in one numbering. Labels are numbered in the model's order."""

    yes: NDArray[np.uint32]  # the child, or 0 at a leaf
    rates: NDArray[np.float64]  # per unit, at leaves
    asker_offsets: NDArray[np.uint32]  # by test: the nodes that ask it
    askers: NDArray[np.void]


class Factors(NamedTuple):
    """What multiplies a label's rate while a test holds."""

    offsets: NDArray[np.uint32]  # by test
    lines: NDArray[np.int64]  # (label, log factor in LOG_STEP)
    ceilings: NDArray[np.float64]  # by label: the highest rate that they may make


class Forest(NamedTuple):
    tests: list[Test]
    nodes: list[dict[int, int]]  # by label: the number of each place in its tree
    trees: Trees
    factors: Factors


def compile_forest(model: Model) -> Forest:
    tests: dict[Test, int] = {}
    askers: list[tuple[int, ...]] = []
    steps: list[tuple[int, ...]] = []
    nodes = []
    yes = np.zeros(sum(map(len, model.trees.values())), np.uint32)
    rates, first = np.zeros(len(yes)), 0
    for label, (name, tree) in enumerate(model.trees.items()):
        numbers = {place: first + rank for rank, place in enumerate(_no_side_first(tree))}
        ends: dict[int, int] = {}
        for place, number in reversed(numbers.items()):
            node = tree[place]
            if isinstance(node, Split):
                yes[number], ends[place] = numbers[node.yes], ends[node.yes]
                askers.append((tests.setdefault(node.test, len(tests)), number, ends[place], label))
            else:
                rates[number], ends[place] = node.rate, number + 1
        for feature in model.features.get(name, []):
            for fewer, count in pairwise((0, *FEATURE_COUNTS)):
                reached = CountTest(feature.label, feature.near, feature.far, count)
                rise = feature.weight * (feature.value(count) - feature.value(fewer))
                steps.append((tests.setdefault(reached, len(tests)), label, round(rise / LOG_STEP)))
        nodes.append(numbers)
        first += len(tree)

    offsets, lines = _by_test(askers, 3, len(tests))
    trees = Trees(yes, rates, offsets, lines.astype(np.uint32).view(ASKER).ravel())
    ceilings = np.array([model.ceilings.get(label, math.inf) for label in model.trees], np.float64)
    return Forest(list(tests), nodes, trees, Factors(*_by_test(steps, 2, len(tests)), ceilings))


def _no_side_first(tree: Tree) -> list[int]:
    order, pending = [], [0]
    while pending:
        order.append(place := pending.pop())
        if isinstance(node := tree[place], Split):
            pending += [node.yes, node.no]
    return order


def _by_test(
    lines: list[tuple[int, ...]], width: int, tests: int
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Lines that begin with a test, gathered by it and without it."""
    table = np.array(lines, np.int64).reshape(-1, 1 + width)
    order, offsets = group_by(table[:, 0], tests)
    return offsets, table[order, 1:].copy()
