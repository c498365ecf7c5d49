"""The compressor: it places each window in a regime, and follows the changes that take many."""

from copy import deepcopy
from typing import NamedTuple

from eventscope.cubescope.choosing import (
    ODD_LEVEL,
    REUSE,
    SWITCH,
    Candidate,
    candidate_for,
    cheapest,
    choose,
    decompose,
    founding_toll,
    is_glimpse,
)
from eventscope.cubescope.coding import Misfit
from eventscope.cubescope.cube import Table
from eventscope.cubescope.dispersion import MEMORY
from eventscope.cubescope.drift import Drift
from eventscope.cubescope.level import LASTING, Level, Reading, Shift
from eventscope.cubescope.regime import Admission, Fit, Regime, Tolerance, Window
from eventscope.cubescope.roster import Change, Roster, pairs_record, restored_pairs
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.events.saved import Record, Saved

# Until a regime has a history, its tolerance is this share of its first window's bits. The first
# regime gets more, as nothing at all is known of how the stream varies.
_NEW_MISFIT, _FIRST_MISFIT = 0.05, 0.15
_PROBE = 8  # One window in so many is also coded by the other regimes, to find a twin.
_TWIN = 4  # probes in a row that a twin must pass


class Verdict(NamedTuple):
    regime: int
    bits: float  # under the normal regime


