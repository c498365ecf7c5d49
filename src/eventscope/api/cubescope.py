"""`CubeScope`: what changed, and when, in a finished file or a stream that never ends."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from eventscope.cubescope import Monitor, Request, Scan, Settings, results, tables
from eventscope.cubescope.monitor import WindowRow
from eventscope.cubescope.settings import MAX_VALUES, Method, choose
from eventscope.errors import InputError
from eventscope.events import Events, read
from eventscope.events.clock import Duration, Scale
from eventscope.events.views import Quantity
from eventscope.progress import Progress, silent
from eventscope.workers import Threads

_CLOCK_AND_COUNT = ("time", "tz", "time_unit", "epoch", "time_format", "count", "encoding")
_MOST_NOTES = 20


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
        given = options | {"attrs": attrs}
        self._options = {name: value for name, value in given.items() if value is not None}
        self._roles: dict[str, Any] = {}
        self._notes: deque[str] = deque(maxlen=_MOST_NOTES)
        self._monitor: Monitor | None = None

    def scan(self, events: Any, progress: Progress = silent) -> Scan:
        """Run a fresh monitor over all of `events`. What `update` has learned plays no part."""
        return results.scan(self._events(events, self._options).stream(), self._request, progress)

    def update(self, batch: Any) -> pl.DataFrame:
        """Learn from any number of rows, and return the windows that they close.

        The first batch fixes the columns' roles and the settings. Batches come in order of time.
        """
        if _is_empty(batch):
            return self._frame([])
        if self._monitor is None:
            events = self._events(batch, self._options)
            stream = events.stream()
            self._monitor = Monitor(choose(self._request, stream), stream)
            self._roles = _roles(events)
        else:
            # A period that is given has no strays, which would depend on where batches are cut.
            grid = self._monitor.grid
            period = {"start": grid.moment(grid.start(self._monitor.first_window))}
            events = self._events(batch, period | self._options | self._roles)
            stream = replace(events.stream(), start=None)
        self._notes.extend(events.notes)
        return self._frame(self._monitor.update(stream))

    def flush(self) -> pl.DataFrame:
        """Close the open window, and return it."""
        return self._frame(self._monitor.flush() if self._monitor else [])

    def score(self, batch: Any) -> pl.DataFrame:
        """Judge the windows of `batch` without learning from them."""
        monitor = self._started()
        if _is_empty(batch):
            return self._frame([])
        return self._frame(monitor.score(self._events(batch, self._options | self._roles).stream()))

    @property
    def settings(self) -> Settings:
        """The settings in use, which the first `update` fixes."""
        return self._started().settings

    @property
    def notes(self) -> list[str]:
        """What `update` has lately set aside or assumed, and the limits that it has met."""
        limits = results.notes(self._monitor) if self._monitor else []
        return [*dict.fromkeys(self._notes), *limits]

    def _started(self) -> Monitor:
        if self._monitor is None:
            raise InputError("The monitor has seen no events yet. Call update first.")
        return self._monitor

    def _frame(self, rows: list[WindowRow]) -> pl.DataFrame:
        return tables.windows(rows, self._monitor.grid.scale if self._monitor else Scale("date"))

    @staticmethod
    def _events(source: Any, options: dict[str, Any]) -> Events:
        if not isinstance(source, Events):
            return read(source, needs=("stream",), **options)
        return source.replace(needs=("stream",), **options) if options else source


def _is_empty(batch: Any) -> bool:
    return bool(getattr(batch, "shape", (1,))[0] == 0)


def _roles(events: Events) -> dict[str, Any]:
    """The options that read later batches as this one was read, with nothing left to a guess."""
    attributes = events.stream().attributes
    return {name: getattr(events.options, name) for name in _CLOCK_AND_COUNT} | {
        "attrs": [attribute.name for attribute in attributes],
        "quantities": [each.name for each in attributes if isinstance(each, Quantity)],
        "categories": [each.name for each in attributes if not isinstance(each, Quantity)],
    }
