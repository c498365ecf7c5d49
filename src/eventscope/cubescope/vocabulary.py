"""The values seen so far, each with a row in every regime's table.

Groups number the axes of a window: group 0 is its ticks, and group `m + 1` is attribute `m`. The
first rows belong to the ticks, and the next to each attribute's "other".
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.cubescope.cube import Cube

OTHER = "(other)"
_FADE = 1 - 1 / 64  # a window: how fast the rate of new values is forgotten
_EVICTED_SHARE = 0.25  # Evicting in bulk keeps the cost for each value constant.


NewValues = Sequence[Sequence[str]]  # of a cube, for each attribute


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
        self.rows: list[dict[str, int]] = [{} for _ in range(attributes)]
        self.names = [""] * slots + [OTHER] * attributes  # by row
        self.pooled = [0] * attributes  # values that went into "other"
        self.epoch = 0  # rises whenever rows change their meaning
        self._free: list[int] = []
        self.background = Background(np.zeros(2 * self.size), *np.zeros((3, attributes + 1)))

    @property
    def size(self) -> int:
        return len(self.names)

    def names_in(self, cube: Cube | None, new: NewValues) -> list[str]:
        """The name of each of the cube's values, before it is admitted."""
        if cube is None:
            return []
        fresh = chain.from_iterable(new)
        return [self.names[row] if row >= 0 else next(fresh) for row in cube.rows.tolist()]

    def other(self, attribute: int) -> int:
        return self.slots + attribute

    def backoff(self, cube: Cube) -> NDArray[np.float64]:
        """The background probability of each of the cube's values."""
        probabilities = np.empty(len(cube.rows))
        _fill_backoff(self.background, cube, probabilities)
        return probabilities

    def admit(self, cube: Cube, new: NewValues) -> list[Eviction]:
        """Count a window, and write into `cube.rows` the rows of its `new` values."""
        evictions = []
        for attribute, names in enumerate(new):
            if not names:
                continue
            start, end = cube.starts[attribute + 1 : attribute + 3]
            rows = cube.rows[start:end]
            if len(self.rows[attribute]) + len(names) > self.cap:
                evictions.append(self._evict(attribute, len(names), spared=rows))
            rows[-len(names) :] = self._add(attribute, names)
            self.background.new[attribute + 1] += len(names)
        _count_window(self.background, cube)
        return evictions

    def _add(self, attribute: int, names: Sequence[str]) -> list[int]:
        known = self.rows[attribute]
        fitting = names[: self.cap - len(known)]
        kept = max(len(self._free) - len(fitting), 0)
        rows = self._free[kept:]
        del self._free[kept:]
        for row, name in zip(rows, fitting, strict=False):
            self.names[row] = name
        size = self.size
        self.names += fitting[len(rows) :]
        rows += range(size, self.size)
        known.update(zip(fitting, rows, strict=True))
        if self.size > len(self.background.windows):
            windows = np.pad(self.background.windows, (0, self.size))
            self.background = self.background._replace(windows=windows)
        left_out = len(names) - len(rows)
        self.pooled[attribute] += left_out
        return rows + [self.other(attribute)] * left_out

    def _evict(self, attribute: int, room: int, spared: NDArray[np.int64]) -> Eviction:
        """Drop the values seen in the fewest windows, the oldest first."""
        known, windows = self.rows[attribute], self.background.windows
        rows = np.fromiter(known.values(), np.int64, len(known))
        order = np.argsort(windows[rows], kind="stable")
        order = order[~np.isin(rows[order], spared)][: max(room, int(self.cap * _EVICTED_SHARE))]
        evicted = rows[order]
        for row in evicted.tolist():
            del known[self.names[row]]
        self.background.total[attribute + 1] -= windows[evicted].sum()
        windows[evicted] = 0
        self._free.extend(evicted.tolist())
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
