"""One correction for the whole search: from a peak's nats to the chance of its like in a file."""

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.offline.edges import running_sums
from eventscope.detect.offline.expectation import Fitted
from eventscope.detect.offline.search import EPOCHS
from eventscope.events.clock import FOREVER

_HOURS = 1 / 8  # of a day on either side, which count as the same time of day
# By how much a record must pass the rest: alone, or with one other, two others and so on.
_GAPS = np.array([1.5, *[2.0] * 6])
_WILD = 3.0  # times the expected count, and as many events again
_SUSPECTS = 12  # highest peaks, which may all be incidents
_FEWEST = 6  # peaks, from which they have a tail


def surprise(
    nats: NDArray[np.float64], times: NDArray[np.int64], reach: NDArray[np.int64], is_heavy: bool
) -> NDArray[np.float64]:
    """Minus the log of how many peaks as high are due among these, which are alike.

    Where such peaks come all the time, as when ids turn over, their own tail overrules the theory
    (an empirical null, after Efron). Peaks whose `times` are within `reach` count once.
    A tail that `is_heavy` is taken to be Pareto's, and otherwise exponential.
    """
    heights = np.log1p(np.maximum(nats, 0)) if is_heavy else nats
    order, found = np.argsort(-heights, kind="stable"), list[float]()
    times, reach = times[order], reach[order]
    while len(order) and len(found) < 6 * _SUSPECTS:
        found.append(heights[order[0]])
        is_apart = np.abs(times - times[0]) > np.maximum(reach, reach[0])
        order, times, reach = order[is_apart], times[is_apart], reach[is_apart]
    tops = np.array(found)
    if len(tops) < _FEWEST:
        return np.full(len(nats), np.inf)
    rank = min(len(tops) // 4 + 1, _SUSPECTS)
    ranks = np.arange(rank, min(4 * rank, len(tops) * 3 // 4))
    scale = max(float((ranks * (tops[ranks - 1] - tops[ranks])).mean()), 1e-6)
    return np.asarray((heights - tops[rank - 1]) / scale - np.log(rank))


def is_record(fitted: Fitted, span: tuple[int, int], sign: int, day: int | None) -> bool:
    """Whether an interval plainly passes all but a few others of its length and time of day.

    This needs no tail, so it holds where a series is too wild for one. A `day` is in ticks.
    """
    edges = fitted.edges
    first = int(np.clip(edges.searchsorted(span[0], "right") - 1, 0, len(edges) - 2))
    bins = int(np.clip(edges.searchsorted(span[1]) - first, 1, len(edges) - 1 - first))
    sums = running_sums(fitted.counts, fitted.expected)
    (observed, expected), since = sums[:, bins:] - sums[:, :-bins], edges[:-bins] - edges[first]
    length = int(edges[first + bins] - edges[first])
    period = (
        day
        if day and length < day < FOREVER // 4
        else max(2 * length, (edges[-1] - edges[0]) // EPOCHS)
    )
    occasion, phase = np.divmod(since + period // 2, period)
    is_alike = (np.abs(phase - period // 2) <= _HOURS * period + length // 2) | (period != day)
    is_alike &= np.abs(since) >= length

    is_wild = has_bursts(fitted)
    if is_wild and sign < 0 and observed[first]:
        return False  # Such a series is mostly below its mean.
    if is_wild and period != day and np.ptp(occasion) < 3 * len(_GAPS):
        return False  # A long interval is a sum of its bursts, with too few others to pass.
    if sign < 0 and not is_wild:  # By roots, or the dips of busier hours would hide a silence.
        observed, expected = np.sqrt(np.maximum([observed, expected], 0))
    heights = sign * (observed - (expected[first] if is_wild else expected))
    tops = np.zeros(occasion[-1] - occasion[0] + 1 + len(_GAPS))
    np.maximum.at(tops, occasion[is_alike] - occasion[0], heights[is_alike])
    tops = -np.sort(-tops)[: len(_GAPS)]
    return bool((np.minimum(heights[first], np.append(np.inf, tops[:-1])) >= _GAPS * tops).any())


def has_bursts(fitted: Fitted) -> bool:
    """Whether the expectation is far passed so often that the counts must speak for themselves."""
    sums = running_sums(fitted.counts, fitted.expected)
    observed, expected = np.diff(sums[:, :: sums.shape[1] // (16 * EPOCHS) + 1])
    times = np.flatnonzero(observed > _WILD * (expected + _WILD))
    return len(np.unique(times * EPOCHS // len(observed))) > len(_GAPS)
