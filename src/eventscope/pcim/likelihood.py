"""The exact likelihood of events under a model."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.events.views import Sequences
from eventscope.pcim.forest import OFF_PATH, Forest, Walk, compile_model, copy_walk, reroute
from eventscope.pcim.labels import relabel
from eventscope.pcim.model import Model
from eventscope.pcim.shards import Shard, cut_shard, shard_bounds
from eventscope.pcim.tracker import Tracker, advance, new_tracker, next_change, restart, take_event
from eventscope.progress import Progress
from eventscope.workers import Executor


class LabelScore(NamedTuple):
    label: str
    events: int
    expected: float
    log_likelihood: float


@dataclass(frozen=True)
class Score:
    """How well a model explains some events. Likelihoods are in nats."""

    labels: list[LabelScore]
    sequences: int
    unknown_labels: dict[str, int]  # events that were left out, as the model has no such label
    impossible_events: int  # those that came while their rate was 0

    @property
    def log_likelihood(self) -> float:
        return math.fsum(label.log_likelihood for label in self.labels)

    @property
    def events(self) -> int:
        return sum(label.events for label in self.labels)

    @property
    def per_event(self) -> float:
        return self.log_likelihood / self.events if self.events else math.nan

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity, so the likelihood of impossible events is null."""
        return {
            "log_likelihood": _finite(self.log_likelihood),
            "events": self.events,
            "per_event": _finite(self.per_event),
            "sequences": self.sequences,
            "unknown_labels": self.unknown_labels,
            "impossible_events": self.impossible_events,
            "labels": [
                label._asdict() | {"log_likelihood": _finite(label.log_likelihood)}
                for label in self.labels
            ],
        }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


class _Totals(NamedTuple):
    counts: NDArray[np.int64]  # by node
    exposures: NDArray[np.float64]  # by node, in ticks
    since: NDArray[np.int64]  # by label: when it came to its leaf


def score(model: Model, sequences: Sequences, executor: Executor, progress: Progress) -> Score:
    sequences, unknown = relabel(sequences, list(model.trees), model.pools)
    basis, forest, blank = compile_model(model, sequences.clock)
    nodes, labels = len(forest.rates), len(model.trees)

    def total(bounds: slice) -> _Totals:
        shard = cut_shard(sequences, bounds)
        totals = _Totals(np.zeros(nodes, np.int64), np.zeros(nodes), np.zeros(labels, np.int64))
        tracker = new_tracker(basis, shard.ticks, shard.labels)
        walk = Walk(blank.next_nodes.copy(), blank.leaves.copy())
        _total_by_leaf(shard, tracker, forest, blank, walk, totals)
        return totals

    shards = shard_bounds(sequences)
    counts, exposures = np.zeros(nodes, np.int64), np.zeros(nodes)
    for done, part in enumerate(executor.map(total, shards), 1):
        counts += part.counts
        exposures += part.exposures
        progress("Scoring", done, len(shards))

    exposures *= sequences.clock.units(1)
    by_label = [
        np.bincount(forest.owners, weights, labels).tolist()
        for weights in (
            counts,
            forest.rates * exposures,
            log_likelihoods(forest.rates, counts, exposures),
        )
    ]
    return Score(
        labels=[
            LabelScore(label, int(count), expected, fit)
            for label, count, expected, fit in zip(model.trees, *by_label, strict=True)
        ],
        sequences=len(sequences.starts),
        unknown_labels=unknown,
        impossible_events=int(counts[forest.rates == 0].sum()),
    )


def log_likelihoods(
    rates: NDArray[np.float64], counts: NDArray[np.int64], exposures: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each leaf's `count log(rate) - rate exposure`."""
    with np.errstate(divide="ignore"):
        return counts * np.log(np.where(counts > 0, rates, 1.0)) - rates * exposures


@kernel
def _total_by_leaf(
    shard: Shard, tracker: Tracker, forest: Forest, blank: Walk, walk: Walk, totals: _Totals
) -> None:
    for sequence in range(len(shard.starts)):
        start, end = shard.starts[sequence], shard.ends[sequence]
        last_row = shard.offsets[sequence + 1]
        restart(tracker, shard.offsets[sequence])
        copy_walk(blank, walk)
        for label in range(len(walk.leaves)):
            totals.since[label] = start
        for row in range(shard.offsets[sequence], last_row + 1):
            until = shard.ticks[row] if row < last_row else end
            while next_change(tracker) < until:
                now = max(next_change(tracker), start)
                for test in tracker.flipped[: advance(tracker)]:
                    for asker in range(forest.asker_offsets[test], forest.asker_offsets[test + 1]):
                        node = forest.askers[asker]
                        if walk.next_nodes[node] != OFF_PATH:
                            _leave_leaf(totals, walk, forest.owners[node], now)
                            reroute(forest, walk, tracker.flags, node)
            if row < last_row:
                totals.counts[walk.leaves[shard.labels[row]]] += row >= shard.first_scored[sequence]
                take_event(tracker)
        for label in range(len(walk.leaves)):
            _leave_leaf(totals, walk, label, end)


@step
def _leave_leaf(totals: _Totals, walk: Walk, label: int, now: int) -> None:
    totals.exposures[walk.leaves[label]] += now - totals.since[label]
    totals.since[label] = now
