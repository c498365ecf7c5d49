"""One file or frame of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

import numpy as np
import polars as pl

from eventscope.events.dates import looks_like_date
from eventscope.events.header import FOOTER, unique_names
from eventscope.text import counted, quoted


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


def with_keys(part: Part, keys: Mapping[str, str | None]) -> Part:
    """With a column for each folder such as `day=2024-03-01`, unless it has that column."""
    added = {name: value for name, value in keys.items() if name not in part.columns}

    def load(name: str) -> pl.Series:
        if name in added:
            return pl.repeat(added[name], part.height, dtype=pl.String, eager=True).alias(name)
        return part.load(name)

    return replace(part, columns=[*part.columns, *added], load=load)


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
    """Rows of text, without blank or ruled ones, repeats of the header, and a closing total."""
    first = cells.to_series(0)
    odd_start = first.str.starts_with(" ") | first.str.starts_with("--")
    suspects = (first.fill_null("").is_in(["", first.name]) | odd_start).arg_true()
    texts = [column.gather(suspects).fill_null("").str.strip_chars() for column in cells]
    blank = suspects.filter(reduce(and_, (text.str.strip_chars("-") == "" for text in texts)))
    repeats = suspects.filter(reduce(and_, (text == text.name for text in texts)))
    if len(repeats):
        notes = [*notes, f"Skipped {counted(len(repeats), 'repeat')} of the header in {file}."]
    kept = None
    if len(blank) + len(repeats):
        kept = np.delete(np.arange(len(cells)), pl.concat([blank, repeats]).to_numpy())
        cells = cells[kept]
    while footer := _footer(cells):
        notes = [*notes, f"Skipped the closing row {quoted(footer[:60])} of {file}."]
        cells = cells.head(-1)
    located = place if kept is None else lambda row: place(int(kept[row]))
    return Part(file, cells.columns, len(cells), cells.get_column, located, notes, decimal_comma)


def _footer(cells: pl.DataFrame) -> str | None:
    """The first words of the last row, if it sums up the table and cannot be an event."""
    if len(cells) < 2:
        return None
    last = pl.Series([(cell or "").strip() for cell in cells.row(-1)])
    position = int((last != "").arg_max() or 0)
    word, above = str(last[position]), cells.to_series(position).head(-1)
    if not FOOTER.fullmatch(word) or looks_like_date(last).any() or word in above:
        return None
    return word if "" in last or above.tail(1).str.contains(r"\d").any() else None
