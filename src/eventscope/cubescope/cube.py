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
    places: NDArray[np.uint32]  # by value: where its next row goes
    events: NDArray[np.uint32]  # as a cube's cells, with a line for each row
    orders: NDArray[np.uint32]  # of the rows, before and after a pass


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
    longest, events = np.diff(rows.bounds).max(), np.zeros(windows)
    shapes = (codes, starts.max(), (longest, groups), (2, longest))
    room = _Room(*(np.empty(shape, np.uint32) for shape in shapes))
    _count_cells(rows, values.codes, cubes, room, events)
    return cubes, events


@kernel
def _count_cells(
    rows: Rows, codes: NDArray[np.int64], cubes: Cubes, room: _Room, events: NDArray[np.float64]
) -> None:
    """Rows come in order of tick. A counting sort by each attribute makes equal ones neighbours."""
    filled = size = 0
    places, groups = room.places, cubes.cells.shape[1]
    for window in range(len(events)):
        first, last = rows.bounds[window], rows.bounds[window + 1]
        if first < last:
            starts, ticks = cubes.starts[window], rows.ticks[filled]
            filled += 1
            for value in range(starts[groups]):
                room.values[codes[cubes.first_values[window] + value]] = value
                places[value] = 0
            for tick in range(starts[1]):
                for row in range(ticks[tick] - first, ticks[tick + 1] - first):
                    room.events[row, 0], room.orders[0, row] = tick, row
            for group in range(1, groups):
                own = rows.codes[group - 1, first:last]
                for row in range(len(own)):
                    found = room.events[row, group] = room.values[own[row]]
                    places[found] += 1
                taken = 0
                for value in range(starts[group], starts[group + 1]):
                    places[value], taken = taken, taken + places[value]
                before, after = room.orders[1 - group % 2], room.orders[group % 2]
                for at in range(len(own)):
                    moved = before[at]
                    found = room.events[moved, group]
                    after[places[found]] = moved
                    places[found] += 1
            order, weights = room.orders[1 - groups % 2], rows.weights[first:last]
            previous, count, total = order[0], 0.0, 0.0
            for at in range(last - first):
                moved, differs = order[at], at == 0
                for group in range(groups):
                    found = cubes.cells[size, group] = room.events[moved, group]
                    differs |= found != room.events[previous, group]
                weight = weights[moved] if len(weights) else 1
                size += differs  # A branch here could not be predicted.
                count = cubes.counts[size - 1] = count * (not differs) + weight
                previous, total = moved, total + weight
            events[window] = total
        cubes.first_cells[window + 1] = size
