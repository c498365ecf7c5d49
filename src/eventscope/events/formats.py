"""Bytes or a frame to a part of a table. The content tells the format, not the file's name."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from eventscope.errors import InputError
from eventscope.events.cells import fresh_categorical
from eventscope.events.decoding import decoded
from eventscope.events.delimited import read_delimited
from eventscope.events.header import unique_names
from eventscope.events.json_lines import is_json, read_json
from eventscope.events.limits import check_unpacked
from eventscope.events.part import Part, flat_columns, numbered_row
from eventscope.events.workbook import read_workbook
from eventscope.text import printable

FORMATS = "CSV, TSV or JSON Lines (each also gzipped), Parquet or xlsx"

GZIP, PARQUET = b"\x1f\x8b", b"PAR1"

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_PACKING = re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf")  # bz2, xz, zstd, 7z
_BARE_RETURN = re.compile(rb"[^\r\n]*+\r(?!\n)")
_BLOCK = 1 << 20
_POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def read_bytes(data: bytes, file: str, encoding: str | None) -> Part:
    if data.startswith(GZIP):
        data = _unpacked(data, file)
    if data.startswith(PARQUET):
        return _read_parquet(data, file)
    if data.startswith(_WORKBOOKS):
        return read_workbook(data, file)
    if _OTHER_PACKING.match(data):
        raise InputError(f"{file} is compressed, but not with gzip. Unpack it first.")
    data, notes, _ = decoded(data, file, encoding)
    if has_bare_returns(data):
        data = data.replace(b"\r", b"\n")
    part = read_json(data, file) if is_json(data) else read_delimited(data, file)
    return replace(part, notes=[*notes, *part.notes])


def has_bare_returns(utf8: bytes) -> bool:
    """Whether lines end as old Macs end them. Their cells may still hold newlines."""
    return _BARE_RETURN.match(utf8) is not None and b"\r\n" not in utf8


def is_binary(head: bytes) -> bool:
    return head.startswith((GZIP, PARQUET, *_WORKBOOKS)) or bool(_OTHER_PACKING.match(head))


def read_frame(source: Any, name: str) -> Part:
    """A polars, pandas or Arrow frame."""
    try:
        frame = _as_polars(source)
    except (*_POLARS_FAILURES, TypeError, ValueError, ImportError) as error:
        raise InputError(
            f"Cannot read events from this {type(source).__name__} ({_first_line(error)}). "
            "Give a path, or a polars, pandas or Arrow frame."
        ) from None
    cells = frame.select(**flat_columns(frame.schema, name))
    return Part(name, cells.columns, cells.height, cells.get_column, numbered_row)


def _as_polars(source: Any) -> pl.DataFrame:
    if hasattr(type(source), "to_frame"):  # a series
        source = source.to_frame()
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if hasattr(source, "reset_index"):
        # pandas users often keep the time in the index.
        if source.index.dtype.kind == "M" or any(source.index.names):
            source = source.reset_index(allow_duplicates=True)
        names = unique_names([str(name) for name in source.columns], "The frame")
        source = source.set_axis(names, axis="columns")
        return pl.DataFrame([pl.from_pandas(_plain(source[name])) for name in names])
    if hasattr(source, "__arrow_c_stream__") or isinstance(source, dict):
        return pl.DataFrame(source)
    raise TypeError("not a table")


def _plain(column: Any) -> Any:
    """A pandas column in a type that polars has too."""
    kind = column.dtype.name
    if kind.startswith("period"):
        return column.dt.start_time
    if getattr(column.dtype, "tz", None) is not None:
        return column.dt.tz_convert("UTC")  # polars knows no zone such as +05:30
    values = column.cat.categories if kind == "category" else column
    mixed = values.dtype == object and len(set(map(type, values.dropna()))) > 1
    if values.dtype.name.startswith(("interval", "period")) or mixed:
        return column.astype(object).map(str, na_action="ignore").astype("string")
    return column


def _unpacked(data: bytes, file: str) -> bytes:
    unpacked, stream = io.BytesIO(), gzip.GzipFile(fileobj=io.BytesIO(data))
    try:
        while unpacked.write(stream.read(_BLOCK)):
            check_unpacked(unpacked.tell(), len(data), file)
    except (EOFError, OSError, zlib.error) as error:
        raise damaged(file, "gzip", error) from None
    return unpacked.getvalue()


def _read_parquet(data: bytes, file: str) -> Part:
    with parquet_faults(file):
        scan = pl.scan_parquet(data)
        columns = flat_columns(scan.collect_schema(), file)
        types = scan.select(**columns).collect_schema()
        height = scan.select(pl.len()).collect().item()

    def load(name: str) -> pl.Series:
        column = columns[name]
        if types[name] == pl.String:
            column = column.cast(fresh_categorical())  # a quarter of the memory
        with parquet_faults(file):
            cells = scan.select(column).collect(engine="streaming").to_series()
        return cells.rechunk() if types[name] == pl.String else cells  # Codes are used in place.

    return Part(file, list(columns), height, load, numbered_row)


@contextmanager
def parquet_faults(file: str) -> Iterator[None]:
    try:
        yield
    except _POLARS_FAILURES as error:
        raise damaged(file, "Parquet", error) from None


def damaged(file: str, kind: str, error: BaseException) -> InputError:
    return InputError(
        f"{file} is a damaged or incomplete {kind} file ({_first_line(error)}). "
        "Copy or export it again."
    )


def _first_line(error: BaseException) -> str:
    return printable(str(error).partition("\n")[0][:120])
