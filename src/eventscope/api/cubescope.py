"""`CubeScope`: what changed, and when, in a finished file or a stream that never ends."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from eventscope.cubescope import Monitor, Request, Scan, Settings, results, tables
from eventscope.cubescope.settings import MAX_VALUES, Method, choose
from eventscope.errors import InputError
from eventscope.events import Events, read
from eventscope.events.clock import Duration, Scale
from eventscope.events.views import Stream
from eventscope.progress import Progress, silent
from eventscope.workers import Threads


class CubeScope:
    """Finds the components, regimes and segments of events with attributes.

    `tick`, `window` and `components` come from the first events where they are not given. `memory`
    is the number of windows that count as recent. Each window builds on the last, so the work
    takes one thread whatever `threads` allows. Further `options` are those of `read`, for batches
    that are frames or paths.
    """

    def __init__(
        self,
        attrs: str | Sequence[str] | None = None,
        tick: Duration | None = None,
        window: Duration | None = None,
        components: int | None = None,
        memory: int | None = None,
        seed: int = 0,
        threads: int | None = None,
        *,
        method: Method = "variational",
        max_values: int = MAX_VALUES,
        **options: Any,
    ) -> None:
        Threads(threads)  # Refuses a bad count, as every other command does.
        self._request = Request(tick, window, components, memory, seed, method, max_values)
        self._options = options if attrs is None else {**options, "attrs": attrs}
        self._monitor: Monitor | None = None

    def scan(self, events: Any, progress: Progress = silent) -> Scan:
        """Run a fresh monitor over all of `events`. What `update` has learned plays no part."""
        return results.scan(self._stream(events), self._request, progress)

    def update(self, batch: Any) -> pl.DataFrame:
        """Learn from any number of rows, and return the windows that they close."""
        stream = self._stream(batch)
        if self._monitor is None:
            self._monitor = Monitor(choose(self._request, stream), stream)
        return tables.windows(self._monitor.update(stream), self._monitor.grid.scale)

    def flush(self) -> pl.DataFrame:
        """Close the open window, and return it."""
        if self._monitor is None:
            return tables.windows([], Scale("date"))
        return tables.windows(self._monitor.flush(), self._monitor.grid.scale)

    def score(self, batch: Any) -> pl.DataFrame:
        """Judge the windows of `batch` without learning from them."""
        monitor = self._started()
        return tables.windows(monitor.score(self._stream(batch)), monitor.grid.scale)

    @property
    def settings(self) -> Settings:
        """The settings in use, which the first `update` fixes."""
        return self._started().settings

    @property
    def notes(self) -> list[str]:
        """The limits that `update` has met, in words."""
        return results.notes(self._monitor) if self._monitor else []

    def _started(self) -> Monitor:
        if self._monitor is None:
            raise InputError("The monitor has seen no events yet. Call update first.")
        return self._monitor

    def _stream(self, source: Any) -> Stream:
        if isinstance(source, Events):
            return (source.replace(**self._options) if self._options else source).stream()
        return read(source, needs=("stream",), **self._options).stream()
