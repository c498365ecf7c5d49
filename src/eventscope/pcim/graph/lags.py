"""How many events of one label lie at each lag from given moments, within their sequences."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.events.views import Sequences


class Moments(NamedTuple):
    """Sorted by sequence, then by time."""

    owners: NDArray[np.int64]
    ticks: NDArray[np.int64]

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Moments":
        return Moments(self.owners[rows], self.ticks[rows])


def all_moments(sequences: Sequences) -> Moments:
    owners = sequences.owners
    return Moments(owners, sequences.ticks)


def sampled(count: int, most: int) -> NDArray[np.intp]:
    """At most so many of `count` rows, in order."""
    if count <= most:
        return np.arange(count)
    # By a multiplier prime to everything in sight, as a plain stride could lock on to a cycle.
    return np.sort(np.arange(most) * 2_654_435_761 % count)


def on_neighbours(events: Moments, links: NDArray[np.integer]) -> Moments:
    """A copy of each event in every sequence that is linked to its own."""
    senders, receivers = np.concatenate([links, links[:, ::-1]]).astype(np.int64).T
    firsts = events.owners.searchsorted(senders)
    sizes = events.owners.searchsorted(senders, "right") - firsts
    rows = np.repeat(firsts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    copies = Moments(np.repeat(receivers, sizes), events.ticks[rows])
    return copies.take(np.lexsort((copies.ticks, copies.owners)))


def count_by_lag(at: Moments, events: Moments, lags: NDArray[np.int64]) -> NDArray[np.int32]:
    """`[bin, moment]`: the events whose age then is over `lags[bin]`, up to `lags[bin + 1]`.

    `lags` rise. A negative age is one still to come.
    """
    older = _older(at, events, lags)
    return older[:-1] - older[1:]


def count_each_by_lag(
    at: Moments, events: Moments, parts: NDArray[np.int64], lags: NDArray[np.int64]
) -> NDArray[np.int32]:
    """`[part, bin, moment]`, in nested bins, for the events `parts[part, 0]:parts[part, 1]`."""
    older = np.empty((len(parts), len(lags), len(at.ticks)), np.int32)
    _count_older(at, events, parts, lags, older)
    return older[:, :1] - older[:, 1:]


def _older(at: Moments, events: Moments, lags: NDArray[np.int64]) -> NDArray[np.int32]:
    older = np.empty((1, len(lags), len(at.ticks)), np.int32)
    _count_older(at, events, np.array([[0, len(events.ticks)]]), lags, older)
    return np.asarray(older[0])


def time_by_lag(
    events: Moments, lags: NDArray[np.int64], sequences: Sequences
) -> NDArray[np.float64]:
    """`[bin, event]`: the ticks for which the event was of that age while it was watched."""
    youngest = sequences.starts[events.owners] - events.ticks
    oldest = sequences.ends[events.owners] - events.ticks
    return np.diff(np.clip(lags[:, None], youngest, oldest), axis=0).astype(np.float64)


def waits(at: Moments, events: Moments, beyond: int = 0, ahead: bool = True) -> NDArray[np.float64]:
    """The ticks from each moment to the nearest event over `beyond` ahead or behind, else inf."""
    older = _older(at, events, np.array([-beyond - 1 if ahead else beyond]))
    nearest = events.take(np.clip(older[0] - (not ahead), 0, len(events.ticks) - 1))
    lags = (nearest.ticks - at.ticks) * (1 if ahead else -1)
    return np.where((nearest.owners == at.owners) & (lags > beyond), lags, np.inf)


@kernel
def _count_older(
    at: Moments,
    events: Moments,
    parts: NDArray[np.int64],
    lags: NDArray[np.int64],
    older: NDArray[np.int32],
) -> None:
    for part in range(len(parts)):
        first, end = parts[part, 0], parts[part, 1]
        own = Moments(events.owners[first:end], events.ticks[first:end])
        _count_part(at, own, lags, older[part])


@step
def _count_part(
    at: Moments, events: Moments, lags: NDArray[np.int64], older: NDArray[np.int32]
) -> None:
    """Each count includes all the events of earlier sequences, which differences cancel."""
    for moment in range(len(at.ticks)):
        owner, tick, passed = at.owners[moment], at.ticks[moment], 0
        for edge in range(len(lags)):
            # Most bins are empty, and then the last edge's count holds for this one too.
            if not edge or (passed and not _is_older(events, passed - 1, owner, tick, lags[edge])):
                passed, stride = older[edge, moment - 1] if moment else 0, 1
                while stride:  # Gallops, as there may be far more events than moments.
                    row = passed + stride - 1
                    if row < len(events.ticks) and _is_older(events, row, owner, tick, lags[edge]):
                        passed, stride = row + 1, 2 * stride
                    else:
                        stride //= 2
            older[edge, moment] = passed


@step
def _is_older(events: Moments, row: int, owner: int, tick: int, lag: int) -> bool:
    other, then = events.owners[np.uint64(row)], events.ticks[np.uint64(row)]
    return bool((other < owner) | ((other == owner) & (tick - then > lag)))
