"""Recorded sequences as they stood at an earlier moment, and what then came."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import FOREVER
from eventscope.events.views import Sequences
from eventscope.forecast.present import Present

_PAST_ORIGINS = 200  # at most, that `ever-seen` takes its shares from
_FEWEST_PAST_ORIGINS = 4


class Cases(NamedTuple):
    """The sequences that can be judged from one origin."""

    sequences: NDArray[np.intp]
    seen: NDArray[np.bool_]  # The target had come by the origin.
    happened: NDArray[np.bool_]  # It came within the horizon.


class Hindsight:
    """A sequence is known from its first event or, if it is `listed`, from its span's start."""

    def __init__(self, sequences: Sequences, listed: NDArray[np.bool_]) -> None:
        self.sequences = sequences
        self._owners = np.repeat(np.arange(len(listed)), np.diff(sequences.offsets))
        firsts = np.maximum(self._firsts(slice(None)), sequences.starts)
        self._known_from = np.where(listed, sequences.starts, firsts)
        self._labels: dict[str, tuple[NDArray[np.int64], ...]] = {}

    def judged(self, origin: int, horizon: int) -> NDArray[np.intp]:
        """The sequences that were known at `origin`, and then watched for the whole horizon."""
        watched = self.sequences.ends >= origin + horizon
        return np.flatnonzero((self._known_from <= origin) & watched)

    def cases(self, target: str, origin: int, horizon: int) -> Cases:
        firsts, ticks, owners = self._arrivals(target)
        judged = self.judged(origin, horizon)
        within = slice(*np.searchsorted(ticks, [origin, origin + horizon], "right"))
        return Cases(judged, firsts[judged] <= origin, np.isin(judged, owners[within]))

    def present(self, origin: int, chosen: NDArray[np.intp]) -> Present:
        """The chosen sequences, in rising order, without any event after `origin`."""
        wanted = np.zeros(len(self._known_from), np.bool_)
        wanted[chosen] = True
        return Present(self.sequences.only(wanted, origin), origin)

    def past_shares(self, target: str, start: int, end: int, horizon: int) -> NDArray[np.float64]:
        """How often the target came within a horizon: where it was new, and where it was not.

        A period of only a few horizons is cut into shorter spans, whose shares are compounded.
        """
        span = max(min(horizon, (end - start) // _FEWEST_PAST_ORIGINS), 1)
        stride = max(span, (end - start) // _PAST_ORIGINS)
        hits, totals = np.zeros(2), np.zeros(2)
        for origin in range(end - span, start - 1, -stride):
            _, seen, happened = self.cases(target, origin, span)
            hits += np.bincount(seen, happened, minlength=2)
            totals += np.bincount(seen, minlength=2)
        # One made-up case keeps a share off 0 and 1, and stands in where a group had none.
        overall = (hits.sum() + 0.5) / (totals.sum() + 1)
        shares: NDArray[np.float64] = 1 - (1 - (hits + overall) / (totals + 1)) ** (horizon / span)
        return shares

    def _arrivals(self, label: str) -> tuple[NDArray[np.int64], ...]:
        """Each sequence's first tick with the label; then its ticks in order, and their owners."""
        if label not in self._labels:
            whole = self.sequences
            rows = np.flatnonzero(whole.labels == whole.label_names.index(label))
            rows = rows[np.argsort(whole.ticks[rows], kind="stable")]
            self._labels[label] = self._firsts(rows), whole.ticks[rows], self._owners[rows]
        return self._labels[label]

    def _firsts(self, rows: NDArray[np.intp] | slice) -> NDArray[np.int64]:
        firsts = np.full(len(self.sequences.starts), FOREVER, np.int64)
        np.minimum.at(firsts, self._owners[rows], self.sequences.ticks[rows])
        return firsts
