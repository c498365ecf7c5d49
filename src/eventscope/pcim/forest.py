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
ASKER = np.dtype([("node", np.uint32), ("end", np.uint32), ("tree", np.uint32)])


class Trees(NamedTuple):
    """Every tree's nodes in one numbering. The labels' trees come first, and then those of sums."""

    yes: NDArray[np.uint32]  # the child, or 0 at a leaf
    rates: NDArray[np.float64]  # at leaves: per unit; or in a sum, the log factor in LOG_STEP
    asker_offsets: NDArray[np.uint32]  # by test: the nodes that ask it
    askers: NDArray[np.void]


class Factors(NamedTuple):
    """What multiplies a label's rate: a feature while a test holds, or a tree of a sum."""

    offsets: NDArray[np.uint32]  # by test
    lines: NDArray[np.int64]  # (label, log factor in LOG_STEP)
    ceilings: NDArray[np.float64]  # by label: the highest rate that they may make
    owners: NDArray[np.uint32]  # by tree of a sum: its label, or one past the last if common
    follows: NDArray[np.int64]  # by label: 1 if the common trees scale it, or 0


class Forest(NamedTuple):
    tests: list[Test]
    nodes: list[dict[int, int]]  # by label: the number of each place in its tree
    roots: list[int]  # by tree
    trees: Trees
    factors: Factors


def compile_forest(model: Model) -> Forest:
    tests: dict[Test, int] = {}
    askers: list[tuple[int, ...]] = []
    steps: list[tuple[int, ...]] = []
    labels = list(model.trees)
    sums = [model.sums.get(name) for name in labels]
    terms = [(label, tree) for label, own in enumerate(sums) if own for tree in own.trees]
    follows = np.array([bool(own and own.follows_common) for own in sums], np.int64)
    terms += [(len(labels), tree) for tree in model.common if follows.any()]
    planted = [*model.trees.values(), *(tree for _, tree in terms)]
    nodes = []
    yes = np.zeros(sum(map(len, planted)), np.uint32)
    rates, first = np.zeros(len(yes)), 0
    for index, tree in enumerate(planted):
        numbers = {place: first + rank for rank, place in enumerate(_no_side_first(tree))}
        ends: dict[int, int] = {}
        for place, number in reversed(numbers.items()):
            node = tree[place]
            if isinstance(node, Split):
                yes[number], ends[place] = numbers[node.yes], ends[node.yes]
                askers.append((tests.setdefault(node.test, len(tests)), number, ends[place], index))
                continue
            ends[place] = number + 1
            if index >= len(labels):
                rates[number] = round(math.log(node.rate) / LOG_STEP)
            else:  # Beside a sum, the label's tree is walked only to name the rule that holds.
                rates[number] = (sums[index] or node).rate
        nodes.append(numbers)
        first += len(tree)
    for label, name in enumerate(labels):
        for feature in model.features.get(name, []):
            for fewer, count in pairwise((0, *FEATURE_COUNTS)):
                reached = CountTest(feature.label, feature.near, feature.far, count)
                rise = feature.weight * (feature.value(count) - feature.value(fewer))
                steps.append((tests.setdefault(reached, len(tests)), label, round(rise / LOG_STEP)))

    offsets, lines = _by_test(askers, 3, len(tests))
    trees = Trees(yes, rates, offsets, lines.astype(np.uint32).view(ASKER).ravel())
    ceilings = model.ceilings | {name: own.ceiling for name, own in model.sums.items()}
    factors = Factors(
        *_by_test(steps, 2, len(tests)),
        ceilings=np.array([ceilings.get(name, math.inf) for name in labels], np.float64),
        owners=np.array([owner for owner, _ in terms], np.uint32),
        follows=follows,
    )
    roots = [numbers[0] for numbers in nodes]
    return Forest(list(tests), nodes[: len(labels)], roots, trees, factors)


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
