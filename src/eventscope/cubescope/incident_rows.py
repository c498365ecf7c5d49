"""The input's rows during incidents. In a large input they may not fit in memory together."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.cubescope import tables

PART_ROWS = 1_000_000

Source = Callable[[NDArray[np.int64]], pl.DataFrame]  # the input's rows with these origins
Blamed = tuple[pl.DataFrame, NDArray[np.int64]]  # some rows' incident and reason, and their origins


def with_rows(blamed: list[Blamed], source: Source) -> pl.DataFrame:
    none = pl.DataFrame(schema={"incident": pl.Int64, "reason": pl.String}), np.zeros(0, np.int64)
    labels, origins = zip(none, *blamed, strict=True)
    return tables.beside(pl.concat(labels), source(np.concatenate(origins)))


def in_parts(blamed: Iterable[Blamed], source: Source) -> Iterator[pl.DataFrame]:
    """Small incidents share a part, as each part may cost a pass over the input."""
    held: list[Blamed] = []
    rows = 0
    for one in blamed:
        if held and rows + len(one[1]) > PART_ROWS:
            yield with_rows(held, source)
            held, rows = [], 0
        held.append(one)
        rows += len(one[1])
    if held:
        yield with_rows(held, source)


def numbers_alone(origins: NDArray[np.int64]) -> pl.DataFrame:
    """The source of a stream that came from no table."""
    return pl.DataFrame({"row": origins})
