"""Window boundaries from the data. They scale with the clock, so its unit changes no tree."""

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import SECONDS, Clock
from eventscope.events.views import Sequences
from eventscope.pcim.grouping import group_by

SMALLEST_RATIO = 2.0  # between neighbouring boundaries
# With fewer sequences than this, a long window tells the date rather than the history.
MANY_SEQUENCES = 20
_VISIBLE, _JUST_OFF = 1000, 1.0001  # see `_rounded`
_TYPICAL = 10  # the most that the quartiles of the gaps may differ by; for chance events it is 4.8
_GAP_QUANTILES = (0.002, 0.01, 0.025, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98)

_ROUND_SECONDS = np.array(
    [digit * 10.0**power for power in range(-9, 0) for digit in (1, 2, 5)]
    + [count * SECONDS[unit] for unit in "sm" for count in (1, 2, 5, 10, 15, 30)]
    + [count * SECONDS["h"] for count in (1, 2, 3, 6, 12)]
    + [count * SECONDS["d"] for count in (1, 2, 3, 7, 14, 30, 90, 180, 365, 730, 1825, 3650)]
)
_ROUND_NUMBERS = np.array([digit * 10.0**power for power in range(19) for digit in (1, 2, 5)])


def choose_boundaries(sequences: Sequences, most: int) -> list[float]:
    """Rising durations, from the shortest gaps between events to the longest within a label."""
    clock = sequences.clock
    owners = sequences.owners
    gaps = _gaps(sequences.ticks, owners)
    if not len(gaps):
        return []
    by_label, _ = group_by(sequences.labels, len(sequences.label_names))
    own_gaps = _gaps(sequences.ticks[by_label], owners[by_label])
    many = len(sequences.starts) >= MANY_SEQUENCES
    longest = min(
        np.quantile(own_gaps if len(own_gaps) else gaps, 0.99),
        np.max(sequences.ends - sequences.starts) / (2 if many else 20),
    )
    shortest = min(np.quantile(gaps, 0.02), longest)
    shortest, longest = max(shortest, clock.resolution), max(longest, clock.resolution)
    count = min(most, 1 + int(np.log(longest / shortest) / np.log(SMALLEST_RATIO)))
    boundaries = _rounded(np.geomspace(shortest, longest, count), clock)
    return [*boundaries, np.inf] if many else boundaries


def round_up(ticks: float, clock: Clock) -> int:
    """The shortest round duration that is no shorter, in ticks."""
    if clock.seconds_per_unit is None:
        power = int(np.floor(np.log10(clock.units(ticks))))
        ladder = [float(f"{digit}e{power}") for digit in (1, 2, 3, 5, 10)]
    else:
        ladder = (_ROUND_SECONDS / clock.seconds_per_unit).tolist()
    return next((lag for lag in map(clock.ticks, ladder) if lag >= ticks), round(ticks))


def typical_gaps(sequences: Sequences) -> list[float]:
    """Finer boundaries for the time since the last event, where that time has a typical size.

    Gaps that spread over many scales need none: the usual boundaries cover them.
    """
    gaps, step = _gaps(sequences.ticks, sequences.owners), sequences.clock.resolution
    if not len(gaps) or np.quantile(gaps, 0.75) > _TYPICAL * np.quantile(gaps, 0.25):
        return []
    lags = np.quantile(gaps, _GAP_QUANTILES)
    if lags[0] < _VISIBLE * step or sequences.clock.seconds_per_unit:
        digit = step * 10.0 ** np.maximum(np.floor(np.log10(lags / step + 0.5)) - 1, 0)
        lags = np.round(lags / digit) * digit
    else:
        lags *= _JUST_OFF
    return [sequences.clock.units(round(lag)) for lag in np.unique(lags)]


def _gaps(ticks: NDArray[np.int64], owners: NDArray[np.int64]) -> NDArray[np.int64]:
    gaps = np.diff(ticks)
    return np.extract((gaps > 0) & (owners[1:] == owners[:-1]), gaps)


def _rounded(lags: NDArray[np.float64], clock: Clock) -> list[float]:
    """Lags in ticks as round durations in units, each a whole number of the clock's steps."""
    step = clock.resolution
    if clock.seconds_per_unit is not None:
        ladder = np.array([clock.ticks(s / clock.seconds_per_unit) for s in _ROUND_SECONDS])
        ladder = np.maximum(np.round(ladder / step), 1) * step
    elif lags[0] < _VISIBLE * step:
        ladder = _ROUND_NUMBERS * step
    else:
        # Without a unit or a visible step, no duration is rounder than another. Staying just off
        # the gaps that these came from keeps rounding from moving an event across an edge.
        ladder = lags * _JUST_OFF
    nearest = np.abs(np.log(ladder) - np.log(lags)[:, None]).argmin(axis=1)
    return [clock.units(round(lag)) for lag in np.unique(ladder[nearest])]
