"""A batch of events, from which windows are cut in the vocabulary's own terms."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.cubescope.bins import as_category
from eventscope.cubescope.cube import Cube, Rows, count_cells
from eventscope.cubescope.lexicon import Picked, Spellings
from eventscope.cubescope.saved import LARGEST, Record, Saved, column_record
from eventscope.cubescope.vocabulary import NewValues, Vocabulary
from eventscope.events.views import Category, Stream

# A value's rank orders it in a cube: by attribute, known values by row, then new ones by name.
_NEW = 1 << 32
_GROUP_SHIFT = 34
_FEW_VALUES = 1000


class Piece(NamedTuple):
    """Rows of one window, free of their batch's clock and codes."""

    slots: NDArray[np.int64]
    values: list[pl.Series]
    weights: NDArray[np.int64]


def piece_record(pieces: Sequence[Piece]) -> Record:
    """Several pieces, as one."""
    columns = zip(*(piece.values for piece in pieces), strict=True)
    return {
        "ticks": np.concatenate([piece.slots for piece in pieces]),
        "weights": np.concatenate([piece.weights for piece in pieces]),
        "attributes": [{"values": column_record(pl.concat(parts))} for parts in columns],
    }


def restored_piece(saved: Saved, attributes: int, slots: int) -> Piece:
    ticks = saved.array("ticks", np.int64, within=(0, slots))
    values = [one.column("values", len(ticks)) for one in saved.parts("attributes")]
    saved.require(len(ticks) and len(values) == attributes, "attributes")
    return Piece(ticks, values, saved.array("weights", np.int64, ticks.shape, (1, LARGEST)))


