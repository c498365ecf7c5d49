"""The result of scanning a finished stream."""

from dataclasses import asdict
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from eventscope.cubescope import tables
from eventscope.cubescope.compressor import MAX_REGIMES
from eventscope.cubescope.contents import CONTRAST, Contents, Counts
from eventscope.cubescope.monitor import Monitor, WindowRow
from eventscope.cubescope.settings import Request, choose
from eventscope.cubescope.vocabulary import OTHER
from eventscope.events.views import Stream
from eventscope.progress import Progress, silent
from eventscope.text import counted, quoted

_TOP = 5


def scan(stream: Stream, request: Request, progress: Progress = silent) -> "Scan":
    monitor = Monitor(choose(request, stream), stream)
    return Scan(monitor, monitor.update(stream, progress, last=True), stream)


class Scan:
    """Windows, segments, regimes and components, and what each stretch of the stream held.

    A window's `regime` is the verdict given when it closed. A slow change is recognised some
    windows later, and its segment is dated back to where it began.
    """

    def __init__(self, monitor: Monitor, rows: list[WindowRow], stream: Stream) -> None:
        """`monitor` has seen exactly `stream`, and gave `rows`. It is read now, and not kept."""
        compressor = monitor.compressor
        self.settings = monitor.settings
        self.clock = stream.clock
        self.total_bits = compressor.total_bits
        self.notes = notes(monitor)
        self.normal = compressor.normal.id
        self.windows = tables.windows(rows, stream.clock)
        self.components = tables.components(monitor)
        self._contents = Contents(stream, self.settings.attributes)
        # Window `w` owns the stream's rows `_bounds[w]:_bounds[w + 1]`.
        self._bounds = np.cumsum([0, *(row.rows for row in rows)])
        firsts = [0, *(change.number - rows[0].number for change in compressor.changes[1:])]
        self._spans = list(pairwise([*firsts, len(rows)]))
        self._regimes = [change.regime for change in compressor.changes]

    @cached_property
    def segments(self) -> pl.DataFrame:
        """Columns: start, end, regime, windows, events."""
        firsts, ends = np.array(self._spans).T
        return pl.DataFrame(
            {
                "start": self.windows["start"].gather(firsts),
                "end": self.windows["end"].gather(ends - 1),
                "regime": self._regimes,
                "windows": ends - firsts,
                "events": np.add.reduceat(self.windows["events"].to_numpy(), firsts),
            }
        )

    @cached_property
    def regimes(self) -> pl.DataFrame:
        """Columns: regime, segments, windows, events, normal, distinctive.

        `distinctive` lists the values that are commoner than in the other regimes, as `changes`
        does; for an only regime, its commonest values.
        """
        whole = [np.sum(counts, axis=0) for counts in zip(*self._by_regime, strict=True)]
        distinctive = []
        for own in self._by_regime:
            rest = [total - part for total, part in zip(whole, own, strict=True)]
            contrast = self._contents.contrast(own, rest, _TOP)
            distinctive.append(contrast.filter(pl.col("share") > pl.col("baseline")).to_dicts())
        return (
            self.segments.group_by("regime")
            .agg(pl.len().cast(pl.Int64).alias("segments"), pl.sum("windows", "events"))
            .sort("regime")
            .with_columns(
                normal=pl.col("regime") == self.normal,
                distinctive=pl.Series(distinctive, dtype=pl.List(pl.Struct(CONTRAST))),
            )
        )

    def changes(self, segment: int, top: int = _TOP) -> pl.DataFrame:
        """The values that rose most and fell most as `segment` (1 or later) began, strongest first.

        Columns: attribute, value, events and share (in the segment), baseline (its share in the
        segment before), bits (the strength of the difference).
        """
        if not 1 <= segment < len(self._spans):
            raise IndexError(f"Segment {segment} does not follow another.")
        before, after = (self._count([span]) for span in self._spans[segment - 1 : segment + 1])
        return self._contents.contrast(after, before, top)

    def contents(self, window: int, top: int = _TOP) -> pl.DataFrame:
        """How row `window` of `windows` differs from the rest of the normal regime.

        The columns are those of `changes`.
        """
        window = range(len(self.windows))[window]
        own, usual = self._count([(window, window + 1)]), self._by_regime[self.normal]
        if any(first <= window < end for first, end in self._spans_of(self.normal)):
            usual = [total - part for total, part in zip(usual, own, strict=True)]
        return self._contents.contrast(own, usual, top)

    def costliest(self, top: int = _TOP) -> pl.DataFrame:
        """The windows that cost most beyond the usual bits for so many events, costliest first.

        The columns of `windows`, with `window` (the row, for `contents`) and `excess_bits`. The
        first window had nothing to be compared with, and is left out.
        """
        usual = pl.col("bits_per_event").filter(pl.col("regime") == self.normal).median()
        return (
            self.windows.with_row_index("window")
            .with_columns(excess_bits=pl.col("bits") - usual * pl.col("events"))
            .filter(pl.col("window") > 0, pl.col("excess_bits") > 0)
            .sort("excess_bits", descending=True, maintain_order=True)
            .head(top)
        )

    def to_json(self) -> dict[str, Any]:
        settings = asdict(self.settings)
        return {
            "settings": {"attrs": list(settings.pop("attributes")), **settings},
            "total_bits": self.total_bits,
            "notes": self.notes,
            "windows": _records(self.windows),
            "segments": _records(self.segments),
            "regimes": _records(self.regimes),
            "components": _records(self.components),
        }

    def __repr__(self) -> str:
        sizes = (len(self.windows), "window"), (len(self._spans), "segment")
        parts = [counted(*size) for size in (*sizes, (max(self._regimes) + 1, "regime"))]
        return f"<Scan: {', '.join(parts)}>"

    @cached_property
    def _by_regime(self) -> list[Counts]:
        return [self._count(self._spans_of(regime)) for regime in range(max(self._regimes) + 1)]

    def _spans_of(self, regime: int) -> list[tuple[int, int]]:
        return [span for span, id in zip(self._spans, self._regimes, strict=True) if id == regime]

    def _count(self, spans: list[tuple[int, int]]) -> Counts:
        return self._contents.count(
            (self._bounds[first], self._bounds[end]) for first, end in spans
        )


def notes(monitor: Monitor) -> list[str]:
    """The limits that a monitor has met, in words."""
    vocabulary = monitor.vocabulary
    found = [
        f"{quoted(name)} was capped at {counted(vocabulary.cap, 'value')}: "
        f"{pooled:,} rare ones went into {OTHER}."
        for name, pooled in zip(monitor.settings.attributes, vocabulary.pooled, strict=True)
        if pooled
    ]
    if len(monitor.compressor.regimes) == MAX_REGIMES:
        found.append(
            f"Regimes were capped at {MAX_REGIMES}: later windows joined the nearest. "
            "A longer --window gives fewer."
        )
    return found


def _records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    return [
        {key: cell.isoformat() if isinstance(cell, datetime) else cell for key, cell in row.items()}
        for row in frame.iter_rows(named=True)
    ]
