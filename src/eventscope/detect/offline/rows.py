"""A file's rows in a stretch of time, for the few stretches that hold an incident."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.causes import Slice
from eventscope.detect.offline.edges import Span
from eventscope.detect.offline.series import Census
from eventscope.detect.offline.slices import codes_of
from eventscope.events.flow import Flow
from eventscope.events.views import Stream

_SAMPLE = 20_000  # rows


class Sample(NamedTuple):
    codes: list[NDArray[np.uint32]]  # by attribute
    events: NDArray[np.float64]  # that each row stands for

    def of(self, conditions: Slice) -> "Sample":
        inside = _matching(self.codes, conditions, len(self.events))
        return Sample([own[inside] for own in self.codes], self.events[inside])


class Rows:
    def __init__(self, census: Census) -> None:
        self._census, self._edges = census, census.axis.edges(1)

    def count(self, conditions: Slice, span: Span) -> float:
        names = [self._census.names[attribute] for attribute, _ in conditions]
        own = tuple(enumerate(code for _, code in conditions))

        def count(part: Stream) -> int:
            inside = _matching(codes_of(part, names), own, len(part.ticks))
            return int(
                np.count_nonzero(inside) if part.weights is None else part.weights.sum(where=inside)
            )

        return float(sum(self._flow(span).map(count)))

    def instants(
        self, conditions: Slice, span: Span
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The distinct ticks of a slice's events, and the events at each."""
        names = [self._census.names[attribute] for attribute, _ in conditions]
        own = tuple(enumerate(code for _, code in conditions))

        def matching(part: Stream) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
            rows = np.flatnonzero(_matching(codes_of(part, names), own, len(part.ticks)))
            return part.ticks[rows], _events(part, rows)

        ticks, events = map(np.concatenate, zip(*self._flow(span).map(matching), strict=True))
        firsts = np.flatnonzero(np.diff(ticks, prepend=ticks[:1] - 1))
        return ticks[firsts], np.add.reduceat(events, firsts).astype(np.float64)

    def sample(self, spans: list[Span]) -> Sample:
        """Of rows that are evenly spread, or of all if they are few."""
        flows = [self._flow(span) for span in spans]
        stride, found = sum(map(len, flows)) // _SAMPLE + 1, []
        for flow in flows:
            for first, end in pairwise([0, *flow.seams(), len(flow)]):
                part = flow[first:end].load()
                rows = np.arange(-first % stride, end - first, stride)
                thinned = Flow.of(part)[-first % stride :: stride].load()
                found.append(
                    [_events(part, rows) * float(stride), *codes_of(thinned, self._census.names)]
                )
        events, *codes = map(np.concatenate, zip(*found, strict=True))
        return Sample(codes, events)

    def by_slice(self, sample: Sample, codes: NDArray[np.int64]) -> NDArray[np.float64]:
        """At most how many events each slice has. `codes` has a column for each; -1 is any."""
        most = np.full(codes.shape[1], sample.events.sum())
        for own, wanted in zip(sample.codes, codes, strict=True):
            events = (
                np.bincount(own, sample.events, wanted.max() + 1) if wanted.max() >= 0 else most
            )
            most = np.where(wanted < 0, most, np.minimum(most, events[wanted]))
        return most

    def _flow(self, span: Span) -> Flow:
        census, bounds = self._census, []
        for tick in span:
            at = int(np.clip(self._edges.searchsorted(tick, "right") - 1, 0, len(self._edges) - 2))
            first, end = census.rows_before[at : at + 2].tolist()
            bounds.append(first + int(census.flow[first:end].load().ticks.searchsorted(tick)))
        return census.flow[bounds[0] : bounds[1]]


def _matching(codes: list[NDArray[np.uint32]], conditions: Slice, rows: int) -> NDArray[np.bool_]:
    inside = np.ones(rows, np.bool_)
    for attribute, code in conditions:
        inside &= codes[attribute] == code
    return inside


def _events(part: Stream, rows: NDArray[np.intp]) -> NDArray[np.int64]:
    return np.ones(len(rows), np.int64) if part.weights is None else part.weights[rows]
