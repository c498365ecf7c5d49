"""A sample of the state table that serves one label nearly as well as the whole."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.bits import Words
from eventscope.pcim.boosted.holdout import Division
from eventscope.pcim.boosted.rounds import Evidence
from eventscope.pcim.boosted.shapes import Banks, deal
from eventscope.pcim.folds import Portion
from eventscope.pcim.histograms import Columns
from eventscope.pcim.holding import transposed
from eventscope.pcim.states import picked
from eventscope.pcim.thinning import thinned_rows

_ROWS_AN_EVENT, _FEWEST_ROWS = 12, 8_000
# Where events are many, the noise that thinning adds to them matters less.
_ROWS_A_LATE_EVENT, _EARLY_EVENTS = 2, 20_000


class Thinned(NamedTuple):
    holds: Words  # by test: the set of these rows in which it holds
    banks: Banks
    whole: Evidence  # as in Division
    fitted: Evidence
    held: Evidence


def thin(
    division: Division, columns: Columns, labels: slice, guide: NDArray[np.void], every: int = 1
) -> Thinned:
    """A row that is kept by chance has its exposure divided by that chance.

    With one event in `every` so many, it is divided by that too.
    """
    portions = division.whole, division.fitted, division.held
    whole, fitted, held = (np.concatenate(each.seen[labels])[::every] for each in portions)
    events = len(fitted) + len(held)
    early = min(events, _EARLY_EVENTS)
    size = _FEWEST_ROWS + _ROWS_AN_EVENT * early + _ROWS_A_LATE_EVENT * (events - early)
    seen = np.concatenate([whole, fitted, held])
    rows, chances = thinned_rows(columns, division.exposures, seen, guide, size)

    def evidence(portion: Portion, seen: NDArray[np.int32]) -> Evidence:
        exposures = portion.exposures[rows] / (chances * every)
        return Evidence(exposures, rows.searchsorted(np.sort(seen)).astype(np.uint32))

    holds = transposed(picked(division.states, rows), columns.holds.tests)[0].whole()
    return Thinned(holds, deal(holds), *map(evidence, portions, (whole, fitted, held)))
