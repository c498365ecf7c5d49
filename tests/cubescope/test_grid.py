import math
from dataclasses import replace
from fractions import Fraction

import pytest

from eventscope.cubescope.grid import Grid
from tests.naive import cubescope as naive


@pytest.mark.parametrize("rate", ["1", "1/86400", "1000000000", "7/3", "1234567890123456789/97"])
@pytest.mark.parametrize(("tick", "window"), [("0.001", "1"), ("0.3", "1"), ("1e9", "7e9")])
@pytest.mark.parametrize("number", [-(10**12), -3, 0, 1, 1_700_000_001])
def test_edges_are_exact_on_any_clock(rate, tick, window, number):
    clock = replace(naive.NUMBERS, ticks_per_unit=Fraction(rate))
    grid = Grid(naive.stream([0], ["a"], clock=clock), float(tick), float(window))
    numbers = [number, number + 1, number + 5]
    edges = grid.edges(*([grid.start(one + n) for one in numbers] for n in (0, 1)), clock)
    for one, found in zip(numbers, edges.tolist(), strict=True):
        times = [one * Fraction(window) + slot * Fraction(tick) for slot in range(grid.slots)]
        exact = [
            math.ceil(time * Fraction(rate)) for time in (*times, (one + 1) * Fraction(window))
        ]
        assert found == [max(1 - 2**63, min(edge, 2**63 - 1)) for edge in exact]
