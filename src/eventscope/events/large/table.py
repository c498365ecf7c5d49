"""The rows of every file as blocks, each of which is a small table of its own."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.cells import as_text
from eventscope.events.large import sizes
from eventscope.events.large.pieces import Piece
from eventscope.events.part import Part, with_keys
from eventscope.events.sources import alike, display_name
from eventscope.events.survey import sampled_ranks
from eventscope.events.table import Table
from eventscope.workers import Executor


@dataclass(frozen=True)
class Sheet:
    """One file, or some of its pieces."""

    file: str
    pieces: list[Piece]
    notes: Sequence[str] = ()
    decimal_comma: bool = False
    keys: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def height(self) -> int:
        return sum(piece.height for piece in self.pieces)

    @property
    def types(self) -> dict[str, pl.DataType]:
        own = {name: kind for piece in self.pieces for name, kind in piece.types.items()}
        return dict.fromkeys(self.keys, pl.String()) | own

    def with_keys(self, keys: Mapping[str, str | None]) -> "Sheet":
        return replace(self, keys=keys)

    def part(self) -> Part:
        columns = list({name: None for piece in self.pieces for name in piece.types})
        own = (self.height, self._load, self._place, self.notes, self.decimal_comma)
        return with_keys(Part(self.file, columns, *own), self.keys)

    def _load(self, name: str) -> pl.Series:
        # Only JSON Lines have pieces without some column, and their cells are text.
        blank = pl.Series(name, dtype=pl.String)
        return pl.concat(
            one.load(name) if name in one.types else blank.clear(one.height) for one in self.pieces
        )

    def _place(self, row: int) -> str:
        firsts = list(accumulate((piece.height for piece in self.pieces), initial=0))
        at = bisect_right(firsts, row) - 1
        return self.pieces[at].place(row - firsts[at])


class Block(NamedTuple):
    first: int  # its first row, in the whole table
    sheets: list[tuple[Sheet, dict[str, str]]]  # each with its own names for the table's columns
    types: dict[str, pl.DataType]
    decimal_comma: bool

    @property
    def height(self) -> int:
        return sum(sheet.height for sheet, _ in self.sheets)

    @property
    def rows(self) -> NDArray[np.int64]:
        return np.arange(self.first, self.first + self.height)

    def parts(self) -> list[Part]:
        return [self._part(sheet.part(), own) for sheet, own in self.sheets]

    def table(self) -> Table:
        return Table(self.parts(), self.sheets[0][0].file)

    def cells(self, name: str, rows: NDArray[np.int64]) -> pl.Series:
        return compact(self.table().column(name)[rows])

    def _part(self, part: Part, own: dict[str, str]) -> Part:
        def load(name: str) -> pl.Series:
            cells = part.load(own[name]) if name in own else pl.Series().clear(part.height)
            kind = self.types[name]
            return as_text(cells) if kind == pl.String else cells.cast(kind)

        return replace(part, columns=list(self.types), load=load, decimal_comma=self.decimal_comma)


def compact(cells: pl.Series) -> pl.Series:
    """Texts that were picked from a column would hold on to the memory of all the others."""
    return cells + "" if cells.dtype == pl.String else cells


class LargeTable(Table):
    """`column` still gives a whole column, to those who have the memory for it."""

    in_blocks = True

    def __init__(
        self, sheets: list[Sheet], optional: set[str], rows: int, executor: Executor
    ) -> None:
        parts, notes = alike([sheet.part() for sheet in sheets], optional)
        super().__init__(parts, display_name(parts), notes)
        self.executor, files = executor, {part.name for part in parts}
        sheets = [sheet for sheet in sheets if sheet.file in files]
        named = list(zip(sheets, self._own_names, strict=True))
        types = {name: _shared_type(name, named) for name in self.names}
        decimal_comma = any(sheet.decimal_comma for sheet in sheets)
        self.blocks: list[Block] = []
        done = 0
        for sheet, own in named:
            for piece in (piece for piece in sheet.pieces if piece.height):
                if not self.blocks or done + piece.height - self.blocks[-1].first > rows:
                    self.blocks.append(Block(done, [], types, decimal_comma))
                self.blocks[-1].sheets.append((replace(sheet, pieces=[piece], notes=()), own))
                done += piece.height

    @cached_property
    def sampled_rows(self) -> NDArray[np.int64]:
        return sampled_ranks(self.height, sizes.SAMPLE_ROWS)

    @cached_property
    def sample(self) -> Table:
        return self.some(self.sampled_rows)

    def some(self, rows: NDArray[np.int64]) -> Table:
        """A column is read when it is first asked for."""
        return _Some(self.blocks, self.executor, self._parts, self.name, rows)


class _Some(Table):
    """It does not hold the large table, which would make a cycle that keeps files open."""

    def __init__(
        self,
        blocks: list[Block],
        executor: Executor,
        parts: list[Part],
        name: str,
        rows: NDArray[np.int64],
    ) -> None:
        load, first = partial(_gather, blocks, executor, rows), blocks[0]
        part = Part(name, list(first.types), len(rows), load, str, (), first.decimal_comma)
        super().__init__([part], name)
        self._whole, self._rows = Table(parts, name), rows

    def place(self, row: int) -> str:
        return self._whole.place(int(self._rows[row]))


def _gather(
    blocks: list[Block], executor: Executor, rows: NDArray[np.int64], name: str
) -> pl.Series:
    order = rows.argsort()
    groups = np.split(rows[order], rows[order].searchsorted([one.first for one in blocks[1:]]))
    jobs = [(one, own - one.first) for one, own in zip(blocks, groups, strict=True) if len(own)]
    if not jobs:
        return pl.Series(name, dtype=blocks[0].types[name])
    cells = pl.concat(executor.map(lambda job: job[0].cells(name, job[1]), jobs))
    return cells.gather(order.argsort())


def _shared_type(name: str, sheets: list[tuple[Sheet, dict[str, str]]]) -> pl.DataType:
    kinds = {sheet.types[own[name]] for sheet, own in sheets if name in own} - {pl.Null()}
    is_shared = len(kinds) == 1 and not isinstance(next(iter(kinds)), pl.Categorical | pl.Enum)
    return kinds.pop() if is_shared else pl.String()
