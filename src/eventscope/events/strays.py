"""Strays: a few rows at either end, cut off by a silence far longer than any among the rest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import DAY, FOREVER
from eventscope.events.store import Store
from eventscope.events.times import FEW

_FAR_LONGER = 20
# A pause before the last event of a dense stream is no reason to lose that event.
_LEAST_SHARE_OF_PERIOD = 0.01
# In a file too small to have a few rows, one may still be a stray, if it is wildly far off.
_FEWEST_ROWS = 100
_LONE_ROWS_PERIODS = 10.0
# The days that systems count from, and so write for an unknown time.
_ORIGINS = np.array(["1601-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01"], "M8[s]")
_DECADE = 3_652 * DAY


def at_origin(ticks: Store, per_second: int) -> int:
    """How many sorted dates lie on an origin such as 1970-01-01, decades before the rest.

    It may be in any zone.
    """
    if ticks.at(0) > DAY * per_second:
        return 0
    for origin in _ORIGINS[::-1].astype(np.int64).tolist():
        early = int(ticks.rank(max((origin + DAY + 1) * per_second, -FOREVER)))
        is_apart = 0 < early < len(ticks) and ticks.at(early) // per_second > origin + _DECADE
        if is_apart and all(ticks[:early].map(lambda own: are_origins(own, per_second))):
            return early
    return 0


def are_origins(ticks: NDArray[np.int64], per_second: int) -> bool:
    """Whether all these dates are within a day of an origin."""
    distances = np.abs(ticks[:, None] // per_second - _ORIGINS.astype(np.int64))
    return bool((distances <= DAY).any(axis=1).all())


def without_strays(times: Store) -> tuple[Any, Any]:
    """The first and last of the sorted `times` that are not strays."""
    few, share = int(FEW * (len(times) - 1)), _LEAST_SHARE_OF_PERIOD
    if not few and len(times) >= _FEWEST_ROWS:
        few, share = 1, _LONE_ROWS_PERIODS
    early, late = times[: few + 1].load()[::-1], times[-few - 1 :].load()
    if not few or early[0] == late[0]:
        return early[-1], late[-1]
    least = share * (float(late[0]) - float(early[0]))
    if all((_gaps(outward) <= least).all() for outward in (early, late)):
        return early[-1], late[-1]
    longest = _longest_gap(times[few:-few])
    return _last_before_silence(early, longest, least), _last_before_silence(late, longest, least)


def _longest_gap(times: Store) -> float:
    found = times.map(lambda own: (own[0], own[-1], np.diff(own).max(initial=0)))
    firsts, lasts, within = map(np.array, zip(*found, strict=True))
    return float((firsts[1:] - lasts[:-1]).max(initial=within.max()))


def _gaps(outward: NDArray[Any]) -> NDArray[np.float64]:
    return np.abs(np.diff(outward.astype(np.float64)))


def _last_before_silence(outward: NDArray[Any], longest: float, least: float) -> Any:
    gaps = _gaps(outward)
    longest_within = np.maximum.accumulate(np.append(longest, gaps[:-1]))
    silences = np.flatnonzero((gaps > _FAR_LONGER * longest_within) & (gaps > least))
    return outward[silences[0] if len(silences) else -1]
