"""Fixed log-scale bins that turn a quantity into a category: 1 to 2, 2 to 5, 5 to 10 and so on."""

import functools
from itertools import pairwise

import numpy as np
import polars as pl

from eventscope.events.views import Category, Quantity
from eventscope.text import figure

_EDGES = np.array([float(f"{digit}e{power}") for power in range(-18, 19) for digit in (1, 2, 5)])
_EMPTY, _ZERO, _POSITIVE = 0, 1, 2
_NEGATIVE = _POSITIVE + len(_EDGES) + 1


def as_category(attribute: Category | Quantity) -> Category:
    """A bin holds the edge nearer to zero. Zero and empty cells have bins of their own."""
    if isinstance(attribute, Category):
        return attribute
    amounts = attribute.amounts
    codes = np.searchsorted(_EDGES, np.abs(amounts), side="right").astype(np.uint32)
    codes += np.where(amounts < 0, np.uint32(_NEGATIVE), np.uint32(_POSITIVE))
    codes[amounts == 0] = _ZERO
    codes[np.isnan(amounts)] = _EMPTY
    return Category(attribute.name, codes, _names())


@functools.cache
def _names() -> pl.Series:
    edges = [figure(edge) for edge in _EDGES]
    ranges = list(pairwise(["0", *edges]))
    positive = [f"{low} to {high}" for low, high in ranges] + [f"{edges[-1]} or more"]
    negative = [f"-{high} to {'-' * (low != '0')}{low}" for low, high in ranges]
    return pl.Series(["", "0", *positive, *negative, f"-{edges[-1]} or less"])
