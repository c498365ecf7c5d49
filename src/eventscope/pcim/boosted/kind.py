"""From the state table to each label's sum of trees.

First the common trees learn when anything happens at all. A label's own trees start from those if
held-out events favour it, so that rare labels borrow their timing from the rest.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from eventscope.events.views import Sequences
from eventscope.pcim.boosted.holdout import Portion, divide
from eventscope.pcim.boosted.rounds import Evidence, Term, Vector, boost, weighted_sum
from eventscope.pcim.candidates import Candidates
from eventscope.pcim.context_tests import ElapsedTest
from eventscope.pcim.growth import LEAF
from eventscope.pcim.histograms import Columns, index_columns
from eventscope.pcim.model import Leaf, Split, Sum, Test, Tree
from eventscope.pcim.study import UNSEEN, Fitted, Kind, Study
from eventscope.pcim.trees import fit_tree
from eventscope.workers import Executor

COMMON = True
MOST_ROUNDS = 500
PATIENCE = 25  # rounds
_WORTHWHILE = 0.2  # nats on the held-out events, for more rounds to count as better
_SPANS = (2, 3, 4, 6, 8, 12, 16, 24, 32)  # the numbers of recent events whose time is asked about


class _Boosted(NamedTuple):
    rate: float  # that the terms and the start multiply
    terms: list[Term]
    rates: Vector  # by row
    held_out: float = 0.0  # the log-likelihood


def _tests(candidates: Candidates, sequences: Sequences) -> Sequence[Test]:
    """A sum can follow a smooth curve, so it gets finer tests on elapsed time than a tree."""
    tests = candidates.tests()
    if not any(isinstance(test, ElapsedTest) for test in tests):
        return tests
    clock, windows = sequences.clock, len(candidates.windows)
    owners = np.repeat(np.arange(len(sequences.starts)), np.diff(sequences.offsets))
    for least, count in [(1, 3 * windows), *((span, windows // 2) for span in _SPANS)]:
        spans = sequences.ticks[least:] - sequences.ticks[:-least]
        spans = spans[(spans > 0) & (owners[least:] == owners[:-least])]
        if len(spans):
            # Closer together in the tails. Just off the gaps, which rounding might move across.
            levels = np.sin(np.linspace(0, np.pi / 2, count + 2)[1:-1]) ** 2
            steps = np.quantile(spans, levels, method="lower") * 1.0001 // clock.resolution
            fars = [clock.units(int(step) * clock.resolution) for step in np.unique(steps.clip(1))]
            tests += [ElapsedTest(far, least) for far in fars]
    return list(dict.fromkeys(tests))


def _fit(study: Study, executor: Executor) -> Iterator[Fitted]:
    states, observed, whole, fitted, held = divide(study)
    columns, flat = index_columns(states, len(study.tests)), np.ones(len(states.keys))

    def stopped(labels: slice, start: Vector) -> _Boosted:
        return _stopped(columns, _evidence(fitted, labels), _evidence(held, labels), start)

    def refitted(labels: slice, start: Vector, trial: _Boosted) -> _Boosted:
        """Once held-out training events have given the number of rounds, they are learned from."""
        if fitted is whole:
            return trial
        rate, rates = _scaled(evidence := _evidence(whole, labels), start)
        return _Boosted(
            rate, list(islice(boost(columns, evidence, rates), len(trial.terms))), rates
        )

    starts, common = [(flat, flat)], []
    if COMMON and len(study.seen) > 1 and (trial := stopped(slice(None), flat)).terms:
        final = refitted(slice(None), flat, trial)
        starts.append((trial.rates / trial.rate, final.rates / final.rate))
        common = _trees(final.terms, study.tests)

    def fit(label: int) -> Fitted:
        own = slice(label, label + 1)
        trials = [stopped(own, start) for start, _ in starts]
        choice = int(np.argmax([trial.held_out for trial in trials]))
        rate, terms, rates, _ = refitted(own, starts[choice][1], trials[choice])
        # As for a net: no event was seen above this rate, and simulations cannot run away.
        ceiling = float(rates[study.seen[label]].max(initial=rate))
        return fit_tree(study, columns, label)._replace(
            log_likelihood=_evidence(observed, own).log_likelihood(np.minimum(rates, ceiling)),
            sum=Sum(rate, ceiling, _trees(terms, study.tests), follows_common=bool(choice)),
            common=common if choice else None,
        )

    return executor.map(fit, range(len(study.seen)))


def _evidence(portion: Portion, labels: slice) -> Evidence:
    return Evidence(portion.exposures, np.concatenate(portion.seen[labels]))


def _scaled(evidence: Evidence, start: Vector) -> tuple[float, Vector]:
    """The multiple of `start` that expects as many events as came."""
    rate = (len(evidence.seen) or UNSEEN) / (weighted_sum(start, evidence.exposures) or 1.0)
    return rate, rate * start


def _stopped(columns: Columns, fitted: Evidence, held: Evidence, start: Vector) -> _Boosted:
    """The sum with as many terms as fit the held-out events best."""
    rate, rates = _scaled(fitted, start)
    best, terms = _Boosted(rate, [], rates.copy(), held.log_likelihood(rates)), []
    for term in islice(boost(columns, fitted, rates), MOST_ROUNDS):
        terms.append(term)
        if (held_out := held.log_likelihood(rates)) > best.held_out + _WORTHWHILE:
            best.rates[:] = rates
            best = best._replace(terms=terms.copy(), held_out=held_out)
        elif len(terms) >= len(best.terms) + PATIENCE:
            break
    return best


def _trees(terms: list[Term], tests: Sequence[Test]) -> list[Tree]:
    return [
        [
            Leaf(factor) if test == LEAF else Split(tests[test], yes, yes + 1)
            for test, yes, factor in zip(
                *(part.tolist() for part in (*shape, factors)), strict=True
            )
        ]
        for shape, factors in terms
    ]


BOOSTED = Kind(_tests, _fit, has_thresholds=True)
