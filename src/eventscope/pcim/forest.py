"""A model compiled to arrays: the one form that scoring and sampling run.

Learned trees are long runs of "no" answers. So nodes are numbered with each `no` child right after
its parent, and keep their answers in a set of bits in which a leaf is always set. One search for
the next set bit then skips a whole run.

Most trees may ask how old the last event is, at dozens of ages, and every event would move them
all through each. So those tests are a ladder, and a tree keeps a leaf for every rung at once.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.context_tests import ElapsedTest
from eventscope.pcim.grouping import group_by
from eventscope.pcim.model import FEATURE_COUNTS, CountTest, Model, Split, Test, Tree, window

# Log factors are whole multiples of this, so that taking one off undoes adding it exactly.
LOG_STEP = 2.0**-40
# An asker heads a run of so many `nodes`. It is reached on some rungs only.
ASKER = np.dtype([(name, np.uint32) for name in ("node", "nodes", "tree", "rung", "end_rung")])
# `yes` is the child, or 0 at a leaf. Both that child and a leaf serve only below `end_rung`.
NODE = np.dtype([("yes", np.uint32), ("end_rung", np.uint32)])
_MOST_CELLS = 1 << 18  # of rungs and trees
_LADDER_SHARE = 0.1  # of the splits; with less, a leaf for every rung costs more than it saves


class Trees(NamedTuple):
    """Every tree's nodes in one numbering. The labels' trees come first, and then those of sums."""

    nodes: NDArray[np.void]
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
    tests: list[Test]  # but for those of the ladder
    ladder: list[float]  # On rung r, the last event's age has passed r of these.
    nodes: list[dict[int, int]]  # by label: the number of each place in its tree
    fixed: NDArray[np.bool_]  # by node: a leaf, or a test of the ladder
    resting: NDArray[np.uint32]  # by rung and tree: the leaf while no other test holds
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
    ladder = _ladder(model)
    end_rungs = {test: rung + 1 for rung, test in enumerate(ladder)}
    nodes = []
    links = np.zeros(sum(map(len, planted)), NODE)
    rates, fixed, first = np.zeros(len(links)), np.ones(len(links), np.bool_), 0
    resting = np.zeros((len(ladder) + 1, len(planted)), np.uint32)
    for index, tree in enumerate(planted):
        reaches = _no_side_first(tree, end_rungs)
        numbers = {place: first + rank for rank, place in enumerate(reaches)}
        ends: dict[int, int] = {}
        for place, number in reversed(numbers.items()):
            node, (rung, end_rung, rests) = tree[place], reaches[place]
            if isinstance(node, Split):
                ends[place] = ends[node.yes]
                links[number] = numbers[node.yes], reaches[node.yes].end_rung
                if node.test not in end_rungs:
                    test, fixed[number] = tests.setdefault(node.test, len(tests)), False
                    if rung < end_rung:
                        askers.append((test, number, ends[place] - number, index, rung, end_rung))
                continue
            ends[place], links[number] = number + 1, (0, end_rung)
            if rests:
                resting[rung:end_rung, index] = number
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

    offsets, lines = _by_test(askers, 5, len(tests))
    trees = Trees(links, rates, offsets, lines.astype(np.uint32).view(ASKER).ravel())
    ceilings = model.ceilings | {name: own.ceiling for name, own in model.sums.items()}
    factors = Factors(
        *_by_test(steps, 2, len(tests)),
        ceilings=np.array([ceilings.get(name, math.inf) for name in labels], np.float64),
        owners=np.array([owner for owner, _ in terms], np.uint32),
        follows=follows,
    )
    fars = [window(test)[1] for test in ladder]
    return Forest(list(tests), fars, nodes[: len(labels)], fixed, resting, trees, factors)


def _ladder(model: Model) -> list[Test]:
    """Empty where rates have factors, each of which would have to be applied on every rung."""
    asked = [test for label in model.trees for test in model.tests(label)]
    fars = [test.far for test in asked if isinstance(test, ElapsedTest) and test.at_least == 1]
    pays = len(fars) >= _LADDER_SHARE * len(asked) and not (model.sums or model.feature_count)
    fits = len(set(fars)) * len(model.trees) <= _MOST_CELLS
    return [ElapsedTest(far) for far in sorted(set(fars)) if pays and fits]


class _Reach(NamedTuple):
    """The rungs on which a node can be reached, and whether with no other test holding."""

    rung: int
    end_rung: int
    rests: bool


def _no_side_first(tree: Tree, end_rungs: dict[Test, int]) -> dict[int, _Reach]:
    """By place. A test of the ladder holds below its end rung."""
    reaches, pending = {}, [(0, _Reach(0, len(end_rungs) + 1, True))]
    while pending:
        place, reach = pending.pop()
        reaches[place], (rung, end, rests) = reach, reach
        if isinstance(node := tree[place], Split):
            if cut := end_rungs.get(node.test):
                yes, no = _Reach(rung, min(cut, end), rests), _Reach(max(cut, rung), end, rests)
            else:
                yes, no = _Reach(rung, end, False), reach
            pending += [(node.yes, yes), (node.no, no)]
    return reaches


def _by_test(
    lines: list[tuple[int, ...]], width: int, tests: int
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """Lines that begin with a test, gathered by it and without it."""
    table = np.array(lines, np.int64).reshape(-1, 1 + width)
    order, offsets = group_by(table[:, 0], tests)
    return offsets, table[order, 1:].copy()
