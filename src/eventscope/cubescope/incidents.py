"""A scan's incidents as a table, with the windows that each overlaps."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.cubescope import tables
from eventscope.cubescope.placing import WindowRow
from eventscope.detect.incident import Incident
from eventscope.detect.sentences import sentence
from eventscope.events.clock import Clock

_SLICE = pl.List(pl.Struct({"attribute": pl.String, "value": pl.String}))


def incident_table(
    incidents: Sequence[Incident], rows: Sequence[WindowRow], edges: NDArray[np.int64], clock: Clock
) -> pl.DataFrame:
    """`edges` has the first tick of each of the windows in `rows`, and past the last."""
    overlapped = [_overlapped(one, rows, edges) for one in incidents]
    signs = [(one.values, one.rose, one.about, one.is_lasting) for one in incidents]
    sizes = Counter(signs)
    types = {sign: number for number, sign in enumerate(sizes)}
    raised = [_raised(one, own) for one, own in zip(incidents, overlapped, strict=True)]
    peaks = [max(own, key=lambda row: row.score or 0.0).start for own in overlapped]
    columns: dict[str, tuple[Iterable[Any], Any]] = {
        "incident": (range(len(incidents)), pl.Int64),
        "windows": (map(len, overlapped), pl.Int64),
        "events": ((one.events for one in incidents), pl.Int64),
        "expected": ((round(one.expected, 3) for one in incidents), pl.Float64),
        "type": (map(types.get, signs), pl.Int64),
        "new_normal": (
            (
                one.is_lasting or any(row.new_normal for row in own)
                for one, own in zip(incidents, overlapped, strict=True)
            ),
            pl.Boolean,
        ),
        "score": ((one.score for one in incidents), pl.Float64),
        "p_value": ((one.p_value for one in incidents), pl.Float64),
        "kind": ((one.kind for one in incidents), pl.String),
        "slice": (
            ([{"attribute": a, "value": v} for a, v in one.values] for one in incidents),
            _SLICE,
        ),
        "text": (
            (
                sentence(one, clock, sizes[sign] - 1)
                for one, sign in zip(incidents, signs, strict=True)
            ),
            pl.String,
        ),
        "live": ((row is not None for row in raised), pl.Boolean),
    }
    frame = pl.DataFrame(
        [pl.Series(name, list(cells), kind) for name, (cells, kind) in columns.items()]
    )
    return frame.with_columns(
        start=tables.times([clock.moment(one.start) for one in incidents], clock),
        end=tables.times([clock.moment(one.end) for one in incidents], clock),
        peak=tables.times(peaks, clock),
        reasons=tables.reason_lists([one.reasons for one in incidents]),
        raised=tables.times([row and row.end for row in raised], clock),
    ).select(
        *("incident", "start", "end", "windows", "events", "expected", "type", "new_normal"),
        *("peak", "score", "p_value", "reasons", "kind", "slice", "text", "live", "raised"),
    )


def _overlapped(
    incident: Incident, rows: Sequence[WindowRow], edges: NDArray[np.int64]
) -> Sequence[WindowRow]:
    first = min(max(int(edges.searchsorted(incident.start, "right")) - 1, 0), len(rows) - 1)
    return rows[first : max(int(edges.searchsorted(incident.end)), first + 1)]


def _raised(incident: Incident, rows: Sequence[WindowRow]) -> WindowRow | None:
    """The first of its windows in which the past alone raised it."""
    own = {*incident.values}
    for row in rows:
        for values, rose in row.involved:
            if rose == incident.rose and (own & {*values} or not own or not values):
                return row
    return None
