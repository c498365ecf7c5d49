"""Why a window is odd: the counts furthest from what normal predicts, by name."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eventscope.cubescope.features import VARIETY
from eventscope.cubescope.ledger import Ledger
from eventscope.cubescope.lexicon import Picked
from eventscope.cubescope.patrol import Post
from eventscope.cubescope.volume import deviance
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
        return _strength(self.observed, self.expected)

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
    by_row: Callable[[int, int], str]  # given an attribute, and a row of the vocabulary
    in_run: Picked  # of the values of the run's cubes

    def value(self, attribute: int, key: int) -> str:
        if key < 0:
            return self.in_run.spellings.name(self.in_run.numbers[-1 - key])
        return self.by_row(attribute, key) if key else DISTINCT


class _Mark(NamedTuple):
    """A reason before it is named, which few are."""

    strength: float
    observed: int
    expected: float
    # Each attribute, and a key: its value's row; -1 - its place in the run if it is new; or 0.
    parts: tuple[tuple[int, int], ...]
    is_varied: bool

    def named(self, names: Names) -> Reason:
        parts = tuple((attribute, names.value(attribute, key)) for attribute, key in self.parts)
        return Reason(
            JOINT.join(names.attributes[one] for one, _ in parts) + VARIED * self.is_varied,
            JOINT.join(value for _, value in parts),
            self.observed,
            self.expected,
            parts if self.parts[0][1] else (),
        )


def explain(post: Post, at: int, held: Ledger, names: Names) -> tuple[Reason, ...]:
    """For a window just scored, strongest first. A pair must say twice as much as its values."""
    window, marks = post.sheet[at], list(_marks(post, at, held, len(names.attributes)))
    # A value is named once, by its events if they stand out.
    singles = {mark.parts: mark for mark in marks if mark.is_varied}
    singles |= {mark.parts: mark for mark in marks if len(mark.parts) == 1 and not mark.is_varied}
    kept = list(singles.values())
    for pair in (mark for mark in marks if len(mark.parts) == 2):
        own = (singles[part,] for part in pair.parts if (part,) in singles)
        if all(2 * single.strength < pair.strength for single in own):
            kept.append(pair)
    kept.sort(key=lambda mark: -mark.strength)
    reasons = [mark.named(names) for mark in kept[:_MOST]]
    if abs(window["deviation"]) > _ODD_VOLUME or not reasons:
        events, expected = round(window["events"]), round(float(window["expected"]), 3)
        # A value that only restates the total comes after it.
        place = sum(mark.strength > 1.1 * _strength(events, expected) for mark in kept[:_MOST])
        reasons.insert(place, Reason(VOLUME, ALL_EVENTS, events, expected))
    return tuple(reasons[:_MOST])


def _strength(observed: int, expected: float) -> float:
    return deviance(observed, max(expected, _LEAST_EXPECTED))


def _marks(post: Post, at: int, held: Ledger, attributes: int) -> Iterator[_Mark]:
    """The features that stand out most."""
    odd, members = post.marks.odd[: post.sheet[at]["marked"]], post.listing.members.tolist()
    distances = -np.abs(np.sqrt(odd["count"]) - np.sqrt(odd["expected"]))
    if len(odd) > _CONSIDERED:
        near = distances <= np.partition(distances, _CONSIDERED)[_CONSIDERED]
        odd, distances = odd[near], distances[near]
    base = post.cubes.first_values.item(at)

    def key_of(value: int) -> int:
        row = post.cubes.rows.item(base + value) if value >= 0 else 0
        return int(row if row >= 0 else -1 - base - value)

    for feature, count, mean in odd[distances.argsort(kind="stable")[:_CONSIDERED]].tolist():
        if feature < 0:
            family = held.families.item(-1 - feature)
            first, second = divmod(held.keys.item(-1 - feature), 2**32)
        else:
            first, second, family, _, _ = post.listing.features.item(feature)
            first, second = key_of(first), key_of(second)
        one, other = members[family]
        parts = ((one, first),) if one == other else ((one, first), (other, second))
        observed, expected = round(count), round(mean, 3)
        is_varied = family // attributes == VARIETY
        yield _Mark(_strength(observed, expected), observed, expected, parts, is_varied)
