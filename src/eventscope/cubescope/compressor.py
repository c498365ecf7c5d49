"""The compressor: does a window stay in its regime, switch to a known one, or found a new one?

Every choice is priced with a true code. Real streams vary far more than independent draws would,
so a change must also save several times what ordinary windows of the regime would save.
"""

import copy
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from eventscope.cubescope import decomposer
from eventscope.cubescope.coding import (
    Coding,
    Prior,
    misfit,
    posterior_means,
    saving,
    sequential_bits,
)
from eventscope.cubescope.cube import Cube, Table
from eventscope.cubescope.factors import Factors
from eventscope.cubescope.regime import MEMORY, Fit, Regime, Window
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.vocabulary import Vocabulary

MAX_REGIMES = 24

# In units of the regime's tolerance:
_SUSPECT = 1.5  # a misfit that sends for the other regimes
_SWITCH = 1.0  # the saving that a known regime must offer
_FOUND = 3.0  # and that a second regime must; later ones must offer more
_REUSE = 0.75  # A known regime is reused if it offers this share of a new one's saving.
_FIRST_MISFIT = 0.1  # the share of its cost that a regime is taken to miss by, until it knows
_RUN = 4.0  # the fewest windows in which a slow change can prove itself
_MATURE = 8  # A regime with this many times a window's events is not moved by decomposing it.


class Verdict(NamedTuple):
    regime: int
    bits: float  # under the normal regime


class Change(NamedTuple):
    """From window `number` on, `regime` holds."""

    number: int
    regime: int


class _Candidate(NamedTuple):
    """A window's own matrices, before they have absorbed it."""

    factors: Factors
    counts: Table
    bits: float


@dataclass
class _Run:
    """The latest windows, in which recent history has predicted better than the regime."""

    start: int = 0
    evidence: float = 0.0
    bits: float = 0.0
    windows: deque[tuple[Window, float, float]] = field(default_factory=lambda: deque(maxlen=8))


