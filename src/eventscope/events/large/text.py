"""Text of any length, cut between rows into chunks that are parsed once and set down."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from eventscope.errors import EventscopeError, InputError
from eventscope.events.decoding import decoded
from eventscope.events.delimited import Dialect, opening_text, past_lines, read_header, read_rows
from eventscope.events.formats import GZIP, damaged, has_bare_returns, is_binary, read_bytes
from eventscope.events.json_lines import is_json, read_json
from eventscope.events.large import sizes
from eventscope.events.large.pieces import packed_column, unpacked_column
from eventscope.events.limits import MAX_LINE, check_lines, check_unpacked
from eventscope.events.part import Part
from eventscope.workers import Kept, Records

_HEAD = 1 << 18  # bytes that show how a file is laid out
_STEP = 1 << 20  # bytes that stay in the cache
_REST_OF_LINE = 1 << 10  # bytes
_JSON_LINES = re.compile(r"\s*\{.*\}\s*\n\s*\{")


class Chunk(NamedTuple):
    """Whole rows. A file's first are read as a file; later ones by `dialect`, or as JSON Lines."""

    file: str
    data: bytes
    encoding: str | None
    dialect: Dialect | None = None
    lines_before: int = 0
    notes: tuple[str, ...] = ()

    def parsed(self) -> Part:
        with _lines_shifted(self.file, self.lines_before):
            if not self.lines_before:
                return read_bytes(self.data, self.file, self.encoding)
            if self.dialect is None:
                return read_json(self.data, self.file, in_lines=True)
            check_lines(self.data, self.file)
            return read_rows(self.data, self.dialect, self.file)


@dataclass(frozen=True)
class TextPiece:
    height: int
    types: Mapping[str, pl.DataType]
    columns: Mapping[str, Kept]
    chunk: Chunk  # without its data
    data: Kept | None  # only where rows and lines do not go in step

    def load(self, column: str) -> pl.Series:
        return unpacked_column(self.columns[column])

    def place(self, row: int) -> str:
        if self.data is None:
            return f"line {self.chunk.lines_before + row + 1}"
        place = self.chunk._replace(data=self.data.load().tobytes()).parsed().place(row)
        return _shifted(place, "line ", self.chunk.lines_before)


class Parsed(NamedTuple):
    chunk: Chunk  # without its data
    height: int
    types: dict[str, pl.DataType]
    lengths: list[int]  # of each column's bytes, and last of the data's
    notes: list[str]
    decimal_comma: bool

    def piece(self, kept: Kept) -> TextPiece:
        *columns, data = (kept[a:b] for a, b in pairwise(np.cumsum([0, *self.lengths]).tolist()))
        named = dict(zip(self.types, columns, strict=True))
        return TextPiece(self.height, self.types, named, self.chunk, data or None)


def parse(chunk: Chunk) -> tuple[Parsed, Records]:
    part = chunk.parsed()
    columns = [part.load(name) for name in part.columns]
    lines = _count_lines(chunk.data) + (not chunk.data.endswith(b"\n"))
    in_step = chunk.lines_before and lines == part.height
    packed = [*map(packed_column, columns), np.frombuffer(b"" if in_step else chunk.data, np.uint8)]
    types = {name: column.dtype for name, column in zip(part.columns, columns, strict=True)}
    notes, lengths = [*chunk.notes, *part.notes], list(map(len, packed))
    parsed = Parsed(
        chunk._replace(data=b""), part.height, types, lengths, notes, part.decimal_comma
    )
    return parsed, np.concatenate(packed)


