"""The rule that holds for each sequence at the present."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.events.sharded import Cut
from eventscope.forecast.future import Future, Histories, replay_history
from eventscope.forecast.outlook import Outlook
from eventscope.pcim.model import CountTest, Feature, Leaf, paths
from eventscope.pcim.process import RUNG, settle
from eventscope.pcim.wording import spoken_conditions

_SHOWN_FEATURES = 3


def standing_rules(outlook: Outlook, labels: Sequence[str]) -> pl.Series:
    """For each sequence, a list with the `label`, `when` and `rate` of each of these labels."""
    places = {test: place for place, test in enumerate(outlook.forest.tests)}
    features = [outlook.model.features.get(label, []) for label in labels]
    counters = np.array([places[_test(each, 1)] for own in features for each in own], np.int64)
    numbers = np.array([outlook.labels.index(label) for label in labels])

    def read(cut: Cut) -> NDArray[np.float64]:
        future, histories = outlook.start(cut, 0)
        found = np.empty((len(histories.keys), 2 * len(labels) + len(counters)))
        _read_present(future, histories, numbers, counters, found)
        return found

    found = np.concatenate(list(outlook.glance(read)))
    leaves, rates, *counts = np.split(
        found, np.cumsum([len(labels), len(labels), *map(len, features)]), axis=1
    )
    rules = []
    for index, label in enumerate(labels):
        if features[index]:
            when = _strongest_features(outlook, features[index], counts[index])
        else:
            tree, nodes = outlook.model.trees[label], outlook.forest.nodes[numbers[index]]
            said = {
                nodes[place]: spoken_conditions(path, outlook.model.scale)
                for place, path in paths(tree)
                if isinstance(tree[place], Leaf)
            }
            when = pl.Series(leaves[:, index].astype(np.int64)).replace_strict(said)
        rules.append(pl.struct(label=pl.lit(label), when=when, rate=pl.Series(rates[:, index])))
    return pl.select(rules=pl.concat_list(rules)).to_series()


def _test(feature: Feature, at_least: int) -> CountTest:
    return CountTest(feature.label, feature.near, feature.far, at_least)


def _strongest_features(
    outlook: Outlook, features: list[Feature], counts: NDArray[np.float64]
) -> pl.Series:
    distinct, which = np.unique(counts.astype(np.int64), axis=0, return_inverse=True)
    said = []
    for row in distinct.tolist():
        active = [(each, count) for each, count in zip(features, row, strict=True) if count]
        active.sort(key=lambda pair: -abs(pair[0].weight * pair[0].value(pair[1])))
        conditions = [(_test(*pair), True) for pair in active[:_SHOWN_FEATURES]]
        said.append(spoken_conditions(conditions, outlook.model.scale) if active else "at rest")
    return pl.Series(said).gather(which)


@kernel
def _read_present(
    future: Future,
    histories: Histories,
    labels: NDArray[np.int64],
    counters: NDArray[np.int64],
    found: NDArray[np.float64],
) -> None:
    """A line for each sequence: the labels' leaves, their rates, and the counters' counts."""
    walk, shortfall = future.process.walk, future.process.tracker.shortfall
    for sequence in range(len(found)):
        replay_history(future, histories, sequence)
        settle(future.process)
        rung = future.process.registers[RUNG]
        for index in range(len(labels)):
            found[sequence, index] = walk.leaves[rung, labels[index]]
            found[sequence, len(labels) + index] = walk.rates[rung, labels[index]]
        for index in range(len(counters)):
            found[sequence, 2 * len(labels) + index] = 1 - shortfall[counters[index]]
