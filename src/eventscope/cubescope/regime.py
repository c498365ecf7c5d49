"""A regime: its matrices, and how well it usually fits its own windows."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.coding import Coding, Prior, encode
from eventscope.cubescope.cube import Cube
from eventscope.cubescope.factors import Factors

MEMORY = 256  # windows, over which a regime's counts fade
_HABIT = 32  # windows, over which its usual size and misfit are taken
_LEAST_MISFIT = 0.01  # bits an event, even for a regime that has never varied
_FLOOD = 3  # A window teaches at most as much as this many usual ones.


class Window(NamedTuple):
    """A window that holds events, ready to be coded."""

    number: int
    events: float
    cube: Cube
    backoff: NDArray[np.float64]


class Fit(NamedTuple):
    """A window coded under a regime."""

    regime: "Regime"
    prior: Prior
    coding: Coding


class Habit:
    """The upper quartile of the last few windows' figures: what is nothing special."""

    def __init__(self, guess: float) -> None:
        self._figures = deque([guess], _HABIT)
        self.usual = guess

    def add(self, figure: float) -> None:
        self._figures.append(figure)
        self.usual = sorted(self._figures)[(3 * len(self._figures) - 2) // 4]


class Regime:
    def __init__(self, id: int, factors: Factors, events: float, misfit: float) -> None:
        """`events` and `misfit` are guesses at a usual window's, until there are some."""
        self.id = id
        self.factors = factors
        self.windows = 0  # that it has learned from
        self.parent: Regime | None = None  # the regime that it broke away from
        self.size = Habit(events)
        self.misfit = Habit(misfit)  # bits an event that a window's own matrices would save
        self.excess = Habit(misfit)  # the part of that which is not luck

    def fit(self, window: Window) -> Fit:
        prior = self.factors.prior(window.cube, window.backoff)
        return Fit(self, prior, encode(window.cube, prior.means))

    def tolerance(self, events: float) -> float:
        """The bits by which an ordinary window of this size misses the regime.

        Luck costs a small window as many bits as a usual one, and real variation costs it the
        same for each event. The geometric mean lies between the two.
        """
        size = math.sqrt(events * max(events, self.size.usual))
        return max(self.misfit.usual, _LEAST_MISFIT) * size

    def drift(self, events: float) -> float:
        """The bits that a window's real variation, luck aside, usually amounts to."""
        return max(self.excess.usual, _LEAST_MISFIT) * events

    def weight(self, events: float) -> float:
        return min(1.0, _FLOOD * self.size.usual / events)
