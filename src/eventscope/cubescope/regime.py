"""A regime: its matrices, and how far its own windows usually stray from them."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.coding import Coding, Misfit, Prior, encode, misfit
from eventscope.cubescope.cube import Cube
from eventscope.cubescope.factors import Factors

MEMORY = 256  # windows, over which a regime's counts fade
_HABIT = 32  # windows, over which its usual size and shift are taken
_LEAST_SHIFT = 0.01  # bits an event, even for a regime that has never varied
_FLOOD = 3  # A window teaches at most as much as this many usual ones.
# Bursts of a given size shift every window by as many bits, whereas a wavering mixture shifts each
# event by as many. Real streams have both, so a window's shift grows as a power of its events.
_GROWTH = 2 / 3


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

    def misfit(self, window: Window) -> Misfit:
        return misfit(window.cube, self.coding.counts, self.prior.means)


class Tolerance(NamedTuple):
    """The bits by which an ordinary window shifts from its regime, given its number of events."""

    scale: float

    def __call__(self, events: float) -> float:
        return max(self.scale * math.pow(events, _GROWTH), _LEAST_SHIFT * events)


class Habit:
    """The upper quartile of the last few windows' figures: what is nothing special."""

    def __init__(self, guess: float) -> None:
        self._figures = deque([guess], _HABIT)
        self.usual = guess

    def add(self, figure: float) -> None:
        self._figures.append(figure)
        self.usual = sorted(self._figures)[(3 * len(self._figures) - 2) // 4]


class Regime:
    def __init__(self, id: int, factors: Factors, events: float, shift: float) -> None:
        """`events` and `shift` are guesses at a usual window's, until there are some."""
        self.id = id
        self.factors = factors
        self.windows = 0  # that it has learned from
        self.parent: Regime | None = None  # the regime that it broke away from
        self.size = Habit(events)
        self._shift = Habit(shift / events**_GROWTH)
        self._luck = Habit(0.0)

    def fit(self, window: Window) -> Fit:
        prior = self.factors.prior(window.cube, window.backoff)
        return Fit(self, prior, encode(window.cube, prior.means))

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(self._shift.usual)

    def weight(self, events: float) -> float:
        return min(1.0, _FLOOD * self.size.usual / events)

    def is_surprised(self, events: float, missed: Misfit) -> bool:
        # What passes for luck can hide a change among values that are each seen once.
        return missed.shift > self.tolerance(events) or missed.luck > 2 * self._luck.usual * events

    def get_used_to(self, events: float, missed: Misfit) -> None:
        self.size.add(events)
        self._shift.add(missed.shift / events**_GROWTH)
        self._luck.add(missed.luck / events)
