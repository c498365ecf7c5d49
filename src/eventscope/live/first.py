"""The first events of a source, from which all that was not given is chosen."""

import math
import time
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.api.cubescope import roles_of, with_key
from eventscope.cubescope.leaps import FAR
from eventscope.cubescope.settings import Request, Settings, choose
from eventscope.events import Events, ReadOptions
from eventscope.events.blocks import Cells, Layout
from eventscope.events.frozen import ROW, TICK, FrozenReader, Rows, first_events
from eventscope.events.views import Stream
from eventscope.live.gate import CONFIRMING, first_tick, may_be_unset
from eventscope.live.source import Chunk, Source

SAMPLE = 8 << 20  # bytes

# Seconds for which a source that has caught up is given to show more: with the window and the
# attributes known, with the window alone, and with neither.
_GLANCE, _LOOK, _STUDY = 0.5, 3.0, 60.0
_LIVE_WINDOWS = (60, 300, 600, 1800, 3600)  # seconds
_FEWEST_LINES = 10  # from which attributes are guessed, while more may come
_ENOUGH_EVENTS = 100  # in a window
_IN_TIME = 0.999  # the share of the first rows that the default lateness goes by


class Beginning(NamedTuple):
    events: Events
    layout: Layout
    reader: FrozenReader
    roles: dict[str, Any]
    lanes: list[Rows]

    @property
    def is_borne_out(self) -> bool:
        """Whether these rows are enough to tell where the stream begins."""
        ticks = pl.concat(self.lanes)[TICK].to_numpy()
        return len(ticks) >= CONFIRMING and not may_be_unset(ticks, self.reader.clock)

    def first_tick(self, window: float) -> int:
        """Of the rows that are not wildly early."""
        clock, events = self.reader.clock, self.events
        far = clock.ticks(FAR * window)
        ticks = np.concatenate([rows[TICK].to_numpy() for rows in self.lanes])
        ticks = ticks[
            ticks >= min(clock.ticks(events.clock.units(events.start)) - far, ticks.max())
        ]
        return first_tick(ticks, far, clock)

    def first_event(self, tick: int) -> Stream:
        return self.reader.stream(pl.concat(self.lanes).filter(pl.col(TICK) == tick))

    def lateness(self, window: float) -> float:
        """Twice the disorder that the first rows show, which is none if they are sorted."""
        far = self.reader.clock.ticks(FAR * window)
        lags = np.concatenate([_lags(rows[TICK].to_numpy(), far) for rows in self.lanes])
        usual = np.quantile(lags, _IN_TIME, method="higher") if len(lags) else 0
        return 2 * self.reader.clock.units(int(usual))

    def settings(self, request: Request, endless: bool) -> Settings:
        """Seconds of an `endless` stream would give windows that are too short to live with."""
        stream = self.events.stream()
        chosen = choose(request, stream)
        if (
            request.window is None
            and request.tick is None
            and endless
            and stream.clock.kind == "date"
        ):
            span = stream.clock.units(int(stream.ticks[-1] - stream.ticks[0]))
            needed = _ENOUGH_EVENTS * span / len(stream.ticks)
            least = next((one for one in _LIVE_WINDOWS if one >= needed), _LIVE_WINDOWS[-1])
            if chosen.window < least:
                return choose(replace(request, window=least), stream)
        return chosen


class Sample:
    """From a backlog it is a fixed number of bytes, so every run chooses the same."""

    def __init__(self, source: Source, knows_window: bool, knows_attributes: bool) -> None:
        self.chunks: list[Chunk] = []
        self._source = source
        self._sizes: dict[int, int] = defaultdict(int)
        self._patience = _STUDY if not knows_window else _GLANCE if knows_attributes else _LOOK
        self._lines, self._fewest_lines = 0, 2 if knows_attributes else _FEWEST_LINES
        self._began = math.inf

    def gather(self, chunks: list[Chunk]) -> None:
        self.chunks += chunks
        for chunk in chunks:
            self._sizes[chunk.lane] += len(chunk.data)
            self._lines += chunk.data.count(b"\n")
        if self._lines >= self._fewest_lines:
            self._began = min(self._began, time.monotonic())
        self._source.hold([lane for lane, size in self._sizes.items() if size >= self._share])

    @property
    def is_ready(self) -> bool:
        source = self._source
        short = [lane for lane in source.lanes if self._sizes[lane] < self._share]
        waited = time.monotonic() - self._began >= self._patience
        return source.ended or not short or (waited and all(map(source.caught_up, short)))

    def read(self, given: ReadOptions, per: str | None, final: bool) -> Beginning | None:
        """None if there is no row yet. If `final`, a last line needs no newline."""
        source, texts = self._source, self._texts(final)
        if not any(text.strip() for text in texts):
            return None
        layout = source.layout
        if layout is None:
            layout, body = Layout.of(texts[0], source.name, source.encoding)
            texts[0] = texts[0][body:]
        elif source.encoding is None:
            layout = layout.guessing(b"".join(texts))
        cells = layout.cells(b"".join(texts))
        if not len(cells.rows) and not cells.faults:
            return None
        events = first_events(cells, layout, source.name, given)
        events = events if per is None else with_key(events, per)
        reader = FrozenReader.of(events, cells, layout)
        lanes = _by_lane(reader, cells, np.cumsum([0, *map(len, texts)]))
        return Beginning(events, layout, reader, roles_of(events), lanes)

    @property
    def _share(self) -> int:
        return SAMPLE // len(self._source.lanes)

    def _texts(self, final: bool) -> list[bytes]:
        texts = []
        for lane in sorted(self._source.lanes):
            text = b"".join(chunk.data for chunk in self.chunks if chunk.lane == lane)
            text = (text + b"\n" * final)[: self._share]
            texts.append(text[: text.rfind(b"\n") + 1])
        return texts


def _by_lane(reader: FrozenReader, cells: Cells, edges: NDArray[np.int64]) -> list[Rows]:
    rows, _ = reader.read(cells)
    cuts = cells.bounds[rows[ROW].to_numpy()].searchsorted(edges)
    return [rows[start:end] for start, end in pairwise(cuts)]


def _lags(ticks: NDArray[np.int64], far: int) -> NDArray[np.int64]:
    """How far rows lie behind earlier ones. A lone row ahead makes no lag, nor does a wild one."""
    borne_out = np.minimum(ticks[:-1], ticks[1:])
    lags = np.maximum.accumulate(borne_out) - ticks[1:]
    steps = ticks[:-1] - ticks[1:]
    lags = np.maximum(lags, steps)
    return np.asarray(lags[lags < far].clip(0), np.int64)
