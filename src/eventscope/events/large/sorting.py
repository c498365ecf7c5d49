"""Sorting more records than fit in memory: sort each block, cut all alike, and merge the cuts."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from eventscope.events.large import sizes
from eventscope.events.store import Result, Store, joined, kept_in, opaque
from eventscope.events.timeline import is_sorted, stable_order
from eventscope.workers import Executor, Kept, Records

_MARKS = 1024  # keys of a block, from which the cuts are chosen


def sorted_by(
    field: str | None,
    executor: Executor,
    make: Callable[[Any], tuple[Result, Records]],
    items: Iterable[Any],
) -> tuple[list[Result], Store]:
    """A result from each item, and their records in order of `field`, or of plain numbers.

    Equal keys keep their order, and are all in one piece.
    """
    stride = sizes.BLOCK_ROWS // _MARKS + 1

    def keys(records: Records) -> Records:
        return records if field is None else records[field]

    def in_order(records: Records) -> Records:
        if is_sorted(own := np.ascontiguousarray(keys(records))):
            return records
        if field is None:
            return np.sort(records)
        return opaque(records).take(stable_order(own)).view(records.dtype)

    def run(item: Any) -> tuple[tuple[Result, Records], Records]:
        result, records = make(item)
        records = in_order(records)
        return (result, keys(records)[::stride].copy()), records

    def merge(cuts: list[Kept]) -> tuple[None, Records]:
        return None, in_order(joined([cut.load() for cut in cuts]))

    summaries, runs = kept_in(executor, run, items)
    results = [result for result, _ in summaries]
    if not len(runs):
        return results, runs[:0]
    marks = np.sort(np.concatenate([marks for _, marks in summaries]))
    step = max(sizes.BLOCK_ROWS, len(runs) // sizes.MOST_BUCKETS) // stride
    splitters = np.unique(marks[step::step])
    places = runs.map(lambda own: [0, *keys(own).searchsorted(splitters).tolist(), len(own)])
    cuts = [
        [piece[first:last] for first, last in pairwise(own)]
        for piece, own in zip(runs.pieces, places, strict=True)
    ]
    buckets = (list(filter(len, bucket)) for bucket in zip(*cuts, strict=True))
    return results, kept_in(executor, merge, filter(len, buckets))[1]
