"""Models written as nested tuples: a rate, or ((label, near, far[, at_least]), yes, no)."""

import eventscope as es
from eventscope.events.clock import Scale
from eventscope.pcim.model import CountTest, Leaf, Model, Split
from tests.pcim.worlds import LABELS

ABC = {
    "A": (("A", 0, 1), (("A", 1, 2), 0, 10), (("B", 0, 1), 0, 0.1)),
    "B": (("B", 0, 1), (("B", 1, 2), 0, 10), (("A", 0, 5), 0.5, 0)),
    "C": (("B", 0, 5), (("A", 0, 1), 4, 0.5), 0.02),
}


def tree(nested):
    nodes, queue = [], [nested]
    for node in queue:
        if isinstance(node, tuple):
            nodes.append(Split(CountTest(*(*node[0], 1)[:4]), len(queue), len(queue) + 1))
            queue += node[1:]
        else:
            nodes.append(Leaf(node))
    return nodes


def pcim(trees, batches=None, **settings):
    trees = {label: each if isinstance(each, list) else tree(each) for label, each in trees.items()}
    return es.PCIM.of(Model(Scale("number"), trees, batches=batches or {}), **settings)


def random_query(rng, depth=0):
    def episode():
        after, until = sorted(rng.choice([0, 0.5, 1, 2, 4], 2, replace=False))
        return f"{rng.choice(LABELS)} in {after}..{until}"

    form = rng.integers(6 if depth < 2 else 4)
    if form > 3:
        word = rng.choice(["and", "or"])
        return f"({random_query(rng, depth + 1)} {word} {random_query(rng, depth + 1)})"
    return ["{}", "no {}", "at least 2 {}", "{} then {}"][form].format(episode(), episode())
