"""Which credits are edges: more than chance, and not the mirror image of a stronger one."""

import math
from collections.abc import Callable

import numpy as np

from eventscope.pcim.graph.attribution import Credit

_FALSE_EDGES = 0.01  # about the chance of any edge, where labels are independent
_FEWEST_EVENTS = 2.5  # One or two coincidences make no edge.
_CROWD = 3.0  # standard deviations by which weak credits must outnumber those that chance gives


def sure_gain(labels: int) -> float:
    """Chance gives one pair of labels a gain above g with a probability of about exp(-g)."""
    return math.log(labels**2 / _FALSE_EDGES)


def selected(credits: list[Credit], labels: int, alone: Callable[[Credit], float]) -> list[Credit]:
    """`alone` gives the gain that a cause would have if it were the only one."""
    credits = [credit for credit in credits if credit.events >= _FEWEST_EVENTS]
    sure = [credit for credit in credits if credit.gain >= sure_gain(labels)]
    groups = np.arange(labels)
    for credit in sure:
        groups[groups == groups[credit.cause]] = groups[credit.effect]
    kept = sure.copy()
    by_group: dict[int, list[Credit]] = {}
    for credit in credits:
        if groups[credit.cause] == groups[credit.effect] and credit.cause != credit.effect:
            by_group.setdefault(groups[credit.cause], []).append(credit)
    for group, inside in by_group.items():
        size = int(np.count_nonzero(groups == group))
        weak = [credit for credit in inside if credit.gain < sure_gain(labels)]
        crowd = _crowd(weak, size * (size - 1) - len(inside) + len(weak))
        kept += [one for one in crowd if not one.is_slow and alone(one) >= sure_gain(labels)]
    by_pair = {(credit.cause, credit.effect): credit for credit in kept}
    return [one for one in kept if not _mirrors(one, by_pair.get((one.effect, one.cause)))]


def _crowd(weak: list[Credit], pairs: int) -> list[Credit]:
    """Weak credits among labels that are joined anyway count only if there are many of them.

    This is Benjamini and Hochberg's rule with a margin, but only a gate: `_chance` runs low.
    """
    ranked = sorted(weak, key=lambda credit: -credit.gain)
    for count in range(len(ranked), 0, -1):
        by_chance = pairs * _chance(ranked[count - 1].gain)
        if count >= max(2 * by_chance, by_chance + _CROWD * math.sqrt(by_chance + 1)):
            return ranked[:count]
    return []


def _chance(gain: float) -> float:
    """That an unrelated cause gains this much in one of two windows. Eight make it likelier."""
    return math.erfc(math.sqrt(gain))


def _mirrors(credit: Credit, reverse: Credit | None) -> bool:
    """Labels logged a little out of order, or with a hidden cause, predict each other both ways.

    The weaker way is an edge of its own only if it is of like size, or takes place at other lags.
    """
    if reverse is None or 2 * credit.events >= reverse.events:
        return False
    return bool(credit.by_lag.argmax() <= reverse.by_lag.argmax() + 1)
