"""Frames to files, in the format that the file's name asks for."""

import gzip
import io
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

import polars as pl

from eventscope.errors import SettingsError
from eventscope.files import write_whole

_ISO = "%Y-%m-%dT%H:%M:%S%.6f%:z"
# A spreadsheet runs a cell that begins so, unless it is a number.
_FORMULA, _NUMBER = r"^[=+\-@\t\r]", r"^[+\-]\d*\.?\d*$"


def table_writer(path: Path) -> Callable[[pl.DataFrame], None]:
    """Checks the name now, so that a slip in it costs no work."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix or ".csv"
    if suffix not in _WRITERS:
        raise SettingsError(f"-o {path}: end the name in one of {', '.join(_WRITERS)}.")

    def write(frame: pl.DataFrame) -> None:
        _WRITERS[suffix](frame, buffer := io.BytesIO())
        data = buffer.getvalue()
        write_whole(path, gzip.compress(data, 3, mtime=0) if name.endswith(".gz") else data)

    return write


def write_csv(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    """One table from its parts, which need not be in memory together."""

    def text(number: int, frame: pl.DataFrame) -> bytes:
        _write_delimited(frame, buffer := io.BytesIO(), ",", header=not number)
        return buffer.getvalue()

    write_whole(path, map(text, count(), frames))


def _write_delimited(
    frame: pl.DataFrame, buffer: io.BytesIO, separator: str, header: bool = True
) -> None:
    names = inert(pl.Series(frame.columns))
    columns = map(_for_spreadsheets, frame)
    table = pl.DataFrame(dict(zip(names, columns, strict=True)))
    table.write_csv(buffer, include_header=header, separator=separator, datetime_format=_ISO)


def _for_spreadsheets(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone is None:
        return column.dt.to_string(_ISO.removesuffix("%:z"))  # It has no offset to write.
    return inert(column) if column.dtype == pl.String else column


def inert(text: pl.Series) -> pl.Series:
    """Cells that a spreadsheet shows, and does not run."""
    distinct = text.unique()
    risky = distinct.filter(distinct.str.contains(_FORMULA) & ~distinct.str.contains(_NUMBER))
    return text.replace(risky, "'" + risky) if len(risky) else text


_WRITERS: dict[str, Callable[[pl.DataFrame, io.BytesIO], None]] = {
    ".csv": lambda frame, buffer: _write_delimited(frame, buffer, ","),
    ".tsv": lambda frame, buffer: _write_delimited(frame, buffer, "\t"),
    ".jsonl": lambda frame, buffer: frame.write_ndjson(buffer),
    ".parquet": lambda frame, buffer: frame.write_parquet(buffer),
}
