"""The kind `conjoint`: one tree for all labels, so that rare ones learn from the others.

Beside the usual tests it may ask "which label?", and any test of a label about "the label itself".
Each label gets the tree as it reads for that label, in which leaves share their rates.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.bits import Words
from eventscope.pcim.context_tests import LastTest
from eventscope.pcim.growth import UNSEEN
from eventscope.pcim.histograms import index_columns, new_tally, sum_counts, sum_exposures
from eventscope.pcim.leaves import weigh_all
from eventscope.pcim.model import Leaf, Split, Tree, cause, window
from eventscope.pcim.study import Fitted, Study
from eventscope.pcim.trees import TREES, fitted, leaf_belief, leaf_prior, leaf_rate
from eventscope.workers import Executor

_UNASKED = -1  # in place of a test about a label that was not tried as a cause
_COUNTS, _STEPS = range(2)


class _Part(NamedTuple):
    """One label's share of a node."""

    label: int
    place: int  # in the label's own tree
    rows: Words
    events: NDArray[np.int64]  # lines (row, count)
    sums: NDArray[np.int64]  # the histograms of counts and of exposures; the totals come last


class _Node(NamedTuple):
    parts: list[_Part]
    rate: float  # for each step of exposure
    reach: float  # as in `growth.NODE`
    quiet: float
    known: frozenset[int]  # the causes that its path has asked about


