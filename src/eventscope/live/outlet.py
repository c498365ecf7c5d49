"""Files of JSON Lines that get each line exactly once, whenever the process dies.

Lines go into the state first, with the size of the file, and are appended only once that is on
disk. So a file is never cut back, and whoever follows it never sees a line twice.
"""

import json
import os
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from eventscope.errors import SettingsError
from eventscope.events.saved import Record, Saved

STANDARD_OUTPUT = Path("-")


def as_json(line: dict[str, Any]) -> str:
    return json.dumps(line, default=datetime.isoformat)


class Outlet:
    def __init__(self, path: Path | None) -> None:
        """With no `path`, lines are dropped."""
        self._path = path
        self._lines = bytearray()
        self._size = 0  # of the file, before them
        # A pipe or a terminal cannot be asked what it has had.
        self._is_stream = path == STANDARD_OUTPUT or bool(
            path and path.exists() and not path.is_file() and not path.is_dir()
        )
        if path is not None and not self._is_stream:
            self._append()  # A place that cannot be written is refused at once.

    def __len__(self) -> int:
        """The bytes that wait."""
        return len(self._lines)

    def add(self, lines: list[dict[str, Any]]) -> None:
        if self._path is not None:
            self._lines += "".join(as_json(line) + "\n" for line in lines).encode()

    def record(self) -> Record:
        """A stream gets its lines now: after a crash, one line twice is better than none."""
        if self._is_stream:
            self._send()
        self._size = self._path.stat().st_size if self._path and self._path.is_file() else 0
        if self._lines and self._size and not self._ends_with_a_line():
            self._lines.insert(0, ord("\n"))  # An editor may leave the last line open.
        return {"size": self._size, "lines": np.frombuffer(bytes(self._lines), np.uint8)}

    def restore(self, saved: Saved) -> None:
        """Take on the lines that the last run may not have appended."""
        if self._path is not None:
            self._size = saved.whole("size")
            self._lines = bytearray(saved.array("lines", np.uint8).tobytes())

    def deliver(self) -> None:
        if self._is_stream:
            self._send()
        elif self._lines:
            self._append()

    def _ends_with_a_line(self) -> bool:
        assert self._path is not None
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._size - 1)
            return file.read(1) == b"\n"
        return True

    def _append(self) -> None:
        """The file is opened anew each time, so it may be rotated."""
        assert self._path is not None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a+b", buffering=0) as file:
                file.seek(self._size)
                there = file.read(len(self._lines))
                done = len(there) if self._lines.startswith(there) else 0
                _write_lines(file, bytes(self._lines[done:]))
        except OSError as error:
            raise self._failure(error) from None
        self._lines.clear()

    def _send(self) -> None:
        if not self._lines or self._path is None:
            return
        try:
            if self._path == STANDARD_OUTPUT:
                sys.stdout.write(self._lines.decode())
                sys.stdout.flush()
            else:
                self._path.write_bytes(self._lines)
        except OSError as error:
            raise self._failure(error) from None
        self._lines.clear()

    def _failure(self, error: OSError) -> SettingsError:
        name = "standard output" if self._path == STANDARD_OUTPUT else self._path
        return SettingsError(
            f"Cannot write {name}: {error.strerror}. No line is lost: make room or name another "
            "file, then start again."
        )


def _write_lines(file: BinaryIO, data: bytes) -> None:
    """A failure leaves no half line."""
    size, written = os.fstat(file.fileno()).st_size, 0
    try:
        while written < len(data):
            written += file.write(data[written:])
        os.fsync(file.fileno())
    except OSError:
        with suppress(OSError):
            file.truncate(size + data.rfind(b"\n", 0, written) + 1)
        raise
