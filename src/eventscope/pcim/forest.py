"""A model compiled to arrays, and the walk that keeps each label at its current leaf."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.events.clock import Clock
from eventscope.pcim.bits import Words, has
from eventscope.pcim.grouping import group_by
from eventscope.pcim.model import CountTest, Model, Split
from eventscope.pcim.tracker import Basis, compile_basis

OFF_PATH = -1


class Forest(NamedTuple):
    """Every tree's nodes in one numbering. Labels are numbered in the model's order."""

    tests: NDArray[np.int32]  # negative at a leaf
    children: NDArray[np.int32]  # by node and answer
    owners: NDArray[np.int32]  # the label whose tree the node is in
    rates: NDArray[np.float64]  # per unit, at leaves
    asker_offsets: NDArray[np.uint32]  # by test: the nodes that ask it
    askers: NDArray[np.uint32]


class Walk(NamedTuple):
    next_nodes: NDArray[np.int32]  # the child taken at each node on a current path, or OFF_PATH
    leaves: NDArray[np.int32]  # by label


def compile_model(model: Model, clock: Clock) -> tuple[Basis, Forest, Walk]:
    """The model's tests and trees, and its walk when there is no history."""
    numbers: dict[CountTest, int] = {}
    lines: list[tuple[int, int, int, int]] = []
    rates: list[float] = []
    roots = []
    for owner, tree in enumerate(model.trees.values()):
        roots.append(root := len(lines))
        for node in tree:
            if isinstance(node, Split):
                test = numbers.setdefault(node.test, len(numbers))
                lines.append((test, root + node.no, root + node.yes, owner))
            else:
                lines.append((-1, OFF_PATH, OFF_PATH, owner))
            rates.append(0.0 if isinstance(node, Split) else node.rate)
    table = np.array(lines, np.int32)
    splits = np.flatnonzero(table[:, 0] >= 0)
    order, offsets = group_by(table[splits, 0], len(numbers))
    forest = Forest(
        tests=table[:, 0].copy(),
        children=table[:, 1:3].copy(),
        owners=table[:, 3].copy(),
        rates=np.array(rates),
        asker_offsets=offsets,
        askers=splits[order].astype(np.uint32),
    )
    walk = Walk(np.full(len(lines), OFF_PATH, np.int32), np.array(roots, np.int32))
    for label, leaf in enumerate(roots):
        while forest.tests[leaf] >= 0:
            walk.next_nodes[leaf] = forest.children[leaf, 0]
            leaf = walk.next_nodes[leaf]
        walk.leaves[label] = leaf
    return compile_basis(list(numbers), list(model.trees), clock), forest, walk


@step
def copy_walk(source: Walk, target: Walk) -> None:
    for node in range(len(source.next_nodes)):
        target.next_nodes[node] = source.next_nodes[node]
    for label in range(len(source.leaves)):
        target.leaves[label] = source.leaves[label]


@step
def reroute(forest: Forest, walk: Walk, flags: Words, node: int) -> None:
    """Walk down afresh from `node`, which is on its label's path."""
    stale = np.int64(walk.next_nodes[node])
    while stale != OFF_PATH:
        following = walk.next_nodes[stale]
        walk.next_nodes[stale] = OFF_PATH
        stale = following
    place = np.uint32(node)
    while forest.tests[place] >= 0:
        child = forest.children[place, np.uint8(has(flags, forest.tests[place]))]
        walk.next_nodes[place] = child
        place = np.uint32(child)
    walk.leaves[forest.owners[place]] = place
