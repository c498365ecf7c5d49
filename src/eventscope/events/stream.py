"""Rows to a stream of events with attributes."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import SettingsError
from eventscope.events.cells import encode, is_failed_sum
from eventscope.events.options import ReadOptions
from eventscope.events.table import Flaws, Table, unreadable
from eventscope.events.timeline import Extent, Timeline
from eventscope.events.views import Category, Quantity, Stream
from eventscope.text import counted


def most_non_numbers(cells: int) -> float:
    """How many of a quantity's cells may hold a word, such as "timeout"."""
    return max(0.02 * cells, cells >= 20)


def build_stream(
    table: Table, timeline: Timeline, options: ReadOptions
) -> tuple[Stream, list[str]]:
    """The stream, and notes on it. `options` must have its attrs and quantities filled in."""
    order, notes = timeline.in_period, list[str]()
    attributes: list[Category | Quantity] = []
    for name in options.attrs or ():
        if name in (options.quantities or ()):
            amounts, flaws = read_amounts(table, name)
            notes += amount_notes(table, *flaws)
            attributes.append(Quantity(name, as_floats(timeline.kept(amounts))[order]))
        else:
            cells = timeline.kept(table.column(name))
            if isinstance(order, slice) or len(order) < len(cells):
                codes, values = encode(cells[order])
            else:  # Codes are quicker to move than texts.
                codes, values = encode(cells)
                codes = codes.take(order)
            attributes.append(Category(name, codes, values))
    ticks = timeline.period_ticks
    weights = None if timeline.counts is None else timeline.counts[order]
    return new_stream(table.name, timeline, options, ticks, attributes, weights), notes


def new_stream(
    source: str,
    extent: Extent,
    options: ReadOptions,
    ticks: NDArray[np.int64],
    attributes: list[Category | Quantity],
    weights: NDArray[np.int64] | None,
) -> Stream:
    if not extent.inside:
        raise SettingsError(
            f"{source} has no events from --start {options.start} on. Give an earlier one."
        )
    start = None if options.start is None else extent.start
    end = None if options.end is None else extent.end
    return Stream(extent.clock, ticks, attributes, weights, start, end)


def read_amounts(table: Table, name: str, first: int = 0) -> tuple[pl.Series, tuple[Flaws, Flaws]]:
    """And the cells that hold no number, and those of them that hold words."""
    cells = table.column(name)
    amounts = table.as_numbers(cells)
    bad = unreadable(cells, amounts)
    words = bad.filter(~is_failed_sum(cells.gather(bad)))
    return amounts, (Flaws.of(cells, bad, first), Flaws.of(cells, words, first))


def as_floats(amounts: pl.Series) -> NDArray[np.float64]:
    return amounts.cast(pl.Float64).fill_null(np.nan).to_numpy()


def amount_notes(table: Table, bad: Flaws, words: Flaws) -> list[str]:
    # The margin lets a column pass that a sample showed to be a quantity.
    if words.cells > 2 * most_non_numbers(table.height):
        raise words.fault(table, "is not a number. Mend it, or list the column under --categories.")
    if not bad.cells:
        return []
    return [
        f"Read {counted(bad.cells, 'cell')} as empty for want of a number, such as "
        f"{bad.example(table)}."
    ]
