"""Where windows and their ticks begin, exactly, whatever clock a batch comes with."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.sheet import NO_CALENDAR
from eventscope.errors import InputError, LimitError
from eventscope.events.clock import DAY, HOUR, MINUTE, WEEK, Clock
from eventscope.events.views import Stream

Moment = datetime | float

MAX_WINDOWS = 1_000_000  # that one batch may close
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_TICK = 2**63 - 1


def week_phase(at: datetime) -> int:
    """Seconds on the wall clock since Monday's midnight."""
    return at.weekday() * DAY + at.hour * HOUR + at.minute * MINUTE + at.second


class Grid:
    """Numbered windows, counted from `--start`, else from the midnight before the first event.

    Times here are Python integers in grains: a fraction of the unit in which every edge is whole.
    """

    def __init__(self, first: Stream, tick: float, window: float) -> None:
        clock = first.clock
        self.scale = clock
        self._zone = ZoneInfo(clock.zone) if clock.kind == "date" else None
        origin = self._origin(first)
        # Through text, so that 0.1 is a tenth and not the nearest binary fraction.
        lengths = [Fraction(f"{length:.15g}") for length in (tick, window)]
        self._grains = math.lcm(10**9, *(part.denominator for part in (origin, *lengths)))
        self._zero, self._tick, self._window = (int(x * self._grains) for x in (origin, *lengths))
        self.slots = math.ceil(self._window / self._tick - 1e-9)  # ticks in a window
        unit = clock.seconds_per_unit
        self.seconds = window * unit if unit else None  # in a window, where there is a calendar
        self._days = int(window // DAY) if self._zone and window % DAY == 0 else 0
        if self._zone and window > 1000 * 365 * DAY:
            raise LimitError("--window may be at most 1,000 years. Shorten it.")

    def _origin(self, first: Stream) -> Fraction:
        if first.start is not None:
            return first.start / first.clock.ticks_per_unit
        moment = first.clock.moment(int(first.ticks[0]))
        if isinstance(moment, datetime):
            midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
            return Fraction(round(midnight.timestamp()))
        return Fraction(0)

    def start(self, index: int) -> int:
        if not self._days:
            return self._zero + index * self._window
        # Arithmetic within one zone is by the wall clock, which makes days of 23 and 25 hours.
        origin = self._date(self._zero)
        shift = timedelta(days=index * self._days)
        change = round((origin + shift).timestamp() - origin.timestamp())
        return self._zero + change * self._grains

    def time(self, tick: int, clock: Clock) -> int:
        """A batch's tick, in grains."""
        rate = clock.ticks_per_unit
        return int(tick) * self._grains * rate.denominator // rate.numerator

    def index(self, time: int) -> int:
        """The window that holds `time`."""
        index = (time - self._zero) // self._window
        while self.start(index) > time:
            index -= 1
        while self.start(index + 1) <= time:
            index += 1
        return index

    def first_ticks(self, times: Sequence[int], clock: Clock) -> NDArray[np.int64]:
        """The first of `clock`'s ticks from each of some times on, which are in order."""
        above, below = clock.ticks_per_unit.as_integer_ratio()
        below *= self._grains
        ticks = [-(-time * above // below) for time in times]
        if ticks and max(-ticks[0], ticks[-1]) > _LAST_TICK:
            ticks = [max(-_LAST_TICK, min(tick, _LAST_TICK)) for tick in ticks]
        return np.array(ticks, np.int64)

    def edges(self, starts: Sequence[int], ends: Sequence[int], clock: Clock) -> NDArray[np.int64]:
        """For some windows in order: the first of `clock`'s ticks in each slot, and past the last.

        The last slot of a long day takes the extra hour, and that of a short day is empty.
        """
        above = clock.ticks_per_unit.numerator
        below = clock.ticks_per_unit.denominator * self._grains
        common = math.gcd(self._tick * above, below)
        stride, parts = self._tick * above // common, below // common
        # A slot's edge is `whole + ceil((part + slot * stride) / parts)`, in small numbers.
        firsts = [divmod(-(-start * above // common), parts) for start in starts]
        furthest = max((abs(whole) for whole, _ in firsts[:1] + firsts[-1:]), default=0)
        kind = np.int64 if furthest + 2 * parts + self.slots * stride <= _LAST_TICK else object
        whole, part = np.array(firsts, kind).reshape(-1, 2, 1).swapaxes(0, 1)
        inner = whole + (np.arange(self.slots, dtype=kind) * stride + (part + parts - 1)) // parts
        pasts = self.first_ticks(ends, clock)[:, None]
        inner = np.minimum(np.maximum(inner, -_LAST_TICK), pasts).astype(np.int64)
        return np.hstack([inner, pasts])

    def is_gap(self, length: int) -> bool:
        """Whether so much unobserved time at a window's edge makes the window partial."""
        return length > (self._tick if self.slots > 1 else self._window // 10)

    def phase(self, moment: Moment) -> float:
        """Seconds from local Monday's midnight. Numbers count weeks from their zero."""
        if isinstance(moment, datetime):
            return week_phase(moment)
        unit = self.scale.seconds_per_unit
        return round(moment * unit) % WEEK if unit else NO_CALENDAR

    def tick_start(self, index: int, tick: int) -> int:
        """In the window `index`. Past its last tick, that is its end."""
        end = self.start(index + 1)
        return end if tick == self.slots else min(self.start(index) + tick * self._tick, end)

    @property
    def clock(self) -> Clock:
        """One whose ticks are grains, and so the same whatever clock the batches come with."""
        return replace(self.scale, ticks_per_unit=Fraction(self._grains), resolution=self._tick)

    def in_seconds(self, time: int) -> float:
        return time / self._grains * (self.scale.seconds_per_unit or 0.0)

    def stretch(self, start: int, end: int) -> float:
        """A window's length against the usual, which a change of the clocks alters."""
        return (end - start) / self._window

    def is_after(self, time: int, units: float) -> bool:
        return time / self._grains > units

    def moment(self, time: int) -> Moment:
        return self._date(time) if self._zone else time / self._grains

    def exact(self, time: int) -> list[int]:
        """A time in units, as a numerator and a denominator."""
        return list(Fraction(time, self._grains).as_integer_ratio())

    def grains(self, units: Fraction) -> int:
        return math.floor(units * self._grains)

    def check_order(self, stream: Stream, open_window: int) -> None:
        opens = self.start(open_window)
        if len(stream.ticks) and self.time(stream.ticks[0], stream.clock) < opens:
            raise InputError(
                f"An event at {stream.clock.moment(int(stream.ticks[0]))} is late: the windows "
                f"before {self.moment(opens)} have closed. Send batches in order of time."
            )

    def check_count(self, windows: int) -> None:
        if windows > MAX_WINDOWS:
            raise LimitError(
                f"Windows of {self.scale.spoken(self._window / self._grains)} would cut these "
                f"events into {windows:,}, and the limit is {MAX_WINDOWS:,}. "
                "Lengthen --window and --tick, or narrow the period with --start and --end."
            )

    def _date(self, time: int) -> datetime:
        since_1970 = timedelta(microseconds=time * 1_000_000 // self._grains)
        return (_EPOCH + since_1970).astimezone(self._zone)