def chunks(source: Iterable[bytes], file: str, encoding: str | None) -> Iterator[Chunk]:
    """What has no rows to cut between, such as a workbook or a JSON document, is one chunk."""
    blocks = iter(source)
    head = b""
    while len(head) < _HEAD and (block := next(blocks, b"")):
        head += block
    blocks = chain(_cut(head), blocks)
    codec = codecs.lookup(encoding or json.detect_encoding(head)).name
    text = head[:_HEAD].decode(codec, "replace").removeprefix("\ufeff")
    has_objects = is_json(text.encode())
    is_document = has_objects and not _JSON_LINES.match(text)
    if is_binary(head) or is_document or "\n" not in text or has_bare_returns(text.encode()):
        yield Chunk(file, b"".join(blocks), encoding)
        return
    if codec.startswith(("utf-16", "utf-32")):  # Their newlines are not single bytes.
        blocks, encoding = _as_utf8(blocks, codec, file), "utf-8"
    dialect, header_end = (None, 0) if has_objects else read_header(text, file)[:2]
    lines = 0
    for data in _whole_rows(blocks, dialect, header_end):
        with _lines_shifted(file, lines):
            utf8, notes, used = decoded(data, file, encoding)
        if notes:  # A guessed code page holds for the rest.
            encoding = used
        if dialect is not None and not lines:
            dialect = read_header(opening_text(utf8), file)[0]
        yield Chunk(file, utf8, "utf-8", dialect if lines else None, lines, tuple(notes))
        lines += _count_lines(data)


def _count_lines(data: bytes) -> int:
    """Several times as fast as `bytes.count`, and other threads can run meanwhile."""
    codes = np.frombuffer(data, np.uint8)
    steps = (codes[at : at + _STEP] for at in range(0, len(data), _STEP))
    return sum(int(np.count_nonzero(step == ord("\n"))) for step in steps)


def blocks_of(stream: IO[bytes], file: str, size: int | None = None) -> Iterator[bytes]:
    """A stream's bytes, unpacked if they are gzipped. `size` is that of a file."""
    is_packed = stream.peek(len(GZIP)).startswith(GZIP)  # type: ignore[attr-defined]
    reader, total = gzip.GzipFile(fileobj=stream) if is_packed else stream, 0
    try:
        while block := reader.read(sizes.CHUNK_BYTES):
            # Ending with a line spares a copy of it, which would hold up the other threads.
            block = b"".join((block, reader.readline(_REST_OF_LINE)))
            total += len(block)
            if is_packed and size is not None:
                check_unpacked(total, size, file)
            yield block
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise damaged(file, "gzip", error) from None


def _cut(data: bytes) -> Iterator[bytes]:
    return (data[at : at + sizes.CHUNK_BYTES] for at in range(0, len(data), sizes.CHUNK_BYTES))


def _whole_rows(blocks: Iterator[bytes], dialect: Dialect | None, skip: int) -> Iterator[bytes]:
    """The last chunk takes in the last block, so that none is too short to be recognised."""
    held = b""
    for block, following in pairwise(chain(blocks, [b""])):
        held = b"".join((held, block))  # Unlike +, it lets other threads run.
        if len(following) < sizes.CHUNK_BYTES // 2:
            continue
        start = past_lines(held, skip)
        end = held.rfind(b"\n") + 1
        if dialect is not None and b'"' in held:
            from eventscope.events.framing import frame_rows  # Most files need no kernel.

            rows = frame_rows(held[start:end], dialect.separator, dialect.spaced, final=False)
            end = start + int(rows.ends.max(initial=0))
        if end > start or len(held) > 4 * MAX_LINE:  # Such a line is refused when it is parsed.
            end = end if end > start else len(held)
            yield held[:end]
            held, skip = held[end:], 0
    if held:
        yield held


def _as_utf8(blocks: Iterator[bytes], codec: str, file: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(blocks, codec):
            yield text.encode()
    except UnicodeError:
        raise InputError(
            f"{file} is not {codec.upper()} text throughout. Export it again."
        ) from None


@contextmanager
def _lines_shifted(file: str, lines: int) -> Iterator[None]:
    """The readers count lines from the start of what they are given."""
    try:
        yield
    except EventscopeError as error:
        raise type(error)(_shifted(str(error), f"{file}, line ", lines)) from None


def _shifted(text: str, opening: str, lines: int) -> str:
    pattern = rf"^({re.escape(opening)})(\d+)"
    return re.sub(pattern, lambda match: f"{match[1]}{int(match[2]) + lines}", text)
