"""The monitor: batches of events in, closed windows out. `scan` is a monitor over a whole file.

It works on runs of windows, in two stages. The first has the vocabulary and the sentinel, and is
mostly kernels. The second has the compressor. As they share nothing that changes, one thread may
judge the next run while another places this one.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.batch import Batch, Piece, piece_record, restored_piece
from eventscope.cubescope.compressor import Compressor
from eventscope.cubescope.grid import Grid
from eventscope.cubescope.migration import migrate
from eventscope.cubescope.placing import Judged, WindowRow, place
from eventscope.cubescope.sentinel import Run, Sentinel
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.sheet import new_sheet
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.errors import InputError
from eventscope.events.saved import Record, Saved
from eventscope.events.views import Quantity, Stream
from eventscope.progress import Progress, silent
from eventscope.text import quoted

_KEPT_CHANGES = 1000  # of regime, from one batch to the next
_FIRST_RUN, _LONGEST_RUN = 32, 1024  # windows
_RUN_CODES = 2**18  # A run of more would outgrow the processor's cache.


class _Stretch(NamedTuple):
    """Windows in a row, and where a batch's rows fall in them."""

    first: int
    edges: list[int]  # in grains
    bounds: NDArray[np.int64]  # these two as `Rows` has them
    ticks: NDArray[np.int64]


