"""CSV and its relatives. Every cell is read as text, so that no label is retyped."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl

from eventscope.errors import InputError
from eventscope.events.cells import has_decimal_commas, has_grouping_points
from eventscope.events.dates import looks_like_date
from eventscope.events.header import (
    FIRST_ROWS,
    FOOTER,
    RULE,
    header_index,
    title_notes,
    unique_names,
)
from eventscope.events.limits import MAX_LINE, check_lines
from eventscope.events.part import Part, sheet_part
from eventscope.text import counted

_SEPARATORS = ",\t;|"
_DECLARATION = re.compile(r'(?i)"?sep=([^\w\r\n"])"?[,;\t]*(?=\r?\n)')  # Excel's
_HEAD = 1 << 18  # characters in which the header is sought
_BATCH = 50_000  # rows held as Python objects at once


class Dialect(NamedTuple):
    separator: str
    names: list[str]
    spaced: bool  # whether spaces may follow a separator


def read_delimited(utf8: bytes, file: str) -> Part:
    check_lines(utf8, file)
    dialect, header_end, notes = read_header(opening_text(utf8), file)
    return read_rows(utf8, dialect, file, header_end, notes)


def opening_text(utf8: bytes) -> str:
    """Enough to hold the header."""
    return utf8[: 4 * _HEAD].decode(errors="ignore")


def read_rows(
    data: bytes, dialect: Dialect, file: str, header_end: int = 0, notes: Sequence[str] = ()
) -> Part:
    """The rows of `data` that follow line `header_end`."""
    start = past_lines(data, header_end)

    def place(row: int) -> str:
        before = islice(_records(data[start:].decode(), dialect.separator), row)
        return f"line {header_end + max((end for _, end in before), default=0) + 1}"

    cells = read_cells(data, dialect, file, header_end)
    decimal_comma = uses_decimal_comma(cells, dialect.separator, data.find(b",", start) >= 0)
    return sheet_part(file, cells, place, notes, decimal_comma)


def read_header(text: str, file: str) -> tuple[Dialect, int, list[str]]:
    """The dialect, the line on which the header ends, and notes on what stands above it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    if declared := _DECLARATION.match(text):
        text = text[declared.end() :]  # Its line stays, so the others keep their numbers.
    separator = declared[1] if declared else _separator(text)
    rows = _first_rows(text, separator)
    index = header_index([cells for cells, _ in rows], file)
    header, header_end = rows[index]
    if _has_row_names([cells for cells, _ in rows[index:]]):
        header = ["", *header]
    later = [name for name in header[1:] if name]
    spaced = bool(later) and all(name.startswith(" ") for name in later)
    spaced |= separator == " "  # Columns may be padded into line.
    notes = title_notes([cells for cells, _ in rows[:index]], file)
    return Dialect(separator, unique_names(header, file), spaced), header_end, notes


def past_lines(data: bytes, lines: int) -> int:
    """The offset that follows so many lines."""
    offset = 0
    for _ in range(lines):
        offset = data.find(b"\n", offset) + 1 or len(data)
    return offset


def read_cells(
    data: bytes, dialect: Dialect, file: str, header_end: int = 0, loose_quotes: bool = False
) -> pl.DataFrame:
    """The rows below the header. `loose_quotes` says that a quote stands within a bare cell."""
    separator, names, spaced = dialect
    cells = None if spaced or loose_quotes else _read_regular(data, separator, names, header_end)
    if cells is None:
        text = data[past_lines(data, header_end) :].decode()
        cells = _read_irregular(text, separator, names, spaced, file, header_end)
    return cells


def uses_decimal_comma(cells: pl.DataFrame, separator: str, has_commas: bool = True) -> bool:
    """Semicolons are what spreadsheets write where the comma is the decimal mark."""
    return separator != "," and any(
        (has_commas and has_decimal_commas(column, certain=separator != ";"))
        or (separator == ";" and has_grouping_points(column))
        for column in cells
    )


