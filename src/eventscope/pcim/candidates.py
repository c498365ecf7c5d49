"""The sets of tests that learning may use."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eventscope.errors import LimitError
from eventscope.events.views import Sequences
from eventscope.pcim.boundaries import choose_boundaries
from eventscope.pcim.model import CountTest
from eventscope.pcim.settings import Settings, Window

MAX_TESTS = 100_000
MAX_TABLE_BYTES = 4 << 30


class Candidates(NamedTuple):
    """A count test for each cause, threshold and window."""

    causes: list[str]
    thresholds: list[int]
    windows: list[Window]
    max_bytes: int  # what their state table may take

    @property
    def size(self) -> int:
        return len(self.causes) * len(self.thresholds) * len(self.windows)

    def tests(self) -> list[CountTest]:
        """In the order that breaks ties between equally good splits."""
        return [
            CountTest(cause, near, far, at_least)
            for cause in self.causes
            for at_least in self.thresholds
            for near, far in self.windows
        ]


class _Level(NamedTuple):
    boundaries: int
    thresholds: list[int]
    causes: int | None = None  # the most frequent labels only


_LEVELS = (
    _Level(12, [1, 4, 16]),
    _Level(8, [1, 4]),
    _Level(6, [1]),
    _Level(6, [1], causes=64),
    _Level(4, [1], causes=12),
)


def candidate_sets(sequences: Sequences, settings: Settings) -> Iterator[Candidates]:
    """The user's tests; or ours, ever fewer, until their state table is small enough."""
    labels = sequences.label_names
    windows, thresholds = settings.given_windows(sequences.clock), settings.given_thresholds()
    if windows is not None:
        given = Candidates(labels, thresholds or [1], windows, MAX_TABLE_BYTES)
        if given.size > MAX_TESTS:
            raise LimitError(
                f"Labels, windows and thresholds make {given.size:,} tests, and the limit is "
                f"{MAX_TESTS:,}. Give fewer --windows or --thresholds."
            )
        yield given
        return

    # Growing the trees reads the table about once for each label, so more labels get less room.
    budget = max((32 << 30) // max(len(labels), 32), 256 << 20, 200 * len(sequences.ticks))
    by_count = np.argsort(-np.bincount(sequences.labels, minlength=len(labels)), kind="stable")
    previous = None
    for level in _LEVELS:
        chosen = Candidates(
            causes=[labels[label] for label in np.sort(by_count[: level.causes])],
            thresholds=thresholds or level.thresholds,
            # Nested windows fit held-out events better than adjoining ones, and read better.
            windows=[(0.0, far) for far in choose_boundaries(sequences, level.boundaries)],
            max_bytes=MAX_TABLE_BYTES if level is _LEVELS[-1] else min(budget, MAX_TABLE_BYTES),
        )
        if chosen != previous and (chosen.size <= MAX_TESTS // 10 or level is _LEVELS[-1]):
            yield chosen
        previous = chosen
