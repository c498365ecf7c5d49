"""A file's period cut into bins, at several widths that all keep to the wall clock."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.calendar import Calendar, Dates
from eventscope.events.clock import DAY, ROUND_SECONDS, Clock

_MOST_BINS = 2**18
_SMOOTH = 50  # steps of the clock in a bin, from which a part of one no longer matters


class Axis:
    """The finest bins. A wider one is so many of them: its `ratio`, which is one of `ratios`."""

    def __init__(
        self, clock: Clock, period: tuple[int, int], step: int, bins: float, holidays: str | None
    ) -> None:
        """For the ticks of a half-open `period`, `step` apart, in about so many `bins` at most."""
        first, end = self.period = period
        self.clock, self.step = clock, step
        least = max((end - first) / min(bins, _MOST_BINS), step)
        unit = clock.seconds_per_unit
        self._calendar = Calendar(clock, holidays) if unit else None
        per_second = clock.ticks_per_unit / Fraction(f"{unit or 1:.15g}")
        rounds = [Fraction(f"{s:.15g}") * per_second for s in ROUND_SECONDS] if unit else []
        fitting = [w for w in rounds if w >= least and (w % step == 0 or w >= _SMOOTH * step)]
        fitting = [int(width) for width in fitting if width.denominator == 1]
        day = int(DAY * per_second)
        whole = day if unit and day and day % step == 0 and least > day else step
        self.width = fitting[0] if fitting else whole * math.ceil(least / whole)
        self.ratios = [width // self.width for width in fitting if width % self.width == 0] or [1]
        while self.ratios[-1] * self.width < end - first:
            self.ratios.append(2 * self.ratios[-1])
        self.seconds = float(self.width / per_second) if unit else None  # in a bin
        self.day = day if unit and day else None  # in ticks
        self._bounds: dict[int, tuple[NDArray[np.int64], NDArray[np.int64]]] = {}  # by ratio
        self._before = 0  # finest bins from the midnight before the first
        if self._calendar and fitting:
            wall = self._calendar.wall(np.array([float(first / per_second)]))[0]
            start = first + round(round(wall - first / per_second) * per_second)
            self._before = start % day // self.width
            last = end / float(per_second)
            ahead = self._calendar.wall(np.array([last]))[0] - last
            count = (end + round(max(ahead * per_second, start - first)) - start) // self.width + 3
            ticks = (start // self.width + np.arange(count)) * self.width
            self._wall = ticks / float(per_second)
            edges = ticks - np.rint(self._calendar.offsets(self._wall) * float(per_second)).astype(
                np.int64
            )
        else:
            edges = first + np.arange((end - first) // self.width + 2) * self.width
            self._wall = edges / float(per_second)
        edges = np.maximum.accumulate(edges)
        self._edges = np.clip(edges[: edges.searchsorted(end) + 1], first, end)

    def __len__(self) -> int:
        return len(self._edges) - 1

    def bins(self, ticks: NDArray[np.int64]) -> NDArray[np.int32]:
        """Of sorted ticks. A wider bin's number is `(bin + shift(ratio)) // ratio`."""
        first, last = self._edges.searchsorted(ticks[[0, -1]], "right") - 1
        sizes = np.diff(ticks.searchsorted(self._edges[first : last + 2]))
        return np.repeat(np.arange(first, last + 1, dtype=np.int32), sizes)

    def shift(self, ratio: int) -> int:
        return self._before % ratio

    def bounds(self, ratio: int) -> NDArray[np.int64]:
        """The finest bin with which each wider one begins, and past the last."""
        if ratio not in self._bounds:
            bounds = np.arange(-self.shift(ratio), len(self) + ratio, ratio).clip(0, len(self))
            self._bounds[ratio] = bounds, self._edges[bounds]
        return self._bounds[ratio][0]

    def edges(self, ratio: int) -> NDArray[np.int64]:
        """In ticks."""
        self.bounds(ratio)
        return self._bounds[ratio][1]

    def dates(self, ratio: int) -> Dates | None:
        """Of the bins' middles, where they are no longer than a day."""
        if self._calendar is None or self.seconds is None or ratio * self.seconds > DAY:
            return None
        return self._calendar.dates(self._wall[self.bounds(ratio)[:-1]] + self.seconds / 2)
