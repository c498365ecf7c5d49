"""A finding, and the choice of the few that open the page."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from eventscope.cubescope.grid import Moment

Kind = Literal["change", "cycle", "episode", "incident", "lull", "rule", "forecast"]

MOST_FINDINGS = 7

_MOST_OF_A_KIND = 4
LEAST_WEIGHT = 0.15
_FATIGUE = 0.75  # Each finding makes the next of its kind worth this much.


@dataclass(frozen=True)
class Finding:
    """Names from the user's data are set in backticks within `title` and `text`."""

    kind: Kind
    title: str
    text: str
    weight: float  # how much it matters, from 0 to 1
    evidence: str  # the id of the place on the page that backs it
    start: Moment | None = None
    end: Moment | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # the names and numbers in the words

    def to_json(self) -> dict[str, Any]:
        return {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in vars(self).items()
        }


def foremost(candidates: Iterable[Finding]) -> list[Finding]:
    """The weightiest, with room made for other kinds."""
    seen: Counter[Kind] = Counter()
    worth = []
    for finding in sorted(candidates, key=lambda finding: -finding.weight):
        if seen[finding.kind] < _MOST_OF_A_KIND:
            worth.append((finding.weight * _FATIGUE ** seen[finding.kind], finding))
        seen[finding.kind] += 1
    worth.sort(key=lambda item: -item[0])
    return [finding for weight, finding in worth if weight >= LEAST_WEIGHT][:MOST_FINDINGS]
