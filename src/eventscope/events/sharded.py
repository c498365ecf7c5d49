"""Sequences whose rows are loaded a few sequences at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from eventscope.events.store import Store, joined, records_of
from eventscope.events.views import Sequences
from eventscope.workers import Records

Result = TypeVar("Result")
Change = Callable[[Sequences], Sequences]

RUN_ROWS = 1 << 19  # that a light pass loads at once


class Cut(NamedTuple):
    """A run of sequences, with all that a worker needs to load them."""

    bounds: slice
    frame: Sequences
    rows: Store
    changes: tuple[Change, ...]

    def load(self) -> Sequences:
        return _filled(self.frame, self.rows.load(), self.changes)


@dataclass(frozen=True)
class Sharded:
    """What is known of each sequence stays in memory. The rows may be anywhere."""

    frame: Sequences  # without its `ticks`, `labels` and `sizes`, which are the fields of `rows`
    rows: Store
    changes: tuple[Change, ...] = ()

    @classmethod
    def of(cls, sequences: "Sequences | Sharded") -> "Sharded":
        if isinstance(sequences, Sharded):
            return sequences
        rows = records_of(ticks=sequences.ticks, labels=sequences.labels, sizes=sequences.sizes)
        return cls(_filled(sequences, rows[:0]), Store.of(rows))

    @cached_property
    def outline(self) -> Sequences:
        """The same sequences, had they no events."""
        nothing = np.zeros_like(self.frame.offsets)
        return replace(self.frame, offsets=nothing, first_scored=nothing[1:])

    @cached_property
    def label_counts(self) -> NDArray[np.int64]:
        """Of the rows before any change."""
        size = len(self.frame.label_names)
        counts = self.rows.map(lambda rows: np.bincount(rows["labels"], minlength=size))
        return sum(counts, np.zeros(size, np.int64))

    def changed(self, change: Change) -> "Sharded":
        """`change` is made to each run as it is loaded, so it must keep sequences apart."""
        return replace(self, changes=(*self.changes, change))

    def runs(self, rows: int) -> list[slice]:
        """Of about equal work. They depend neither on the workers nor on where the rows are."""
        count = len(self.frame.starts)
        work = self.frame.offsets[:-1] + np.arange(count)
        cuts = np.flatnonzero(np.diff(work // rows)) + 1
        return [slice(first, last) for first, last in pairwise([0, *cuts.tolist(), count])]

    def cut(self, bounds: slice) -> Cut:
        frame = self.frame
        first, last = frame.offsets[[bounds.start, bounds.stop]].tolist()
        return Cut(bounds, _some(frame, bounds), self.rows[first:last], self.changes)

    def map(self, function: Callable[[Sequences], Result]) -> Iterator[Result]:
        """A light pass over the runs."""
        cuts = map(self.cut, self.runs(RUN_ROWS))
        return self.rows.executor.map(lambda cut: function(cut.load()), cuts)

    def whole(self) -> Sequences:
        return _filled(self.frame, self.rows.load(), self.changes)

    def thinned(self, most: int) -> Sequences:
        """About `most` rows, in whole sequences of every size. Linked ones need each other."""
        sizes = np.diff(self.frame.offsets)
        every = min(-(-len(self.rows) // most), int(np.count_nonzero(sizes)))
        if every <= 1 or self.frame.linked:
            return self.whole()
        chosen = np.zeros(len(sizes), np.bool_)
        chosen[np.argsort(-sizes, kind="stable")[every // 2 :: every]] = True
        jobs = ((self.cut(run).rows, chosen[run], sizes[run]) for run in self.runs(RUN_ROWS))
        rows = self.rows.executor.map(lambda job: job[0].load()[job[1].repeat(job[2])], jobs)
        return _filled(_some(self.frame, chosen), joined(list(rows)), self.changes)

    def only(self, chosen: NDArray[np.bool_]) -> "Sharded":
        """Those that are left out must have no rows."""
        if chosen.all():
            return self
        return replace(self, frame=replace(_some(self.frame, chosen), linked=self.frame.linked))


def _some(frame: Sequences, chosen: slice | NDArray[np.bool_]) -> Sequences:
    firsts = frame.offsets[:-1][chosen]
    offsets = np.append(0, np.cumsum(frame.offsets[1:][chosen] - firsts))
    names = frame.sequence_names
    names = names[chosen] if isinstance(chosen, slice) else names.filter(chosen)
    return replace(
        frame,
        sequence_names=names,
        offsets=offsets,
        first_scored=frame.first_scored[chosen] - firsts + offsets[:-1],
        starts=frame.starts[chosen].copy(),
        ends=frame.ends[chosen].copy(),
        covariates={
            column: {name: known[name] for name in names if name in known}
            for column, known in frame.covariates.items()
        },
        linked=[],
    )


def _filled(frame: Sequences, rows: Records, changes: tuple[Change, ...] = ()) -> Sequences:
    ticks, labels, sizes = (rows[field].copy() for field in ("ticks", "labels", "sizes"))
    sequences = replace(frame, ticks=ticks, labels=labels, sizes=sizes)
    for change in changes:
        sequences = change(sequences)
    return sequences
