"""How many events of each label to expect over a horizon."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.events.sharded import Cut
from eventscope.forecast.effort import MAX_RUN_EVENTS, Effort, plan_effort, runaway
from eventscope.forecast.future import Future, Histories, new_rows, replay_history
from eventscope.forecast.moments import observe
from eventscope.forecast.outlook import Outlook
from eventscope.forecast.sampler import RUNAWAY, run
from eventscope.forecast.steering import Steering, plain_steering
from eventscope.progress import Progress
from eventscope.workers import Executor

# Counts are tallied in bins, so that memory does not grow with the samples: exactly up to
# _EXACT, and beyond that in steps of about 1%.
_EXACT, _BINS_A_DOUBLING, _BINS = 256, 64, 4096
COUNT = np.dtype(
    [
        ("expected", np.float64),
        ("std_error", np.float64),  # of `expected`
        ("low", np.int64),  # the count itself falls in low..high 95% of the time, or more
        ("high", np.int64),
        ("variance", np.float64),  # of the count itself
    ]
)


class _Tally(NamedTuple):
    """By label."""

    counts: NDArray[np.float64]  # of the current run
    bins: NDArray[np.int64]
    moments: NDArray[np.float64]  # mean and squared deviations: of the integrated rate; of counts


def expected_counts(
    outlook: Outlook, effort: Effort, executor: Executor, progress: Progress
) -> tuple[NDArray[np.void], int]:
    """A COUNT for each sequence and label, and the number of samples behind each."""
    labels = len(outlook.labels)

    def count(cut: Cut, samples: int) -> tuple[NDArray[np.void], int]:
        future, histories = outlook.start(cut, MAX_RUN_EVENTS)
        steering = plain_steering(future, MAX_RUN_EVENTS, integrates=True)
        tally = _Tally(
            np.zeros(labels), np.zeros((labels, _BINS), np.int64), np.zeros((labels, 2, 2))
        )
        found = np.zeros((len(histories.keys), labels), COUNT)
        if not _count(future, steering, histories, samples, tally, found):
            raise runaway(outlook, future, MAX_RUN_EVENTS)
        return found, int(steering.account["steps"][0])

    samples, size = plan_effort(outlook, effort, lambda at, n: count(outlook.cut(at), n)[1])
    parts, pieces = [], outlook.pieces(size)
    for part, _ in executor.map(lambda cut: count(cut, samples), map(outlook.cut, pieces)):
        parts.append(part)
        progress("Forecasting", len(parts), len(pieces))
    found = np.concatenate(parts)
    batch = np.array([outlook.model.mean_batch(label) for label in outlook.labels])
    # A label that no sample gave a rate may still come, after some event that none drew.
    unseen = (found["expected"] == 0) & (found["expected"].sum(axis=1, keepdims=True) > 0)
    found["std_error"][unseen & ~np.isin(outlook.labels, list(outlook.never))] = 1 / samples
    found["expected"] *= batch
    found["std_error"] *= batch
    return found, samples


@kernel
def _count(
    future: Future,
    steering: Steering,
    histories: Histories,
    samples: int,
    tally: _Tally,
    found: NDArray[np.void],
) -> bool:
    """The expectation is the mean integrated rate, so no event of the label need be drawn."""
    for sequence in range(len(found)):
        replay_history(future, histories, sequence)
        sample = int(np.int64(0))  # Typed, as `ALONE` is.
        while sample < samples:
            value, alike = run(future, steering, histories.keys[sequence], sample, samples - sample)
            if value == RUNAWAY:
                return False
            for row in range(*new_rows(future)):
                tally.counts[future.process.tracker.labels[row]] += future.sizes[row]
            for label in range(len(tally.counts)):
                observe(tally.moments[label, 0], steering.integrals[label], alike, sample)
                observe(tally.moments[label, 1], tally.counts[label], alike, sample)
                tally.bins[label, _bin(tally.counts[label])] += alike
                tally.counts[label] = 0.0
            sample += alike
        for label in range(len(tally.counts)):
            count, moments = found[sequence, label], tally.moments[label]
            count["expected"] = moments[0, 0]
            count["std_error"] = math.sqrt(moments[0, 1] / (samples - 1) / samples)
            count["variance"] = moments[1, 1] / (samples - 1)
            count["low"], count["high"] = _empty_bins(tally.bins[label], samples)
    return True


@step
def _bin(count: float) -> int:
    if count < _EXACT:
        return int(count)
    return min(_EXACT + int(_BINS_A_DOUBLING * math.log2(count / _EXACT)), _BINS - 1)


@step
def _least_in(bin: int) -> int:
    if bin < _EXACT:
        return bin
    return math.ceil(min(_EXACT * 2.0 ** ((bin - _EXACT) / _BINS_A_DOUBLING), 2.0**62))


@step
def _empty_bins(bins: NDArray[np.int64], samples: int) -> tuple[int, int]:
    """Clear `bins`, and return the bounds that leave at most 2.5% of the samples on each side."""
    spare, seen, low, high, bin = samples // 40, 0, 0, 0, 0
    while seen < samples:
        low = bin if seen <= spare else low
        high = bin if seen < samples - spare else high
        seen += bins[bin]
        bins[bin] = 0
        bin += 1
    return _least_in(low), _least_in(high + 1) - 1
