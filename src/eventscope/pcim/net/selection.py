"""Greedy choice of one label's features, each judged by the Laplace approximation."""

import math

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.net.cells import Vector, divided, one_cell, rates
from eventscope.pcim.net.ladders import Rungs, sum_by_ladder, sum_by_rung
from eventscope.pcim.net.posterior import FINE, ROUGH, Problem, find_mode
from eventscope.pcim.net.screening import Screened, screen

# Screening underrates a feature that resembles chosen ones, so this many are refitted in vain
# before the search ends.
_PATIENCE = 8
_FAINTEST = 0.05  # the screened gain, in nats, below which a refit is not worth trying
# One screening serves several causes, while they promise this share of what the best did.
_RUNNER_UP = 0.1


class Selection:
    """Term 0 is the bias, and term `i + 1` is `ladders[i]`."""

    def __init__(
        self,
        rungs: Rungs,
        exposures: NDArray[np.int64],
        seen: NDArray[np.int32],
        prior_events: float,
        precision: float,
        kappa: float,
    ) -> None:
        self._rungs, self._events, self._charge = rungs, len(seen), -math.log(kappa)
        counts = np.bincount(seen, minlength=len(exposures)).astype(np.float64)
        # An event at a sequence's very start may see a state that never lasts, and that would
        # deserve an infinite rate.
        self._exposures = np.maximum(exposures, counts > 0)
        self.counts = sum_by_rung(rungs, counts)
        self._totals = sum_by_ladder(rungs, self.counts * rungs.values)
        self.ladders: list[int] = []
        self.gains: list[float] = []
        cells = one_cell(self._exposures)
        totals = np.array([len(seen)], np.float64)
        self.problem = Problem(cells, totals, np.ones(1, np.bool_), prior_events, precision)
        bias = math.log(max(len(seen), 1) / (prior_events * float(cells.exposures[0])))
        mode = find_mode(self.problem, FINE, np.array([bias]), np.zeros(1))
        assert mode is not None  # A lone bias has a positive curvature.
        self.mode = mode

    def search(self, causes: list[str]) -> None:
        """`causes` names the label of each ladder."""
        while causes and self._events and self._add_some(causes):
            pass
        while self._drop_one():
            pass
        self.mode = find_mode(self.problem, FINE, self.mode.weights) or self.mode

    def state_rates(self) -> Vector:
        """In events for each step of exposure."""
        cells = self.problem.cells
        return rates(cells, self.mode.weights, self.problem.prior_events).take(cells.homes)

    def _add_some(self, causes: list[str]) -> bool:
        expected = self.state_rates() * self._exposures
        shares = sum_by_rung(self._rungs, expected) / expected.sum()
        screened = screen(self._rungs, shares, self._totals, self._events, self.problem.precision)
        screened.gains[self.ladders] = 0
        added: set[str] = set()
        floor, failures = _FAINTEST, 0
        for ladder in np.argsort(-screened.gains, kind="stable").tolist():
            if screened.gains[ladder] < floor or failures == _PATIENCE:
                break
            if causes[ladder] in added:
                continue
            if self._add(ladder, screened):
                added.add(causes[ladder])
                floor = max(floor, self._charge, _RUNNER_UP * screened.gains[ladder])
            elif added:
                break  # The screening has gone stale.
            else:
                failures += 1
        return bool(added)

    def _add(self, ladder: int, screened: Screened) -> bool:
        old, term = self.problem, len(self.problem.totals)
        problem = old._replace(
            cells=divided(old.cells, self._rungs, ladder, term, self._exposures),
            totals=np.append(old.totals, self._totals[ladder]),
            free=np.append(old.free, True),
        )
        guess = np.append(self.mode.weights, screened.weights[ladder])
        guess[0] += screened.shifts[ladder]
        mode = find_mode(problem, ROUGH, guess, np.append(self.mode.weights, 0))
        if mode is None or (gain := mode.evidence - self.mode.evidence - self._charge) <= 0:
            return False
        self.problem, self.mode = problem, mode
        self.ladders.append(ladder)
        self.gains.append(gain)
        return True

    def _drop_one(self) -> bool:
        """Take out a feature that later ones have made needless."""
        terms, variances = np.flatnonzero(self.problem.free)[1:], self.mode.variances[1:]
        # The evidence that each would take with it, were the posterior Gaussian.
        losses = self.mode.weights[terms] ** 2 / variances
        losses = (losses + np.log(variances * self.problem.precision)) / 2
        for place in np.argsort(losses, kind="stable"):
            if losses[place] > self._charge:
                break
            free = self.problem.free & (np.arange(len(self.problem.free)) != terms[place])
            problem = self.problem._replace(free=free)
            mode = find_mode(problem, ROUGH, self.mode.weights * free, np.zeros(len(free)))
            if mode is not None and mode.evidence + self._charge > self.mode.evidence:
                self.problem, self.mode = problem, mode
                return True
        return False
