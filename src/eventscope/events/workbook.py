"""Spreadsheet workbooks. Every cell is read as text, so that no label is retyped."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Literal

import polars as pl

from eventscope.errors import InputError, LimitError
from eventscope.events.cells import fits_point_groups, has_decimal_commas
from eventscope.events.dates import looks_like_date
from eventscope.events.header import FIRST_ROWS, header_index, title_notes, unique_names
from eventscope.events.limits import MAX_SHEET_CELLS, check_unpacked
from eventscope.events.names import TIMES, Name
from eventscope.events.part import Part, numbered_row, sheet_part
from eventscope.events.table import Table, folded
from eventscope.text import counted, quoted

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,10})"')


def read_workbook(data: bytes, file: str) -> Part:
    """The longest sheet that tells a time, and those that continue it."""
    import fastexcel

    try:
        if data.startswith(b"PK"):
            _check_size(data, file)
        book = fastexcel.read_excel(data)
        sheets = {name: _cells(book, name, "string") for name in book.sheet_names}
        main, *others = sorted(sheets, key=lambda name: _rank(sheets[name]), reverse=True)
        parts = [_sheet(book, main, sheets[main], file)]
        notes = []
        for name in (name for name in others if sheets[name].height):
            if not _has_header(sheets[name], parts[0].columns):
                why = "its columns are not those"
            elif _repeats(part := _sheet(book, name, sheets[name], file), parts[0]):
                why = "it repeats rows"
            else:
                parts.append(replace(part, name=f"sheet {quoted(name)}"))
                continue
            notes.append(
                f"Skipped the sheet {quoted(name)} of {file} "
                f"({counted(sheets[name].height, 'row')}): {why} of {quoted(main)}."
            )
    except (fastexcel.FastExcelError, ValueError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise InputError(
            f"{file} is an archive, or a damaged or locked workbook. "
            "Unpack it, or save it again as xlsx with no password."
        ) from None
    if len(sheets) == 1:
        return parts[0]
    if len(parts) > 1:
        notes.append(f"Read {len(parts)} sheets of {file} as one table.")
    table = Table([replace(parts[0], name=f"sheet {quoted(main)}"), *parts[1:]], file, notes)
    commas = any(part.decimal_comma for part in parts)
    return Part(file, table.names, table.height, table.column, table.place, table.notes, commas)


def _check_size(data: bytes, file: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), len(data), file)
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            with archive.open(name) as sheet:
                last = _LAST_CELL.search(sheet.read(4096))
            if last is None:
                continue
            columns = reduce(lambda before, letter: 26 * before + letter - ord("@"), last[1], 0)
            if columns * int(last[2]) > MAX_SHEET_CELLS:
                raise LimitError(
                    f"{file} has a sheet that reaches to {(last[1] + last[2]).decode()}, past the "
                    f"limit of {MAX_SHEET_CELLS:,} cells. Delete the rows and columns beyond the "
                    "table, or export it as CSV."
                )


def _cells(book: "ExcelReader", sheet: str, dtype: Literal["string", "boolean"]) -> pl.DataFrame:
    return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype))


def _rank(cells: pl.DataFrame) -> tuple[bool, int]:
    """A list of codes may be longer than the events, but has no dates and names no time."""
    texts = pl.Series(
        [cell for row in cells.head(FIRST_ROWS).rows() for cell in row if cell], dtype=pl.String
    )
    return looks_like_date(texts).any() or any(Name.of(t).has(TIMES) for t in texts), cells.height


def _has_header(cells: pl.DataFrame, columns: list[str]) -> bool:
    wanted = {folded(name) for name in columns if not re.fullmatch(r"column_\d+", name)}
    rows = cells.head(FIRST_ROWS).fill_null("").rows()
    return any({folded(cell) for cell in row} >= wanted for row in rows)


def _repeats(part: Part, main: Part) -> bool:
    """Whether a sheet is mostly a copy of rows of another, as a filtered view is."""
    both = Table([main, part], "")
    rows = pl.DataFrame([both.column(name) for name in main.columns]).hash_rows()
    return 2 * rows[main.height :].is_in(rows[: main.height].implode()).sum() > part.height


def _sheet(book: "ExcelReader", name: str, cells: pl.DataFrame, file: str) -> Part:
    rows = cells.head(FIRST_ROWS).fill_null("").rows()
    index = header_index(rows, file)
    notes = title_notes(rows[:index], file)
    cells = cells[index + 1 :]
    cells.columns = unique_names(rows[index], file)
    decimal_comma = any(has_decimal_commas(column, certain=True) for column in cells)
    doubtful = [at for at, column in enumerate(cells) if fits_point_groups(column).any()]
    # Only cells that are stored as numbers have a truth value. Asking reads the sheet again.
    stored = _cells(book, name, "boolean")[index + 1 :] if doubtful else cells
    for column, truth in [(cells.to_series(at), stored.to_series(at)) for at in doubtful]:
        if decimal_comma:
            # A stored 1.234 must not be taken for a typed one, in which the point marks thousands.
            shown = column.str.replace(r"^(-?\d+)\.(\d+)$", "${1},${2}")
            cells = cells.with_columns(shown.zip_with(truth.is_not_null(), column))
        else:
            notes += _point_notes(column.filter(truth.is_null()), file)
    return sheet_part(file, cells, lambda row: numbered_row(row + index + 1), notes, decimal_comma)


def _point_notes(typed: pl.Series, file: str) -> list[str]:
    pointed = typed.filter(typed.str.contains(".", literal=True))
    if not len(pointed) or not fits_point_groups(pointed).all():
        return []
    return [
        f"{file} stores {quoted(pointed[0])} in column {quoted(typed.name)} as text. Its point "
        "is taken for a decimal point; if it marks thousands, store the cells as numbers."
    ]
