"""The `--count` column: how many events each row stands for."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import LimitError
from eventscope.events.limits import MAX_COUNTED_EVENTS
from eventscope.events.table import Table, unreadable
from eventscope.text import quoted


def read_counts(table: Table, name: str) -> NDArray[np.int64]:
    """A count for each row of the table; 0 where the cell is empty."""
    cells = table.column(name)
    numbers = table.as_numbers(cells)
    improper = ((numbers < 0) | (numbers != numbers.floor())).arg_true()
    for row in pl.concat([unreadable(cells, numbers), improper]).sort().head(1):
        raise table.fault(
            cells, row, "is not a count of events: 0, 1, 2 and so on. Mend it, or drop --count."
        )
    check_total(float(numbers.cast(pl.Float64).sum()), name)
    return numbers.fill_null(0).cast(pl.Int64).to_numpy()


def check_total(events: float, name: str) -> None:
    if events >= MAX_COUNTED_EVENTS:
        raise LimitError(
            f"--count: {quoted(name)} adds up to more than the limit of {MAX_COUNTED_EVENTS:,} "
            "events. Name a column of counts, not of ids or amounts."
        )
