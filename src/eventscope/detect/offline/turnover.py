"""Attributes whose values come and go, as pods and sessions do: there a birth is no news."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.statistic import FALL

_BEYOND = 3.0  # times the events and the pace of a typical life, which a rise must pass


def lives(blocks: NDArray[np.float64], edges: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each series' ticks from its first block with events to its last."""
    is_seen = blocks > 0
    end = is_seen.shape[1] - is_seen[:, ::-1].argmax(axis=1)
    return np.asarray(edges[end] - edges[is_seen.argmax(axis=1)])


class Life(NamedTuple):
    """A typical value's: that of the median event."""

    events: float
    ticks: float
    pace: float

    @classmethod
    def of(cls, sizes: NDArray[Any], ticks: NDArray[np.int64]) -> "Life":
        figures = sizes, ticks, sizes / ticks
        return cls(*(np.quantile(x, 0.5, weights=sizes, method="inverted_cdf") for x in figures))

    def explains(self, found: NDArray[Any]) -> NDArray[np.bool_]:
        """For each finding, whether such a value's coming or going would give as much."""
        most = _BEYOND * np.maximum(self.events / 2, self.pace * (found["end"] - found["first"]))
        return np.asarray((found["side"] == FALL) | (found["observed"] <= most))
