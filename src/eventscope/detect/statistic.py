"""The likelihood ratio that every search maximises, and the tail that turns it into nats.

For `y` events where `m` were expected, the Poisson scan statistic is `y log(y / m) - y + m`
(Kulldorff's, in Neill's expectation-based form).
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eventscope.compiled import step

RISE, FALL = 0, 1
TINY = 1e-9  # events: the least that is ever expected
LEAST_RATIO = 1.25  # to the expectation, that is worth an incident
STARK = 200.0  # times the expected count, past which a ratio says more of the fit than the events
STEADY = 4.0  # events that damp the ratio by which the rest of the stream moved
CLUMPED = 0.25  # of the scale of rises, which falls have at least: what comes in bursts has lulls


def deviance(observed: float, expected: float) -> float:
    """The nats by which a count is likelier under its own mean than under `expected`."""
    expected = max(expected, TINY)
    ratio = math.log(observed / expected) if observed > 0 else 0.0
    return max(observed * ratio - observed + expected, 0.0)


deviance_step = step(deviance)


def deviances(observed: ArrayLike, expected: ArrayLike) -> NDArray[np.float64]:
    """`deviance` of arrays, negative where there are fewer events than expected."""
    seen, due = np.asarray(observed, np.float64), np.maximum(expected, TINY)
    nats = seen * np.log(np.maximum(seen, TINY) / due) - seen + due
    return np.asarray(np.copysign(nats, seen - due))


@step
def tail_nats(excess: float, scale: float, peaks: float) -> float:
    """Minus the log chance of such an excess, in an exponential tail fitted to so many `peaks`.

    The doubt about its scale makes it a Lomax distribution.
    """
    return peaks * math.log1p(max(excess, 0.0) / (scale * peaks))
