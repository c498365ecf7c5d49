"""Bytes or a frame to a part of a table. The content tells the format, not the file's name."""

import gzip
import json
import zlib
from typing import Any

import polars as pl

from eventscope.errors import InputError
from eventscope.events.cells import fresh_categorical
from eventscope.events.delimited import read_delimited
from eventscope.events.header import unique_names
from eventscope.events.json_lines import is_json, read_json
from eventscope.events.part import Part, flat_columns, numbered_row
from eventscope.events.workbook import read_workbook
from eventscope.text import printable

FORMATS = "CSV, TSV or JSON Lines (each also gzipped), Parquet or xlsx"

_POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def read_bytes(data: bytes, file: str, encoding: str | None) -> Part:
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (EOFError, OSError, zlib.error) as error:
            raise _damaged(file, "gzip", error) from None
    if data.startswith(b"PAR1"):
        return _read_parquet(data, file)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, file)
    # This tells UTF-8, UTF-16 and UTF-32 apart. Code pages can only be guessed, so they are named.
    text = _decoded(data, file, encoding or json.detect_encoding(data))
    del data
    if "\n" not in text:
        text = text.replace("\r", "\n")
    return read_json(text, file) if is_json(text) else read_delimited(text, file)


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


def _decoded(data: bytes, file: str, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    else:
        if "\0" not in text:
            return text.removeprefix("\ufeff")
        line = text.count("\n", 0, text.index("\0")) + 1
    raise InputError(
        f"{file}, line {line}: not {encoding.removesuffix('-sig').upper()} text. If it is text, "
        "name its --encoding, such as cp1252 (Western Windows), gbk or shift_jis. "
        f"Otherwise give {FORMATS}."
    )


def _read_parquet(data: bytes, file: str) -> Part:
    try:
        scan = pl.scan_parquet(data)
        columns = flat_columns(scan.collect_schema(), file)
        types = scan.select(**columns).collect_schema()
        height = scan.select(pl.len()).collect().item()
    except _POLARS_FAILURES as error:
        raise _damaged(file, "Parquet", error) from None

    def load(name: str) -> pl.Series:
        column = columns[name]
        if types[name] == pl.String:
            column = column.cast(fresh_categorical())  # a quarter of the memory
        try:
            return scan.select(column).collect(engine="streaming").to_series()
        except _POLARS_FAILURES as error:
            raise _damaged(file, "Parquet", error) from None

    return Part(file, list(columns), height, load, numbered_row)


def _damaged(file: str, kind: str, error: BaseException) -> InputError:
    return InputError(
        f"{file} is a damaged or incomplete {kind} file ({_first_line(error)}). "
        "Copy or export it again."
    )


def _first_line(error: BaseException) -> str:
    return printable(str(error).partition("\n")[0][:120])
