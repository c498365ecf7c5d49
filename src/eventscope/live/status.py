"""What a running monitor shows of itself: totals over its life, and a bounded recent history."""

import json
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from eventscope.events.saved import Record, Saved
from eventscope.live.intake import KINDS
from eventscope.live.outlet import as_json
from eventscope.live.windows import Line

COUNTS = ("events", "windows", "alerts", "warnings", "closed_by_clock")
RECENT_WINDOWS, RECENT_ALERTS = 240, 50


@dataclass
class Status:
    source: str = ""
    window: str = ""  # its length in words, once that is settled
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    rejects: dict[str, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))
    # Each window's start, end, events, expected events and whether it alerted, over all keys.
    windows: deque[Line] = field(default_factory=lambda: deque(maxlen=RECENT_WINDOWS))
    alerts: deque[Line] = field(default_factory=lambda: deque(maxlen=RECENT_ALERTS))
    # These are of the present run:
    waiting: int = 0  # rows in open windows
    behind: float | None = None  # seconds from the latest event to the wall clock
    live: bool = False
    reachable: bool = True
    saved_at: float | None = None  # Unix time

    def count(self, lines: list[Line]) -> None:
        for line in lines:
            if line.get("alert") or "warning" in line:
                self.counts["warnings" if "warning" in line else "alerts"] += 1
                self.alerts.append(json.loads(as_json(line)))
            if "warning" not in line:
                self._count_window(line)

    def _count_window(self, line: Line) -> None:
        self.counts["windows"] += 1
        self.counts["events"] += line["events"]
        self.counts["closed_by_clock"] += "closed_by" in line
        start, end = (_plain(line[edge]) for edge in ("start", "end"))
        if not self.windows or self.windows[-1]["start"] != start:
            blank = {"events": 0, "expected": None, "alert": False}
            self.windows.append({"start": start, "end": end, **blank})
        total = self.windows[-1]
        total["events"] += line["events"]
        total["alert"] |= line["alert"]
        if line["expected"] is not None:
            total["expected"] = (total["expected"] or 0.0) + line["expected"]

    def record(self) -> Record:
        recent = {"windows": list(self.windows), "alerts": list(self.alerts)}
        return {"counts": self.counts, "rejects": self.rejects, "recent": recent}

    def restore(self, saved: Saved) -> None:
        self.counts = {name: saved.part("counts").whole(name) for name in COUNTS}
        self.rejects = {name: saved.part("rejects").whole(name) for name in KINDS}
        self.windows.extend(saved.part("recent").typed("windows", list))
        self.alerts.extend(saved.part("recent").typed("alerts", list))


def _plain(moment: Any) -> Any:
    return moment if isinstance(moment, float) else moment.isoformat()
