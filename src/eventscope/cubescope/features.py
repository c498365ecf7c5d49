"""The counts that a window is judged on, which come in families of four kinds.

Each attribute has a family for the events with each value, one for the distinct events with each
value (which a scan raises, and a repeated event does not), and one for its number of distinct
values. Each pair of attributes has one for the events with each pair of values.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.cubescope.cube import Cube

VALUES, VARIETY, DISTINCT, PAIRS = range(4)  # the kinds, in the order of their families
PAIRED = 10  # Pairs grow with the square, so only so many attributes form them.
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # 2^64 over the golden ratio, as a signed integer
_MOST_PAIRS = 2**22  # in a window; further pairs of attributes are left out of it


class Features(NamedTuple):
    """`first` and `second` are values of the cube: equal for a value, -1 for a distinct count."""

    first: NDArray[np.int32]
    second: NDArray[np.int32]
    families: NDArray[np.int32]
    counts: NDArray[np.float64]


class Listing(NamedTuple):
    features: Features
    rows: NDArray[np.int64]  # the cube's own, in which the vocabulary fills in the new values
    families: int  # those listed, which are the first so many
    ticks: NDArray[np.float64]  # events in each; an empty window has one zero for them all


def families(attributes: int) -> NDArray[np.int64]:
    """The two attributes of each family, which are the same unless it holds pairs."""
    alone = [(attribute, attribute) for attribute in range(attributes)]
    return np.array([*alone * PAIRS, *combinations(range(min(attributes, PAIRED)), 2)])


def list_features(cube: Cube | None, members: NDArray[np.int64], ticks: int) -> Listing:
    """The features present in a window; None is an empty one. `members` is from `families`."""
    if cube is None:
        return Listing(room(0), np.zeros(0, np.int64), len(members), np.zeros(1))
    cells, alone = len(cube.cells), PAIRS * (len(cube.starts) - 2)
    pairs = min(len(members) - alone, _MOST_PAIRS // cells)
    found, totals = room(2 * len(cube.rows) + alone + pairs * cells), np.zeros((2, len(cube.rows)))
    index = np.empty(2 << cells.bit_length(), np.int32)
    size = _list_values(cube, totals, found)
    size = _list_pairs(cube, totals[0], members[: alone + pairs], index, found, size)
    first, second, family, counts = found
    listed = Features(first[:size], second[:size], family[:size], counts[:size])
    return Listing(listed, cube.rows, alone + pairs, totals[0, :ticks])


def room(size: int) -> Features:
    numbers = np.empty((3, size), np.int32)
    return Features(numbers[0], numbers[1], numbers[2], np.empty(size))


@step
def scatter(key: int, mask: int) -> int:
    """Where a hash table of `mask + 1` places first tries to put `key`."""
    return (key * _GOLDEN >> 36) & mask


@step
def _put(found: Features, at: int, first: int, second: int, family: int, count: float) -> int:
    found.first[at], found.second[at] = first, second
    found.families[at], found.counts[at] = family, count
    return at + 1


@kernel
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


@kernel
def _list_pairs(
    cube: Cube,
    totals: NDArray[np.float64],
    members: NDArray[np.int64],
    index: NDArray[np.int32],
    found: Features,
    size: int,
) -> int:
    mask = len(index) - 1
    for family in range(PAIRS * (len(cube.starts) - 2), len(members)):
        one, other = members[family, 0] + 1, members[family, 1] + 1
        width = cube.starts[other + 1] - cube.starts[other]
        # Where every pair can have a place of its own, none collide.
        is_roomy = (cube.starts[one + 1] - cube.starts[one]) * width <= len(index)
        for place in range(len(index)):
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
            while at >= 0 and (found.first[at] != first or found.second[at] != second):
                place = (place + 1) & mask
                at = index[place]
            if at >= 0:
                found.counts[at] += cube.counts[cell]
            else:
                index[place] = size
                size = _put(found, size, first, second, family, cube.counts[cell])
    return size
