"""Cues: rows that are not a sequence's own events, but that its tests count.

A neighbour's event is one, and so is a covariate, which happens once before all else. They are
numbered after the labels, and are never scored.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import LimitError, SettingsError
from eventscope.events.views import Sequences
from eventscope.pcim.context_tests import CovariateTest, NeighbourTest
from eventscope.pcim.model import Test
from eventscope.text import quoted

MAX_CUES = 100_000_000
_MOST_VALUES, _QUANTILES = 32, 8

Cue = str | CovariateTest  # a neighbour's label, or a covariate's test


def cue_numbers(tests: Iterable[Test], labels: int) -> dict[Cue, int]:
    cues = dict.fromkeys(
        test.label if isinstance(test, NeighbourTest) else test
        for test in tests
        if isinstance(test, NeighbourTest | CovariateTest)
    )
    return {cue: labels + number for number, cue in enumerate(cues)}


def with_cues(
    sequences: Sequences, tests: Iterable[Test], links: list[tuple[str, str]] | None = None
) -> Sequences:
    """`links` serve where the sequences come with none of their own."""
    names = sequences.label_names
    cues = cue_numbers(tests, len(names))
    if not cues:
        return sequences
    owners = sequences.owners
    is_history = np.arange(len(owners)) < sequences.first_scored[owners]
    parts = [(owners, sequences.ticks, sequences.labels, sequences.sizes)]
    as_cue = np.array([cues.get(name, -1) for name in names], np.int32)
    if (as_cue >= 0).any():
        hearers, rows = _heard(replace(sequences, linked=sequences.linked or links or []))
        kept = (as_cue[sequences.labels[rows]] >= 0) & (
            sequences.ticks[rows] <= sequences.ends[hearers]
        )
        hearers, rows = hearers[kept], rows[kept]
        parts.append((hearers, sequences.ticks[rows], as_cue[sequences.labels[rows]], 0 * rows))
    before_all = min(sequences.starts.min(), sequences.ticks.min(initial=sequences.starts[0])) - 1
    for cue, number in cues.items():
        if isinstance(cue, CovariateTest):
            holders = np.flatnonzero(_holds(cue, sequences))
            ones = np.ones(len(holders), np.int32)
            parts.append((holders, np.full(len(holders), before_all), ones * number, 0 * holders))
    owners, ticks, labels, sizes = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((ticks, owners))
    offsets = np.searchsorted(owners[order], np.arange(len(sequences.starts) + 1))
    # History ends just after its last own event. Cues beyond that are told apart by their numbers.
    history_ends = np.flatnonzero(
        np.append(is_history, np.zeros(len(order) - len(is_history), bool))[order]
    )
    first_scored = offsets[:-1].copy()
    first_scored[owners[order[history_ends]]] = history_ends + 1
    return replace(
        sequences,
        ticks=ticks[order],
        labels=labels[order],
        sizes=sizes[order],
        offsets=offsets,
        first_scored=first_scored,
    )


def _heard(sequences: Sequences) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Every pair of a sequence and a row of one of its neighbours."""
    hearers, speakers = np.concatenate([sequences.links, sequences.links[:, ::-1]]).T
    counts = np.diff(sequences.offsets)[speakers]
    if counts.sum() > MAX_CUES:
        raise LimitError(
            f"--links would show the sequences {counts.sum():,} events of their neighbours, and "
            f"the limit is {MAX_CUES:,}. Give fewer links."
        )
    skips = sequences.offsets[speakers] - (np.cumsum(counts) - counts)
    return np.repeat(hearers, counts), np.repeat(skips, counts) + np.arange(counts.sum())


def _holds(test: CovariateTest, sequences: Sequences) -> NDArray[np.bool_]:
    if test.column not in sequences.covariates:
        if not len(sequences.ticks):  # Sequences that start from nothing have no covariates.
            return np.zeros(len(sequences.starts), np.bool_)
        raise SettingsError(
            f"The model asks about {quoted(test.column)}. Give events that have that column, "
            "and name it in --covariates."
        )
    values = _values(sequences, test.column)
    holds = values == test.equals if test.at_least is None else _amounts(values) >= test.at_least
    return holds.fill_null(False).to_numpy()


def _values(sequences: Sequences, column: str) -> pl.Series:
    known = sequences.covariates[column]
    return pl.Series("value", [known.get(name, "") for name in sequences.sequence_names], pl.String)


def _amounts(values: pl.Series) -> pl.Series:
    return values.cast(pl.Float64, strict=False).fill_nan(None)


def covariate_tests(sequences: Sequences) -> list[CovariateTest]:
    """Each of the commonest values, and for numbers some thresholds."""
    tests = []
    for column in sequences.covariates:
        values = _values(sequences, column)
        common = values.value_counts().sort("count", "value", descending=[True, False])
        tests += [
            CovariateTest(column, equals=value) for value in common["value"].head(_MOST_VALUES)
        ]
        amounts = _amounts(values).drop_nulls()
        if (
            len(amounts) == (values != "").sum()
            and amounts.is_finite().all()
            and amounts.n_unique() > 2
        ):
            cuts = np.quantile(amounts, np.arange(1, _QUANTILES) / _QUANTILES, method="higher")
            tests += [CovariateTest(column, at_least=cut) for cut in np.unique(cuts).tolist()]
    return tests
