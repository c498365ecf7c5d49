"""A regime's volume, and the evidence that it has shifted for good.

Levels are logarithms of a window's events, with the shape of the day and week taken out.
"""

import math
import statistics
from collections import deque
from typing import NamedTuple

import numpy as np

from eventscope.events.saved import Record, Saved

LASTING = 6  # windows: a shorter shift is an incident, not a regime
_LEAST_SHIFT = math.log(2)
_SPREADS = 2.5  # standard deviations that a shift must also reach
_MEMORY = 256  # windows
_KEPT = 4096  # windows of a run


class Reading(NamedTuple):
    """One window's level."""

    level: float
    patience: int  # the windows that a shift to a new level must last


class Level(NamedTuple):
    mean: float = 0.0
    variance: float = 0.0
    windows: int = 0

    def taught(self, level: float) -> "Level":
        gain, error = max(1 / (self.windows + 1), 1 / _MEMORY), level - self.mean
        if self.windows >= LASTING:
            error = min(max(error, -self.reach), self.reach)
        variance = (1 - gain) * (self.variance + gain * error**2)
        return Level(self.mean + gain * error, variance, self.windows + 1)

    def record(self) -> Record:
        return {"mean": self.mean, "variance": self.variance, "windows": self.windows}

    @classmethod
    def restored(cls, saved: Saved) -> "Level":
        return cls(saved.number("mean"), saved.number("variance", 0), saved.whole("windows"))

    @property
    def reach(self) -> float:
        """The least shift that makes another regime."""
        doubt = 1 + 2 * LASTING / max(self.windows, LASTING)  # Few windows understate the spread.
        return max(_LEAST_SHIFT, _SPREADS * doubt * math.sqrt(self.variance))

    def bits(self, level: float) -> float:
        """The cost of a window's level, but for a constant."""
        return ((level - self.mean) * _SPREADS / self.reach) ** 2 / 2 / math.log(2)


class Shift:
    """A CUSUM of the windows' levels against a regime's. No window counts for more than one."""

    def __init__(self) -> None:
        self.before = Level()  # the regime's, as the run began
        self._run: deque[tuple[int, float]] = deque(maxlen=_KEPT)
        self._sign = 0.0
        self._evidence = 0.0

    def add(self, number: int, reading: Reading, regime: Level) -> None:
        level = reading.level
        if not self._run:
            if regime.windows < LASTING:
                return
            self.before, self._sign = regime, math.copysign(1, level - regime.mean)
        gain = 2 * self._sign * (level - self.before.mean) / self.before.reach - 1
        self._evidence = min(self._evidence + min(max(gain, -1), 1), LASTING)
        # A level known for less than the patience may have been only one part of a cycle.
        hasty = self.before.windows < reading.patience <= len(self._run) + 1
        if self._evidence > 0 and not hasty:
            self._run.append((number, level))
        else:
            self._run.clear()
            self._evidence = 0.0

    def proven(self, windows: int) -> Level | None:
        """The new level, if the shift is large enough and has lasted so many windows."""
        windows = min(windows, _KEPT)
        if self._evidence < LASTING or len(self._run) < windows:
            return None
        level = statistics.median(self._run[-back][1] for back in range(1, windows + 1))
        if self._sign * (level - self.before.mean) < self.before.reach:
            return None
        return Level(level, self.before.variance, LASTING)

    def record(self) -> Record:
        return {
            "before": self.before.record(),
            "windows": np.array([number for number, _ in self._run], np.int64),
            "levels": np.array([level for _, level in self._run], np.float64),
            "sign": self._sign,
            "evidence": self._evidence,
        }

    def restore(self, saved: Saved) -> None:
        self.before = Level.restored(saved.part("before"))
        numbers = saved.array("windows", np.int64).tolist()
        self._run.extend(zip(numbers, saved.floats("levels", len(numbers)).tolist(), strict=True))
        self._sign, self._evidence = saved.number("sign"), saved.number("evidence")

    def start(self, after: Level) -> int:
        """The window from which the run is nearer to `after` than to the level before."""
        numbers, levels = zip(*reversed(self._run), strict=True)
        gains = self._sign * (np.array(levels) - (self.before.mean + after.mean) / 2)
        return int(numbers[np.argmax(np.cumsum(gains))])
