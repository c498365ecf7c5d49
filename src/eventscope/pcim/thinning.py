"""Weighted samples of the state table. Most states are brief and see no event."""

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.pcim.growth import LEAF
from eventscope.pcim.histograms import Columns
from eventscope.pcim.placing import place_rows

Vector = NDArray[np.float64]

_WHOLE = 1 << 32


def thinned_rows(
    columns: Columns, exposures: Vector, seen: NDArray[np.int32], guide: NDArray[np.void], size: int
) -> tuple[NDArray[np.intp], Vector]:
    """The rows with events and about `size` others, and the chance that each had of being kept.

    The chance follows the events that the tree `guide` expects. In case that is a poor guess, part
    of it follows the exposure, and part is the same for all.
    """
    leaves, rates = place_rows(columns, guide), guide["rate"]
    times = np.where(guide["test"] == LEAF, guide["exposure"], 0)
    means = rates * (times.sum(dtype=float) / ((rates * times).sum() or 1))
    weights = np.append(0.6 * means + 0.2, np.inf) * size / (exposures.sum() or 1)
    leaves[seen] = len(guide)
    rows, chances = np.empty(len(leaves) + 1, np.intp), np.empty(len(leaves) + 1)
    kept = _keep(leaves, weights, exposures, 0.2 * size / len(leaves), rows, chances)
    return rows[:kept], chances[:kept]


@kernel
def _keep(
    leaves: NDArray[np.uint32],
    weights: Vector,
    exposures: Vector,
    least: float,
    rows: NDArray[np.intp],
    chances: Vector,
) -> int:
    """Systematic sampling: neighbouring rows are alike, so it errs less than independent draws."""
    kept, total = np.uint64(0), _WHOLE // 2
    for row in range(len(leaves)):
        chance = weights[leaves[row]] * exposures[row] + least
        rows[kept], chances[kept] = row, chance if chance < 1 else 1.0
        total += int(chances[kept] * _WHOLE)  # in whole numbers, so that 1 is certain
        kept = np.uint64(total // _WHOLE)
    return int(kept)
