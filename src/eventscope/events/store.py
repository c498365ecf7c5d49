"""Records in order, held in pieces that may be in memory, on disk or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from eventscope.workers import Executor, Kept, Records, Threads, in_memory

Result = TypeVar("Result")


@dataclass(frozen=True)
class Store:
    pieces: list[Kept]  # at least one
    executor: Executor  # that works where they are

    @classmethod
    def of(cls, records: Records) -> "Store":
        return cls([in_memory(records)], Threads(1))

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        return np.cumsum([0, *map(len, self.pieces)])

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def __getitem__(self, rows: slice) -> "Store":
        span = range(len(self))[rows]
        first = int(self.offsets.searchsorted(span.start, "right")) - 1
        last = int(self.offsets.searchsorted(span.stop)) if span else first
        pieces = [
            piece[max(span.start - offset, 0) : span.stop - offset]
            for piece, offset in zip(self.pieces[first:last], self.offsets[first:last], strict=True)
        ]
        return Store(pieces or [self.pieces[0][:0]], self.executor)

    def at(self, row: int) -> Any:
        return self[row:][:1].load()[0]

    def load(self) -> Records:
        """The caller must not change them."""
        return joined([piece.load() for piece in self.pieces])

    def map(self, function: Callable[[Records], Result]) -> Iterator[Result]:
        return self.executor.map(lambda piece: function(piece.load()), self.pieces)

    def rebuilt(
        self, function: Callable[[Records], tuple[Result, Records]]
    ) -> tuple[list[Result], "Store"]:
        """A result from each piece, and other records in its place."""
        return kept_in(self.executor, lambda piece: function(piece.load()), self.pieces)

    def rank(self, values: Any, side: Literal["left", "right"] = "left") -> Any:
        """`searchsorted`, where the records are sorted numbers."""
        return sum(self.map(lambda piece: piece.searchsorted(values, side)))

    def gather(self, rows: NDArray[np.int64]) -> Records:
        """`rows` are sorted."""
        cuts = pairwise(rows.searchsorted(self.offsets))
        jobs = (
            (piece, rows[first:last] - offset)
            for piece, offset, (first, last) in zip(self.pieces, self.offsets, cuts, strict=False)
        )
        return joined(list(self.executor.map(lambda job: job[0].load()[job[1]], jobs)))


def kept_in(
    executor: Executor, function: Callable[[Any], tuple[Result, Records]], items: Iterable[Any]
) -> tuple[list[Result], Store]:
    """A result from each item, and the records of them all."""
    results, pieces = zip(*executor.keep(function, items), strict=True)
    return list(results), Store(list(pieces), executor)


def joined(pieces: list[Records]) -> Records:
    if len(pieces) == 1:
        return pieces[0]
    return np.concatenate([opaque(piece) for piece in pieces]).view(pieces[0].dtype)


def opaque(records: Records) -> Records:
    """numpy moves records several times as fast when it does not know of their fields."""
    return records.view(f"V{records.dtype.itemsize}")


def records_of(**fields: NDArray[Any]) -> Records:
    records = np.empty(len(next(iter(fields.values()))), [(n, f.dtype) for n, f in fields.items()])
    for name, field in fields.items():
        records[name] = field
    return records
