"""One file or frame of a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

import numpy as np
import polars as pl

from eventscope.events.header import unique_names
from eventscope.text import counted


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
        if isinstance(dtype, pl.BaseExtension):
            add(name, column.ext.storage(), dtype.ext_storage())
        elif isinstance(dtype, pl.Struct):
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
    suspects = (first.fill_null("").is_in(["", first.name]) | first.str.starts_with(" ")).arg_true()
    texts = [column.gather(suspects).fill_null("").str.strip_chars() for column in cells]
    blank = suspects.filter(reduce(and_, (text == "" for text in texts)))
    repeats = suspects.filter(reduce(and_, (text == text.name for text in texts)))
    if len(repeats):
        notes = [*notes, f"Skipped {counted(len(repeats), 'repeat')} of the header in {file}."]
    part = Part(file, cells.columns, len(cells), cells.get_column, place, notes, decimal_comma)
    if not len(blank) + len(repeats):
        return part
    kept = np.delete(np.arange(len(cells)), pl.concat([blank, repeats]).to_numpy())
    return replace(
        part, height=len(kept), load=cells[kept].get_column, place=lambda row: place(int(kept[row]))
    )
