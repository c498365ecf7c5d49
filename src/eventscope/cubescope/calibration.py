"""From a score to a p-value: its rank among past scores, with an exponential tail past the top."""

import math
from bisect import bisect_left, insort
from collections import deque
from typing import NamedTuple

import numpy as np

from eventscope.cubescope.saved import Record, Saved

_FEWEST_KEPT, _MOST_KEPT = 4096, 2**17
_CENSORED = 0.001  # A score is trusted as far as this p-value, or the alert's if that is smaller.
# Imagined scores fill out a short tail. It never begins lower or falls faster than that of one
# Poisson count, so that a history without any variation does not make every blip an alert.
_PRIOR_SCORES, _PRIOR_SCALE = 10, 2.0
_LEAST_START, _LEAST_SCALE = 2.0, 0.4


class _Tail(NamedTuple):
    """Exponential with an uncertain scale, which makes it a Lomax distribution."""

    start: float
    share: float  # of scores past the start
    total: float  # of their excesses
    exact: int  # of those that were not censored


class Calibration:
    def __init__(self, false_alarms: float) -> None:
        self._trusted = min(false_alarms, _CENSORED)
        kept = min(max(round(4 / false_alarms), _FEWEST_KEPT), _MOST_KEPT)
        self._scores: deque[tuple[float, bool]] = deque(maxlen=kept)  # each with "was censored"
        self._sorted: list[tuple[float, bool]] = []
        self._tail = self._fit()

    @property
    def ordinary(self) -> float:
        """The score at which the tail begins."""
        return self._tail.start

    def p_value(self, score: float) -> float:
        start, share, total, count = self._tail
        if score > start:
            return max(share * math.exp(-count * math.log1p((score - start) / total)), 1e-300)
        higher = len(self._sorted) - bisect_left(self._sorted, (score, False))
        return max((higher + 1) / (len(self._sorted) + 1), share)

    def add(self, score: float) -> None:
        """An extreme score counts only as "at least so high".

        In full, one attack would hide the next. Left out, each alert would lower the threshold.
        """
        start, share, total, count = self._tail
        limit = start + total * math.expm1(max(math.log(share / self._trusted), 1) / count)
        entry = (min(score, limit), score > limit)
        oldest = self._scores[0] if len(self._scores) == self._scores.maxlen else None
        if oldest is not None:
            del self._sorted[bisect_left(self._sorted, oldest)]
        self._scores.append(entry)
        insort(self._sorted, entry)
        # One ordinary score in the place of another leaves the tail as it is.
        if oldest is None or oldest[1] or entry[1] or max(oldest[0], entry[0]) >= start:
            self._tail = self._fit()

    def record(self) -> Record:
        scores = np.array(self._scores, np.float64).reshape(-1, 2)
        tail = self._tail
        return {
            "scores": scores[:, 0],
            "censored": scores[:, 1].astype(np.bool_),
            "tail": {
                "start": tail.start,
                "share": tail.share,
                "total": tail.total,
                "exact": tail.exact,
            },
        }

    def restore(self, saved: Saved) -> None:
        scores, tail = saved.floats("scores"), saved.part("tail")
        censored = saved.array("censored", np.bool_, scores.shape)
        self._scores.extend(zip(scores.tolist(), censored.tolist(), strict=True))
        self._sorted = sorted(self._scores)
        share, total = tail.number("share", 1e-9), tail.number("total", _LEAST_SCALE)
        self._tail = _Tail(tail.number("start"), share, total, tail.whole("exact", 1))

    def _fit(self) -> _Tail:
        size = len(self._sorted)
        top = min(max(math.isqrt(size), 8), size // 2)
        start = max(self._sorted[-top - 1][0] if size else 0.0, _LEAST_START)
        count = max(_PRIOR_SCORES - top, 1)
        total = count * _PRIOR_SCALE
        for score, censored in self._sorted[size - top :]:
            total += score - start if score > start else 0.0
            count += not censored
        return _Tail(start, (top + 1) / (size + 1), max(total, _LEAST_SCALE * count), count)
