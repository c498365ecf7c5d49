"""What each section of the page shows. A section's template has its name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from eventscope.events.options import NONE
from eventscope.report.analysis import Analysis
from eventscope.report.findings import Finding
from eventscope.report.incidents_section import incidents_section
from eventscope.report.next_section import likely_next
from eventscope.report.regimes_section import components_section, regimes_section
from eventscope.report.rules_section import rules_section
from eventscope.report.timeline_section import timeline_section

Context = dict[str, Any]


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    context: Context


def sections(analysis: Analysis, findings: list[Finding]) -> list[Section]:
    """In the page's order. One with nothing to show, or to explain, is left out."""
    found = []
    for name, title, build in _SECTIONS:
        if (context := build(analysis, findings)) is not None:
            found.append(Section(name, title, context))
    return found


def _reading(analysis: Analysis, findings: list[Finding]) -> Context:
    options, scan = analysis.events.options, analysis.scan
    clock = analysis.events.clock
    return {
        "time": options.time,
        "label": analysis.events.label_name,
        "by": None if options.by == NONE else options.by,
        "attributes": options.attrs,
        "quantities": options.quantities,
        "window": scan and clock.spoken(scan.settings.window),
        "summary": analysis.model and analysis.model.summary(),
    }


_SECTIONS: list[tuple[str, str, Callable[[Analysis, list[Finding]], Context | None]]] = [
    ("timeline", "Timeline", timeline_section),
    ("incidents", "Incidents", incidents_section),
    ("regimes", "Regimes", regimes_section),
    ("components", "Components", components_section),
    ("rules", "What triggers what", rules_section),
    ("next", "What is likely next", likely_next),
    ("reading", "How it was read", _reading),
]
