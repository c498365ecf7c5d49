"""The leaf of a grown tree that each row of the state table falls in."""

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.pcim.bits import Words, lowest, without_lowest
from eventscope.pcim.growth import LEAF
from eventscope.pcim.histograms import Columns


def place_rows(columns: Columns, nodes: NDArray[np.void]) -> NDArray[np.uint32]:
    """By row. One past the last node, for rows that are not among `everything`."""
    leaves = np.full(len(columns.states.keys), len(nodes), np.uint32)
    _place(columns.holds, columns.everything, nodes, np.empty(len(nodes), np.uint64), leaves)
    return leaves


@kernel
def _place(
    holds: Words,
    everything: Words,
    nodes: NDArray[np.void],
    reached: Words,
    leaves: NDArray[np.uint32],
) -> None:
    """64 rows at a time."""
    for word in range(len(everything)):
        reached[0] = everything[word]
        for node in range(len(nodes) * (everything[word] != 0)):
            rows, test, yes = reached[node], nodes[node]["test"], nodes[node]["yes"]
            if test != LEAF:
                reached[yes], reached[yes + 1] = rows & holds[test, word], rows & ~holds[test, word]
                continue
            while rows:
                leaves[np.uint64(64 * word + lowest(rows))] = node
                rows = without_lowest(rows)
