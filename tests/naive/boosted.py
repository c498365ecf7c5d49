"""Sums of trees from their definition, on the whole-tick sequences of pcim.py."""

import math

from tests.naive.pcim import rate_at


def rate(model, label, events, now):
    own = model.sums[label]
    trees = own.trees + (model.common if own.follows_common else [])
    return min(own.rate * math.prod(rate_at(tree, events, now) for tree in trees), own.ceiling)


def log_likelihood(model, sequences):
    total = 0.0
    for events, history, start, end in sequences:
        for now in range(start + 1, end + 1):
            total -= sum(rate(model, label, events, now) for label in model.trees)
        total += sum(math.log(rate(model, label, events, now)) for now, label in events[history:])
    return total


def shape(answers, real, expected, leaves, steadying, least_gain):
    """The splits of a best-first tree, as (node, test), from counts for each row of `answers`."""

    def fit(rows):
        count = real[rows].sum() + steadying
        return count * math.log(count / (expected[rows].sum() + steadying))

    nodes, splits = [answers[:, 0] | True], {}
    while len(splits) + 1 < leaves:
        gain, node, test = max(
            (fit(rows & holds) + fit(rows & ~holds) - fit(rows), -node, -test)
            for node, rows in enumerate(nodes)
            for test, holds in enumerate(answers.T)
            if node not in splits
        )
        if gain < least_gain:
            break
        splits[-node] = -test
        nodes += [nodes[-node] & answers[:, -test], nodes[-node] & ~answers[:, -test]]
    return splits


def leaf(tests, yes, answers, node=0):
    if tests[node] < 0:
        return node
    return leaf(tests, yes, answers, yes[node] + (not answers[tests[node]]))
