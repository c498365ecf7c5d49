"""Standard input, or a named pipe."""

import os
import select
import time
from collections.abc import Collection

from eventscope.errors import InputError
from eventscope.live.source import BLOCK, PATIENCE, Chunk, Source

_GAP = 0.005  # seconds: a writer that pauses for longer has nothing more for now
_PACKED = (b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xff\xfe", b"\xfe\xff")


class Pipe(Source):
    identity = "pipe"
    replays = False

    def __init__(self, descriptor: int, name: str, encoding: str | None) -> None:
        self.name, self.encoding = name, encoding
        self._descriptor = descriptor
        self._drained, self._begun, self._within_line = False, False, False

    def read(self) -> list[Chunk]:
        parts: list[bytes] = []
        size, deadline = 0, time.monotonic() + PATIENCE
        while not self.ended and size < BLOCK and (not size or time.monotonic() < deadline):
            self._drained = not self._is_ready(_GAP if size else PATIENCE)
            if self._drained:
                break
            parts.append(self._take(BLOCK))
            size += len(parts[-1])
        return self._chunks(b"".join(parts))

    def caught_up(self, lane: int) -> bool:
        return self._drained or self.ended

    def confirm(self, lanes: Collection[int]) -> bool:
        return not self._is_ready(0)

    def last_words(self) -> list[Chunk]:
        """The rest of the line, so that the pipe's next reader starts at a row."""
        rest, deadline = bytearray(), time.monotonic() + 1
        while self._within_line and time.monotonic() < deadline and self._is_ready(PATIENCE):
            rest += self._take(1)
        return self._chunks(bytes(rest))

    def close(self) -> None:
        os.close(self._descriptor)

    def _is_ready(self, wait: float) -> bool:
        return bool(select.select([self._descriptor], [], [], wait)[0])

    def _take(self, size: int) -> bytes:
        try:
            data = os.read(self._descriptor, size)
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}. Check it.") from None
        if not data:
            self.ended, data = True, b"\n" * self._within_line
        self._within_line = data[-1:] not in (b"", b"\n")
        return data

    def _chunks(self, data: bytes) -> list[Chunk]:
        if not data:
            return []
        opens, self._begun = not self._begun, True
        if opens and data.startswith(_PACKED):
            raise InputError(
                f"{self.name} is compressed, binary or UTF-16, and a pipe must carry plain CSV or "
                "JSON Lines. Unpack it on the way, or name the file itself."
            )
        return [Chunk(0, data, opens)]
