"""A lane's clock: the latest time that its rows have shown, and that further rows bear out.

What it decides depends on the order of the rows alone, so a run that reads them in other blocks,
or again after a crash, decides the same.
"""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.events.clock import DAY, FOREVER, HOUR, Clock
from eventscope.events.store import Store
from eventscope.events.strays import are_origins, at_origin

CONFIRMING = 10  # rows in a run


class Reach(NamedTuple):
    """In ticks. The first four are leaps from the clock, and the others are times."""

    near: int  # needs no confirming
    stray: int  # is wild if the next rows fall back
    far: int  # is wild unless confirmed
    most: int  # is never confirmed
    ceiling: int  # past which a far leap is never confirmed
    trusted: int  # up to which a leap that is not far counts as confirmed if no row follows


class Passage(NamedTuple):
    """For each row that could be decided. The rest must wait for further rows."""

    clocks: NDArray[np.int64]  # as the row came
    wild: NDArray[np.bool_]
    clock: int  # after them all


def ceiling(clock: Clock) -> int:
    """The tick past which a row is in the future, whatever its writer's time zone."""
    return clock.ticks(time.time() + DAY) if clock.kind == "date" else FOREVER


def may_be_unset(ticks: NDArray[np.int64], clock: Clock) -> bool:
    """Whether the rows could all come from a clock that is yet to be set, and so shows 1970."""
    if clock.kind != "date" or not len(ticks) or np.ptp(ticks) >= clock.ticks(HOUR):
        return False
    return are_origins(ticks, int(clock.ticks_per_unit))


def first_tick(ticks: NDArray[np.int64], far: int, clock: Clock) -> int:
    """Where a stream begins: after any rows at an origin, and the few that lie `far` too early."""
    latest = ceiling(clock)
    ticks = np.sort(ticks if ticks.min() > latest else ticks[ticks <= latest])
    if clock.kind == "date":
        ticks = ticks[at_origin(Store.of(ticks), int(clock.ticks_per_unit)) :]
    leaps = np.flatnonzero(np.diff(ticks[: min(CONFIRMING, len(ticks) // 2 + 1)]) > far)
    return int(ticks[leaps[-1] + 1 if len(leaps) else 0])


def pass_rows(ticks: NDArray[np.int64], clock: int, reach: Reach, final: bool) -> Passage:
    """If `final`, no row waits."""
    clocks, wild = np.empty(len(ticks), np.int64), np.zeros(len(ticks), np.bool_)
    decided, clock = _pass(np.array(ticks), clock, reach, final, clocks, wild)
    return Passage(clocks[:decided], wild[:decided], clock)


@kernel
def _pass(
    ticks: NDArray[np.int64],
    clock: int,
    reach: Reach,
    final: bool,
    clocks: NDArray[np.int64],
    wild: NDArray[np.bool_],
) -> tuple[int, int]:
    for row in range(len(ticks)):
        tick, clocks[row] = ticks[row], clock
        leap = tick - clock
        if leap > reach.near:
            is_far, opposed = leap > reach.far, False
            for later in range(row + 1, min(row + CONFIRMING, len(ticks))):
                opposed |= tick - ticks[later] > reach.near
            confirmed = not (opposed or leap > reach.most or (is_far and tick > reach.ceiling))
            if confirmed and row + CONFIRMING > len(ticks) and (is_far or tick > reach.trusted):
                if not final:
                    return row, clock
                confirmed = False
            if not confirmed:
                wild[row] = is_far or (opposed and leap > reach.stray)
                continue
        clock = max(clock, tick)
    return len(ticks), clock
