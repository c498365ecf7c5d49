"""Which labels get a tree, and how the labels of some events map to a model's."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import LimitError
from eventscope.events.sharded import Sharded
from eventscope.events.views import Sequences
from eventscope.pcim.grouping import group_by

MAX_TREES = 1_000
MAX_LABELS = 100_000
POOL = "(other)"


def pool_rare_labels(sequences: Sharded) -> tuple[list[str], dict[str, list[str]]]:
    """The labels to model, at most MAX_TREES, and the pool of the rarest if there are more."""
    names = sequences.outline.label_names
    if len(names) <= MAX_TREES:
        return names, {}
    counts = sequences.label_counts
    if len(names) > MAX_LABELS or 2 * len(names) > len(sequences.rows):
        raise LimitError(
            f"The label has {len(names):,} values in {len(sequences.rows):,} events, so it is "
            "more like an id than a type. Name a column with fewer values in --label."
        )
    pool = POOL
    while pool in names:
        pool += "*"
    ranked = [names[label] for label in np.argsort(-counts, kind="stable")]
    return [*sorted(ranked[: MAX_TREES - 1]), pool], {pool: sorted(ranked[MAX_TREES - 1 :])}


def relabel(
    sequences: Sequences, labels: list[str], pools: dict[str, list[str]]
) -> tuple[Sequences, dict[str, int]]:
    """The events numbered as in `labels`, without those of unknown labels, which are counted."""
    if labels == sequences.label_names:
        return sequences, {}
    numbers = {label: number for number, label in enumerate(labels)}
    numbers |= {member: numbers[pool] for pool, members in pools.items() for member in members}
    renumbered = np.array([numbers.get(name, -1) for name in sequences.label_names], np.int32)
    known = renumbered[sequences.labels] >= 0
    lost = np.bincount(sequences.labels[~known], minlength=len(renumbered))
    kept_before = np.concatenate([[0], np.cumsum(known)])
    kept = replace(
        sequences,
        label_names=labels,
        ticks=sequences.ticks[known],
        labels=renumbered[sequences.labels[known]],
        sizes=sequences.sizes[known],
        offsets=kept_before[sequences.offsets],
        first_scored=kept_before[sequences.first_scored],
    )
    return kept, {sequences.label_names[label]: int(lost[label]) for label in np.flatnonzero(lost)}


def unknown_labels(
    sequences: Sharded, labels: list[str], pools: dict[str, list[str]]
) -> dict[str, int]:
    """What `relabel` leaves out."""
    known, names = set(labels).union(*pools.values()), sequences.outline.label_names
    if known.issuperset(names):
        return {}
    counts = zip(names, sequences.label_counts.tolist(), strict=True)
    return {name: count for name, count in counts if count and name not in known}


def rows_by_label(sequences: Sequences, chosen: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """For each label, its rows among the chosen ones, in order."""
    rows = np.flatnonzero(chosen)
    order, offsets = group_by(sequences.labels[rows], len(sequences.label_names))
    return np.split(rows[order], offsets[1:-1])
