"""The `--count` column: how many events each row stands for."""

from collections.abc import Sized

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import LimitError
from eventscope.events import names
from eventscope.events.limits import MAX_COUNTED_EVENTS
from eventscope.events.names import Name
from eventscope.events.table import Table, unreadable
from eventscope.text import quoted


def least_count(attributes: Sized | None) -> int:
    """That of a row that is kept. In a series with no attribute, a 0 shows that time has passed."""
    return int(attributes is None or len(attributes) > 0)


def looks_like_counts(table: Table, name: str) -> bool:
    """Whether a column is named as counts are, and has only whole numbers from 0 up."""
    words = Name.of(name)
    if not (words.is_only(names.COUNTS) or words.last == "count"):
        return False
    cells = table.column(name)
    numbers = table.as_numbers(cells)
    return bool(numbers.count()) and not len(_improper(cells, numbers))


def read_counts(table: Table, name: str) -> NDArray[np.int64]:
    """A count for each row of the table; -1 where the cell is empty."""
    cells = table.column(name)
    numbers = table.as_numbers(cells)
    for row in _improper(cells, numbers).sort().head(1):
        raise table.fault(
            cells, row, "is not a count of events: 0, 1, 2 and so on. Mend it, or drop --count."
        )
    check_total(float(numbers.cast(pl.Float64).sum()), name)
    return numbers.fill_null(-1).cast(pl.Int64).to_numpy()


def _improper(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    """The rows that hold something other than a count."""
    odd = ((numbers < 0) | (numbers != numbers.floor())).arg_true()
    return pl.concat([unreadable(cells, numbers), odd])


def check_total(events: float, name: str) -> None:
    if events >= MAX_COUNTED_EVENTS:
        raise LimitError(
            f"--count: {quoted(name)} adds up to more than the limit of {MAX_COUNTED_EVENTS:,} "
            "events. Name a column of counts, not of ids or amounts."
        )
