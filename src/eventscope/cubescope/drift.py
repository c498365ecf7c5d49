"""Slow and small changes, which no single window can pay for."""

from collections import deque
from typing import NamedTuple

import numpy as np

from eventscope.cubescope.coding import saving
from eventscope.cubescope.cube import Table
from eventscope.cubescope.factors import Factors
from eventscope.cubescope.regime import Fit, Regime, Window
from eventscope.cubescope.vocabulary import Eviction

_ALLOWANCE = 0.5  # of the regime's tolerance: the saving that is no evidence either way
_PROOF = 4.0  # the fewest windows in which a slow change can prove itself
_KEPT = 8  # windows of a run, on which known regimes are tried


class _Step(NamedTuple):
    window: Window
    bits: float  # under the regime
    saved: float


class Drift:
    """Races the last few windows against a regime, at predicting each next one.

    The evidence is a CUSUM of the bits saved. No window counts for more than one, so that a burst
    proves nothing. A run is the stretch since the evidence was last zero.
    """

    def __init__(self, regime: Regime, memory: int) -> None:
        self.recent: Factors = regime.factors.emptied()
        self._regime = regime
        self._memory = memory
        self._tolerance = regime.tolerance  # held still during a run, which would inflate it
        self._steps: deque[_Step] = deque(maxlen=_KEPT)
        self._evidence = 0.0
        self.start = 0  # the run's first window
        self.saved = 0.0  # bits, over the run

    @property
    def proven(self) -> bool:
        return self._evidence >= _PROOF

    def race(self, window: Window, fit: Fit) -> None:
        prior = self.recent.prior(window.cube, window.backoff)
        saved = saving(fit.coding.counts, fit.prior.means, prior.means)
        self.recent.tune(window.cube, prior, fit.coding.counts)
        if not self._evidence:
            self.start, self._tolerance = window.number, self._regime.tolerance
        gain = min(max(saved / (_ALLOWANCE * self._tolerance(window.events)) - 1, -1), 1)
        if self._evidence + gain <= 0:
            self.give_up()
            return
        self._evidence = min(self._evidence + gain, _PROOF)
        self.saved += saved
        self._steps.append(_Step(window, fit.coding.bits, saved))

    def give_up(self) -> None:
        self._evidence = self.saved = 0.0
        self._steps.clear()

    def share_offered(self, regime: Regime) -> float:
        """What `regime` would have saved on the run, as a share of what recent history did."""
        offer = sum(step.bits - regime.fit(step.window).coding.bits for step in self._steps)
        return offer / max(sum(step.saved for step in self._steps), 1.0)

    def absorb(self, window: Window, counts: Table, weight: float, rows: int) -> None:
        self.recent.absorb(window.cube, counts, weight, self._memory, rows)

    def pool(self, eviction: Eviction, current: Window) -> None:
        self.recent.pool(eviction)
        for step in self._steps:
            if step.window is not current:
                rows = step.window.cube.rows
                rows[np.isin(rows, eviction.rows)] = -1
