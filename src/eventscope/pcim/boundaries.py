"""Window boundaries from the data. They scale with the clock, so its unit changes no tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import DAY, ROUND_SECONDS, Clock
from eventscope.events.views import Sequences
from eventscope.pcim.grouping import group_by

SMALLEST_RATIO = 2.0  # between neighbouring boundaries
# With fewer sequences than this, a long window tells the date rather than the history.
MANY_SEQUENCES = 20
_VISIBLE, _JUST_OFF = 1000, 1.0001  # see `_rounded`
_QUANTILES = 1000  # that describe the gaps
_MOST_CHANGES, _PLAIN_CHANGE = 24, 12.0  # nats
_ENOUGH_GAPS, _ENOUGH_SEQUENCES = 250_000, 2_000  # to find the range of the gaps
_MOST_HEARERS = 200

_ROUND_DAYS = (2, 3, 7, 14, 30, 90, 180, 365, 730, 1825, 3650)
_ROUND_SECONDS = np.array([*ROUND_SECONDS, *(days * DAY for days in _ROUND_DAYS)])
_ROUND_NUMBERS = np.array([digit * 10.0**power for power in range(19) for digit in (1, 2, 5)])


def choose_boundaries(sequences: Sequences, most: int) -> list[float]:
    """Rising durations, from the shortest gaps between events to the longest within a label."""
    clock, watch = sequences.clock, np.max(sequences.ends - sequences.starts, initial=0)
    sequences = _enough(sequences)
    owners = sequences.owners.astype(np.min_scalar_type(len(sequences.starts)))
    gaps = _gaps(sequences.ticks, owners)
    if not len(gaps):
        return []
    by_label, _ = group_by(sequences.labels, len(sequences.label_names))
    own_gaps = _gaps(sequences.ticks.take(by_label), owners.take(by_label))
    many = len(sequences.starts) >= MANY_SEQUENCES
    longest = min(
        np.quantile(own_gaps if len(own_gaps) else gaps, 0.99),
        watch / (2 if many else 20),
    )
    shortest = min(np.quantile(gaps, 0.02), longest)
    shortest, longest = max(shortest, clock.resolution), max(longest, clock.resolution)
    return [*_spaced(shortest, longest, most, clock), *([np.inf] if many else [])]


def _enough(sequences: Sequences) -> Sequences:
    """Of very many sequences, some of every size; unless those left out hold most of the gaps."""
    gaps = (np.diff(sequences.offsets) - 1).clip(0)
    every = min(int(gaps.sum()) // _ENOUGH_GAPS, len(gaps) // _ENOUGH_SEQUENCES)
    if every < 2:
        return sequences
    chosen = np.zeros(len(gaps), np.bool_)
    chosen[np.argsort(-gaps, kind="stable")[every // 2 :: every]] = True
    return sequences.only(chosen) if gaps[chosen].sum() * every >= 0.9 * gaps.sum() else sequences


def link_boundaries(sequences: Sequences, most: int) -> list[float]:
    """Rising durations that span the gaps from a neighbour's last event to a sequence's own."""
    hearers, speakers = np.concatenate([sequences.links, sequences.links[:, ::-1]]).T
    ticks, linked = np.split(sequences.ticks, sequences.offsets[1:-1]), np.unique(hearers)
    found = [np.zeros(0, np.int64)]
    for hearer in linked[:: len(linked) // _MOST_HEARERS + 1]:
        heard = np.sort(np.concatenate([ticks[other] for other in speakers[hearers == hearer]]))
        earlier = heard.searchsorted(ticks[hearer])
        found.append(ticks[hearer][earlier > 0] - heard[earlier[earlier > 0] - 1])
    if not len(gaps := np.concatenate(found)):
        return []
    shortest, longest = np.quantile(gaps, (0.01, 0.9))
    return _spaced(shortest, longest, most, sequences.clock)


def _spaced(shortest: float, longest: float, most: int, clock: Clock) -> list[float]:
    count = min(most, 1 + int(np.log(longest / shortest) / np.log(SMALLEST_RATIO)))
    return _rounded(np.geomspace(shortest, longest, count), clock)


def round_up(ticks: float, clock: Clock) -> int:
    """The shortest round duration that is no shorter, in ticks."""
    if clock.seconds_per_unit is None:
        power = int(np.floor(np.log10(clock.units(ticks))))
        ladder = [float(f"{digit}e{power}") for digit in (1, 2, 3, 5, 10)]
    else:
        # Only those that may be long enough, as exact ticks are slow to work out.
        durations = _ROUND_SECONDS / clock.seconds_per_unit
        ladder = durations[durations >= clock.units(ticks - 1) * 0.99].tolist()
    return next((lag for lag in map(clock.ticks, ladder) if lag >= ticks), round(ticks))


def elapsed_ladder(sequences: Sequences, count: int) -> list[float]:
    """Boundaries for the time since the last event: half by quantile and half by ratio."""
    gaps, step = _gap_quantiles(sequences), sequences.clock.resolution
    if not len(gaps):
        return []
    logs = np.log(gaps / gaps[0])
    places = np.linspace(0, 1, len(gaps)) + logs / (logs[-1] or 1)
    lags = gaps[0] * np.exp(np.interp(np.linspace(0, places[-1], count), places, logs))
    if lags[0] < _VISIBLE * step or sequences.clock.seconds_per_unit:
        digit = step * 10.0 ** np.maximum(np.floor(np.log10(lags / step + 0.5)) - 1, 0)
        lags = np.floor(lags * _JUST_OFF / digit + 0.5) * digit
    else:
        lags *= _JUST_OFF
    return [sequences.clock.units(round(lag)) for lag in np.unique(lags)]


def elapsed_changes(sequences: Sequences) -> list[float]:
    """The times since the last event at which the rate changes most, as at a timer or deadline."""
    gaps, step = np.sort(_gaps(sequences.ticks, sequences.owners)), sequences.clock.resolution
    # Just to either side of gaps that may be common, so that rounding moves none across.
    sides = np.outer(_gap_quantiles(sequences), (1 / _JUST_OFF, _JUST_OFF)) // step * step
    lags = np.unique([0, *sides.ravel(), gaps.max(initial=0) * 2.0])
    counts = gaps.searchsorted(lags, "right")
    times = np.append(0, gaps.cumsum(dtype=np.float64))[counts] + (len(gaps) - counts) * lags

    def fit(first: Any, last: Any) -> Any:
        count = counts[last] - counts[first] + 0.5
        return (count - 0.5) * np.log(count / (times[last] - times[first]).clip(step))

    cuts = np.array([0, len(lags) - 1])
    while len(cuts) - 2 < _MOST_CHANGES and len(free := np.setdiff1d(range(len(lags)), cuts)):
        first, last = cuts[cuts.searchsorted(free) - 1], cuts[cuts.searchsorted(free)]
        gains = (fit(first, free) + fit(free, last) - fit(first, last)).round(3)
        if gains.max() < _PLAIN_CHANGE:
            break
        cuts = np.union1d(cuts, free[gains.argmax()])
    return [sequences.clock.units(round(lag)) for lag in lags[cuts[1:-1]]]


def _gap_quantiles(sequences: Sequences) -> NDArray[np.int64]:
    gaps = np.sort(_gaps(sequences.ticks, sequences.owners))
    return (
        gaps[np.arange(1, 2 * _QUANTILES, 2) * len(gaps) // (2 * _QUANTILES)] if len(gaps) else gaps
    )


def _gaps(ticks: NDArray[np.int64], owners: NDArray[Any]) -> NDArray[np.int64]:
    gaps = np.diff(ticks)
    return np.asarray(gaps[(gaps > 0) & (owners[1:] == owners[:-1])])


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
