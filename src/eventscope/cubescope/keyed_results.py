"""The result of scanning a finished stream with a monitor for each key."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope import notebook
from eventscope.arguments import checked
from eventscope.cubescope import tables
from eventscope.cubescope.keyed import KeyedMonitors
from eventscope.cubescope.monitor import Monitor
from eventscope.cubescope.output import Tables
from eventscope.cubescope.results import Scan
from eventscope.cubescope.settings import Settings
from eventscope.events.views import Stream
from eventscope.progress import Progress
from eventscope.text import counted, quoted

if TYPE_CHECKING:
    from eventscope.charts.picture import Chart


class _Source:
    """The input's rows, loaded once for all the keys."""

    def __init__(self, load: Callable[[], pl.DataFrame]) -> None:
        self._load = load

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return self._load()

    def part(self, places: NDArray[np.intp]) -> pl.DataFrame:
        return self._rows[places]


class KeyedScan(Tables):
    """The tables of each key's `Scan`, one under another, with the key in the column `per`.

    Regimes and types of incident are numbered within a key, and incidents across all, by time.
    """

    def __init__(
        self,
        settings: Settings,
        stream: Stream,
        source: Callable[[], pl.DataFrame],
        progress: Progress,
        keep: Callable[[KeyedMonitors], None] | None = None,
    ) -> None:
        """`keep` is shown the monitors while the last window is still open."""
        self.settings, self.clock, self._stream = settings, stream.clock, stream
        keyed, whole = KeyedMonitors(settings, stream), _Source(source)
        rows = keyed.update(stream, progress, last=keep is None)
        if keep is not None:
            keep(keyed)
            rows = {key: rows[key] + last for key, last in keyed.flush().items()}

        self.scans = {
            key: Scan(keyed.monitors[key], rows[key], part, partial(whole.part, places))
            for key, places, part in keyed.split(stream)
        }
        self.total_bits = sum(scan.total_bits for scan in self.scans.values())
        self.notes = [
            f"{settings.per} {quoted(key)}: {note}"
            for key, scan in self.scans.items()
            for note in scan.notes
        ]

    @cached_property
    def windows(self) -> pl.DataFrame:
        return self._stacked("windows").sort("start", maintain_order=True)

    @cached_property
    def segments(self) -> pl.DataFrame:
        return self._stacked("segments")

    @cached_property
    def regimes(self) -> pl.DataFrame:
        return self._stacked("regimes")

    @cached_property
    def components(self) -> pl.DataFrame:
        return self._stacked("components")

    @cached_property
    def incidents(self) -> pl.DataFrame:
        return self._incidents.with_columns(incident=pl.int_range(pl.len()))

    @cached_property
    def pooled(self) -> Scan:
        """A scan of all keys together."""
        monitor = Monitor(replace(self.settings, per=None), self._stream)
        return Scan(monitor, monitor.update(self._stream, last=True), self._stream)

    @checked
    def incident_rows(self, incident: int | None = None) -> pl.DataFrame:
        owners = self._incidents.select("per", "incident").rows()
        frames = []
        for number in tables.chosen(incident, len(owners)):
            key, own = owners[number]
            rows = self.scans[key].incident_rows(own)
            frames.append(rows.with_columns(pl.lit(number, pl.Int64).alias(rows.columns[0])))
        return pl.concat(frames) if frames else next(iter(self.scans.values())).incident_rows()

    def __repr__(self) -> str:
        monitors, incidents = counted(len(self.scans), "monitor"), len(self.incidents)
        return f"<KeyedScan: {monitors}, {counted(incidents, 'incident')}>"

    def _repr_html_(self) -> str:
        return notebook.card(
            repr(self)[1:-1],
            notebook.table(tables.worst_incidents(self.incidents), "incident"),
            notebook.lines(self.notes),
        )

    def chart(self) -> "Chart":
        """That of all keys together. Each of `scans` has its own."""
        return self.pooled.chart()

    @cached_property
    def _incidents(self) -> pl.DataFrame:
        return self._stacked("incidents").sort("start", maintain_order=True)

    def _stacked(self, name: str) -> pl.DataFrame:
        return tables.stacked({key: getattr(scan, name) for key, scan in self.scans.items()})
