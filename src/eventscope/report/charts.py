"""The page's timeline, as the charts take it."""

from collections.abc import Sequence

from eventscope.charts.over_time import Course, TimeCharts
from eventscope.charts.steps import Moment
from eventscope.report.incidents import Listed
from eventscope.report.narrator import Narrator
from eventscope.report.regimes import regime_name
from eventscope.report.timeline import Span
from eventscope.text import printable


def time_charts(
    narrator: Narrator, finer: Sequence[Narrator] = (), incidents: Sequence[Listed] = ()
) -> TimeCharts:
    course = _course(narrator)._replace(incidents=list(map(_mark, incidents)))
    return TimeCharts(course, list(map(_course, finer)))


def _mark(listed: Listed) -> tuple[Moment, Moment, str]:
    """What lasts is marked where it began, or it would underline the rest of the chart."""
    start, end, text = (listed.row[name] for name in ("start", "end", "text"))
    is_onset = listed.incident.is_lasting and listed.incident.kind != "drift"
    return start, start if is_onset else end, printable(text.replace("`", ""))


def _course(narrator: Narrator) -> Course:
    def period(first: int, end: int) -> str:
        return narrator.period(Span(first, end)).replace("`", "")

    line = narrator.timeline
    return Course(
        line.edges, line.events, line.segments, period, regime_name, line.expected, per=narrator.per
    )
