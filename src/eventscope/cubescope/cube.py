"""One window as a sparse tensor: its distinct (tick, value, value, ...) cells, with counts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel

Table = NDArray[np.float64]  # a line for each value of a cube, and a column for each component


class Cube(NamedTuple):
    """Values are numbered within the window, group after group; group 0 holds the ticks.

    Values and cells are in an order that depends only on which events the window holds.
    """

    cells: NDArray[np.uint32]  # a line for each cell: its value in each group
    counts: NDArray[np.float64]  # events in each cell
    starts: NDArray[np.int64]  # group `g` owns the values `starts[g]:starts[g + 1]`
    rows: NDArray[np.int64]  # each value's row in the vocabulary; -1 for a new one


class Rows(NamedTuple):
    """A window's rows within a batch."""

    codes: NDArray[np.uint32]  # the whole batch's, a line for each attribute
    bounds: NDArray[np.int64]  # tick `t` owns the rows `bounds[t]:bounds[t + 1]`
    values: NDArray[np.int64]  # by code: its value's number in the cube


def count_cells(
    window: Rows,
    weights: NDArray[np.int64] | None,
    starts: NDArray[np.int64],
    rows: NDArray[np.int64],
) -> Cube:
    """Merge identical events, by packing each into integers and sorting those."""
    first, last = int(window.bounds[0]), int(window.bounds[-1])
    fields = np.empty((len(starts) - 1, 3), np.int64)
    keys = np.zeros((_lay_out(starts, fields), last - first), np.int64)
    _pack(window, starts, fields, keys)
    counts: NDArray[np.float64]
    if weights is None and len(keys) == 1:
        # Sorting is several times as fast as finding the order, and twice that on narrow keys.
        keys[:] = np.sort(keys.astype(np.uint32 if keys.max() < 2**32 else np.int64))
        counts = np.ones(last - first)
    else:
        order = np.lexsort(keys)
        keys = keys.take(order, axis=1)
        counts = (
            np.ones(len(order)) if weights is None else weights[first:last][order].astype(float)
        )
    cells = np.empty((last - first, len(fields)), np.uint32)
    size = _unpack(keys, fields, Cube(cells, counts, starts, rows))
    return Cube(cells[:size], counts[:size], starts, rows)


@kernel
def _lay_out(starts: NDArray[np.int64], fields: NDArray[np.int64]) -> int:
    """Give each group a (word, shift, mask) within the keys. Returns the number of words."""
    word = shift = 0
    for group in range(len(fields)):
        width = 0
        while 1 << width < starts[group + 1] - starts[group]:
            width += 1
        if shift + width > 63:
            word, shift = word + 1, 0
        fields[group, 0], fields[group, 1], fields[group, 2] = word, shift, (1 << width) - 1
        shift += width
    return word + 1


@kernel
def _pack(
    window: Rows, starts: NDArray[np.int64], fields: NDArray[np.int64], keys: NDArray[np.int64]
) -> None:
    first, last = window.bounds[0], window.bounds[-1]
    for tick in range(len(window.bounds) - 1):
        for row in range(window.bounds[tick], window.bounds[tick + 1]):
            keys[0, row - first] = tick
    for group in range(1, len(fields)):
        codes, words = window.codes[group - 1, first:last], keys[fields[group, 0]]
        start, shift = starts[group], fields[group, 1]
        for row in range(len(codes)):
            words[row] |= (window.values[codes[row]] - start) << shift


@kernel
def _unpack(keys: NDArray[np.int64], fields: NDArray[np.int64], cube: Cube) -> int:
    """Turn sorted keys into cells, adding up `cube.counts` in place. Returns how many."""
    size = 0
    for row in range(keys.shape[1]):
        repeated = row > 0
        for word in range(len(keys)):
            repeated &= keys[word, row] == keys[word, row - 1]
        if repeated:
            cube.counts[size - 1] += cube.counts[row]
            continue
        cube.counts[size] = cube.counts[row]
        for group in range(len(fields)):
            field = keys[fields[group, 0], row] >> fields[group, 1] & fields[group, 2]
            cube.cells[size, group] = cube.starts[group] + field
        size += 1
    return size
