"""One window as a sparse tensor: its distinct (tick, value, value, ...) cells, with counts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step

Table = NDArray[np.float64]  # a line for each value of a cube, and a column for each component

ONE_EACH = np.zeros(0, np.int64)  # the weights of rows that are single events


class Cube(NamedTuple):
    """Values are numbered within the window, group after group; group 0 holds the ticks.

    Values and cells are in an order that depends only on which events the window holds.
    """

    cells: NDArray[np.uint32]  # a line for each cell: its value in each group
    counts: NDArray[np.float64]  # events in each cell
    starts: NDArray[np.int64]  # group `g` owns the values `starts[g]:starts[g + 1]`
    rows: NDArray[np.int64]  # each value's row in the vocabulary; -1 for a new one


class Cubes(NamedTuple):
    """Those of a run of windows, end to end. An empty window has no values, not even ticks."""

    cells: NDArray[np.uint32]
    counts: NDArray[np.float64]
    starts: NDArray[np.int64]  # a line for each window
    rows: NDArray[np.int64]
    admitted: NDArray[np.int64]  # as `rows`, once the vocabulary has taken in the new values
    first_cells: NDArray[np.int64]  # of each window, and past the last
    first_values: NDArray[np.int64]

    def cube(self, window: int) -> Cube:
        cells = slice(self.first_cells[window], self.first_cells[window + 1])
        rows = self.rows[self.first_values[window] : self.first_values[window + 1]]
        return Cube(self.cells[cells], self.counts[cells], self.starts[window], rows)


cube_of = step(Cubes.cube)


class Rows(NamedTuple):
    """The rows of a run of windows."""

    codes: NDArray[np.uint32]  # a line for each attribute
    weights: NDArray[np.int64]
    bounds: NDArray[np.int64]  # window `w` owns the rows `bounds[w]:bounds[w + 1]`
    ticks: NDArray[np.int64]  # the same for the ticks, with a line for each window that has rows


class Values(NamedTuple):
    """Those of a run's cubes, in order."""

    codes: NDArray[np.int64]
    owners: NDArray[np.int64]  # `window * groups + group`
    rows: NDArray[np.int64]  # these two as `Cubes` has them
    admitted: NDArray[np.int64]


class _Room(NamedTuple):
    values: NDArray[np.uint32]  # by code: its value's number in the cube
    sizes: NDArray[np.uint32]  # by value: its rows
    places: NDArray[np.uint32]  # by value of one group: where its next row goes
    fields: NDArray[np.uint64]  # by group: its word, shift and mask in a key
    keys: NDArray[np.uint64]  # before and after a pass, by word and row; any weights come last


def count_cells(rows: Rows, values: Values, codes: int) -> tuple[Cubes, NDArray[np.float64]]:
    """The cubes, and each window's events. Every code is under `codes`."""
    windows, groups, size = len(rows.bounds) - 1, len(rows.codes) + 1, rows.bounds[-1]
    edges = values.owners.searchsorted(np.arange(windows * groups + 1))
    firsts, starts = edges[::groups].copy(), np.zeros((windows, groups + 1), np.int64)
    starts[:, 1:] = edges[1:].reshape(windows, groups) - firsts[:-1, None]
    cells, counts = np.empty((size, groups), np.uint32), np.empty(size)
    cubes = Cubes(
        cells, counts, starts, values.rows, values.admitted, np.zeros_like(firsts), firsts
    )
    widest = np.diff(starts).max(axis=0).tolist()
    fields = _lay_out(widest)
    words = int(fields[-1, 0]) + 1 + bool(len(rows.weights))
    keys, events = np.empty((2, words, np.diff(rows.bounds).max()), np.uint64), np.zeros(windows)
    numbers, sizes, places = (np.empty(n, np.uint32) for n in (codes, sum(widest), max(widest)))
    _count_cells(rows, values.codes, cubes, _Room(numbers, sizes, places, fields, keys), events)
    return cubes, events


def _lay_out(sizes: list[int]) -> NDArray[np.uint64]:
    """For groups with at most so many values."""
    fields, word, shift = [], 0, 0
    for size in sizes:
        width = size.bit_length()
        if shift + width > 64:
            word, shift = word + 1, 0
        fields.append((word, shift, (1 << width) - 1))
        shift += width
    return np.array(fields, np.uint64)


