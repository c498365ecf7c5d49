"""What to forecast when nobody asked: a few labels that matter, and a horizon that suits them."""

from typing import NamedTuple

import numpy as np

from eventscope.events import Sequences
from eventscope.pcim.model import Model
from eventscope.pcim.shards import scored_rows, total_exposure
from eventscope.report.lengths import round_lengths
from eventscope.report.triggers import Trigger

MOST_TARGETS = 3
FEWEST_ARRIVALS = 25  # of a target, in the part of the period that tests the forecasts

_TESTED_PART = 4  # the last quarter
_MOST_CANDIDATES = 10
_MOST_ARRIVALS = 4  # in an average horizon; the present says little of what lies many events ahead
_HORIZONS_IN_PERIOD = 30, 3_000
# Shares of a sequence's horizons that hold the target. Past the second, the answer is always yes.
_WANTED_SHARE, _MOST_SHARE = 0.3, 0.6


class Questions(NamedTuple):
    targets: list[str]  # the best first, with some to spare
    horizon: float
    arrivals: float  # of any label, in a sequence's average horizon


def questions(model: Model, sequences: Sequences, triggers: list[Trigger]) -> Questions | None:
    """Labels that others bring on come first, and then the commonest."""
    if not (horizons := _horizons(sequences)):
        return None
    clock, scored = sequences.clock, scored_rows(sequences)
    owners = sequences.owners
    late = scored & (sequences.ticks > tested_from(sequences))
    counts = np.bincount(sequences.labels[late], minlength=len(sequences.label_names))
    common = {
        sequences.label_names[label]: label
        for label in np.argsort(-counts, kind="stable")
        if counts[label] >= FEWEST_ARRIVALS and sequences.label_names[label] in model.trees
    }

    def share(label: str, horizon: float) -> float:
        rows, ticks = scored & (sequences.labels == common[label]), clock.ticks(horizon)
        moves = (np.diff(owners[rows]) != 0) | (np.diff(sequences.ticks[rows] // ticks) != 0)
        return float((1 + moves.sum()) * (ticks / total_exposure(sequences)))

    brought_on = [one.edge.effect for one in triggers if one.pattern == "follows"]
    targets: list[str] = []
    for label in dict.fromkeys([*brought_on, *common]):
        if len(targets) < _MOST_CANDIDATES and label in common:
            targets += [label] if share(label, horizons[0]) <= _MOST_SHARE else []
    if not targets:
        return None
    rate = int(scored.sum()) / clock.units(total_exposure(sequences))
    suited = [
        horizon
        for horizon in horizons
        if rate * horizon <= _MOST_ARRIVALS
        and max(share(label, horizon) for label in targets[:MOST_TARGETS]) <= _WANTED_SHARE
    ]
    horizon = max(suited, default=horizons[0])
    targets = [label for label in targets if share(label, horizon) <= _MOST_SHARE]
    return Questions(targets, horizon, rate * horizon)


def tested_from(sequences: Sequences) -> int:
    start, end = int(sequences.starts.min()), int(sequences.ends.max())
    return end - (end - start) // _TESTED_PART


def _horizons(sequences: Sequences) -> list[float]:
    """Round durations, rising, of which the period holds enough to test on."""
    clock, period = sequences.clock, int(sequences.ends.max() - sequences.starts.min())
    longest, shortest = (period / count for count in _HORIZONS_IN_PERIOD)
    if sequences.starts.min() < sequences.starts.max():
        # Sequences that open, such as tickets, also finish. A horizon must not span a whole one.
        filled = np.flatnonzero(np.diff(sequences.offsets) > 1)
        lives = sequences.ticks[sequences.offsets[filled + 1] - 1] - sequences.starts[filled]
        longest = min(longest, max(float(np.median(lives)) / 2 if len(lives) else 0, 10 * shortest))
    if clock.seconds_per_unit is None:
        power = int(np.log10(clock.units(longest)))
        ladder = [float(f"{n}e{at}") for at in range(power - 4, power + 1) for n in (1, 2, 5)]
    else:
        ladder = round_lengths(clock.seconds_per_unit)
    return [h for h in ladder if max(shortest, clock.resolution) <= clock.ticks(h) <= longest]
