"""Strays: a few rows at either end, cut off by a silence far longer than any among the rest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import DAY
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


def at_origin(ticks: NDArray[np.int64], per_second: int) -> NDArray[np.bool_]:
    """Which dates lie on an origin such as 1970-01-01, in any zone, and decades before the rest."""
    if ticks.min() > DAY * per_second:
        return np.zeros(len(ticks), bool)
    seconds = ticks // per_second
    for origin in _ORIGINS.astype(np.int64)[::-1]:
        early = seconds <= origin + DAY
        if early.any() and not early.all() and seconds[~early].min() > origin + _DECADE:
            near = np.abs(seconds[early, None] - _ORIGINS.astype(np.int64)) <= DAY
            if near.any(axis=1).all():
                return np.asarray(early)
    return np.zeros(len(ticks), bool)


def without_strays(times: NDArray[Any]) -> tuple[Any, Any]:
    """The first and last of the sorted `times` that are not strays."""
    few, share = int(FEW * (len(times) - 1)), _LEAST_SHARE_OF_PERIOD
    if not few and len(times) >= _FEWEST_ROWS:
        few, share = 1, _LONE_ROWS_PERIODS
    core = times[few : len(times) - few]
    if not few or core[0] == core[-1]:
        return times[0], times[-1]
    longest = float(np.diff(core).max())
    least = share * (float(core[-1]) - float(core[0]))
    early, late = times[few::-1], times[-few - 1 :]
    return _last_before_silence(early, longest, least), _last_before_silence(late, longest, least)


def _last_before_silence(outward: NDArray[Any], longest: float, least: float) -> Any:
    gaps = np.abs(np.diff(outward.astype(np.float64)))
    longest_within = np.maximum.accumulate(np.append(longest, gaps[:-1]))
    silences = np.flatnonzero((gaps > _FAR_LONGER * longest_within) & (gaps > least))
    return outward[silences[0] if len(silences) else -1]
