"""What a model itself asks about each cause, and the edges that follow from that alone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from eventscope.pcim.context_tests import NeighbourTest
from eventscope.pcim.model import (
    Condition,
    CountTest,
    Direction,
    Edge,
    Leaf,
    Model,
    Split,
    Test,
    Tree,
    cause,
    paths,
    window,
)

_CLEAR = 0.9  # the share of an edge's gain that must point one way, or it is mixed


class Question(NamedTuple):
    """A split or a feature that is about a label."""

    cause: str
    test: Test
    context: list[Condition]
    raises: bool
    gain: float | None


def edges(model: Model) -> list[Edge]:
    """Those that `learn` measured, or else those of the model's tests. The strongest are first."""
    found = model.edges
    if found is None:
        found = []
        for effect in model.trees:
            by_cause: dict[str, list[Question]] = {}
            for question in questions(model, effect):
                by_cause.setdefault(question.cause, []).append(question)
            found += [_edge(effect, asked) for asked in by_cause.values()]
    return sorted(found, key=lambda edge: -(edge.gain or 0))


def questions(model: Model, effect: str) -> Iterator[Question]:
    trees = [model.trees[effect]]
    # A learned sum has a summary, which asks only what matters. A hand-written one may not.
    if (own := model.sums.get(effect)) and effect not in model.priors:
        trees = own.trees + (model.common if own.follows_common else [])
    for tree in trees:
        means = _mean_rates(tree)
        for place, path in paths(tree):
            node = tree[place]
            if isinstance(node, Split) and (label := cause(node.test)) is not None:
                yield Question(label, node.test, path, means[node.yes] >= means[node.no], node.gain)
    for feature in model.features.get(effect, []):
        if feature.weight:
            test = CountTest(feature.label, feature.near, feature.far, 1)
            yield Question(feature.label, test, [], feature.weight > 0, feature.gain)


def direction(raising: float) -> Direction:
    """From the share of an edge's gain that comes of raising the rate."""
    if max(raising, 1 - raising) < _CLEAR:
        return "mixed"
    return "raises" if raising > 0.5 else "lowers"


def _edge(effect: str, asked: list[Question]) -> Edge:
    gains = [question.gain for question in asked if question.gain is not None]
    weights = gains if len(gains) == len(asked) and min(gains) > 0 else [1.0] * len(asked)
    raising = sum(w for w, one in zip(weights, asked, strict=True) if one.raises)
    strongest = asked[weights.index(max(weights))]
    near, far, _ = window(strongest.test)
    return Edge(
        cause=strongest.cause,
        effect=effect,
        gain=round(sum(gains), 3) if gains else None,
        lag=(near + far) / 2 if far < math.inf else None,
        direction=direction(raising / sum(weights)),
        near=near,
        far=far if far < math.inf else None,
        linked=isinstance(strongest.test, NeighbourTest),
    )


def _mean_rates(tree: Tree) -> list[float]:
    """Under each node, over time. Leaves that do not know their exposure weigh the same."""
    means, times = [0.0] * len(tree), [0.0] * len(tree)
    for place in reversed(range(len(tree))):
        node = tree[place]
        if isinstance(node, Leaf):
            means[place], times[place] = node.rate, node.exposure or 1.0
        else:
            times[place] = times[node.yes] + times[node.no]
            sides = (node.yes, node.no)
            means[place] = sum(means[side] * (times[side] / times[place]) for side in sides)
    return means
