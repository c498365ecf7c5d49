"""The result of scanning a finished stream."""

from collections.abc import Callable, Iterator, Sized
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from eventscope import notebook
from eventscope.arguments import checked
from eventscope.cubescope import incident_rows, naming, tables
from eventscope.cubescope.contents import CONTRAST, Contents, Counts
from eventscope.cubescope.feeding import feed
from eventscope.cubescope.incident_rows import Blamed, Source, numbers_alone
from eventscope.cubescope.incidents import incident_table
from eventscope.cubescope.monitor import Monitor
from eventscope.cubescope.output import Tables
from eventscope.cubescope.placing import WindowRow
from eventscope.cubescope.roster import MAX_REGIMES
from eventscope.cubescope.settings import Request, choose
from eventscope.cubescope.vocabulary import OTHER
from eventscope.detect.incident import Values
from eventscope.detect.offline.review import Review, review
from eventscope.detect.online.slices import MAX_RECORDS, MAX_SLICES
from eventscope.errors import InputError, SettingsError
from eventscope.events.flow import Flow
from eventscope.events.views import Stream
from eventscope.progress import Progress, silent
from eventscope.text import counted, quoted

if TYPE_CHECKING:
    from eventscope.charts.picture import Chart

_TOP = 5
_MARKED = 5  # incidents in a chart
_VALUES = pl.List(pl.Struct(CONTRAST))


class Among(NamedTuple):
    """Where a scan is one of those for the values of `--per`."""

    key: Values = ()
    keys: int = 1
    last: int | None = None  # the tick of any key's last event


def scan(
    stream: Stream | Flow,
    request: Request,
    progress: Progress = silent,
    source: Source | None = None,
    keep: Callable[[Monitor], None] | None = None,
    threads: int | None = 1,
) -> "Scan":
    """`keep` is shown the monitor while the last window is still open."""
    flow = Flow.of(stream)
    monitor = Monitor(choose(request, flow), flow.outline)
    if not flow.outline.attributes and not flow.events_before(flow.outline.ticks[-1:] + 1)[0]:
        raise InputError("There are no events to scan: every count is 0. Check --count.")
    rows = feed(monitor, flow, flow.outline, progress, last=keep is None, threads=threads)
    if keep is not None:
        keep(monitor)
        rows += monitor.flush()
    return Scan(monitor, rows, flow, source)


