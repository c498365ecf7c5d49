"""The scan's incidents, each placed on the timeline."""

import math
from typing import Any, NamedTuple

from eventscope.cubescope import KeyedScan, Scan
from eventscope.detect.incident import Incident
from eventscope.report.timeline import Span, Timeline

_STRONG = 40  # nats, at which a score has about two thirds of its weight
_MANY = 300  # events, from which a ratio has all of its weight


class Listed(NamedTuple):
    incident: Incident
    row: dict[str, Any]  # of the scan's table
    span: Span  # the windows that it overlaps

    @property
    def number(self) -> int:
        return int(self.row["incident"])

    @property
    def id(self) -> str:
        return f"incident-{self.number}"

    @property
    def type(self) -> tuple[str | None, int]:
        return self.row.get("per"), self.row["type"]

    @property
    def is_change(self) -> bool:
        return self.incident.kind in ("step", "drift")

    @property
    def of_volume(self) -> bool:
        """Whether it is about the number of all events."""
        return not (self.incident.values or self.incident.about)

    def weight(self, timeline: Timeline) -> float:
        """From 0.2 to 1: the strong, the large and the unheard-of come first."""
        one = self.incident
        seen, due = one.amounts or (
            one.reasons[0][2:4] if one.about else (one.events, one.expected)
        )
        strength = -math.expm1(-max(one.score, 0) / _STRONG)
        low, high = sorted((abs(seen), abs(due)))
        touched = one.events if one.about else abs(seen - due)
        # A ratio says little where a handful of events make it.
        size = (1 - math.sqrt(low / (high or 1))) * min(1, math.log1p(touched) / math.log(_MANY))
        bulk = min(1, math.sqrt(3 * touched / float(timeline.events.sum())))
        is_new = one.kind == "new" or (due < 1 and not one.amounts)
        return 0.2 + 0.5 * strength + 0.1 * size + 0.15 * bulk + 0.05 * is_new


def listed(scan: Scan | KeyedScan, timeline: Timeline) -> list[Listed]:
    """The oddest first."""
    scans = scan.scans.items() if isinstance(scan, KeyedScan) else [(None, scan)]
    # The table has each key's incidents in that key's own order.
    waiting = {key: iter(own.review.incidents) for key, own in scans}
    found = []
    for row in scan.incidents.iter_rows(named=True):
        incident = next(waiting[row.get("per")])
        found.append(Listed(incident, row, timeline.span_of(incident.start, incident.end)))
    return sorted(found, key=lambda one: -one.incident.score)
