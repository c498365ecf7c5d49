"""A batch of events, from which windows are cut in the vocabulary's own terms."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.cubescope.cube import ONE_EACH, Cubes, Rows, Values, count_cells
from eventscope.cubescope.lexicon import Picked
from eventscope.cubescope.vocabulary import Eviction, Vocabulary
from eventscope.detect.online.detector import Names
from eventscope.events.bins import as_category
from eventscope.events.counts import least_count
from eventscope.events.flow import trimmed
from eventscope.events.saved import LARGEST, Record, Saved, column_record
from eventscope.events.spellings import Spellings
from eventscope.events.views import Category, Quantity, Stream

# A value's rank orders it in its group of a cube: known values by row, then new ones by name.
_NEW = 1 << 32
_OWNER_SHIFT = 34


class Piece(NamedTuple):
    """Rows of one window, free of their batch's clock and codes."""

    slots: NDArray[np.int64]
    values: list[pl.Series]
    weights: NDArray[np.int64]
    amounts: dict[int, NDArray[np.float64]]  # of the quantities, by attribute


def piece_record(pieces: Sequence[Piece]) -> Record:
    """Several pieces, as one."""
    columns = zip(*(piece.values for piece in pieces), strict=True)
    amounts = list(_joined_amounts(pieces).values())
    return {
        "ticks": np.concatenate([piece.slots for piece in pieces]),
        "weights": np.concatenate([piece.weights for piece in pieces]),
        "attributes": [{"values": column_record(pl.concat(parts))} for parts in columns],
        "amounts": np.array(amounts) if amounts else None,
    }


def _joined_amounts(pieces: Sequence[Piece]) -> dict[int, NDArray[np.float64]]:
    return {at: np.concatenate([piece.amounts[at] for piece in pieces]) for at in pieces[0].amounts}


def restored_piece(saved: Saved, is_quantity: list[bool], slots: int) -> Piece:
    ticks = saved.array("ticks", np.int64, within=(0, slots))
    values = [one.column("values", len(ticks)) for one in saved.parts("attributes")]
    saved.require(len(ticks) and len(values) == len(is_quantity), "attributes")
    weights = saved.array("weights", np.int64, ticks.shape, (least_count(values), LARGEST))
    quantities = np.flatnonzero(is_quantity).tolist()
    amounts = np.full((len(quantities), len(ticks)), np.nan)  # The first format kept only bins.
    if saved.has("amounts"):
        amounts = saved.floats("amounts", *amounts.shape)
    return Piece(ticks, values, weights, dict(zip(quantities, amounts, strict=True)))


class Cut(NamedTuple):
    """A run of windows in the vocabulary's terms. Each is as the vocabulary knew it at the time."""

    cubes: Cubes
    events: NDArray[np.float64]  # by window
    backoff: NDArray[np.float64]  # the background probability of each of the cubes' values
    evictions: tuple[Eviction, ...]  # A window that needs any is alone in its run.
    size: int  # of the vocabulary, at the end


