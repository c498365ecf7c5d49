"""How far time has come: by the lanes' clocks, or by the wall's once a live source is quiet."""

import time

from eventscope.events.clock import FOREVER
from eventscope.live.intake import Intake
from eventscope.live.source import Source

# In seconds:
IDLE, IDLE_WHEN_LIVE = 10.0, 2.0  # after which a drained partition holds no window open
_LULL = 0.3  # after which no further rows are expected to confirm a leap
_LEAST_GRACE, _MOST_GRACE = 1.0, 60.0
_IN_STEP = 60.0  # the least distance from the wall clock that a live source is allowed
_ASKING = 0.25  # between two questions to the source


class Pace:
    def __init__(self, intake: Intake, mark: int = -FOREVER, live: bool = False) -> None:
        self.mark = mark  # in ticks: no more rows are awaited before it
        self.live = live  # whether the events have been seen to keep up with the wall clock
        self._intake = intake
        self._heard: dict[int, float] = {}  # when each lane last had rows, or may have had
        self._asked = 0.0
        self._silence: tuple[float, int] | None = None  # when it began, and the mark then

    @property
    def by_events(self) -> int:
        """The furthest mark that any row accounts for."""
        slack = self._intake.slack
        return max((lane.clock - slack for lane in self._intake.lanes.values()), default=self.mark)

    def listen(self, source: Source, heard: set[int]) -> None:
        now = time.monotonic()
        for lane in source.lanes:
            self._intake.lane(lane)
            if lane in heard or lane not in self._heard or not source.caught_up(lane):
                self._heard[lane] = now

    def trusted(self, lane: int, source: Source) -> int:
        """Up to which tick a leap needs no further rows."""
        wall = self._intake.wall_tick()
        if self.live and wall is not None:
            return wall + self._intake.window
        lull = time.monotonic() - self._heard[lane] >= _LULL
        return FOREVER if source.ended or lull else -FOREVER

    def advance(self, source: Source) -> int:
        intake, now = self._intake, time.monotonic()
        marks = {lane: intake.lane(lane).clock - intake.slack for lane in source.lanes}
        self._judge_liveness(source)
        self.mark = max(self.mark, min(marks.values()))
        patience = IDLE_WHEN_LIVE if self.live else IDLE
        idle = [lane for lane in marks if now - self._heard[lane] >= patience or len(marks) == 1]
        busy = [mark for lane, mark in marks.items() if lane not in idle]
        hoped = min(busy) if busy else max(*marks.values(), self._by_wall(now))
        if hoped > self.mark and now >= self._asked + _ASKING:
            if source.confirm(idle):
                self.mark = hoped
            else:
                self._heard |= dict.fromkeys(idle, time.monotonic())
            self._asked = time.monotonic()
        return self.mark

    def _judge_liveness(self, source: Source) -> None:
        """A live source stays so through an outage. One that races ahead is made-up."""
        intake, wall = self._intake, self._intake.wall_tick()
        if wall is None:
            return
        behind = wall - intake.slack - self.by_events
        reach = max(intake.reader.clock.ticks(_IN_STEP), intake.slack + 2 * intake.window)
        if behind < -reach:
            self.live = False
        elif behind <= reach and not source.ended and any(map(source.caught_up, source.lanes)):
            self.live = True

    def _by_wall(self, now: float) -> int:
        """Time runs on from the last event, so a feed that is always a little behind loses none."""
        intake, wall, since = self._intake, self._intake.wall_tick(), max(self._heard.values())
        if not self.live or wall is None:
            return -FOREVER
        if self._silence is None or self._silence[0] != since:
            self._silence = since, max(self.mark, self.by_events)
        clock, window = intake.reader.clock, intake.windows.monitors.settings.window
        grace = min(max(window, _LEAST_GRACE), _MOST_GRACE)
        run_on = self._silence[1] + clock.ticks(now - since)
        return min(run_on, wall - intake.slack) - clock.ticks(grace)
