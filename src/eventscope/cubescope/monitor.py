"""The monitor: batches of events in, closed windows out. `scan` is a monitor over a whole file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.batch import Batch, Piece, piece_record, restored_piece
from eventscope.cubescope.compressor import Compressor, Verdict
from eventscope.cubescope.cube import Cube
from eventscope.cubescope.grid import Grid, Moment
from eventscope.cubescope.level import LASTING, Reading
from eventscope.cubescope.reasons import Reason
from eventscope.cubescope.saved import Record, Saved
from eventscope.cubescope.sentinel import Look, Opinion, Sentinel
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.vocabulary import NewValues, Vocabulary
from eventscope.cubescope.volume import When, count_bits
from eventscope.errors import InputError
from eventscope.events.views import Quantity, Stream
from eventscope.progress import Progress, silent
from eventscope.text import quoted

_KEPT_CHANGES = 1000  # of regime, from one batch to the next
_DOUBTFUL = 0.04  # the variance of a forecast's logarithm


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
    expected: float | None  # events; this and the next two are None during the warm-up
    score: float | None
    p_value: float | None
    alert: bool
    reasons: tuple[Reason, ...]
    new_normal: bool  # whether what is normal changed with this window


class _Cut(NamedTuple):
    """A window, and where a batch's rows fall in it: None if none does."""

    number: int
    start: int
    end: int
    bounds: NDArray[np.int64] | None


class _Seen(NamedTuple):
    cube: Cube | None  # None for an empty window
    new: NewValues
    partial: bool
    look: Look


