"""Why a window is odd: the counts furthest from what normal predicts, by name."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.baseline import Assessment
from eventscope.cubescope.features import VARIETY, Listing
from eventscope.cubescope.ledger import ALONE, Ledger
from eventscope.cubescope.volume import Forecast, deviance
from eventscope.text import figure, quoted

VOLUME, ALL_EVENTS, DISTINCT = "volume", "(all events)", "(distinct values)"
JOINT, VARIED = " & ", " (distinct events)"
_MOST = 5
_CONSIDERED = 100
_ODD_VOLUME = 2.5  # standard deviations
_LEAST_EXPECTED = 0.01  # events, in ranking


class Reason(NamedTuple):
    attribute: str
    value: str
    observed: int
    expected: float
    parts: tuple[tuple[int, str], ...] = ()  # each value, with its attribute's number

    @property
    def strength(self) -> float:
        return deviance(self.observed, max(self.expected, _LEAST_EXPECTED))

    def __str__(self) -> str:
        expected = figure(self.expected, 2) if self.expected >= 0.05 else "none"
        counts = f"{self.observed:,} against {expected} expected"
        if self.value == ALL_EVENTS:
            return f"events: {counts}"
        if self.value == DISTINCT:
            return f"distinct values of {self.attribute}: {counts}"
        return f"{self.attribute} {quoted(self.value)}: {counts}"


class Names(NamedTuple):
    attributes: Sequence[str]
    members: NDArray[np.int64]  # the two attributes of each family
    by_row: Callable[[int, int], str]  # given an attribute, and a row of the vocabulary
    in_cube: Callable[[int, int], str]  # given an attribute, and a value of the cube


def explain(
    events: int, forecast: Forecast, listing: Listing, seen: Assessment, held: Ledger, names: Names
) -> tuple[Reason, ...]:
    """Strongest first. A pair must say twice as much as either of its values."""
    marks = seen.marks
    counts, expected = marks.counts[: seen.size], marks.expected[: seen.size]
    distances = np.abs(np.sqrt(counts) - np.sqrt(expected))
    singles: dict[tuple[int, str], Reason] = {}
    varied: dict[tuple[int, str], Reason] = {}
    pairs = []
    for at in np.argsort(-distances, kind="stable")[:_CONSIDERED].tolist():
        family, values = _identify(int(marks.features[at]), listing, held, names)
        parts = list(dict.fromkeys(zip(names.members[family].tolist(), values, strict=True)))
        reason = Reason(
            JOINT.join(names.attributes[attribute] for attribute, _ in parts),
            JOINT.join(value for _, value in parts),
            round(counts[at]),
            round(float(expected[at]), 3),
            () if values[0] is DISTINCT else tuple(parts),
        )
        if family // len(names.attributes) == VARIETY:
            varied[parts[0]] = reason._replace(attribute=reason.attribute + VARIED)
        elif len(parts) == 1:
            singles[parts[0]] = reason
        else:
            pairs.append((reason, parts))
    singles = varied | singles  # A value is named once, by its events if they stand out.
    reasons = list(singles.values())
    for reason, parts in pairs:
        if all(2 * singles[part].strength < reason.strength for part in parts if part in singles):
            reasons.append(reason)
    reasons.sort(key=lambda reason: -reason.strength)
    if abs(forecast.deviation) > _ODD_VOLUME or not reasons:
        volume = Reason(VOLUME, ALL_EVENTS, events, round(forecast.expected, 3))
        # A value that only restates the total comes after it.
        place = sum(reason.strength > 1.1 * volume.strength for reason in reasons)
        reasons.insert(place, volume)
    return tuple(reasons[:_MOST])


def _identify(
    feature: int, listing: Listing, held: Ledger, names: Names
) -> tuple[int, tuple[str, str]]:
    """A marked feature's family and the names of its two values."""
    if feature < 0:
        family, key = int(held.families[-1 - feature]), int(held.keys[-1 - feature])
        first, second = divmod(key, 2**32)
        if first:
            one, other = names.members[family]
            second = second if second < ALONE else first
            return family, (names.by_row(one, first), names.by_row(other, second))
    else:
        first, second, family = (int(column[feature]) for column in listing.features[:3])
        if first >= 0:
            one, other = names.members[family]
            return family, (names.in_cube(one, first), names.in_cube(other, second))
    return family, (DISTINCT, DISTINCT)
