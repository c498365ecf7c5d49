"""The monitor: batches of events in, closed windows out. `scan` is a monitor over a whole file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.batch import Batch, Piece
from eventscope.cubescope.compressor import Compressor, Verdict
from eventscope.cubescope.grid import Grid, Moment
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.errors import InputError
from eventscope.events.views import Quantity, Stream
from eventscope.progress import Progress, silent
from eventscope.text import quoted


class WindowRow(NamedTuple):
    """What was known of a window when it closed. It is never revised."""

    number: int
    start: Moment
    end: Moment
    rows: int  # of the input; a row may stand for several events
    events: int
    regime: int
    bits: float
    partial: bool


class _Cut(NamedTuple):
    """A window, and where a batch's rows fall in it: None if none does."""

    number: int
    start: int
    end: int
    bounds: NDArray[np.int64] | None


class Monitor:
    """A window's row depends only on the events up to its end, and on the settings."""

    def __init__(self, settings: Settings, first: Stream) -> None:
        """`first`, which has events, fixes the clock and the windows' edges. It is not consumed."""
        self.settings = settings
        self.grid = Grid(first, settings.tick, settings.window)
        self.vocabulary = Vocabulary(len(settings.attributes), self.grid.slots, settings.max_values)
        self.compressor = Compressor(settings, self.vocabulary)
        self._kinds = _kinds(first)
        began = self.grid.time(first.ticks[0], first.clock)
        self.first_window = self.open_window = self.grid.index(began)
        self._began = began if first.start is None else self.grid.time(first.start, first.clock)
        self._ended = began
        self._pieces: list[Piece] = []  # the open window's events

    def update(
        self, stream: Stream, progress: Progress = silent, *, last: bool = False
    ) -> list[WindowRow]:
        """Take events, and return the windows that they close; with `last`, the open one too."""
        if not len(stream.ticks):
            return self.flush() if last else []
        first, final = self._span(stream)
        if first < self.open_window:
            raise InputError(
                f"An event at {stream.clock.moment(int(stream.ticks[0]))} is late: the windows "
                f"before {self.grid.moment(self.grid.start(self.open_window))} have closed. "
                "Send batches in order of time."
            )
        self.grid.check_count(final + 1 - self.open_window)
        batch = Batch.of(stream, self.settings.attributes)
        if stream.start is None:
            self._began = min(self._began, self.grid.time(stream.ticks[0], stream.clock))
        self._ended = max(self._ended, self._end_of(stream))
        rows = []
        for cut in self._cuts(stream, self.open_window, final):
            if cut.number < final or last:
                rows.append(self._close(cut, batch, at_end=cut.number == final))
                if cut.bounds is not None:
                    progress("Scanning", int(cut.bounds[-1]), len(stream.ticks))
            elif cut.bounds is not None:
                self._pieces.append(batch.piece(cut.bounds))
        return rows

    def flush(self) -> list[WindowRow]:
        """Close the open window, if it holds events. No more can join it."""
        if not self._pieces:
            return []
        number = self.open_window
        cut = _Cut(number, self.grid.start(number), self.grid.start(number + 1), None)
        return [self._close(cut, None, at_end=True)]

    def score(self, stream: Stream) -> list[WindowRow]:
        """Judge each window of `stream`, on its own, by the regimes as they stand."""
        if not self.compressor.regimes:
            raise InputError(
                "No window has closed yet, so nothing is normal. Call update or flush first."
            )
        if not len(stream.ticks):
            return []
        first, final = self._span(stream)
        self.grid.check_count(final + 1 - first)
        batch = Batch.of(stream, self.settings.attributes)
        began = self.grid.time(
            stream.ticks[0] if stream.start is None else stream.start, stream.clock
        )
        ended = self._end_of(stream)
        rows = []
        verdict = Verdict(self.compressor.current, 0.0)
        for cut in self._cuts(stream, first, final):
            events, verdict = 0, Verdict(verdict.regime, 0.0)
            if cut.bounds is not None:
                cube, _ = batch.cube(cut.bounds, self.vocabulary)
                events, verdict = round(cube.counts.sum()), self.compressor.judge(cut.number, cube)
            rows.append(self._row(cut, events, verdict, began, ended))
        return rows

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

    def _cuts(self, stream: Stream, first: int, last: int) -> Iterator[_Cut]:
        end = self.grid.start(first)
        for number in range(first, last + 1):
            start, end = end, self.grid.start(number + 1)
            bounds = stream.ticks.searchsorted(self.grid.edges(start, end, stream.clock))
            yield _Cut(number, start, end, bounds if bounds[0] < bounds[-1] else None)

    def _close(self, cut: _Cut, batch: Batch | None, at_end: bool) -> WindowRow:
        bounds = cut.bounds
        if self._pieces:
            if batch is not None and bounds is not None:
                self._pieces.append(batch.piece(bounds))
            batch, bounds = Batch.joined(self._pieces, self.grid.slots)
            self._pieces = []
        events, verdict = 0, Verdict(self.compressor.current, 0.0)
        if batch is not None and bounds is not None:
            cube, new = batch.cube(bounds, self.vocabulary)
            events, verdict = round(cube.counts.sum()), self.compressor.learn(cut.number, cube, new)
        self.open_window = cut.number + 1
        return self._row(
            cut._replace(bounds=bounds),
            events,
            verdict,
            self._began,
            self._ended if at_end else cut.end,
        )

    def _row(self, cut: _Cut, events: int, verdict: Verdict, began: int, ended: int) -> WindowRow:
        grid = self.grid
        partial = grid.is_gap(began - cut.start) or grid.is_gap(cut.end - ended)
        start, end = grid.moment(cut.start), grid.moment(cut.end)
        rows = 0 if cut.bounds is None else int(cut.bounds[-1] - cut.bounds[0])
        return WindowRow(cut.number, start, end, rows, events, *verdict, partial)


def _kinds(stream: Stream) -> dict[str, str]:
    return {
        attribute.name: "quantity" if isinstance(attribute, Quantity) else "category"
        for attribute in stream.attributes
    }
