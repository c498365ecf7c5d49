"""From files to a table of blocks."""

import io
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from eventscope.events.formats import PARQUET
from eventscope.events.large import sizes
from eventscope.events.large.notes import added_up
from eventscope.events.large.pieces import ParquetPiece, Piece
from eventscope.events.large.table import LargeTable, Sheet
from eventscope.events.large.text import Chunk, blocks_of, chunks, parse
from eventscope.events.large.weighing import glance
from eventscope.events.sources import STDIN, Sources, file_faults, name_of
from eventscope.workers import Executor, Threads


def open_large(sources: Sources, encoding: str | None, executor: Executor) -> LargeTable:
    if isinstance(executor, Threads):
        executor = Threads(sizes.READERS if pl.thread_pool_size() > 1 else 1)
    parquet = {
        path: ParquetPiece.of(path, name_of(path))
        for path in sources.files
        if glance(path)[0] == PARQUET
    }
    texts = [path for path in sources.files if path not in parquet]
    found, height = {}, sum(whole.height for whole in parquet.values())
    parsed = executor.keep(parse, _chunks(sources.piped, texts, encoding))
    for file, group in groupby(parsed, lambda pair: pair[0].chunk.file):
        own = list(group)
        pieces: list[Piece] = [part.piece(kept) for part, kept in own]
        notes = added_up(note for part, _ in own for note in part.notes)
        found[file] = Sheet(file, pieces, notes, any(part.decimal_comma for part, _ in own))
        height += found[file].height
    rows = min(sizes.BLOCK_ROWS, height // sizes.FEWEST_BLOCKS + 1)
    for whole in parquet.values():
        found[whole.file] = Sheet(whole.file, list(whole.cut(rows)))
    sheets = [found[STDIN]] if sources.piped is not None else []
    sheets += [found[name_of(path)].with_keys(sources.keys(path)) for path in sources.files]
    return LargeTable(sheets, sources.optional, rows, executor)


def _chunks(piped: bytes | None, paths: list[Path], encoding: str | None) -> Iterator[Chunk]:
    if piped is not None:
        stream = io.BufferedReader(_Resumed(piped))
        yield from chunks(blocks_of(stream, STDIN), STDIN, encoding)
    for path in paths:
        with file_faults(path), path.open("rb") as file:
            blocks = blocks_of(file, name_of(path), path.stat().st_size)
            yield from chunks(blocks, name_of(path), encoding)


class _Resumed(io.RawIOBase):
    """Standard input, with the bytes that were already taken from it."""

    def __init__(self, taken: bytes) -> None:
        self._taken = io.BytesIO(taken)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._taken.read(len(buffer)) or sys.stdin.buffer.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