class _Growth:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.columns = index_columns(study.states, len(study.tests))
        self.prior = leaf_prior(study, float(np.mean(study.prior_rates)))
        self.belief = leaf_belief(study, self.prior, sum(map(len, study.seen)))
        self.asked = _questions(study)
        # By question. Those about the label itself name no cause.
        tests, own = self.asked.max(axis=0), self.asked.shape[1] - len(study.tests)
        self.reaches, self.quiets = study.charges.reaches[tests], study.charges.quiets[tests]
        self.causes = np.append(np.full(own, _UNASKED), study.charges.causes)
        self.extras = np.append(np.zeros(own), study.charges.extras[:, 0])
        self.trees: list[Tree] = [[Leaf(0.0)] for _ in study.seen]
        self._tally, self._names = new_tally(len(study.tests)), itertools.count(1)

    def grow(self) -> None:
        root = []
        for label, seen in enumerate(self.study.seen):
            events = np.column_stack(np.unique(seen, return_counts=True)).astype(np.int64)
            sums = np.stack([self._counts(events), self.columns.exposures])
            root.append(_Part(label, 0, self.columns.everything, events, sums))
        rate = sum(map(len, self.study.seen)) / len(root) / (self.columns.exposures[-1] or 1)
        pending = [_Node(root, rate, self.study.charges.reaches[-1], 0.0, frozenset())]
        while pending:
            pending += self._children(pending.pop())

    def _children(self, node: _Node) -> list[_Node]:
        parts = node.parts
        totals = np.array([part.sums[:, -1] for part in parts], np.float64).T
        yes = np.zeros((2, self.asked.shape[1]))
        for part in parts:
            tests = self.asked[part.label]
            yes += part.sums[:, tests] * (tests != _UNASKED)
        by_test = self._gains(node, yes, totals.sum(axis=1), self.reaches, self.quiets)
        by_test -= self.extras * ~np.isin(self.causes, list(node.known))

        # The best division of the labels is a cut in the order of their rates. It is charged for
        # being one of so many sets of its size.
        rates = (self.prior.shape + totals[_COUNTS]) / (self.prior.time + self._time(totals))
        order, sizes = np.argsort(rates, kind="stable"), np.arange(1, len(parts))
        by_label = self._gains(node, totals[:, order].cumsum(axis=1)[:, :-1], totals.sum(axis=1))
        by_label -= np.log((len(parts) + 1 - sizes) / sizes).cumsum()

        if by_label.max(initial=0) > by_test.max(initial=0):
            sides = np.split(order, [by_label.argmax() + 1])
            return [self._child(node, [parts[index] for index in side]) for side in sides]
        if by_test.max(initial=0) > 0:
            # Rounding may tell apart tests that divide the node alike. The first of them wins.
            return self._split(node, int(np.argmax(by_test >= by_test.max() * (1 - 1e-9))))
        self._finish(node, totals.sum(axis=1))
        return []

    def _child(
        self, node: _Node, parts: list[_Part], reach: float = math.inf, quiet: float = 0
    ) -> _Node:
        sums = np.array([part.sums[:, -1:] for part in parts], np.float64).sum(axis=0)
        _, rate, reach, quiet = self._weighed(node, sums, reach, quiet)[:, 0]
        return _Node(parts, rate, reach, quiet, node.known)

    def _weighed(
        self, node: _Node, sums: NDArray[Any], reach: Any = math.inf, quiet: Any = 0
    ) -> NDArray[np.float64]:
        leaves = np.empty((4, sums.shape[1]))
        leaves[:2] = sums
        leaves[2], leaves[3] = np.minimum(reach, node.reach), np.maximum(quiet, node.quiet)
        weigh_all(self.belief, node.rate, leaves)
        return leaves

    def _time(self, sums: NDArray[Any]) -> Any:
        return sums[_STEPS] * self.study.unit

    def _gains(
        self,
        node: _Node,
        yes: NDArray[Any],
        whole: NDArray[Any],
        reach: Any = math.inf,
        quiet: Any = 0,
    ) -> NDArray[np.float64]:
        no = (whole[:, None] - yes).clip(0)
        first, second = self._weighed(node, yes, reach)[0], self._weighed(node, no, quiet=quiet)[0]
        unsplit = self._weighed(node, whole[:, None])[0]
        # Sums of floats leave crumbs of exposure on a side that has none.
        empty = [
            (sums[_COUNTS] == 0) & (sums[_STEPS] <= 1e-12 * whole[_STEPS]) for sums in (yes, no)
        ]
        gains = first + second - unsplit - self.study.charges.base
        return np.where(empty[0] | empty[1], -math.inf, gains)

    def _split(self, node: _Node, question: int) -> list[_Node]:
        yes, no, reach, quiet = [], [], self.reaches[question], self.quiets[question]
        for part in node.parts:
            test, tree = self.asked[part.label, question], self.trees[part.label]
            if test == _UNASKED:
                no.append(part)
                continue
            # A split shows a cause of this label only if the label's own events bear it out.
            own = node._replace(
                rate=(part.sums[_COUNTS, -1] or UNSEEN) / (part.sums[_STEPS, -1] or 1)
            )
            gains = self._gains(own, part.sums[:, [test]], part.sums[:, -1], reach, quiet)
            (gain,) = (gains - self.extras[question]).round(3).tolist()
            place = len(tree)
            tree[part.place] = Split(
                self.study.tests[test], place, place + 1, gain if gain > 0 else None
            )
            tree += [Leaf(0.0), Leaf(0.0)]
            sides = self._divided(part, self.columns.holds.of(test))
            yes.append(sides[0]._replace(place=place))
            no.append(sides[1]._replace(place=place + 1))
        node = node._replace(known=node.known | {self.causes[question]})
        return [self._child(node, yes, reach), self._child(node, no, quiet=quiet)]

    def _divided(self, part: _Part, holds: Words) -> list[_Part]:
        """Where a test holds, and where not. Only the side with fewer rows is summed."""
        rows = part.events[:, 0]
        inside = (holds.view(np.uint8)[rows >> 3] >> (rows & 7) & 1).astype(np.bool_)
        sides = [
            part._replace(rows=part.rows & holds, events=part.events[inside]),
            part._replace(rows=part.rows & ~holds, events=part.events[~inside]),
        ]
        small = min(sides, key=lambda side: int(np.bitwise_count(side.rows).sum()))
        sums = np.stack([self._counts(small.events)] * 2)
        sum_exposures(self.columns, small.rows, self._tally, sums[_STEPS])
        return [side._replace(sums=sums if side is small else part.sums - sums) for side in sides]

    def _counts(self, events: NDArray[np.int64]) -> NDArray[np.int64]:
        counts = np.empty_like(self.columns.exposures)
        sum_counts(self.columns, events, self._tally, counts)
        return counts

    def _finish(self, node: _Node, whole: NDArray[np.float64]) -> None:
        parts, rate = node.parts, float(node.rate / self.study.unit)
        if not self.study.weight:
            rate = leaf_rate(self.prior, int(whole[_COUNTS]), float(self._time(whole)))
        name = next(self._names) if len(parts) > 1 else None
        for part in parts:
            count, steps = part.sums[:, -1].tolist()
            self.trees[part.label][part.place] = Leaf(rate, count, steps * self.study.unit, name)


def _questions(study: Study) -> NDArray[np.intp]:
    """By label, the test that each question comes to: first those of the label itself."""
    numbers = {label: number for number, label in enumerate(study.sequences.label_names)}
    own: dict[object, NDArray[np.intp]] = {}
    for index, test in enumerate(study.tests):
        if (label := cause(test)) is not None:
            form = type(test), test.back if isinstance(test, LastTest) else window(test)
            own.setdefault(form, np.full(len(numbers), _UNASKED))[numbers[label]] = index
    plain = np.tile(np.arange(len(study.tests)), (len(numbers), 1))
    return np.column_stack([*own.values(), plain])


def _fit(study: Study, _: Executor) -> Iterator[Fitted]:
    growth = _Growth(study)
    growth.grow()
    return (fitted(tree, growth.prior) for tree in growth.trees)


CONJOINT = TREES._replace(fit=_fit)
