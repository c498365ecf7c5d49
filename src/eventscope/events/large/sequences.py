"""Blocks to sequences that are stored in order, each within one piece."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.large.dated import Dated, Opened
from eventscope.events.large.dictionary import Dictionary, cells_of, distinct, unique_rows
from eventscope.events.observed import Arrivals
from eventscope.events.options import ReadOptions
from eventscope.events.sequences import (
    BuiltSequences,
    arrange,
    encode_labels,
    encode_owners,
    label_columns,
    owner_columns,
)
from eventscope.events.sharded import Sharded
from eventscope.events.store import Result, Store, records_of
from eventscope.events.surroundings import by_name, first_cells
from eventscope.workers import Records


@dataclass(frozen=True)
class StoredArrivals:
    rows: Store

    def map(self, function: Callable[[Arrivals], Result]) -> Iterable[Result]:
        return self.rows.map(lambda records: function(_arrivals(records)))

    def rebuilt(
        self, function: Callable[[Arrivals], tuple[Result, Arrivals]]
    ) -> tuple[list[Result], "StoredArrivals"]:
        def on_records(records: Records) -> tuple[Result, Records]:
            result, arrivals = function(_arrivals(records))
            return result, records_of(**arrivals._asdict())

        results, rows = self.rows.rebuilt(on_records)
        return results, StoredArrivals(rows)


def store_sequences(dated: Dated, options: ReadOptions) -> BuiltSequences:
    """As `build_sequences`."""
    table, spans = dated.table, dated.extent.spans
    roles = [owner_columns(options), label_columns(table, options)]
    found = distinct(dated.map(lambda block: [unique_rows(cells_of(block, r)) for r in roles]))
    owners = Dictionary.of(found[0], lambda columns: encode_owners(columns, 0, spans))
    labels = Dictionary.of(found[1], lambda columns: encode_labels(columns, 0))

    def encoded(block: Opened, role: int) -> NDArray[np.int32]:
        if not roles[role]:
            return np.zeros(len(block.timeline.ticks), np.int32)
        return (owners, labels)[role].encode(cells_of(block, roles[role]))

    size_type = np.uint8 if dated.count is None else np.int64  # Without counts, each is 1.

    def rows(block: Opened) -> tuple[None, Records]:
        arrivals = Arrivals.of(encoded(block, 0), block.timeline, encoded(block, 1))
        return None, records_of(**arrivals._asdict() | {"sizes": arrivals.sizes.astype(size_type)})

    def covariate(column: str) -> dict[str, str]:
        def firsts(block: Opened) -> list[pl.DataFrame]:
            cells = cells_of(block, [column]).to_series()
            rows = pl.DataFrame(
                {"owner": encoded(block, 0), "tick": block.timeline.ticks, "cell": cells}
            )
            return [unique_rows(rows.filter(pl.col("tick") == pl.min("tick").over("owner")))]

        own, ticks, cells = distinct(dated.map(firsts))[0]
        return by_name(first_cells(own.to_numpy(), ticks.to_numpy(), cells), owners.names)

    covariates = {column: covariate(column) for column in options.covariates or ()}
    arrivals = StoredArrivals(dated.sorted_by("owners", rows)[1])
    names = owners.names, labels.names
    built, arrivals = arrange(table.name, dated.extent, options, arrivals, names, covariates)
    assert not isinstance(built.view, Sharded)
    return built._replace(view=Sharded(built.view, arrivals.rows))


def _arrivals(records: Records) -> Arrivals:
    owners, ticks, labels = (records[field].copy() for field in ("owners", "ticks", "labels"))
    return Arrivals(owners, ticks, labels, records["sizes"].astype(np.int64))
