"""Leaves that lean on their parents, by integration, and trees by trying each test."""

import math

import numpy as np
from scipy import stats
from scipy.special import logsumexp

_LOGS = np.linspace(-60, 25, 17_001)


def weigh(weight, parent, count, exposure, stay):
    """The log marginal likelihood and mean rate, under the prior that explains the leaf best."""
    rates = parent * np.exp(_LOGS)
    near = stats.gamma.logpdf(rates, weight, scale=parent / weight) + np.log(rates)
    stories = [(near, exposure)]
    if parent * exposure > count + 1:
        stories.append((math.log(0.1 / 4) + _LOGS / 2, exposure))
    if count > parent * (exposure + stay / 4) + 0.5:
        stories.append((math.log(0.1 / 4) - _LOGS / 2, exposure + stay / 4))
    results = []
    for prior, time in stories:
        joint = prior + count * np.log(rates) - rates * time
        total = logsumexp(joint)
        results.append((total + math.log(_LOGS[1] - _LOGS[0]), rates @ np.exp(joint - total)))
    return max(results)


def tree(answers, counts, exposures, weight, charges, label):
    """Each leaf's rate by its set of rows. `answers` has a line for each row."""

    def grow(rows, rate, bounds, known):
        def weighed(part, bounds):
            reach, quiet = bounds
            stay = reach - quiet * (reach > quiet)
            return weigh(weight, rate, counts[part].sum(), exposures[part].sum(), stay)

        best, bar = None, weighed(rows, bounds)[0] + charges.base
        for test, holds in enumerate(answers.T):
            sides = [
                (rows & holds, (min(bounds[0], charges.reaches[test]), bounds[1])),
                (rows & ~holds, (bounds[0], max(bounds[1], charges.quiets[test]))),
            ]
            if all(part.any() for part, _ in sides):
                extra = charges.extras[test, int(charges.causes[test] in known)]
                if (score := sum(weighed(*side)[0] for side in sides) - extra) > bar + 1e-6:
                    best, bar = (test, sides), score
        if best is None:
            return {frozenset(np.flatnonzero(rows)): rate}
        test, sides = best
        known = known | {charges.causes[test]}
        yes, no = (grow(part, weighed(part, own)[1], own, known) for part, own in sides)
        return yes | no

    everything = np.ones(len(counts), np.bool_)
    return grow(everything, counts.sum() / exposures.sum(), (charges.reaches[-1], 0), {label})
