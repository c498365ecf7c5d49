"""A table of rates by the last label and the time since it, scored by the same rules as our models.

Each cell leans on the rate of its bin of time, and that on the label's mean rate. The bins hold
equal shares of the events or grow geometrically. Their kind and number, and the weight of the
leaning, are those that do best on a quarter of the training events.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from eventscope.events.views import Sequences
from eventscope.pcim.growth import UNSEEN
from eventscope.pcim.shards import scored_rows

_BINS, _WEIGHTS = (4, 8, 16, 32, 64), (0.1, 0.3, 1, 3, 10)


class _Waits(NamedTuple):
    """The stretches between events: one before each event, and one after each sequence's last."""

    last: np.ndarray  # the label before it; one past the labels if there is none
    since: np.ndarray  # the ticks since that label, where the time watched begins and ends
    until: np.ndarray
    label: np.ndarray  # of the scored event that ends it, or -1
    age: np.ndarray  # of the last label at that event; events with one timestamp see the same


def per_event(train: Sequences, test: Sequences) -> float:
    labels, unit = len(train.label_names), train.clock.units(1)
    waits = _waits(train)
    held = np.arange(len(waits.last)) // 50 % 4 == 0
    parts = [_Waits(*(column[rows] for column in waits)) for rows in (~held, held)]

    def scored(fitted: _Waits, other: _Waits, bins: int, weight: float, even: bool) -> float:
        ages = fitted.age[(fitted.label >= 0) & (fitted.last < labels)]
        edges = np.unique(np.quantile(ages, np.arange(1, bins + 1) / bins, method="lower"))
        if not even:
            edges = np.geomspace(*np.quantile(ages, (0.0005, 1)), bins)
            edges = np.unique(edges // train.clock.resolution) * train.clock.resolution
        rates = _rates(*_tally(fitted, edges, labels, unit), weight)
        counts, exposures = _tally(other, edges, labels, unit)
        return float((counts * np.log(rates) - rates * exposures).sum() / counts.sum())

    best = max(product(_BINS, _WEIGHTS, (True, False)), key=lambda choice: scored(*parts, *choice))
    return scored(waits, _waits(test), *best)


def _waits(sequences: Sequences) -> _Waits:
    stops, none = sequences.offsets[1:], len(sequences.label_names)
    ticks = np.insert(sequences.ticks, stops, sequences.ends)
    labels = np.insert(sequences.labels, stops, none)
    starts = np.repeat(sequences.starts, np.diff(sequences.offsets) + 1)
    last = np.roll(labels, 1)
    before = np.where(last == none, np.minimum(starts, ticks), np.roll(ticks, 1))
    until = ticks - before
    seer = np.maximum.accumulate(np.where((until > 0) | (last == none), np.arange(len(last)), 0))
    scored = np.insert(scored_rows(sequences), stops, False)
    since = (starts - before).clip(0, until)
    return _Waits(last[seer], since, until, np.where(scored, labels, -1), until[seer])


def _tally(
    waits: _Waits, edges: np.ndarray, labels: int, unit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Counts by last label, bin and label; exposures by the first two."""
    counts, ended = np.zeros((labels + 1, len(edges) + 1, labels)), waits.label >= 0
    np.add.at(
        counts, (waits.last[ended], edges.searchsorted(waits.age[ended]), waits.label[ended]), 1
    )
    exposures = [
        np.bincount(waits.last, waits.until.clip(*ends) - waits.since.clip(*ends), labels + 1)
        for ends in zip([0, *edges], [*edges, None], strict=True)
    ]
    return counts, np.transpose(exposures)[..., None] * unit


def _rates(counts: np.ndarray, exposures: np.ndarray, weight: float) -> np.ndarray:
    def leaning(counts: np.ndarray, exposures: np.ndarray, guess: np.ndarray) -> np.ndarray:
        return (counts + weight) / (exposures + weight / guess)

    means = (counts.sum(axis=(0, 1)) + UNSEEN) / exposures.sum()
    return leaning(counts, exposures, leaning(counts.sum(axis=0), exposures.sum(axis=0), means))
