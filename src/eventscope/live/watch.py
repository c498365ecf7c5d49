"""The loop of `watch`: read, close windows, save, and only then tell the world."""

import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from operator import call
from threading import Event
from typing import NamedTuple

from eventscope.cubescope.state import Monitors, Scanned, restored_monitors
from eventscope.cubescope.store import Store
from eventscope.errors import SettingsError
from eventscope.events import Events, ReadOptions, Stream
from eventscope.events.saved import Saved, restored_stream
from eventscope.files import write_whole
from eventscope.live.connecting import Position, connect
from eventscope.live.engine import Engine
from eventscope.live.first import Sample
from eventscope.live.intake import Reject
from eventscope.live.outlet import Outlet
from eventscope.live.plan import Plan
from eventscope.live.source import Notify, Source
from eventscope.live.status import Status
from eventscope.live.warning import Warner, guessed_roles, load_model
from eventscope.live.windows import Line
from eventscope.text import counted
from eventscope.workers import Threads

_DELIVERED = "state.delivered"  # holds the serial of the last state whose lines were appended
_MOST_PENDING = 16 << 20  # bytes of lines
# In seconds:
_PROMPT, _BACKLOG, _ROUTINE = 0.25, 0.4, 2.0  # between saves
_PAGE, _REPEAT = 2.0, 600.0  # between pages, and between two notes of one kind


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Audience:
    note: Notify = _ignore
    lines: Callable[[list[Line]], None] = _ignore  # once they are safe on disk
    status: Callable[[Status], None] = _ignore


class _Earlier(NamedTuple):
    """A state that a scan or a program left, which knows nothing of a source."""

    monitors: Monitors
    reading: ReadOptions
    scanned: Scanned | None
    waiting: Stream | None


