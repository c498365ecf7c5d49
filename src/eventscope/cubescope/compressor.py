"""The compressor: does a window stay in its regime, switch to a known one, or found a new one?

Every choice is priced with a true code, which keeps luck from paying for a regime. Real streams
vary far more than independent draws would, so a change must also save several times the regime's
tolerance: the bits by which its own windows usually stray.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eventscope.cubescope import decomposer
from eventscope.cubescope.coding import Coding, Misfit, Prior, posterior_means, sequential_bits
from eventscope.cubescope.cube import Cube, Table
from eventscope.cubescope.drift import Drift
from eventscope.cubescope.factors import Factors
from eventscope.cubescope.regime import MEMORY, Fit, Regime, Tolerance, Window
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.vocabulary import Vocabulary

MAX_REGIMES = 24

_SWITCH = 2.0  # tolerances that a known regime must save
_FOUND = 3.0  # tolerances that a second regime must save; later ones must save more
_DECISIVE = 0.8  # Saving this share of a window's bits, and a bit an event, pays any price.
_LEAST_SUDDEN = 0.04  # the least tolerance, in bits an event; a smaller change must last
_REUSE = 0.75  # A known regime is reused if it offers this share of a new one's saving.
# Until a regime has a history, its tolerance is this share of its first window's bits. The first
# regime gets more, as nothing at all is known of how the stream varies.
_NEW_MISFIT, _FIRST_MISFIT = 0.05, 0.15

NewValues = Sequence[Sequence[str]]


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


class Compressor:
    _drift: Drift  # of the current regime, once there is one

    def __init__(self, settings: Settings, vocabulary: Vocabulary) -> None:
        self._settings = settings
        self._vocabulary = vocabulary
        self.regimes: list[Regime] = []
        self.changes: list[Change] = []
        self.total_bits = 0.0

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

    def learn(self, number: int, cube: Cube, new: NewValues) -> Verdict:
        """Place a window in a regime, which absorbs it. `new` names the cube's new values."""
        window = self._window(number, cube)
        if not self.regimes:
            candidate = self._candidate(window)
            self._found(window, candidate, new, None)
            return Verdict(0, candidate.bits)
        fit, normal = self.regimes[self.current].fit(window), self.normal
        bits = (fit if normal is fit.regime else normal.fit(window)).coding.bits
        missed = fit.misfit(window)
        choice = self._choose(window, fit, missed)
        if isinstance(choice, _Candidate):
            self._found(window, choice, new, fit.regime)
        elif choice is fit:
            self._drift.race(window, fit, missed.luck, self._toll)
            self._teach(window, fit, missed, new)
            if self._drift.is_proven(_SWITCH):
                self._follow_drift(window, fit.regime)
        else:
            self._enter(choice.regime, number)
            self._teach(window, choice, choice.misfit(window), new)
        return Verdict(self.current, bits)

    def _window(self, number: int, cube: Cube) -> Window:
        return Window(number, float(cube.counts.sum()), cube, self._vocabulary.backoff(cube))

    def _choose(self, window: Window, current: Fit, missed: Misfit) -> Fit | _Candidate:
        if self._is_stub(current.regime, window):
            return self._candidate(window)
        untried = current.regime.windows == 1
        if not (untried or current.regime.is_surprised(window.events, missed)):
            return current
        others = [regime.fit(window) for regime in self.regimes if regime is not current.regime]
        best = min([current, *others], key=lambda fit: fit.coding.bits)
        stay, switch = current.coding.bits, self._switch_bits(window.number)
        # A regime of one window may have been a fluke, so going back costs nothing extra.
        toll = 0 if untried and best.regime is current.regime.parent else _SWITCH
        choice = current
        if stay - best.coding.bits > switch + _price(current, window, missed, toll):
            choice, missed = best, best.misfit(window)

        price = _price(choice, window, missed, self._toll)
        # One refitting step, which is what `missed` measures, finds much of what many would.
        hope = 2 * sum(choice.regime.surprise(window.events, missed))
        if len(self.regimes) == MAX_REGIMES or hope < price:
            return choice
        candidate = self._candidate(window)
        new = candidate.bits + switch + _log_star(len(self.regimes) + 1)
        # A change in the middle of a window makes a blend, which is no regime of its own.
        blends = [_blend_bits(current.coding, fit.coding) for fit in others]
        known = min(best.coding.bits, choice.coding.bits - missed.jitter, *blends)
        return candidate if known - new > max(price, (1 - _REUSE) * (stay - new)) else choice

    @property
    def _toll(self) -> float:
        """The tolerances that a new regime must save. Each regime makes the next one dearer."""
        return _FOUND + len(self.regimes) - 1

    def _switch_bits(self, number: int) -> float:
        """The cost of saying where the segment ends, and which regime comes next."""
        length = max(number - self.changes[-1].number, 1)
        return _log_star(length) + math.log2(len(self.regimes) + 1)

    def _is_stub(self, regime: Regime, window: Window) -> bool:
        """Whether all that is known is a first window, much smaller than this one."""
        alone = regime.windows == len(self.regimes) == 1
        return alone and 4 * regime.tolerance.events < window.events

    def _is_glimpse(self, regime: Regime, window: Window) -> bool:
        """Whether `regime` is one window that held the beginning of what `window` shows in full."""
        if regime.windows > 1 or regime.parent is None:
            return self._is_stub(regime, window)
        before, after = regime.parent.fit(window).coding.bits, regime.fit(window).coding.bits
        return before - after > self._toll * regime.tolerance.at(window.events).bits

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

    def _found(
        self, window: Window, candidate: _Candidate, new: NewValues, last: Regime | None
    ) -> None:
        if last is None:
            values = mixture = _FIRST_MISFIT * candidate.bits
        else:
            inherited = last.tolerance.at(window.events)
            values, mixture = (max(bits, _NEW_MISFIT * candidate.bits) for bits in inherited[:2])
        guess = Tolerance(values, mixture, window.events)
        regime = Regime(len(self.regimes), candidate.factors, guess)
        if last is not None and self._is_glimpse(last, window):
            regime.id, regime.parent, regime.windows = last.id, last.parent, last.windows
            self.regimes[last.id] = regime
            self._drift = Drift(regime, self._settings.memory)
        else:
            regime.parent = last
            self.regimes.append(regime)
            self._enter(regime, window.number)
        self.total_bits += candidate.bits
        self._absorb(window, regime, candidate.counts, new)

    def _follow_drift(self, window: Window, left: Regime) -> None:
        """Make a regime of recent history, unless a known one would have done nearly as well."""
        drift = self._drift
        offers = {known: drift.share_offered(known) for known in self.regimes if known is not left}
        if offers and max(offers.values()) > _REUSE:
            self._enter(max(offers, key=offers.__getitem__), drift.start)
        elif drift.is_proven(self._toll) and len(self.regimes) < MAX_REGIMES:
            regime = Regime(len(self.regimes), drift.recent, left.tolerance.at(window.events))
            regime.windows = drift.length
            self.regimes.append(regime)
            self._enter(regime, drift.start)

    def _enter(self, regime: Regime, number: int) -> None:
        if self.changes:
            self.total_bits += self._switch_bits(number)
        self.changes.append(Change(number, regime.id))
        self._drift = Drift(regime, self._settings.memory)

    def _teach(self, window: Window, fit: Fit, missed: Misfit, new: NewValues) -> None:
        regime, counts = fit.regime, fit.coding.counts
        self.total_bits += fit.coding.bits
        regime.factors.tune(window.cube, fit.prior, counts)
        regime.get_used_to(window.events, missed)
        # The variational method stops here: under an informed prior, more sweeps gain nothing.
        if self._settings.method == "gibbs":
            counts = self._decompose(window, fit.prior)
        self._absorb(window, regime, counts, new)

    def _absorb(self, window: Window, regime: Regime, counts: Table, new: NewValues) -> None:
        """The regime and recent history take the same counts, which aligns their components."""
        for eviction in self._vocabulary.admit(window.cube, new):
            self._drift.pool(eviction, window)
            for known in self.regimes:
                known.factors.pool(eviction)
        weight, rows = regime.weight(window.events), self._vocabulary.size
        regime.factors.absorb(window.cube, counts, weight, MEMORY, rows)
        self._drift.absorb(window, counts, weight, rows)
        regime.windows += 1


def _price(fit: Fit, window: Window, missed: Misfit, toll: float) -> float:
    """The bits that leaving a regime must save.

    A restless mixture excuses a window's own mixture, but not values that no component has.
    """
    tolerance = fit.regime.tolerance.at(window.events)
    values = max(tolerance.values, _LEAST_SUDDEN * window.events)
    price = toll * values + min(toll * tolerance.mixture, max(missed.mixture, 0))
    return min(price, max(_DECISIVE * fit.coding.bits, window.events))


def _log_star(number: int) -> float:
    """The length of a universal code for a positive integer."""
    return 2 * math.log2(number) + 1


def _blend_bits(before: Coding, after: Coding) -> float:
    """The cost of a window that passes from one regime to another at the best tick."""
    gains = np.cumsum(before.tick_bits - after.tick_bits)
    return after.bits + float(gains.min()) + math.log2(len(gains))
