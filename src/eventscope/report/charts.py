"""The page's timeline, as the charts take it."""

from collections.abc import Sequence

from eventscope.charts.over_time import Course, TimeCharts
from eventscope.report.narrator import Narrator
from eventscope.report.regimes import regime_name
from eventscope.report.timeline import Span


def time_charts(
    narrator: Narrator, finer: Sequence[Narrator] = (), incidents: Sequence[Span] = ()
) -> TimeCharts:
    return TimeCharts(_course(narrator)._replace(incidents=incidents), list(map(_course, finer)))


def _course(narrator: Narrator) -> Course:
    def period(first: int, end: int) -> str:
        return narrator.period(Span(first, end)).replace("`", "")

    line = narrator.timeline
    return Course(
        line.edges, line.events, line.segments, period, regime_name, line.expected, per=narrator.per
    )
