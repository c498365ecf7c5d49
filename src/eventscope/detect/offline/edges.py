"""An incident's start and end: where its deviance is highest, among bins and then among events."""

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.statistic import deviances

Span = tuple[int, int]  # ticks, half open

_NEARLY = 0.98  # of the highest deviance: a fall ends where little more was due


def best_span(
    starts: NDArray[np.float64], ends: NDArray[np.float64], sign: int, end: int
) -> tuple[int, int]:
    """The places of the best start and end, moving each in turn from the `end` given.

    Both have three lines: the tick, and the events observed and expected before it.
    """
    first, least = 0, _NEARLY if sign < 0 else 1.0
    for turn in range(6):
        is_last = turn >= 4
        length, observed, expected = ends - starts[:, first, None] if turn % 2 else ends[:, end, None] - starts
        nats = np.where(length > 0, sign * deviances(observed, expected), -np.inf)
        good = np.flatnonzero(nats >= nats.max() * (least if is_last and nats.max() > 0 else 1))
        first, end = (first, int(good[0])) if turn % 2 else (int(good[-1]), end)
    return first, end


def among_bins(
    edges: NDArray[np.int64],
    counts: NDArray[np.float64],
    expected: NDArray[np.float64],
    span: Span,
    reach: int,
    sign: int,
) -> Span:
    """Each edge moves by at most `reach` ticks."""
    sums = np.pad(np.cumsum([counts, expected], axis=1), [(0, 0), (1, 0)])
    table = np.vstack([edges - edges[0], sums])
    starts, ends = (np.flatnonzero(np.abs(edges - edge) <= reach) for edge in span)
    first, end = best_span(table[:, starts], table[:, ends], sign, int(edges[ends].searchsorted(span[1])))
    return int(edges[starts[first]]), int(edges[ends[end]])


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
        tables.append((times, np.array([times - origin, seen, np.interp(times - origin, edges - origin, due)])))
    (starts, start_table), (ends, end_table) = tables
    first, end = best_span(start_table, end_table, sign, min(int(ends.searchsorted(span[1])), len(ends) - 1))
    return int(starts[first]), int(ends[end])
