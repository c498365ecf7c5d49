"""Every distinct value of some columns, so that all blocks number them alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.cells import as_text
from eventscope.events.large.dated import Opened
from eventscope.events.large.table import compact

Encoder = Callable[[list[pl.Series]], tuple[NDArray[np.int32], pl.Series]]


class Dictionary(NamedTuple):
    cells: pl.DataFrame  # each combination that occurs
    codes: NDArray[np.int32]  # of those
    names: pl.Series  # by code
    of_text: pl.Expr | None  # for one column of text: the usual case, in half the time of a join

    @classmethod
    def of(cls, cells: pl.DataFrame, encode: Encoder) -> "Dictionary":
        codes, names = encode(cells.get_columns())
        if cells.dtypes != [pl.String]:
            return cls(cells, codes, names, None)
        # Made once, as it takes a pass over the names.
        return cls(cells, codes, names, pl.first().fill_null("").cast(pl.Enum(names)).to_physical())

    def encode(self, cells: pl.DataFrame) -> NDArray[np.int32]:
        if self.of_text is not None:
            return cells.select(self.of_text).to_series().to_numpy().astype(np.int32)
        known = self.cells.with_columns(code=self.codes)
        found = cells.join(known, cells.columns, "left", nulls_equal=True, maintain_order="left")
        return found["code"].to_numpy()


def cells_of(block: Opened, columns: Sequence[str]) -> pl.DataFrame:
    """Numbers stay numbers, as how one is spelled depends on the others."""
    found = (block.cells(column) for column in columns)
    return pl.DataFrame(
        (cells if cells.dtype.is_numeric() else as_text(cells)).alias(str(place))
        for place, cells in enumerate(found)
    )


def distinct(parts: Iterable[Sequence[pl.DataFrame]]) -> list[pl.DataFrame]:
    """The distinct rows of all the first frames, of all the second, and so on."""
    held: list[list[pl.DataFrame]] = []
    for frames in parts:
        held = held or [[] for _ in frames]
        for own, frame in zip(held, frames, strict=True):
            own.append(frame)
            if sum(map(len, own[1:])) > len(own[0]):  # so that each row is merged but a few times
                own[:] = [unique_rows(pl.concat(own))]
    return [unique_rows(pl.concat(own)) for own in held]


def unique_rows(cells: pl.DataFrame) -> pl.DataFrame:
    found = [cells.to_series().unique()] if cells.width == 1 else cells.unique()
    return pl.DataFrame(map(compact, found))
