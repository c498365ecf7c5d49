"""The kind `tree`: the paper's decision tree for each label."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.growth import LEAF, grow_tree
from eventscope.pcim.histograms import index_columns
from eventscope.pcim.model import Leaf, Prior, Split, Tree
from eventscope.pcim.study import UNSEEN, Fitted, Kind, Study
from eventscope.workers import Executor


def _fit(study: Study, executor: Executor) -> Iterator[Fitted]:
    columns = index_columns(study.states, len(study.tests))
    # A prior that weighed more than the shortest window would hide the fastest effects.
    widths = [far - near for near, far in study.candidates.windows if far < math.inf]
    prior_time = study.prior_time or min(widths, default=study.exposure * 1e-6)
    # A count names its cause and lag, so it is kept unless another test is clearly better.
    counts = len(study.tests) - len(study.candidates.others)

    def grow(label: int) -> Fitted:
        prior = Prior(study.prior_rates[label], prior_time)
        nodes = grow_tree(
            columns,
            study.seen[label],
            prior.shape,
            prior.time / study.unit,
            math.log(study.kappa),
            counts,
        )
        tree = _tree(nodes, study, prior)
        return Fitted(tree, [], prior, _log_likelihood(tree))

    return executor.map(grow, range(len(study.seen)))


def _tree(nodes: NDArray[np.void], study: Study, prior: Prior) -> Tree:
    unseen = 0 if study.settings.as_published else UNSEEN
    tree: Tree = []
    for test, yes, count, steps, gain in nodes.tolist():
        if test == LEAF:
            rate = (prior.shape + (count or unseen)) / (prior.time + steps * study.unit)
            tree.append(Leaf(rate, count, steps * study.unit))
        else:
            tree.append(Split(study.tests[test], yes, yes + 1, round(gain, 3)))
    return tree


def _log_likelihood(tree: Tree) -> float:
    return math.fsum(
        (leaf.count or 0) * math.log(leaf.rate) - leaf.rate * (leaf.exposure or 0)
        for leaf in tree
        if isinstance(leaf, Leaf)
    )


TREES = Kind(lambda candidates, _: candidates.tests(), _fit, has_thresholds=True)