def _separator(text: str) -> str:
    fits = {separator: _fit(_first_rows(text, separator)) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    lines = pl.Series([line for line in text[:_HEAD].split("\n")[:FIRST_ROWS] if line.strip()])
    if 2 * fits[best][0] >= len(lines) or 2 * looks_like_date(lines).sum() >= len(lines):
        return best
    # Spaces also occur within cells, so they separate only where nothing else does.
    return " " if fits[best][0] < 2 and 2 * _fit(_first_rows(text, " "))[0] >= len(lines) else best


def _has_row_names(rows: list[list[str]]) -> bool:
    """Whether each row opens with a number that has no cell in the header, as R writes them."""
    header, *body = filter(None, rows)
    numbers = {cells[0] for cells in body if len(cells) == len(header) + 1 and cells[-1].strip()}
    return len(body) > 1 and numbers == {str(number + 1) for number in range(len(body))}


def _records(text: str, separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells and the line on which it ends, as far as the text can be read."""
    lines = io.StringIO(text, newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ")
    try:
        for cells in reader:
            yield cells, reader.line_num
    except csv.Error:
        return


def _first_rows(text: str, separator: str) -> list[tuple[list[str], int]]:
    return list(islice(_records(text[:_HEAD], separator), FIRST_ROWS))


def _fit(rows: list[tuple[list[str], int]]) -> tuple[int, int]:
    """How many rows a separator cuts into the same number of cells, and into how many."""
    widths = Counter(len(cells) for cells, _ in rows if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _read_regular(
    data: bytes, separator: str, names: list[str], header_end: int
) -> pl.DataFrame | None:
    """The quick way, or None if a row is ragged or oddly quoted.

    All columns are read, since polars overlooks a row's extra cells when it picks only some.
    """
    try:
        cells = pl.read_csv(
            data, has_header=False, separator=separator, skip_lines=header_end, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    if cells.width != len(names):
        return None
    if cells.width > 1 and cells.to_series(-1).has_nulls():
        # polars pads a short row with nulls, so count the separators that it must have seen.
        between = data.count(separator.encode(), past_lines(data, header_end))
        if b'"' in data:
            between -= sum(int(c.str.count_matches(separator, literal=True).sum()) for c in cells)
        blank = cells.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
        if between / (cells.width - 1) not in (cells.height, cells.height - blank):
            return None
    cells.columns = names
    return cells


def _read_irregular(
    text: str, separator: str, names: list[str], spaced: bool, file: str, header_end: int
) -> pl.DataFrame:
    """Read row by row, and refuse the first whose cells cannot be matched to the header."""
    lines = io.StringIO(text, newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
    schema, width = dict.fromkeys(names, pl.String), len(names)
    batches, rows, line = [], [], header_end + 1
    drawn = spaced and separator == "|"  # Such a table pads its cells on both sides.
    try:
        for cells in reader:
            if drawn:
                cells = [] if RULE.fullmatch("".join(cells)) else [cell.strip() for cell in cells]
            if len(cells) != width:
                extra = cells[width:] if len(cells) > width else cells
                is_footer = len(cells) < width and FOOTER.fullmatch("".join(cells[:1]))
                if "".join(extra).strip() and not is_footer:
                    raise InputError(
                        f"{file}, line {line}: {counted(len(cells), 'cell')} where the header has "
                        f"{width}. Mend or remove the line; a cell that holds {separator!r} "
                        "must be in double quotes."
                    )
                cells = (cells + [""] * width)[:width]
            rows.append([cell or None for cell in cells])
            line = header_end + reader.line_num + 1
            if len(rows) == _BATCH:
                batches.append(pl.DataFrame(rows, schema, orient="row"))
                rows = []
    except csv.Error as error:
        raise InputError(
            f"{file}, line {line}: the row cannot be split into cells ({error}). Close any open "
            "quote, and double the quotes within a quoted cell."
        ) from None
    return pl.concat([*batches, pl.DataFrame(rows, schema, orient="row")])
