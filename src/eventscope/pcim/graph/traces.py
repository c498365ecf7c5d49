"""Each label's events, as the measurements of edges take them."""

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import FOREVER
from eventscope.events.views import Sequences
from eventscope.pcim.graph.lags import (
    Moments,
    all_moments,
    count_by_lag,
    on_neighbours,
    time_by_lag,
)
from eventscope.pcim.labels import rows_by_label
from eventscope.pcim.shards import scored_rows

_EVER = np.array([-FOREVER, FOREVER])


class Traces:
    def __init__(self, sequences: Sequences) -> None:
        self.sequences = sequences
        self.numbers = {name: number for number, name in enumerate(sequences.label_names)}
        self.everything = all_moments(sequences)
        everywhere = np.ones(len(sequences.ticks), bool)
        self.events = [self.everything.take(rows) for rows in rows_by_label(sequences, everywhere)]
        self.scored_rows = rows_by_label(sequences, scored_rows(sequences))
        self.spans = np.maximum(sequences.ends - sequences.starts, 1).astype(np.float64)
        self.links = sequences.links

    def source(self, label: int, linked: bool) -> Moments:
        """The label's events, where they came or else where a neighbour saw them."""
        return on_neighbours(self.events[label], self.links) if linked else self.events[label]

    def own_rates(self, at: Moments, events: Moments, less: int = 0) -> NDArray[np.float64]:
        """For each moment, the rate of these events over the whole of its sequence."""
        counts = np.maximum(count_by_lag(at, events, _EVER)[0] - less, 0)
        return np.asarray(counts / self.spans[at.owners], np.float64)

    def rates_after(
        self, causes: Moments, effect: int, near: int, far: int, repeats: bool
    ) -> tuple[float, float]:
        """An effect's rate at those lags after the causes, and its usual one in their sequences."""
        events = self.events[effect]
        time = time_by_lag(causes, np.array([near, far]), self.sequences)[0]
        count = count_by_lag(causes, events, np.array([-far - 1, -near - 1])).sum()
        usual = self.own_rates(causes, events, less=repeats) @ time
        return float(count / max(time.sum(), 1)), float(usual / max(time.sum(), 1))
