"""The times of every block, read as they would be in the whole column.

How a column is read depends on all its cells: one date may settle the order of day and month for
the rest. So each block is read together with the same witnesses, from all over the table.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import EventscopeError, InputError
from eventscope.events.clock import FOREVER, Clock
from eventscope.events.large import sizes
from eventscope.events.large.notes import added_up
from eventscope.events.large.table import Block, LargeTable
from eventscope.events.options import ReadOptions
from eventscope.events.part import Part
from eventscope.events.store import Store, kept_in, records_of
from eventscope.events.table import Flaws, Table
from eventscope.events.times import (
    CUT_TO_MICROSECONDS,
    Times,
    gap_notes,
    interpreted,
    unreadable_times,
)
from eventscope.workers import Kept, Records


@dataclass(frozen=True, kw_only=True)
class StoredTimes(Times):
    """`values` is empty. `blocks` has a piece for each block, of `values` and `known`."""

    blocks: Store


class _Reading(NamedTuple):
    """What came of one block."""

    clock: Clock
    is_float: bool
    reach: float  # the largest time, in units
    known: int
    flaws: Flaws
    notes: list[str]


def read_large_times(table: LargeTable, columns: tuple[str, ...], options: ReadOptions) -> Times:
    guess, rows, witnesses = _guess(table, columns, options)
    settled = replace(options, epoch=options.epoch or guess.epoch)
    kind = guess.clock.kind

    def read(block: Block) -> tuple[_Reading | None, Records]:
        try:
            return _read_block(block, witnesses, settled, kind)
        except EventscopeError:
            return None, np.empty(0)

    outcomes, blocks = kept_in(table.executor, read, table.blocks)
    for block, outcome in zip(table.blocks, outcomes, strict=True):
        if outcome is None:  # It fails again here, where any row's place can be named.
            interpreted(table.some(np.append(rows, block.rows)), columns, settled)
    readings = [outcome for outcome in outcomes if outcome is not None]
    repeated = _read(witnesses, table.blocks[0], settled)[1].notes * len(readings)
    notes = [note for reading in readings for note in reading.notes]
    notes = added_up(notes + guess.notes, less=repeated + guess.notes)
    clock, blocks = _on_one_clock(readings, blocks, guess.clock, notes)
    known, flaws = sum(one.known for one in readings), Flaws.total(one.flaws for one in readings)
    notes += gap_notes(table, ",".join(columns), clock, known, flaws)
    times = replace(guess, values=guess.values.clear(), clock=clock, notes=notes)
    return StoredTimes(**vars(times), blocks=blocks)


def _guess(
    table: LargeTable, columns: tuple[str, ...], options: ReadOptions
) -> tuple[Times, NDArray[np.int64], pl.DataFrame]:
    """How a sample reads, or else the first block that can be read, and rows that show as much."""
    faults = []
    for rows in chain([table.sampled_rows], (block.rows for block in table.blocks)):
        sample = table.sample if rows is table.sampled_rows else table.some(rows)
        try:
            guess = interpreted(sample, columns, options)[1]
        except InputError as fault:
            faults.append(str(fault))
            continue
        cells = pl.DataFrame([sample.column(name) for name in columns])
        step = len(rows) // sizes.WITNESS_ROWS + 1
        with suppress(InputError):
            if _read(cells[::step], table.blocks[0], options)[1].time_format == guess.time_format:
                return guess, rows[::step], cells[::step]
        return guess, rows, cells
    raise InputError(faults[1])


def _read(cells: pl.DataFrame, like: Block, options: ReadOptions) -> tuple[pl.Series, Times]:
    part = Part("", cells.columns, len(cells), cells.get_column, str, (), like.decimal_comma)
    return interpreted(Table([part], ""), tuple(cells.columns), options)


def _read_block(
    block: Block, witnesses: pl.DataFrame, options: ReadOptions, kind: str
) -> tuple[_Reading, Records]:
    own = block.table()
    both = pl.concat([witnesses, pl.DataFrame([own.column(name) for name in witnesses.columns])])
    cells, times = _read(both, block, options)
    cells, values = cells[len(witnesses) :], times.values[len(witnesses) :]
    if times.clock.kind != kind:  # So few of its cells are numbers.
        values = values.clear(len(values))
    numbers = values.fill_null(0).to_numpy()
    reading = _Reading(
        times.clock,
        values.dtype.is_float(),
        float(np.abs(numbers).max()) / float(times.clock.ticks_per_unit),
        values.count(),
        Flaws.of(cells, unreadable_times(cells, values), block.first),
        times.notes,
    )
    return reading, records_of(values=numbers, known=values.is_not_null().to_numpy())


def _on_one_clock(
    readings: list[_Reading], blocks: Store, clock: Clock, notes: list[str]
) -> tuple[Clock, Store]:
    """One block may have had only whole numbers, or none finer than a microsecond."""
    rates = [one.clock.ticks_per_unit if one.known else clock.ticks_per_unit for one in readings]
    rate, is_float = max(rates), any(one.is_float for one in readings)
    if rate > min(rates) and max(one.reach for one in readings) * rate >= FOREVER - 2000:
        rate = min(rates)
        notes += [CUT_TO_MICROSECONDS] * (CUT_TO_MICROSECONDS not in notes)
    if len(set(rates)) == 1 and all(one.is_float == is_float for one in readings):
        return replace(clock, ticks_per_unit=rate), blocks

    def converted(job: tuple[Kept, Fraction]) -> tuple[None, Records]:
        records, factor = job[0].load(), job[1]
        values = records["values"].astype(np.float64 if is_float else np.int64)
        if factor != 1:
            values = values * factor.numerator // factor.denominator
        return None, records_of(values=values, known=records["known"])

    jobs = zip(blocks.pieces, (rate / own for own in rates), strict=True)
    return replace(clock, ticks_per_unit=rate), kept_in(blocks.executor, converted, jobs)[1]