@kernel
def _count_cells(
    rows: Rows, codes: NDArray[np.int64], cubes: Cubes, room: _Room, events: NDArray[np.float64]
) -> None:
    """Identical events are merged by packing each into a key, and sorting those."""
    filled = 0
    for window in range(len(events)):
        first, last, size = rows.bounds[window], rows.bounds[window + 1], cubes.first_cells[window]
        if first < last:
            starts = cubes.starts[window]
            for value in range(starts[-1]):
                room.values[codes[cubes.first_values[window] + value]] = value
                room.sizes[value] = 0
            _pack(rows, rows.ticks[filled], starts, room)
            _sort(room, starts, last - first)
            keys = room.keys[1 - len(room.fields) % 2]
            size, events[window] = _unpack(keys, last - first, room.fields, starts, cubes, size)
            filled += 1
        cubes.first_cells[window + 1] = size


@step
def _pack(rows: Rows, ticks: NDArray[np.int64], starts: NDArray[np.int64], room: _Room) -> None:
    first, last, keys = ticks[0], ticks[-1], room.keys[0]
    weights = rows.weights[first:last]
    for word in range(1, len(keys)):
        for row in range(last - first):
            keys[word, row] = weights[row] if len(weights) and word == len(keys) - 1 else 0
    for tick in range(starts[1]):
        own = keys[0, ticks[tick] - first : ticks[tick + 1] - first]
        for row in range(len(own)):
            own[row] = tick
    for group in range(1, len(room.fields)):
        codes, own = rows.codes[group - 1, first:last], keys[room.fields[group, 0]]
        start, shift = np.uint64(starts[group]), room.fields[group, 1]
        for row in range(len(codes)):
            value = room.values[codes[row]]
            room.sizes[value] += 1
            own[row] |= (value - start) << shift


@step
def _sort(room: _Room, starts: NDArray[np.int64], size: int) -> None:
    """The keys are in order of tick, so a counting sort by each attribute does the rest."""
    before, after, places = room.keys[0], room.keys[1], room.places
    for group in range(1, len(room.fields)):
        digits = before[room.fields[group, 0]]
        shift, mask = room.fields[group, 1], room.fields[group, 2]
        for word in range(len(before)):
            source, target, taken = before[word], after[word], 0
            for value in range(starts[group + 1] - starts[group]):
                places[value] = taken
                taken += room.sizes[starts[group] + value]
            for row in range(size):
                digit = digits[row] >> shift & mask
                place = places[digit]
                target[place], places[digit] = source[row], place + 1
        before, after = after, before


@step
def _unpack(
    keys: NDArray[np.uint64],
    size: int,
    fields: NDArray[np.uint64],
    starts: NDArray[np.int64],
    cubes: Cubes,
    first: int,
) -> tuple[int, float]:
    """Turn sorted keys into cells, from `first` on. Returns where they end, and their events."""
    cells, counts = cubes.cells[first:], cubes.counts[first:]
    words, distinct, count, total = np.int64(fields[-1, 0]) + 1, 0, np.int64(0), 0.0
    for row in range(size):  # Whether a cell ends here cannot be predicted, so there is no branch.
        weight = np.int64(keys[words, row]) if words < len(keys) else 1
        count, total = count + weight, total + weight
        word, following = 0, min(row + 1, size - 1)
        while word + 1 < words and keys[word, row] == keys[word, following]:
            word += 1
        cells[distinct, 0], counts[distinct] = row, count
        goes_on = keys[word, row] == keys[word, following]
        distinct, count = distinct + 1 - goes_on, count * goes_on
    for group in range(len(fields) - 1, -1, -1):  # The ticks go last, as their place has the row.
        own, shift, mask = keys[fields[group, 0]], fields[group, 1], fields[group, 2]
        start = np.uint64(starts[group])
        for cell in range(distinct + 1):
            cells[cell, group] = start + (own[cells[cell, 0]] >> shift & mask)
    return first + distinct + 1, total
