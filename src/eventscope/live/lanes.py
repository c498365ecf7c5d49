"""Bytes that have been read but are not yet rows: half a line, or rows that await confirming."""

import codecs
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eventscope.errors import EventscopeError
from eventscope.events.blocks import Layout
from eventscope.events.frozen import FrozenReader
from eventscope.events.saved import Record, Saved
from eventscope.events.table import folded


@dataclass
class Lane:
    clock: int
    pending: bytes = b""
    opening: bytes | None = None  # a new file's first bytes, until they show if it has a header

    def record(self) -> Record:
        opening = None if self.opening is None else np.frombuffer(self.opening, np.uint8)
        pending = np.frombuffer(self.pending, np.uint8)
        return {"clock": self.clock, "pending": pending, "opening": opening}

    @classmethod
    def restored(cls, saved: Saved) -> Self:
        opening = saved.array("opening", np.uint8).tobytes() if saved.has("opening") else None
        return cls(saved.signed("clock"), saved.array("pending", np.uint8).tobytes(), opening)


def next_layout(
    head: bytes, last: Layout, reader: FrozenReader, encoding: str | None
) -> tuple[Layout, int]:
    """A further file's layout, and its first row's offset. With no header it is like the last."""
    with suppress(EventscopeError):
        layout, body = Layout.of(head, "the file", encoding)
        names = set(map(folded, layout.names))
        if layout.separator is None or names.issuperset(map(folded, reader.time)):
            return replace(layout, code_page=layout.code_page or last.code_page), body
    return last, 0


def layout_record(layout: Layout) -> Record:
    return {
        "encoding": layout.encoding,
        "separator": layout.separator,
        "columns": list(layout.names),
        "spaced": layout.spaced,
        "code_page": layout.code_page,
    }


def restored_layout(saved: Saved) -> Layout:
    separator, names = saved.maybe_text("separator"), saved.texts("columns")
    saved.require(separator is None or (len(separator) == 1 and names), "separator")
    encoding = saved.text("encoding")
    code_page = saved.text("code_page") if saved.has("code_page") else None
    codecs.lookup(encoding), codecs.lookup(code_page or encoding)
    return Layout(encoding, separator, names if names else (), saved.flag("spaced"), code_page)
