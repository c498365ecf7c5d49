"""Share out one label's events among its possible causes and its backgrounds.

The rate is a sum. A cause adds a term for each window after its events. The backgrounds take what
is no cause's doing: how busy a sequence is, its busy spells, and the hour.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import SECONDS
from eventscope.pcim.graph import additive
from eventscope.pcim.graph.lags import (
    Moments,
    count_by_lag,
    count_each_by_lag,
    sampled,
    time_by_lag,
)
from eventscope.pcim.graph.traces import EVER, Traces

# Some terms' values, `[term, event]`, and their integrals over the time watched.
Block = tuple[NDArray[Any], NDArray[np.float64]]

MOST_CAUSES = 40  # tried for one label
MOST_EVENTS = 20_000  # of one label; more are sampled
LEAST_GAIN = 2.0

_AT_ONCE = 50_000  # pairs of an event and a source, whose counts stay in the processor's cache
_FEWEST_AN_HOUR = 5  # events for each hour of a day or week, for it to have a term of its own


class Credit(NamedTuple):
    cause: int
    effect: int
    gain: float  # nats, on the events that were sampled
    share: float  # of the effect's events that were
    by_lag: NDArray[np.float64]  # the events that the cause accounts for in each window
    linked: bool  # whether most of them came from neighbours

    @property
    def events(self) -> float:
        return float(self.by_lag.sum())

    @property
    def is_slow(self) -> bool:
        """Whether it lies mostly at the long lags, where a busy spell can pass for a cause."""
        return bool(self.by_lag[_first_slow(len(self.by_lag)) :].sum() > self.events / 2)


def _first_slow(windows: int) -> int:
    return (windows + 1) // 2


def _batches(causes: list[int], at: Moments) -> list[list[int]]:
    size = max(_AT_ONCE // len(at.ticks), 1)
    return [causes[first : first + size] for first in range(0, len(causes), size)]


class Attribution:
    def __init__(self, traces: Traces, lags: NDArray[np.int64]) -> None:
        """`lags` are rising ticks, from 0."""
        self._traces, self._lags = traces, lags
        sequences, places = traces.sequences, [False, True] if len(traces.links) else [False]
        sources = [
            traces.source(label, linked) for label in range(len(traces.events)) for linked in places
        ]
        self._sources = Moments(*map(np.concatenate, zip(*sources, strict=True)))
        bounds = np.cumsum([0, *(len(source.ticks) for source in sources)])
        # By label and place.
        self._parts = np.column_stack([bounds[:-1], bounds[1:]]).reshape(-1, len(places), 2)
        times = [time_by_lag(source, lags, sequences).sum(axis=1) for source in sources]
        self._times = np.reshape(times, (-1, len(places), len(lags) - 1))
        self._sizes = np.diff(self._parts[:, 0]).ravel()
        slow = lags[1:][_first_slow(len(lags) - 1) :]
        self._around = np.concatenate([-slow[::-1], slow])
        self._times_around = [
            time_by_lag(events, self._around, sequences).sum(axis=1) for events in traces.events
        ]
        self._all_around = np.sum(self._times_around, axis=0)
        self._activity = np.diff(sequences.offsets) / traces.spans
        self._cycles = list(self._hourly_integrals())

    def credits(self, effect: int, asked: list[int]) -> list[Credit]:
        """What the fit loses without each cause. The `asked` are tried whatever their promise."""
        rows = self._traces.scored_rows[effect]
        if not len(rows):
            return []
        chosen = rows[sampled(len(rows), MOST_EVENTS)]
        at, share = self._traces.everything.take(chosen), len(chosen) / len(rows)
        causes = self._likely_causes(chosen, [effect, *asked])
        bins, places = len(self._lags) - 1, self._parts.shape[1]
        most = len(causes) * places * (bins + 1) + 1 + len(self._around) + 24 + 168
        gatherer = additive.Gatherer(most, len(chosen), share)
        for block in self._blocks(at, effect, causes):
            gatherer.add(*block)
        terms = gatherer.terms
        floor = 0.01 / self._traces.spans.sum()
        full = additive.fit(terms, len(chosen), floor)
        first = len(full.weights) - len(causes) * places * bins
        found, by_cause = [], full.weights[first:].reshape(len(causes), places, bins) / share
        for rank in np.flatnonzero(by_cause.any(axis=(1, 2))).tolist():
            cause, weights = causes[rank], by_cause[rank]
            own = slice(first + rank * places * bins, first + (rank + 1) * places * bins)
            gain = additive.without(terms, full, own, floor, LEAST_GAIN)
            if cause == effect:
                gain -= np.count_nonzero(weights) / 2  # what chance gains from separate bins
            if gain >= LEAST_GAIN:
                linked = bool(weights.sum(axis=1).argmax())
                found.append(Credit(cause, effect, gain, share, weights[int(linked)], linked))
        return found

    def _likely_causes(self, rows: NDArray[np.intp], certain: list[int]) -> list[int]:
        """With many labels, those that come just before the rows more often than chance has it."""
        labels, kinds = self._traces.sequences.labels, len(self._parts)
        before = np.maximum(rows - np.arange(1, 4)[:, None], 0)
        seen = np.bincount(labels[before].ravel(), minlength=kinds)
        expected = self._sizes * before.size / len(labels)
        promising = np.argsort((expected - seen) / np.sqrt(expected + 1), kind="stable")
        return list(dict.fromkeys([*certain, *promising[:MOST_CAUSES].tolist()]))[:MOST_CAUSES]

    def _blocks(self, at: Moments, effect: int, causes: list[int]) -> Iterator[Block]:
        yield from self._backgrounds(at, effect, causes)
        for some in _batches(causes, at):
            counts, times = self._counts(at, some, self._lags), self._times[some].cumsum(axis=2)
            # Nested windows, from 0, leave chance less room. But a label's repeats may be
            # periodic, and must be fitted well or other labels get the credit for them.
            if some[0] == effect:
                counts[0], times[0] = np.diff(counts[0], axis=1, prepend=0), self._times[effect]
            yield counts.reshape(times.size, -1), times.ravel()

    def _counts(self, at: Moments, causes: list[int], lags: NDArray[np.int64]) -> NDArray[np.int32]:
        """By cause, place, nested bin and moment."""
        counts = count_each_by_lag(at, self._sources, self._parts[causes].reshape(-1, 2), lags)
        return counts.reshape(len(causes), -1, *counts.shape[1:])

    def _backgrounds(self, at: Moments, effect: int, causes: list[int]) -> Iterator[Block]:
        traces = self._traces
        yield np.ones((1, len(at.ticks))), traces.spans.sum(keepdims=True)
        spans = traces.spans[at.owners]
        for some in _batches(causes if len(traces.spans) > 1 else [], at):
            counts = self._counts(at, some, EVER)
            counts[0, 0] -= some[0] == effect  # An event is no part of its own background.
            sizes = np.diff(self._parts[some]).ravel().astype(np.float64)
            yield counts.reshape(len(sizes), -1) / spans, sizes
        if len(self._around):
            # Other labels on both sides of a moment tell a busy spell; a cause is on one side.
            others = count_by_lag(at, traces.everything, self._around)
            others -= count_by_lag(at, traces.events[effect], self._around)
            times = self._all_around - self._times_around[effect]
            for cut in range(len(self._around) // 2):
                inner = slice(cut, len(times) - cut)
                yield others[inner].sum(axis=0, keepdims=True), times[inner].sum(keepdims=True)
        for hour, integrals in self._cycles:
            if len(at.ticks) >= _FEWEST_AN_HOUR * len(integrals):
                hours = at.ticks // hour % len(integrals)
                during = hours == np.arange(len(integrals))[:, None]
                yield during * self._activity[at.owners], integrals

    def _hourly_integrals(self) -> Iterator[tuple[int, NDArray[np.float64]]]:
        """The ticks in an hour, and the sequences' activity in each hour of a day and of a week."""
        sequences = self._traces.sequences
        clock, period = sequences.clock, sequences.ends.max() - sequences.starts.min()
        hour = clock.ticks(SECONDS["h"] / clock.seconds_per_unit) if clock.seconds_per_unit else 0
        for hours in (24, 168):
            if hour >= clock.resolution and period >= 3 * hours * hour:
                ends = np.array([sequences.starts, sequences.ends])
                cycles, rest = np.divmod(ends, hours * hour)
                spent = (
                    np.diff(cycles * hour + np.clip(rest - at * hour, 0, hour), axis=0)[0]
                    for at in range(hours)
                )
                yield hour, np.array([time @ self._activity for time in spent])
