"""Models written as nested tuples: a rate, or ((label, near, far[, at_least]), yes, no)."""

import eventscope as es
from eventscope.events.clock import Scale
from eventscope.pcim.model import CountTest, Leaf, Model, Split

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
