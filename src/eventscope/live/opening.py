"""Any file of events as bytes of CSV or JSON Lines, in which a position can be kept."""

import gzip
import io
import re
from pathlib import Path
from typing import IO, NamedTuple, cast

import polars as pl

from eventscope.events.cells import as_text
from eventscope.events.formats import read_bytes
from eventscope.text import printable

_HEAD = 1 << 16
# Parquet, workbooks, UTF-16 and UTF-32, a JSON array, and JSON that is laid out over many lines.
_NOT_LINES = re.compile(
    rb"PAR1|PK\x03\x04|\xd0\xcf\x11\xe0|\xff\xfe|\xfe\xff|\0\0\xfe\xff|[^\0]\0[^\0]\0|\0[^\0]\0"
    rb"|(\xef\xbb\xbf)?\s*(\[\s*\{|\{[ \t\r]*\n)"
)
_ONLY_RETURNS = re.compile(rb"[^\n]*\r[^\n]+\r[^\n]*")


class Opened(NamedTuple):
    file: IO[bytes]
    encoding: str | None
    grows: bool  # whether it is plain text, to which rows can be appended


def open_events(path: Path, encoding: str | None) -> Opened:
    file: IO[bytes] = path.open("rb", buffering=0)
    head, grows = file.read(_HEAD), True
    if head.startswith(b"\x1f\x8b"):
        file.close()
        file, grows = cast(IO[bytes], gzip.open(path)), False  # noqa: SIM115
        head = file.read(_HEAD)
    if _NOT_LINES.match(head) or (b"\n" not in head and _ONLY_RETURNS.fullmatch(head[:1000])):
        file.close()
        return Opened(_as_csv(path, encoding), None, grows=False)
    file.seek(0)
    return Opened(file, encoding, grows)


def _as_csv(path: Path, encoding: str | None) -> IO[bytes]:
    """A file that can only be read whole."""
    part = read_bytes(path.read_bytes(), printable(str(path)), encoding)
    frame = pl.DataFrame({name: _text(part.load(name)) for name in part.columns})
    frame.write_csv(buffer := io.BytesIO(), separator=";" if part.decimal_comma else ",")
    buffer.seek(0)
    return buffer


def _text(column: pl.Series) -> pl.Series:
    return column.dt.to_string("iso:strict") if column.dtype == pl.Datetime else as_text(column)
