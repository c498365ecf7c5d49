"""The rows of the windows that are still open, and the monitor that gets them as each closes."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.cubescope import tables
from eventscope.cubescope.keyed import MAX_KEYS, KeyedMonitors, KeyedRows
from eventscope.cubescope.placing import WindowRow
from eventscope.cubescope.state import Monitors, new_monitors
from eventscope.events.frozen import TICK, WEIGHT, FrozenReader, Rows
from eventscope.events.views import Quantity, Stream

Line = dict[str, Any]

_MOST_BLOCKS = 64


class Closed(NamedTuple):
    end: int  # in ticks
    line: Line


class _Block(NamedTuple):
    first: int  # tick
    rows: Rows


class Windows:
    def __init__(self, monitors: Monitors, reader: FrozenReader, untouched: bool) -> None:
        """An `untouched` monitor has had no rows, so an earlier one may yet set its beginning."""
        self.monitors, self.untouched = monitors, untouched
        self._reader = reader
        self._blocks: list[_Block] = []
        self._closing_before: int | None = None
        per = monitors.settings.per
        self._key = None if per is None else str(reader.attributes.index(per))
        self._keys = set(monitors.monitors) if isinstance(monitors, KeyedMonitors) else set()

    def __len__(self) -> int:
        """The rows that wait."""
        return sum(len(block.rows) for block in self._blocks)

    @property
    def keys(self) -> int:
        return max(len(self._keys), 1)

    @property
    def open(self) -> int:
        """The number of the first open window."""
        return self.monitors.open_window if self._closing_before is None else self._closing_before

    def number(self, tick: int) -> int:
        grid = self.monitors.grid
        return grid.index(grid.time(tick, self._reader.clock))

    def start(self, number: int) -> int:
        """A window's first tick."""
        grid = self.monitors.grid
        units = Fraction(*grid.exact(grid.start(number)))
        return math.ceil(units * self._reader.clock.ticks_per_unit)

    @property
    def last_tick(self) -> int | None:
        """Of the rows that wait."""
        return max((int(block.rows[TICK].to_numpy().max()) for block in self._blocks), default=None)

    def lack_monitor(self, rows: Rows) -> NDArray[np.bool_]:
        """Which rows have a key past the limit. The others' keys are taken as known."""
        if self._key is None:
            return np.zeros(len(rows), bool)
        new = [key for key in rows[self._key].unique(maintain_order=True) if key not in self._keys]
        room = MAX_KEYS - len(self._keys)
        self._keys.update(new[:room])
        return rows[self._key].is_in(new[room:]).to_numpy()

    def add(self, rows: Rows) -> None:
        if not len(rows):
            return
        block = _block(rows)
        if self.untouched and all(block.first < other.first for other in self._blocks):
            earliest = self._reader.stream(rows.filter(rows[TICK] == block.first))
            self.monitors = new_monitors(self.monitors.settings, earliest)
        self._blocks.append(block)
        if len(self._blocks) > _MOST_BLOCKS:
            self._blocks = [_block(self._joined(self._blocks).rechunk())]

    def close_before(self, number: int) -> Callable[[], list[Closed]]:
        """They count as closed at once. So rows can be added while the result judges them."""
        edge = self.start(number)
        self._closing_before, self.untouched = number, False
        due = self._joined([block for block in self._blocks if block.first < edge])
        self._blocks = [block for block in self._blocks if block.first >= edge]
        early = due[TICK] < edge
        if not early.all():
            self._blocks.append(_block(due.filter(~early)))

        def judge() -> list[Closed]:
            stream = self._reader.stream(due.filter(early))
            now = replace(stream, ticks=np.array([edge]), end=None)
            return self._lines(self.monitors.update(stream, whole=now))

        return judge

    def flush(self) -> list[Closed]:
        """Close the open window, which holds all the rows that wait."""
        stream, self._blocks = self._reader.stream(self._joined(self._blocks)), []
        self._closing_before, self.untouched = None, False
        return self._lines(self.monitors.update(stream, last=True))

    def waiting(self) -> Stream:
        return self._reader.stream(self._joined(self._blocks))

    def restore(self, waiting: Stream) -> None:
        factor = self._reader.clock.ticks_per_unit / waiting.clock.ticks_per_unit
        columns = {TICK: pl.Series(waiting.ticks * factor.numerator // factor.denominator)}
        if waiting.weights is not None:
            columns[WEIGHT] = pl.Series(waiting.weights)
        for number, one in enumerate(waiting.attributes):
            cells = one.amounts if isinstance(one, Quantity) else one.values.gather(one.codes)
            columns[str(number)] = pl.Series(cells)
        rows = pl.DataFrame(columns)
        if dict(rows.schema) != self._reader.schema:
            raise ValueError("the waiting rows have other columns")
        if len(rows):
            self.lack_monitor(rows)
            self._blocks.append(_block(rows))

    def _joined(self, blocks: list[_Block]) -> Rows:
        frames = [block.rows for block in blocks]
        return pl.concat(frames) if frames else pl.DataFrame(schema=self._reader.schema)

    def _lines(self, closed: list[WindowRow] | KeyedRows) -> list[Closed]:
        keyed: list[tuple[Line, WindowRow]]
        if isinstance(closed, list):
            keyed = [({}, row) for row in closed]
        else:
            keyed = [({"per": key}, row) for key, rows in closed.items() for row in rows]
            keyed.sort(key=lambda pair: pair[1].number)
        lines = tables.windows([row for _, row in keyed], self._reader.clock).to_dicts()
        ends = {number: self.start(number + 1) for number in {row.number for _, row in keyed}}
        pairs = zip(keyed, lines, strict=True)
        return [Closed(ends[row.number], key | line) for (key, row), line in pairs]


def _block(rows: Rows) -> _Block:
    return _Block(int(rows[TICK].to_numpy().min()), rows)
