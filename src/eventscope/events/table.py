"""The rows of every file as one table, whose columns are loaded when first asked for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from eventscope.errors import InputError, SettingsError
from eventscope.events.cells import as_numbers, as_text, is_missing
from eventscope.events.options import listed, nearest
from eventscope.events.part import Part
from eventscope.text import quoted


def folded(name: str) -> str:
    """A column's name without the differences that exports make: case, spaces, underscores."""
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


class Table:
    in_blocks = False

    def __init__(self, parts: list[Part], name: str, notes: Sequence[str] = ()) -> None:
        self.name = name
        self.height = sum(part.height for part in parts)
        self.names: list[str] = []
        self.notes = [*notes, *(note for part in parts for note in part.notes)]
        self._parts = parts
        self._own_names = [self._adopt(part.columns) for part in parts]
        self._loaded: dict[str, pl.Series] = {}
        for part, own in zip(parts, self._own_names, strict=True):
            if lacking := [name for name in self.names if name not in own]:
                self.notes.append(f"{part.name} lacks {listed(lacking)}, read there as empty.")

    @property
    def sample(self) -> "Table":
        """Enough of the rows to tell which column is the clock."""
        return self

    def _adopt(self, columns: list[str]) -> dict[str, str]:
        """Add a part's new columns, and map the table's names to the part's."""
        known = set(self.names)
        respelled = {folded(name): name for name in known - set(columns)}
        own = {(c if c in known else respelled.pop(folded(c), c)): c for c in columns}
        self.names += [name for name in own if name not in known]
        return own

    def column(self, name: str) -> pl.Series:
        if name not in self._loaded:
            pieces = [
                part.load(own[name]) if name in own else pl.Series().clear(part.height)
                for part, own in zip(self._parts, self._own_names, strict=True)
            ]
            self._loaded[name] = _joined(pieces).alias(name)
        return self._loaded[name]

    def loaded(self) -> "Table":
        """The same rows, to be taken all at once."""
        table = Table(self._parts, self.name)
        table.notes, table._loaded = self.notes, self._loaded
        return table

    def respelled(self, names: Sequence[str], cells: Mapping[str, str]) -> "Table":
        table = self.loaded()
        table._loaded = self._loaded | {n: as_text(self.column(n)).replace(cells) for n in names}
        return table

    @property
    def decimal_comma(self) -> bool:
        return any(part.decimal_comma for part in self._parts)

    def as_numbers(self, cells: pl.Series) -> pl.Series:
        return as_numbers(cells, self.decimal_comma)

    def find(self, name: str) -> str | None:
        """The column that `name` means: its exact match, or else the only loose one."""
        if name in self.names:
            return name
        loose = [other for other in self.names if folded(other) == folded(name)]
        return loose[0] if len(loose) == 1 else None

    def require(self, name: str, option: str) -> str:
        found = self.find(name)
        if found is None:
            raise SettingsError(
                f"{option}: {self.name} has no column {quoted(name)}. {nearest(name, self.names)}"
            )
        return found

    def require_all(self, names: Sequence[str], option: str) -> tuple[str, ...]:
        """The columns of a list, in which a name that holds commas may have been split."""
        pieces, found = names.split(",") if isinstance(names, str) else list(names), []
        while pieces:
            lengths = range(len(pieces), 1, -1)
            length = next((n for n in lengths if self.find(",".join(pieces[:n]))), 1)
            found.append(self.require(",".join(pieces[:length]), option))
            del pieces[:length]
        return tuple(dict.fromkeys(found))

    def place(self, row: int) -> str:
        """Where the user finds a row, such as 'alarms.csv, line 12'."""
        for part in self._parts:
            if row < part.height:
                break
            row -= part.height
        return f"{part.name}, {part.place(row)}"

    def fault(self, cells: pl.Series, row: int, complaint: str) -> InputError:
        return Flaws(1, row, shown(cells, row)).fault(self, complaint)


def shown(cells: pl.Series, row: int) -> str:
    """A cell and its column, for a message."""
    return f"{quoted((as_text(cells[row : row + 1])[0] or '')[:80])} in column {quoted(cells.name)}"


class Flaws(NamedTuple):
    """Some cells of a column that are amiss, and the first of them."""

    cells: int = 0
    row: int = 0
    shown: str = ""

    @classmethod
    def of(cls, cells: pl.Series, rows: pl.Series, first: int = 0) -> "Flaws":
        """`first` is the table's row at which `cells` begin."""
        return cls(len(rows), first + rows[0], shown(cells, rows[0])) if len(rows) else cls()

    @classmethod
    def total(cls, parts: Iterable["Flaws"]) -> "Flaws":
        found = [part for part in parts if part.cells] or [cls()]
        return found[0]._replace(cells=sum(part.cells for part in found))

    def example(self, table: Table) -> str:
        return f"{self.shown} ({table.place(self.row)})"

    def fault(self, table: Table, complaint: str) -> InputError:
        return InputError(f"{table.place(self.row)}: {self.shown} {complaint}")


def unreadable(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The rows in which something is written, yet no value came of it."""
    rows = values.is_null().arg_true()
    return rows.filter(~is_missing(cells.gather(rows)))


def _joined(pieces: list[pl.Series]) -> pl.Series:
    types = {piece.dtype for piece in pieces if piece.dtype != pl.Null}
    if len(types) == 1:
        (shared,) = types
        return pl.concat([piece.cast(shared) for piece in pieces])
    return pl.concat([as_text(piece) for piece in pieces])
