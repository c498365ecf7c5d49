"""The result of scanning a finished stream with a monitor for each key."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from eventscope import notebook
from eventscope.cubescope import tables
from eventscope.cubescope.feeding import feed
from eventscope.cubescope.incident_rows import Blamed, Source
from eventscope.cubescope.keyed import MAX_KEYS, KeyedMonitors
from eventscope.cubescope.monitor import Monitor
from eventscope.cubescope.output import Tables
from eventscope.cubescope.results import Among, Scan
from eventscope.cubescope.settings import Settings
from eventscope.events.flow import Flow
from eventscope.progress import Progress
from eventscope.text import counted, quoted
from eventscope.workers import Executor

if TYPE_CHECKING:
    from eventscope.charts.picture import Chart


class KeyedScan(Tables):
    """The tables of each key's `Scan`, one under another, with the key in the column `per`.

    Regimes and types of incident are numbered within a key, and incidents across all, by time.
    """

    def __init__(
        self,
        settings: Settings,
        flow: Flow,
        source: Source,
        executor: Executor,
        progress: Progress,
        keep: Callable[[KeyedMonitors], None] | None = None,
    ) -> None:
        """`keep` is shown the monitors while the last window is still open."""
        self.settings, self.clock = settings, flow.outline.clock
        self._flow, self._source = flow, source
        keyed = KeyedMonitors(settings, flow.outline)
        parts = flow.split(str(settings.per), MAX_KEYS + 1)
        rows = keyed.scan(parts, flow.outline, executor, progress, last=keep is None)
        if keep is not None:
            keep(keyed)
        among = Among((), len(parts), int(flow.outline.ticks[-1]))
        self.scans = {
            key: Scan(
                keyed.monitors[key],
                rows[key] + last,
                parts[key],
                source,
                among._replace(key=((str(settings.per), key),)),
            )
            for key, last in keyed.flush().items()
        }
        self.total_bits = sum(scan.total_bits for scan in self.scans.values())

    @property
    def notes(self) -> list[str]:
        return [
            f"{self.settings.per} {quoted(key)}: {note}"
            for key, scan in self.scans.items()
            for note in scan.notes
        ]

    @property
    def unjudged(self) -> str | None:
        if not all(scan.unjudged for scan in self.scans.values()):
            return None
        return f"Could not judge what is odd: each {self.settings.per} has too few events."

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
        flow = self._flow
        monitor = Monitor(replace(self.settings, per=None), flow.outline)
        return Scan(monitor, feed(monitor, flow, flow.outline, last=True), flow, self._source)

    def _blamed(self, incident: int | None) -> Iterator[Blamed]:
        owners = self._incidents.select("per", "incident").rows()
        for number in tables.chosen(incident, len(owners)):
            key, own = owners[number]
            yield from self.scans[key].blamed(own, number)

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
