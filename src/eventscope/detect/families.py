"""Slices come in families: all events, the values of an attribute, and the pairs of two."""

from itertools import combinations
from typing import Literal

PAIRED = 10  # Pairs grow with the square, so only so many attributes form them.

# `arrivals` counts a slice's events at one instant as one. `fresh` counts the values of a further
# attribute that the slice has not met for a long time. `level` adds up the scores of a quantity.
Measure = Literal["events", "arrivals", "fresh", "level"]


def family_attributes(attributes: int) -> list[tuple[int, ...]]:
    singles = [(attribute,) for attribute in range(attributes)]
    return [(), *singles, *combinations(range(min(attributes, PAIRED)), 2)]
