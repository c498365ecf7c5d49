"""How many scored arrivals of each size every label has."""

from collections import Counter

import numpy as np

from eventscope.events.sharded import Sharded
from eventscope.events.views import Sequences
from eventscope.pcim.shards import scored_rows


def tally_sizes(sequences: Sharded, labels: int) -> list[dict[int, int]]:
    """By label: each size that occurs, from the smallest, and how often."""
    found: Counter[tuple[int, int]] = Counter()
    for part in sequences.map(_tally):
        found.update(part)
    tallies: list[dict[int, int]] = [{} for _ in range(labels)]
    for (label, size), count in sorted(found.items()):
        tallies[label][size] = count
    return tallies


def _tally(sequences: Sequences) -> Counter[tuple[int, int]]:
    scored, single = scored_rows(sequences), sequences.sizes == 1
    batches = (column[scored & ~single].tolist() for column in (sequences.labels, sequences.sizes))
    found = Counter(zip(*batches, strict=True))
    singles = np.bincount(sequences.labels[scored & single]).tolist()
    found.update({(label, 1): count for label, count in enumerate(singles) if count})
    return found
