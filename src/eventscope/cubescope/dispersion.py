"""How far each attribute usually strays from a regime, and so what its evidence is worth.

The events of one user's session, or of one pod's life, are not independent draws: such an attribute
is overdispersed. As in quasi-likelihood, its log-probabilities get a weight,

    weight = the steadiest attribute's dispersion / its own,

where dispersion is its usual misfit plus what recent history usually saves on it. The second term
shows the turnover of values that are too rare for a misfit to be told from luck.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.events.saved import Record, Saved

MEMORY = 256  # windows, over which a regime's counts fade
LEAST_SUDDEN = 0.04  # the least tolerance, in bits an event; a smaller change must last
FOUND = 3.0  # times what is usual, that a second regime must save; later ones must save more

ByGroup = NDArray[np.float64]

_MISFIT, _SAVING = range(2)


class Saving(NamedTuple):
    """What recent history saved on a window, in weighted bits."""

    bits: float
    unusual: float  # less what steady turnover accounts for


class Dispersion:
    def __init__(self, groups: int) -> None:
        self.weights: ByGroup = np.ones(groups)  # The ticks' is always 1.
        self.savings: ByGroup = np.zeros(groups)  # the usual ones, in bits an event
        # By kind and group, in bits an event: a ring of the latest windows, and the same in order.
        self._figures = np.zeros((2, 2, groups, MEMORY), np.float32)
        self._windows = 0

    def add(self, misfits: ByGroup, savings: ByGroup, events: float) -> Saving:
        """Weigh a window's savings, and then count the window among the usual."""
        usual = (self.weights, self.savings)
        saving = Saving(*_add(self._figures, self._windows, misfits, savings, events, usual))
        self._windows += 1
        return saving

    def record(self) -> Record:
        return {"windows": self._windows, "figures": self._figures[0, :, :, : self._windows].copy()}

    def restore(self, saved: Saved) -> None:
        """Into one that has had no windows."""
        self._windows = saved.whole("windows")
        size = min(self._windows, MEMORY)
        figures = saved.array("figures", np.float32, (2, len(self.weights), size))
        saved.require(np.isfinite(figures).all(), "figures")
        self._figures[..., :size] = figures, np.sort(figures)
        if size:
            _settle(self._figures[1], size, self.weights, self.savings)


@kernel
def _add(
    figures: NDArray[np.float32],
    windows: int,
    misfits: ByGroup,
    savings: ByGroup,
    events: float,
    usual: tuple[ByGroup, ByGroup],
) -> tuple[float, float]:
    (weights, usual_savings), ring, ordered = usual, figures[0], figures[1]
    size, at, bits, excused = min(windows + 1, MEMORY), windows % MEMORY, 0.0, 0.0
    for group in range(len(weights)):
        saved = savings[group]
        bits += weights[group] * saved
        # Under steady turnover the saving grows as a regime ages, so a multiple is excused.
        excused += weights[group] * min(FOUND * usual_savings[group] * events, max(saved, 0.0))
        for kind in range(2):
            line, gap = ordered[kind, group, :size], 0 if windows >= size else size - 1
            for place in range(size if windows >= size else 0):  # np.searchsorted imports scipy.
                gap += line[place] < ring[kind, group, at]
            ring[kind, group, at] = (saved if kind == _SAVING else misfits[group]) / events
            _insert(line, min(gap, size - 1), ring[kind, group, at])
    _settle(ordered, size, weights, usual_savings)
    return bits, bits - excused


@step
def _insert(ordered: NDArray[np.float32], gap: int, figure: float) -> None:
    """Put `figure` in its place, and lose the one at `gap`."""
    while gap + 1 < len(ordered) and ordered[gap + 1] < figure:
        ordered[gap] = ordered[gap + 1]
        gap += 1
    while gap and ordered[gap - 1] > figure:
        ordered[gap] = ordered[gap - 1]
        gap -= 1
    ordered[gap] = figure


@kernel
def _settle(ordered: NDArray[np.float32], size: int, weights: ByGroup, savings: ByGroup) -> None:
    """The usual misfit is the upper quartile, as for a tolerance. The usual saving is the median,
    so that a real change has as long to prove itself as the calm before it lasted.
    """
    steadiest = np.inf
    for group in range(len(weights)):
        savings[group] = max(ordered[_SAVING, group, size // 2], 0.0)
    for group in range(1, len(weights)):
        misfit = max(ordered[_MISFIT, group, (3 * size - 2) // 4], 0.0)
        weights[group] = max(misfit + savings[group], LEAST_SUDDEN)
        steadiest = min(steadiest, weights[group])
    for group in range(1, len(weights)):
        weights[group] = steadiest / weights[group]
