"""A file that may grow, be rotated or be truncated.

A file is known by its bytes, not by its name or inode, so a copy of it goes on where it stopped.
"""

import os
import re
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from eventscope.errors import EventscopeError, InputError, SettingsError
from eventscope.events.saved import Record, Saved
from eventscope.live.opening import Opened, open_events
from eventscope.live.source import BLOCK, PATIENCE, Chunk, Notify, Source
from eventscope.text import printable

_SPAN = 4096  # bytes by which a place in a file is known
_UNREADABLE = (OSError, EOFError, zlib.error)


class Place(NamedTuple):
    path: str
    offset: int
    crc: int  # of the `_SPAN` bytes before the offset

    @classmethod
    def restored(cls, saved: Saved) -> "Place":
        return cls(saved.text("path"), saved.whole("offset"), saved.whole("crc32"))


class Tail(Source):
    identity = "file"

    def __init__(
        self, path: Path, follow: bool, encoding: str | None, place: Place | None, notify: Notify
    ) -> None:
        self.name = printable(str(path))
        self._path, self._follow, self._notify = path.absolute(), follow, notify
        self._given_encoding = encoding
        self._opened: Opened | None = None
        self._offset, self._last = 0, b""
        self._queue: list[Path] = []  # files to read after this one
        self._drained = False
        with self._reading():
            self._resume(place or Place(str(self._path), 0, 0))
        if follow and not (self._queue or self._current.grows):
            self.close()
            raise SettingsError(
                f"--follow needs plain CSV or JSON Lines, and {self.name} cannot grow by a row. "
                "Drop --follow to read it to its end."
            )

    def read(self) -> list[Chunk]:
        if self._drained and self._follow:
            time.sleep(PATIENCE)
        with self._reading():
            if self._current.grows and self._before(self._current.file, self._offset) != self._last:
                self._resume(self._place)
            # A file is never left at its start, where no bytes would tell which one it was.
            while not (data := self._current.file.read(BLOCK)) and self._switch():
                pass
        opens = self._offset == 0
        self._offset += len(data)
        self._last = (self._last + data[-_SPAN:])[-_SPAN:]
        self._drained = not data or (len(data) < BLOCK and not self._queue)
        self.ended = self._drained and not self._follow
        return [Chunk(0, data, opens)] if data else []

    def caught_up(self, lane: int) -> bool:
        return self._drained

    def confirm(self, lanes: Collection[int]) -> bool:
        file, _, grows = self._current
        return not grows or os.fstat(file.fileno()).st_size == self._offset

    def position(self) -> Record:
        path, offset, crc = self._place
        return {"path": path, "offset": offset, "crc32": crc}

    def close(self) -> None:
        if self._opened is not None:
            self._opened.file.close()

    @property
    def _current(self) -> Opened:
        assert self._opened is not None
        return self._opened

    @property
    def _place(self) -> Place:
        return Place(str(self._path), self._offset, zlib.crc32(self._last))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            self.close()
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {self.name}: {cause}. Check the file.") from None

    def _resume(self, place: Place) -> None:
        """Find the place in the file, else in a rotated copy of it, else start from the top."""
        self._queue = []
        if self._open(self._path, place):
            return
        if place.path == str(self._path):
            for copy in self._rotated():
                with suppress(*_UNREADABLE, EventscopeError):
                    if self._open(copy, place):
                        self._queue = [*self._rotated_after(copy), self._path]
                        return
            self._notify(f"{self.name} was truncated or replaced, so it is read from the top.")
        self._open(self._path, place._replace(offset=0, crc=0))

    def _open(self, path: Path, place: Place) -> bool:
        if place.offset and not path.exists():
            return False
        opened = open_events(path, self._given_encoding)
        last = self._before(opened.file, place.offset)
        if len(last) < min(place.offset, _SPAN) or zlib.crc32(last) != place.crc:
            opened.file.close()
            return False
        self.close()
        self._opened, self.encoding = opened, opened.encoding
        self._offset, self._last = place.offset, last
        return True

    @staticmethod
    def _before(file: IO[bytes], offset: int) -> bytes:
        file.seek(max(offset - _SPAN, 0))
        return file.read(min(offset, _SPAN))

    def _rotated(self) -> list[Path]:
        """The files beside this one whose names begin as its own does, the newest first."""
        beside = (path for path in self._path.parent.iterdir() if path != self._path)
        found = (path for path in beside if path.name.startswith(self._path.stem))
        return sorted(filter(Path.is_file, found), key=lambda path: self._numbering(path)[1])

    def _rotated_after(self, copy: Path) -> list[Path]:
        """Those that are numbered or dated in the same way, the oldest first."""
        form, age = self._numbering(copy)
        numbered = ((path, *self._numbering(path)) for path in reversed(self._rotated()))
        return [path for path, own, own_age in numbered if own == form and own_age < age]

    def _numbering(self, path: Path) -> tuple[str, int]:
        """A name's form, and its age: `.2` is older than `.1`, and an earlier date than a later."""
        ending = path.name.removeprefix(self._path.stem).removesuffix(".gz")
        digits = "".join(re.findall("[0-9]", ending))
        age = int(digits or 0)
        return re.sub("[0-9]+", "0", ending), -age if len(digits) >= len("240301") else age

    def _was_rotated(self) -> bool:
        """The writer may go on with the old file until it has written to the new one."""
        if self._queue or not (self._follow and self._current.grows):
            return False
        with suppress(FileNotFoundError):
            new, old = self._path.stat(), os.fstat(self._current.file.fileno())
            return new.st_size > 0 and not os.path.samestat(new, old) and self.confirm(())
        return False

    def _switch(self) -> bool:
        """At the end of a file, go on to the next, if there is one."""
        if self._queue and self._queue[0].exists():
            return self._open(self._queue.pop(0), Place(str(self._path), 0, 0))
        if self._queue[1:] or self._was_rotated():
            self._resume(self._place)
            return True
        return False
