"""`Report`: the findings, as objects, as JSON and as a page."""

import os
from collections.abc import Sequence
from typing import Any

from eventscope.files import write_whole
from eventscope.report import provenance
from eventscope.report.analysis import Analysis
from eventscope.report.findings import foremost
from eventscope.report.incidents import incident_findings
from eventscope.report.rule_findings import rule_findings
from eventscope.report.time_findings import time_findings
from eventscope.report.verdicts import forecast_findings
from eventscope.text import counted


class Report:
    """`scan` and `model` hold the methods' full results; `skipped` says why either is None."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self.findings = foremost(
            [
                *time_findings(analysis),
                *incident_findings(analysis),
                *rule_findings(analysis),
                *forecast_findings(analysis),
            ]
        )
        self.scan, self.model = analysis.scan, analysis.model
        self.skipped, self.notes = analysis.skipped, analysis.notes

    def __repr__(self) -> str:
        return (
            f"<Report: {counted(len(self.findings), 'finding')} in {self._analysis.events.source}>"
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "settings": provenance.settings(self._analysis),
            "findings": [finding.to_json() for finding in self.findings],
            "skipped": self.skipped,
            "notes": self.notes,
        }

    def to_html(self, files: Sequence[str] = ()) -> str:
        """`files` are the inputs to name in the page's command, where there were several."""
        from eventscope.report.page import render  # Findings alone need not wait for Altair.

        return render(self._analysis, self.findings, provenance.command(self._analysis, files))

    def save(self, path: str | os.PathLike[str], files: Sequence[str] = ()) -> None:
        write_whole(path, self.to_html(files))
