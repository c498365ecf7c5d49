"""What is usual around each window. Judged by both sides, a lasting change does not look odd."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

NEIGHBOURS = 12  # on each side


class Usual(NamedTuple):
    """The lower and the higher of two medians: of the values before, and of those after."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]


def usual_around(values: NDArray[np.float64]) -> Usual:
    # Near either end, the missing side is filled with the level there.
    start, end = np.median(values[: 2 * NEIGHBOURS]), np.median(values[-2 * NEIGHBOURS :])
    padded = np.pad(values, NEIGHBOURS, constant_values=(start, end))
    medians = np.median(sliding_window_view(padded, NEIGHBOURS), axis=1)
    before, after = medians[: len(values)], medians[NEIGHBOURS + 1 :]
    return Usual(np.minimum(before, after), np.maximum(before, after))


def spread(residuals: NDArray[np.float64]) -> float:
    """A standard deviation that up to a quarter of wild values cannot inflate."""
    return float(np.quantile(np.abs(residuals - np.median(residuals)), 0.75)) / 1.15