class Monitor:
    """A window's row depends only on the events up to its end, and on the settings."""

    def __init__(self, settings: Settings, first: Stream, grid: Grid | None = None) -> None:
        """`first`, which has events, fixes the clock and the windows' edges. It is not consumed."""
        self.settings = settings
        self.grid = grid or Grid(first, settings.tick, settings.window)
        self.vocabulary = Vocabulary(len(settings.attributes), self.grid.slots, settings.max_values)
        self.compressor = Compressor(settings, self.vocabulary)
        self._fixed = False  # whether `normal_until` has passed
        self._kinds = _kinds(first)
        self._is_quantity = [self._kinds[name] == "quantity" for name in settings.attributes]
        self.sentinel = Sentinel(settings, self.grid, self._is_quantity)
        began = self.grid.time(first.ticks[0], first.clock)
        self.first_window = self.open_window = self.grid.index(began)
        self._began = began if first.start is None else self.grid.time(first.start, first.clock)
        self._ended = began
        self._pieces: list[Piece] = []  # the open window's events
        self._waiting = False  # whether time has reached the open window

    def update(
        self,
        stream: Stream,
        progress: Progress = silent,
        *,
        last: bool = False,
        whole: Stream | None = None,
    ) -> list[WindowRow]:
        """Take events, and return the windows that they close; with `last`, the open one too.

        Where `stream` is one key's part of a batch, the `whole` batch says how far time has come.
        """
        whole = whole or stream
        if not len(whole.ticks):
            return self.flush() if last else []
        self.compressor.roster.trim(_KEPT_CHANGES)
        return self.placed(self.judged(stream, whole, last), len(stream.ticks), progress)

    def judged(self, stream: Stream, whole: Stream, last: bool) -> Iterator[Judged]:
        """The first stage of `update`."""
        _, final = self._span(whole)
        self.grid.check_order(stream, self.open_window)
        self.grid.check_count(final + 1 - self.open_window)
        batch, end = Batch.of(stream, self.settings.attributes, self.grid.slots), final + last
        if stream.start is None and len(stream.ticks):
            self._began = min(self._began, self.grid.time(stream.ticks[0], stream.clock))
        self._ended = max(self._ended, self._end_of(whole))
        if self._pieces and self.open_window < end:
            self._hold(batch, stream)
            yield self._close_held(at_end=self.open_window == final)
        length = _FIRST_RUN
        while (first := self.open_window) < end:
            stretch = self._stretch(stream, first, min(first + length, end))
            yield self._close(batch, stretch, at_end=first + len(stretch.edges) - 2 == final)
            # Evictions cut a run short, and what was prepared beyond that is wasted.
            length = min(2 * (self.open_window - first), _LONGEST_RUN)
        if self.open_window == final:
            self._waiting = True
            self._hold(batch, stream)

    def placed(
        self, runs: Iterable[Judged], rows: int = 0, progress: Progress = silent
    ) -> list[WindowRow]:
        """The second stage, for runs that come from so many `rows` of input."""
        found, done = [], 0
        for judged in runs:
            found += place(self.compressor, judged)
            done += sum(judged.rows)
            progress("Scanning", min(done, rows), rows)
        return found

    def flush(self) -> list[WindowRow]:
        """Close the open window, if time has reached it. No more events can join it."""
        return place(self.compressor, self._close_held(at_end=True)) if self._waiting else []

    def score(self, stream: Stream) -> list[WindowRow]:
        """Judge each window of `stream`, on its own, by the regimes as they stand."""
        if not self.compressor.roster.regimes:
            raise InputError(
                "No window has closed yet, so nothing is normal. Call update or flush first."
            )
        if not len(stream.ticks):
            return []
        first, final = self._span(stream)
        self.grid.check_count(final + 1 - first)
        batch = Batch.of(stream, self.settings.attributes, self.grid.slots)
        began = self.grid.time(
            stream.ticks[0] if stream.start is None else stream.start, stream.clock
        )
        rows: list[WindowRow] = []
        while (start := first + len(rows)) <= final:
            stretch = self._stretch(stream, start, min(start + _LONGEST_RUN, final + 1))
            judged = self._judge(batch, stretch, began, self._end_of(stream), closes=False)
            rows += place(self.compressor, judged, rows[-1].regime if rows else None)
        return rows

    @property
    def has_open_rows(self) -> bool:
        return bool(self._pieces)

    def record(self) -> Record:
        return {
            "first_window": self.first_window,
            "open_window": self.open_window,
            "began": self.grid.exact(self._began),
            "ended": self.grid.exact(self._ended),
            "reached": self._waiting,
            "normal_is_fixed": self._fixed,
            "open_rows": piece_record(self._pieces) if self._pieces else None,
            "vocabulary": self.vocabulary.record(),
            "compressor": self.compressor.record(),
            "sentinel": self.sentinel.record(),
        }

    def restore(self, saved: Saved) -> None:
        """Into a monitor that has taken no events."""
        self.first_window = saved.signed("first_window")
        self.open_window = saved.whole("open_window", self.first_window)
        self._began, self._ended = (self.grid.grains(saved.fraction(n)) for n in ("began", "ended"))
        self._waiting, self._fixed = saved.flag("reached"), saved.flag("normal_is_fixed")
        if saved.has("open_rows"):
            self._pieces = [
                restored_piece(saved.part("open_rows"), self._is_quantity, self.grid.slots)
            ]
        self.vocabulary.restore(saved.part("vocabulary"))
        self.compressor.restore(saved.part("compressor"))
        self.sentinel.restore(own := saved.part("sentinel"))
        if not own.has("detector"):
            migrate(self.sentinel, own, self.vocabulary, self.grid, self.open_window)

    def _span(self, stream: Stream) -> tuple[int, int]:
        """The first and last window of a batch, once it is known to be of the same stream."""
        kinds = _kinds(stream)
        for name in self.settings.attributes:
            if kinds.get(name) != self._kinds[name]:
                raise InputError(
                    f"This batch lacks the {self._kinds[name]} {quoted(name)}, which the first "
                    "one had. Give every batch the same columns."
                )
        if stream.clock.kind != self.grid.scale.kind:
            raise InputError(
                f"This batch's times are {stream.clock.kind}s, but the first one's were "
                f"{self.grid.scale.kind}s. Give every batch the same kind of time."
            )
        first, last = (self.grid.time(tick, stream.clock) for tick in stream.ticks[[0, -1]])
        return self.grid.index(first), self.grid.index(last)

    def _end_of(self, stream: Stream) -> int:
        return self.grid.time(stream.ticks[-1] if stream.end is None else stream.end, stream.clock)

    def _stretch(self, stream: Stream, first: int, end: int) -> _Stretch:
        """The windows from `first` towards `end` that make a run of a handy size."""
        grid, ticks, clock = self.grid, stream.ticks, stream.clock
        edges = [grid.start(number) for number in range(first, end + 1)]
        bounds = ticks.searchsorted(grid.first_ticks(edges, clock))
        rows = np.diff(bounds)
        codes = rows * (len(self.settings.attributes) + 1) + (rows > 0) * grid.slots
        size = max(int(codes.cumsum().searchsorted(_RUN_CODES)), 1)
        filled = np.flatnonzero(rows[:size]).tolist()
        inner = grid.edges([edges[at] for at in filled], [edges[at + 1] for at in filled], clock)
        return _Stretch(first, edges[: size + 1], bounds[: size + 1], ticks.searchsorted(inner))

    def _hold(self, batch: Batch, stream: Stream) -> None:
        """Keep the batch's rows that are in the open window."""
        if len(stream.ticks):
            ticks = self._stretch(stream, self.open_window, self.open_window + 1).ticks
            self._pieces += map(batch.piece, ticks)

    def _close_held(self, at_end: bool) -> Judged:
        grid, number = self.grid, self.open_window
        batch, ticks = Batch.joined(self._pieces, len(self.settings.attributes), grid.slots)
        edges, lines = [grid.start(number), grid.start(number + 1)], ticks[None][: ticks[-1]]
        self._pieces = []
        return self._close(batch, _Stretch(number, edges, ticks[[0, -1]], lines), at_end)

    def _close(self, batch: Batch, stretch: _Stretch, at_end: bool) -> Judged:
        """Judge the first windows of a stretch. It is `at_end` if it reaches as far as time has."""
        ended, fixes_normal = self._ended if at_end else stretch.edges[-1], False
        if self.settings.normal_until is not None and not self._fixed:
            if cold := self._cold(stretch, closes=True):
                stretch = stretch._replace(bounds=stretch.bounds[: cold + 1])
            else:
                self._fixed = fixes_normal = True
        judged = self._judge(batch, stretch, self._began, ended, closes=True)
        self.open_window, self._waiting = stretch.first + len(judged.rows), False
        return judged._replace(fixes_normal=fixes_normal)

    def _cold(self, stretch: _Stretch, closes: bool) -> int:
        """How many of its windows are in the warm-up.

        A key that began after `normal_until` has a warm-up of its own.
        """
        until, grid, ends = self.settings.normal_until, self.grid, stretch.edges[1:]
        if until is None or grid.is_after(grid.start(self.first_window + 2), until):
            left = max(self.first_window + self.settings.warm_up - self.open_window, 0)
            return left if closes or not left else len(ends)
        if self._fixed:
            return 0
        return bisect_left(ends, True, key=lambda end: grid.is_after(end, until))

    def _judge(
        self, batch: Batch, stretch: _Stretch, began: int, ended: int, closes: bool
    ) -> Judged:
        """Count and score windows that were watched from `began` to `ended`."""
        grid, cut = self.grid, batch.cut(stretch.bounds, stretch.ticks, self.vocabulary, closes)
        size = len(cut.events)
        edges = stretch.edges[: size + 1]
        moments = list(map(grid.moment, edges))
        sheet = new_sheet(list(map(grid.phase, moments[:-1])))
        sheet["events"] = cut.events
        sheet["exposure"] = [grid.stretch(start, end) for start, end in pairwise(edges)]
        sheet["warm"][self._cold(stretch, closes) :] = True
        for at in (0, size - 1):
            start, end = edges[at : at + 2]
            if began > start or ended < end:
                sheet["partial"][at] = grid.is_gap(began - start) or grid.is_gap(end - ended)
        teaches = closes and not self._fixed
        run = Run(stretch.first, cut, sheet, edges, *stretch[2:], (began, ended), closes, teaches)
        rows = np.diff(stretch.bounds[: size + 1]).tolist()
        return Judged(run, moments, rows, self.sentinel.judge(run, batch), self.sentinel.volume.day)


def _kinds(stream: Stream) -> dict[str, str]:
    return {
        attribute.name: "quantity" if isinstance(attribute, Quantity) else "category"
        for attribute in stream.attributes
    }
