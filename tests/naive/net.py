"""The Poisson network from its definition, on the whole-tick sequences of pcim.py."""

import math

import numpy as np
from scipy.optimize import minimize

from eventscope.pcim.model import FEATURE_COUNTS


def value(count, near, far, per):
    count = max(rung for rung in (0, *FEATURE_COUNTS) if rung <= count)
    return math.log(1 + count / (per or (1 if far == math.inf else far - near)))


def design(sequences, label, windows):
    """The features at every instant watched, and at each scored event of the label."""

    def row(events, now):
        return [
            value(sum(x == cause and s + near < now <= s + far for s, x in events), near, far, per)
            for cause, near, far, per in windows
        ]

    instants = [row(s.events, now) for s in sequences for now in range(s.start + 1, s.end + 1)]
    seen = [row(s.events, now) for s in sequences for now, x in s.events[s.history :] if x == label]
    return [np.reshape(rows, (len(rows), len(windows))) for rows in (instants, seen)]


def log_likelihood(model, sequences):
    total = 0.0
    for label, (base,) in model.trees.items():
        features = model.features.get(label, [])
        instants, seen = design(
            sequences, label, [(x.label, x.near, x.far, x.per) for x in features]
        )
        weights = np.array([each.weight for each in features])
        ceiling = model.ceilings.get(label, math.inf)
        total += np.log(np.minimum(base.rate * np.exp(seen @ weights), ceiling)).sum()
        total -= np.minimum(base.rate * np.exp(instants @ weights), ceiling).sum()
    return total


def laplace(sequences, label, windows, prior_rate, precision, kappa):
    """The mode (the bias, then each feature's log factor for one event) and the log evidence."""
    ones = [value(1, *window) for _, *window in windows]
    instants, seen = (
        np.column_stack([np.ones(len(rows)), rows / ones])
        for rows in design(sequences, label, windows)
    )

    def loss(weights):
        expected = prior_rate * np.exp(instants @ weights)
        height = seen.sum(axis=0) @ weights - expected.sum() - precision * weights @ weights / 2
        return -height, expected @ instants + precision * weights - seen.sum(axis=0)

    def curvature(weights):
        expected = prior_rate * np.exp(instants @ weights)
        return instants.T * expected @ instants + precision * np.eye(len(weights))

    start = np.zeros(len(windows) + 1)
    mode = minimize(loss, start, jac=True, hess=curvature, method="trust-exact", tol=1e-7)
    occam = -np.linalg.slogdet(curvature(mode.x) / precision)[1] / 2
    return mode.x, occam - mode.fun + len(windows) * math.log(kappa)
