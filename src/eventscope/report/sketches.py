"""The small pictures beside findings and triggers. They are plain SVG, and need no script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventscope.events.phrases import valued
from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.regimes import regime_spans
from eventscope.report.rule_findings import rule_id
from eventscope.report.timeline import Span, Timeline, runs
from eventscope.report.triggers import BINS, Trigger
from eventscope.report.verdicts import prospect_id

_MOST_STEPS = 110
_AROUND = 25  # windows on each side of something brief


@dataclass(frozen=True)
class Sketch:
    """Paths in a box that is `width` steps wide and 100 high."""

    width: int
    pale: str
    lit: str
    band: Span | None = None  # behind a stretch that may be too low to see
    level: float | None = None  # of a dashed line, down from the top


def trigger_sketch(trigger: Trigger) -> Sketch:
    top = max(*trigger.profile, trigger.usual)
    pale, lit = _paths(np.array(trigger.profile) / top, np.arange(2 * BINS) >= BINS)
    return Sketch(2 * BINS, pale, lit, level=round(100 - 100 * trigger.usual / top, 1))


def finding_sketches(analysis: Analysis, findings: Sequence[Finding]) -> list[Sketch | None]:
    drawn = {rule_id(trigger, analysis): trigger_sketch(trigger) for trigger in analysis.triggers}
    for number, prospect in enumerate(analysis.prospects.targets if analysis.prospects else []):
        chances = [*prospect.at_risk["probability"], prospect.usual]
        heights = np.array([height for chance in chances for height in (*[chance] * 4, 0)])
        paths = _paths(heights, np.arange(len(heights)) < len(heights) - 5)
        drawn[prospect_id(number)] = Sketch(len(heights) - 1, *paths)
    line = analysis.timeline
    return [
        drawn.get(one.evidence) or (_over_time(one, line) if line else None) for one in findings
    ]


def _over_time(finding: Finding, timeline: Timeline) -> Sketch:
    """The events, or those with the value that the title names, with the finding's time lit."""
    events, lit = timeline.events, np.zeros(len(timeline), np.bool_)
    for value in finding.facts.get("values", [])[:1]:
        if finding.kind == "cycle" or valued(value["attribute"], value["value"]) in finding.title:
            events = timeline.events_with(value["attribute"], value["value"])
    if finding.start is None or finding.end is None:
        regime = finding.facts.get("regime")
        for span in (
            [] if regime is None else regime_spans(timeline)[timeline.scanned_as.index(regime)]
        ):
            lit[slice(*span)] = True
        return _columns(events, lit, float(np.quantile(events, 0.98)), banded=False)
    span = Span(timeline.edges.index(finding.start), timeline.edges.index(finding.end))
    lit[slice(*span)] = True
    if finding.kind == "change":
        sides = events[: span.first][-2 * _AROUND :], events[lit]
        top = 1.5 * max(float(np.quantile(side, 0.7)) for side in sides if len(side))
        return _columns(events, lit, top, banded=False)
    reach = max(_AROUND, 2 * span.windows)
    near = slice(*Span(span.first - reach, span.end + reach).within(timeline))
    top = max(events[lit].max(), 1.3 * np.quantile(events[near], 0.8))
    return _columns(events[near], lit[near], top, banded=True)


def _columns(
    events: NDArray[np.float64], lit: NDArray[np.bool_], top: float, banded: bool
) -> Sketch:
    cuts = np.arange(0, len(events), math.ceil(len(events) / _MOST_STEPS))
    means = np.add.reduceat(events, cuts) / np.diff(cuts, append=len(events))
    lit = np.logical_or.reduceat(lit, cuts)
    paths = _paths(np.minimum(means / (top or means.max() or 1), 1), lit)
    return Sketch(len(cuts), *paths, band=runs(lit)[0] if banded else None)


def _paths(heights: NDArray[np.float64], lit: NDArray[np.bool_]) -> tuple[str, str]:
    pale, bright = (
        "M0 100" + "".join(f"V{100 - 100 * height:.0f}h1" for height in heights * shown) + "V100z"
        for shown in (~lit, lit)
    )
    return pale, bright
