"""The kind `graph`: a tree whose leaves are merged where one rate serves several."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.model import Leaf, Prior
from eventscope.pcim.study import Fitted, Study
from eventscope.pcim.trees import TREES, fitted, leaf_rate, leaf_scores
from eventscope.workers import Executor

# The default kappa also pays for the choice of a test, which a merge does not give back.
_KAPPA = 0.1


def _fit(study: Study, executor: Executor) -> Iterator[Fitted]:
    names = itertools.count(1)
    for fit in TREES.fit(study, executor):
        tree = list(fit.tree)
        leaves = [(place, node) for place, node in enumerate(tree) if isinstance(node, Leaf)]
        leaves.sort(key=lambda pair: (bool(pair[1].count), pair[1].rate))
        counts = np.array([leaf.count for _, leaf in leaves])
        exposures = np.array([leaf.exposure for _, leaf in leaves])
        for run in best_runs(counts, exposures, fit.prior, study.settings.kappa or _KAPPA):
            if len(leaves[run]) > 1:
                count, exposure = int(counts[run].sum()), float(exposures[run].sum())
                rate, name = leaf_rate(fit.prior, count, exposure), next(names)
                if study.weight and exposure:  # The leaves' rates have leaned on their parents.
                    rate = float(
                        np.average([leaf.rate for _, leaf in leaves[run]], weights=exposures[run])
                    )
                for place, leaf in leaves[run]:
                    tree[place] = replace(leaf, rate=rate, shared=name)
        yield fitted(tree, fit.prior)


def best_runs(
    counts: NDArray[np.int64], exposures: NDArray[np.float64], prior: Prior, kappa: float
) -> list[slice]:
    """The cut of these leaves into runs that scores highest, by dynamic programming."""
    best, firsts = np.zeros(len(counts) + 1), [0]
    for end in range(1, len(best)):
        # Summed from this end, since differences of running sums would lose the short exposures.
        totals = (np.cumsum(values[:end][::-1])[::-1] for values in (counts, exposures))
        scores = best[:end] + leaf_scores(prior, *totals) + math.log(kappa)
        firsts.append(int(scores.argmax()))
        best[end] = scores.max()
    runs, end = [], len(counts)
    while end:
        runs.append(slice(firsts[end], end))
        end = firsts[end]
    return runs[::-1]


GRAPHS = TREES._replace(fit=_fit)
