"""A quantity's amounts as whole scores that add up like counts, so that one search serves both.

A score is `64 + 8 z`, where `z` is the amount's standardised logarithm. Its variance then equals
its mean, as a Poisson count's does.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SPREAD = 8
MEAN = SPREAD**2
MOST_REPEATS = 100  # that a counted row has among the amounts that scores are fitted to
LEAST_SHIFT = 0.5  # standard deviations that are worth an incident
_LEAST_SPREAD = 0.02  # of the logarithms: amounts that hardly vary must not make a blip an incident
_SMALL = 0.1  # of the typical amount: below it the logarithm turns linear, and so takes in zero


class Scores(NamedTuple):
    unit: float
    centre: float
    spread: float

    @classmethod
    def of(cls, amounts: NDArray[np.float64]) -> "Scores":
        """From a sample, whose order plays no part."""
        amounts = np.sort(amounts[np.isfinite(amounts)])
        if not amounts.any():
            return cls(1.0, 0.0, 1.0)
        unit = max(_SMALL * float(np.median(np.abs(amounts[amounts != 0]))), 1e-300)
        logs = np.arcsinh(np.clip(amounts / unit, -1e300, 1e300))
        return cls(unit, float(logs.mean()), max(float(logs.std()), _LEAST_SPREAD))

    def of_amounts(self, amounts: NDArray[np.float64]) -> NDArray[np.int64]:
        """0 for an empty cell."""
        with np.errstate(over="ignore"):
            scores = MEAN + SPREAD * (np.arcsinh(amounts / self.unit) - self.centre) / self.spread
        return np.asarray(np.nan_to_num(np.clip(np.rint(scores), 1, 2 * MEAN)), np.int64)

    def amount(self, score: float) -> float:
        """The amount that has a score. That of a mean score is about the geometric mean."""
        return float(self.unit * np.sinh(self.centre + self.spread * (score - MEAN) / SPREAD))


def percent_of(amount: float, usual: float) -> float:
    return min(max(100 * amount / (usual or 1e-300), -1e15), 1e15)
