"""PCIM straight from its definition: every test is asked afresh at every instant.

Times are whole ticks. A state holds on (t - 1, t], so exposure is a count of instants.
"""

import math
from collections import Counter
from typing import NamedTuple

from eventscope.pcim.model import Leaf


class Sequence(NamedTuple):
    events: list[tuple[int, str]]
    history: int  # how many of the first events are not scored
    start: int
    end: int


def holds(test, events, now):
    inside = [
        s for s, label in events if label == test.label and s + test.near < now <= s + test.far
    ]
    return len(inside) >= test.at_least


def state_table(sequences, tests):
    """The exposure of each state, and the count of each (state, label)."""
    exposures, counts = Counter(), Counter()
    for events, history, start, end in sequences:
        for now in range(start + 1, end + 1):
            exposures[tuple(holds(test, events, now) for test in tests)] += 1
        for now, label in events[history:]:
            counts[tuple(holds(test, events, now) for test in tests), label] += 1
    return exposures, counts


def rate_at(tree, events, now):
    node = tree[0]
    while not isinstance(node, Leaf):
        node = tree[node.yes if holds(node.test, events, now) else node.no]
    return node.rate


def log_likelihood(trees, sequences):
    total = 0.0
    for events, history, start, end in sequences:
        for now in range(start + 1, end + 1):
            total -= sum(rate_at(tree, events, now) for tree in trees.values())
        for now, label in events[history:]:
            total += math.log(rate_at(trees[label], events, now))
    return total


def tree(sequences, tests, label, prior, kappa):
    """Nested: (test, yes, no) at a split, and (count, exposure) at a leaf."""
    exposures, counts = state_table(sequences, tests)
    a, b = prior.rate * prior.time, prior.time

    def totals(states):
        return sum(counts[state, label] for state in states), sum(exposures[s] for s in states)

    def score(states):
        c, d = totals(states)
        fit = math.lgamma(a + c) - (a + c) * math.log(b + d)
        return math.log(kappa) + a * math.log(b) - math.lgamma(a) + fit

    def grow(states):
        best, best_score = None, score(states)
        for index, test in enumerate(tests):
            yes = {state for state in states if state[index]}
            no = states - yes
            if any(totals(yes)) and any(totals(no)) and score(yes) + score(no) > best_score:
                best, best_score = (test, yes, no), score(yes) + score(no)
        return totals(states) if best is None else (best[0], grow(best[1]), grow(best[2]))

    return grow(set(exposures) | {state for state, _ in counts})
