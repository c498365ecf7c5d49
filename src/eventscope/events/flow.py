"""A stream that is taken a part at a time, so that it need not fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from eventscope.events.large import sizes
from eventscope.events.store import Store, opaque
from eventscope.events.views import Category, Quantity, Stream
from eventscope.workers import Records

Result = TypeVar("Result")

_FEW_VALUES = 1000


class Flow(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice) -> "Flow": ...

    @abstractmethod
    def load(self) -> Stream: ...

    @abstractmethod
    def map(self, function: Callable[[Stream], Result]) -> Iterable[Result]:
        """`function` of each part. All the parts list the same values."""

    @abstractmethod
    def origins(self) -> NDArray[np.int64]:
        """What `Events.rows` knows each row by."""

    @abstractmethod
    def split(self, name: str, most: int) -> dict[str, "Flow"]:
        """The rows of each of a category's first values, in the values' order."""

    @staticmethod
    def of(stream: "Stream | Flow") -> "Flow":
        return stream if isinstance(stream, Flow) else LoadedFlow(stream, range(len(stream.ticks)))

    @cached_property
    def outline(self) -> Stream:
        """The times of the first and last row, and attributes without any rows."""
        ticks = np.concatenate([self[:1].load().ticks, self[-1:].load().ticks])
        return replace(self[:0].load(), ticks=ticks)

    def seams(self) -> list[int]:
        """The rows at which parts of a handy size begin, after the first."""
        return []

    def rows_before(self, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
        return sum(self.map(lambda part: part.ticks.searchsorted(ticks)), np.zeros_like(ticks))

    def events_before(self, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
        def count(part: Stream) -> NDArray[np.int64]:
            rows = part.ticks.searchsorted(ticks)
            return rows if part.weights is None else np.append(0, part.weights.cumsum())[rows]

        return sum(self.map(count), np.zeros_like(ticks))


@dataclass(frozen=True)
class LoadedFlow(Flow):
    stream: Stream
    places: range | NDArray[np.intp]  # of its rows in the whole stream

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice) -> Flow:
        stream = self.stream
        attributes = [
            Quantity(one.name, one.amounts[rows])
            if isinstance(one, Quantity)
            else Category(one.name, one.codes[rows], one.values)
            for one in stream.attributes
        ]
        weights = None if stream.weights is None else stream.weights[rows]
        part = replace(stream, ticks=stream.ticks[rows], attributes=attributes, weights=weights)
        return LoadedFlow(part, self.places[rows])

    def load(self) -> Stream:
        return self.stream

    def map(self, function: Callable[[Stream], Result]) -> Iterable[Result]:
        return [function(self.stream)]

    def origins(self) -> NDArray[np.int64]:
        places = self.places
        return np.arange(places.start, places.stop) if isinstance(places, range) else places

    def split(self, name: str, most: int) -> dict[str, Flow]:
        (column,) = (one for one in self.stream.attributes if one.name == name)
        assert isinstance(column, Category)
        origins = self.origins()
        return {
            key: LoadedFlow(part_of(self.stream, rows), origins[rows])
            for key, rows in rows_by_value(column, most)
        }


@dataclass(frozen=True)
class StoredFlow(Flow):
    """Records have `ticks`, `origins`, any `weights`, and each attribute under its place."""

    blank: Stream  # with no rows, but every value
    rows: Store

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Flow:
        return StoredFlow(self.blank, self.rows[rows])

    def load(self) -> Stream:
        return _filled(self.blank, self.rows.load())

    def map(self, function: Callable[[Stream], Result]) -> Iterable[Result]:
        blank = self.blank
        return self.rows.map(lambda records: function(_filled(blank, records)))

    def seams(self) -> list[int]:
        # One key's pieces may be tiny, and go together.
        firsts = self.rows.offsets[:-1]
        return list(map(int, firsts[1:][np.diff(firsts // (sizes.BLOCK_ROWS // 2)) > 0]))

    def origins(self) -> NDArray[np.int64]:
        return np.concatenate(list(self.rows.map(lambda part: part["origins"].astype(np.int64))))

    def split(self, name: str, most: int) -> dict[str, Flow]:
        place, column = next(one for one in enumerate(self.blank.attributes) if one[1].name == name)
        assert isinstance(column, Category)
        keys, field = column.values.head(most), str(place)

        def grouped(records: Records) -> tuple[list[int], Records]:
            records = opaque(records)[records[field].argsort(kind="stable")].view(records.dtype)
            return records[field].searchsorted(np.arange(len(keys) + 1)).tolist(), records

        bounds, rows = self.rows.rebuilt(grouped)
        pieces = [
            [piece[first:last] for first, last in pairwise(own)]
            for piece, own in zip(rows.pieces, bounds, strict=True)
        ]
        return {
            key: StoredFlow(self.blank, Store(list(filter(len, own)), rows.executor))
            for key, own in zip(keys, zip(*pieces, strict=True), strict=True)
        }


def _filled(blank: Stream, records: Records) -> Stream:
    attributes = [
        Quantity(one.name, records[str(place)].copy())
        if isinstance(one, Quantity)
        else Category(one.name, records[str(place)].astype(np.uint32), one.values)
        for place, one in enumerate(blank.attributes)
    ]
    weights = None if blank.weights is None else records["weights"].copy()
    return replace(blank, ticks=records["ticks"].copy(), attributes=attributes, weights=weights)


def rows_by_value(column: Category, most: int) -> list[tuple[str, NDArray[np.intp]]]:
    # numpy sorts narrow integers in linear time.
    order = column.codes.astype(np.min_scalar_type(len(column.values))).argsort(kind="stable")
    counts = np.bincount(column.codes)
    codes = np.flatnonzero(counts)
    groups = dict(
        zip(column.values.gather(codes), np.split(order, counts[codes].cumsum()), strict=False)
    )
    return [(key, groups[key]) for key in sorted(groups)[:most]]


def part_of(stream: Stream, rows: NDArray[np.intp]) -> Stream:
    def cut(attribute: Category | Quantity) -> Category | Quantity:
        if isinstance(attribute, Quantity):
            return Quantity(attribute.name, attribute.amounts[rows])
        return trimmed(Category(attribute.name, attribute.codes[rows], attribute.values))

    weights = None if stream.weights is None else stream.weights[rows]
    attributes = list(map(cut, stream.attributes))
    return replace(stream, ticks=stream.ticks[rows], attributes=attributes, weights=weights)


def trimmed(attribute: Category) -> Category:
    """A part of a stream lists the values of the whole, and should not pay much for them."""
    if len(attribute.values) <= max(len(attribute.codes), _FEW_VALUES):
        return attribute
    used, codes = np.unique(attribute.codes, return_inverse=True)
    return Category(attribute.name, codes.astype(np.uint32), attribute.values.gather(used))
