"""Each label's events, as the measurements of edges take them."""

import math
from typing import NamedTuple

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

EVER = np.array([-FOREVER, FOREVER])


class Tally(NamedTuple):
    seen: int
    expected: float
    ticks: float


def surprise(seen: float, expected: float) -> float:
    """The nats by which a count fits its own Poisson mean better than the expected one."""
    return expected - seen + (seen * math.log(seen / max(expected, 1e-12)) if seen else 0)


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
        counts = np.maximum(count_by_lag(at, events, EVER)[0] - less, 0)
        return np.asarray(counts / self.spans[at.owners], np.float64)

    def tally(self, causes: Moments, effect: int, near: int, far: int, repeats: bool) -> Tally:
        """An effect's events at those lags after the causes, against its sequences' own rates."""
        events = self.events[effect]
        time = time_by_lag(causes, np.array([near, far]), self.sequences)[0]
        seen = count_by_lag(causes, events, np.array([-far - 1, -near - 1])).sum()
        expected = self.own_rates(causes, events, less=repeats) @ time
        return Tally(int(seen), float(expected), float(time.sum()))
