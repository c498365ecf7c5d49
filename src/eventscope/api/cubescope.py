"""`CubeScope`: what changed, and when, in a finished file or a stream that never ends."""

import os
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self, Unpack

import polars as pl

from eventscope import notebook
from eventscope.api.estimator import Estimator
from eventscope.arguments import checked
from eventscope.cubescope import KeyedScan, Request, Scan, Settings, results, tables
from eventscope.cubescope.keyed import KeyedRows
from eventscope.cubescope.leaps import FAR, Leaps
from eventscope.cubescope.placing import WindowRow
from eventscope.cubescope.settings import MAX_VALUES, Method, choose
from eventscope.cubescope.state import (
    Monitors,
    Scanned,
    each_monitor,
    monitors_record,
    new_monitors,
    restored_monitors,
)
from eventscope.cubescope.store import Store
from eventscope.errors import NotFittedError, SettingsError
from eventscope.events import Events, ReadOptions, read
from eventscope.events.clock import Duration, Moment, Scale
from eventscope.events.options import NONE, BatchKeywords, nearest
from eventscope.events.saved import restored_stream, stream_record
from eventscope.events.timeline import ZeroCountsError
from eventscope.events.views import Quantity, Stream
from eventscope.progress import Progress, silent
from eventscope.text import counted, quoted
from eventscope.workers import Threads, executor_for

_CLOCK_AND_COUNT = ("time", "tz", "time_unit", "epoch", "time_format", "count", "encoding")
_PERIOD = ("start", "end")
_MOST_NOTES = 20