class Compressor:
    _drift: Drift  # of the current regime, once there is one

    def __init__(self, settings: Settings, vocabulary: Vocabulary) -> None:
        self._settings = settings
        self._vocabulary = vocabulary
        self.roster = Roster()
        self.total_bits = 0.0
        self._shift = Shift()
        self._twins: dict[int, int] = {}  # the probes in a row that other regimes have passed

    def record(self) -> Record:
        rows = self._vocabulary.size
        return {
            **self.roster.record(rows),
            "twins": pairs_record(self._twins.items()),
            "total_bits": self.total_bits,
            "shift": self._shift.record(),
            "drift": self._drift.record(rows) if self.roster.regimes else None,
        }

    def restore(self, saved: Saved) -> None:
        """Once the vocabulary is restored."""
        self.roster.restore(saved, self._settings)
        self.total_bits = saved.number("total_bits")
        if self.roster.regimes:
            self._watch(self.roster.regimes[self.roster.current])
            self._drift.restore(saved.part("drift"), self._settings, self._vocabulary)
        self._shift.restore(saved.part("shift"))
        self._twins = dict(restored_pairs(saved, "twins"))

    def judge(self, window: Window) -> Verdict:
        """The known regime that codes a window best. Nothing is learned."""
        regimes = self.roster.regimes
        weights = regimes[self.roster.current].dispersion.weights
        best = cheapest([regime.weigh(window, weights) for regime in regimes.values()], window)
        return Verdict(best.regime.id, self.roster.normal.fit(window).coding.bits)

    def learn(self, window: Window, admission: Admission) -> Verdict:
        """Place a window in a regime, which absorbs it."""
        bits = self._place(window, admission)
        return Verdict(self.roster.current, bits)

    def _place(self, window: Window, admission: Admission) -> float:
        """Returns the window's bits under the normal regime."""
        if not self.roster.regimes:
            candidate = candidate_for(window, self._settings)
            self._found(window, candidate, admission, None)
            return candidate.bits
        fit, normal = self.roster.regimes[self.roster.current].fit(window), self.roster.normal
        bits = (fit if normal is fit.regime else normal.fit(window)).coding.bits
        missed = fit.misfit(window)
        choice = choose(self.roster, window, fit, missed, self._settings)
        if isinstance(choice, Candidate):
            # Were such windows left out, a stream that strays so in each would never learn it.
            usual = fit.regime.dispersion
            usual.add(missed.by_group, usual.savings * window.events, window.events)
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
        self._drift.race(window, fit, missed, founding_toll(self.roster), admission.cube)
        if window.reading:
            self._shift.add(window.number, window.reading, regime.level)
        shifted = self._shift.proven(LASTING)
        probing = regime.windows % _PROBE == 0
        peers = self._peers(window, fit) if shifted or probing else []
        self._teach(window, fit, missed, admission)
        if shifted and window.reading:
            self._follow_shift(regime, shifted, window.reading, peers)
        if self.roster.current == regime.id and self._drift.is_proven(SWITCH):
            self._follow_drift(window, regime)
        if self.roster.current == regime.id and probing:
            self._merge_with_twin(regime, peers)

    def _peers(self, window: Window, fit: Fit) -> list[Regime]:
        """The other regimes whose matrices code a window about as well as its own."""
        weights, others = fit.regime.dispersion.weights, self.roster.others(fit.regime)
        if not others:
            return []
        limit = fit.weighed(window, weights).bits + fit.regime.tolerance.at(window.events).bits
        return [one for one in others if one.weigh(window, weights).bits < limit]

    def _found(
        self, window: Window, candidate: Candidate, admission: Admission, last: Regime | None
    ) -> None:
        if last is None:
            values = mixture = _FIRST_MISFIT * candidate.bits
        else:
            inherited = last.tolerance.at(window.events)
            least = _NEW_MISFIT * candidate.weighed(window, last.dispersion.weights)
            values, mixture = (max(bits, least) for bits in inherited[:2])
        guess = Tolerance(values, mixture, window.events)
        regime = Regime(self.roster.next_id, candidate.factors, guess)
        if last is not None:
            regime.dispersion = deepcopy(last.dispersion)
        if last is not None and is_glimpse(self.roster, last, window):
            regime.id, regime.parent, regime.windows = last.id, last.parent, last.windows
            self.roster.regimes[last.id] = regime
            self._drift = Drift(regime, self._settings.memory)
        else:
            regime.parent = last.id if last else None
            self.roster.regimes[regime.id] = regime
            self._enter(regime, window.number)
        self.total_bits += candidate.bits
        self._absorb(window, regime, candidate.counts, admission)

    def _follow_drift(self, window: Window, left: Regime) -> None:
        """Make a regime of recent history, unless a known one would have done nearly as well."""
        drift = self._drift
        # One of another volume would soon be left again, for the shift.
        others = (one for one in self.roster.others(left) if one.level_bits(window) <= ODD_LEVEL)
        offers = {known: drift.share_offered(known) for known in others}
        if offers and max(offers.values()) > REUSE:
            self._enter(max(offers, key=offers.__getitem__), drift.start)
        elif drift.is_proven(founding_toll(self.roster)) and not self.roster.is_full:
            regime = Regime(self.roster.next_id, drift.recent, left.tolerance.at(window.events))
            regime.windows, regime.dispersion = drift.length, deepcopy(left.dispersion)
            self.roster.regimes[regime.id] = regime
            self._enter(regime, drift.start)

    def _follow_shift(
        self, left: Regime, level: Level, reading: Reading, peers: list[Regime]
    ) -> None:
        """The mix is as it was, but not the volume: go to a peer at that level, or make one."""
        near = [peer for peer in peers if _is_near(peer.level, level)]
        if near:
            regime = min(near, key=lambda peer: peer.level.bits(level.mean))
        elif not self.roster.is_full and (lasting := self._shift.proven(reading.patience)):
            regime = deepcopy(left)
            regime.id, regime.level, regime.parent = self.roster.next_id, lasting, left.id
            regime.windows, regime.tenure = LASTING, 0.0
            self.roster.regimes[regime.id] = regime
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
        twin = next((id for id, probes in self._twins.items() if probes >= _TWIN), None)
        if twin is not None:
            self.roster.merge(regime, self.roster.regimes[twin])
            self._watch(self.roster.regimes[self.roster.current])

    def _enter(self, regime: Regime, number: int) -> None:
        if self.roster.changes:
            self.total_bits += self.roster.switch_bits(number)
        self.roster.changes.append(Change(number, regime.id))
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
            counts = decompose(window, fit.prior, self._settings)
        self._absorb(window, regime, counts, admission)

    def _absorb(self, window: Window, regime: Regime, counts: Table, admission: Admission) -> None:
        """The regime and recent history take the same counts, which aligns their components."""
        for eviction in admission.evictions:
            self._drift.pool(eviction, window)
            self.roster.pool(eviction)
        cube, weight, rows = admission.cube, regime.weight(window.events), admission.rows
        regime.factors.absorb(cube, counts, weight, MEMORY, rows)
        self._drift.absorb(cube, counts, weight, rows)
        if window.reading:
            regime.level = regime.level.taught(window.reading.level)
        self.roster.count_window(regime)


def _is_near(one: Level, other: Level) -> bool:
    unknown = not (one.windows and other.windows)
    return unknown or abs(one.mean - other.mean) < min(one.reach, other.reach) / 2
