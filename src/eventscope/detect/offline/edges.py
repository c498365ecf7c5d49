"""An incident's start and end: where its deviance is highest, among bins and then among events."""

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.statistic import deviances

Span = tuple[int, int]  # ticks, half open

_IDLE = 0.03  # of the busiest time in a fall: one that brings less is no part of it


def best_span(
    starts: NDArray[np.float64], ends: NDArray[np.float64], sign: int, end: int
) -> tuple[int, int]:
    """The places of the best start and end, moving each in turn from the `end` given.

    Both have three lines: the tick, and the events observed and expected before it.
    """
    first = 0
    for _ in range(3):
        first = _best(ends[:, end, None] - starts, sign)
        end = _best(ends - starts[:, first, None], sign)
    return first, end


def _best(spans: NDArray[np.float64], sign: int) -> int:
    length, observed, expected = spans
    return int(np.where(length > 0, sign * deviances(observed, expected), -np.inf).argmax())


def running_sums(counts: NDArray[np.float64], expected: NDArray[np.float64]) -> NDArray[np.float64]:
    """A line for each, with what lies before each edge of the bins."""
    return np.pad(np.cumsum([counts, expected], axis=1), [(0, 0), (1, 0)])


def among_bins(
    edges: NDArray[np.int64],
    counts: NDArray[np.float64],
    expected: NDArray[np.float64],
    span: Span,
    reach: int,
    sign: int,
) -> Span:
    """Each edge moves by at most `reach` ticks."""
    sums = running_sums(counts, expected)
    table = np.vstack([edges - edges[0], sums])
    starts, ends = (np.flatnonzero(np.abs(edges - edge) <= reach) for edge in span)
    first, end = best_span(
        table[:, starts], table[:, ends], sign, int(edges[ends].searchsorted(span[1]))
    )
    first, end = starts[first], ends[end]
    if sign < 0 and first < end:
        busy = np.flatnonzero(expected[first:end] >= _IDLE * expected[first:end].max())
        first, end = first + busy[0], first + busy[-1] + 1
    return int(edges[first]), int(edges[end])


def among_events(
    edges: NDArray[np.int64],
    expected: NDArray[np.float64],
    zones: list[tuple[Span, float, NDArray[np.int64], NDArray[np.float64]]],
    span: Span,
    step: int,
    sign: int,
) -> Span:
    """There is a zone around each edge: its span, the events before it, and its ticks and events.

    An event lasts one `step` of the clock.
    """
    due, origin, tables = np.append(0, expected.cumsum()), edges[0], []
    for is_end, ((low, high), before, ticks, events) in enumerate(zones):
        bins = edges[(edges >= low) & (edges <= high)]
        # A rise begins with an event, and ends with one. A fall lies between two.
        own = ticks + step * (is_end == (sign > 0))
        times = np.unique(np.minimum(np.concatenate([own, bins]), edges[-1]))
        seen = before + np.append(0, events.cumsum())[ticks.searchsorted(times)]
        tables.append(
            (
                times,
                np.array([times - origin, seen, np.interp(times - origin, edges - origin, due)]),
            )
        )
    (starts, start_table), (ends, end_table) = tables
    first, end = best_span(
        start_table, end_table, sign, min(int(ends.searchsorted(span[1])), len(ends) - 1)
    )
    return int(starts[first]), int(ends[end])


def total(edges: NDArray[np.int64], by_bin: NDArray[np.float64], span: Span) -> float:
    """Over a span, which takes its share of the bins at its ends."""
    before = np.interp(np.array(span) - edges[0], edges - edges[0], np.append(0, by_bin.cumsum()))
    return float(before[1] - before[0])