class Batch:
    def __init__(self, attributes: Sequence[Category], weights: NDArray[np.int64] | None) -> None:
        self._weights = weights
        attributes = [_trimmed(attribute) for attribute in attributes]
        # One range of codes for all attributes lets one kernel call serve a whole window.
        self._names = pl.concat([attribute.values.cast(pl.String) for attribute in attributes])
        self._offsets = np.cumsum([0, *(len(attribute.values) for attribute in attributes)])
        self._codes = np.empty((len(attributes), len(attributes[0].codes)), np.uint32)
        for attribute, offset, line in zip(attributes, self._offsets, self._codes, strict=False):
            np.add(attribute.codes, np.uint32(offset), out=line)
        self._ranks = np.full(len(self._names), -1)  # by code, for values known to be known
        self._epoch = 0
        self._values = np.zeros(len(self._names), np.int64)
        self._marks = np.zeros(len(self._names), np.bool_)
        self._present = np.empty(len(self._names), np.int64)

    @classmethod
    def of(cls, stream: Stream, names: Sequence[str]) -> "Batch":
        by_name = {attribute.name: attribute for attribute in stream.attributes}
        return cls([as_category(by_name[name]) for name in names], stream.weights)

    @classmethod
    def joined(cls, pieces: Sequence[Piece], slots: int) -> tuple["Batch", NDArray[np.int64]]:
        """The pieces of a window as one batch, and the bounds of its ticks."""
        ticks = np.concatenate([piece.slots for piece in pieces])
        order = ticks.argsort()
        attributes = []
        for parts in zip(*(piece.values for piece in pieces), strict=True):
            column = pl.concat(parts)
            codes = column.rank("dense").to_numpy().astype(np.uint32) - np.uint32(1)
            attributes.append(Category("", codes[order], column.unique().sort()))
        weights = np.concatenate([piece.weights for piece in pieces])
        return cls(attributes, weights[order]), np.searchsorted(ticks[order], np.arange(slots + 1))

    def piece(self, bounds: NDArray[np.int64]) -> Piece:
        first, last = bounds[0], bounds[-1]
        return Piece(
            np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)),
            [self._names.gather(line[first:last]) for line in self._codes],
            np.ones(last - first, np.int64)
            if self._weights is None
            else self._weights[first:last].copy(),
        )

    def cube(self, bounds: NDArray[np.int64], vocabulary: Vocabulary) -> tuple[Cube, NewValues]:
        """The rows within `bounds`, and each attribute's new values, in the cube's order."""
        if self._epoch != vocabulary.epoch:
            self._ranks.fill(-1)
            self._epoch = vocabulary.epoch
        window = Rows(self._codes, bounds, self._values)
        codes = self._present[: _find_codes(window, self._marks, self._present)]
        ranks = self._ranks[codes]
        new = self._look_up(codes, ranks, vocabulary) if ranks.min() < 0 else {}
        starts = np.zeros(len(self._codes) + 2, np.int64)
        rows = np.arange(vocabulary.slots + len(codes))
        order = ranks.argsort()
        _number_values(window, codes[order], ranks[order], starts, rows)
        return count_cells(window, self._weights, starts, rows), new

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings.of(self._names)

    @cached_property
    def _alphabetical(self) -> NDArray[np.int64]:
        """By code: its name's place in order."""
        places = np.empty(len(self._names), np.int64)
        places[self._names.arg_sort().to_numpy()] = np.arange(len(places))
        return places

    def _look_up(
        self, codes: NDArray[np.int64], ranks: NDArray[np.int64], vocabulary: Vocabulary
    ) -> NewValues:
        """Fill in the missing `ranks`. Returns the names that the vocabulary lacks."""
        missing = np.flatnonzero(ranks < 0)
        codes = codes[missing]
        # `_find_codes` lists them attribute by attribute.
        ends = (
            self._offsets.searchsorted(codes, "right")
            .searchsorted(np.arange(len(self._offsets)), "right")
            .tolist()
        )
        new = {}
        for attribute, (first, end) in enumerate(pairwise(ends)):
            if first == end:
                continue
            own, group = codes[first:end], (attribute + 1) << _GROUP_SHIFT
            rows = vocabulary.known[attribute].find(Picked(self._spellings, own))
            unknown = np.flatnonzero(rows < 0)
            self._ranks[own] = rows | group  # which leaves -1 as it is
            if len(unknown):
                fresh = own[unknown]
                order = self._alphabetical[fresh].argsort()
                new[attribute] = Picked(self._spellings, fresh[order])
                rows[unknown[order]] = np.arange(_NEW, _NEW + len(order))
            ranks[missing[first:end]] = rows | group
        return new


def _trimmed(attribute: Category) -> Category:
    """A part of a stream lists the values of the whole, and should not pay for them."""
    if len(attribute.values) <= max(len(attribute.codes), _FEW_VALUES):
        return attribute
    used, codes = np.unique(attribute.codes, return_inverse=True)
    return Category(attribute.name, codes.astype(np.uint32), attribute.values.gather(used))


@kernel
def _find_codes(window: Rows, marks: NDArray[np.bool_], found: NDArray[np.int64]) -> int:
    """List the window's distinct codes in `found`. `marks` is all false before and after."""
    size = 0
    for attribute in range(len(window.codes)):
        for code in window.codes[attribute, window.bounds[0] : window.bounds[-1]]:
            if not marks[code]:
                marks[code] = True
                found[size] = code
                size += 1
    for position in range(size):
        marks[found[position]] = False
    return size


@kernel
def _number_values(
    window: Rows,
    codes: NDArray[np.int64],
    ranks: NDArray[np.int64],
    starts: NDArray[np.int64],
    rows: NDArray[np.int64],
) -> None:
    """Number `codes`, which are in order of rank, after the ticks."""
    starts[1] = len(window.bounds) - 1
    for position in range(len(codes)):
        value, rank = starts[1] + position, ranks[position]
        window.values[codes[position]] = value
        rows[value] = -1 if rank & _NEW else rank & (_NEW - 1)
        starts[(rank >> _GROUP_SHIFT) + 1] = value + 1
