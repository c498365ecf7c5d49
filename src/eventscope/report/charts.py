"""The page's timeline, as the charts take it."""

from eventscope.charts.over_time import Course, TimeCharts
from eventscope.report.narrator import Narrator
from eventscope.report.regimes import regime_name
from eventscope.report.timeline import Span


def time_charts(narrator: Narrator) -> TimeCharts:
    def period(first: int, end: int) -> str:
        return narrator.period(Span(first, end)).replace("`", "")

    line = narrator.timeline
    return TimeCharts(Course(line.edges, line.events, line.segments, period, regime_name))
