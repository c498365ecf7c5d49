"""A Hawkes process with one exponential kernel, scored by the same rules as our models.

Events with one timestamp do not excite each other, an event that opens a sequence is history, and
an event's rate is the mean over the step of the clock in which it came.
"""

from typing import NamedTuple

import numpy as np

from eventscope.events.views import Sequences
from eventscope.pcim.growth import UNSEEN
from eventscope.pcim.shards import scored_rows, total_exposure


class Design(NamedTuple):
    """A label's rate is its weights times a line: first 1, then the excitation by each cause."""

    lines: list[np.ndarray]  # by label, for each of its scored events
    integrals: np.ndarray  # of a line over the time watched

    def per_event(self, weights: np.ndarray) -> float:
        logs = np.concatenate([np.log(own @ w) for own, w in zip(self.lines, weights, strict=True)])
        return (logs.sum() - (weights @ self.integrals).sum()) / len(logs)


def design(sequences: Sequences, decay: float) -> Design:
    unit, labels = sequences.clock.units(1), sequences.labels
    count, step = len(sequences.label_names), decay * unit * sequences.clock.resolution
    lines, ticks = np.ones((len(labels), 1 + count)), sequences.ticks.tolist()
    for first, last in zip(sequences.offsets[:-1], sequences.offsets[1:], strict=True):
        seen, total = np.zeros(count), np.zeros(count)
        for row in range(first, last):
            if row > first and (gap := (ticks[row] - ticks[row - 1]) * unit * decay):
                seen = total * (np.exp(step - gap) * -np.expm1(-step) * decay / step)
                total *= np.exp(-gap)
            lines[row, 1:] = seen
            total[labels[row]] += 1
    sizes, scored = np.diff(sequences.offsets), scored_rows(sequences)
    early, late = (
        np.exp(-decay * unit * (np.repeat(edges, sizes) - sequences.ticks).clip(0))
        for edges in (sequences.starts, sequences.ends)
    )
    integrals = np.append(
        total_exposure(sequences) * unit, np.bincount(labels, early - late, count)
    )
    return Design([lines[scored & (labels == label)] for label in range(count)], integrals)


def fit_with_tick(sequences: Sequences, decay: float) -> np.ndarray:
    """By maximum likelihood: tick's ADM4 with next to no penalty. Time is in units of 1 / decay."""
    from tick.hawkes import HawkesADM4

    scale, count = sequences.clock.units(1) * decay, len(sequences.label_names)
    watched, events = np.flatnonzero(sequences.ends > sequences.starts), []
    for own in watched:
        rows = slice(sequences.offsets[own], sequences.offsets[own + 1])
        times = (sequences.ticks[rows] - sequences.starts[own]) * scale
        events.append([times[sequences.labels[rows] == label] for label in range(count)])
    learner = HawkesADM4(1.0, C=1e6, lasso_nuclear_ratio=1.0, max_iter=5, em_max_iter=20)
    learner.fit(
        events,
        (sequences.ends - sequences.starts)[watched] * scale,
        adjacency_start=np.full((count, count), 0.5 / count),
    )
    weights = np.column_stack([learner.baseline * decay, learner.adjacency.clip(0)])
    weights[:, 0] = weights[:, 0].clip(UNSEEN * decay / (total_exposure(sequences) * scale))
    return weights


def fit_exactly(train: Design, rounds: int = 40) -> np.ndarray:
    """By EM on the likelihood that is scored, with half an event shared among a label's weights."""
    weights, integrals = [], train.integrals + 0.5 * (np.arange(len(train.integrals)) > 0)
    for lines in train.lines:
        own = 1 / integrals
        for _ in range(rounds):
            own = (own * ((1 / (lines @ own)) @ lines) + UNSEEN / len(own)) / integrals
            own[0] = max(own[0], UNSEEN / integrals[0])
        weights.append(own)
    return np.array(weights)


def best_decay(sequences: Sequences) -> float:
    """Of those from the clock's step to the longest sequence, by training likelihood."""
    clock = sequences.clock
    longest = clock.units(int((sequences.ends - sequences.starts).max()))
    decays = 1 / np.geomspace(clock.units(clock.resolution), longest, 12)
    designs = (design(sequences, decay) for decay in decays)
    return decays[np.argmax([each.per_event(fit_exactly(each, 15)) for each in designs])]
