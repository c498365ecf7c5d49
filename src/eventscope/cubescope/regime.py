"""A regime: its matrices, its volume, and how far its own windows usually stray from them."""

import math
from bisect import insort
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.coding import Coding, Misfit, Prior, encode, misfit, tempered
from eventscope.cubescope.cube import Cube
from eventscope.cubescope.dispersion import ByGroup, Dispersion
from eventscope.cubescope.factors import Factors
from eventscope.cubescope.level import Level, Reading
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.vocabulary import Eviction, Vocabulary
from eventscope.events.saved import Record, Saved

_HABIT = 32  # windows, over which its usual size and misfit are taken
_SURPRISE = 1.5  # times the usual misfit
_LEAST_MISFIT = 0.01  # bits an event, even for a regime that has never varied
_FLOOD = 3  # A window teaches at most as much as this many usual ones.


class Window(NamedTuple):
    """A window that holds events, ready to be coded."""

    number: int
    events: float
    cube: Cube
    backoff: NDArray[np.float64]
    reading: Reading | None = None  # of its volume, where that can be judged

    def record(self) -> Record:
        """All that coding it again takes."""
        cube = self.cube
        return {
            "number": self.number,
            "cells": cube.cells,
            "counts": cube.counts,
            "starts": cube.starts,
            "rows": cube.rows,
            "backoff": self.backoff,
        }

    @classmethod
    def restored(cls, saved: Saved, vocabulary: Vocabulary) -> "Window":
        groups = len(vocabulary.known) + 1
        rows = saved.array("rows", np.int64, within=(-1, vocabulary.size))
        starts = saved.array("starts", np.int64, (groups + 1,), (0, len(rows) + 1))
        saved.require([*starts[:2], starts[-1]] == [0, vocabulary.slots, len(rows)], "starts")
        cells = saved.array("cells", np.uint32, (None, groups))
        saved.require(len(cells) and ((starts[:-1] <= cells) & (cells < starts[1:])).all(), "cells")
        cube = Cube(cells, saved.floats("counts", len(cells)), starts, rows)
        events, backoff = float(cube.counts.sum()), saved.floats("backoff", len(rows))
        return cls(saved.signed("number"), events, cube, backoff)


class Admission(NamedTuple):
    """How the vocabulary took a window in."""

    cube: Cube  # in which the new values have rows too
    evictions: tuple[Eviction, ...]  # that made room for them
    rows: int  # A table needs no more.


class Fit(NamedTuple):
    """A window coded under a regime."""

    regime: "Regime"
    prior: Prior
    coding: Coding

    def misfit(self, window: Window) -> Misfit:
        weights = self.regime.dispersion.weights
        return misfit(window.cube, self.coding.counts, self.prior.means, weights)

    def weighed(self, window: Window, weights: ByGroup) -> "Weighed":
        if min(weights.tolist()) < 1:
            return Weighed.of(self.regime, window.cube, self.prior, weights)
        return Weighed(self.regime, self.coding.bits, self.coding.tick_bits)


class Weighed(NamedTuple):
    """A window's cost when each attribute counts for its weight, by which regimes are compared."""

    regime: "Regime"
    bits: float
    tick_bits: NDArray[np.float64]

    @classmethod
    def of(cls, regime: "Regime", cube: Cube, prior: Prior, weights: ByGroup) -> "Weighed":
        coding = encode(cube, tempered(cube, prior.means, weights))
        return cls(regime, coding.bits, coding.tick_bits)


class Tolerance(NamedTuple):
    """The bits by which an ordinary window of some size strays, as `Misfit` divides them."""

    values: float
    mixture: float
    events: float

    def at(self, events: float) -> "Tolerance":
        """For a window of another size."""
        growth = _growth(self.events, events)
        values = max(self.values * growth, _LEAST_MISFIT * events)
        return Tolerance(values, max(self.mixture * growth, 0), events)

    def record(self) -> Record:
        return {"values": self.values, "mixture": self.mixture, "events": self.events}

    @classmethod
    def restored(cls, saved: Saved) -> "Tolerance":
        return cls(saved.number("values"), saved.number("mixture"), saved.number("events", 1))

    @property
    def bits(self) -> float:
        return self.values + self.mixture


def _growth(usual: float, events: float) -> float:
    """How a window's misfit grows with its events.

    A wavering mixture costs each event the same, which rules large windows. A burst costs each
    window the same, which makes small ones stray further for each event.
    """
    ratio = events / usual
    return max(ratio, math.pow(ratio, 2 / 3))


