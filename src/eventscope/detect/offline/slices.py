"""A file's slices, numbered: all events, each value of each attribute, and each pair of values."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.detect.families import family_attributes
from eventscope.detect.hashing import Table, number_keys
from eventscope.detect.unsigned import unsigned
from eventscope.events.bins import as_category
from eventscope.events.flow import Flow
from eventscope.events.views import Stream

MOST_PAIRS = 2**23
_PART_ROWS = 2**16  # More would outgrow the processor's cache.
_DIRECT = 2**18  # possible pairs, up to which each has its place without hashing


TOTAL = np.dtype([("events", "f8"), ("last", "i8")])


def parts(flow: Flow, names: Sequence[str]) -> Iterator[tuple[Stream, list[NDArray[np.uint32]]]]:
    """The rows in order, some at a time, with the codes of the named attributes."""
    for first, end in pairwise([0, *flow.seams(), len(flow)]):
        loaded = Flow.of(flow[first:end].load())
        for start in range(0, len(loaded), _PART_ROWS):
            part = loaded[start : start + _PART_ROWS].load()
            yield part, codes_of(part, names)


def codes_of(part: Stream, names: Sequence[str]) -> list[NDArray[np.uint32]]:
    by_name = {attribute.name: attribute for attribute in part.attributes}
    return [as_category(by_name[name]).codes for name in names]


class Family:
    """The slices that fix the same attributes. Number 0 is for pairs that were let go."""

    def __init__(self, attributes: tuple[int, ...], sizes: Sequence[int], cap: int) -> None:
        self.attributes, self._cap = attributes, cap
        self._sizes = [sizes[attribute] for attribute in attributes]
        possible = int(np.prod(self._sizes, dtype=np.float64))
        is_hashed = len(attributes) > 1 and possible > _DIRECT
        self._table = Table.of(np.zeros(0, np.int64), _PART_ROWS) if is_hashed else None
        self.totals = np.zeros(len(self._table.keys) if self._table else possible + 1, TOTAL)
        self.is_capped = False

    def count(self, part: Stream, codes: list[NDArray[np.uint32]]) -> None:
        if self._table and self._table.room < len(part.ticks):
            self._make_room(self._table)
        weights = np.zeros(0, np.int64) if part.weights is None else part.weights
        if self.attributes:
            _total(self.numbers(codes, len(part.ticks), True), part.ticks, weights, self.totals)
        else:  # Row by row, each sum would wait for the last.
            events = weights.sum(dtype=np.float64) if len(weights) else len(part.ticks)
            self.totals[1] = self.totals["events"][1] + events, part.ticks[-1]

    def numbers(
        self, codes: list[NDArray[np.uint32]], rows: int, adds: bool = False
    ) -> NDArray[np.int64]:
        """Each row's slice."""
        if not self.attributes:
            return np.ones(rows, np.int64)
        keys, stride = np.empty(rows, np.int64), self._sizes[-1] * (len(self.attributes) - 1)
        _join(codes[self.attributes[0]], codes[self.attributes[-1]], stride, keys)
        if self._table:
            number_keys(self._table, keys, adds)
        return keys

    def codes(self, numbers: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        """The slices' values, for each of the attributes."""
        keys = (self._table.keys[numbers] if self._table else numbers) - 1
        return list(np.divmod(keys, self._sizes[-1]))[2 - len(self._sizes) :] if self._sizes else []

    def _make_room(self, table: Table) -> None:
        """A full table lets the rarer half of its pairs go, as in lossy counting."""
        keys, totals = table.held, self.totals[1 : table.size[0]]
        if len(keys) >= self._cap:
            kept = totals["events"] > np.median(totals["events"])
            keys, totals, self.is_capped = keys[kept], totals[kept], True
        self._table = Table.of(keys, max(len(keys) // 2, _PART_ROWS))
        self.totals = np.zeros(len(self._table.keys), TOTAL)
        self.totals[1 : len(totals) + 1] = totals


def families(sizes: Sequence[int]) -> list[Family]:
    """For attributes with so many values."""
    members = family_attributes(len(sizes))
    cap = MOST_PAIRS // max(len(members) - len(sizes) - 1, 1)
    return [Family(attributes, sizes, cap) for attributes in members]


@kernel
def _join(
    one: NDArray[np.uint32], other: NDArray[np.uint32], stride: int, keys: NDArray[np.int64]
) -> None:
    for row in range(len(keys)):
        keys[row] = np.int64(one[row]) * stride + np.int64(other[row]) + 1


@kernel
def _total(
    numbers: NDArray[np.int64],
    ticks: NDArray[np.int64],
    weights: NDArray[np.int64],
    totals: NDArray[Any],
) -> None:
    for row in range(len(numbers)):
        total = totals[unsigned(numbers[row])]
        total.events += weights[row] if len(weights) else 1
        total.last = ticks[row]
