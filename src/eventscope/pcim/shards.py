"""Sequences cut into pieces for the kernels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.events.sharded import Cut, Sharded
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


def cuts_of(sequences: Sharded) -> tuple[Iterator[Cut], int]:
    """The shards, which are not loaded yet, and their number."""
    runs = sequences.runs(SHARD_ROWS)
    return map(sequences.cut, runs), len(runs)


def load_shard(cut: Cut) -> Shard:
    part = cut.load()
    return Shard(*(getattr(part, field) for field in Shard._fields))


def scored_rows(sequences: Sequences) -> NDArray[np.bool_]:
    first_scored = np.repeat(sequences.first_scored, np.diff(sequences.offsets))
    return np.arange(len(sequences.ticks)) >= first_scored


def total_exposure(sequences: Sequences) -> float:
    """The time watched, in ticks. A float, since the sum may pass the range of int64."""
    return float(np.sum(sequences.ends - sequences.starts, dtype=np.float64))
