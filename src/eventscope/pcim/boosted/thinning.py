"""A sample of the state table that serves one label nearly as well as the whole."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.boosted.holdout import Division, Portion, picked
from eventscope.pcim.boosted.rounds import Evidence, Vector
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
    """Keep the rows with events, and others by chance, with their exposure divided by that chance.

    The chance follows the events that a `guess` at the rates expects. In case the guess is poor,
    part of it follows the exposure, and part is the same for all.
    """
    seen = np.concatenate([*division.whole.seen[labels], *division.held.seen[labels]])
    exposures = division.fitted.exposures + division.held.exposures
    expected = guess * exposures
    chances = expected * (0.6 / (expected.sum() or 1)) + exposures * (0.2 / exposures.sum())
    chances += 0.2 / len(chances)
    chances *= max(ROWS_AN_EVENT * len(seen), FEWEST_ROWS)
    chances[seen] = 1
    # Systematic sampling: neighbouring rows are alike, so it errs less than independent draws.
    rows = np.flatnonzero(np.diff(np.floor(chances.clip(max=1).cumsum() + 0.5), prepend=0))
    rows = np.union1d(rows, seen)  # Rounding must not lose one of these.

    def evidence(portion: Portion) -> Evidence:
        own = rows.searchsorted(np.concatenate(portion.seen[labels]))
        return Evidence(portion.exposures[rows] / chances[rows].clip(max=1), own.astype(np.int32))

    columns = index_columns(picked(division.states, rows), tests)
    return Thinned(rows, columns, *map(evidence, (division.whole, division.fitted, division.held)))
