"""How many events the next windows should bring, and how such forecasts fared in the past."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.grid import Moment, week_phase
from eventscope.cubescope.sheet import NO_CALENDAR
from eventscope.cubescope.volume import foreseen
from eventscope.events.clock import DAY, WEEK
from eventscope.report.timeline import Timeline

COVERED = 0.8  # the share of outcomes that a range is meant to hold

_SHORTFALL = 0.15  # from that share, past which the range is not to be trusted
_HISTORY = 600  # windows that are learned from
_WARM_UP = 7  # windows before the first forecast
_FEWEST_ERRORS, _MOST_ERRORS = 10, 60  # past forecasts, from whose errors a range is drawn
_FEWEST_TESTS, _MOST_TESTS = 8, 90
_LONGEST_CYCLE, _WITHOUT_CYCLE = 48, 4  # windows that are forecast


class Estimate(NamedTuple):
    likely: float
    low: float
    high: float


@dataclass(frozen=True)
class Stretch:
    """The total of the next few windows, and the record of the same forecast at earlier times."""

    windows: int
    estimate: Estimate
    earlier: float  # the simple guess: the events of the same stretch, one cycle before
    tests: int
    held: int  # tests in which the range held the outcome
    miss: float  # the mean error, in events
    simple_miss: float

    @property
    def runs_narrow(self) -> bool:
        return self.held < (COVERED - _SHORTFALL) * self.tests


@dataclass(frozen=True)
class VolumeAhead:
    edges: list[Moment]  # of the windows ahead
    each: list[Estimate]  # by window
    stretches: list[Stretch]  # the shortest first
    cycle: int  # windows that the simple guess looks back

    def to_json(self) -> dict[str, Any]:
        edges = [edge.isoformat() if isinstance(edge, datetime) else edge for edge in self.edges]
        return {
            "windows": [
                {"start": start, "end": end, **estimate._asdict()}
                for (start, end), estimate in zip(pairwise(edges), self.each, strict=True)
            ],
            "totals": [
                {"windows": one.windows, **one.estimate._asdict()}
                | {name: getattr(one, name) for name in ("tests", "held", "miss", "simple_miss")}
                for one in self.stretches
            ],
        }


def volume_ahead(timeline: Timeline) -> VolumeAhead | None:
    """None where there are too few windows to test on. A last window cut short is passed over."""
    if timeline.counts_rows:
        return None
    skipped = int(timeline.partial[-1])
    end = len(timeline) - skipped
    first = max(int(timeline.partial[0]), end - _HISTORY)
    seconds = timeline.window if timeline.clock.kind == "date" else None
    cycle = _cycle(seconds)
    count = cycle if cycle > 1 else _WITHOUT_CYCLE
    events = timeline.events[first:end]
    if len(events) < _WARM_UP + _FEWEST_ERRORS + _FEWEST_TESTS:
        return None
    try:
        edges = [_later(timeline.edges[-1], n * timeline.window) for n in range(count + 1)]
    except OverflowError:  # The calendar ends in 9999, which some files use for "never".
        return None
    starts = [*timeline.edges[first:-1], *edges[:-1]]
    phases = [week_phase(at) if isinstance(at, datetime) else NO_CALENDAR for at in starts]
    guesses = foreseen(events, phases, seconds)

    stretches = [
        stretch
        for windows in (1, count)
        if (stretch := _stretch(events, guesses, skipped, windows, cycle))
    ]
    if not stretches:
        return None
    each = [
        _estimate(guesses[:, lead], events[lead:])
        for lead in range(skipped, skipped + stretches[-1].windows)
    ]
    return VolumeAhead(edges[: len(each) + 1], each, stretches, cycle)


def _cycle(seconds: float | None) -> int:
    """The windows in a day, or else in a week; 1 where neither holds a handy number."""
    counts = (period / seconds for period in (DAY, WEEK) if seconds)
    return next((int(n) for n in counts if n.is_integer() and 1 < n <= _LONGEST_CYCLE), 1)


def _later(moment: Moment, units: float) -> Moment:
    return moment + timedelta(seconds=units) if isinstance(moment, datetime) else moment + units


def _estimate(guesses: NDArray[np.float64], outcomes: NDArray[np.float64]) -> Estimate:
    """The last guess, widened by the errors of those whose outcomes are known."""
    errors = np.log1p(outcomes) - np.log1p(guesses[: len(outcomes)])
    tail = (1 - COVERED) / 2
    # These quantiles are the ones that hold a further error with the stated chance.
    shifts = np.quantile(errors[_WARM_UP:][-_MOST_ERRORS:], [0.5, tail, 1 - tail], method="weibull")
    return Estimate(*np.expm1(np.log1p(guesses[-1]) + shifts).clip(0).round().tolist())


def _stretch(
    events: NDArray[np.float64], guesses: NDArray[np.float64], lead: int, windows: int, cycle: int
) -> Stretch | None:
    """Each test uses only what was known at its origin, for its range too."""
    reach = lead + windows
    back = -(-reach // cycle) * cycle
    sums = np.convolve(events, np.ones(windows), "valid")  # by first window
    outcomes, totals = sums[lead:], guesses[:, lead:reach].sum(axis=1)
    origins = np.arange(_WARM_UP + _FEWEST_ERRORS + reach - 1, len(outcomes))
    origins = origins[origins + lead >= back][-_MOST_TESTS:]
    if len(origins) < _FEWEST_TESTS:
        return None
    past = [_estimate(totals[: at + 1], outcomes[: at - reach + 1]) for at in origins]
    (likely, low, high), came = np.array(past).T, outcomes[origins]
    return Stretch(
        windows,
        _estimate(totals, outcomes),
        earlier=float(sums[len(events) + lead - back]),
        tests=len(origins),
        held=int(((low <= came) & (came <= high)).sum()),
        miss=float(np.abs(likely - came).mean()),
        simple_miss=float(np.abs(sums[origins + lead - back] - came).mean()),
    )
