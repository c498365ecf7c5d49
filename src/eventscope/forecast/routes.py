"""Routes to a high rate that take several events, or a rare silence.

No lone event shows such a route, and a small base rate hides it from a short trial. So each leaf of
the query's labels is sized up here, as if every label kept its rate at rest.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.forecast.goal import wanted_episodes
from eventscope.forecast.outlook import Outlook
from eventscope.pcim.model import Condition, CountTest, Leaf, paths

_RARE = 0.01  # a route that plain samples seldom take
_MATTERS = 0.2  # as a share of the chance that is in plain view


class Routes(NamedTuple):
    needed: NDArray[np.bool_]  # by episode and label: a route that matters takes its events
    damping: float  # the share to cut from hindering labels, if one takes their silence


def hidden_routes(
    outlook: Outlook, at_rest: NDArray[np.float64], reaches: NDArray[np.float64]
) -> Routes:
    needed, damping = np.zeros(reaches.shape, np.bool_), 0.0
    rates = dict(zip(outlook.labels, at_rest.tolist(), strict=True))
    for index in np.flatnonzero(wanted_episodes(outlook.goal)):
        episode = outlook.goal.episodes[index]
        if not episode["deadline"] > episode["after"]:
            continue
        tree = outlook.model.trees[outlook.labels[episode["label"]]]
        after, until = (outlook.clock.units(int(episode[end])) for end in ("after", "deadline"))
        in_view = (at_rest[episode["label"]] + at_rest @ reaches[index]) * (until - after)
        lowest = min(node.rate for node in tree if isinstance(node, Leaf)) * (until - after)
        for place, path in paths(tree):
            if not isinstance(leaf := tree[place], Leaf):
                continue
            events, silence = (_tests(path, answer) for answer in (True, False))
            gain = min(leaf.rate * (until - after), 1.0)
            chance = math.prod(_at_least(test, rates[test.label], until) for test in events)
            several = sum(test.at_least for test in events) > 1
            # A paced label would come, and end the run, before even a common route had opened.
            is_missed = chance < _RARE or episode["to_go"] > 1
            if several and is_missed and chance * gain > _MATTERS * in_view:
                needed[index, [outlook.labels.index(test.label) for test in events]] = True
            # The silence may have begun before the present, but must last into the interval.
            lasts = [
                (rates[test.label], min(test.far - test.near, until))
                for test in silence
                if test.at_least == 1
            ]
            hazard = sum(rate * time for rate, time in lasts)
            if hazard > -math.log(_RARE) and chance * math.exp(-hazard / 2) * gain > lowest > 0:
                damping = max(damping, 1 - 1 / (max(rate for rate, _ in lasts) * until + 1))
    return Routes(needed, damping)


def _tests(path: list[Condition], answer: bool) -> list[CountTest]:
    return [test for test, holds in path if holds == answer and isinstance(test, CountTest)]


def _at_least(test: CountTest, rate: float, horizon: float) -> float:
    """Roughly, the chance that the test holds at a given time."""
    mean = rate * max(min(test.far, horizon) - test.near, 0)
    if mean == 0 or mean >= test.at_least:
        return float(mean > 0)
    return math.exp(test.at_least * math.log(mean) - mean - math.lgamma(test.at_least + 1))
