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


class _Hashes(NamedTuple):
    """Among many names, comparing hashes is several times as quick as comparing text."""

    ordered: NDArray[np.uint64]
    codes: NDArray[np.int32]  # of those
    shift: int
    firsts: NDArray[np.int32]  # by the bits that the shift leaves: a place in `ordered`

    @classmethod
    def of(cls, names: pl.Series) -> "_Hashes | None":
        """None if two names share a hash."""
        ordered, codes = np.unique(names.hash().to_numpy(), return_index=True)
        if len(ordered) < len(names):
            return None
        bits = len(names).bit_length() + 1
        firsts = ordered.searchsorted(np.arange(1 << bits, dtype=np.uint64) << (64 - bits))
        return cls(ordered, codes.astype(np.int32), 64 - bits, firsts.astype(np.int32))

    def find(self, cells: pl.Series) -> NDArray[np.int32]:
        """Each must be one of the names."""
        hashes = cells.hash().to_numpy()
        places = self.firsts.take((hashes >> self.shift).view(np.int64))
        further = np.flatnonzero(self.ordered.take(places) != hashes)
        while len(further):
            places[further] += 1
            further = further[self.ordered.take(places[further]) != hashes[further]]
        codes: NDArray[np.int32] = self.codes[places]
        return codes


class Dictionary(NamedTuple):
    cells: pl.DataFrame  # each combination that occurs
    codes: NDArray[np.int32]  # of those
    names: pl.Series  # by code
    hashes: _Hashes | None  # for one column of text, which is the usual case

    @classmethod
    def of(cls, cells: pl.DataFrame, encode: Encoder) -> "Dictionary":
        codes, names = encode(cells.get_columns())
        return cls(cells, codes, names, _Hashes.of(names) if cells.dtypes == [pl.String] else None)

    def encode(self, cells: pl.DataFrame) -> NDArray[np.int32]:
        if self.hashes is not None:
            return self.hashes.find(cells.to_series().fill_null(""))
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
            if sum(map(len, own[1:])) > 4 * len(own[0]):  # so that few rows are merged again
                own[:] = [unique_rows(pl.concat(own))]
    return [unique_rows(pl.concat(own)) for own in held]


def unique_rows(cells: pl.DataFrame) -> pl.DataFrame:
    found = [cells.to_series().unique()] if cells.width == 1 else cells.unique()
    return pl.DataFrame(map(compact, found))
