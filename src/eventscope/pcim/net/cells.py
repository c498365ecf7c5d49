"""The states collapsed into cells, which the chosen features cannot tell apart.

A cell is its parent plus one feature's value, and comes after it. So the rates take one pass
down this tree of cells, and the derivatives one pass up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.pcim.net.ladders import Rungs

Vector = NDArray[np.float64]

CELL = np.dtype([("parent", np.uint32), ("level", np.uint32)])


class Cells(NamedTuple):
    """Cell 0 is the root, at level 0, whose term is the bias."""

    links: NDArray[np.void]
    exposures: NDArray[np.int64]  # of the cell's own states, not its children's
    homes: NDArray[np.uint32]  # by state: its cell
    terms: NDArray[np.uint32]  # by level: a place in the weights
    values: Vector  # by level


def one_cell(exposures: NDArray[np.int64]) -> Cells:
    return Cells(
        links=np.zeros(1, CELL),
        exposures=exposures.sum(keepdims=True),
        homes=np.zeros(len(exposures), np.uint32),
        terms=np.zeros(1, np.uint32),
        values=np.ones(1),
    )


def divided(
    cells: Cells, rungs: Rungs, ladder: int, term: int, exposures: NDArray[np.int64]
) -> Cells:
    """New cells that also tell the rungs of `ladder` apart. `exposures` are the states'."""
    first, last = rungs.firsts[ladder : ladder + 2]
    known = len(cells.links)
    room = known + min(rungs.sizes[first:last].sum(), known * (last - first))
    finer = Cells(
        links=np.empty(room, CELL),
        exposures=np.empty(room, np.int64),
        homes=cells.homes.copy(),
        terms=np.append(cells.terms, np.full(last - first, term, np.uint32)),
        values=np.append(cells.values, rungs.values[first:last]),
    )
    finer.links.view(np.uint64)[:known] = cells.links.view(np.uint64)  # Records copy slowly.
    finer.exposures[:known] = cells.exposures
    size = _divide(finer, rungs, ladder, exposures, np.zeros(known, np.uint32))
    return finer._replace(links=finer.links[:size], exposures=finer.exposures[:size])


def rates(cells: Cells, weights: Vector, scale: float) -> Vector:
    """By cell. Under wild weights some may be infinite or NaN."""
    with np.errstate(over="ignore"):
        factors = np.exp(weights[cells.terms] * cells.values)
        factors[0] *= scale
    found = np.empty(len(cells.links))
    _multiply_down(cells.links, factors, found)
    return found


def moments(cells: Cells, expected: Vector, terms: int) -> Vector:
    """The products of every two terms' values, summed with the cells' `expected` events."""
    lower = np.zeros((terms, terms))
    _moments(cells, expected.copy(), lower)
    return lower + np.tril(lower, -1).T


@kernel
def _divide(
    cells: Cells,
    rungs: Rungs,
    ladder: int,
    exposures: NDArray[np.int64],
    children: NDArray[np.uint32],
) -> int:
    size = len(children)
    for rung in range(rungs.firsts[ladder], rungs.firsts[ladder + 1]):
        first_child, level = size, len(cells.values) - (rungs.firsts[ladder + 1] - rung)
        for line in range(rungs.offsets[rung], rungs.offsets[rung + 1]):
            for row in range(rungs.runs[line, 0], rungs.runs[line, 1]):
                parent = cells.homes[row]
                if children[parent] < first_child:
                    children[parent] = size
                    link = cells.links[size]
                    link["parent"], link["level"] = parent, level
                    cells.exposures[size] = 0
                    size += 1
                cells.homes[row] = children[parent]
                cells.exposures[children[parent]] += exposures[row]
                cells.exposures[parent] -= exposures[row]
    return size


@kernel
def _multiply_down(links: NDArray[np.void], factors: Vector, found: Vector) -> None:
    found[0] = factors[0]
    for cell in range(1, len(links)):
        found[cell] = found[links[cell]["parent"]] * factors[links[cell]["level"]]


@kernel
def _moments(cells: Cells, expected: Vector, lower: Vector) -> None:
    links, terms, values = cells.links, cells.terms, cells.values
    for cell in range(len(links) - 1, 0, -1):
        parent, level = links[cell]["parent"], links[cell]["level"]
        expected[parent] += expected[cell]
        share, term = expected[cell] * values[level], terms[level]
        lower[term, 0] += share
        while level:
            lower[term, terms[level]] += share * values[level]
            parent, level = links[parent]["parent"], links[parent]["level"]
    lower[0, 0] = expected[0]
