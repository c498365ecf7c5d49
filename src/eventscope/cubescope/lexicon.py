"""Names as bytes, in a hash table that kernels can search, so that a window makes no strings.

A name is found by its bytes. The hash only says where to look first, so no result depends on it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.detect.hashing import scatter
from eventscope.events.spellings import Spellings

_FNV_PRIME = 0x100000001B3


class Picked(NamedTuple):
    """Some of the names in `spellings`."""

    spellings: Spellings
    numbers: NDArray[np.int64]


class Lexicon:
    """One attribute's names in order of arrival, each with its row of the vocabulary."""

    def __init__(self) -> None:
        self._start_over(16, 256)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[str]:
        return map(self.name, range(self._size))

    @property
    def rows(self) -> NDArray[np.int64]:
        return self._rows[: self._size]

    @property
    def spellings(self) -> Spellings:
        return Spellings(self._held.text, self._held.bounds[: self._size + 1])

    def name(self, position: int) -> str:
        return self._held.name(position)

    def find(self, names: Picked) -> NDArray[np.int64]:
        """The row of each name, or -1."""
        found = np.empty(len(names.numbers), np.int64)
        _find(self._held, self._places, self._rows, names, found)
        return found

    def add(self, names: Picked, rows: NDArray[np.int64]) -> None:
        """Take in names that are not yet held."""
        (_, bounds), numbers = names
        size = self._size + len(rows)
        length = int(self._held.bounds[self._size] + (bounds[numbers + 1] - bounds[numbers]).sum())
        if size > len(self._rows) or length > len(self._held.text):
            self._rebuild(np.arange(self._size), 1 << (size - 1).bit_length(), 2 * length)
        self._extend(names, rows)

    def remove(self, positions: NDArray[np.int64]) -> None:
        kept = np.delete(np.arange(self._size), positions)
        self._rebuild(kept, len(self._rows), len(self._held.text))

    def _rebuild(self, kept: NDArray[np.int64], names: int, length: int) -> None:
        old, rows = self._held, self._rows[kept]
        self._start_over(names, length)
        self._extend(Picked(old, kept), rows)

    def _extend(self, names: Picked, rows: NDArray[np.int64]) -> None:
        own = self._rows[self._size : self._size + len(rows)]  # lent to the kernel as room
        _append(self._held, self._places, self._size, names, own)
        own[:] = rows
        self._size += len(rows)

    def _start_over(self, names: int, length: int) -> None:
        """Be empty, with room for `names`, a power of two, of `length` bytes in all."""
        self._size = 0
        self._held = Spellings(np.zeros(length, np.uint8), np.zeros(names + 1, np.int64))
        self._rows = np.zeros(names, np.int64)
        self._places = np.full(4 * names, -1, np.int32)  # open addressing: a name's position


@step
def _first_places(names: Picked, mask: int, out: NDArray[np.int64]) -> None:
    """Short loops of their own let the processor wait for many names' memory at once."""
    (text, bounds), numbers = names
    for at in range(len(numbers)):
        start, end = bounds[numbers[at]], bounds[numbers[at] + 1]
        out[at] = text[start] if start < end else 0
    for at in range(len(numbers)):
        mixed = out[at] << 8
        for byte in range(bounds[numbers[at]], bounds[numbers[at] + 1]):
            mixed = (mixed ^ text[byte]) * _FNV_PRIME
        out[at] = scatter(mixed, mask)


@kernel
def _find(
    held: Spellings,
    places: NDArray[np.int32],
    rows: NDArray[np.int64],
    names: Picked,
    found: NDArray[np.int64],
) -> None:
    (text, bounds), numbers = names
    mask = len(places) - 1
    _first_places(names, mask, found)
    for at in range(len(numbers)):
        start, end = bounds[numbers[at]], bounds[numbers[at] + 1]
        place, row = found[at], -1
        while row < 0 and places[place] >= 0:
            position = places[place]
            theirs, ours = held.bounds[position], start
            if held.bounds[position + 1] - theirs == end - start:
                while ours < end and text[ours] == held.text[theirs]:
                    ours, theirs = ours + 1, theirs + 1
                if ours == end:
                    row = rows[position]
            place = (place + 1) & mask
        found[at] = row


@kernel
def _append(
    held: Spellings,
    places: NDArray[np.int32],
    size: int,
    names: Picked,
    firsts: NDArray[np.int64],
) -> None:
    (text, bounds), numbers = names
    mask = len(places) - 1
    _first_places(names, mask, firsts)
    for at in range(len(numbers)):
        start, end = bounds[numbers[at]], bounds[numbers[at] + 1]
        shift = held.bounds[size + at] - start
        for byte in range(start, end):
            held.text[byte + shift] = text[byte]
        held.bounds[size + at + 1] = end + shift
    for at in range(len(numbers)):
        place = firsts[at]
        while places[place] >= 0:
            place = (place + 1) & mask
        places[place] = size + at
