"""SplitMix64: a stream is one word, so it is free to start one for every sample, and to rewind."""

import math

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.pcim.bits import Words

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@step
def start_stream(stream: Words, key: np.uint64, sample: int) -> None:
    stream[0] = _mix(_mix(key) + np.uint64(sample) * _GOLDEN)


@step
def uniform(stream: Words) -> float:
    """Above 0, and below 1."""
    stream[0] += _GOLDEN
    return (float(np.int64(_mix(stream[0]) >> np.uint64(12))) + 0.5) * 2.0**-52


@step
def exponential(stream: Words) -> float:
    return -math.log(uniform(stream))


@step
def choose(stream: Words, weights: NDArray[np.float64], total: float) -> int:
    """An index in proportion to its weight. Rounding never yields one whose weight is 0."""
    rest, chosen = uniform(stream) * total, 0
    for index in range(len(weights)):
        if weights[index] > 0:
            chosen = index
            rest -= weights[index]
            if rest <= 0:
                break
    return chosen


@step
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))
