"""Runs of a file's rows that any worker can load by themselves."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from eventscope.errors import InputError
from eventscope.events.formats import parquet_faults
from eventscope.events.part import flat_columns, numbered_row
from eventscope.workers import Kept, Records


class Piece(Protocol):
    @property
    def height(self) -> int: ...

    @property
    def types(self) -> Mapping[str, pl.DataType]: ...

    def load(self, column: str) -> pl.Series: ...

    def place(self, row: int) -> str: ...


@dataclass(frozen=True)
class ParquetPiece:
    path: Path
    file: str  # as messages name it
    size: int  # in bytes, by which a worker knows that it sees the same file
    types: Mapping[str, pl.DataType]
    first: int
    height: int

    @classmethod
    def of(cls, path: Path, file: str) -> "ParquetPiece":
        """The whole file."""
        with parquet_faults(file):
            scan = _scan(path)
            types = scan.select(**flat_columns(scan.collect_schema(), file)).collect_schema()
            height = scan.select(pl.len()).collect().item()
        return cls(path.absolute(), file, path.stat().st_size, dict(types), 0, height)

    def cut(self, rows: int) -> Iterator["ParquetPiece"]:
        for first in range(0, self.height or 1, rows):
            yield replace(self, first=first, height=min(rows, self.height - first))

    def load(self, column: str) -> pl.Series:
        if not self.path.is_file() or self.path.stat().st_size != self.size:
            raise InputError(
                f"{self.file} is missing or has changed where it is being read. Leave it alone "
                f"until the work ends; with --scheduler, every worker must see it as {self.path}."
            )
        with parquet_faults(self.file):
            scan = _scan(self.path)
            cells = flat_columns(scan.collect_schema(), self.file)[column]
            return scan.slice(self.first, self.height).select(cells).collect().to_series()

    def place(self, row: int) -> str:
        return numbered_row(self.first + row)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def packed_column(column: pl.Series) -> Records:
    """Parquet's dictionaries make text smaller than Arrow's files do, and quicker to read."""
    column.to_frame().write_parquet(buffer := io.BytesIO(), compression="lz4", statistics=False)
    return np.frombuffer(buffer.getbuffer(), np.uint8)


def unpacked_column(packed: Kept) -> pl.Series:
    return pl.read_parquet(packed.load().tobytes()).to_series()