class Scan(Tables):
    """Windows, segments, regimes, components and incidents.

    A window's `regime` is the verdict given when it closed. A slow change is recognised some
    windows later, and its segment is dated back to where it began.
    """

    def __init__(
        self,
        monitor: Monitor,
        rows: list[WindowRow],
        flow: Flow,
        source: Source | None = None,
        among: Among | None = None,
    ) -> None:
        """`monitor` has seen exactly `flow`, and gave `rows`. It is read now, and not kept."""
        roster = monitor.compressor.roster
        self.settings = monitor.settings
        self.clock = flow.outline.clock
        self.total_bits = monitor.compressor.total_bits
        self._notes = notes(monitor) + _alert_notes(rows)
        self.normal = roster.resolved(roster.normal.id)
        self.windows = tables.windows(rows, flow.outline.clock)
        self.components = tables.components(monitor)
        self._flow, self._rows, self._among = flow, rows, among or Among()
        starts = map(monitor.grid.start, range(rows[0].number, rows[-1].number + 2))
        self._edges = monitor.grid.first_ticks(list(starts), self.clock)
        self._source = source or numbers_alone
        self._contents = Contents(flow, self.settings.attributes)
        # Window `w` owns the stream's rows `_bounds[w]:_bounds[w + 1]`.
        self._bounds = np.cumsum([0, *(row.rows for row in rows)])
        firsts = [0, *(change.number - rows[0].number for change in roster.changes[1:])]
        self._spans = list(pairwise([*firsts, len(rows)]))
        self._regimes = [change.regime for change in roster.changes]
        self._merged = {
            id: [old for old in sorted(roster.merged) if roster.resolved(old) == id]
            for id in sorted(roster.regimes)
        }

    @cached_property
    def segments(self) -> pl.DataFrame:
        """Columns: start, end, regime, windows, events, volume, change, rose, fell.

        `volume` is the events in a window. `rose` and `fell` are as `changes` gives them, and
        `change` is the gist in words.
        """
        volumes = [self._volume([span]) for span in self._spans]
        rose: list[list[Any]] = [[]]
        fell: list[list[Any]] = [[]]
        for values in self._counted[0]:
            rose.append([value for value in values if value["share"] > value["baseline"]])
            fell.append([value for value in values if value["share"] < value["baseline"]])
        words = map(naming.change, volumes, volumes[1:], rose[1:], fell[1:])
        return self._stretches(self._spans).select(
            "start",
            "end",
            pl.Series("regime", self._regimes),
            "windows",
            "events",
            pl.Series("volume", volumes),
            pl.Series("change", [None, *words], pl.String),
            pl.Series("rose", rose, _VALUES),
            pl.Series("fell", fell, _VALUES),
        )

    @cached_property
    def regimes(self) -> pl.DataFrame:
        """Columns: regime, name, segments, windows, events, volume, normal, merged, distinctive.

        `distinctive` lists the values that are commoner than in the other regimes, as `changes`
        does; for an only regime, its commonest values. `merged` lists the regimes that it took in.
        """
        by_regime = self._counted[1]
        whole = [np.sum(counts, axis=0) for counts in zip(*by_regime.values(), strict=True)]
        usual = self._volume(self._spans_of(self.normal))
        lines = []
        for id, own in by_regime.items():
            rest = [total - part for total, part in zip(whole, own, strict=True)]
            contrast = self._contrast(own, rest)
            distinctive = [value for value in contrast if value["share"] > value["baseline"]]
            spans = self._spans_of(id)
            volume = self._volume(spans)
            name = naming.regime_name(distinctive, volume / max(usual, 1e-9), has_mix=bool(own))
            lines.append(
                {
                    "regime": id,
                    "name": name,
                    "segments": len(spans),
                    "windows": sum(end - first for first, end in spans),
                    "events": sum(row.events for a, b in spans for row in self._rows[a:b]),
                    "volume": volume,
                    "normal": id == self.normal,
                    "merged": self._merged[id],
                    "distinctive": distinctive,
                }
            )
        lists = {"merged": pl.List(pl.Int64), "distinctive": _VALUES}
        frame = pl.DataFrame(lines, schema_overrides=lists)
        names = naming.told_apart(frame["name"].to_list(), frame["volume"].to_list())
        return frame.with_columns(name=pl.Series(names))

    @cached_property
    def review(self) -> Review:
        """What the detector finds with all of the stream in view."""
        settings, until = self.settings, self.settings.normal_until
        learned = None if until is None else self.clock.ticks(until)
        chance, last = settings.chance / self._among.keys, self._among.last
        found = review(self._flow, settings.attributes, chance, settings.holidays, learned, last)
        named = [one._replace(values=self._among.key + one.values) for one in found.incidents]
        return found._replace(incidents=named)

    @cached_property
    def incidents(self) -> pl.DataFrame:
        """Columns: incident, start, end, windows, events, expected, type, new_normal, peak, score,
        p_value, reasons, kind, slice, text, live, raised.
        """
        return incident_table(
            self.review.incidents, self._rows, self._edges, self.clock, self._among.key
        )

    @property
    def notes(self) -> list[str]:
        return self._notes + self.review.notes

    @property
    def unjudged(self) -> str | None:
        return self.review.unjudged

    def _blamed(self, incident: int | None) -> Iterator[Blamed]:
        for number in tables.chosen(incident, len(self.review.incidents)):
            yield from self.blamed(number, number)

    def blamed(self, incident: int, number: int) -> Iterator[Blamed]:
        """`number` is the one that the incident is to go by. A lasting one gives its first rows."""
        one, step = self.review.incidents[incident], incident_rows.PART_ROWS
        settled = one.start + self.clock.ticks(self.settings.settle * self.settings.window)
        ticks = one.start, min(one.end, settled) if one.is_lasting else one.end
        begin, stop = map(self._row_at, ticks)
        for rows in (slice(at, min(at + step, stop)) for at in range(begin, stop, step)):
            reasons = self._contents.blame(one.reasons, rows)
            labels = pl.DataFrame({"incident": np.full(len(reasons), number), "reason": reasons})
            yield labels, self._flow[rows].origins()

    def _row_at(self, tick: int) -> int:
        window = int(np.clip(self._edges.searchsorted(tick, "right") - 1, 0, len(self._rows) - 1))
        first, end = self._bounds[window : window + 2].tolist()
        return int(first + self._flow[first:end].rows_before(np.array([tick]))[0])

    @checked
    def changes(self, segment: int, top: int = _TOP) -> pl.DataFrame:
        """The values that rose most and fell most as `segment` (1 or later) began, strongest first.

        Columns: attribute, value, events and share (in the segment), baseline (its share in the
        segment before), bits (the strength of the difference).
        """
        if not 1 <= segment < len(self._spans):
            raise SettingsError(f"Segment {segment} does not follow another. See `segments`.")
        if top < 1:
            raise SettingsError(f"top must be at least 1, not {top}.")
        before, after = (self._count(span) for span in self._spans[segment - 1 : segment + 1])
        return pl.DataFrame(self._contents.contrast(after, before, top), CONTRAST, orient="row")

    def __repr__(self) -> str:
        sizes: dict[str, Sized] = {
            "window": self.windows,
            "segment": self._spans,
            "regime": self._merged,
            "incident": self.incidents,
        }
        return f"<Scan: {', '.join(counted(len(items), noun) for noun, items in sizes.items())}>"

    def _repr_html_(self) -> str:
        return notebook.card(
            repr(self)[1:-1],
            self.chart().to_html(),
            notebook.table(self.segments.select("start", "end", "regime", "change"), "segment"),
            notebook.table(tables.worst_incidents(self.incidents), "incident"),
            notebook.lines(self.notes),
        )

    def chart(self) -> "Chart":
        """Events over time, with the regimes, and the numbers of the worst incidents."""
        from eventscope.charts.over_time import Course, TimeCharts
        from eventscope.charts.picture import Chart

        edges = [*self.windows["start"], self.windows["end"][-1]]
        course = Course(
            edges,
            self.windows["events"].to_numpy().astype(np.float64),
            list(zip(self._spans, self._regimes, strict=True)),
            period=lambda first, end: f"{edges[first]} to {edges[end]}",
            regime_name=str,
        )
        charts, worst = TimeCharts(course), tables.worst_incidents(self.incidents).head(_MARKED)
        step = self.clock.spoken(charts.step * self.settings.window)
        title = f"Events in steps of {step}{', on a log scale' * charts.is_logarithmic}"
        return Chart.of(charts.volume(dict(worst.select("incident", "start").rows())), title)

    def _stretches(self, spans: list[tuple[int, int]]) -> pl.DataFrame:
        firsts, ends = np.array(spans, np.int64).reshape(-1, 2).T
        before = np.append(0, self.windows["events"].cum_sum())
        return pl.DataFrame(
            {
                "start": self.windows["start"].gather(firsts),
                "end": self.windows["end"].gather(ends - 1),
                "windows": ends - firsts,
                "events": before[ends] - before[firsts],
            }
        )

    def _volume(self, spans: list[tuple[int, int]]) -> float:
        """The mean events in a window, of the whole ones if there are any."""
        rows = [row for first, end in spans for row in self._rows[first:end]]
        return float(np.mean([row.events for row in [r for r in rows if not r.partial] or rows]))

    def _spans_of(self, regime: int) -> list[tuple[int, int]]:
        return [span for span, id in zip(self._spans, self._regimes, strict=True) if id == regime]

    def _contrast(self, counts: Counts, baseline: Counts) -> list[dict[str, Any]]:
        rows = self._contents.contrast(counts, baseline, _TOP)
        return [dict(zip(CONTRAST, row, strict=True)) for row in rows]

    def _count(self, span: tuple[int, int]) -> Counts:
        return self._contents.count([(self._bounds[span[0]], self._bounds[span[1]])])

    @cached_property
    def _counted(self) -> tuple[list[list[dict[str, Any]]], dict[int, Counts]]:
        """From one pass: what changed as each segment began, and each regime's counts."""
        changes, before = [], None
        by_regime = {id: self._contents.count([]) for id in self._merged}
        for span, id in zip(self._spans, self._regimes, strict=True):
            after = self._count(span)
            if before is not None:
                changes.append(self._contrast(after, before))
            for total, own in zip(by_regime[id], after, strict=True):
                total += own
            before = after
        return changes, by_regime


def notes(monitor: Monitor) -> list[str]:
    """The limits that a monitor has met, in words."""
    vocabulary = monitor.vocabulary
    found = [
        f"{quoted(name)} was capped at {counted(vocabulary.cap, 'value')}: "
        f"{pooled:,} rare ones went into {OTHER}."
        for name, pooled in zip(monitor.settings.attributes, vocabulary.pooled, strict=True)
        if pooled
    ]
    if monitor.sentinel.detector.is_capped:
        found.append(
            f"From the past alone, at most {MAX_SLICES:,} values and pairs are followed, and "
            f"{MAX_RECORDS:,} with their own cycles. The rarest were let go."
        )
    if monitor.compressor.roster.is_full:
        found.append(
            f"Regimes were capped at {MAX_REGIMES}: later windows joined the nearest. "
            "A longer --window gives fewer."
        )
    return found


def _alert_notes(rows: list[WindowRow]) -> list[str]:
    if rows[-1].score is not None:
        return []
    return [
        f"No window was scored, as the warm-up took all {len(rows):,}. "
        "Shorten --window or --warm-up, or give an earlier --normal-until."
    ]
