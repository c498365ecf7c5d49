"""Ticks for a clock of plain numbers: as fine as is safe, and exact wherever that can be."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import DAY, HOUR, MINUTE
from eventscope.events.store import Store

# A double holds any decimal of 15 digits, so times written with that many become exact ticks.
_MOST_TICKS = 10**15
# Whole seconds in a column of minutes, hours or days.
_SUBDIVISIONS = (MINUTE, HOUR, DAY)
# How far, as a share of the largest time, sums of floats may have drifted from a lattice.
_DRIFT = 1e-13
_GLANCE = 1_000


@dataclass(frozen=True)
class Lattice:
    ticks_per_unit: Fraction
    subdivision: int | None = None  # steps in a unit, to which floats are snapped

    def ticks(self, values: NDArray[Any]) -> NDArray[np.int64]:
        if values.dtype.kind == "i" and self.ticks_per_unit.denominator == 1:
            return np.asarray(values * int(self.ticks_per_unit), np.int64)
        steps = self.subdivision or self.ticks_per_unit
        whole_steps = np.rint(values * float(steps)).astype(np.int64)
        return np.asarray(whole_steps * int(self.ticks_per_unit / steps), np.int64)


def fit_lattice(values: Store, largest: Fraction) -> Lattice:
    """The lattice for `values`, with room for any time up to `largest` in size."""
    largest = largest or Fraction(1)
    decimal = Lattice(_finest(largest, 1))
    glance = values[:_GLANCE].load()
    if glance.dtype.kind == "i" or decimal.ticks_per_unit < 1:
        return Lattice(max(decimal.ticks_per_unit, Fraction(1)))
    for steps in _SUBDIVISIONS:
        slack = float(largest) * steps * _DRIFT
        near = partial(_near, steps=steps, slack=slack)
        if 1e-13 < slack < 1e-3 and near(glance) and all(values.map(near)):
            # Halves and tenths lie on these lattices too, but are exact as decimals.
            if any(values.map(lambda own: bool((decimal.ticks(own) % 1_000).any()))):
                return Lattice(_finest(largest, steps), steps)
            break
    return decimal


def common_step(ticks: NDArray[np.int64], origin: int) -> int:
    """The greatest common divisor of the ticks' distances from `origin`; 0 if all are there."""
    step = 0
    for start in range(0, len(ticks), 1 << 16):
        offsets = ticks[start : start + (1 << 16)] - origin
        step = step or int(np.gcd.reduce(offsets[:_GLANCE]))
        # Dividing is far quicker than Euclid, and the first few gaps nearly always settle it.
        odd = offsets[offsets // step * step != offsets] if step else offsets
        step = int(np.gcd.reduce(odd, initial=step))
        if step == 1:
            break
    return step


def _near(values: NDArray[np.float64], steps: int, slack: float) -> bool:
    scaled = values * steps
    return bool((np.abs(scaled - np.rint(scaled)) <= slack).all())


def _finest(largest: Fraction, steps: int) -> Fraction:
    """`steps` times the highest power of ten that keeps `largest` under the most ticks."""
    per_unit = Fraction(steps)
    while largest * per_unit < _MOST_TICKS and per_unit < 10**290:
        per_unit *= 10
    while largest * per_unit >= _MOST_TICKS:
        per_unit /= 10
    return per_unit
