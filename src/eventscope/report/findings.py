"""A finding, and the choice of the few that open the page."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from eventscope.cubescope.grid import Moment

Kind = Literal["change", "cycle", "episode", "incident", "lull", "rule", "forecast"]

MOST_FINDINGS = 7
MOST_OF_A_KIND = 4
LEAST_WEIGHT = 0.15

_FATIGUE = 0.75  # Each finding makes the next of its kind worth this much.
# These answer one question, and a section lists them all, so they tire together and sooner.
_PASSING: tuple[Kind, ...] = ("episode", "lull", "incident")
_PASSING_FATIGUE = 0.6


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
        if seen[finding.kind] == MOST_OF_A_KIND:
            continue
        left = _FATIGUE ** seen[finding.kind]
        if finding.kind in _PASSING:
            left = _PASSING_FATIGUE ** sum(seen[kind] for kind in _PASSING)
        seen[finding.kind] += 1
        # An incident has passed the detector's test, so only a lack of room leaves it out.
        if finding.weight * left >= LEAST_WEIGHT or finding.facts.get("incidents"):
            worth.append((finding.weight * left, finding))
    worth.sort(key=lambda item: -item[0])
    return [finding for _, finding in worth[:MOST_FINDINGS]]
