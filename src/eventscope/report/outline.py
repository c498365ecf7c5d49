"""A label's tree as an outline of "if" and "otherwise", cut to the questions that tell most."""

from dataclasses import dataclass

from eventscope.events.clock import Scale
from eventscope.pcim.model import Leaf, Split, Tree
from eventscope.pcim.wording import spoken_conditions

QUESTIONS = 11


@dataclass(frozen=True)
class Outcome:
    rate: float
    lift: float | None  # over the label's mean rate
    count: int
    finer: int  # the leaves that it stands for, if it is not one


@dataclass(frozen=True)
class Branch:
    condition: str | None  # None for the last of its list: all that remains
    then: "Outcome | list[Branch]"


def outline(tree: Tree, scale: Scale) -> list[Branch]:
    sums, asked = _sums(tree), _asked(tree)
    mean = sums[0][0] / sums[0][1] if sums[0][1] > 0 else 0

    def outcome(place: int) -> Outcome:
        node, (count, exposure, leaves) = tree[place], sums[place]
        if isinstance(node, Leaf):
            rate, finer = node.rate, 0
        else:
            rate, finer = count / exposure if exposure > 0 else 0.0, leaves
        return Outcome(rate, rate / mean if mean else None, count, finer)

    def branches(place: int) -> list[Branch]:
        if place not in asked:
            return [Branch(None, outcome(place))]
        node = asked[place]
        then = branches(node.yes) if node.yes in asked else outcome(node.yes)
        return [Branch(spoken_conditions([(node.test, True)], scale), then), *branches(node.no)]

    return branches(0)


def _asked(tree: Tree) -> dict[int, Split]:
    """The splits that are drawn: from the root down, always the next with the most gain."""
    splits = {place: node for place, node in enumerate(tree) if isinstance(node, Split)}
    asked: dict[int, Split] = {}
    reached = {0}
    while len(asked) < QUESTIONS and (waiting := sorted(reached & splits.keys() - asked.keys())):
        best = max(waiting, key=lambda place: splits[place].gain or 0)
        asked[best] = splits[best]
        reached |= {splits[best].yes, splits[best].no}
    return asked


def _sums(tree: Tree) -> list[tuple[int, float, int]]:
    """The events, exposure and leaves under each node."""
    sums = [(0, 0.0, 0)] * len(tree)
    for place, node in reversed(list(enumerate(tree))):
        if isinstance(node, Split):
            yes, no = sums[node.yes], sums[node.no]
            sums[place] = yes[0] + no[0], yes[1] + no[1], yes[2] + no[2]
        else:
            sums[place] = node.count or 0, node.exposure or 0.0, 1
    return sums
