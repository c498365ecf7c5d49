"""A scan's incidents as a table, with the windows that each overlaps."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.cubescope import tables
from eventscope.cubescope.grid import Moment
from eventscope.cubescope.placing import WindowRow
from eventscope.detect.incident import Incident, Values
from eventscope.detect.sentences import sentence
from eventscope.events.clock import Clock

_SLIGHT = 10
_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(("incident", "windows", "events", "type"), pl.Int64()),
        **dict.fromkeys(("expected", "score", "p_value"), pl.Float64()),
        **dict.fromkeys(("new_normal", "live"), pl.Boolean()),
        **dict.fromkeys(("kind", "text"), pl.String()),
        "slice": pl.List(pl.Struct({"attribute": pl.String, "value": pl.String})),
    }
)


def incident_table(
    incidents: Sequence[Incident],
    rows: Sequence[WindowRow],
    edges: NDArray[np.int64],
    clock: Clock,
    key: Values = (),
) -> pl.DataFrame:
    """`edges` has the first tick of each of the windows in `rows`, and past the last.

    `key` is the value of `--per` that the incidents' slices begin with.
    """
    signs = [(one.values, one.rose, one.about, one.is_lasting) for one in incidents]
    sizes, lines, peaks, raised = Counter(signs), [], [], []
    types = {sign: number for number, sign in enumerate(sizes)}
    for number, (one, sign) in enumerate(zip(incidents, signs, strict=True)):
        first = int(np.clip(edges.searchsorted(one.start, "right") - 1, 0, len(rows) - 1))
        own = rows[first : max(int(edges.searchsorted(one.end)), first + 1)]
        peaks.append(max(own, key=lambda row: row.score or 0.0).start)
        # A window that it barely reaches into alerted for something else.
        is_slight = (edges[first + 1] - one.start) * _SLIGHT < min(
            one.end - one.start, edges[first + 1] - edges[first]
        )
        raised.append(_raised({*one.values} - {*key}, one.rose, own[int(is_slight) :]))
        lines.append(
            {
                "incident": number,
                "windows": len(own),
                "events": one.events,
                "expected": round(one.expected, 3),
                "type": types[sign],
                "new_normal": one.is_lasting or any(row.new_normal for row in own),
                "score": one.score,
                "p_value": one.p_value,
                "kind": one.kind,
                "slice": [{"attribute": name, "value": value} for name, value in one.values],
                "text": sentence(one, clock, sizes[sign] - 1),
                "live": raised[-1] is not None,
            }
        )
    frame = pl.DataFrame(lines, _COLUMNS).with_columns(
        start=tables.times([clock.moment(one.start) for one in incidents], clock),
        end=tables.times([clock.moment(one.end) for one in incidents], clock),
        peak=tables.times(peaks, clock),
        reasons=tables.reason_lists([one.reasons for one in incidents]),
        raised=tables.times(raised, clock),
    )
    return frame.select(
        *("incident", "start", "end", "windows", "events", "expected", "type", "new_normal"),
        *("peak", "score", "p_value", "reasons", "kind", "slice", "text", "live", "raised"),
    )


def _raised(values: set[tuple[str, str]], rose: bool, rows: Sequence[WindowRow]) -> Moment | None:
    """The end of the first window in which an incident that the past raised involved this slice."""
    for row in rows:
        for others, has_risen in row.involved:
            if has_risen == rose and (values & {*others} or values == {*others}):
                return row.end
    return None
