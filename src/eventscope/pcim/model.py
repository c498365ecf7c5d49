"""A model in memory. Durations and rates are in the units of its scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from eventscope.events.clock import Scale
from eventscope.events.tallies import Components, Regimes
from eventscope.pcim.context_tests import ContextTest, ElapsedTest, LastTest, NeighbourTest

# The input options that a model remembers. The observed period belongs to a file, not to a model.
ROLES = (
    *("time", "label", "by", "ties", "count", "observed", "covariates"),
    *("tz", "time_unit", "epoch", "time_format"),
)


class CountTest(NamedTuple):
    """Holds while at least so many events of a label are older than `near`, up to `far`."""

    label: str
    near: float
    far: float
    at_least: int


Test = CountTest | ContextTest


def window(test: Test) -> tuple[float, float, int]:
    """The near and far ages between which a test counts, and how many it needs.

    A test that counts nothing in particular has the whole past.
    """
    if isinstance(test, CountTest):
        return test.near, test.far, test.at_least
    if isinstance(test, ElapsedTest):
        return 0.0, test.far, test.at_least
    return 0.0, test.far if isinstance(test, NeighbourTest) else math.inf, 1


def cause(test: Test) -> str | None:
    """The label that a test asks about, if it is about one."""
    return test.label if isinstance(test, CountTest | LastTest | NeighbourTest) else None


def implies(test: Test, other: Test) -> bool:
    if type(test) is not type(other) or cause(test) != cause(other):
        return False
    if not isinstance(test, CountTest | ElapsedTest | NeighbourTest):
        return test == other
    (near, far, least), (other_near, other_far, other_least) = window(test), window(other)
    return other_near <= near and far <= other_far and least >= other_least


@dataclass(frozen=True)
class Split:
    test: Test
    yes: int  # places in the tree
    no: int
    gain: float | None = None  # in nats, after the prior's charge


@dataclass(frozen=True)
class Leaf:
    rate: float
    count: int | None = None  # what it was learned from; unknown in a hand-written model
    exposure: float | None = None
    shared: int | None = None  # leaves with one number have one rate, fitted to all their events


# The root comes first, and every node before its children.
Tree = list[Split | Leaf]
# A test, and the answer to it.
Condition = tuple[Test, bool]


# The counts that a feature tells apart. Any other is rounded down to one of these.
FEATURE_COUNTS = (*range(1, 16), *(round(16 * 1.25**step) for step in range(25)))
LARGEST_LOG_FACTOR = 200.0  # of a label's features together; keeps every rate finite


@dataclass(frozen=True)
class Feature:
    """A term of a Poisson network. It multiplies a rate by `exp(weight * value(count))`."""

    label: str
    near: float
    far: float
    weight: float
    # What it was learned from: the events and the time with a count above 0.
    count: int | None = None
    exposure: float | None = None
    gain: float | None = None  # in nats when it was added, after the prior's charge
    per: float | None = None  # what the count is divided by, if not the window's width

    def value(self, count: int) -> float:
        """The paper's feature. For an unbounded window that is always 0, so we use the count."""
        width = 1 if self.far == math.inf else self.far - self.near
        return math.log1p(count / (self.per or width))


@dataclass(frozen=True)
class Sum:
    """A rate, times a factor from each of many trees: the `rate` of the leaf that holds."""

    rate: float
    ceiling: float  # on the product
    trees: list[Tree]
    follows_common: bool = False


Direction = Literal["raises", "lowers", "mixed"]


@dataclass(frozen=True)
class Edge:
    """One label's bearing on another's rate, or on its own."""

    cause: str
    effect: str
    gain: float | None  # the nats that the fit would lose without it; unknown if hand-written
    lag: float | None  # the typical one
    direction: Direction
    near: float = 0.0  # the lags at which it acts most
    far: float | None = None  # None is unbounded
    linked: bool = False  # whether it acts mostly from a linked sequence


