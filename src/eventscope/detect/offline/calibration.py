"""One correction for the whole search: from a peak's nats to the chance of its like in a file."""

import numpy as np
from numpy.typing import NDArray

_SUSPECTS = 12  # highest peaks, which may all be incidents
_FEWEST = 6  # peaks, from which they have a tail


def surprise(
    nats: NDArray[np.float64], times: NDArray[np.int64], is_heavy: bool
) -> NDArray[np.float64]:
    """Minus the log of how many peaks as high are due among `tries` that are alike.

    Where such peaks come all the time, as when ids turn over, their own tail overrules the theory
    (an empirical null, after Efron). Peaks at the same `times` have one cause, and count once.
    A tail that `is_heavy` is taken to be Pareto's, and otherwise exponential.
    """
    heights = np.log1p(np.maximum(nats, 0)) if is_heavy else nats
    order = np.argsort(-heights, kind="stable")
    tops = -np.sort(-heights[order[np.unique(times[order], return_index=True)[1]]])
    if len(tops) < _FEWEST:
        return np.full(len(nats), np.inf)
    rank = min(len(tops) // 4 + 1, _SUSPECTS)
    ranks = np.arange(rank, min(4 * rank, len(tops) * 3 // 4))
    scale = max(float((ranks * (tops[ranks - 1] - tops[ranks])).mean()), 1e-6)
    return np.asarray((heights - tops[rank - 1]) / scale - np.log(rank))
