"""A net's features as people can read them: what one event, and no other, does to a rate."""

import math
from itertools import pairwise
from typing import NamedTuple

from eventscope.pcim.model import LARGEST_LOG_FACTOR, CountTest, Feature


class LoneEvent(NamedTuple):
    feature: Feature
    test: CountTest  # the ages in the feature's window that the fewest other windows share
    factor: float  # of all the features that count an event of that age


def lone_events(features: list[Feature], largest_factor: float) -> list[LoneEvent]:
    """One for each feature. A weight alone would mislead where a cause's windows overlap."""
    return [
        _lone_event(
            feature, [each for each in features if each.label == feature.label], largest_factor
        )
        for feature in features
    ]


def _lone_event(feature: Feature, same_cause: list[Feature], largest_factor: float) -> LoneEvent:
    ends = {end for each in same_cause for end in (each.near, each.far)}
    inside = sorted(end for end in ends if feature.near <= end <= feature.far)
    counting = {
        (near, far): [each for each in same_cause if each.near <= near and far <= each.far]
        for near, far in pairwise(inside)
    }
    ages = min(counting, key=lambda ages: len(counting[ages]))
    log_factor = sum(each.weight * each.value(1) for each in counting[ages])
    factor = math.exp(max(-LARGEST_LOG_FACTOR, min(log_factor, LARGEST_LOG_FACTOR)))
    return LoneEvent(feature, CountTest(feature.label, *ages, 1), min(factor, largest_factor))
