"""From a source's bytes to the rows that count, and to rejects with their reasons."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.cubescope.grid import MAX_WINDOWS
from eventscope.cubescope.keyed import MAX_KEYS
from eventscope.cubescope.leaps import FAR
from eventscope.cubescope.state import Scanned
from eventscope.events.blocks import Layout
from eventscope.events.clock import DAY, FOREVER
from eventscope.events.frozen import ROW, TICK, FrozenReader, Rows
from eventscope.events.limits import MAX_LINE
from eventscope.live.gate import CONFIRMING, Reach, ceiling, first_tick, may_be_unset, pass_rows
from eventscope.live.lanes import Lane, next_layout
from eventscope.live.source import BLOCK, Chunk, Source
from eventscope.live.warning import Warner
from eventscope.live.windows import Windows

KINDS = ("late", "malformed", "wild", "outside", "limit")

_STRAY = 50  # windows
_SHOWN = 10_000  # bytes of a rejected row
_LATE = ("late", "its window had closed")
_AHEAD, _BEHIND = ("wild", "far ahead of the rows around it"), ("wild", "far behind the stream")
_NO_MONITOR = ("limit", f"--per has monitors for {MAX_KEYS:,} other values")


class Reject(NamedTuple):
    reason: str  # one of `KINDS`
    detail: str
    lane: int
    row: str


class Intake:
    def __init__(
        self, reader: FrozenReader, layout: Layout, windows: Windows, lateness: float, first: int
    ) -> None:
        """`lateness` is in the clock's units. Each lane's clock starts at the tick `first`."""
        self.reader, self.layout, self.windows, self.first = reader, layout, windows, first
        self.lateness = lateness
        self.is_anchored = True  # whether rows have borne out `first`; until then they all wait
        self.guesses_encoding = True
        self.lanes: dict[int, Lane] = {}
        self.warner: Warner | None = None
        self.scanned: Scanned | None = None  # whose rows the source may hold again
        self.reject: Callable[[list[Reject]], None] = lambda rejects: None
        self.skipped = 0  # of its rows, in this run

    @property
    def slack(self) -> int:
        """The lateness in ticks."""
        return min(self.reader.clock.ticks(self.lateness), FOREVER // 4)

    @property
    def window(self) -> int:
        return max(self.reader.clock.ticks(self.windows.monitors.settings.window), 1)

    def wall_tick(self) -> int | None:
        clock = self.reader.clock
        return clock.ticks(time.time()) if clock.kind == "date" else None

    def lane(self, number: int) -> Lane:
        if number not in self.lanes:
            self.lanes[number] = Lane(self.first)
        return self.lanes[number]

    def receive(self, chunk: Chunk, source: Source) -> None:
        lane = self.lane(chunk.lane)
        if chunk.opens:
            self.end_line(chunk.lane, cut=not source.replays)
            lane.opening = b""
        if lane.opening is None:
            lane.pending += chunk.data
            return
        lane.opening = head = lane.opening + chunk.data
        if b"\n" in head.lstrip() or len(head) > MAX_LINE:
            layout, body = next_layout(head, self.layout, self.reader, source.encoding)
            if layout != self.layout:
                self.admit(chunk.lane, FOREVER, final=True)
            lane.pending += head[body:]
            self.layout, lane.opening = layout, None

    def end_line(self, number: int, cut: bool = False) -> None:
        """No more of the last line will come. If it was `cut`, it is no row."""
        lane = self.lane(number)
        lane.pending, lane.opening = lane.pending + (lane.opening or b""), None
        whole, newline, rest = lane.pending.rpartition(b"\n")
        if rest and cut:
            self.reject([Reject("malformed", "cut short", number, self._text(rest))])
        lane.pending = whole + newline + (rest + b"\n") * bool(rest and not cut)

    def admit(self, number: int, trusted: int, final: bool = False) -> None:
        """Decide on the lane's whole rows. A leap to no later than `trusted` need not wait."""
        lane = self.lane(number)
        data = lane.pending
        final = final or len(data) - data.rfind(b"\n") > MAX_LINE
        if not (b"\n" in data or (final and data)):
            return
        if self.guesses_encoding:
            self.layout = self.layout.guessing(data)
        if not (self.is_anchored or self._anchor(final)):
            return
        extras = self.warner.columns if self.warner else []
        cells = self.layout.cells(data, list(dict.fromkeys(self.reader.columns + extras)), final)
        rows, faults = self.reader.read(cells)
        ticks, numbers = rows[TICK].to_numpy(), rows[ROW].to_numpy()
        floor = -FOREVER if self.windows.untouched else self.windows.start(self.windows.open)
        reach = self._reach(trusted)
        clocks, wild, lane.clock = pass_rows(ticks, max(lane.clock, floor), reach, final)
        used = numbers[len(clocks)] if len(clocks) < len(rows) else len(cells.bounds) - 1
        lane.pending = data[cells.bounds[used] :]
        rows = rows.head(len(clocks))

        kept, verdicts = self._sift(rows, clocks, wild, floor, reach.far)
        verdicts |= {row: _fault(why) for row, why in faults.items() if row < used}
        texts = {row: data[cells.bounds[row] : cells.bounds[row + 1]] for row in sorted(verdicts)}
        self.reject([Reject(*verdicts[row], number, self._text(texts[row])) for row in texts])

        rows = rows if kept.all() else rows.filter(pl.Series(kept))
        self.windows.add(rows.drop(ROW))
        if self.warner is not None and len(rows):
            own = cells.frame[cells.rows.searchsorted(rows[ROW].to_numpy())]
            known = np.maximum(rows[TICK].to_numpy(), clocks[kept] - self.slack)
            self.warner.add(own, rows, known)

    def _anchor(self, final: bool) -> bool:
        """A stream that began at a wild row would take all its sound ones for wild."""
        reader, windows, wall = self.reader, self.windows, self.wall_tick()
        blocks = (
            self.layout.cells(own.pending, reader.columns, final) for own in self.lanes.values()
        )
        ticks = np.concatenate([reader.read(cells)[0][TICK].to_numpy() for cells in blocks])
        if len(ticks):
            reach = self._reach(FOREVER)
            self.first = first_tick(ticks, reach.far, reader.clock)
            last = int(ticks[ticks - self.first <= reach.far].max())
            is_now = wall is not None and abs(wall - last) <= reader.clock.ticks(DAY)
            is_due = windows.number(last) > windows.number(self.first)
            is_full = any(len(own.pending) > BLOCK for own in self.lanes.values())  # of junk
            is_sure = (is_due or len(ticks) >= CONFIRMING) and not may_be_unset(ticks, reader.clock)
            if not (final or is_now or is_full or is_sure):
                return False
            for lane in self.lanes.values():
                lane.clock = self.first
            self.is_anchored = True
        return True

    def _sift(
        self, rows: Rows, clocks: NDArray[np.int64], wild: NDArray[np.bool_], floor: int, far: int
    ) -> tuple[NDArray[np.bool_], dict[int, tuple[str, str]]]:
        """Which rows count, and the reason and detail of each reject, by its number."""
        ticks, numbers = rows[TICK].to_numpy(), rows[ROW].to_numpy()
        seen = self._already_scanned(ticks, clocks)
        self.skipped += int(seen.sum())
        late = self._late(ticks, clocks - self.slack, floor) & ~seen
        kept = ~(seen | late | wild)
        orphans = np.zeros(len(rows), bool)
        orphans[kept] = self.windows.lack_monitor(rows.filter(pl.Series(kept)))
        behind = late & (clocks - ticks > far)
        verdicts = {_LATE: late, _BEHIND: behind, _AHEAD: wild, _NO_MONITOR: orphans}
        return kept & ~orphans, {
            row: verdict for verdict, flags in verdicts.items() for row in numbers[flags].tolist()
        }

    def _reach(self, trusted: int) -> Reach:
        leaps = (self.slack + windows * self.window for windows in (1, _STRAY, FAR, MAX_WINDOWS))
        near, stray, far, most = (min(leap, FOREVER) for leap in leaps)
        return Reach(near, stray, far, most, ceiling(self.reader.clock), trusted)

    def _late(
        self, ticks: NDArray[np.int64], marks: NDArray[np.int64], floor: int
    ) -> NDArray[np.bool_]:
        """A row is late if its own lane has closed its window, whatever other lanes have done."""
        late = ticks < floor
        suspects = np.flatnonzero((ticks < marks) & ~late)
        at, windows = 0, self.windows
        while at < len(suspects):  # The marks only rise, so each window's rows are a run.
            number = windows.number(int(marks[suspects[at]]))
            end = at + int(
                marks[suspects[at:]].searchsorted(min(windows.start(number + 1), FOREVER))
            )
            late[suspects[at:end]] = ticks[suspects[at:end]] < windows.start(number)
            at = max(end, at + 1)
        return late

    def _already_scanned(
        self, ticks: NDArray[np.int64], clocks: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        if self.scanned is None:
            return np.zeros(len(ticks), bool)
        last = math.floor(self.scanned.last * self.reader.clock.ticks_per_unit)
        seen = (ticks < last) & (clocks <= last)
        ties = np.flatnonzero(ticks == last)[: self.scanned.ties]
        seen[ties] = True
        self.scanned = self.scanned._replace(ties=self.scanned.ties - len(ties))
        return seen

    def _text(self, row: bytes) -> str:
        return self.layout.text(row[:_SHOWN].rstrip(b"\r\n"), "backslashreplace")


def _fault(why: str) -> tuple[str, str]:
    return "outside" if why.endswith(("--start", "--end")) else "malformed", why