class Batch:
    def __init__(
        self,
        attributes: Sequence[Category],
        weights: NDArray[np.int64] | None,
        slots: int,
        amounts: dict[int, NDArray[np.float64]],
    ) -> None:
        self._weights, self._slots, self._amounts = weights, slots, amounts
        attributes = [trimmed(attribute) for attribute in attributes]
        self._columns = [attribute.codes for attribute in attributes]
        # One range of codes for all attributes, and then the ticks, lets one call serve them all.
        names = [attribute.values.cast(pl.String) for attribute in attributes]
        self._names = pl.concat(names or [pl.Series(dtype=pl.String)])
        self._offsets = np.cumsum([0, *(len(attribute.values) for attribute in attributes)])
        # By code: its row of the vocabulary, where it is known to be known.
        self._rows = np.append(np.full(len(self._names), -1), np.arange(slots))
        self._epoch = 0
        self._marks = np.zeros(len(self._rows), np.int32)

    @classmethod
    def of(cls, stream: Stream, names: Sequence[str], slots: int) -> "Batch":
        by_name = {attribute.name: attribute for attribute in stream.attributes}
        own = [by_name[name] for name in names]
        amounts = {at: one.amounts for at, one in enumerate(own) if isinstance(one, Quantity)}
        return cls(list(map(as_category, own)), stream.weights, slots, amounts)

    @classmethod
    def joined(
        cls, pieces: Sequence[Piece], attributes: int, slots: int
    ) -> tuple["Batch", NDArray[np.int64]]:
        """The pieces of a window as one batch, and the bounds of its ticks."""
        nothing = np.zeros(0, np.int64)
        pieces = pieces or [Piece(nothing, [pl.Series(dtype=pl.String)] * attributes, nothing, {})]
        ticks = np.concatenate([piece.slots for piece in pieces])
        order = ticks.argsort()
        columns = []
        for parts in zip(*(piece.values for piece in pieces), strict=True):
            column = pl.concat(parts)
            codes = column.rank("dense").to_numpy().astype(np.uint32) - np.uint32(1)
            columns.append(Category("", codes[order], column.unique().sort()))
        weights = np.concatenate([piece.weights for piece in pieces])
        bounds = np.searchsorted(ticks[order], np.arange(slots + 1))
        amounts = {at: own[order] for at, own in _joined_amounts(pieces).items()}
        return cls(columns, weights[order], slots, amounts), bounds

    def piece(self, bounds: NDArray[np.int64]) -> Piece:
        first, last = int(bounds[0]), int(bounds[-1])
        names = self._names.gather(self._codes(first, last).ravel())
        return Piece(
            np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)),
            [names.slice(start, last - first) for start in range(0, len(names), last - first)],
            np.ones(last - first, np.int64)
            if self._weights is None
            else self._weights[first:last].copy(),
            {at: own[first:last].copy() for at, own in self._amounts.items()},
        )

    def columns(
        self, first: int, last: int
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64], dict[int, NDArray[np.float64]]]:
        """The codes, weights and amounts of some rows. The codes index `names`."""
        weights = ONE_EACH if self._weights is None else self._weights[first:last].copy()
        return (
            self._codes(first, last),
            weights,
            {at: own[first:last] for at, own in self._amounts.items()},
        )

    @cached_property
    def names(self) -> Names:
        return Names(self._spellings)

    def cut(
        self,
        bounds: NDArray[np.int64],
        ticks: NDArray[np.int64],
        vocabulary: Vocabulary,
        learns: bool,
    ) -> Cut:
        """The windows with these `bounds` and `ticks`, as `Rows` has them.

        A vocabulary that `learns` takes them in, and may have room for only the first few.
        """
        first, last, groups = bounds[0], bounds[-1], len(self._columns) + 1
        rows = Rows(*self.columns(first, last)[:2], bounds - first, ticks - first)
        codes, owners, new = self._list_values(rows, vocabulary)
        windows, evictions = len(bounds) - 1, tuple[Eviction, ...]()
        if learns and len(new):
            windows = vocabulary.windows_that_fit(owners[new], windows)
            size = owners.searchsorted(windows * groups)
            codes, owners, new = codes[:size], owners[:size], new[new < size]
            names = Picked(self._spellings, codes[new])
            self._rows[names.numbers], evictions = vocabulary.admit(
                names, owners[new], self._rows[codes], owners
            )
        admitted = self._rows[codes]
        known = admitted.copy()
        known[new] = -1
        ranks = owners << _OWNER_SHIFT | np.maximum(known, 0)
        if len(new):
            ranks[known < 0] += _NEW + self._alphabetical[codes[known < 0]]
        order = ranks.argsort()
        rows = rows._replace(bounds=rows.bounds[: windows + 1])
        values = Values(codes[order], owners, known[order], admitted[order])
        cubes, events = count_cells(rows, values, len(self._rows))
        backoff = vocabulary.weigh(cubes, evictions, learns)
        return Cut(cubes, events, backoff, evictions, vocabulary.size)

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings.of(self._names)

    @cached_property
    def _alphabetical(self) -> NDArray[np.int64]:
        """By code: its name's place in order."""
        places = np.empty(len(self._names), np.int64)
        places[self._names.arg_sort().to_numpy()] = np.arange(len(places))
        return places

    def _codes(self, first: int, last: int) -> NDArray[np.uint32]:
        codes = np.empty((len(self._columns), last - first), np.uint32)
        for column, offset, line in zip(self._columns, self._offsets, codes, strict=False):
            np.add(column[first:last], np.uint32(offset), out=line)
        return codes

    def _list_values(
        self, rows: Rows, vocabulary: Vocabulary
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """Each window's codes, and their owners: `window * groups + group`.

        Then where among them each code that the vocabulary lacks first comes, by owner and name.
        """
        if self._epoch != vocabulary.epoch:
            self._rows[: len(self._names)] = -1
            self._epoch = vocabulary.epoch
        codes, owners, debuts = (np.empty(rows.codes.size + rows.ticks.size, int) for _ in range(3))
        size, distinct = _find_codes(rows, self._marks, codes, owners, debuts)
        new = debuts[:distinct]
        self._marks[codes[new]] = 0
        new = new[self._rows[codes[new]] < 0]
        if len(new):
            groups = owners[new] % (len(self._columns) + 1)
            for group, known in enumerate(vocabulary.known, 1):
                own = codes[new[groups == group]]
                self._rows[own] = known.find(Picked(self._spellings, own))
            new = new[self._rows[codes[new]] < 0]
        if len(new):
            new = new[(owners[new] << _OWNER_SHIFT | self._alphabetical[codes[new]]).argsort()]
        return codes[:size], owners[:size], new


@kernel
def _find_codes(
    rows: Rows,
    marks: NDArray[np.int32],
    codes: NDArray[np.int64],
    owners: NDArray[np.int64],
    debuts: NDArray[np.int64],
) -> tuple[int, int]:
    """List each window's codes, and where each first comes. `marks` is all zero to begin with."""
    size = distinct = 0
    slots, groups = rows.ticks.shape[1] - 1, len(rows.codes) + 1
    for window in range(len(rows.bounds) - 1):
        first, last = rows.bounds[window], rows.bounds[window + 1]
        for tick in range(slots if first < last else 0):
            codes[size], owners[size] = len(marks) - slots + tick, window * groups
            size += 1
        for group in range(1, groups):
            for code in rows.codes[group - 1, first:last]:
                if marks[code] <= window:
                    debuts[distinct] = size
                    distinct += marks[code] == 0
                    marks[code] = window + 1
                    codes[size], owners[size] = code, window * groups + group
                    size += 1
    return size, distinct
