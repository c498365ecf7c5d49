"""Sequences cut into pieces for the kernels."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.events.views import Sequences

# Small enough for a shard's states to stay in the processor's cache.
SHARD_ROWS = 1 << 15


class Shard(NamedTuple):
    """Whole sequences, with the fields of `Sequences`. Rows count from the shard's first."""

    ticks: NDArray[np.int64]
    labels: NDArray[np.int32]
    offsets: NDArray[np.int64]
    first_scored: NDArray[np.int64]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]


def shard_bounds(sequences: Sequences) -> list[slice]:
    """Runs of sequences of about equal work. They do not depend on the number of workers."""
    count = len(sequences.starts)
    work = sequences.offsets[:-1] + np.arange(count)
    cuts = np.flatnonzero(np.diff(work // SHARD_ROWS)) + 1
    return [slice(first, last) for first, last in pairwise([0, *cuts.tolist(), count])]


def cut_shard(sequences: Sequences, bounds: slice) -> Shard:
    offsets = sequences.offsets[bounds.start : bounds.stop + 1]
    rows = slice(offsets[0], offsets[-1])
    # Copies, as numba would compile every kernel again for the read-only arrays that frames lend.
    return Shard(
        ticks=sequences.ticks[rows].copy(),
        labels=sequences.labels[rows].copy(),
        offsets=offsets - offsets[0],
        first_scored=sequences.first_scored[bounds] - offsets[0],
        starts=sequences.starts[bounds].copy(),
        ends=sequences.ends[bounds].copy(),
    )


def scored_rows(sequences: Sequences) -> NDArray[np.bool_]:
    first_scored = np.repeat(sequences.first_scored, np.diff(sequences.offsets))
    return np.arange(len(sequences.ticks)) >= first_scored


def total_exposure(sequences: Sequences) -> float:
    """The time watched, in ticks. A float, since the sum may pass the range of int64."""
    return float(np.sum(sequences.ends - sequences.starts, dtype=np.float64))
