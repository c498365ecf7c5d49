"""Does a window stay in its regime, switch to a known one, or found a new one?

Every choice is priced with a true code, which keeps luck from paying for a regime. Real streams
vary far more than independent draws would, so a change must also save several times the regime's
tolerance: the bits by which its own windows usually stray. Bits are weighted by attribute, as
`dispersion` explains, with the weights of the current regime.
"""

import math
from typing import NamedTuple

import numpy as np

from eventscope.cubescope import decomposer
from eventscope.cubescope.coding import Misfit, Prior, posterior_means, sequential_bits
from eventscope.cubescope.cube import Table
from eventscope.cubescope.dispersion import FOUND, LEAST_SUDDEN, ByGroup
from eventscope.cubescope.factors import Factors
from eventscope.cubescope.regime import Fit, Regime, Weighed, Window
from eventscope.cubescope.roster import Roster, log_star
from eventscope.cubescope.settings import Settings

SWITCH = 2.0  # tolerances that a known regime must save
_DECISIVE = 0.8  # Saving this share of a window's bits, and a bit an event, pays any price.
REUSE = 0.75  # A known regime is reused if it offers this share of a new one's saving.
ODD_LEVEL = 2.0  # bits


class Candidate(NamedTuple):
    """A window's own matrices, before they have absorbed it."""

    factors: Factors
    counts: Table
    bits: float
    prior: Prior

    def weighed(self, window: Window, weights: ByGroup) -> float:
        """Its bits, when each attribute counts for its weight."""
        return (
            self.bits if weights.min() == 1 else _own_bits(window, self.prior, self.counts, weights)
        )


def choose(
    roster: Roster, window: Window, current: Fit, missed: Misfit, settings: Settings
) -> Fit | Candidate:
    if _is_stub(roster, current.regime, window):
        return candidate_for(window, settings)
    if len(roster.regimes) == 1 and current.regime.windows < FOUND:
        return current  # Until a few windows show how far the stream strays, none is far.
    untried = current.regime.windows == 1
    if not (untried or current.regime.is_surprised(window.events, missed)):
        return current
    weights = current.regime.dispersion.weights
    stay = current.weighed(window, weights)
    others = [regime.weigh(window, weights) for regime in roster.others(current.regime)]
    best, switch = cheapest([stay, *others], window), roster.switch_bits(window.number)
    # A regime of one window may have been a fluke, so going back costs nothing extra.
    toll = 0 if untried and best.regime.id == current.regime.parent else SWITCH
    choice, fit = stay, current
    if stay.bits - best.bits > switch + _price(stay, window, missed, toll):
        choice, fit = best, best.regime.fit(window)
        missed = fit.misfit(window)

    price = _price(choice, window, missed, founding_toll(roster))
    # One refitting step, which is what `missed` measures, finds much of what many would.
    hope = 2 * sum(choice.regime.surprise(window.events, missed))
    if roster.is_full or hope < price:
        return fit
    candidate = candidate_for(window, settings)
    new = candidate.weighed(window, weights) + switch + log_star(len(roster.regimes) + 1)
    # A change in the middle of a window makes a blend, which is no regime of its own.
    blends = [_blend_bits(stay, other) for other in others]
    known = min(best.bits, choice.bits - missed.jitter, *blends)
    return candidate if known - new > max(price, (1 - REUSE) * (stay.bits - new)) else fit


def founding_toll(roster: Roster) -> float:
    """The tolerances that a new regime must save. Each regime makes the next one dearer."""
    return FOUND + len(roster.regimes) - 1


def _is_stub(roster: Roster, regime: Regime, window: Window) -> bool:
    """Whether all that is known is a first window, much smaller than this one."""
    alone = regime.windows == len(roster.regimes) == 1
    return alone and 4 * regime.tolerance.events < window.events


def is_glimpse(roster: Roster, regime: Regime, window: Window) -> bool:
    """Whether `regime` is one window that held the beginning of what `window` shows in full."""
    if regime.windows > 1 or regime.parent is None:
        return _is_stub(roster, regime, window)
    parent = roster.regimes[roster.resolved(regime.parent)]
    before, after = (one.weigh(window, regime.dispersion.weights).bits for one in (parent, regime))
    return before - after > founding_toll(roster) * regime.tolerance.at(window.events).bits


def candidate_for(window: Window, settings: Settings) -> Candidate:
    factors = Factors.blank(window.cube, settings.components)
    prior = factors.prior(window.cube, window.backoff)
    counts = decompose(window, prior, settings)
    bits = _own_bits(window, prior, counts)
    return Candidate(factors, counts, bits, prior)


def _own_bits(window: Window, prior: Prior, counts: Table, weights: ByGroup | None = None) -> float:
    return sequential_bits(window.cube, prior, posterior_means(window.cube, prior, counts), weights)


def decompose(window: Window, prior: Prior, settings: Settings) -> Table:
    random = np.random.default_rng([settings.seed, window.number % 2**64])
    method = decomposer.gibbs if settings.method == "gibbs" else decomposer.variational
    return method(window.cube, prior, random)


def cheapest(fits: list[Weighed], window: Window) -> Weighed:
    """The volume decides among the regimes whose matrices code a window about equally well."""
    best = min(fits, key=lambda fit: fit.bits)
    limit = best.bits + best.regime.tolerance.at(window.events).bits
    close = (fit for fit in fits if fit.bits <= limit)
    return min(close, key=lambda fit: (fit.regime.level_bits(window) > ODD_LEVEL, fit.bits))


def _price(fit: Weighed, window: Window, missed: Misfit, toll: float) -> float:
    """The bits that leaving a regime must save.

    A restless mixture excuses a window's own mixture, but not values that no component has.
    """
    tolerance = fit.regime.tolerance.at(window.events)
    values = max(tolerance.values, LEAST_SUDDEN * window.events)
    price = toll * values + min(toll * tolerance.mixture, max(missed.mixture, 0))
    return min(price, max(_DECISIVE * fit.bits, window.events))


def _blend_bits(before: Weighed, after: Weighed) -> float:
    """The cost of a window that passes from one regime to another at the best tick."""
    gains = np.cumsum(before.tick_bits - after.tick_bits)
    return after.bits + float(gains.min()) + math.log2(len(gains))
