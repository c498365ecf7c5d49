"""From a score to a p-value: its rank among past scores, with an exponential tail past the top."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.events.saved import Record, Saved

_FEWEST_KEPT, _MOST_KEPT = 4096, 2**17
_CENSORED = 0.001  # A score is trusted as far as this p-value, or the alert's if that is smaller.
# Imagined scores fill out a short tail. It never begins lower or falls faster than that of one
# Poisson count, so that a history without any variation does not make every blip an alert.
_PRIOR_SCORES, _PRIOR_SCALE = 10, 2.0
_LEAST_START, _LEAST_SCALE = 2.0, 0.4

# The tail is exponential with an uncertain scale, which makes it a Lomax distribution.
_STATE = np.dtype(
    [
        ("start", "f8"),  # of the tail
        ("share", "f8"),  # of scores past the start
        ("total", "f8"),  # of their excesses
        ("exact", "i8"),  # of those that were not censored
        ("trusted", "f8"),
        ("kept", "i8"),
        ("size", "i8"),
        ("oldest", "i8"),  # its place in the ring
    ]
)


class Calibration(NamedTuple):
    """A score is held as a complex number: its imaginary part is 1 if it was censored."""

    state: NDArray[Any]  # one line
    ring: NDArray[np.complex128]
    ranked: NDArray[np.complex128]

    @classmethod
    def blank(cls, false_alarms: float) -> "Calibration":
        kept = min(max(round(4 / false_alarms), _FEWEST_KEPT), _MOST_KEPT)
        tail = (_LEAST_START, 1.0, _PRIOR_SCORES * _PRIOR_SCALE, _PRIOR_SCORES)
        state = np.array([(*tail, min(false_alarms, _CENSORED), kept, 0, 0)], _STATE)
        return cls(state, np.zeros(0, complex), np.zeros(0, complex))

    @property
    def ordinary(self) -> float:
        """The score at which the tail begins."""
        return float(self.state[0]["start"])

    def with_room(self, more: int) -> "Calibration":
        """For so many further scores."""
        size, kept = (int(self.state[0][name]) for name in ("size", "kept"))
        if min(size + more, kept) <= len(self.ring):
            return self
        room = np.zeros(min(2 * (size + more), kept) - len(self.ring))
        return Calibration(self.state, np.append(self.ring, room), np.append(self.ranked, room))

    def record(self) -> Record:
        own = self.state[0]
        scores = np.roll(self.ring[: own["size"]], -own["oldest"])
        return {
            "scores": scores.real,
            "censored": scores.imag > 0,
            "tail": {name: own[name].item() for name in ("start", "share", "total", "exact")},
        }

    def restored(self, saved: Saved) -> "Calibration":
        """In the place of a blank one."""
        scores, tail, own = saved.floats("scores"), saved.part("tail"), self.state[0]
        ring = (scores + 1j * saved.array("censored", np.bool_, scores.shape))[-own["kept"] :]
        own["start"], own["share"] = tail.number("start"), tail.number("share", 1e-9)
        own["total"], own["exact"] = tail.number("total", _LEAST_SCALE), tail.whole("exact", 1)
        own["size"] = len(ring)
        return Calibration(self.state, ring, np.sort(ring))


@step
def p_value(calibration: Calibration, score: float) -> float:
    own = calibration.state[0]
    if score > own.start:
        fall = own.exact * math.log1p((score - own.start) / own.total)
        return float(max(own.share * math.exp(-fall), 1e-300))
    higher = own.size - _rank(calibration.ranked, own.size, complex(score, 0.0))
    return float(max((higher + 1) / (own.size + 1), own.share))


@step
def add_score(calibration: Calibration, score: float) -> None:
    """An extreme score counts only as "at least so high".

    In full, one attack would hide the next. Left out, each alert would lower the threshold.
    """
    own, ring, ranked = calibration.state[0], calibration.ring, calibration.ranked
    nats = max(math.log(own.share / own.trusted), 1.0)
    limit = own.start + own.total * math.expm1(nats / own.exact)
    entry = complex(min(score, limit), 1.0 if score > limit else 0.0)
    if own.size < own.kept:
        ring[own.size], gap = entry, own.size
        place = _rank(ranked, own.size, entry)
        own.size += 1
    else:
        gap, place = _rank(ranked, own.size, ring[own.oldest]), _rank(ranked, own.size, entry)
        gap = min(gap, own.size - 1)  # Were a stored score not a number, it would not be found.
        ring[own.oldest], own.oldest = entry, (own.oldest + 1) % own.size
        place -= place > gap
    for at in range(gap, place):
        ranked[at] = ranked[at + 1]
    for at in range(gap, place, -1):
        ranked[at] = ranked[at - 1]
    ranked[place] = entry
    top = min(max(int(math.sqrt(own.size)), 8), own.size // 2)
    start = max(ranked[own.size - top - 1].real, _LEAST_START)
    count = max(_PRIOR_SCORES - top, 1)
    total = count * _PRIOR_SCALE
    for at in range(own.size - top, own.size):
        total += max(ranked[at].real - start, 0.0)
        count += ranked[at].imag == 0
    own.start, own.share = start, (top + 1) / (own.size + 1)
    own.total, own.exact = max(total, _LEAST_SCALE * count), count


@step
def _rank(ranked: NDArray[np.complex128], size: int, entry: complex) -> int:
    """How many of the first `size` are lower."""
    low = 0
    while low < size:
        middle = (low + size) // 2
        if (ranked[middle].real, ranked[middle].imag) < (entry.real, entry.imag):
            low = middle + 1
        else:
            size = middle
    return low
