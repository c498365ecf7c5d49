"""What a tree must gain to ask each test."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import SECONDS
from eventscope.events.views import Sequences
from eventscope.pcim.context_tests import CalendarTest, ElapsedTest, LastTest
from eventscope.pcim.growth import Charges
from eventscope.pcim.model import CountTest, Test, cause, window


def charges(
    tests: Sequence[Test], sequences: Sequences, unit: float, kappa: float, *, wary: bool
) -> Charges:
    """A `wary` tree pays more to name a new cause, as one of so many that chance might favour.

    So a small charge for finer timing brings no false causes with it. `unit` is the time in one
    step of the state table.
    """
    labels = sequences.label_names
    numbers: dict[str | None, int] = {label: number for number, label in enumerate(labels)}
    causes = np.array([numbers.get(cause(test), len(labels)) for test in tests], np.int64)
    extras = np.zeros((len(tests), 2))
    if wary and tests:
        is_last = np.array([isinstance(test, LastTest) and test.back == 1 for test in tests])
        extras[(causes < len(labels)) & ~is_last, 0] = math.log(len(tests) * len(labels))
    # A count names its cause and lag, so it is kept unless another test is clearly better.
    favoured = sum(isinstance(test, CountTest) for test in tests)
    quiets = [
        test.far if isinstance(test, ElapsedTest) and test.at_least == 1 else 0.0 for test in tests
    ]
    reaches = _reaches(tests, sequences)
    return Charges(
        -math.log(kappa), extras, causes, reaches / unit, np.array(quiets) / unit, favoured
    )


def _reaches(tests: Sequence[Test], sequences: Sequences) -> NDArray[np.float64]:
    """For how long each test can hold while its cause is silent; and last, the longest watch."""
    stops = sequences.offsets[1:]
    waits = np.insert(sequences.ticks, stops, sequences.ends) - np.insert(
        sequences.ticks, sequences.offsets[:-1], sequences.starts
    )
    silence, watch = (
        sequences.clock.units(int(ticks.max()))
        for ticks in (waits, sequences.ends - sequences.starts)
    )

    def reach(test: Test) -> float:
        if isinstance(test, CalendarTest):
            return (test.end - test.start) * SECONDS[test.part[0]]
        return silence if isinstance(test, LastTest) else window(test)[1]

    return np.array([*map(reach, tests), watch])
