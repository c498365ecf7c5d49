"""Arrays that wait outside this process's memory until a piece of them is needed."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import LimitError

Records = NDArray[Any]  # of one dimension, and without Python objects


class Shelf(Protocol):
    def read(self, first: int, last: int) -> Records: ...


@dataclass(frozen=True)
class Kept:
    """A range of some records. Slicing it reads nothing."""

    shelf: Shelf
    first: int
    last: int

    def __len__(self) -> int:
        return self.last - self.first

    def __getitem__(self, rows: slice) -> "Kept":
        span = range(self.first, self.last)[rows]
        return Kept(self.shelf, span.start, span.start + len(span))

    def __reduce__(self) -> tuple[Any, ...]:
        return in_memory, (self.load(),)

    def load(self) -> Records:
        """The caller must not change them."""
        return self.shelf.read(self.first, self.last)


@dataclass(frozen=True)
class _InMemory:
    records: Records

    def read(self, first: int, last: int) -> Records:
        return self.records[first:last]


def in_memory(records: Records) -> Kept:
    return Kept(_InMemory(records), 0, len(records))


class SpillFile:
    """A private file without a name, so the system removes it however the process ends."""

    def __init__(self) -> None:
        with _room():
            self._file = tempfile.TemporaryFile(prefix="eventscope-")  # noqa: SIM115
        self._lock, self._size = threading.Lock(), 0
        weakref.finalize(self, self._file.raw.close)  # Closing the buffer would write it out.

    def put(self, records: Records) -> Kept:
        with self._lock, _room():
            offset = self._file.seek(self._size)
            self._size += self._file.write(np.ascontiguousarray(records).view(np.uint8).data)
            self._file.flush()
        return Kept(_Spilled(self, offset, records.dtype), 0, len(records))

    def read_into(self, records: Records, offset: int) -> None:
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(records.view(np.uint8).data)


@dataclass(frozen=True)
class _Spilled:
    file: SpillFile
    offset: int
    dtype: np.dtype[Any]

    def read(self, first: int, last: int) -> Records:
        records = np.empty(last - first, self.dtype)
        self.file.read_into(records, self.offset + first * self.dtype.itemsize)
        return records


@contextmanager
def _room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LimitError(
            f"This input is too large for memory, and cannot be set down in {tempfile.tempdir}: "
            f"{error.strerror}. Set TMPDIR to a folder with room."
        ) from None
