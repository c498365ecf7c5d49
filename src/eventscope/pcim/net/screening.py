"""What each feature would add if only its weight and the bias could move."""

from typing import NamedTuple

import numpy as np

from eventscope.pcim.net.cells import Vector
from eventscope.pcim.net.ladders import Rungs, sum_by_ladder

_LARGEST_WEIGHT = 32.0
_BISECTIONS = 24


class Screened(NamedTuple):
    """By ladder."""

    gains: Vector  # in log posterior; refitting all the weights can only gain more
    weights: Vector
    shifts: Vector  # of the bias


def screen(rungs: Rungs, shares: Vector, totals: Vector, events: int, precision: float) -> Screened:
    """`shares`: by rung, its part of the expected events. `totals`: by ladder, over real ones."""
    firsts = rungs.firsts[:-1]
    # The subtraction may leave only rounding where a feature is hardly ever 0.
    log_rest = np.log(np.maximum(1 - sum_by_ladder(rungs, shares), 1e-12))
    with np.errstate(divide="ignore"):
        log_shares = np.log(shares)

    def tilted(weights: Vector) -> tuple[Vector, Vector]:
        """The log of the factor on the expected events, and the feature's mean over them."""
        logs = log_shares + weights[rungs.ladders] * rungs.values
        peaks = np.maximum(np.maximum.reduceat(logs, firsts), log_rest)
        parts = np.exp(logs - peaks[rungs.ladders])
        whole = sum_by_ladder(rungs, parts) + np.exp(log_rest - peaks)
        return peaks + np.log(whole), sum_by_ladder(rungs, parts * rungs.values) / whole

    weights = np.zeros(len(firsts))
    for halvings in range(1, _BISECTIONS):
        slopes = totals - events * tilted(weights)[1] - precision * weights
        weights += np.sign(slopes) * _LARGEST_WEIGHT / 2**halvings
    growth = tilted(weights)[0]
    gains = weights * (totals - precision / 2 * weights) - events * growth
    return Screened(gains, weights, -growth)
