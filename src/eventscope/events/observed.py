"""When each sequence was being watched."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.timeline import Timeline
from eventscope.text import counted, quoted

Ticks = NDArray[np.int64]

_ENOUGH_SEQUENCES = 5  # to see a pattern in how they open


class Arrivals(NamedTuple):
    owners: NDArray[np.int32]
    ticks: Ticks
    labels: NDArray[np.int32]
    sizes: NDArray[np.int64]

    def take(self, rows: NDArray[Any]) -> "Arrivals":
        return Arrivals(self.owners[rows], self.ticks[rows], self.labels[rows], self.sizes[rows])

    def offsets(self, sequences: int) -> NDArray[np.int64]:
        """Where each sequence begins among sorted arrivals, and where the last one ends."""
        numbers = np.arange(sequences + 1, dtype=np.int32)
        return np.searchsorted(self.owners, numbers).astype(np.int64)


def watch_periods(
    arrivals: Arrivals, names: pl.Series, timeline: Timeline, observed: str, notes: list[str]
) -> tuple[Ticks, Ticks, Ticks]:
    """Each sequence's start and end, and the first tick at which its events are scored."""
    starts, ends = (np.full(len(names), tick, np.int64) for tick in (timeline.start, timeline.end))
    scored_from = starts.copy()
    offsets = arrivals.offsets(len(names))
    active = np.flatnonzero(np.diff(offsets))
    if observed != "shared":
        firsts = arrivals.ticks[offsets[active]]
        starts[active] = np.maximum(firsts, timeline.start)
        scored_from[active] = np.maximum(firsts + 1, timeline.start)
    if observed == "own":
        ends[active] = np.maximum(arrivals.ticks[offsets[active + 1] - 1], timeline.start)
    if (spans := timeline.spans) is not None:
        listed = names.search_sorted(spans.names).to_numpy()
        ends[listed] = np.minimum(spans.ends, timeline.end)
        scored_from[listed] = np.maximum(spans.starts, timeline.start)
        starts[listed] = np.minimum(scored_from[listed], ends[listed])
        if len(unlisted := names.filter(~names.is_in(spans.names.implode()))):
            notes.append(
                f"--spans leaves out {counted(len(unlisted), 'sequence')}, such as "
                f"{quoted(unlisted[0])}; --observed {observed} applies there."
            )
        history = arrivals.owners[arrivals.ticks < scored_from[arrivals.owners]]
        if early := int(np.isin(history, listed).sum()):
            notes.append(f"Kept {counted(early, 'row')} before their span only as history.")
    return starts, ends, scored_from


def guess_observed(arrivals: Arrivals) -> str:
    """`since-first` where sequences plainly open at different times, else `shared`.

    A late first event is no sign by itself: a quiet machine has one too.
    """
    offsets = arrivals.offsets(int(arrivals.owners[-1]) + 1)
    firsts, lasts = arrivals.ticks[offsets[:-1]], arrivals.ticks[offsets[1:] - 1]
    period, lives = float(lasts.max() - firsts.min()), lasts - firsts
    if np.count_nonzero(lives) < _ENOUGH_SEQUENCES:
        return "shared"
    waits = firsts - firsts.min()
    if np.quantile(waits, 0.75) < 0.1 * period:
        return "shared"
    all_brief = np.quantile(lives[lives > 0], 0.95) < period / 3
    opens = (
        all_brief
        or _have_opening_label(arrivals, firsts)
        or _join_late(arrivals, offsets, waits, lives > 0.1 * period)
    )
    return "since-first" if opens else "shared"


def _have_opening_label(arrivals: Arrivals, firsts: Ticks) -> bool:
    """Whether a label such as `created` opens nearly every sequence, and seldom comes later."""
    at_opening = np.bincount(arrivals.labels[arrivals.ticks == firsts[arrivals.owners]])
    label = at_opening.argmax()
    overall = int(np.count_nonzero(arrivals.labels == label))
    return bool(
        at_opening[label] >= 0.8 * max(len(firsts), overall)
        and overall < 0.7 * len(arrivals.labels)
    )


def _join_late(
    arrivals: Arrivals, offsets: NDArray[np.int64], waits: Ticks, lasting: NDArray[np.bool_]
) -> bool:
    """Whether most sequences are steadily busy, but only after a far longer silence."""
    gaps = np.diff(arrivals.ticks, prepend=0)
    gaps[offsets[:-1]] = 0
    longest = np.maximum.reduceat(gaps, offsets[:-1])
    return bool(np.mean(lasting & (waits // 5 > longest)) > 0.5)
