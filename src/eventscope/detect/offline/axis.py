"""A file's period cut into bins, at several widths that all keep to the wall clock."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.calendar import Calendar, Dates
from eventscope.events.clock import DAY, FOREVER, ROUND_SECONDS, Clock

_MOST_BINS = 2**18
_SMOOTH = 50  # steps of the clock in a bin, from which a part of one no longer matters


class Axis:
    """The finest bins. A wider one is so many of them: its `ratio`, which is one of `ratios`."""

    def __init__(
        self, clock: Clock, period: tuple[int, int], step: int, bins: float, holidays: str | None
    ) -> None:
        """For the ticks of a half-open `period`, `step` apart, in about so many `bins` at most."""
        self.period, self.step = period, step
        unit, least = (
            clock.seconds_per_unit,
            max((period[1] - period[0]) / min(bins, _MOST_BINS), step),
        )
        self._per_second = clock.ticks_per_unit / Fraction(f"{unit or 1:.15g}")
        self._calendar = Calendar(clock, holidays) if unit else None
        self.day = int(DAY * self._per_second) if unit else None  # in ticks
        rounds = [Fraction(f"{s:.15g}") * self._per_second for s in ROUND_SECONDS] if unit else []
        widths = [
            int(width)
            for width in rounds
            if width.denominator == 1
            and least <= width < FOREVER // 4
            and (width % step == 0 or width >= _SMOOTH * step)
        ]
        whole = self.day if self.day and self.day % step == 0 and least > self.day else step
        self.width = widths[0] if widths else whole * math.ceil(least / whole)
        self.ratios = [width // self.width for width in widths if width % self.width == 0] or [1]
        while self.ratios[-1] * self.width < period[1] - period[0]:
            self.ratios.append(2 * self.ratios[-1])
        self.seconds = float(self.width / self._per_second) if unit else None  # in a bin
        self._bounds: dict[int, tuple[NDArray[np.int64], NDArray[np.int64]]] = {}  # by ratio
        self._before = 0  # finest bins from the midnight before the first
        edges = period[0] + np.arange((period[1] - period[0]) // self.width + 2) * self.width
        self._wall = edges / float(self._per_second)  # seconds
        if self._calendar and self.day and widths:
            edges = self._by_wall_clock(self._calendar, self.day)
        first, end = self.period
        self._edges = np.clip(edges[: edges.searchsorted(end) + 1], first, end)

    def _by_wall_clock(self, calendar: Calendar, day: int) -> NDArray[np.int64]:
        """Edges at round times. A bin in which the clocks go back is the longer for it."""
        per_second, (first, end) = float(self._per_second), self.period
        seconds = np.array(self.period) / per_second
        early, late = (
            round(ahead * self._per_second)
            for ahead in map(round, calendar.wall(seconds) - seconds)
        )
        if self.width % self.step == 0:  # A count stands for the whole round step that it lies in.
            end = max(end - self.step, first)
            first, end = (
                first - (first + early) % self.step,
                end - (end + late) % self.step + self.step,
            )
            self.period = first, end
        self._before = (first + early) % day // self.width
        count = (end + max(early, late) - first - early) // self.width + 3
        ticks = ((first + early) // self.width + np.arange(count)) * self.width
        self._wall = ticks / per_second
        ahead = np.rint(calendar.offsets(self._wall) * per_second).astype(np.int64)
        return np.maximum.accumulate(ticks - ahead)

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
