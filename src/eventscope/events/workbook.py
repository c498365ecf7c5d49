"""Spreadsheet workbooks. Every cell is read as text, so that no label is retyped."""

import polars as pl

from eventscope.errors import InputError
from eventscope.events.cells import fits_point_groups, has_decimal_commas
from eventscope.events.header import FIRST_ROWS, header_index, title_notes, unique_names
from eventscope.events.part import Part, numbered_row, sheet_part
from eventscope.text import quoted


def read_workbook(data: bytes, file: str) -> Part:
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
        # Only cells that are stored as numbers have a truth value.
        numeric = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="boolean")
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
    cells, stored = cells[index + 1 :], pl.DataFrame(numeric)[index + 1 :]
    decimal_comma = any(has_decimal_commas(column, certain=True) for column in cells)
    for column, truth in zip(cells.get_columns(), stored, strict=True):
        if decimal_comma and fits_point_groups(column).any():
            # A stored 1.234 must not be taken for a typed one, in which the point marks thousands.
            shown = column.str.replace(r"^(-?\d+)\.(\d+)$", "${1},${2}")
            cells = cells.with_columns(shown.zip_with(truth.is_not_null(), column))
        elif not decimal_comma:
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
