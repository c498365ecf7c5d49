"""One monitor for each value of a column, such as a tenant or a host, all on one grid."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.feeding import feed, judged_runs
from eventscope.cubescope.grid import Grid
from eventscope.cubescope.monitor import Monitor
from eventscope.cubescope.placing import WindowRow
from eventscope.cubescope.settings import Settings
from eventscope.errors import LimitError
from eventscope.events.bins import as_category
from eventscope.events.flow import Flow, part_of, rows_by_value
from eventscope.events.saved import Record, Saved
from eventscope.events.views import Stream
from eventscope.progress import Progress, silent
from eventscope.text import quoted
from eventscope.workers import Executor, Threads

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
        # Checked for all keys at once, so that a refusal leaves every monitor as it was.
        self.grid.check_order(stream, self.open_window)
        final = self._checked_final(whole, len(keys))
        nothing, rows = part_of(stream, np.zeros(0, np.intp)), {}
        for done, key in enumerate(keys, 1):
            if key not in self.monitors:
                self.monitors[key] = Monitor(self.settings, parts[key], self.grid)
            rows[key] = self.monitors[key].update(parts.get(key, nothing), last=last, whole=whole)
            progress("Scanning", done, len(keys))
        self.open_window = final + last
        return rows

    def scan(
        self,
        parts: dict[str, Flow],
        whole: Stream,
        executor: Executor,
        progress: Progress,
        last: bool,
    ) -> KeyedRows:
        """As a first `update`, with each key's rows of a finished stream."""
        settings, grid = self.settings, self.grid
        self.open_window = self._checked_final(whole, len(parts)) + last
        if isinstance(executor, Threads):
            return self._scan_here(parts, whole, executor, progress, last)

        def run(part: Flow) -> tuple[Monitor, list[WindowRow]]:
            monitor = Monitor(settings, part.outline, grid)
            return monitor, feed(monitor, part, whole, last=last)

        rows = {}
        for key, found in zip(parts, executor.map(run, parts.values()), strict=True):
            self.monitors[key], rows[key] = found
            progress("Scanning", len(rows), len(parts))
        return rows

    def _scan_here(
        self,
        parts: dict[str, Flow],
        whole: Stream,
        threads: Threads,
        progress: Progress,
        last: bool,
    ) -> KeyedRows:
        """A thread for each stage: with one for each key, the compressors would take turns."""
        for key, part in parts.items():
            self.monitors[key] = Monitor(self.settings, part.outline, self.grid)
        runs = (
            (key, judged)
            for key, part in parts.items()
            for judged in judged_runs(self.monitors[key], part, whole, last=last)
        )
        rows: KeyedRows = {key: [] for key in parts}
        done, total = 0, sum(map(len, parts.values()))
        with closing(threads.ahead(runs)) as ready:
            for key, judged in ready:
                rows[key] += self.monitors[key].placed([judged])
                done += sum(judged.rows)
                progress("Scanning", done, total)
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
            if key in self.monitors and self.monitors[key].compressor.roster.regimes
        }

    def split(self, stream: Stream) -> Iterator[tuple[str, NDArray[np.intp], Stream]]:
        """Each key in order, with its rows of `stream` and their events."""
        (column,) = (as_category(one) for one in stream.attributes if one.name == self.settings.per)
        for key, rows in rows_by_value(column, MAX_KEYS + 1):
            yield key, rows, part_of(stream, rows)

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

    def _checked_final(self, whole: Stream, keys: int) -> int:
        """The last window of a batch that is within the limits."""
        if keys > MAX_KEYS:
            raise LimitError(
                f"--per: {quoted(str(self.settings.per))} has over {MAX_KEYS:,} values, each of "
                "which would get a monitor. Name a coarser column, or make this one an attribute."
            )
        final = self._window_of(whole, -1)
        self.grid.check_count((final + 1 - self.open_window) * keys)
        return final

    def _window_of(self, stream: Stream, row: int) -> int:
        return self.grid.index(self.grid.time(stream.ticks[row], stream.clock))
