"""From the state table to each label's sum of trees.

First the common trees learn when anything happens at all. A label's own trees start from those if
held-out events favour it, so that rare labels borrow their timing from the rest.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.events.views import Sequences
from eventscope.pcim.boosted.holdout import divide
from eventscope.pcim.boosted.rounds import Evidence, boost, fit_term
from eventscope.pcim.boosted.terms import Term, Vector, product, weighted_sum
from eventscope.pcim.boosted.thinning import Thinned, thin
from eventscope.pcim.boundaries import elapsed_changes, elapsed_ladder
from eventscope.pcim.candidates import Candidates
from eventscope.pcim.context_tests import ElapsedTest
from eventscope.pcim.growth import LEAF, UNSEEN
from eventscope.pcim.histograms import index_columns
from eventscope.pcim.model import Leaf, Split, Sum, Test, Tree
from eventscope.pcim.study import Fitted, Kind, Study
from eventscope.pcim.trees import grow_nodes, read_nodes
from eventscope.workers import Executor

MOST_ROUNDS = 500
PATIENCE = 30  # rounds
_RARE, _RACE = 2_000, 20  # A label with fewer events chooses its start after so many rounds.
_PLENTY = 5_000  # events, with which the held-out ones are needed only for the factors
_MOST_COMMON = 100_000  # events that the common trees are fitted to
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
    division = divide(study)
    columns = index_columns(division.states, len(study.tests))
    holds = columns.holds.whole()

    def finished(trial: _Trial, start: list[Term]) -> _Boosted:
        """Once held-out training events have given the number of rounds, they are learned from."""
        best, table = trial.run(MOST_ROUNDS), trial.table
        if study.validation is not None:
            return best
        rate, rates = _scaled(table, table.whole, start)
        if len(table.whole.seen) < _PLENTY:
            rounds = boost(table.holds, table.banks, table.whole, rates)
        else:
            rounds = (fit_term(table.holds, term.shape, table.whole, rates) for term in best.terms)
        return _Boosted(rate, list(islice(rounds, len(best.terms))), rates)

    # What a label's sum may start from, in the trial and in the end.
    starts: list[tuple[list[Term], list[Term]]] = [([], [])]
    if len(study.seen) > 1:
        seen = np.concatenate(study.seen)
        pooled = study._replace(seen=[seen], prior_rates=[sum(study.prior_rates)])
        guide, every = grow_nodes(pooled, columns, 0), -(-len(seen) // _MOST_COMMON)
        trial = _Trial(thin(division, columns, slice(None), guide, every), [], guide)
        if terms := finished(trial, []).terms:
            starts.append((trial.best.terms, terms))
    common = [_tree(term, study.tests) for term in starts[-1][1]]
    common_rates, steps = (
        product(holds, starts[-1][1]),
        study.states.exposures.astype(float),
    )

    def fit(label: int) -> Fitted:
        guide = grow_nodes(study, columns, label)
        table = thin(division, columns, slice(label, label + 1), guide)
        trials = [_Trial(table, start, guide) for start, _ in starts]
        # A short race favours the common trees' head start, which many events soon make up for.
        is_rare = len(study.seen[label]) < _RARE
        rounds = _RACE if is_rare else max(len(trials[0].run(MOST_ROUNDS).terms), _RACE)
        choice = int(np.argmax([trial.run(rounds).held_out for trial in trials]))
        rate, terms, rates, _ = finished(trials[choice], starts[choice][1])
        # As for a net: no event was seen above this rate, and simulations cannot run away.
        ceiling = float(rates[table.whole.seen].max(initial=rate))
        own = Sum(rate, ceiling, [_tree(term, study.tests) for term in terms], bool(choice))
        # The sum was fitted to a sample of the table, so only the whole can give its likelihood.
        rates = product(holds, terms)
        if choice:
            rates *= common_rates
        rates = np.minimum(rates, ceiling / rate, out=rates)[: len(steps)]
        logs = np.log(rate * rates[study.seen[label]]).sum()
        return read_nodes(study, guide, label)._replace(
            log_likelihood=float(logs - rate * study.unit * weighted_sum(rates, steps)),
            sum=own,
            common=common if choice else None,
        )

    return executor.map(fit, range(len(study.seen)))


def _scaled(table: Thinned, evidence: Evidence, start: list[Term]) -> tuple[float, Vector]:
    """The multiple of `start` that expects as many events as came."""
    rates = product(table.holds, start)[: len(evidence.exposures)]
    rate = (len(evidence.seen) or UNSEEN) / (weighted_sum(rates, evidence.exposures) or 1.0)
    return rate, rate * rates


class _Trial:
    """Boosting without the held-out events. `single` is the nodes of an ordinary tree."""

    def __init__(self, table: Thinned, start: list[Term], single: NDArray[np.void]) -> None:
        self.table, self._first_margin = table, _CONVINCING if len(single) > 1 else _SURPRISING
        rate, self._rates = _scaled(table, table.fitted, start)
        self.best = _Boosted(rate, [], self._rates.copy(), table.held.log_likelihood(self._rates))
        self._rounds = boost(table.holds, table.banks, table.fitted, self._rates)
        self._terms: list[Term] = []

    def run(self, rounds: int) -> _Boosted:
        """Go on to so many rounds in all. Gives the sum that fits the held-out events best."""
        while len(self._terms) < min(rounds, len(self.best.terms) + PATIENCE):
            if (term := next(self._rounds, None)) is None:
                break
            self._terms.append(term)
            margin = _WORTHWHILE if self.best.terms else self._first_margin
            held_out = self.table.held.log_likelihood(self._rates)
            if held_out > self.best.held_out + margin:
                self.best.rates[:] = self._rates
                self.best = self.best._replace(terms=self._terms.copy(), held_out=held_out)
        return self.best


def _tree(term: Term, tests: Sequence[Test]) -> Tree:
    factors = iter(term.factors.tolist())
    return [
        Leaf(next(factors)) if test == LEAF else Split(tests[test], yes, yes + 1)
        for test, yes in zip(*(part.tolist() for part in term.shape), strict=True)
    ]


BOOSTED = Kind(_tests, _fit, has_thresholds=True)
