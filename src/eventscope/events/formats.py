"""Bytes or a frame to a part of a table. The content tells the format, not the file's name."""

import gzip
import zlib
from typing import Any

import polars as pl

from eventscope.errors import InputError
from eventscope.events.cells import fresh_categorical
from eventscope.events.delimited import read_delimited
from eventscope.events.header import FIRST_ROWS, header_index, title_notes, unique_names
from eventscope.events.json_lines import is_json, read_json
from eventscope.events.part import Part, flat_columns, numbered_row, sheet_part
from eventscope.text import printable, quoted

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
        return _read_workbook(data, file)
    text = _decoded(data, file, encoding or "utf-8-sig")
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
            "Give a path, or a polars, pandas or Arrow frame with one type in each column."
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
        return pl.from_pandas(source.set_axis(names, axis="columns"))
    if hasattr(source, "__arrow_c_stream__") or isinstance(source, dict):
        return pl.DataFrame(source)
    raise TypeError("not a table")


def _decoded(data: bytes, file: str, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    else:
        if "\0" not in text:
            return text
        line = text.count("\n", 0, text.index("\0")) + 1
    raise InputError(
        f"{file}, line {line}: not {encoding.removesuffix('-sig').upper()} text. If it is text, "
        "name its --encoding, such as cp1252 (Windows) or utf-16 (Excel's Unicode text). "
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


def _read_workbook(data: bytes, file: str) -> Part:
    """The sheet with the most rows, since others tend to hold notes or summaries."""
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in book.sheet_names
        ]
        sheet = max(sheets, key=lambda sheet: sheet.height)
        cells = pl.DataFrame(sheet)
    except (fastexcel.FastExcelError, ValueError):
        raise InputError(
            f"{file} is an archive or a damaged workbook. Unpack it, or save it again as xlsx."
        ) from None
    rows = cells.head(FIRST_ROWS).fill_null("").rows()
    index = header_index(rows, file)
    cells.columns = unique_names(rows[index], file)
    notes = title_notes(rows[:index], file)
    if sum(other.height > 0 for other in sheets) > 1:
        notes.append(f"Read only {quoted(sheet.name)}, the longest sheet of {file}.")
    return sheet_part(file, cells[index + 1 :], lambda row: numbered_row(row + index + 1), notes)


def _damaged(file: str, kind: str, error: BaseException) -> InputError:
    return InputError(
        f"{file} is a damaged or incomplete {kind} file ({_first_line(error)}). "
        "Copy or export it again."
    )


def _first_line(error: BaseException) -> str:
    return printable(str(error).partition("\n")[0][:120])
