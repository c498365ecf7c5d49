"""Rows to a stream of events with attributes."""

import numpy as np
import polars as pl

from eventscope.errors import SettingsError
from eventscope.events.cells import encode, is_failed_sum
from eventscope.events.options import ReadOptions
from eventscope.events.table import Table, shown, unreadable
from eventscope.events.timeline import Timeline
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
    ticks = timeline.ticks[order]
    if not len(ticks):
        raise SettingsError(
            f"{table.name} has no events from --start {options.start} on. Give an earlier one."
        )
    attributes: list[Category | Quantity] = []
    for name in options.attrs or ():
        if name in (options.quantities or ()):
            amounts = timeline.kept(_amounts(table, name, notes)).cast(pl.Float64)
            attributes.append(Quantity(name, amounts.fill_null(np.nan).to_numpy()[order]))
        else:
            cells = timeline.kept(table.column(name))
            attributes.append(Category(name, *encode(cells[order])))
    stream = Stream(
        clock=timeline.clock,
        ticks=ticks,
        attributes=attributes,
        weights=None if timeline.counts is None else timeline.counts[order],
        start=None if options.start is None else timeline.start,
        end=None if options.end is None else timeline.end,
    )
    return stream, notes


def _amounts(table: Table, name: str, notes: list[str]) -> pl.Series:
    cells = table.column(name)
    amounts = table.as_numbers(cells)
    bad = unreadable(cells, amounts)
    words = bad.filter(~is_failed_sum(cells.gather(bad)))
    # The margin lets a column pass that a sample showed to be a quantity.
    if len(words) > 2 * most_non_numbers(len(cells)):
        raise table.fault(
            cells, words[0], "is not a number. Mend it, or list the column under --categories."
        )
    if len(bad):
        notes.append(
            f"Read {counted(len(bad), 'cell')} as empty for want of a number, such as "
            f"{shown(cells, bad[0])} ({table.place(bad[0])})."
        )
    return amounts
