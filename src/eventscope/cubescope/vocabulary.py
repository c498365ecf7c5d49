"""The values seen so far, each with a row in every regime's table.

Groups number the axes of a window: group 0 is its ticks, and group `m + 1` is attribute `m`. The
first rows belong to the ticks, and the next to each attribute's "other".
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.cubescope.cube import Cubes
from eventscope.cubescope.lexicon import Lexicon, Picked
from eventscope.events.saved import Record, Saved, spellings_record

OTHER = "(other)"
_FADE = 1 - 1 / 64  # a window: how fast the rate of new values is forgotten
_EVICTED_SHARE = 0.25  # Evicting in bulk keeps the cost for each value constant.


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
    other: int  # the row that takes their counts
    group: int
    windows: float  # their weight in the background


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

    def other(self, attribute: int) -> int:
        return self.slots + attribute

    def windows_that_fit(self, owners: NDArray[np.int64], windows: int) -> int:
        """How many of a run's windows come before any eviction; or one, if the first needs it.

        The `owners` of its new values are in order, each `window * groups + group`.
        """
        groups = len(self.known) + 1
        new = np.bincount(owners, minlength=windows * groups).reshape(windows, groups)[:, 1:]
        fits = (new.cumsum(axis=0) + list(map(len, self.known)) <= self.cap).all(axis=1)
        return max(int(fits.sum()), 1)

    def admit(
        self,
        names: Picked,
        owners: NDArray[np.int64],
        present: NDArray[np.int64],
        present_owners: NDArray[np.int64],
    ) -> tuple[NDArray[np.int64], tuple[Eviction, ...]]:
        """Give rows to the new values of windows that fit. The `present` rows are not evicted."""
        groups = owners % (len(self.known) + 1)
        counts = np.bincount(groups, minlength=len(self.known) + 1)[1:]
        if (counts + list(map(len, self.known)) <= self.cap).all():
            return self._add(names, owners), ()
        rows, evictions = self.slots + groups - 1, []  # "other", until they have their own
        for attribute, known in enumerate(self.known):
            own = np.flatnonzero(groups == attribute + 1)
            if len(known) + len(own) > self.cap:
                spared = present[(present_owners == attribute + 1) & (present >= 0)]
                evictions.append(self._evict(attribute, len(own), spared))
            fitting = own[: self.cap - len(known)]
            rows[fitting] = self._add(
                names._replace(numbers=names.numbers[fitting]), owners[fitting]
            )
            self.pooled[attribute] += len(own) - len(fitting)
        return rows, tuple(evictions)

    def weigh(
        self, cubes: Cubes, evictions: Sequence[Eviction], learns: bool
    ) -> NDArray[np.float64]:
        """Each value's background probability. If it `learns`, each window counts for the next."""
        probabilities = np.zeros(len(cubes.rows))  # The ticks have none, but may be saved.
        _weigh(self.background, cubes, learns, probabilities)
        for eviction in evictions:
            self.background.total[eviction.group] -= eviction.windows
        return probabilities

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
        saved.require(all(len(rows) <= self.cap for rows in owned), "the cap")
        self._positions = np.zeros(self.size, np.int64)
        for known, one, rows in zip(self.known, attributes, owned, strict=True):
            self._positions[rows] = positions = np.arange(len(rows))
            known.add(Picked(one.spellings("names", len(rows)), positions), rows)
        self.pooled = [one.whole("pooled") for one in attributes]
        sums = ("total_windows", "lately_new", "lately_seen")
        self.background = Background(windows, *(saved.floats(n, len(owned) + 1) for n in sums))

    def _add(self, names: Picked, owners: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each owner in turn takes rows from the end of the free ones, and then further rows."""
        free, count = len(self._free), len(owners)
        rows = np.arange(count) + (self.size - free)
        reusing = owners[:free]
        before, through = (reusing.searchsorted(reusing, side) for side in ("left", "right"))
        rows[:free] = self._free[free - through + np.arange(len(reusing)) - before]
        self._free, self.size = self._free[: free - len(reusing)], self.size + count - len(reusing)
        if self.size > len(self._positions):
            self._positions = np.append(self._positions, np.zeros(self.size, np.int64))
            windows = np.append(self.background.windows, np.zeros(self.size))
            self.background = self.background._replace(windows=windows)
        groups = owners % (len(self.known) + 1)
        for group, known in enumerate(self.known, 1):
            if len(own := np.flatnonzero(groups == group)):
                self._positions[rows[own]] = np.arange(len(known), len(known) + len(own))
                known.add(Picked(names.spellings, names.numbers[own]), rows[own])
        return rows

    def _evict(self, attribute: int, room: int, spared: NDArray[np.int64]) -> Eviction:
        """Drop the values seen in the fewest windows, the oldest first."""
        known, windows = self.known[attribute], self.background.windows
        seen = windows[known.rows]
        seen[self._positions[spared]] = np.inf
        count = min(max(room, int(self.cap * _EVICTED_SHARE)), len(known) - len(spared))
        positions = seen.argsort(kind="stable")[:count]
        evicted = known.rows[positions]
        weight = float(windows[evicted].sum())
        known.remove(positions)
        self._positions[known.rows] = np.arange(len(known))
        windows[evicted] = 0
        self._free = np.concatenate([self._free, evicted])
        self.pooled[attribute] += len(evicted)
        self.epoch += 1
        return Eviction(evicted, self.other(attribute), attribute + 1, weight)


@kernel
def _weigh(background: Background, cubes: Cubes, learns: bool, out: NDArray[np.float64]) -> None:
    """Known values share what the escape leaves; a window's new values share the escape."""
    windows, totals, lately_new, lately_seen = background
    for window in range(len(cubes.starts)):
        first, starts = cubes.first_values[window], cubes.starts[window]
        for group in range(1, len(totals) if starts[1] else 0):
            start, end = first + starts[group], first + starts[group + 1]
            new = 0
            for value in range(start, end):
                new += cubes.rows[value] < 0
            total = totals[group]
            escape = (lately_new[group] + 0.5) / (lately_seen[group] + 1) if total else 1.0
            for value in range(start, end):
                row = cubes.rows[value]
                out[value] = escape / new if row < 0 else (1 - escape) * windows[row] / total
                if learns:
                    windows[cubes.admitted[value]] += 1
            if learns:
                totals[group] += end - start
                lately_seen[group] = (lately_seen[group] + (end - start)) * _FADE
                lately_new[group] = (lately_new[group] + new) * _FADE
