"""One file or frame of a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from eventscope.events.header import unique_names


@dataclass(frozen=True)
class Part:
    name: str
    columns: list[str]
    height: int
    load: Callable[[str], pl.Series]
    place: Callable[[int], str]  # where the user finds a row, such as "line 12"
    notes: Sequence[str] = ()
    decimal_comma: bool = False


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


def flat_columns(schema: pl.Schema, file: str) -> dict[str, pl.Expr]:
    """How to select each column, with nested fields spread out as `outer.inner`."""
    found: list[tuple[str, pl.Expr]] = []

    def add(name: str, column: pl.Expr, dtype: object) -> None:
        if isinstance(dtype, pl.Struct):
            for index, field in enumerate(dtype.fields):
                add(f"{name}.{field.name}", column.struct[index], field.dtype)
        else:
            found.append((name, column))

    for index, (name, dtype) in enumerate(schema.items()):
        add(name, pl.nth(index), dtype)
    names = unique_names([name for name, _ in found], file)
    return {name: column for name, (_, column) in zip(names, found, strict=True)}


def sheet_part(
    file: str,
    cells: pl.DataFrame,
    place: Callable[[int], str],
    notes: Sequence[str] = (),
    decimal_comma: bool = False,
) -> Part:
    """Rows of text, without those that are blank or repeat the header, as joined files do."""
    first = cells.to_series(0)
    suspects = (first.is_null() | first.is_in([first.name]) | (first <= " ")).arg_true()
    if len(suspects):
        texts = [column.fill_null("").str.strip_chars() for column in cells[suspects]]
        blank = pl.select(pl.all_horizontal(text == "" for text in texts)).to_series()
        repeat = pl.select(pl.all_horizontal(text == text.name for text in texts)).to_series()
        if repeat.any():
            notes = [*notes, f"Skipped {repeat.sum():,} repeats of the header in {file}."]
        if (blank | repeat).any():
            rows = pl.int_range(cells.height, eager=True)
            kept = rows.filter(
                ~rows.is_in(suspects.filter(blank | repeat).cast(pl.Int64).implode())
            )
            cells, place_before = cells[kept], place

            def place(row: int) -> str:
                return place_before(kept[row])

    return Part(file, cells.columns, cells.height, cells.get_column, place, notes, decimal_comma)
