"""The most probable weights of one label, and the Laplace approximation around them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.net.cells import Cells, Vector, moments, rates

# A step is the last if it promises fewer nats than the tolerance, and is short: what remains
# after a short Newton step is a small fraction of what it gained.
ROUGH, FINE = 2.0, 1e-6
_SHORT_STEP = 0.3
_LONGEST_STEP = 8.0  # Newton's own step for a rate that is a million times too low is a million.
_MOST_STEPS = 200
_MOST_HALVINGS = 30
_NOTHING = 1e-9  # nats


class Problem(NamedTuple):
    """A Poisson regression. Term 0 is the bias, measured from the log of the prior's rate."""

    cells: Cells
    totals: Vector  # by term: its value, summed over the label's events
    free: NDArray[np.bool_]  # by term; the others keep a weight of 0
    prior_events: float  # what the prior's rate expects in one step of exposure
    precision: float  # of the prior on each weight


class Mode(NamedTuple):
    weights: Vector
    variances: Vector  # of the free weights
    evidence: float  # the log marginal likelihood, less a constant of the label


def find_mode(problem: Problem, tolerance: float, *starts: Vector) -> Mode | None:
    """Damped Newton steps from the best start. None if the terms are too alike to separate."""
    free = np.flatnonzero(problem.free)
    point = max((_at(problem, start) for start in starts), key=lambda point: point.height)
    for _ in range(_MOST_STEPS):
        products = moments(problem.cells, point.expected, len(problem.totals))
        slope = (problem.totals - products[0] - problem.precision * point.weights)[free]
        curvature = products[np.ix_(free, free)] + problem.precision * np.eye(len(free))
        try:
            root = np.linalg.inv(np.linalg.cholesky(curvature))
        except np.linalg.LinAlgError:
            return None
        step = np.zeros(len(problem.totals))
        step[free] = root.T @ (root @ slope)
        promise = slope @ step[free] / 2
        if promise < _NOTHING or (higher := _climb(problem, point, step)) is None:
            break
        point = higher
        if promise < tolerance and np.abs(step).max() < _SHORT_STEP:
            break
    occam = np.log(np.diag(root) * math.sqrt(problem.precision)).sum()
    return Mode(point.weights, (root**2).sum(axis=0), float(point.height + occam))


class _Point(NamedTuple):
    weights: Vector
    expected: Vector  # events, by cell
    height: float  # the log posterior


def _at(problem: Problem, weights: Vector) -> _Point:
    expected = rates(problem.cells, weights, problem.prior_events)
    with np.errstate(over="ignore", invalid="ignore"):
        expected *= problem.cells.exposures
        height = weights @ (problem.totals - problem.precision / 2 * weights) - expected.sum()
    return _Point(weights, expected, float(height) if math.isfinite(height) else -math.inf)


def _climb(problem: Problem, point: _Point, step: Vector) -> _Point | None:
    step = step * min(1, _LONGEST_STEP / np.abs(step).max())
    for halvings in range(_MOST_HALVINGS):
        tried = _at(problem, point.weights + step / 2**halvings)
        if tried.height > point.height:
            return tried
    return None
