"""The small pictures beside findings and triggers. They are plain SVG, and need no script."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.incident import Incident
from eventscope.events.phrases import valued
from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.regimes import regime_spans
from eventscope.report.rule_findings import rule_id
from eventscope.report.time_findings import change_id
from eventscope.report.timeline import Span, Timeline, runs
from eventscope.report.triggers import BINS, Trigger
from eventscope.report.verdicts import prospect_id

_MOST_STEPS = 110
_BEFORE = 50  # windows that set the scale of a change, with those after it
_WITHIN, _AROUND = 4, 22  # steps of an incident, and on each side of it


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
    if (line := analysis.timeline) is None:
        return [drawn.get(one.evidence) for one in findings]
    cited = {one.evidence for one in findings}
    drawn |= {
        one.id: _close_up(one.incident, line) for one in analysis.incidents if one.id in cited
    }
    for change in analysis.changes:
        if change.lead and change.lead.incident.about and change_id(change) in cited:
            drawn[change_id(change)] = _close_up(change.lead.incident, line)
    spans = {change_id(one): Span(one.at, one.end) for one in analysis.changes}
    return [
        drawn.get(one.evidence) or _over_time(one, line, spans.get(one.evidence))
        for one in findings
    ]


def _close_up(incident: Incident, timeline: Timeline) -> Sketch:
    """The slice in steps that suit the incident, which may be far shorter than a window."""
    first, last = timeline.stream.ticks[[0, -1]].tolist()
    step = max(math.ceil((incident.end - incident.start) / _WITHIN), timeline.clock.resolution)
    before = min(_AROUND, max(incident.start - first, 0) // step)
    within = max(math.ceil((incident.end - incident.start) / step), 1)
    after = min(_AROUND, max(last - incident.start - within * step, 0) // step)
    steps = np.arange(-before, within + after + 1)
    values = tuple(one for one in incident.values if timeline.can_count((one,)))
    ticks = incident.start + step * steps
    if incident.about is None:
        events = timeline.histogram(values, ticks)
    else:
        measure = timeline.levels if incident.amounts else timeline.novelties
        events = measure(values, ticks, incident.about[0])
    lit = (steps[:-1] >= 0) & (steps[:-1] < within)
    top = max(events[lit].max(), 1.3 * np.quantile(events, 0.9))
    return _columns(events, lit, top, banded=True)


def _over_time(finding: Finding, timeline: Timeline, span: Span | None) -> Sketch:
    """The events, or those with the values that the title names, with the finding's time lit."""
    events, lit = timeline.events, np.zeros(len(timeline), np.bool_)
    own = tuple(finding.facts.get("slice", {}).items())
    if own and all(valued(*one) in finding.title for one in own) and timeline.can_count(own):
        events = timeline.events_of(own)
    else:
        for value in finding.facts.get("values", [])[:1]:
            if (
                finding.kind == "cycle"
                or valued(value["attribute"], value["value"]) in finding.title
            ):
                events = timeline.events_with(value["attribute"], value["value"])
    if span is None:
        regime = finding.facts.get("regime")
        for span in (
            [] if regime is None else regime_spans(timeline)[timeline.scanned_as.index(regime)]
        ):
            lit[slice(*span)] = True
        return _columns(events, lit, float(np.quantile(events, 0.98)), banded=False)
    lit[slice(*span)] = True
    sides = events[: span.first][-_BEFORE:], events[lit]
    top = 1.5 * max(float(np.quantile(side, 0.7)) for side in sides if len(side))
    return _columns(events, lit, top, banded=False)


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
