"""A sample of the state table that serves one label nearly as well as the whole."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.boosted.holdout import Division
from eventscope.pcim.boosted.rounds import Evidence, Vector
from eventscope.pcim.folds import Portion, picked, thinned_rows
from eventscope.pcim.histograms import Columns, index_columns

ROWS_AN_EVENT = 16
FEWEST_ROWS = 30_000


class Thinned(NamedTuple):
    rows: NDArray[np.intp]  # of the whole table
    columns: Columns
    whole: Evidence  # as in Division
    fitted: Evidence
    held: Evidence


def thin(division: Division, tests: int, labels: slice, guess: Vector) -> Thinned:
    """A row that is kept by chance has its exposure divided by that chance."""
    seen = np.concatenate([*division.whole.seen[labels], *division.held.seen[labels]])
    exposures = division.fitted.exposures + division.held.exposures
    size = max(ROWS_AN_EVENT * len(seen), FEWEST_ROWS)
    rows, chances = thinned_rows(exposures, seen, guess, size)

    def evidence(portion: Portion) -> Evidence:
        own = rows.searchsorted(np.concatenate(portion.seen[labels]))
        return Evidence(portion.exposures[rows] / chances, own.astype(np.int32))

    columns = index_columns(picked(division.states, rows), tests)
    return Thinned(rows, columns, *map(evidence, (division.whole, division.fitted, division.held)))