class Watch:
    def __init__(self, plan: Plan, audience: Audience, threads: int | None = None) -> None:
        self.status = Status()
        self._plan, self._audience, self._store = plan, audience, Store(plan.state)
        self._model = plan.warning and load_model(plan.warning, plan.request.seed, threads)
        self._threads = Threads(threads)
        self._engine: Engine | None = None
        self._earlier: _Earlier | None = None
        self._outlets: dict[str, Outlet] = {}
        self._unsaid: list[Line] = []
        self._noted: dict[str, float] = {}
        self._serial = 0
        self._saved_at, self._saving_takes, self._drawn_at = time.monotonic(), 0.0, -math.inf
        self._page = None
        if plan.report is not None:
            from eventscope.live.page import Page

            self._page = Page()

    def run(self, stop: Event) -> None:
        """Until the source ends, or `stop` is set."""
        plan = self._plan
        with self._store.locked():
            position = self._load()
            roles = self._engine.roles if self._engine else self._reading().as_dict()
            encoding = plan.reading.encoding or roles.get("encoding")
            with closing(connect(plan, position, encoding, self._note)) as source:
                self.status.source = source.name
                if self._engine is not None and position.identity != source.identity:
                    self._note(f"The state was of another source, so {source.name} is all new.")
                    self._engine.change_source(source)
                self._draw(running=True, strict=True)
                engine = self._engine or self._begin(source, stop)
                if engine is not None:
                    self._follow(engine, source, stop)
                    self._finish(engine, source, stop)
                self._draw(running=False)

    def _load(self) -> Position:
        plan, saved = self._plan, None
        position = Position()
        if self._store.exists():
            with self._store.read() as saved:
                monitors, roles = restored_monitors(saved)
                if saved.has("watch"):
                    self._engine = Engine.restored(saved, monitors, roles)
                    self.status.restore(saved.part("watch").part("status"))
                    position = Position.restored(saved.part("watch").part("source"))
                else:
                    known = saved.has("scanned")
                    scanned = Scanned.restored(saved.part("scanned")) if known else None
                    waiting = (
                        restored_stream(saved.part("waiting")) if saved.has("waiting") else None
                    )
                    encoding = plan.reading.encoding or roles["encoding"]
                    reading = replace(plan.reading, **roles | {"encoding": encoding})
                    self._earlier = _Earlier(monitors, reading, scanned, waiting)
            plan.check_settings(monitors.settings, roles, monitors.grid.scale)
        self._outlets = {"out": Outlet(plan.out), "rejects": Outlet(plan.rejects_file)}
        if self._engine is not None and saved is not None:
            self._resume(self._engine, saved.part("watch"))
        return position

    def _resume(self, engine: Engine, saved: Saved) -> None:
        intake = engine.intake
        self._plan.check_period(intake.reader)
        if (lateness := self._plan.lateness_on(intake.reader.clock)) is not None:
            intake.lateness = lateness
        if encoding := self._plan.reading.encoding:
            engine.change_encoding(encoding)
        stored = saved.part("warning") if saved.has("warning") else None
        with self._store.checking():
            roles = dict(stored.typed("roles", dict)) if stored else {}
        self._attach(engine, None, roles)
        with self._store.checking():
            if stored and intake.warner:
                intake.warner.restore(stored)
            self._serial = saved.whole("serial")
            if not self._was_delivered():
                for name, outlet in self._outlets.items():
                    outlet.restore(saved.part(name))
        self._deliver()
        start = intake.reader.clock.written(engine.windows.start(engine.windows.open))
        self._note(f"Going on from {start}, in windows of {self.status.window}.")

    def _reading(self) -> ReadOptions:
        return self._plan.reading if self._earlier is None else self._earlier.reading

    def _begin(self, source: Source, stop: Event) -> Engine | None:
        plan, reading = self._plan, self._reading()
        monitors, _, scanned, waiting = self._earlier or (None, None, None, None)
        knows_window = monitors is not None or plan.request.window is not None
        sample, first = Sample(source, knows_window, reading.attrs is not None), None
        per = plan.request.per if monitors is None else monitors.settings.per
        while first is None:
            if stopped := stop.is_set():
                if source.replays:
                    return None
                sample.gather(source.last_words())
            else:
                sample.gather(source.read())
            if stopped or sample.is_ready:
                first = sample.read(reading, per, final=source.ended and plan.flush)
            if first is None and (stopped or source.ended):
                self._note(f"{source.name} has no events yet.")
                return None
            self.status.reachable = source.reachable
            self._audience.status(self.status)
        engine = Engine.begin(first, plan, source, monitors)
        if scanned is not None:
            engine.skip_rows_of(scanned, first)
        if waiting is not None:
            engine.windows.restore(waiting)
        self._attach(engine, first.events, {})
        clock, settings = first.reader.clock, engine.windows.monitors.settings
        self._note(f"Read as: {first.events.read_as(plan.reading)}")
        self._note(
            f"Windows of {self.status.window} in ticks of {clock.spoken(settings.tick)}, with "
            f"{counted(settings.components, 'component')} and a lateness of "
            f"{clock.spoken(engine.intake.lateness)}."
        )
        engine.take(sample.chunks, source)
        return engine

    def _attach(self, engine: Engine, first: Events | None, roles: dict[str, str]) -> None:
        plan, intake = self._plan, engine.intake
        clock = intake.reader.clock
        intake.reject = self._reject
        self.status.window = clock.spoken(engine.windows.monitors.settings.window)
        if plan.warning and self._model:
            roles = roles | guessed_roles(self._model, plan.reading, first)
            intake.warner = Warner(
                plan.warning,
                self._model,
                roles,
                engine.columns,
                engine.windows,
                intake.reader,
                lambda text: self._note(text, text.partition(":")[0]),
            )

    def _follow(self, engine: Engine, source: Source, stop: Event) -> None:
        def read() -> list[Line]:
            engine.take(source.read(), source)
            return []

        while not stop.is_set():
            if not (engine.is_behind or source.ended):
                read()
            behind, judge = engine.is_behind, engine.step()
            if behind and not (engine.is_behind or source.ended or _is_awaited(engine, source)):
                lines, _ = self._threads.map(call, [judge, read])
            else:
                lines = judge()
            self._emit(lines)
            if source.ended and not behind:
                return
            self._keep_up(engine, source)

    def _finish(self, engine: Engine, source: Source, stop: Event) -> None:
        plan = self._plan
        if stop.is_set() and (chunks := source.last_words()):
            engine.take(chunks, source)
        if plan.flush and (source.ended or plan.follow or not source.replays):
            engine.drain()
            while engine.is_behind:
                self._emit(engine.step()())
                self._keep_up(engine, source)
            self._emit(engine.flush())
        elif source.ended and any(lane.pending.strip() for lane in engine.intake.lanes.values()):
            self._note("The last rows are unfinished or in doubt, and wait for more, or --flush.")
        if engine.changed:
            self._save(engine, source)
        if skipped := engine.intake.skipped:
            self._note(f"Skipped {counted(skipped, 'row')} that the scan had read.")
        self._report(engine, source)

    def _emit(self, lines: list[Line]) -> None:
        self._outlets["out"].add(lines)
        self._unsaid += lines
        self.status.count(lines)

    def _reject(self, rejects: list[Reject]) -> None:
        topic = self._plan.source.startswith("kafka:")
        lines = []
        for reason, detail, lane, row in rejects:
            self.status.rejects[reason] += 1
            where = {"partition": lane} if topic else {}
            lines.append({"reason": reason, "detail": detail, **where, "row": row})
        self._outlets["rejects"].add(lines)
        for reason, detail in {one.reason: one.detail for one in rejects}.items():
            cure = " A longer --lateness would keep such rows." * (reason == "late")
            path = self._plan.rejects_file
            self._note(f"Set aside a row ({reason}: {detail}); {path} has all.{cure}", reason)

    def _keep_up(self, engine: Engine, source: Source) -> None:
        """Saving takes a small share of the time, unless a live window's line waits for it."""
        took = self._saving_takes
        if not self._unsaid:
            interval = max(_ROUTINE, 20 * took)
        elif _is_awaited(engine, source):
            interval = min(_PROMPT, 4 * took)
        else:
            interval = max(_BACKLOG, 8 * took)
        full = sum(map(len, self._outlets.values())) > _MOST_PENDING
        if full or (engine.changed and time.monotonic() >= self._saved_at + interval):
            self._save(engine, source)
        self._report(engine, source)

    def _save(self, engine: Engine, source: Source) -> None:
        began = time.monotonic()
        self._serial += 1
        own = {name: outlet.record() for name, outlet in self._outlets.items()} | {
            "serial": self._serial,
            "source": {"identity": source.identity, **source.position()},
            "status": self.status.record(),
        }
        self._store.write(engine.record(own))
        engine.changed = False
        self._deliver()
        source.saved()
        self._saved_at, self.status.saved_at = time.monotonic(), time.time()
        self._saving_takes = self._saved_at - began
        lines, self._unsaid = self._unsaid, []
        self._audience.lines(lines)
        for note in engine.notes():
            self._note(note, note.partition(":")[0], once=True)

    def _deliver(self) -> None:
        if any(self._outlets.values()):
            for outlet in self._outlets.values():
                outlet.deliver()
            with suppress(OSError):  # Without it, the next run looks in the files themselves.
                (self._plan.state / _DELIVERED).write_text(f"{self._serial}\n")

    def _was_delivered(self) -> bool:
        with suppress(OSError):
            return (self._plan.state / _DELIVERED).read_bytes() == b"%d\n" % self._serial
        return False

    def _report(self, engine: Engine, source: Source) -> None:
        status, intake = self.status, engine.intake
        status.waiting, status.live = len(engine.windows), engine.pace.live
        status.reachable = source.reachable
        if intake.is_anchored and intake.lanes and (wall := intake.wall_tick()) is not None:
            status.behind = intake.reader.clock.units(wall - intake.slack - engine.pace.by_events)
        self._audience.status(status)
        if not self._unsaid and time.monotonic() >= self._drawn_at + _PAGE:
            self._draw(running=True)

    def _draw(self, running: bool, strict: bool = False) -> None:
        """Once the monitor runs, it does not stop for want of a page."""
        if self._page is None or self._plan.report is None:
            return
        self._drawn_at = time.monotonic()
        try:
            write_whole(self._plan.report, self._page.render(self.status, running))
        except SettingsError as error:
            if strict:
                raise
            self._note(str(error), "page")

    def _note(self, text: str, kind: str | None = None, once: bool = False) -> None:
        """A note of some `kind` is not repeated for a while."""
        if kind is not None:
            if time.monotonic() < self._noted.get(kind, -math.inf):
                return
            self._noted[kind] = math.inf if once else time.monotonic() + _REPEAT
        self._audience.note(text)


def _is_awaited(engine: Engine, source: Source) -> bool:
    """Whether someone may be waiting for the next line, as no one is for each of a backlog."""
    return engine.pace.live or all(map(source.caught_up, source.lanes))
