"""When each sequence was being watched."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.timeline import Extent, Timeline
from eventscope.text import counted, quoted

Ticks = NDArray[np.int64]
Result = TypeVar("Result")

_ENOUGH_SEQUENCES = 5  # to see a pattern in how they open


class Arrivals(NamedTuple):
    owners: NDArray[np.int32]
    ticks: Ticks
    labels: NDArray[np.int32]
    sizes: NDArray[np.int64]

    @classmethod
    def of(cls, owners: NDArray[np.int32], timeline: Timeline, labels: NDArray[np.int32]) -> Self:
        ticks, counts = timeline.ticks, timeline.counts
        if counts is None:
            ones = np.broadcast_to(np.int64(1), len(owners))  # They take no memory.
            return cls(owners, ticks, labels, ones)
        rows = slice(None) if counts.all() else counts > 0  # A series keeps its zeros.
        return cls(owners[rows], ticks[rows], labels[rows], counts[rows])

    def take(self, rows: NDArray[Any]) -> "Arrivals":
        owners = self.owners[rows]
        sizes = (
            self.sizes[rows]
            if self.sizes.strides[0]
            else np.broadcast_to(self.sizes[:1], len(owners))
        )
        return Arrivals(owners, self.ticks[rows], self.labels[rows], sizes)

    def runs(self) -> NDArray[np.int64]:
        """Where each sequence begins among sorted arrivals, and where the last one ends."""
        changes = np.flatnonzero(self.owners[1:] != self.owners[:-1]) + 1
        return np.r_[0, changes, len(self.owners)] if len(self.owners) else np.zeros(1, np.int64)

    def map(self, function: Callable[["Arrivals"], Result]) -> Iterable[Result]:
        return [function(self)]

    def rebuilt(
        self, function: Callable[["Arrivals"], tuple[Result, "Arrivals"]]
    ) -> tuple[list[Result], "Arrivals"]:
        result, arrivals = function(self)
        return [result], arrivals


class Pieces(Protocol):
    """Arrivals, in one piece or in many. Those of a sequence are all in the same one."""

    def map(self, function: Callable[[Arrivals], Result]) -> Iterable[Result]: ...

    def rebuilt(
        self, function: Callable[[Arrivals], tuple[Result, Arrivals]]
    ) -> tuple[list[Result], Self]: ...


class Lives(NamedTuple):
    """By sequence, of those that have arrivals."""

    owners: NDArray[np.int32]
    firsts: Ticks
    lasts: Ticks
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, arrivals: Arrivals) -> "Lives":
        runs, ticks = arrivals.runs(), arrivals.ticks
        return cls(arrivals.owners[runs[:-1]], ticks[runs[:-1]], ticks[runs[1:] - 1], np.diff(runs))

    @classmethod
    def joined(cls, parts: Iterable["Lives"]) -> "Lives":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def watch_periods(
    lives: Lives, names: pl.Series, timeline: Extent, observed: str, notes: list[str]
) -> tuple[Ticks, Ticks, Ticks]:
    """Each sequence's start and end, and the first tick at which its events are scored."""
    starts, ends = (np.full(len(names), tick, np.int64) for tick in (timeline.start, timeline.end))
    scored_from, active = starts.copy(), lives.owners
    if observed != "shared":
        starts[active] = np.maximum(lives.firsts, timeline.start)
        scored_from[active] = np.maximum(lives.firsts + 1, timeline.start)
    if observed == "own":
        ends[active] = np.maximum(lives.lasts, timeline.start)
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
    return starts, ends, scored_from


def guess_observed(arrivals: Pieces) -> str:
    """`since-first` where sequences plainly open at different times, else `shared`.

    A late first event is no sign by itself: a quiet machine has one too.
    """
    _, firsts, lasts, _ = Lives.joined(arrivals.map(Lives.of))
    period, lives = float(lasts.max() - firsts.min()), lasts - firsts
    if np.count_nonzero(lives) < _ENOUGH_SEQUENCES:
        return "shared"
    waits = firsts - firsts.min()
    if np.quantile(waits, 0.75) < 0.1 * period:
        return "shared"
    all_brief = np.quantile(lives[lives > 0], 0.95) < period / 3
    if all_brief or _have_opening_label(arrivals, len(firsts)):
        return "since-first"
    # Or most sequences are steadily busy, but only after a far longer silence.
    longest = np.concatenate(list(arrivals.map(_longest_gaps)))
    join_late = np.mean((lives > 0.1 * period) & (waits // 5 > longest)) > 0.5
    return "since-first" if join_late else "shared"


def _have_opening_label(arrivals: Pieces, sequences: int) -> bool:
    """Whether a label such as `created` opens nearly every sequence, and seldom comes later."""

    def count(own: Arrivals) -> NDArray[np.int64]:
        lives, overall = Lives.of(own), np.bincount(own.labels)
        opening = own.labels[own.ticks == lives.firsts.repeat(lives.rows)]
        return np.array([np.bincount(opening, minlength=len(overall)), overall])

    parts = list(arrivals.map(count))
    at_opening, overall = counts = np.zeros((2, max(part.shape[1] for part in parts)), np.int64)
    for part in parts:
        counts[:, : part.shape[1]] += part
    label = at_opening.argmax()
    return bool(
        at_opening[label] >= 0.8 * max(sequences, overall[label])
        and overall[label] < 0.7 * overall.sum()
    )


def _longest_gaps(arrivals: Arrivals) -> Ticks:
    gaps, firsts = np.diff(arrivals.ticks, prepend=0), arrivals.runs()[:-1]
    gaps[firsts] = 0
    return np.maximum.reduceat(gaps, firsts)
