"""Slow and small changes, which no single window can pay for."""

from collections import deque
from typing import NamedTuple

import numpy as np

from eventscope.cubescope.coding import Misfit, savings
from eventscope.cubescope.cube import Cube, Table
from eventscope.cubescope.dispersion import MEMORY
from eventscope.cubescope.factors import Factors
from eventscope.cubescope.regime import Fit, Regime, Tolerance, Window
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.vocabulary import Eviction, Vocabulary
from eventscope.events.saved import Record, Saved

_ALLOWANCE = 0.3  # of the regime's tolerance: the saving that is no evidence either way
_KEPT = 8  # windows of a run, on which known regimes are tried


class _Step(NamedTuple):
    window: Window
    bits: float  # under the regime; this and the next two are weighted
    saved: float
    luck: float


class Drift:
    """Races the last few windows against a regime, at predicting each next one.

    The evidence is a CUSUM of the bits saved, beyond what is usual: where values turn over, recent
    history always wins. No window counts for more than one, so that a burst proves nothing. A run
    is the stretch since the evidence was last zero.
    """

    def __init__(self, regime: Regime, memory: int) -> None:
        self.recent: Factors = regime.factors.emptied()
        self._regime = regime
        self._memory = memory
        self._tolerance = regime.tolerance  # held still during a run, which would inflate it
        self._steps: deque[_Step] = deque(maxlen=_KEPT)
        self._evidence = 0.0
        self._rates: deque[tuple[int, float]] = deque(maxlen=MEMORY)  # bits saved for each event
        self._saved = 0.0  # bits, over the run

    @property
    def length(self) -> int:
        """The windows of the run that are still kept."""
        return len(self._steps)

    @property
    def start(self) -> int:
        """Where the change began. A run may open with windows that were merely lucky."""
        numbers, rates = zip(*reversed(self._rates), strict=True)
        level = _ALLOWANCE * np.mean(rates[:_KEPT])
        return int(numbers[np.argmax(np.cumsum(np.array(rates) - level))])

    def is_proven(self, toll: float) -> bool:
        """Whether the run has lasted `toll` windows, and saved enough to pay for new matrices."""
        if self._evidence <= toll:
            return False
        # Matrices cost a few times the bits that they would save by luck.
        return self._saved > (toll - 1) * max(step.luck for step in self._steps)

    def race(self, window: Window, fit: Fit, missed: Misfit, toll: float, admitted: Cube) -> None:
        prior = self.recent.prior(window.cube, window.backoff)
        dispersion, by_group = self._regime.dispersion, np.empty(len(missed.by_group))
        savings(window.cube.starts, fit.coding.counts, fit.prior.means, prior.means, by_group)
        whole, saved = dispersion.add(missed.by_group, by_group, window.events)
        self.recent.tune(window.cube, prior, fit.coding.counts)
        if not self._evidence:
            self._tolerance = self._regime.tolerance
        gain = min(max(saved / (_ALLOWANCE * self._tolerance.at(window.events).bits) - 1, -1), 1)
        if self._evidence + gain <= 0:
            self._end_run()
            return
        self._evidence = min(self._evidence + gain, toll + 1)
        self._saved += saved
        self._rates.append((window.number, saved / window.events))
        # Copies, lest the window's whole run be kept in memory.
        cube, backoff = Cube._make(part.copy() for part in admitted), window.backoff.copy()
        kept = Window(window.number, window.events, cube, backoff)
        bits = fit.weighed(window, dispersion.weights).bits
        self._steps.append(_Step(kept, bits, whole, missed.luck))

    def _end_run(self) -> None:
        self._evidence = self._saved = 0.0
        self._steps.clear()
        self._rates.clear()

    def share_offered(self, regime: Regime) -> float:
        """What `regime` would have saved on the run, as a share of what recent history did."""
        weights = self._regime.dispersion.weights
        offer = sum(step.bits - regime.weigh(step.window, weights).bits for step in self._steps)
        return offer / max(sum(step.saved for step in self._steps), 1.0)

    def absorb(self, cube: Cube, counts: Table, weight: float, rows: int) -> None:
        self.recent.absorb(cube, counts, weight, self._memory, rows)

    def record(self, rows: int) -> Record:
        return {
            "recent": self.recent.record(rows),
            "tolerance": self._tolerance.record(),
            "evidence": self._evidence,
            "saved": self._saved,
            "steps": [
                {"window": window.record(), "bits": bits, "saved": saved, "luck": luck}
                for window, bits, saved, luck in self._steps
            ],
            "windows": np.array([number for number, _ in self._rates], np.int64),
            "rates": np.array([rate for _, rate in self._rates], np.float64),
        }

    def restore(self, saved: Saved, settings: Settings, vocabulary: Vocabulary) -> None:
        self.recent = Factors.restored(saved.part("recent"), settings)
        self._tolerance = Tolerance.restored(saved.part("tolerance"))
        self._evidence, self._saved = saved.number("evidence"), saved.number("saved")
        for step in saved.parts("steps"):
            window = Window.restored(step.part("window"), vocabulary)
            self._steps.append(_Step(window, *map(step.number, ("bits", "saved", "luck"))))
        numbers = saved.array("windows", np.int64).tolist()
        self._rates.extend(zip(numbers, saved.floats("rates", len(numbers)).tolist(), strict=True))
        saved.require(not self._evidence or (self._steps and self._rates), "evidence")

    def pool(self, eviction: Eviction, current: Window) -> None:
        self.recent.pool(eviction.rows, eviction.other)
        for step in self._steps:
            if step.window.number != current.number:
                rows = step.window.cube.rows
                rows[np.isin(rows, eviction.rows)] = -1