class Prior(NamedTuple):
    """A Gamma prior on a leaf's rate: as if `rate` had been seen for `time`."""

    rate: float
    time: float

    @property
    def shape(self) -> float:
        return self.rate * self.time


@dataclass(frozen=True)
class Model:
    scale: Scale
    trees: dict[str, Tree]
    features: dict[str, list[Feature]] = field(default_factory=dict)  # they scale a tree's rate
    ceilings: dict[str, float] = field(default_factory=dict)  # but to no more than these rates
    # A label with a sum takes its rate from that. Its entry in `trees` is a summary for people.
    sums: dict[str, Sum] = field(default_factory=dict)
    common: list[Tree] = field(default_factory=list)  # further trees of the sums that follow them
    priors: dict[str, Prior] = field(default_factory=dict)
    # For labels that came in batches: how many arrivals there were of each size.
    batches: dict[str, dict[int, int]] = field(default_factory=dict)
    # Labels without a tree of their own, under the name of the tree that they share.
    pools: dict[str, list[str]] = field(default_factory=dict)
    links: list[tuple[str, str]] = field(default_factory=list)  # pairs of sequences
    components: Components | None = None  # what labels the events, where no column does
    regimes: Regimes | None = None  # what judges the windows, for regime tests
    edges: list[Edge] | None = None  # None where they were not measured
    roles: dict[str, str] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)  # a record for people; never read back

    @property
    def leaves(self) -> int:
        """The number of rules. A feature counts as one, since it too is one parameter."""
        return sum(len(rule_places(tree)) for tree in self.trees.values()) + self.feature_count

    @property
    def feature_count(self) -> int:
        return sum(map(len, self.features.values()))

    @property
    def longest_lag(self) -> float:
        """The age past which an event changes no test any more."""
        windows = {window(test)[:2] for label in self.trees for test in self.tests(label)}
        windows |= {(each.near, each.far) for own in self.features.values() for each in own}
        return max((near if far == math.inf else far for near, far in windows), default=0.0)

    def mean_batch(self, label: str) -> float:
        sizes = self.batches.get(label, {1: 1})
        return sum(size * count for size, count in sizes.items()) / sum(sizes.values())

    def causes(self, label: str) -> set[str]:
        """The labels whose events can change this label's rate."""
        tests = self.tests(label)
        if any(isinstance(test, LastTest | ElapsedTest) for test in tests):
            return set(self.trees)
        asked = {name for test in tests if (name := cause(test)) is not None}
        return asked | {feature.label for feature in self.features.get(label, [])}

    def asks(self, kind: type) -> bool:
        """Whether any label's rate depends on this kind of test."""
        return any(isinstance(test, kind) for label in self.trees for test in self.tests(label))

    def tests(self, label: str) -> list[Test]:
        trees = [self.trees[label]]
        if own := self.sums.get(label):
            trees += own.trees + (self.common if own.follows_common else [])
        return [node.test for tree in trees for node in tree if isinstance(node, Split)]


def rule_places(tree: Tree) -> list[list[int]]:
    """The places of the leaves, with those that share a rate together."""
    places: dict[tuple[bool, int], list[int]] = {}
    for place, node in enumerate(tree):
        if isinstance(node, Leaf):
            places.setdefault((node.shared is None, node.shared or place), []).append(place)
    return list(places.values())


def paths(tree: Tree) -> Iterator[tuple[int, list[Condition]]]:
    """Each node's place, and the conditions that lead to it, less those that others imply."""
    pending: list[tuple[int, list[Condition]]] = [(0, [])]
    while pending:
        place, path = pending.pop()
        yield place, path
        node = tree[place]
        if isinstance(node, Split):
            test = node.test
            no = [(old, holds) for old, holds in path if holds or not implies(old, test)]
            yes = [(old, holds) for old, holds in path if not (holds and implies(test, old))]
            pending += [(node.no, [*no, (test, False)]), (node.yes, [*yes, (test, True)])]
