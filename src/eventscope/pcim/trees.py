"""The kind `tree`: the paper's decision tree for each label."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.growth import LEAF, grow_tree
from eventscope.pcim.histograms import Columns, index_columns
from eventscope.pcim.leaves import Belief, new_belief
from eventscope.pcim.model import Leaf, Prior, Split, Tree
from eventscope.pcim.pairs import with_pairs
from eventscope.pcim.study import Fitted, Kind, Study
from eventscope.workers import Executor


def _fit(study: Study, executor: Executor) -> Iterator[Fitted]:
    columns = with_pairs(index_columns(study.states, len(study.tests)), len(study.seen), executor)
    return executor.map(lambda label: fit_tree(study, columns, label), range(len(study.seen)))


def fit_tree(study: Study, columns: Columns, label: int) -> Fitted:
    return read_nodes(study, grow_nodes(study, columns, label), label)


def grow_nodes(study: Study, columns: Columns, label: int) -> NDArray[np.void]:
    prior, seen = leaf_prior(study, study.prior_rates[label]), study.seen[label]
    return grow_tree(columns, seen, leaf_belief(study, prior, len(seen)), study.charges, label)


def read_nodes(study: Study, nodes: NDArray[np.void], label: int) -> Fitted:
    prior = leaf_prior(study, study.prior_rates[label])
    tree: Tree = []
    for test, yes, count, steps, gain, rate, *_ in nodes.tolist():
        if test == LEAF:
            exposure = steps * study.unit
            own = rate / study.unit if study.weight else leaf_rate(prior, count, exposure)
            tree.append(Leaf(own, count, exposure))
        else:
            tree.append(Split(study.tests[test], yes, yes + 1, round(gain, 3)))
    return fitted(tree, prior)


def leaf_prior(study: Study, rate: float) -> Prior:
    return Prior(rate, study.prior_time or study.candidates.narrowest or study.exposure * 1e-6)


def leaf_belief(study: Study, prior: Prior, events: int) -> Belief:
    if study.weight:
        return new_belief(study.weight, None, events)
    return new_belief(prior.shape, prior.time / study.unit, events)


def leaf_rate(prior: Prior, count: int, exposure: float) -> float:
    return (prior.shape + count) / (prior.time + exposure)


def leaf_scores(prior: Prior, counts: Any, exposures: Any) -> NDArray[np.float64]:
    """The log marginal likelihood of leaves, without kappa."""
    from scipy.special import gammaln  # Plain trees need not wait for scipy.

    shapes = prior.shape + counts
    constant = prior.shape * math.log(prior.time) - math.lgamma(prior.shape)
    return np.asarray(constant + gammaln(shapes) - shapes * np.log(prior.time + exposures))


def fitted(tree: Tree, prior: Prior) -> Fitted:
    log_likelihood = math.fsum(
        (leaf.count or 0) * math.log(leaf.rate) - leaf.rate * (leaf.exposure or 0)
        for leaf in tree
        if isinstance(leaf, Leaf)
    )
    return Fitted(tree, [], prior, log_likelihood)


TREES = Kind(lambda candidates, _: candidates.tests(), _fit, has_thresholds=True, is_tried=True)
