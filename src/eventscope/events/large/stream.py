"""Blocks to a stream that is stored in order of time."""

from typing import Any

import numpy as np
import polars as pl

from eventscope.events.cells import encode_sorted
from eventscope.events.flow import StoredFlow
from eventscope.events.large.dated import Dated, Opened
from eventscope.events.large.dictionary import Dictionary, cells_of, distinct, unique_rows
from eventscope.events.options import ReadOptions
from eventscope.events.store import records_of
from eventscope.events.stream import amount_notes, as_floats, new_stream, read_amounts
from eventscope.events.table import Flaws
from eventscope.events.views import Category, Quantity
from eventscope.workers import Records


def store_stream(dated: Dated, options: ReadOptions) -> tuple[StoredFlow, list[str]]:
    """As `build_stream`."""
    table, extent, attrs = dated.table, dated.extent, list(options.attrs or ())
    quantities = [name for name in attrs if name in (options.quantities or ())]
    categories = [name for name in attrs if name not in quantities]

    def values(block: Opened) -> list[pl.DataFrame]:
        inside = block.timeline.ticks >= extent.start
        return [unique_rows(cells_of(block, [name]).filter(inside)) for name in categories]

    dictionaries = {
        name: Dictionary.of(cells, lambda columns: encode_sorted(columns[0]))
        for name, cells in zip(categories, distinct(dated.map(values)), strict=True)
    }
    attributes: list[Category | Quantity] = [
        Category(name, np.zeros(0, np.uint32), dictionaries[name].names)
        if name in dictionaries
        else Quantity(name, np.zeros(0))
        for name in attrs
    ]
    nothing, origin_type = np.zeros(0, np.int64), np.min_scalar_type(table.height)
    weights = None if dated.count is None else nothing
    blank = new_stream(table.name, extent, options, nothing, attributes, weights)

    def rows(block: Opened) -> tuple[dict[str, tuple[Flaws, Flaws]], Records]:
        timeline, flaws = block.timeline, {}
        inside = timeline.ticks >= extent.start
        fields: dict[str, Any] = {
            "ticks": timeline.ticks,
            "origins": block.origins.astype(origin_type),
        }
        if timeline.counts is not None:
            fields["weights"] = timeline.counts
        fields = {name: field[inside] for name, field in fields.items()}
        for place, name in enumerate(attrs):
            if (known := dictionaries.get(name)) is not None:
                codes = known.encode(cells_of(block, [name]).filter(inside))
                fields[str(place)] = codes.astype(np.min_scalar_type(len(known.names)))
            else:
                amounts, flaws[name] = read_amounts(block.table, name, block.first)
                fields[str(place)] = as_floats(timeline.kept(amounts))[inside]
        return flaws, records_of(**fields)

    found, store = dated.sorted_by("ticks", rows)
    notes = []
    for name in quantities:
        bad, words = map(Flaws.total, zip(*(flaws[name] for flaws in found), strict=True))
        notes += amount_notes(table, bad, words)
    return StoredFlow(blank, store), notes
