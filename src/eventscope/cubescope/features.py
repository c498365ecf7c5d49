"""The counts that a window is judged on, which come in families of four kinds.

Each attribute has a family for the events with each value, one for the distinct events with each
value (which a scan raises, and a repeated event does not), and one for its number of distinct
values. Each pair of attributes has one for the events with each pair of values.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.cubescope.cube import Cube, Cubes
from eventscope.cubescope.sheet import Line

VALUES, VARIETY, DISTINCT, PAIRS = range(4)  # the kinds, in the order of their families
PAIRED = 10  # Pairs grow with the square, so only so many attributes form them.
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # 2^64 over the golden ratio, as a signed integer
_MOST_PAIRS = 2**22  # in a window; further pairs of attributes are left out of it


# `first` and `second` are values of the cube: equal for a value, -1 for a distinct count.
# `line` is where a ledger last had it, or -1.
FEATURE = np.dtype(
    [("first", "i4"), ("second", "i4"), ("family", "i4"), ("line", "i4"), ("count", "f8")],
    align=True,
)

Features = NDArray[Any]


class Listing(NamedTuple):
    """Room for the features of any one of some windows."""

    members: NDArray[np.int64]  # from `families`
    features: Features
    totals: NDArray[np.float64]  # by value: its events, and its distinct events
    places: NDArray[np.int32]  # open addressing: a pair's place among the features

    @classmethod
    def for_cubes(cls, cubes: Cubes, members: NDArray[np.int64], ticks: int) -> "Listing":
        cells, values = int(np.diff(cubes.first_cells).max()), max(cubes.starts.max(), ticks)
        pairs = min((len(members) - PAIRS * (cubes.cells.shape[1] - 1)) * cells, _MOST_PAIRS)
        features = np.empty(2 * values + len(members) + pairs, FEATURE)
        return cls(members, features, np.empty((2, values)), np.empty(4 * cells + 2, np.int32))


def families(attributes: int) -> NDArray[np.int64]:
    """The two attributes of each family, which are the same unless it holds pairs."""
    alone = [(attribute, attribute) for attribute in range(attributes)]
    members = [*alone * PAIRS, *combinations(range(min(attributes, PAIRED)), 2)]
    return np.array(members, np.int64).reshape(-1, 2)


@step
def scatter(key: int, mask: int) -> int:
    """Where a hash table of `mask + 1` places first tries to put `key`."""
    return (key * _GOLDEN >> 36) & mask


@step
def list_features(cube: Cube, listing: Listing, ticks: int, window: Line) -> None:
    """The features present in a window. Their numbers go in its line."""
    for value in range(max(len(cube.rows), ticks)):
        listing.totals[0, value] = listing.totals[1, value] = 0
    window.features, window.families = 0, len(listing.members)
    if len(cube.cells):
        alone = PAIRS * (len(cube.starts) - 2)
        window.families = min(window.families, alone + _MOST_PAIRS // len(cube.cells))
        size = _list_values(cube, listing.totals, listing.features)
        window.features = _list_pairs(cube, listing, window.families, size)


@step
def _put(found: Features, at: int, first: int, second: int, family: int, count: float) -> int:
    feature = found[at]
    feature.first, feature.second, feature.family, feature.count = first, second, family, count
    feature.line = -1
    return at + 1


@step
def _list_values(cube: Cube, totals: NDArray[np.float64], found: Features) -> int:
    for cell in range(len(cube.cells)):
        distinct = cell == 0  # Cells that differ only in their tick are neighbours.
        for group in range(1, cube.cells.shape[1]):
            distinct |= cube.cells[cell, group] != cube.cells[cell - 1, group]
        for group in range(cube.cells.shape[1]):
            totals[0, cube.cells[cell, group]] += cube.counts[cell]
            totals[1, cube.cells[cell, group]] += distinct
    attributes, size = len(cube.starts) - 2, 0
    for attribute in range(attributes):
        start, end = cube.starts[attribute + 1], cube.starts[attribute + 2]
        for value in range(start, end):
            size = _put(found, size, value, value, attribute, totals[0, value])
            if attributes > 1:
                size = _put(found, size, value, value, attributes + attribute, totals[1, value])
        size = _put(found, size, -1, -1, DISTINCT * attributes + attribute, float(end - start))
    return size


@step
def _list_pairs(cube: Cube, listing: Listing, families: int, size: int) -> int:
    """Those of the first so many `families`, after the `size` features that are listed."""
    found, totals, index, mask = listing.features, listing.totals[0], listing.places, 1
    while mask <= 2 * len(cube.cells):
        mask = 2 * mask + 1
    for family in range(PAIRS * (len(cube.starts) - 2), families):
        one, other = listing.members[family, 0] + 1, listing.members[family, 1] + 1
        width = cube.starts[other + 1] - cube.starts[other]
        # Where every pair can have a place of its own, none collide.
        is_roomy = (cube.starts[one + 1] - cube.starts[one]) * width <= mask + 1
        for place in range(mask + 1):
            index[place] = -1
        for cell in range(len(cube.cells)):
            first, second = cube.cells[cell, one], cube.cells[cell, other]
            # The pair of a new value that came once can say nothing more than the value.
            if (cube.rows[first] < 0 and totals[first] == 1) or (
                cube.rows[second] < 0 and totals[second] == 1
            ):
                continue
            place = (
                (first * width + second) & mask
                if is_roomy
                else scatter(first * 2**32 + second, mask)
            )
            at = index[place]
            while at >= 0 and (found[at].first != first or found[at].second != second):
                place = (place + 1) & mask
                at = index[place]
            if at >= 0:
                found[at].count += cube.counts[cell]
            else:
                index[place] = size
                size = _put(found, size, first, second, family, cube.counts[cell])
    return size
