"""The kind `poisson-net`: from the state table to each label's base rate and features."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eventscope.pcim.model import CountTest, Leaf, Prior
from eventscope.pcim.net.ladders import (
    index_rungs,
    ladder_tests,
    sum_by_ladder,
    sum_by_rung,
    unweighted,
)
from eventscope.pcim.net.selection import Selection
from eventscope.pcim.study import Fitted, Kind, Study
from eventscope.workers import Executor

# The default prior's standard deviation, for the log factor that one event brings. A factor of a
# million then costs under 4 nats.
SPREAD = 5.0
_FLATTEST = 1e-8  # A precision below this would be lost in the rounding of the curvature.


def _fit(study: Study, executor: Executor) -> Iterator[Fitted]:
    per = 1.0 if study.settings.chosen_feature == "count" else None
    tests = [test for test in study.tests if isinstance(test, CountTest)]  # A net has no others.
    rungs = index_rungs(study.states, tests, per)
    offered = [unweighted(tests[first], per) for first in rungs.firsts[:-1]]
    steps = study.states.exposures
    exposures = sum_by_ladder(rungs, sum_by_rung(rungs, steps.astype(np.float64))) * study.unit

    def fit(label: int) -> Fitted:
        rate, seen = study.prior_rates[label], study.seen[label]
        prior = Prior(rate, study.prior_time or SPREAD**-2 / rate)
        # A Gamma prior's curvature in the log rate is its shape, which has no unit.
        precision = max(prior.shape, _FLATTEST)
        chosen = Selection(rungs, steps, seen, rate * study.unit, precision, study.kappa)
        chosen.search([feature.label for feature in offered])
        bias, *weights = chosen.mode.weights.tolist()
        counts = sum_by_ladder(rungs, chosen.counts)
        terms = zip(chosen.ladders, weights, chosen.gains, chosen.problem.free[1:], strict=True)
        features = [
            replace(
                offered[ladder],
                weight=weight / offered[ladder].value(1),
                count=int(counts[ladder]),
                exposure=float(exposures[ladder]),
                gain=round(gain, 3),
            )
            for ladder, weight, gain, kept in terms
            if kept
        ]
        base = Leaf(rate * math.exp(bias), len(seen), study.exposure)
        rates = chosen.state_rates() / study.unit
        # Factors multiply, so a burst unlike any in training would get an absurd rate, and
        # simulations would run away. No event was seen above this rate, so the fit only gains.
        ceiling = float(rates[seen].max(initial=base.rate))
        expected = (np.minimum(rates, ceiling) * steps).sum() * study.unit
        log_likelihood = float(np.log(rates[seen]).sum() - expected)
        return Fitted([base], features, prior, log_likelihood, ceiling if features else None)

    return executor.map(fit, range(len(study.seen)))


NETS = Kind(ladder_tests, _fit, has_thresholds=False)
