"""What a leaf's events say of its rate, and how well that rate explains them.

The paper gives all leaves one Gamma prior. By default a leaf leans on its parent instead: its rate
is either near the parent's, under a Gamma prior with that mean, or far from it, under a Laplace
prior on the log of their ratio. So weak evidence moves a rate little, and strong evidence fully.

A far higher rate is fitted as if the leaf had also held once, with no event, for part of its
`stay`: the longest that its conditions can last. A few seconds of a burst would otherwise give
a huge rate to a state that in other events goes on for days.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step

# The chance of a far rate, a tenth, times the peak density of a Laplace prior of scale 2.
_LOG_FAR = math.log(0.1 / 4)
_IDLE = 0.25  # the part of a stay


class Belief(NamedTuple):
    """A prior on a leaf's rate. Time is in the steps of the state table."""

    shape: float
    time: float  # unless it leans
    leans: bool
    log_rising: NDArray[np.float64]  # by count: lgamma(shape + count) - lgamma(shape)
    log_halves: NDArray[np.float64]  # by count: lgamma(count + 0.5)


def new_belief(shape: float, time: float | None, most: int) -> Belief:
    """For leaves of at most so many events. With no `time`, it leans."""
    rising, halves = np.zeros((2, most + 1))
    np.cumsum(np.log(shape + np.arange(most)), out=rising[1:])
    if time is None:
        np.cumsum(np.log(0.5 + np.arange(most)), out=halves[1:])
    return Belief(shape, time or 0.0, time is None, rising, halves + math.lgamma(0.5))


@step
def gamma_prior(belief: Belief, parent: float) -> tuple[float, float]:
    """Its time and the log of its constant, below a node of this rate."""
    time = belief.shape / parent if belief.leans else belief.time
    return time, belief.shape * math.log(time)


@step
def weigh(
    belief: Belief, prior: tuple[float, float], count: int, exposure: float, stay: float
) -> tuple[float, float]:
    """A leaf's log marginal likelihood, and its rate."""
    time, constant = prior
    shape = belief.shape + count
    score = constant + belief.log_rising[count] - shape * math.log(time + exposure)
    if belief.leans:
        parent = belief.shape / time
        side = 0.5 if count < parent * exposure else -0.5
        span = exposure + (side < 0) * _IDLE * stay
        expected = parent * span
        if expected > count + 1 if side > 0 else count > expected + 0.5:
            far = _LOG_FAR + belief.log_halves[count - (side < 0)]
            far -= count * math.log(span) + side * math.log(expected)
            if far > score:
                return far, (count + side) / span
    return float(score), shape / (time + exposure)


@step
def stay_of(reach: float, quiet: float) -> float:
    """For how long an event can be no older than `reach`, with none as young as `quiet`."""
    return reach - quiet if reach > quiet else reach


@kernel
def weigh_all(belief: Belief, parent: float, leaves: NDArray[np.float64]) -> None:
    """In each column (count, exposure, reach, quiet), the first two become (score, rate)."""
    prior = gamma_prior(belief, parent)
    for at in range(leaves.shape[1]):
        count, exposure, stay = leaves[0, at], leaves[1, at], stay_of(leaves[2, at], leaves[3, at])
        leaves[0, at], leaves[1, at] = weigh(belief, prior, int(count), exposure, stay)