class CubeScope(Estimator):
    """Finds the components, regimes and incidents of events with attributes.

    `tick`, `window` and `components` come from the first events where they are not given. `memory`
    is the number of windows that count as recent. The first `warm_up` windows, or those up to
    `normal_until`, are not scored; `false_alarms` is the share of ordinary windows that alert; a
    change is normal after `settle` windows; `per` names a column whose values each get a monitor.
    `holidays` is a country or region, such as "US" or "DE-BY". With no `attrs`, only volume counts.

    Each window builds on the last, so `scan` uses at most two `threads` for its windows, and
    `update` one. With a `scheduler`, `scan` reads on a cluster and shares out the keys of `per`.
    Further `options` are those of `read`, for batches that are frames or paths.
    """

    _FITTED = ("settings_",)
    _NOT_FITTED = "The monitor has seen no events yet. Call update first."
    _FURTHER = tuple(field.name for field in fields(ReadOptions) if field.name != "attrs")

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
        warm_up: int | None = None,
        normal_until: Moment | None = None,
        false_alarms: float | None = None,
        settle: int | None = None,
        per: str | None = None,
        holidays: str | None = None,
        method: Method = "variational",
        max_values: int = MAX_VALUES,
        scheduler: str | None = None,
        **options: Unpack[BatchKeywords],
    ) -> None:
        self.attrs = attrs
        self.tick = tick
        self.window = window
        self.components = components
        self.memory = memory
        self.seed = seed
        self.threads = threads
        self.warm_up = warm_up
        self.normal_until = normal_until
        self.false_alarms = false_alarms
        self.settle = settle
        self.per = per
        self.holidays = holidays
        self.method = method
        self.max_values = max_values
        self.scheduler = scheduler
        self.set_params(**dict.fromkeys(self._FURTHER) | options)
        self._forget()

    def _forget(self) -> None:
        self._roles: dict[str, Any] = {}
        self._notes: deque[str] = deque(maxlen=_MOST_NOTES)
        self._monitor: Monitors | None = None
        self._leaps: Leaps | None = None
        self._waiting: list[Stream] = []  # the rows of a loaded `watch`'s open windows

    @checked
    def scan(
        self,
        events: Any,
        progress: Progress = silent,
        *,
        state: str | os.PathLike[str] | None = None,
    ) -> Scan | KeyedScan:
        """Run a fresh monitor over all of `events`. What `update` has learned plays no part.

        It is left in the folder `state`, with its last window open, for `load` or `watch`.
        """
        request = self.request
        executor = executor_for(self.threads, self.scheduler)
        whole = self._events(events, self._options, request.per, self.scheduler)
        flow = whole.flow()
        keep = None if state is None else partial(_keep, Store(state), whole)
        if request.per is None:
            return results.scan(flow, request, progress, whole.rows, keep, self.threads)
        return KeyedScan(choose(request, flow), flow, whole.rows, executor, progress, keep)

    def fit(self, events: Any, y: None = None) -> Self:
        """Start afresh, and `update` with these events. The last window stays open.

        `y` is unused, but a scikit-learn pipeline passes it.
        """
        self._forget()
        self.update(events)
        self._started()
        return self

    def update(self, batch: Any) -> pl.DataFrame:
        """Learn from any number of rows, and return the windows that they close.

        The first batch fixes the columns' roles and the settings. Batches come in order of time.
        """
        with suppress(ZeroCountsError):
            if not _is_empty(batch):
                return self._take(self._admit(batch))
        return self._frame([])

    def _admit(self, batch: Any) -> list[Stream]:
        if self._monitor is None or self._leaps is None:
            request = self.request
            events = self._events(batch, self._options, request.per)
            settings = choose(request, events.stream())
            events, stream = _with_near_strays(events, settings.window)
            self._monitor, self._roles = new_monitors(settings, stream), roles_of(events)
            grid = self._monitor.grid
            reached = grid.index(grid.time(stream.ticks[-1], stream.clock))
            self._leaps = Leaps(grid, self._monitor.first_window, reached)
            parts, notes = [stream], list[str]()
        else:
            # A period that is given has no strays, which would depend on where batches are cut.
            grid = self._monitor.grid
            period = {"start": grid.moment(grid.start(self._monitor.first_window))}
            events = self._events(batch, period | self._options | self._roles, self._per)
            parts, notes = self._leaps.admit(replace(events.stream(), start=None))
        self._notes.extend([*events.notes, *notes])
        return parts

    def flush(self) -> pl.DataFrame:
        """Close the open window, and return it."""
        if self._monitor is None:
            return self._frame([])
        return pl.concat([self._take([]), self._frame(self._monitor.flush())])

    @checked
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the whole state, from which `load` or `watch` goes on."""
        held = self._leaps and self._leaps.held
        own = {
            "waiting": next(map(stream_record, self._waiting), None),
            "held": held and stream_record(held),
            "period": {n: str(self._options[n]) for n in _PERIOD if n in self._options},
            "notes": list(self._notes),
        }
        Store(folder).replace(monitors_record(self._started(), self._roles) | own)

    @classmethod
    @checked
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """The monitor that `save`, `scan -o` or `watch` left in a folder."""
        with Store(folder).read() as saved:
            monitor, roles = restored_monitors(saved)
            given, clock = dict(vars(monitor.settings)), monitor.grid.scale
            if given["normal_until"] is not None:
                given["normal_until"] = clock.moment(clock.ticks(given["normal_until"]))
            del given["attributes"]
            if saved.has("period"):
                given |= {name: saved.part("period").maybe_text(name) for name in _PERIOD}
            loaded = cls(**given, **roles)
            held = restored_stream(saved.part("held")) if saved.has("held") else None
            if saved.has("waiting"):
                loaded._waiting.append(restored_stream(saved.part("waiting")))
            loaded._notes.extend(saved.texts("notes") if saved.has("notes") else [])
        loaded._monitor, loaded._roles = monitor, roles
        loaded._leaps = Leaps(monitor.grid, monitor.first_window, monitor.open_window, held)
        return loaded

    def score(self, batch: Any) -> pl.DataFrame:
        """Judge the windows of `batch` without learning from them."""
        monitor = self._started()
        with suppress(ZeroCountsError):
            if not _is_empty(batch):
                events = self._events(batch, self._options | self._roles, self._per)
                return self._frame(monitor.score(events.stream()))
        return self._frame([])

    @property
    def settings_(self) -> Settings:
        """The settings in use, which the first `update` fixes."""
        return self._started().settings

    @property
    def request(self) -> Request:
        """The parameters, checked."""
        self._check_params()
        Threads(self.threads)  # Refuses a bad count, as every other command does.
        return Request(**{field.name: getattr(self, field.name) for field in fields(Request)})

    @property
    def notes(self) -> list[str]:
        """What `update` has lately set aside or assumed, and the limits that it has met."""
        monitors = each_monitor(self._monitor) if self._monitor else []
        limits = [note for monitor in monitors for note in results.notes(monitor)]
        return list(dict.fromkeys([*self._notes, *limits]))

    def _repr_html_(self) -> str:
        if self._monitor is None:
            return notebook.card(repr(self), notebook.lines([self._NOT_FITTED]))
        grid, settings = self._monitor.grid, self.settings_
        closed = counted(self._monitor.open_window - self._monitor.first_window, "window")
        names = ", ".join(map(quoted, settings.attributes))
        mix = f"{names} in {counted(settings.components, 'component')}" if names else "the volume"
        facts = (
            f"It has closed {closed} of {grid.scale.spoken(settings.window)}, and follows {mix}."
        )
        return notebook.card(repr(self), notebook.lines([facts, *self.notes]))

    @property
    def _options(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("attrs", *self._FURTHER)}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def _per(self) -> str | None:
        return self._monitor.settings.per if self._monitor else self.per

    def _take(self, parts: list[Stream]) -> pl.DataFrame:
        parts, self._waiting = [*self._waiting, *parts], []
        closed = [self._frame(self._started().update(part)) for part in parts]
        return pl.concat(closed) if closed else self._frame([])

    def _started(self) -> Monitors:
        if self._monitor is None:
            raise NotFittedError(self._NOT_FITTED)
        return self._monitor

    def _frame(self, rows: list[WindowRow] | KeyedRows) -> pl.DataFrame:
        scale = self._monitor.grid.scale if self._monitor else Scale("date")
        if self._per is None and isinstance(rows, list):
            return tables.windows(rows, scale)
        closed = {key: own for key, own in rows.items() if own} if isinstance(rows, dict) else {}
        frames = {key: tables.windows(own, scale) for key, own in (closed or {"": []}).items()}
        return tables.stacked(frames).sort("start", maintain_order=True)

    def _events(
        self, source: Any, options: dict[str, Any], per: str | None, scheduler: str | None = None
    ) -> Events:
        if not isinstance(source, Events):
            events = read(source, needs=("stream",), scheduler=scheduler, **options)
        else:
            events = source.replace(needs=("stream",), **options) if options else source
        return events if per is None else with_key(events, per)


def _keep(store: Store, events: Events, monitors: Monitors) -> None:
    scanned = Scanned.of(events.flow()).record()
    store.replace(monitors_record(monitors, roles_of(events)) | {"scanned": scanned})


def with_key(events: Events, per: str) -> Events:
    """The column `per` travels as one more attribute, a category whatever it holds."""
    if per not in events.columns:
        raise SettingsError(
            f"--per: {events.source} has no column {quoted(per)}. {nearest(per, events.columns)}"
        )
    roles = roles_of(events)
    if per in roles["categories"]:
        return events
    return events.replace(
        needs=("stream",),
        attrs=list(dict.fromkeys([*roles["attrs"], per])),
        quantities=[name for name in roles["quantities"] if name != per],
        categories=[*roles["categories"], per],
    )


def _with_near_strays(events: Events, window: float) -> tuple[Events, Stream]:
    """A first batch may begin or end in a quiet spell, so only rows wildly far off are strays."""
    stream, clock = events.stream(), events.clock
    if stream.start is not None or stream.end is not None or not events.notes:
        return events, stream
    if not (reach := min(clock.ticks(FAR * window), 100 * (events.end - events.start))):
        return events, stream
    start, end = clock.moment(events.start - reach), clock.moment(events.end + reach)
    wider = events.replace(needs=("stream",), start=start, end=end, **roles_of(events))
    if len(wider) == len(events):
        return events, stream
    return wider, replace(wider.stream(), start=None, end=None)


def _is_empty(batch: Any) -> bool:
    if isinstance(batch, pl.LazyFrame):
        batch = batch.head(1).collect()
    return bool(getattr(batch, "shape", ())[:1] == (0,))


def roles_of(events: Events) -> dict[str, Any]:
    """The options that read later batches as this one was read, with nothing left to a guess."""
    attributes = events.flow().outline.attributes
    return {name: getattr(events.options, name) for name in _CLOCK_AND_COUNT} | {
        "count": events.options.count or (None if attributes else NONE),
        "attrs": [attribute.name for attribute in attributes],
        "quantities": [each.name for each in attributes if isinstance(each, Quantity)],
        "categories": [each.name for each in attributes if not isinstance(each, Quantity)],
    }
