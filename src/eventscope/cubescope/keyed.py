"""One monitor for each value of a column, such as a tenant or a host, all on one grid."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.bins import as_category
from eventscope.cubescope.grid import Grid
from eventscope.cubescope.monitor import Monitor, WindowRow
from eventscope.cubescope.saved import Record, Saved
from eventscope.cubescope.settings import Settings
from eventscope.errors import LimitError
from eventscope.events.views import Category, Quantity, Stream
from eventscope.progress import Progress, silent
from eventscope.text import quoted

MAX_KEYS = 1000

KeyedRows = dict[str, list[WindowRow]]


class KeyedMonitors:
    """A key's windows run from its first event for as long as any key's do, so silence shows."""

    def __init__(self, settings: Settings, first: Stream) -> None:
        self.settings = settings
        self.grid = Grid(first, settings.tick, settings.window)
        self.first_window = self.open_window = self._window_of(first, 0)
        self.monitors: dict[str, Monitor] = {}

    def update(
        self,
        stream: Stream,
        progress: Progress = silent,
        *,
        last: bool = False,
        whole: Stream | None = None,
    ) -> KeyedRows:
        """As `Monitor.update`, for each key."""
        whole = whole or stream
        if not len(whole.ticks):
            return self.flush() if last else {}
        parts = {key: part for key, _, part in self.split(stream)}
        keys = sorted(parts.keys() | self.monitors.keys())
        if len(keys) > MAX_KEYS:
            raise LimitError(
                f"--per: {quoted(str(self.settings.per))} has over {MAX_KEYS:,} values, each of "
                "which would get a monitor. Name a coarser column, or make this one an attribute."
            )
        # Checked for all keys at once, so that a refusal leaves every monitor as it was.
        self.grid.check_order(stream, self.open_window)
        final = self._window_of(whole, -1)
        self.grid.check_count((final + 1 - self.open_window) * len(keys))
        nothing, rows = part_of(stream, np.zeros(0, np.intp)), {}
        for done, key in enumerate(keys, 1):
            if key not in self.monitors:
                self.monitors[key] = Monitor(self.settings, parts[key], self.grid)
            rows[key] = self.monitors[key].update(parts.get(key, nothing), last=last, whole=whole)
            progress("Scanning", done, len(keys))
        self.open_window = final + last
        return rows

    def flush(self) -> KeyedRows:
        rows = {key: self.monitors[key].flush() for key in sorted(self.monitors)}
        self.open_window += any(rows.values())
        return rows

    def score(self, stream: Stream) -> KeyedRows:
        """A key that has not closed a window yet has nothing to be judged by, and gets no rows."""
        return {
            key: self.monitors[key].score(part)
            for key, _, part in self.split(stream)
            if key in self.monitors and self.monitors[key].compressor.regimes
        }

    def split(self, stream: Stream) -> Iterator[tuple[str, NDArray[np.intp], Stream]]:
        """Each key in order, with its rows of `stream` and their events."""
        (column,) = (as_category(one) for one in stream.attributes if one.name == self.settings.per)
        order = column.codes.argsort(kind="stable")
        codes, firsts = np.unique(column.codes[order], return_index=True)
        groups = dict(zip(column.values.gather(codes), np.split(order, firsts[1:]), strict=False))
        for key in sorted(groups)[: MAX_KEYS + 1]:
            yield key, groups[key], part_of(stream, groups[key])

    def record(self) -> Record:
        return {
            "first_window": self.first_window,
            "open_window": self.open_window,
            "keys": [{"key": key, **monitor.record()} for key, monitor in self.monitors.items()],
        }

    def restore(self, saved: Saved, first: Stream) -> None:
        """`first` is any event of the stream's kind."""
        self.first_window = saved.signed("first_window")
        self.open_window = saved.whole("open_window", self.first_window)
        for one in saved.parts("keys"):
            monitor = self.monitors[one.text("key")] = Monitor(self.settings, first, self.grid)
            monitor.restore(one)
            one.require(monitor.open_window == self.open_window, "open_window")

    def _window_of(self, stream: Stream, row: int) -> int:
        return self.grid.index(self.grid.time(stream.ticks[row], stream.clock))


def part_of(stream: Stream, rows: NDArray[np.intp]) -> Stream:
    def cut(attribute: Category | Quantity) -> Category | Quantity:
        if isinstance(attribute, Quantity):
            return Quantity(attribute.name, attribute.amounts[rows])
        used, codes = np.unique(attribute.codes[rows], return_inverse=True)
        return Category(attribute.name, codes.astype(np.uint32), attribute.values.gather(used))

    weights = None if stream.weights is None else stream.weights[rows]
    attributes = list(map(cut, stream.attributes))
    return replace(stream, ticks=stream.ticks[rows], attributes=attributes, weights=weights)
