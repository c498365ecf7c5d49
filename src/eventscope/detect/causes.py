"""The fewest slices that account for a difference between the events seen and those expected.

A slice is scored by the likelihood ratio of "it moved, and the rest did not", less a charge for
each condition. A beam search takes the best, removes its rows, and goes on while much is left.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.statistic import deviances

Condition = tuple[int, int]  # an attribute's number, and a value's code
Slice = tuple[Condition, ...]  # in order

MOST_CONDITIONS = 3
_BEAM = 3
_CHARGE = 0.02  # of a slice's deviance, which a further condition must add
_LEFT = 0.1  # of the difference, under which the rest is not looked into


class Difference(NamedTuple):
    """Rows, or distinct tuples, each with its part of the events observed and expected."""

    codes: list[NDArray[np.uint32]]  # by attribute
    observed: NDArray[np.float64]
    expected: NDArray[np.float64]

    def within(self, conditions: Slice) -> NDArray[np.bool_]:
        inside = np.ones(len(self.observed), np.bool_)
        for attribute, code in conditions:
            inside &= self.codes[attribute] == code
        return inside

    def only(self, kept: NDArray[np.bool_]) -> "Difference":
        return Difference(
            [own[kept] for own in self.codes], self.observed[kept], self.expected[kept]
        )


class Cause(NamedTuple):
    conditions: Slice
    observed: float
    expected: float
    nats: float  # the deviance, less the charges


def fewest_slices(
    difference: Difference, sign: int, most: int, noise: float = 1.0, given: Slice = ()
) -> list[Cause]:
    """Within the slice `given`, in the order of their finding. `sign` is 1 for a rise, or -1.

    `noise` is the variance of a count over its mean. A first cause with no further condition says
    that the difference lies in all of the slice alike.
    """
    left, causes = difference.only(difference.within(given)), list[Cause]()
    whole = sign * (left.observed.sum() - left.expected.sum())
    while len(causes) < most and sign * (left.observed.sum() - left.expected.sum()) > _LEFT * max(
        whole, 0
    ):
        cause = _best_slice(left, sign, noise, given)
        if causes and cause.conditions == given:
            break
        causes.append(cause)
        left = left.only(~left.within(cause.conditions))
    return causes


def _best_slice(difference: Difference, sign: int, noise: float, given: Slice) -> Cause:
    observed, expected = float(difference.observed.sum()), float(difference.expected.sum())
    best = Cause(given, observed, expected, sign * float(deviances(observed, expected)))
    beam = [best]
    for depth in range(1, MOST_CONDITIONS + 1 - len(given)):
        found = {
            cause.conditions: cause
            for wider in beam
            for cause in _narrower(difference, wider.conditions, sign, noise, depth)
        }
        beam = sorted(found.values(), key=lambda cause: -cause.nats)[:_BEAM]
        best = max([best, *beam], key=lambda cause: cause.nats)
    return best


def _narrower(
    difference: Difference, conditions: Slice, sign: int, noise: float, depth: int
) -> Iterator[Cause]:
    """The best slices with one more condition, for each attribute that has none yet."""
    own = difference.only(difference.within(conditions))
    for attribute, codes in enumerate(own.codes):
        if attribute not in dict(conditions) and len(codes):
            values, places = np.unique(codes, return_inverse=True)
            observed, expected = (np.bincount(places, events) for events in own[1:])
            charge = depth * noise * (2 + np.log(len(values)))
            nats = sign * deviances(observed, expected) * (1 - _CHARGE) ** depth - charge
            for at in np.argsort(-nats, kind="stable")[:_BEAM]:
                narrowed = tuple(sorted([*conditions, (attribute, int(values[at]))]))
                yield Cause(narrowed, float(observed[at]), float(expected[at]), float(nats[at]))
