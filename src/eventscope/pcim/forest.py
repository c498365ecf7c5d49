"""A model compiled to arrays: the one form that scoring and sampling run."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.grouping import group_by
from eventscope.pcim.model import FEATURE_COUNTS, CountTest, Model, Split

NO_NODE = -1
# Log factors are whole multiples of this, so that taking one off undoes adding it exactly.
LOG_STEP = 2.0**-40


class Trees(NamedTuple):
    """Every tree's nodes in one numbering. Labels are numbered in the model's order."""

    tests: NDArray[np.int32]  # negative at a leaf
    children: NDArray[np.int32]  # by node and answer
    owners: NDArray[np.int32]  # the label whose tree the node is in
    rates: NDArray[np.float64]  # per unit, at leaves
    asker_offsets: NDArray[np.uint32]  # by test: the nodes that ask it
    askers: NDArray[np.uint32]


class Factors(NamedTuple):
    """What multiplies a label's rate while a test holds."""

    offsets: NDArray[np.uint32]  # by test
    lines: NDArray[np.int64]  # (label, log factor in LOG_STEP)
    ceilings: NDArray[np.float64]  # by label: the highest rate that they may make


class Forest(NamedTuple):
    tests: list[CountTest]
    roots: list[int]  # by label
    trees: Trees
    factors: Factors


def compile_forest(model: Model) -> Forest:
    numbers: dict[CountTest, int] = {}
    nodes: list[tuple[int, int, int, int]] = []
    steps: list[tuple[int, int, int]] = []
    rates: list[float] = []
    roots = []
    for owner, (label, tree) in enumerate(model.trees.items()):
        roots.append(root := len(nodes))
        for node in tree:
            if isinstance(node, Split):
                test = numbers.setdefault(node.test, len(numbers))
                nodes.append((test, root + node.no, root + node.yes, owner))
            else:
                nodes.append((-1, NO_NODE, NO_NODE, owner))
            rates.append(0.0 if isinstance(node, Split) else node.rate)
        for feature in model.features.get(label, []):
            for fewer, count in pairwise((0, *FEATURE_COUNTS)):
                reached = CountTest(feature.label, feature.near, feature.far, count)
                rise = feature.weight * (feature.value(count) - feature.value(fewer))
                test = numbers.setdefault(reached, len(numbers))
                steps.append((test, owner, round(rise / LOG_STEP)))

    table = np.array(nodes, np.int32)
    splits = np.flatnonzero(table[:, 0] >= 0)
    order, offsets = group_by(table[splits, 0], len(numbers))
    trees = Trees(
        tests=table[:, 0].copy(),
        children=table[:, 1:3].copy(),
        owners=table[:, 3].copy(),
        rates=np.array(rates, np.float64),
        asker_offsets=offsets,
        askers=splits[order].astype(np.uint32),
    )
    lines = np.array(steps, np.int64).reshape(-1, 3)
    order, offsets = group_by(lines[:, 0], len(numbers))
    ceilings = np.array([model.ceilings.get(label, math.inf) for label in model.trees], np.float64)
    return Forest(list(numbers), roots, trees, Factors(offsets, lines[order, 1:].copy(), ceilings))
