"""Goodness of fit. Under the true model, a label's integrated rate between its events is Exp(1)."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.events.views import Sequences
from eventscope.pcim.labels import rows_by_label
from eventscope.pcim.shards import total_exposure

FALSE_FAILURES = 0.01  # the chance that the true model fails, over all labels together
_QUANTILES, _LISTED = 20, 10


class Trace(NamedTuple):
    """What a model expected. Sequences are joined end to end, so that no last gap is lost."""

    rates: NDArray[np.float64]  # by row: its label's rate then, or NaN if it is not scored
    integrals: NDArray[np.float64]  # by row: that rate's integral up to then
    expected: NDArray[np.float64]  # by sequence: the integral of all rates


@dataclass(frozen=True)
class LabelFit:
    label: str
    events: int
    statistic: float  # Kolmogorov and Smirnov's
    p_value: float
    quantiles: list[tuple[float, float]]  # a Q-Q plot: each quantile of Exp(1), and of the gaps


@dataclass(frozen=True)
class OddSequence:
    sequence: str
    events: int
    expected: float


@dataclass(frozen=True)
class OddEvent:
    sequence: str
    time: datetime | float
    label: str
    rate: float
    lift: float  # over the label's mean rate


@dataclass(frozen=True)
class Fit:
    passes: bool
    labels: list[LabelFit]  # the worst first
    surprising_sequences: list[OddSequence]
    surprising_events: list[OddEvent]


def goodness_of_fit(sequences: Sequences, trace: Trace, seed: int) -> Fit:
    scored, random = ~np.isnan(trace.rates), np.random.default_rng(seed)
    # An event on a coarse clock came at some time within its step.
    slack = trace.rates * sequences.clock.units(sequences.clock.resolution)
    positions = trace.integrals - slack * random.random(len(slack))
    labels = [
        _label_fit(label, positions[rows])
        for label, rows in zip(sequences.label_names, rows_by_label(sequences, scored), strict=True)
        if len(rows)
    ]
    labels.sort(key=lambda fit: (fit.p_value, -fit.statistic))
    possible = not (trace.rates == 0).any()
    passes = possible and all(fit.p_value * len(labels) >= FALSE_FAILURES for fit in labels)
    rows = np.flatnonzero(scored)
    owners = np.searchsorted(sequences.offsets, rows, side="right") - 1
    return Fit(
        passes,
        labels,
        _odd_sequences(sequences, trace, owners),
        _odd_events(sequences, trace, rows, owners),
    )


def _label_fit(label: str, positions: NDArray[np.float64]) -> LabelFit:
    from scipy.special import kolmogorov  # Plain scoring need not wait for scipy.

    gaps = np.sort(np.diff(np.sort(positions.clip(0)), prepend=0))
    count, shares = len(gaps), -np.expm1(-gaps)
    below = np.arange(count) / count
    statistic = float(max((shares - below).max(), (below + 1 / count - shares).max()))
    # Stephens' correction makes the limiting distribution serve for few events too.
    p_value = float(kolmogorov(statistic * (count**0.5 + 0.12 + 0.11 / count**0.5)))
    levels = (np.arange(min(count, _QUANTILES)) + 0.5) / min(count, _QUANTILES)
    points = zip((-np.log1p(-levels)).tolist(), np.quantile(gaps, levels).tolist(), strict=True)
    return LabelFit(label, count, statistic, p_value, list(points))


def _odd_sequences(
    sequences: Sequences, trace: Trace, owners: NDArray[np.intp]
) -> list[OddSequence]:
    """By the Poisson deviance of the number of events, too many or too few."""
    events = np.bincount(owners, minlength=len(trace.expected))
    ratios = np.maximum(events, 1) / np.maximum(trace.expected, 1e-300)
    deviances = events * np.log(ratios) - events + trace.expected
    return [
        OddSequence(sequences.sequence_names[at], int(events[at]), float(trace.expected[at]))
        for at in np.argsort(-deviances, kind="stable")[:_LISTED].tolist()
    ]


def _odd_events(
    sequences: Sequences, trace: Trace, rows: NDArray[np.intp], owners: NDArray[np.intp]
) -> list[OddEvent]:
    """Those that came while their label's rate was furthest below its mean."""
    clock, labels = sequences.clock, sequences.labels[rows]
    lifts = trace.rates[rows] * clock.units(total_exposure(sequences)) / np.bincount(labels)[labels]
    return [
        OddEvent(
            sequence=sequences.sequence_names[int(owners[at])],
            time=clock.moment(int(sequences.ticks[rows[at]])),
            label=sequences.label_names[labels[at]],
            rate=float(trace.rates[rows[at]]),
            lift=float(lifts[at]),
        )
        for at in np.argsort(lifts, kind="stable")[:_LISTED]
        if lifts[at] < 0.5
    ]
