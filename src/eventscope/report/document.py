"""`Report`: the findings, as objects, as JSON and as a page."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eventscope import notebook
from eventscope.arguments import checked
from eventscope.errors import InputError
from eventscope.files import write_whole
from eventscope.report import provenance
from eventscope.report.analysis import Analysis
from eventscope.report.findings import foremost
from eventscope.report.incident_findings import incident_findings
from eventscope.report.rule_findings import rule_findings
from eventscope.report.time_findings import time_findings
from eventscope.report.verdicts import forecast_findings
from eventscope.text import counted

if TYPE_CHECKING:
    from eventscope.charts.picture import Chart


class Report:
    """`scan` and `model` hold the methods' full results; `skipped` says why either is None.

    `unjudged` says why no incident could have been found, if that is so.
    """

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
        self.unjudged = analysis.unjudged

    def __repr__(self) -> str:
        return (
            f"<Report: {counted(len(self.findings), 'finding')} in {self._analysis.events.source}>"
        )

    def _repr_html_(self) -> str:
        found = [f"{n}. {one.title}. {one.text}" for n, one in enumerate(self.findings, 1)]
        return notebook.card(
            repr(self)[1:-1],
            notebook.lines([*found, *self.caveats()]),
            self.chart().to_html() if self._analysis.timeline else "",
            notebook.lines(["`save` writes the whole page, with the evidence."]),
        )

    def caveats(self) -> list[str]:
        """What to say after the findings: that there are none, and what was not checked."""
        verdict = self.unjudged or "Nothing stands out in these events." * (not self.findings)
        skipped = [f"No {part}: {why}" for part, why in self.skipped.items() if why not in verdict]
        return [verdict, *skipped] if verdict else skipped

    def chart(self) -> "Chart":
        """The page's timeline, with the findings' numbers."""
        from eventscope.charts.picture import Chart
        from eventscope.report.charts import time_charts

        if (narrator := self._analysis.narrator) is None:
            raise InputError(f"This report has no timeline to draw. {self.skipped['regimes']}")
        charts = time_charts(narrator, incidents=self._analysis.incidents)
        starts = {n: one.start for n, one in enumerate(self.findings, 1) if one.start is not None}
        title = f"Events {narrator.per(charts.step)}{', on a log scale' * charts.is_logarithmic}"
        return Chart.of(charts.volume(starts), title)

    def to_json(self) -> dict[str, Any]:
        ahead, scan = self._analysis.volume_ahead, self._analysis.keyed or self.scan
        return {
            "settings": provenance.settings(self._analysis),
            "findings": [finding.to_json() for finding in self.findings],
            "incidents": scan.to_json()["incidents"] if scan else [],
            "unjudged": self.unjudged,
            "volume_ahead": ahead and ahead.to_json(),
            "skipped": self.skipped,
            "notes": self.notes,
        }

    @checked
    def to_html(self, files: Sequence[str] = ()) -> str:
        """`files` are the inputs to name in the page's command, where there were several."""
        from eventscope.report.page import render  # Findings alone need not wait for Altair.

        return render(self._analysis, self.findings, provenance.command(self._analysis, files))

    @checked
    def save(self, path: str | os.PathLike[str], files: Sequence[str] = ()) -> None:
        write_whole(path, self.to_html(files))
