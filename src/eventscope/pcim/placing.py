"""The leaf of a grown tree that each row of the state table falls in."""

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.pcim.bits import Words, lowest, without_lowest
from eventscope.pcim.growth import LEAF
from eventscope.pcim.histograms import Columns
from eventscope.pcim.holding import Holds


def place_rows(columns: Columns, nodes: NDArray[np.void]) -> NDArray[np.uint32]:
    """By row. One past the last node, for rows that are not among `everything`."""
    leaves = np.full(len(columns.states.keys), len(nodes), np.uint32)
    cursors, reached = columns.holds.offsets[nodes["test"]], np.empty(len(nodes), np.uint64)
    _place(columns.holds, columns.everything, nodes, cursors, reached, leaves)
    return leaves


@kernel
def _place(
    holds: Holds,
    everything: Words,
    nodes: NDArray[np.void],
    cursors: NDArray[np.int64],
    reached: Words,
    leaves: NDArray[np.uint32],
) -> None:
    """64 rows at a time."""
    for word in range(len(everything)):
        reached[0] = everything[word]
        for node in range(len(nodes)):
            rows, test, yes = reached[node], nodes[node]["test"], nodes[node]["yes"]
            if test != LEAF:
                at = np.uint64(cursors[node])
                is_kept = (cursors[node] < holds.offsets[test + 1]) & (holds.places[at] == word)
                inside = rows & holds.words[at] * np.uint64(is_kept)
                reached[yes], reached[yes + 1] = inside, rows ^ inside
                cursors[node] += is_kept
                continue
            while rows:
                leaves[np.uint64(64 * word + lowest(rows))] = node
                rows = without_lowest(rows)
