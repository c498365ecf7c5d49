"""The values seen so far, each with a row in every regime's table.

Groups number the axes of a window: group 0 is its ticks, and group `m + 1` is attribute `m`. The
first rows belong to the ticks, and the next to each attribute's "other".
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.cubescope.cube import Cube
from eventscope.cubescope.lexicon import Lexicon, Picked
from eventscope.cubescope.saved import Record, Saved, spellings_record

OTHER = "(other)"
_FADE = 1 - 1 / 64  # a window: how fast the rate of new values is forgotten
_EVICTED_SHARE = 0.25  # Evicting in bulk keeps the cost for each value constant.


NewValues = Mapping[int, Picked]  # of a cube, in its order, by attribute


class Background(NamedTuple):
    """What every regime falls back on for a value that it has not seen.

    A value weighs as many as the windows that held it, so that a flood counts once.
    """

    windows: NDArray[np.float64]  # by row
    total: NDArray[np.float64]  # of `windows`, by group
    new: NDArray[np.float64]  # values lately seen for the first time, by group
    seen: NDArray[np.float64]  # values lately seen, by group


class Eviction(NamedTuple):
    rows: NDArray[np.int64]
    other: int


class Vocabulary:
    def __init__(self, attributes: int, slots: int, cap: int) -> None:
        self.slots = slots
        self.cap = cap
        self.known = [Lexicon() for _ in range(attributes)]
        self.size = slots + attributes  # rows
        self.pooled = [0] * attributes  # values that went into "other"
        self.epoch = 0  # rises whenever rows change their meaning
        self._free = np.zeros(0, np.int64)
        self._positions = np.zeros(2 * self.size, np.int64)  # by row: where its lexicon has it
        self.background = Background(np.zeros(2 * self.size), *np.zeros((3, attributes + 1)))

    def name(self, attribute: int, row: int) -> str:
        if row == self.other(attribute):
            return OTHER
        return self.known[attribute].name(self._positions[row])

    def name_in(self, cube: Cube, new: NewValues, attribute: int, value: int) -> str:
        """The name of one of the cube's values, before it is admitted."""
        if cube.rows[value] >= 0:
            return self.name(attribute, cube.rows[value])
        spellings, numbers = new[attribute]
        return spellings.name(numbers[value - cube.starts[attribute + 2]])  # They come last.

    def other(self, attribute: int) -> int:
        return self.slots + attribute

    def backoff(self, cube: Cube) -> NDArray[np.float64]:
        """The background probability of each of the cube's values."""
        probabilities = np.zeros(len(cube.rows))  # The ticks have none, but may be saved.
        _fill_backoff(self.background, cube, probabilities)
        return probabilities

    def admit(self, cube: Cube, new: NewValues) -> list[Eviction]:
        """Count a window, and write into `cube.rows` the rows of its `new` values."""
        evictions = []
        for attribute, names in new.items():
            start, end = cube.starts[attribute + 1 : attribute + 3]
            count = len(names.numbers)
            if len(self.known[attribute]) + count > self.cap:
                evictions.append(self._evict(attribute, count, cube.rows[start : end - count]))
            rows = self._add(attribute, names)
            cube.rows[end - count : end] = self.other(attribute)
            cube.rows[end - count : end - count + len(rows)] = rows
            self.pooled[attribute] += count - len(rows)
            self.background.new[attribute + 1] += count
        _count_window(self.background, cube)
        return evictions

    def record(self) -> Record:
        background = self.background
        return {
            "rows": self.size,
            "attributes": [
                {"names": spellings_record(known.spellings), "rows": known.rows, "pooled": pooled}
                for known, pooled in zip(self.known, self.pooled, strict=True)
            ],
            "free_rows": self._free,
            "windows": background.windows[: self.size],
            "total_windows": background.total,
            "lately_new": background.new,
            "lately_seen": background.seen,
        }

    def restore(self, saved: Saved) -> None:
        """Into an empty vocabulary. The hash tables are built anew."""
        attributes, fixed = saved.parts("attributes"), self.size
        saved.require(len(attributes) == len(self.known), "attributes")
        self.size = saved.whole("rows", fixed)
        windows = saved.floats("windows", self.size)
        self._free = saved.array("free_rows", np.int64)
        owned = [one.array("rows", np.int64) for one in attributes]
        every = np.sort(np.concatenate([self._free, *owned]))
        saved.require(np.array_equal(every, np.arange(fixed, self.size)), "rows")
        saved.require(max(map(len, owned)) <= self.cap, "the cap")
        self._positions = np.zeros(self.size, np.int64)
        for known, one, rows in zip(self.known, attributes, owned, strict=True):
            self._positions[rows] = positions = np.arange(len(rows))
            known.add(Picked(one.spellings("names", len(rows)), positions), rows)
        self.pooled = [one.whole("pooled") for one in attributes]
        sums = ("total_windows", "lately_new", "lately_seen")
        self.background = Background(windows, *(saved.floats(n, len(owned) + 1) for n in sums))

    def _add(self, attribute: int, names: Picked) -> NDArray[np.int64]:
        """Returns the rows of as many as fit."""
        known = self.known[attribute]
        fitting = names.numbers[: self.cap - len(known)]
        reused = min(len(self._free), len(fitting))
        kept, size = len(self._free) - reused, self.size + len(fitting) - reused
        rows = np.concatenate([self._free[kept:], np.arange(self.size, size)])
        self._free, self.size = self._free[:kept], size
        if size > len(self._positions):
            self._positions = np.pad(self._positions, (0, size))
            windows = np.pad(self.background.windows, (0, size))
            self.background = self.background._replace(windows=windows)
        self._positions[rows] = np.arange(len(known), len(known) + len(rows))
        known.add(Picked(names.spellings, fitting), rows)
        return rows

    def _evict(self, attribute: int, room: int, spared: NDArray[np.int64]) -> Eviction:
        """Drop the values seen in the fewest windows, the oldest first."""
        known, windows = self.known[attribute], self.background.windows
        seen = windows[known.rows]
        seen[self._positions[spared]] = np.inf
        count = min(max(room, int(self.cap * _EVICTED_SHARE)), len(known) - len(spared))
        positions = seen.argsort(kind="stable")[:count]
        evicted = known.rows[positions]
        known.remove(positions)
        self._positions[known.rows] = np.arange(len(known))
        self.background.total[attribute + 1] -= windows[evicted].sum()
        windows[evicted] = 0
        self._free = np.concatenate([self._free, evicted])
        self.pooled[attribute] += len(evicted)
        self.epoch += 1
        return Eviction(evicted, self.other(attribute))


@kernel
def _fill_backoff(background: Background, cube: Cube, out: NDArray[np.float64]) -> None:
    """Known values share what the escape leaves; the window's new values share the escape."""
    for group in range(1, len(cube.starts) - 1):
        start, end = cube.starts[group], cube.starts[group + 1]
        new = 0
        for value in range(start, end):
            new += cube.rows[value] < 0
        total = background.total[group]
        escape = (background.new[group] + 0.5) / (background.seen[group] + 1) if total else 1.0
        for value in range(start, end):
            row = cube.rows[value]
            out[value] = escape / new if row < 0 else (1 - escape) * background.windows[row] / total


@kernel
def _count_window(background: Background, cube: Cube) -> None:
    for group in range(1, len(cube.starts) - 1):
        start, end = cube.starts[group], cube.starts[group + 1]
        for value in range(start, end):
            background.windows[cube.rows[value]] += 1
        background.total[group] += end - start
        background.seen[group] = (background.seen[group] + end - start) * _FADE
        background.new[group] *= _FADE