class Compressor:
    def __init__(self, settings: Settings, vocabulary: Vocabulary) -> None:
        self._settings = settings
        self._vocabulary = vocabulary
        self.regimes: list[Regime] = []
        self.changes: list[Change] = []
        self.total_bits = 0.0
        self._recent = Factors(settings.components, np.ones(len(settings.attributes) + 1))
        self._run = _Run()

    @property
    def current(self) -> int:
        return self.changes[-1].regime if self.changes else 0

    @property
    def normal(self) -> Regime:
        """The regime that has lasted longest."""
        return max(self.regimes, key=lambda regime: regime.windows)

    def judge(self, number: int, cube: Cube) -> Verdict:
        """The known regime that codes a window best. Nothing is learned."""
        window = self._window(number, cube)
        bits = [regime.fit(window).coding.bits for regime in self.regimes]
        return Verdict(bits.index(min(bits)), bits[self.normal.id])

    def learn(self, number: int, cube: Cube, new: Sequence[Sequence[str]]) -> Verdict:
        """Place a window in a regime, which absorbs it. `new` names the cube's new values."""
        window = self._window(number, cube)
        if not self.regimes:
            candidate = self._candidate(window)
            self._found(window, candidate, new, None)
            return Verdict(0, candidate.bits)
        fit = self.regimes[self.current].fit(window)
        normal = self.normal
        bits = (fit if normal is fit.regime else normal.fit(window)).coding.bits
        missed = misfit(cube, fit.coding.counts, fit.prior.means)
        choice: Fit | _Candidate = fit
        if missed[0] > _SUSPECT * fit.regime.tolerance(window.events) or fit.regime.windows == 1:
            choice = self._reconsider(window, fit)
        if isinstance(choice, _Candidate):
            self._found(window, choice, new, fit.regime)
        elif choice is fit:
            self._stay(window, fit, missed, new)
        else:
            self._switch(window, choice, new)
        return Verdict(self.current, bits)

    def _window(self, number: int, cube: Cube) -> Window:
        return Window(number, float(cube.counts.sum()), cube, self._vocabulary.backoff(cube))

    # Choosing

    def _reconsider(self, window: Window, current: Fit) -> Fit | _Candidate:
        others = [regime.fit(window) for regime in self.regimes if regime is not current.regime]
        best = min([current, *others], key=lambda fit: fit.coding.bits)
        tolerance = current.regime.tolerance(window.events)
        stay = current.coding.bits
        known = stay - best.coding.bits > _SWITCH * tolerance + self._switch_bits(window)
        choice = best if known else current
        if len(self.regimes) == MAX_REGIMES:
            return choice

        toll = self._toll() * max(tolerance, choice.regime.tolerance(window.events))
        young = self._is_stub(window, current.regime)
        if not young and misfit(window.cube, choice.coding.counts, choice.prior.means)[0] < toll:
            return choice
        candidate = self._candidate(window)
        if young:
            return candidate
        # A change in the middle of a window makes a blend, which is no regime of its own.
        rival = min([stay, *(_blend_bits(current.coding, other.coding) for other in others)])
        rival = min(rival, best.coding.bits)
        new = candidate.bits + self._switch_bits(window) + _log_star(len(self.regimes) + 1)
        if rival - new > max(toll, (1 - _REUSE) * (stay - new)):
            return candidate
        return choice

    def _toll(self) -> float:
        """Each regime makes the next one dearer, as in a Chinese restaurant process."""
        return _FOUND + math.log2(len(self.regimes))

    def _switch_bits(self, window: Window) -> float:
        """Where the segment ends, and which regime comes next."""
        length = window.number - self.changes[-1].number
        return _log_star(max(length, 1)) + math.log2(len(self.regimes) + 1)

    def _is_stub(self, window: Window, regime: Regime) -> bool:
        """Whether all that is known is a first window, much smaller than this one."""
        return regime.windows == len(self.regimes) == 1 and 4 * regime.size.usual < window.events

    def _candidate(self, window: Window) -> _Candidate:
        factors = Factors.blank(window.cube, self._settings.components)
        prior = factors.prior(window.cube, window.backoff)
        counts = self._decompose(window, prior)
        bits = sequential_bits(window.cube, prior, posterior_means(window.cube, prior, counts))
        return _Candidate(factors, counts, bits)

    def _decompose(self, window: Window, prior: Prior) -> Table:
        random = np.random.default_rng([self._settings.seed, window.number % 2**64])
        method = decomposer.gibbs if self._settings.method == "gibbs" else decomposer.variational
        return method(window.cube, prior, random)

    # Acting

    def _found(
        self,
        window: Window,
        candidate: _Candidate,
        new: Sequence[Sequence[str]],
        last: Regime | None,
    ) -> None:
        guess = _FIRST_MISFIT * candidate.bits / window.events
        regime = Regime(len(self.regimes), candidate.factors, window.events, guess)
        if last is not None and self._leads_to(last, window):
            regime.id, regime.parent, regime.windows = last.id, last.parent, last.windows
            self.regimes[last.id] = regime
        else:
            regime.parent = last
            self.regimes.append(regime)
            self._change(window, window.number, regime)
        self.total_bits += candidate.bits
        self._restart(regime)
        self._absorb(window, regime, candidate.counts, new)

    def _leads_to(self, regime: Regime, window: Window) -> bool:
        """Whether `regime` was only a glimpse, in one window, of what `window` shows in full."""
        if regime.windows > 1:
            return False
        if regime.parent is None:
            return self._is_stub(window, regime)
        before, after = regime.parent.fit(window).coding.bits, regime.fit(window).coding.bits
        return before - after > self._toll() * regime.tolerance(window.events)

    def _switch(self, window: Window, fit: Fit, new: Sequence[Sequence[str]]) -> None:
        self._change(window, window.number, fit.regime)
        self._restart(fit.regime)
        self._teach(window, fit, misfit(window.cube, fit.coding.counts, fit.prior.means), new)

    def _stay(
        self, window: Window, fit: Fit, missed: tuple[float, float], new: Sequence[Sequence[str]]
    ) -> None:
        recent = self._recent.prior(window.cube, window.backoff)
        saved = saving(fit.coding.counts, fit.prior.means, recent.means)
        self._recent.tune(window.cube, recent, fit.coding.counts)
        self._extend_run(window, fit, saved)
        self._teach(window, fit, missed, new)
        if self._run.evidence >= _RUN and self._run.bits > self._toll() * missed[1]:
            self._end_run(window, fit.regime)

    def _extend_run(self, window: Window, fit: Fit, saved: float) -> None:
        """A CUSUM in which no window counts for more than one, so that a burst proves nothing."""
        run = self._run
        evidence = run.evidence + min(max(saved / fit.regime.drift(window.events) - 1, -1), 1)
        if evidence <= 0:
            if run.evidence:
                self._run = _Run()
            return
        if not run.evidence:
            run.start = window.number
        run.evidence = min(evidence, _RUN)
        run.bits += saved
        run.windows.append((window, fit.coding.bits, saved))

    def _end_run(self, window: Window, left: Regime) -> None:
        """Recent history has become a regime, unless a known one would have done nearly as well."""
        run = self._run
        offers = {
            regime: sum(bits - regime.fit(past).coding.bits for past, bits, _ in run.windows)
            for regime in self.regimes
            if regime is not left
        }
        best = max(offers, key=offers.__getitem__, default=None)
        full = len(self.regimes) == MAX_REGIMES
        needed = 0 if full else _REUSE * sum(saved for _, _, saved in run.windows)
        if best is None or offers[best] <= needed:
            if full:
                self._run = _Run()
                return
            best = Regime(
                len(self.regimes), copy.deepcopy(self._recent), window.events, left.misfit.usual
            )
            best.windows, best.parent = len(run.windows), left
            self.regimes.append(best)
        self._change(window, run.start, best)
        self._restart(best)

    def _change(self, window: Window, start: int, regime: Regime) -> None:
        if self.changes:
            self.total_bits += self._switch_bits(window)
        self.changes.append(Change(start, regime.id))

    def _restart(self, regime: Regime) -> None:
        self._recent = Factors(self._settings.components, regime.factors.counts.smoothing)
        self._run = _Run()

    def _teach(
        self, window: Window, fit: Fit, missed: tuple[float, float], new: Sequence[Sequence[str]]
    ) -> None:
        regime, counts = fit.regime, fit.coding.counts
        self.total_bits += fit.coding.bits
        regime.factors.tune(window.cube, fit.prior, counts)
        if (
            self._settings.method == "gibbs"
            or regime.factors.events < _MATURE * window.events
            and regime.windows < _MATURE
            and len(window.cube.cells) < 6000
        ):
            counts = self._decompose(window, fit.prior)
        regime.size.add(window.events)
        regime.misfit.add(missed[0] / window.events)
        regime.excess.add((missed[0] - missed[1]) / window.events)
        self._absorb(window, regime, counts, new)

    def _absorb(
        self, window: Window, regime: Regime, counts: Table, new: Sequence[Sequence[str]]
    ) -> None:
        """Both tables take the same counts, which keeps their components aligned."""
        for eviction in self._vocabulary.admit(window.cube, new):
            for factors in (self._recent, *(known.factors for known in self.regimes)):
                factors.pool(eviction)
            for past, _, _ in self._run.windows:
                past.cube.rows[np.isin(past.cube.rows, eviction.rows) & (past is not window)] = -1
        weight, rows = regime.weight(window.events), self._vocabulary.size
        regime.factors.absorb(window.cube, counts, weight, MEMORY, rows)
        self._recent.absorb(window.cube, counts, weight, self._settings.memory, rows)
        regime.windows += 1


def _log_star(number: int) -> float:
    """The length of a universal code for a positive integer."""
    return 2 * math.log2(number) + 1


def _blend_bits(before: Coding, after: Coding) -> float:
    """The cost of a window that passes from one regime to another at the best tick."""
    gains = np.cumsum(before.tick_bits - after.tick_bits)
    return after.bits + float(gains.min()) + math.log2(len(gains))
