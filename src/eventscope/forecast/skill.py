"""How well probabilities matched what happened. Equal probabilities are never put in an order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

# Finer near the ends, where most forecasts of rare or near-certain events lie.
_CALIBRATION_EDGES = (0.001, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
_CURVE = pl.Schema({"threshold": float, "cases": int, "precision": float, "recall": float})


@dataclass(frozen=True)
class Skill:
    probabilities: NDArray[np.float64]
    happened: NDArray[np.bool_]

    @property
    def undefined(self) -> str | None:
        """Why a measure is None."""
        if not len(self.happened):
            return "There is no such case."
        if not self.happened.any():
            return "The target came in no case, so there is nothing to rank."
        if self.happened.all():
            return "The target came in every case, so there is nothing to rank."
        return None

    @property
    def brier(self) -> float | None:
        errors = (self.probabilities - self.happened) ** 2
        return float(errors.mean()) if len(errors) else None

    @property
    def average_precision(self) -> float | None:
        if self.undefined:
            return None
        _, hits, misses = self._steps
        return float(np.sum(np.diff(hits, prepend=0) * hits / (hits + misses)) / hits[-1])

    @property
    def auc(self) -> float | None:
        if self.undefined:
            return None
        _, hits, misses = self._steps
        return float(np.trapezoid(np.append(0, hits / hits[-1]), np.append(0, misses / misses[-1])))

    def precision_among(self, first: int) -> float:
        """The share that came true of so many likeliest cases, with ties drawn by lot."""
        _, hits, misses = self._steps
        return float(np.interp(first, np.append(0, hits + misses), np.append(0, hits))) / first

    def precision_recall(self) -> pl.DataFrame:
        """A row for each distinct probability, for the cases at or above it."""
        if not self.happened.any():
            return pl.DataFrame(schema=_CURVE)
        thresholds, hits, misses = self._steps
        return pl.DataFrame(
            [thresholds, (hits + misses).astype(int), hits / (hits + misses), hits / hits[-1]],
            _CURVE,
            orient="col",
        )

    def calibration(self) -> pl.DataFrame:
        """For each band of probability: its mean, and the share of cases that came true."""
        bands = np.searchsorted(_CALIBRATION_EDGES, self.probabilities, "right")
        _, bands, cases = np.unique(bands, return_inverse=True, return_counts=True)
        return pl.DataFrame(
            {
                "predicted": np.bincount(bands, self.probabilities) / cases,
                "observed": np.bincount(bands, self.happened) / cases,
                "cases": cases,
            }
        )

    @cached_property
    def _steps(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Falling probabilities, and the hits and misses at or above each."""
        negated, ranks = np.unique(-self.probabilities, return_inverse=True)
        hits, misses = np.bincount(ranks, self.happened), np.bincount(ranks, ~self.happened)
        return -negated, hits.cumsum(dtype=np.float64), misses.cumsum(dtype=np.float64)
