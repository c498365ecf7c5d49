"""The compressor: does a window stay in its regime, switch to a known one, or found a new one?

Every choice is priced with a true code, which keeps luck from paying for a regime. Real streams
vary far more than independent draws would, so a change must also save several times the regime's
tolerance: the bits by which its own windows usually stray.
"""

import math
from collections.abc import Iterable
from copy import deepcopy
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope import decomposer
from eventscope.cubescope.coding import Coding, Misfit, Prior, posterior_means, sequential_bits
from eventscope.cubescope.cube import Table
from eventscope.cubescope.drift import Drift
from eventscope.cubescope.factors import Factors
from eventscope.cubescope.level import LASTING, Level, Reading, Shift
from eventscope.cubescope.regime import MEMORY, Admission, Fit, Regime, Tolerance, Window
from eventscope.cubescope.saved import Record, Saved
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
_TENURE = 1024  # windows, over which the longest regime is looked for
_PROBE = 8  # One window in so many is also coded by the other regimes, to find a twin.
_ODD_LEVEL = 2.0  # bits
_TWIN = 4  # probes in a row that a twin must pass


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
        self.regimes: dict[int, Regime] = {}
        self.merged: dict[int, int] = {}  # where the regimes that are no more went
        self.changes: list[Change] = []
        self.total_bits = 0.0
        self._fixed: Regime | None = None  # a copy of the normal regime, once that may not change
        self._shift = Shift()
        self._twins: dict[int, int] = {}  # the probes in a row that other regimes have passed

    @property
    def current(self) -> int:
        return self.changes[-1].regime if self.changes else 0

    @property
    def normal(self) -> Regime:
        """The regime that has lasted longest of late."""
        return self._fixed or max(self.regimes.values(), key=lambda regime: regime.tenure)

    def fix_normal(self) -> None:
        if self.regimes:
            self._fixed = deepcopy(self.normal)

    def accept_as_normal(self) -> None:
        """Make the current regime the normal one."""
        if self.regimes:
            self.regimes[self.current].tenure = self.normal.tenure + 1

    def trim(self, changes: int) -> None:
        """Forget all but the latest `changes`, so that an endless run stays small."""
        del self.changes[:-changes]

    def record(self) -> Record:
        rows = self._vocabulary.size
        return {
            "regimes": [regime.record(rows) for regime in self.regimes.values()],
            "fixed_normal": self._fixed and self._fixed.record(rows),
            "merged": _pairs(self.merged.items()),
            "changes": _pairs(self.changes),
            "twins": _pairs(self._twins.items()),
            "total_bits": self.total_bits,
            "shift": self._shift.record(),
            "drift": self._drift.record(rows) if self.regimes else None,
        }

    def restore(self, saved: Saved) -> None:
        """Once the vocabulary is restored."""
        regimes = [Regime.restored(one, self._settings) for one in saved.parts("regimes")]
        merged, changes, twins = (
            saved.array(name, np.int64, (None, 2)).tolist()
            for name in ("merged", "changes", "twins")
        )
        self.regimes = {regime.id: regime for regime in regimes}
        self.merged, self.changes = dict(merged), [Change(*change) for change in changes]
        ids = sorted([*self.regimes, *self.merged])
        saved.require(len(regimes) <= MAX_REGIMES and ids == list(range(len(ids))), "regimes")
        saved.require(all(0 <= kept < gone for gone, kept in merged), "merged")
        saved.require(all(one.parent in (None, *ids) for one in regimes), "parent")
        saved.require(bool(changes) == bool(regimes), "changes")
        self.total_bits = saved.number("total_bits")
        if saved.has("fixed_normal"):
            self._fixed = Regime.restored(saved.part("fixed_normal"), self._settings)
        if regimes:
            self._watch(self.regimes[self.current])
            self._drift.restore(saved.part("drift"), self._settings, self._vocabulary)
        self._shift.restore(saved.part("shift"))
        self._twins = dict(twins)

    def judge(self, window: Window) -> Verdict:
        """The known regime that codes a window best. Nothing is learned."""
        best = _cheapest([regime.fit(window) for regime in self.regimes.values()], window)
        return Verdict(best.regime.id, self.normal.fit(window).coding.bits)

    def learn(self, window: Window, admission: Admission) -> Verdict:
        """Place a window in a regime, which absorbs it."""
        bits = self._place(window, admission)
        return Verdict(self.current, bits)

    def _place(self, window: Window, admission: Admission) -> float:
        """Returns the window's bits under the normal regime."""
        if not self.regimes:
            candidate = self._candidate(window)
            self._found(window, candidate, admission, None)
            return candidate.bits
        fit, normal = self.regimes[self.current].fit(window), self.normal
        bits = (fit if normal is fit.regime else normal.fit(window)).coding.bits
        missed = fit.misfit(window)
        choice = self._choose(window, fit, missed)
        if isinstance(choice, _Candidate):
            self._found(window, choice, admission, fit.regime)
        elif choice is fit:
            self._stay(window, fit, missed, admission)
        else:
            self._enter(choice.regime, window.number)
            self._teach(window, choice, choice.misfit(window), admission)
        return bits

    def _stay(self, window: Window, fit: Fit, missed: Misfit, admission: Admission) -> None:
        """Teach the current regime, then see whether the evidence of many windows has ended it."""
        regime = fit.regime
        self._drift.race(window, fit, missed.luck, self._toll, admission.cube)
        if window.reading:
            self._shift.add(window.number, window.reading, regime.level)
        shifted = self._shift.proven(LASTING)
        probing = regime.windows % _PROBE == 0
        peers = self._peers(window, fit) if shifted or probing else []
        self._teach(window, fit, missed, admission)
        if shifted and window.reading:
            self._follow_shift(regime, shifted, window.reading, peers)
        if self.current == regime.id and self._drift.is_proven(_SWITCH):
            self._follow_drift(window, regime)
        if self.current == regime.id and probing:
            self._merge_with_twin(regime, peers)

    def _others(self, regime: Regime) -> list[Regime]:
        return [other for other in self.regimes.values() if other is not regime]

    def _peers(self, window: Window, fit: Fit) -> list[Regime]:
        """The other regimes whose matrices code a window about as well as its own."""
        limit = fit.coding.bits + fit.regime.tolerance.at(window.events).bits
        return [one for one in self._others(fit.regime) if one.fit(window).coding.bits < limit]

    def _choose(self, window: Window, current: Fit, missed: Misfit) -> Fit | _Candidate:
        if self._is_stub(current.regime, window):
            return self._candidate(window)
        untried = current.regime.windows == 1
        if not (untried or current.regime.is_surprised(window.events, missed)):
            return current
        others = [regime.fit(window) for regime in self._others(current.regime)]
        best = _cheapest([current, *others], window)
        stay, switch = current.coding.bits, self._switch_bits(window.number)
        # A regime of one window may have been a fluke, so going back costs nothing extra.
        toll = 0 if untried and best.regime.id == current.regime.parent else _SWITCH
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
        parent = self.regimes[self.resolved(regime.parent)]
        before, after = parent.fit(window).coding.bits, regime.fit(window).coding.bits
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
        self, window: Window, candidate: _Candidate, admission: Admission, last: Regime | None
    ) -> None:
        if last is None:
            values = mixture = _FIRST_MISFIT * candidate.bits
        else:
            inherited = last.tolerance.at(window.events)
            values, mixture = (max(bits, _NEW_MISFIT * candidate.bits) for bits in inherited[:2])
        guess = Tolerance(values, mixture, window.events)
        regime = Regime(self._next_id, candidate.factors, guess)
        if last is not None and self._is_glimpse(last, window):
            regime.id, regime.parent, regime.windows = last.id, last.parent, last.windows
            self.regimes[last.id] = regime
            self._drift = Drift(regime, self._settings.memory)
        else:
            regime.parent = last.id if last else None
            self.regimes[regime.id] = regime
            self._enter(regime, window.number)
        self.total_bits += candidate.bits
        self._absorb(window, regime, candidate.counts, admission)

    def _follow_drift(self, window: Window, left: Regime) -> None:
        """Make a regime of recent history, unless a known one would have done nearly as well."""
        drift = self._drift
        offers = {known: drift.share_offered(known) for known in self._others(left)}
        if offers and max(offers.values()) > _REUSE:
            self._enter(max(offers, key=offers.__getitem__), drift.start)
        elif drift.is_proven(self._toll) and len(self.regimes) < MAX_REGIMES:
            regime = Regime(self._next_id, drift.recent, left.tolerance.at(window.events))
            regime.windows = drift.length
            self.regimes[regime.id] = regime
            self._enter(regime, drift.start)

    def _follow_shift(
        self, left: Regime, level: Level, reading: Reading, peers: list[Regime]
    ) -> None:
        """The mix is as it was, but not the volume: go to a peer at that level, or make one."""
        near = [peer for peer in peers if _is_near(peer.level, level)]
        if near:
            regime = min(near, key=lambda peer: peer.level.bits(level.mean))
        elif len(self.regimes) < MAX_REGIMES and (lasting := self._shift.proven(reading.patience)):
            regime = deepcopy(left)
            regime.id, regime.level, regime.parent = self._next_id, lasting, left.id
            regime.windows, regime.tenure = LASTING, 0.0
            self.regimes[regime.id] = regime
        else:
            return
        left.level = self._shift.before
        self._enter(regime, self._shift.start(level))

    def _merge_with_twin(self, regime: Regime, peers: list[Regime]) -> None:
        """A regime that keeps coding this one's windows as well saves its matrices and switches."""
        self._twins = {
            peer.id: self._twins.get(peer.id, 0) + 1
            for peer in peers
            if _is_near(peer.level, regime.level)
        }
        twin = next(
            (self.regimes[id] for id, probes in self._twins.items() if probes >= _TWIN), None
        )
        if twin is None:
            return
        # The twin's matrices are known to suit both, and the older id lives on.
        kept, gone = sorted((regime.id, twin.id))
        twin.id, twin.parent = kept, None
        twin.windows += regime.windows
        twin.tenure += regime.tenure
        del self.regimes[gone]
        self.regimes[kept], self.merged[gone] = twin, kept
        renamed = [Change(number, self.resolved(id)) for number, id in self.changes]
        self.changes = [next(run) for _, run in groupby(renamed, lambda change: change.regime)]
        self._watch(twin)

    def resolved(self, id: int) -> int:
        """The regime that `id` is now a part of."""
        while id in self.merged:
            id = self.merged[id]
        return id

    @property
    def _next_id(self) -> int:
        return len(self.regimes) + len(self.merged)

    def _enter(self, regime: Regime, number: int) -> None:
        if self.changes:
            self.total_bits += self._switch_bits(number)
        self.changes.append(Change(number, regime.id))
        self._watch(regime)

    def _watch(self, regime: Regime) -> None:
        self._drift, self._shift, self._twins = Drift(regime, self._settings.memory), Shift(), {}

    def _teach(self, window: Window, fit: Fit, missed: Misfit, admission: Admission) -> None:
        regime, counts = fit.regime, fit.coding.counts
        self.total_bits += fit.coding.bits
        regime.factors.tune(window.cube, fit.prior, counts)
        regime.get_used_to(window.events, missed)
        # The variational method stops here: under an informed prior, more sweeps gain nothing.
        if self._settings.method == "gibbs":
            counts = self._decompose(window, fit.prior)
        self._absorb(window, regime, counts, admission)

    def _absorb(self, window: Window, regime: Regime, counts: Table, admission: Admission) -> None:
        """The regime and recent history take the same counts, which aligns their components."""
        for eviction in admission.evictions:
            self._drift.pool(eviction, window)
            for known in filter(None, [*self.regimes.values(), self._fixed]):
                known.factors.pool(eviction.rows, eviction.other)
        cube, weight, rows = admission.cube, regime.weight(window.events), admission.rows
        regime.factors.absorb(cube, counts, weight, MEMORY, rows)
        self._drift.absorb(cube, counts, weight, rows)
        if window.reading:
            regime.level = regime.level.taught(window.reading.level)
        for known in self.regimes.values():
            known.tenure *= 1 - 1 / _TENURE
        regime.windows += 1
        regime.tenure += 1


def _pairs(pairs: Iterable[tuple[int, int]]) -> NDArray[np.int64]:
    return np.array(list(pairs), np.int64).reshape(-1, 2)


def _cheapest(fits: list[Fit], window: Window) -> Fit:
    """The volume decides among the regimes whose matrices code a window about equally well."""
    best = min(fits, key=lambda fit: fit.coding.bits)
    limit = best.coding.bits + best.regime.tolerance.at(window.events).bits
    close = (fit for fit in fits if fit.coding.bits <= limit)
    return min(close, key=lambda fit: (fit.regime.level_bits(window) > _ODD_LEVEL, fit.coding.bits))


def _is_near(one: Level, other: Level) -> bool:
    unknown = not (one.windows and other.windows)
    return unknown or abs(one.mean - other.mean) < min(one.reach, other.reach) / 2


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
