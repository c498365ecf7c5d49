"""The sets of tests that learning may use."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from eventscope.errors import LimitError, SettingsError
from eventscope.events.views import Sequences
from eventscope.pcim.boundaries import choose_boundaries, link_boundaries
from eventscope.pcim.context_tests import (
    ContextTest,
    ElapsedTest,
    LastTest,
    NeighbourTest,
    RegimeTest,
)
from eventscope.pcim.cues import covariate_tests
from eventscope.pcim.cycles import calendar_tests
from eventscope.pcim.model import CountTest, Test
from eventscope.pcim.settings import Settings, Window

MAX_TESTS = 100_000
MAX_TABLE_BYTES = 4 << 30
_LINK_WINDOWS = 6


class Candidates(NamedTuple):
    """A count test for each cause, threshold and window, and then any others."""

    causes: list[str]
    thresholds: list[int]
    windows: list[Window]
    max_bytes: int  # what their state table may take
    others: tuple[ContextTest, ...] = ()
    refinable: bool = False  # whether finer tests on elapsed time may be added
    is_leanest: bool = True  # whether there is no smaller set to fall back on

    @property
    def narrowest(self) -> float | None:
        """The prior's time, since a heavier prior would hide the fastest effects."""
        widths = [far - near for near, far in self.windows]
        return min((width for width in widths if width < math.inf), default=None)

    @property
    def size(self) -> int:
        return len(self.causes) * len(self.thresholds) * len(self.windows) + len(self.others)

    def tests(self) -> list[Test]:
        """In the order that breaks ties between equally good splits."""
        counts: list[Test] = [
            CountTest(cause, near, far, at_least)
            for cause in self.causes
            for at_least in self.thresholds
            for near, far in self.windows
        ]
        return [*counts, *self.others]


class _Level(NamedTuple):
    boundaries: int
    thresholds: list[int]
    causes: int | None = None  # the most frequent labels only
    optional: bool = True  # whether to offer tests that were not asked for
    kept: tuple[int, int | None] = (0, None)  # a slice of the boundaries


_LEVELS = (
    _Level(12, [1, 4, 16]),
    _Level(8, [1, 4]),
    _Level(6, [1]),
    # The longest windows tell nearly every history apart, and add the least.
    _Level(6, [1], kept=(0, -2)),
    _Level(6, [1], optional=False, kept=(0, -2)),
    _Level(6, [1], optional=False, kept=(1, 4)),
    _Level(6, [1], causes=64, optional=False),
    _Level(4, [1], causes=12, optional=False),
)


def candidate_sets(sequences: Sequences, events: int, settings: Settings) -> Iterator[Candidates]:
    """The user's tests; or ours, ever fewer, until their state table is small enough."""
    labels = sequences.label_names
    windows, thresholds = settings.given_windows(sequences.clock), settings.given_thresholds()
    offerer = functools.cache(lambda optional: _offerer(sequences, settings, optional))
    if windows is not None:
        given = offerer(False)(Candidates(labels, thresholds or [1], windows, MAX_TABLE_BYTES))
        if given.size > MAX_TESTS:
            raise LimitError(
                f"Labels, windows and thresholds make {given.size:,} tests, and the limit is "
                f"{MAX_TESTS:,}. Give fewer --windows or --thresholds."
            )
        yield given
        return

    # Each label's tests take a bit in every row, so many labels need more room.
    budget = max(1 << 30, len(labels) << 21, 200 * events)
    boundaries = functools.cache(lambda most: choose_boundaries(sequences, most))
    by_count = np.argsort(-np.bincount(sequences.labels, minlength=len(labels)), kind="stable")
    previous = None
    richer = [_LEVELS[0]._replace(thresholds=[1, 2, 4, 16])] if settings.kind == "boosted" else []
    for level in (*richer, *_LEVELS):
        fars = boundaries(level.boundaries)
        chosen = Candidates(
            causes=[labels[label] for label in np.sort(by_count[: level.causes])],
            thresholds=thresholds or level.thresholds,
            # Nested windows fit held-out events better than adjoining ones, and read better.
            windows=[(0.0, far) for far in fars[slice(*level.kept)] or fars],
            max_bytes=MAX_TABLE_BYTES if level is _LEVELS[-1] else min(budget, MAX_TABLE_BYTES),
            is_leanest=level is _LEVELS[-1],
        )
        chosen = offerer(level.optional)(chosen)
        if chosen != previous and (chosen.size <= MAX_TESTS // 10 or level is _LEVELS[-1]):
            yield chosen
        previous = chosen


def _offerer(
    sequences: Sequences, settings: Settings, optional: bool
) -> Callable[[Candidates], Candidates]:
    """Adds the other kinds of test: those asked for, or else those that the data allow."""
    lacking = {
        "calendar": sequences.clock.kind != "date" and "dates",
        "covariate": not sequences.covariates and "--covariates",
        "neighbour": not sequences.linked and "--links",
    }
    asked = settings.given_tests()
    for kind in asked or ():
        if lacking.get(kind):
            raise SettingsError(f"--tests {kind} needs {lacking[kind]}.")
    usual = ["count", "covariate", "neighbour"] + (["last", "calendar"] if optional else [])
    kinds = asked or [kind for kind in usual if not lacking.get(kind)]
    fixed: list[ContextTest] = [*covariate_tests(sequences)] if "covariate" in kinds else []
    if "calendar" in kinds:
        fixed += calendar_tests(sequences, asked=bool(asked))
    if "regime" in kinds and sequences.regimes:
        fixed += map(RegimeTest, sequences.regimes.names)
    across = "neighbour" in kinds and not settings.own_windows
    link_fars = link_boundaries(sequences, _LINK_WINDOWS) if across else []

    def offer(counts: Candidates) -> Candidates:
        fars, others = sorted({far for _, far in counts.windows}), list(fixed)
        if "last" in kinds and len(sequences.label_names) > 1:  # else the counts say it all
            others += [LastTest(cause, back) for back in (1, 2) for cause in counts.causes]
            others += [ElapsedTest(far, least) for least in (1, 2, 4) for far in fars]
        if "neighbour" in kinds:
            lags = link_fars or fars[::2]
            others += [NeighbourTest(cause, far) for cause in counts.causes for far in lags]
        thresholds = counts.thresholds if "count" in kinds else []
        refinable = "last" in kinds and not settings.own_windows
        return counts._replace(thresholds=thresholds, others=tuple(others), refinable=refinable)

    return offer
