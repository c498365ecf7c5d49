"""A settled monitor with all that is stored beside it: bytes in, lines out."""

import math
from collections.abc import Callable
from typing import Any, Self

from eventscope.cubescope.results import notes
from eventscope.cubescope.state import (
    Monitors,
    Scanned,
    each_monitor,
    monitors_record,
    new_monitors,
)
from eventscope.errors import SettingsError
from eventscope.events.clock import FOREVER
from eventscope.events.frozen import FrozenReader
from eventscope.events.saved import (
    Record,
    Saved,
    clock_record,
    restored_clock,
    restored_stream,
    stream_record,
)
from eventscope.live.first import Beginning
from eventscope.live.intake import Intake
from eventscope.live.lanes import Lane, layout_record, restored_layout
from eventscope.live.pace import Pace
from eventscope.live.plan import Plan
from eventscope.live.source import Chunk, Source
from eventscope.live.windows import Closed, Line, Windows

_MOST_LINES = 500  # of windows in one step, so that a long silence takes little memory
_FORECAST_WINDOWS = 2  # in one step, where forecasts make them slow
_CROWDED = 300_000  # waiting rows, past which lanes that are ahead are not read


class Engine:
    def __init__(self, intake: Intake, roles: dict[str, Any], columns: list[str]) -> None:
        self.intake, self.windows, self.pace = intake, intake.windows, Pace(intake)
        self.roles, self.columns = roles, columns
        intake.guesses_encoding = roles.get("encoding") is None
        self.changed = False  # since it was last saved

    @classmethod
    def begin(
        cls, first: Beginning, plan: Plan, source: Source, earlier: Monitors | None = None
    ) -> Self:
        """An `earlier` monitor is one that a scan or a program left."""
        reader = first.reader
        if earlier is None:
            settings = first.settings(plan.request, endless=not source.ended)
            tick = first.first_tick(settings.window)
            windows = Windows(new_monitors(settings, first.first_event(tick)), reader, True)
        elif earlier.grid.scale.kind != reader.clock.kind:
            raise SettingsError(
                f"The times of {source.name} are {reader.clock.kind}s, unlike those of the state "
                f"in {plan.state}. Check --time, or name a new --state folder."
            )
        else:
            settings, windows = earlier.settings, Windows(earlier, reader, untouched=False)
            tick = windows.start(windows.open)
        lateness = plan.lateness_on(reader.clock)
        lateness = first.lateness(settings.window) if lateness is None else lateness
        intake = Intake(reader, first.layout, windows, lateness, tick)
        intake.is_anchored = earlier is not None or first.is_borne_out
        return cls(intake, first.roles, first.events.columns)

    def skip_rows_of(self, scanned: Scanned, first: Beginning) -> None:
        """If the source reaches back into what a scan read, it is taken to hold the same rows."""
        intake, per_unit = self.intake, self.intake.reader.clock.ticks_per_unit
        tick = first.first_tick(self.windows.monitors.settings.window)
        if tick <= scanned.first * per_unit or tick < intake.first - intake.slack:
            intake.scanned = scanned
        else:
            intake.first = max(intake.first, int(scanned.last * per_unit))

    @property
    def is_behind(self) -> bool:
        """Whether windows are due that have not closed yet."""
        windows = self.windows
        ready = not windows.untouched or len(windows) > 0
        return ready and self.pace.mark >= windows.start(windows.open + 1)

    def take(self, chunks: list[Chunk], source: Source) -> None:
        if chunks:  # `|=` could undo what the judging thread sets.
            self.changed = True
        for chunk in chunks:
            self.intake.receive(chunk, source)
        self.pace.listen(source, {chunk.lane for chunk in chunks})
        for lane in source.lanes:
            self.intake.admit(lane, self.pace.trusted(lane, source))
        if not self.intake.is_anchored:
            return
        self.pace.advance(source)
        ahead = self.windows.start(self.windows.open + 1) + self.intake.slack
        crowded = len(self.windows) > _CROWDED and not self.is_behind
        source.hold([n for n in source.lanes if crowded and self.intake.lane(n).clock >= ahead])

    def step(self) -> Callable[[], list[Line]]:
        """Close some of the windows that are due. `take` may run beside the result, and no more."""
        windows, warner, mark = self.windows, self.intake.warner, self.pace.mark
        most = _FORECAST_WINDOWS if warner else max(_MOST_LINES // windows.keys, 1)
        behind = self.is_behind
        if behind:
            mark = min(mark, windows.start(windows.open + most))
        warnings = warner.advance(mark) if warner else []
        judge = windows.close_before(windows.number(mark)) if behind else list
        by_events = self.pace.by_events if self.pace.live else math.inf

        def lines() -> list[Line]:
            closed: list[Closed] = judge()
            for end, line in closed:
                if end > by_events:
                    line["closed_by"] = "clock"
            return self._in_order(warnings, closed)

        return lines

    def drain(self) -> None:
        """No more rows will come: decide on all, and make every window but the last due."""
        for lane in list(self.intake.lanes):
            self.intake.end_line(lane)
            self.intake.admit(lane, FOREVER, final=True)
        self.changed = True
        if (last := self.windows.last_tick) is not None:
            self.pace.mark = max(self.pace.mark, last)
            for own in self.intake.lanes.values():
                own.clock = max(own.clock, last)
        self.pace.live = False

    def flush(self) -> list[Line]:
        """Once drained and not behind, close the last window."""
        windows, warner = self.windows, self.intake.warner
        if not (len(windows) or any(one.has_open_rows for one in each_monitor(windows.monitors))):
            return []
        warnings = warner.advance(windows.start(windows.open + 1)) if warner else []
        return self._in_order(warnings, windows.flush())

    def notes(self) -> list[str]:
        """Of limits that were met, and of a guess that the user should check."""
        found = [note for one in each_monitor(self.windows.monitors) for note in notes(one)]
        if page := self.intake.layout.code_page:
            found.append(
                f"Rows that are not UTF-8 are read as {page}. "
                "If their values come out misspelt, name the --encoding."
            )
        return found

    def record(self, own: Record) -> Record:
        """`own` is the rest of the section `watch`."""
        intake, reader = self.intake, self.intake.reader
        watch = {
            "columns": self.columns,
            "layout": layout_record(intake.layout),
            "reader": {
                "clock": clock_record(reader.clock),
                "time": list(reader.time),
                "time_format": reader.time_format,
                "serial": reader.serial,
                "count": reader.count,
                "attributes": list(reader.attributes),
                "quantities": list(reader.quantities),
                "decimal_comma": reader.decimal_comma,
                "start": reader.start,
                "end": reader.end,
            },
            "lateness": intake.lateness,
            "first": intake.first,
            "unanchored": not intake.is_anchored,
            "mark": self.pace.mark,
            "live": self.pace.live,
            "untouched": self.windows.untouched,
            "lanes": [{"lane": n, **lane.record()} for n, lane in intake.lanes.items()],
            "scanned": intake.scanned and intake.scanned.record(),
            "warning": intake.warner and intake.warner.record(),
        }
        waiting = stream_record(self.windows.waiting())
        return monitors_record(self.windows.monitors, self.roles) | {
            "waiting": waiting,
            "watch": watch | own,
        }

    @classmethod
    def restored(cls, saved: Saved, monitors: Monitors, roles: dict[str, Any]) -> Self:
        watch = saved.part("watch")
        reader = _restored_reader(watch.part("reader"))
        watch.require(list(reader.attributes) == roles["attrs"], "attributes")
        windows = Windows(monitors, reader, watch.flag("untouched"))
        windows.restore(restored_stream(saved.part("waiting")))
        layout, lateness = restored_layout(watch.part("layout")), watch.number("lateness", 0)
        intake = Intake(reader, layout, windows, lateness, watch.signed("first"))
        intake.lanes = {one.whole("lane"): Lane.restored(one) for one in watch.parts("lanes")}
        intake.is_anchored = not (watch.has("unanchored") and watch.flag("unanchored"))
        if watch.has("scanned"):
            intake.scanned = Scanned.restored(watch.part("scanned"))
        engine = cls(intake, roles, watch.texts("columns"))
        engine.pace = Pace(intake, watch.signed("mark"), watch.flag("live"))
        return engine

    def change_encoding(self, encoding: str) -> None:
        self.roles["encoding"], self.intake.guesses_encoding = encoding, False
        self.intake.layout = self.intake.layout.named(encoding)

    def change_source(self, source: Source) -> None:
        """What the last one left undecided is decided now."""
        intake = self.intake
        for lane in list(intake.lanes):
            intake.end_line(lane)
            intake.admit(lane, FOREVER, final=True)
        intake.first = max(intake.first, self.pace.mark + intake.slack)
        intake.lanes, intake.layout = {}, source.layout or intake.layout

    def _in_order(self, warnings: list[Closed], closed: list[Closed]) -> list[Line]:
        if warnings or closed:
            self.changed = True
        return [line for _, line in sorted([*warnings, *closed], key=lambda one: one.end)]


def _restored_reader(saved: Saved) -> FrozenReader:
    return FrozenReader(
        restored_clock(saved.part("clock")),
        tuple(saved.texts("time")),
        saved.maybe_text("time_format"),
        saved.flag("serial"),
        saved.maybe_text("count"),
        tuple(saved.texts("attributes")),
        tuple(saved.texts("quantities")),
        saved.flag("decimal_comma"),
        saved.maybe_signed("start"),
        saved.maybe_signed("end"),
    )
