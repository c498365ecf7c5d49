"""What `auto` learns in rehearsal: by how much to multiply each rate, so that the goal comes often.

The best multiplier is the count of a label in successful futures over its expected count there
(the cross-entropy method). Weights undo it, so a poor guide costs variance and never adds bias.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.forecast.goal import NO_LABEL, Goal

_STAGES, _LEVELS = 64, 16
_MOST_SLOTS, _MOST_CELLS = 128, 1 << 20
# The kinds of evidence: a label's events, their squares, and its expected events. Each is weighted
# by what the sample went on to win.
HITS, SQUARES, EXPECTED = range(3)
_DOUBT = 3.0  # the squared z-score at which half of an apparent effect is believed
_LEAST = 0.1  # multiplier: a rate that is too low makes rare, huge weights


class Guide(NamedTuple):
    """A context is how far the query has come, and how high its labels' rates are.

    Each context met in rehearsal gets a slot. Slot 0, all ones, serves the others.
    """

    slots: NDArray[np.int64]  # by context; the last is how many are taken
    multipliers: NDArray[np.float64]  # by slot, period and label
    evidence: NDArray[np.float64]  # by slot, kind, period and label
    run_hits: NDArray[np.float64]  # by slot and label: the hits of the current run


def new_guide(periods: int, labels: int) -> Guide:
    slots = min(max(_MOST_CELLS // (periods * labels), 4), _MOST_SLOTS)
    multipliers = np.empty((slots, periods, labels))  # Only the slots in use take memory.
    multipliers[0] = 1.0
    evidence = np.empty((slots, 3, periods, labels))
    return Guide(
        np.zeros(_STAGES * _LEVELS + 1, np.int64), multipliers, evidence, np.zeros((slots, labels))
    )


@step
def forget(guide: Guide) -> None:
    if guide.slots[-1]:
        for context in range(len(guide.slots)):
            guide.slots[context] = 0


@step
def slot_for(guide: Guide, goal: Goal, rates: NDArray[np.float64], claim: bool) -> int:
    if not (claim or guide.slots[-1]):
        return 0
    stage, level = 0, 0
    for chain in goal.chains:
        stage = (stage * 7 + chain["to_go"]) % _STAGES
        at = chain["at"]
        while goal.episodes[at]["label"] != NO_LABEL:
            # A float's exponent is its logarithm, near enough, and that of 0 stands apart.
            level += int(np.float64(rates[goal.episodes[at]["label"]]).view(np.int64) >> 52)
            at += 1
    context = stage * _LEVELS + level // 2 % _LEVELS
    if claim and not guide.slots[context] and guide.slots[-1] + 1 < len(guide.multipliers):
        guide.slots[context] = guide.slots[-1] = slot = guide.slots[-1] + 1
        for period in range(guide.multipliers.shape[1]):
            for label in range(guide.multipliers.shape[2]):
                guide.multipliers[slot, period, label] = 1.0
                guide.run_hits[slot, label] = 0.0
                for kind in range(3):
                    guide.evidence[slot, kind, period, label] = 0.0
    return int(guide.slots[context])


@step
def rescale(guide: Guide, factor: float) -> None:
    """Change the worth of the evidence so far, against that to come."""
    for slot in range(1, guide.slots[-1] + 1):
        for kind in range(3):
            cells = guide.evidence[slot, kind]
            for period in range(cells.shape[0]):
                for label in range(cells.shape[1]):
                    cells[period, label] *= factor * factor if kind == SQUARES else factor


@step
def update(guide: Guide, typical: float) -> None:
    """Set the multipliers from the evidence, in which one telling sample is worth `typical`."""
    _, periods, labels = guide.multipliers.shape
    for slot in range(1, guide.slots[-1] + 1):
        cells = guide.evidence[slot]
        for label in range(labels):
            hits = squares = expected = 0.0
            for period in range(periods):
                hits += cells[HITS, period, label]
                squares += cells[SQUARES, period, label]
                expected += cells[EXPECTED, period, label]
            overall = max(_believed(1.0, hits, squares, expected, typical), _LEAST)
            for period in range(periods):
                hits, squares = cells[HITS, period, label], cells[SQUARES, period, label]
                expected = cells[EXPECTED, period, label]
                own = _believed(overall, hits, squares, expected, typical)
                guide.multipliers[slot, period, label] = max(own, overall / 4)


@step
def _believed(prior: float, hits: float, squares: float, expected: float, typical: float) -> float:
    """`hits / expected`, pulled toward `prior` as far as chance could explain the difference."""
    foreseen = prior * expected
    if foreseen <= 0:
        return prior
    surprise = (hits - foreseen) ** 2 / (squares + max(foreseen - hits, 0.0) * typical + 1e-300)
    return prior + (hits / expected - prior) * surprise / (surprise + _DOUBT)


@step
def start_lesson(guide: Guide) -> None:
    for slot in range(guide.slots[-1] + 1):
        for label in range(guide.run_hits.shape[1]):
            guide.run_hits[slot, label] = 0.0


@step
def note_event(guide: Guide, slot: int, period: int, label: int, worth: float) -> None:
    # Events of one run stand or fall together, so it is their sum that is squared.
    guide.evidence[slot, SQUARES, period, label] += worth * (
        2 * guide.run_hits[slot, label] + worth
    )
    guide.evidence[slot, HITS, period, label] += worth
    guide.run_hits[slot, label] += worth
