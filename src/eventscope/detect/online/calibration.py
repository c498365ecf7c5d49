"""From deviances to a p-value, in three steps, each against what the past has shown.

A slice's deviance is judged by that slice's own tail. The oddest of a family is judged against the
oddest of other windows. Their sum, the score, is ranked among past scores.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.detect.online.expectation import Line
from eventscope.detect.statistic import tail_nats

_CENSORED = 5.0  # scales, beyond which a peak counts only as "at least so high"
_GUESSED = 3.0  # windows that a channel's first guess counts for
_HABIT = 256  # windows, over which a channel's usual height is taken

_FEWEST_KEPT, _MOST_KEPT = 4096, 2**17  # scores
_SUSPECT = 10  # One score in so many may be an incident's, and plays no part in the tail.
# Imagined scores fill out a short tail. It never begins lower or falls faster than that of one
# Poisson count, so that a history without any variation does not make every blip an alert.
_PRIOR_SCORES, _PRIOR_SCALE = 6, 1.5
_SUREST = 24.0  # scores: a real tail is seldom quite exponential, however many it is fitted to
_LEAST_START, _LEAST_SCALE = 1.0, 0.7

# The slices of one family that rose, fell, are young or are silent. In the open window, `highest`
# has the nats of the oddest, and `onset` the same without silences that are incidents already.
CHANNEL = np.dtype(
    [(name, "f8") for name in ("windows", "mean", "share", "spread", "highest", "onset")]
)
_TAIL = np.dtype(
    [
        *((name, "f8") for name in ("start", "share", "scale", "fitted")),
        *((name, "i8") for name in ("kept", "size")),
    ]
)


@step
def scale_of(moments: NDArray[np.float32]) -> float:
    """Of a tail of deviances, from their sum and that of their squares. It is 1 for Poisson counts.

    So the large ones decide it, however many small ones lie between them.
    """
    return max(float(moments[1] + 1.5) / (1.5 * float(moments[0] + 1)), 1.0)


@step
def add_peak(moments: NDArray[np.float32], height: float, scale: float, kept: float) -> None:
    height = min(height, _CENSORED * scale)
    moments[0], moments[1] = moments[0] * kept + height, moments[1] * kept + height * height


@step
def excess(channel: Line, nats: float) -> float:
    """About minus the log chance that a channel's highest reaches so many nats in a window."""
    over = nats - channel.mean
    if over <= 1:
        return max(over, 0.0)
    return float((over - 1) / max(channel.spread, 1.0) + max(-math.log(channel.share), 1.0))


@step
def add_highest(channel: Line) -> None:
    """Its mean, how often it passes that by a nat, and by how much more."""
    gain = 1 / min(channel.windows / 2 + _GUESSED, _HABIT)
    over = min(channel.onset - channel.mean, 1 + (_CENSORED - 1) * max(channel.spread, 1.0))
    channel.mean += gain * over
    channel.share = max(channel.share + gain * ((over > 1) - channel.share), 1 / _HABIT)
    if over > 1:
        channel.spread += min(gain / channel.share, 1 / _GUESSED / 2) * (over - 1 - channel.spread)
    channel.windows += 1


class Scores(NamedTuple):
    """The latest scores, by age and by rank, and the tail that is fitted to them."""

    tail: NDArray[Any]  # one line
    by_age: NDArray[np.float64]
    ranked: NDArray[np.float64]

    @classmethod
    def of(cls, scores: NDArray[np.float64], false_alarms: float, room: int) -> "Scores":
        """With `room` for so many more. The `scores` are in order of time."""
        kept = min(max(round(4 / false_alarms), _FEWEST_KEPT), _MOST_KEPT)
        scores, tail = scores[-kept:], np.zeros(1, _TAIL)
        tail["kept"], tail["size"] = kept, len(scores)
        spare = np.zeros(min(room, kept - len(scores)))
        return cls(tail, np.append(scores, spare), np.append(np.sort(scores), spare))

    @property
    def held(self) -> NDArray[np.float64]:
        return self.by_age[: self.tail["size"][0]]

    def lacks_room(self, more: int) -> bool:
        return bool(min(self.tail["size"][0] + more, self.tail["kept"][0]) > len(self.by_age))


@step
def fit_tail(scores: Scores) -> None:
    """Peaks over threshold, with the scale taken from below the threshold."""
    own, ranked = scores.tail[0], scores.ranked
    rank = min(max(min(own.size // _SUSPECT, int(2 * math.sqrt(own.size))), 3), own.size)
    last = min(4 * rank, own.size // 2)
    total, own.fitted = _PRIOR_SCORES * _PRIOR_SCALE, _PRIOR_SCORES + max(last - rank, 0)
    for at in range(rank, last):
        total += at * (ranked[own.size - at] - ranked[own.size - at - 1])
    own.start = max(ranked[own.size - rank] if rank else 0.0, _LEAST_START)
    own.share, own.scale = (rank + 1) / (own.size + 2), max(total / own.fitted, _LEAST_SCALE)
    own.fitted = min(own.fitted, _SUREST)


@step
def p_value(scores: Scores, score: float) -> float:
    own = scores.tail[0]
    if score > own.start:
        return float(
            max(own.share * math.exp(-tail_nats(score - own.start, own.scale, own.fitted)), 1e-300)
        )
    return float(
        max((own.size - _rank(scores.ranked, own.size, score) + 1) / (own.size + 1), own.share)
    )


@step
def add_score(scores: Scores, score: float, drops: bool) -> None:
    """If it `drops` the oldest, or must, the others move up."""
    own, held, ranked = scores.tail[0], scores.by_age, scores.ranked
    if own.size and (drops or own.size == own.kept):
        own.size -= 1
        for at in range(_rank(ranked, own.size, held[0]), own.size):
            ranked[at] = ranked[at + 1]
        for at in range(own.size):
            held[at] = held[at + 1]
    place = _rank(ranked, own.size, score)
    for at in range(own.size, place, -1):
        ranked[at] = ranked[at - 1]
    held[own.size] = ranked[place] = score
    own.size += 1


@step
def _rank(ranked: NDArray[np.float64], size: int, score: float) -> int:
    """How many of the first `size` are lower."""
    low = 0
    while low < size:
        middle = (low + size) // 2
        low, size = (middle + 1, size) if ranked[middle] < score else (low, middle)
    return low
