"""Run whichever methods suit the events, and gather what the findings and the page draw on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from eventscope.api.bridge import Bridge, with_component_labels
from eventscope.api.cubescope import CubeScope
from eventscope.api.pcim import PCIM
from eventscope.cubescope import KeyedScan, Scan
from eventscope.errors import InputError, LimitError
from eventscope.events import Events, Sequences
from eventscope.events.bins import as_category
from eventscope.pcim.graph.measuring import measure_edges
from eventscope.pcim.model import Edge
from eventscope.progress import Progress
from eventscope.report.changes import Change, changes
from eventscope.report.haste import HastyPCIM
from eventscope.report.incidents import Listed, listed
from eventscope.report.narrator import Narrator
from eventscope.report.prospects import Prospects, prospects
from eventscope.report.questions import tested_from
from eventscope.report.regimes import Cycle, cycles
from eventscope.report.sampling import Bounds, Sample, Thinned, sample_of
from eventscope.report.timeline import Timeline
from eventscope.report.triggers import Trigger, triggers
from eventscope.report.volume_ahead import VolumeAhead, volume_ahead
from eventscope.text import counted, counted_events
from eventscope.workers import executor_for

Result = TypeVar("Result")

_FEWEST_EVENTS = 30
_FEWEST_WINDOWS = 4
# Limits on work, and not on time, so that a page is the same on any machine.
_LEARNED = Bounds(arrivals=80_000, sequences=30_000, labels=100)
_MOST_TRIED, _MOST_TRIAL_WORK = 25_000, 1_000_000  # arrivals, and arrivals times labels


@dataclass
class Analysis:
    events: Events
    seed: int
    # The methods that the user set up, as opposed to those that ran with their defaults.
    pcim_given: bool
    cubescope_given: bool
    validation: Any = None
    model: PCIM | None = None
    sample: Sample | None = None  # that the model was learned from
    scan: Scan | None = None
    keyed: KeyedScan | None = None  # with `--per`; `scan` is then of all keys together
    timeline: Timeline | None = None
    skipped: dict[str, str] = field(default_factory=dict)  # why, under the name of the part
    changes: list[Change] = field(default_factory=list)
    cycles: list[Cycle] = field(default_factory=list)
    incidents: list[Listed] = field(default_factory=list)  # the oddest first
    volume_ahead: VolumeAhead | None = None
    edges: list[Edge] = field(default_factory=list)
    triggers: list[Trigger] = field(default_factory=list)
    prospects: Prospects | None = None

    @property
    def narrator(self) -> Narrator | None:
        if self.timeline is None:
            return None
        return Narrator(self.timeline, str(self.events.options.time))

    @property
    def unjudged(self) -> str | None:
        """Why no incident could have been found, if that is so."""
        if scan := self.keyed or self.scan:
            return scan.unjudged
        return f"Could not judge what is odd. {self.skipped['regimes']}"

    @property
    def notes(self) -> list[str]:
        scan = self.keyed or self.scan
        notes = [*self.events.notes, *(scan.notes if scan else [])]
        notes += self.model.notes_ if self.model else []
        return notes + self.sample_notes + (self.prospects.notes if self.prospects else [])

    @property
    def sample_notes(self) -> list[str]:
        if self.sample is None or self.model is None:
            return []
        return [self.sample.note("the trees and the graph were learned")]


class _UnsuitedError(Exception):
    """The events do not suit a method. The message says why."""


def analyse(
    events: Events,
    pcim: PCIM | None,
    cubescope: CubeScope | None,
    seed: int,
    threads: int | None,
    scheduler: str | None,
    progress: Progress,
    validation: Any = None,
) -> Analysis:
    events = _with_both_views(events)
    if pcim is not None and pcim.component_labels:
        events = _with_components(events, pcim, progress)
    found = Analysis(events, seed, pcim is not None, cubescope is not None, validation)

    def attempt(part: str, work: Callable[[], Result]) -> Result | None:
        try:
            return work()
        except (_UnsuitedError, InputError, LimitError) as error:
            found.skipped[part] = str(error)
            return None

    # Made outside `attempt`, so that a bad seed, thread count or scheduler is an error.
    executor = executor_for(threads, scheduler)
    default_pcim = PCIM(seed=seed, threads=threads, scheduler=scheduler)
    default_cubescope = CubeScope(seed=seed, threads=threads, scheduler=scheduler)
    if cubescope is None:
        found.scan = attempt("regimes", lambda: _scan(default_cubescope, events, progress))
    else:
        scanned = cubescope.scan(events, progress)
        found.keyed = scanned if isinstance(scanned, KeyedScan) else None
        found.scan = scanned.pooled if isinstance(scanned, KeyedScan) else scanned
    if pcim is None:
        found.sample = sample_of(events.sequences(), _LEARNED)
        learned = events if found.sample is None else Thinned(events, found.sample)
        if found.sample is not None or not _affords_trial(events.sequences()):
            default_pcim = HastyPCIM.like(default_pcim)
        found.model = attempt("rules", lambda: _fit(default_pcim, learned, progress))
    else:
        found.model = pcim.fit(events, progress, validation=validation)
        found.events = events = Bridge(pcim.model_.components, pcim.model_.regimes).onto(events)

    progress("Writing the report", 0, 1)
    if found.scan is not None:
        attributes = found.scan.settings.attributes
        if attributes != tuple(events.options.attrs or ()):
            found.events = events = events.replace(attrs=attributes)
        timeline = Timeline.of_scan(found.scan, events.stream())
        if cubescope is None and (filled := np.count_nonzero(timeline.events)) < _FEWEST_WINDOWS:
            windows = counted(int(filled), "window")
            found.skipped["regimes"] = f"The events fall in {windows} of time, too few to compare."
            timeline = replace(timeline, segments=[])
        if found.keyed is not None:
            (key,) = events.replace(attrs=(found.keyed.settings.per,)).stream().attributes
            timeline = replace(timeline, key=as_category(key))
        found.timeline = timeline
        found.incidents = listed(found.keyed or found.scan, timeline)
        found.cycles = cycles(timeline)
        found.changes = changes(timeline, found.cycles, found.incidents)
        found.volume_ahead = volume_ahead(timeline)
    if found.model is not None:
        model, sequences = found.model.model_, events.sequences()
        # The edges of a model's tests may only tell busy sequences from quiet ones.
        found.edges = (
            measure_edges(model, sequences, executor, progress)
            if model.edges is None
            else model.edges
        )
        found.triggers = triggers(found.edges, sequences)
        found.prospects = attempt("forecast", lambda: _forecast(found, progress))
    return found


def _with_components(events: Events, pcim: PCIM, progress: Progress) -> Events:
    """Found before the time that the backtest forecasts, so that one set of labels serves all."""
    until = events.clock.moment(tested_from(events.sequences()))
    return with_component_labels(
        events, count=pcim.component_count, until=until, seed=pcim.seed, progress=progress
    )


def _with_both_views(events: Events) -> Events:
    if events.options.label is None or events.options.attrs is None:
        return events.replace(needs=("sequences", "stream"))
    return events


def _scan(cubescope: CubeScope, events: Events, progress: Progress) -> Scan:
    if _has_own_clocks(events.sequences()):
        raise _UnsuitedError(
            "The sequences all start at the same time, so each seems to keep its own clock, "
            "and there is no shared timeline. Give --window to scan it all the same."
        )
    _check_enough(_count(events), _count(events))
    if events.start == events.end:
        raise _UnsuitedError("The events all have the same time.")
    scan = cubescope.scan(events, progress)
    assert isinstance(scan, Scan)
    return scan


def _affords_trial(sequences: Sequences) -> bool:
    arrivals = len(sequences.ticks)
    return arrivals <= _MOST_TRIED and arrivals * len(sequences.label_names) <= _MOST_TRIAL_WORK


def _fit(pcim: PCIM, events: Events, progress: Progress) -> PCIM:
    sequences = events.sequences()
    if len(sequences.label_names) == len(sequences.starts) == 1:
        raise _UnsuitedError(
            "The events are all of one type and in one sequence, so one cannot trigger another. "
            "--label names the column that gives an event's type, and --by whose event it is."
        )
    _check_enough(len(sequences.ticks), int(sequences.sizes.sum()))
    return pcim.fit(events, progress)


def _forecast(found: Analysis, progress: Progress) -> Prospects:
    assert found.model is not None
    if _has_own_clocks(found.events.sequences()):
        raise _UnsuitedError("Each sequence seems to keep its own clock, so they share no present.")
    if found.timeline is not None and found.timeline.counts_rows:
        raise _UnsuitedError("The clock only numbers the events, so it has no time to look into.")
    labels = None if found.sample is None else found.sample.labelled
    ahead = prospects(found.events, found.model, found.triggers, progress, labels)
    if isinstance(ahead, str):
        raise _UnsuitedError(ahead)
    return ahead


def _count(events: Events) -> int:
    weights = events.stream().weights
    return len(events) if weights is None else int(weights.sum())


def _check_enough(arrivals: int, events: int) -> None:
    if arrivals < _FEWEST_EVENTS:
        raise _UnsuitedError(
            f"With {counted_events(events, arrivals)}, a pattern cannot be told from chance. "
            f"It takes at least {_FEWEST_EVENTS}{' batches' * (events > arrivals)}."
        )


def _has_own_clocks(sequences: Sequences) -> bool:
    """Whether times count from each sequence's start: nearly all begin at the number zero."""
    firsts = sequences.offsets[:-1][np.diff(sequences.offsets) > 0]
    if sequences.clock.kind == "date" or len(firsts) < 10:
        return False
    # A busy stream on a coarse clock has every sequence at every step, zero included.
    crowded = len(np.unique(sequences.ticks)) * len(firsts) < 2 * len(sequences.ticks)
    return bool(np.mean(sequences.ticks[firsts] == 0) > 0.95) and not crowded