class Habit:
    """The upper quartile of the last few windows' figures: what is nothing special."""

    def __init__(self, guess: float) -> None:
        self._figures = deque([guess], _HABIT)
        self._ordered = [guess]
        self.usual = guess

    def add(self, figure: float) -> float:
        figures, ordered = self._figures, self._ordered
        if len(figures) == _HABIT:
            ordered.remove(figures[0])
        figures.append(figure)
        insort(ordered, figure)
        self.usual = ordered[(3 * len(ordered) - 2) // 4]
        return self.usual

    def record(self) -> NDArray[np.float64]:
        return np.array(self._figures, np.float64)

    @classmethod
    def restored(cls, figures: NDArray[np.float64]) -> "Habit":
        habit = cls(float(figures[0]))
        for figure in figures[1:].tolist():
            habit.add(figure)
        return habit


class Regime:
    def __init__(self, id: int, factors: Factors, guess: Tolerance) -> None:
        """`guess` stands in for the regime's tolerance until it has a history."""
        self.id = id
        self.factors = factors
        self.windows = 0  # that it has learned from
        self.tenure = 0.0  # the same, with old windows faded
        self.level = Level()
        self.parent: int | None = None  # the regime that it broke away from
        self._size = Habit(guess.events)
        # In bits for each event of a window of the usual size:
        self._values = Habit(guess.values / guess.events)
        self._mixture = Habit(guess.mixture / guess.events)
        self._luck = Habit(0.0)
        self.tolerance = guess
        self.dispersion = Dispersion(len(factors.counts.smoothing))

    def record(self, rows: int) -> Record:
        return {
            "id": self.id,
            "parent": self.parent,
            "windows": self.windows,
            "tenure": self.tenure,
            "factors": self.factors.record(rows),
            "level": self.level.record(),
            "tolerance": self.tolerance.record(),
            "recent_sizes": self._size.record(),
            "recent_value_misfits": self._values.record(),
            "recent_mixture_misfits": self._mixture.record(),
            "recent_luck": self._luck.record(),
            "dispersion": self.dispersion.record(),
        }

    @classmethod
    def restored(cls, saved: Saved, settings: Settings) -> "Regime":
        factors = Factors.restored(saved.part("factors"), settings)
        regime = cls(saved.whole("id"), factors, Tolerance.restored(saved.part("tolerance")))
        regime.parent = saved.maybe_signed("parent")
        regime.windows, regime.tenure = saved.whole("windows"), saved.number("tenure")
        regime.level = Level.restored(saved.part("level"))
        regime._size = Habit.restored(saved.floats("recent_sizes"))
        regime._values = Habit.restored(saved.floats("recent_value_misfits"))
        regime._mixture = Habit.restored(saved.floats("recent_mixture_misfits"))
        regime._luck = Habit.restored(saved.floats("recent_luck"))
        if saved.has("dispersion"):  # The first release did not store it.
            regime.dispersion.restore(saved.part("dispersion"))
        return regime

    def fit(self, window: Window) -> Fit:
        prior = self.factors.prior(window.cube, window.backoff)
        return Fit(self, prior, encode(window.cube, prior.means))

    def weigh(self, window: Window, weights: ByGroup) -> Weighed:
        prior = self.factors.prior(window.cube, window.backoff)
        return Weighed.of(self, window.cube, prior, weights)

    def level_bits(self, window: Window) -> float:
        return self.level.bits(window.reading.level) if window.reading and self.level.windows else 0

    def weight(self, events: float) -> float:
        return min(1.0, _FLOOD * self.tolerance.events / events)

    def surprise(self, events: float, missed: Misfit) -> tuple[float, float]:
        """The misfit of a window's values, and of its mixture, that chance cannot account for."""
        # What passes for luck can hide a change among values that are each seen once.
        hidden = max(missed.luck - _SURPRISE * self._luck.usual * events, 0)
        noise = 3 * math.sqrt(missed.luck)  # about three standard deviations of a G statistic
        return missed.values + hidden - noise, max(missed.mixture, 0)

    def is_surprised(self, events: float, missed: Misfit) -> bool:
        (values, mixture), usual = self.surprise(events, missed), self.tolerance.at(events)
        return values > _SURPRISE * usual.values or values + mixture > _SURPRISE * usual.bits

    def get_used_to(self, events: float, missed: Misfit) -> None:
        size = self._size.add(events)
        scale = size * _growth(size, events)
        values, mixture = (
            self._values.add(missed.values / scale),
            self._mixture.add(missed.mixture / scale),
        )
        self.tolerance = Tolerance(values * size, mixture * size, size)
        self._luck.add(missed.luck / events)
