"""From the state table to each label's sum of trees.

First the common trees learn when anything happens at all. A label's own trees start from those if
held-out events favour it, so that rare labels borrow their timing from the rest.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from eventscope.events.views import Sequences
from eventscope.pcim.boosted.holdout import divide
from eventscope.pcim.boosted.rounds import Evidence, Term, Vector, boost, product, weighted_sum
from eventscope.pcim.boosted.shapes import Shape
from eventscope.pcim.boosted.thinning import Thinned, thin
from eventscope.pcim.boundaries import elapsed_changes, elapsed_ladder
from eventscope.pcim.candidates import Candidates
from eventscope.pcim.context_tests import ElapsedTest
from eventscope.pcim.growth import LEAF, UNSEEN
from eventscope.pcim.histograms import index_columns
from eventscope.pcim.model import Leaf, Split, Sum, Test, Tree
from eventscope.pcim.study import Fitted, Kind, Study
from eventscope.pcim.trees import fit_tree
from eventscope.workers import Executor

MOST_ROUNDS = 500
PATIENCE = 30  # rounds
# The nats to gain on held-out events, for any trees to beat none, and for more to beat fewer.
_CONVINCING, _WORTHWHILE = 2.0, 0.2
_SURPRISING = 8.0  # the same as the first, where a single tree finds nothing
_SPANS = (2, 3, 8, 16, 32)  # the numbers of recent events whose time is asked about
_RUNGS, _CUTS = 48, 6  # boundaries for the time since the last event, and for each of those


class _Boosted(NamedTuple):
    rate: float  # that the terms and the start multiply
    terms: list[Term]
    rates: Vector  # by row
    held_out: float = 0.0  # the log-likelihood


def _tests(candidates: Candidates, sequences: Sequences) -> Sequence[Test]:
    """A sum can follow a smooth curve, so it gets finer tests on elapsed time than a tree."""
    tests = candidates.tests()
    if not candidates.refinable:
        return tests
    clock, owners = sequences.clock, sequences.owners
    tests += map(ElapsedTest, [*elapsed_ladder(sequences, _RUNGS), *elapsed_changes(sequences)])
    for least in _SPANS:
        spans = sequences.ticks[least:] - sequences.ticks[:-least]
        spans = spans[(spans > 0) & (owners[least:] == owners[:-least])]
        if len(spans):
            # Closer together in the tails. Just off the gaps, which rounding might move across.
            levels = np.sin(np.linspace(0, np.pi / 2, _CUTS + 2)[1:-1]) ** 2
            steps = np.quantile(spans, levels, method="lower") * 1.0001 // clock.resolution
            fars = [clock.units(int(step) * clock.resolution) for step in np.unique(steps.clip(1))]
            tests += [ElapsedTest(far, least) for far in fars]
    return list(dict.fromkeys(tests))


def _fit(study: Study, executor: Executor) -> Iterator[Fitted]:
    division, numbers = divide(study), {test: at for at, test in enumerate(study.tests)}
    columns = index_columns(division.states, len(study.tests))

    def thinned(labels: slice, guess: Tree) -> Thinned:
        return thin(division, len(study.tests), labels, product(columns, [_term(guess, numbers)]))

    def refitted(table: Thinned, start: Vector, trial: _Boosted) -> _Boosted:
        """Once held-out training events have given the number of rounds, they are learned from."""
        if study.validation is not None:
            return trial
        rate, rates = _scaled(table.whole, start)
        terms = islice(boost(table.columns, table.whole, rates), len(trial.terms))
        return _Boosted(rate, list(terms), rates)

    # By row: what a label's sum may start from, in the trial and in the end.
    starts, common = [[product(columns, [])] * 2], []
    if len(study.seen) > 1:
        pooled = study._replace(
            seen=[np.concatenate(study.seen)], prior_rates=[sum(study.prior_rates)]
        )
        table = thinned(slice(None), guess := fit_tree(pooled, columns, 0).tree)
        trial = _stopped(table, flat := np.ones(len(table.rows)), guess)
        final = refitted(table, flat, trial)
        if common := [_tree(term, study.tests) for term in final.terms]:
            starts.append([product(columns, each.terms) for each in (trial, final)])

    def fit(label: int) -> Fitted:
        summary = fit_tree(study, columns, label)
        table = thinned(slice(label, label + 1), summary.tree)
        trials = [_stopped(table, start[table.rows], summary.tree) for start, _ in starts]
        choice = int(np.argmax([trial.held_out for trial in trials]))
        rate, terms, rates, _ = refitted(table, starts[choice][1][table.rows], trials[choice])
        # As for a net: no event was seen above this rate, and simulations cannot run away.
        ceiling = float(rates[table.whole.seen].max(initial=rate))
        own = Sum(rate, ceiling, [_tree(term, study.tests) for term in terms], bool(choice))
        return summary._replace(sum=own, common=common if choice else None)

    return executor.map(fit, range(len(study.seen)))


def _scaled(evidence: Evidence, start: Vector) -> tuple[float, Vector]:
    """The multiple of `start` that expects as many events as came."""
    rate = (len(evidence.seen) or UNSEEN) / (weighted_sum(start, evidence.exposures) or 1.0)
    return rate, rate * start


def _stopped(table: Thinned, start: Vector, single: Tree) -> _Boosted:
    """The sum with as many terms as fit the held-out events best."""
    _, columns, _, fitted, held = table
    rate, rates = _scaled(fitted, start)
    best, terms = _Boosted(rate, [], rates.copy(), held.log_likelihood(rates)), []
    for term in islice(boost(columns, fitted, rates), MOST_ROUNDS):
        terms.append(term)
        margin = _WORTHWHILE if best.terms else _CONVINCING if len(single) > 1 else _SURPRISING
        if (held_out := held.log_likelihood(rates)) > best.held_out + margin:
            best.rates[:] = rates
            best = best._replace(terms=terms.copy(), held_out=held_out)
        elif len(terms) >= len(best.terms) + PATIENCE:
            break
    return best


def _tree(term: Term, tests: Sequence[Test]) -> Tree:
    nodes = zip(*(part.tolist() for part in (*term.shape, term.factors)), strict=True)
    return [
        Leaf(factor) if test == LEAF else Split(tests[test], yes, yes + 1)
        for test, yes, factor in nodes
    ]


def _term(tree: Tree, numbers: dict[Test, int]) -> Term:
    nodes = [
        (numbers[node.test], node.yes, 0.0) if isinstance(node, Split) else (LEAF, 0, node.rate)
        for node in tree
    ]
    tests, yes, rates = map(np.array, zip(*nodes, strict=True))
    return Term(Shape(tests, yes), rates)


BOOSTED = Kind(_tests, _fit, has_thresholds=True)