class Monitor:
    """A window's row depends only on the events up to its end, and on the settings."""

    def __init__(self, settings: Settings, first: Stream, grid: Grid | None = None) -> None:
        """`first`, which has events, fixes the clock and the windows' edges. It is not consumed."""
        self.settings = settings
        self.grid = grid or Grid(first, settings.tick, settings.window)
        self.vocabulary = Vocabulary(len(settings.attributes), self.grid.slots, settings.max_values)
        self.compressor = Compressor(settings, self.vocabulary)
        self.sentinel = Sentinel(settings, self.vocabulary, self.grid.seconds)
        self._fixed = False  # whether `normal_until` has passed
        self._kinds = _kinds(first)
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
        forgets: bool = True,
    ) -> list[WindowRow]:
        """Take events, and return the windows that they close; with `last`, the open one too.

        Where `stream` is one key's part of a batch, the `whole` batch says how far time has come.
        A monitor that never `forgets` old changes of regime can give all the segments at the end.
        """
        whole = whole or stream
        if not len(whole.ticks):
            return self.flush() if last else []
        _, final = self._span(whole)
        self.grid.check_order(stream, self.open_window)
        self.grid.check_count(final + 1 - self.open_window)
        batch = Batch.of(stream, self.settings.attributes)
        if stream.start is None and len(stream.ticks):
            self._began = min(self._began, self.grid.time(stream.ticks[0], stream.clock))
        self._ended = max(self._ended, self._end_of(whole))
        if forgets:
            self.compressor.trim(_KEPT_CHANGES)
        rows = []
        for cut in self._cuts(stream, self.open_window, final):
            if cut.number < final or last:
                rows.append(self._close(cut, batch, at_end=cut.number == final))
                if cut.bounds is not None:
                    progress("Scanning", int(cut.bounds[-1]), len(stream.ticks))
            else:
                self._waiting = True
                if cut.bounds is not None:
                    self._pieces.append(batch.piece(cut.bounds))
        return rows

    def flush(self) -> list[WindowRow]:
        """Close the open window, if time has reached it. No more events can join it."""
        number = self.open_window
        if not self._waiting:
            return []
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
            seen = self._see(cut, batch, began, ended)
            verdict, opinion = Verdict(verdict.regime, 0.0), Opinion()
            if seen.cube is not None:
                verdict = self.compressor.judge(cut.number, seen.cube, self._reading(seen))
            if self._is_warm(cut):
                opinion = self.sentinel.opinion(seen.look, seen.cube, seen.new)
            rows.append(self._row(cut, seen, verdict, opinion, new_normal=False))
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
            attributes = len(self.settings.attributes)
            self._pieces = [restored_piece(saved.part("open_rows"), attributes, self.grid.slots)]
        self.vocabulary.restore(saved.part("vocabulary"))
        self.compressor.restore(saved.part("compressor"))
        self.sentinel.restore(saved.part("sentinel"))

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
        grid, ticks, clock = self.grid, stream.ticks, stream.clock
        end, coming = grid.start(first), grid.time_of_row(stream, 0)
        for number in range(first, last + 1):
            start, end, bounds = end, grid.start(number + 1), None
            if coming < end:
                bounds = ticks.searchsorted(grid.edges(start, end, clock))
                coming = grid.time_of_row(stream, int(bounds[-1]))
            yield _Cut(number, start, end, bounds)

    def _close(self, cut: _Cut, batch: Batch | None, at_end: bool) -> WindowRow:
        if self._pieces:
            if batch is not None and cut.bounds is not None:
                self._pieces.append(batch.piece(cut.bounds))
            batch, bounds = Batch.joined(self._pieces, self.grid.slots)
            cut, self._pieces = cut._replace(bounds=bounds), []
        if self.settings.normal_until is not None and not self._fixed and self._is_warm(cut):
            self._fixed = True
            self.compressor.fix_normal()
            self.sentinel.volume.freeze()
        seen = self._see(cut, batch, self._began, self._ended if at_end else cut.end)
        look, opinion = seen.look, Opinion()
        if self._is_warm(cut):
            opinion = self.sentinel.opinion(look, seen.cube, seen.new)
        verdict = Verdict(self.compressor.current, 0.0)
        if seen.cube is not None:
            verdict = self.compressor.learn(cut.number, seen.cube, seen.new, self._reading(seen))
        self.compressor.total_bits += count_bits(look.events, look.forecast)
        for eviction in verdict.evictions:
            self.sentinel.forget(eviction.rows)
        self.sentinel.carry(look)
        new_normal = not (self._fixed or seen.partial) and self.sentinel.learn(look, opinion.alert)
        if new_normal:
            self.compressor.accept_as_normal()
        self.open_window, self._waiting = cut.number + 1, False
        return self._row(cut, seen, verdict, opinion, new_normal)

    def _is_warm(self, cut: _Cut) -> bool:
        """Whether the warm-up is over. A key that began after `normal_until` has one of its own."""
        until, grid = self.settings.normal_until, self.grid
        if until is None or grid.is_after(grid.start(self.first_window + 2), until):
            return self.open_window >= self.first_window + self.settings.warm_up
        return self._fixed or grid.is_after(cut.end, until)

    def _see(self, cut: _Cut, batch: Batch | None, began: int, ended: int) -> _Seen:
        """Count and score a window that was watched from `began` to `ended`."""
        grid = self.grid
        cube = None
        new: NewValues = {}
        if batch is not None and cut.bounds is not None:
            cube, new = batch.cube(cut.bounds, self.vocabulary)
        partial = grid.is_gap(began - cut.start) or grid.is_gap(cut.end - ended)
        events = 0 if cube is None else round(cube.counts.sum())
        when = When(cut.number, grid.phase(cut.start), grid.stretch(cut.start, cut.end))
        if began > cut.start or ended < cut.end:
            when = self.sentinel.volume.cut_short(
                when, events, *grid.covered(cut.start, began, ended)
            )
        return _Seen(cube, new, partial, self.sentinel.look(when, events, cube))

    def _reading(self, seen: _Seen) -> Reading | None:
        """A shift must outlast a day, lest night be a regime, unless it has alerted throughout."""
        forecast = seen.look.forecast
        if seen.partial or forecast.doubt > _DOUBTFUL:
            return None
        abrupt = self.sentinel.streak >= LASTING - 1
        return Reading(
            forecast.level, LASTING if abrupt else max(LASTING, self.sentinel.volume.day)
        )

    def _row(
        self, cut: _Cut, seen: _Seen, verdict: Verdict, opinion: Opinion, new_normal: bool
    ) -> WindowRow:
        return WindowRow(
            cut.number,
            self.grid.moment(cut.start),
            self.grid.moment(cut.end),
            0 if cut.bounds is None else int(cut.bounds[-1] - cut.bounds[0]),
            seen.look.events,
            verdict.regime,
            verdict.bits,
            seen.partial,
            *opinion,
            new_normal,
        )


def _kinds(stream: Stream) -> dict[str, str]:
    return {
        attribute.name: "quantity" if isinstance(attribute, Quantity) else "category"
        for attribute in stream.attributes
    }
