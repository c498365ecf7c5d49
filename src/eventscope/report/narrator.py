"""A timeline's windows in the user's own dates and units."""

from eventscope.cubescope.grid import Moment
from eventscope.detect import sentences
from eventscope.events.clock import SECONDS
from eventscope.events.phrases import Times, duration
from eventscope.pcim.wording import spoken_rate
from eventscope.report.incidents import Listed
from eventscope.report.timeline import Span, Timeline
from eventscope.text import figure

_NEARLY = 0.02  # of an incident's length: a rest of the period that is too short to tell by
_UNITS = {
    SECONDS[unit]: name
    for unit, name in zip("smhdw", ("second", "minute", "hour", "day", "week"), strict=True)
}


class Narrator:
    def __init__(self, timeline: Timeline, time_column: str) -> None:
        self.timeline = timeline
        self._column = time_column
        self._times = Times(time_column, timeline.window)

    def at(self, window: int) -> str:
        """Such as 'on 3 Mar 2025': when a window began."""
        return self._times.at(self.timeline.edges[window])

    def moment(self, at: Moment) -> str:
        """Such as '3 Mar 2025, 14:00', with no preposition."""
        return self._times.at(at).split(" ", 1)[1]

    def when(self, listed: Listed) -> str:
        """An incident's own time, with its preposition."""
        return sentences.when(listed.incident, self.timeline.clock, self._column)

    def until(self, listed: Listed) -> str:
        start, end = listed.incident.start, listed.incident.end
        if self.timeline.stream.ticks[-1] - end <= _NEARLY * (end - start):
            return "to the end"
        return "until " + sentences.ending(listed.incident, self.timeline.clock, self._column)

    def period(self, span: Span) -> str:
        return self.between(*self.timeline.ends(span))

    def during(self, span: Span) -> str:
        return self._times.during(*self.timeline.ends(span))

    def length(self, windows: int) -> str:
        clock = self.timeline.clock
        return duration(windows * self.timeline.window, clock) + " units" * (
            not clock.seconds_per_unit
        )

    def next(self, windows: int) -> str:
        """Such as 'the next day' or 'the next 6 h'."""
        clock = self.timeline.clock
        seconds = windows * self.timeline.window * (clock.seconds_per_unit or 0)
        return f"the next {_UNITS.get(seconds) or self.length(windows)}"

    def between(self, start: Moment, end: Moment) -> str:
        return self._times.period(start, end)

    def per(self, windows: int = 1) -> str:
        """Such as 'per day' or 'per 30 min'."""
        clock, units = self.timeline.clock, windows * self.timeline.window
        if clock.seconds_per_unit is None:
            return "per unit" if units == 1 else f"per {figure(units)} units"
        return "per " + _UNITS.get(units * clock.seconds_per_unit, clock.spoken(units))

    def rate(self, events: float) -> str:
        """From the events in a window, such as '1,200 per day'."""
        if events < 1 and self.timeline.clock.seconds_per_unit:
            return spoken_rate(events / self.timeline.window, self.timeline.clock)
        return f"{figure(events, 2)} {self.per()}"

    def rates(self, before: float, after: float) -> str:
        """Such as 'from 410 to 520 per day'."""
        was, now = self.rate(before), self.rate(after)
        amount, _, period = was.partition(" ")
        return f"from {amount if now.endswith(f' {period}') else was} to {now}"
