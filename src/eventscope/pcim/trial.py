"""The choice of a tree's tests and priors, by cross-validation on a sample of the events."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.events.views import Sequences
from eventscope.pcim.bits import packed
from eventscope.pcim.boundaries import elapsed_changes, elapsed_ladder
from eventscope.pcim.candidates import Candidates
from eventscope.pcim.charges import charges
from eventscope.pcim.context_tests import ElapsedTest, LastTest
from eventscope.pcim.folds import fold, sample, stacked
from eventscope.pcim.growth import LEAF, Charges, grow_tree, rate_children
from eventscope.pcim.histograms import Columns, index_columns, new_tally, sum_exposures
from eventscope.pcim.leaves import Belief, new_belief
from eventscope.pcim.model import Test
from eventscope.pcim.placing import place_rows
from eventscope.pcim.shards import scored_rows, total_exposure
from eventscope.pcim.states import picked
from eventscope.pcim.study import Swept
from eventscope.pcim.thinning import thinned_rows
from eventscope.workers import Executor

MOST_EVENTS = 50_000
_SAMPLED = 30_000  # of more than that
FEWEST_EVENTS = 100
_PARTS = 4
_WEIGHTS = (2.0, 1.0, 4.0, 0.5, 8.0, 16.0)  # Trial trees are grown with the first.
_CHARGES = (9.0, 6.0, 4.5, 3.0, 2.0, 1.0, 0.0)  # and with the least of these
_CONVINCING = 3.0  # nats, for a choice to beat a plainer one
_MOST_WORK = 100_000_000  # trees, times the entries of their table
_ROWS_AN_EVENT, _FEWEST_ROWS = 2, 3_000
_ROUGH = 20.0  # the charge in a tree that only guides the thinning


class Choice(NamedTuple):
    candidates: Candidates
    weight: float = 2.0  # the events that a leaf's parent counts for
    kappa: float = math.exp(-6)
    held_out: float = 0.0  # the trial's log-likelihood, less a constant


def choose(
    sequences: Sequences,
    candidates: Candidates,
    kappa: float | None,
    fits: Callable[[Candidates], bool],
    sweep: Callable[[Sequences, Sequence[Test]], Swept],
    executor: Executor,
) -> Choice:
    """One change to the tests after another is kept if it helps. A `kappa` is the user's.

    `fits` says whether the table of all the events has room for some tests.
    """
    some = sequences if len(sequences.ticks) <= MOST_EVENTS else sample(sequences, _SAMPLED)
    if scored_rows(some).sum() < FEWEST_EVENTS:
        return Choice(candidates)
    coarse = fine = candidates
    if candidates.refinable:
        coarse = _with_lags(candidates, elapsed_ladder(some, 16))
        fine = _with_lags(coarse, [*elapsed_ladder(some, 31), *elapsed_changes(some)])
    trial = _Trial(some, fine, kappa, sweep, executor)
    best = trial.judge(candidates)
    changes = [lambda _: _afforded(coarse, fits), lambda _: _afforded(fine, fits), _bounded]
    if some is sequences and candidates.refinable:  # More events would have use for more tests.
        changes.append(_renewing)
    tried = [candidates]
    for change in changes:
        if (other := change(best.candidates)) not in tried:
            tried.append(other)
            rival = trial.judge(other)
            if rival.held_out > best.held_out + _CONVINCING:
                best = rival
    return best


def _with_lags(candidates: Candidates, lags: list[float]) -> Candidates:
    others = dict.fromkeys([*candidates.others, *map(ElapsedTest, sorted(lags))])
    return candidates._replace(others=tuple(others))


def _afforded(candidates: Candidates, fits: Callable[[Candidates], bool]) -> Candidates:
    """With as many counts as there is room for."""
    if not candidates.refinable:
        return candidates
    halved = candidates._replace(windows=candidates.windows[1::2])
    options = (candidates, halved, halved._replace(thresholds=candidates.thresholds[:1]))
    return next(filter(fits, options), _renewing(candidates))


def _bounded(candidates: Candidates) -> Candidates:
    """Without the counts of all time, which may only tell one sequence from another."""
    return candidates._replace(windows=[each for each in candidates.windows if each[1] < math.inf])


def _renewing(candidates: Candidates) -> Candidates:
    """Without what came before the last event."""
    others = (
        test
        for test in candidates.others
        if not (isinstance(test, LastTest) and test.back > 1)
        and not (isinstance(test, ElapsedTest) and test.at_least > 1)
    )
    return candidates._replace(thresholds=[], others=tuple(others))


class _Job(NamedTuple):
    """One label's tree, with one part held out."""

    label: int
    fitted: Columns
    seen: NDArray[np.int32]
    held: Columns
    held_seen: NDArray[np.int32]


class _Trial:
    """One table of all the parts. Each in turn is held out from trees grown on the others."""

    def __init__(
        self,
        sequences: Sequences,
        candidates: Candidates,
        kappa: float | None,
        sweep: Callable[[Sequences, Sequence[Test]], Swept],
        executor: Executor,
    ) -> None:
        self.tests, self.executor = candidates.tests(), executor
        self.charges = (-math.log(kappa),) if kappa else _CHARGES
        self.beliefs = [new_belief(weight, None, len(sequences.ticks)) for weight in _WEIGHTS]
        parts = [sweep(fold(sequences, part, _PARTS), self.tests) for part in range(_PARTS)]
        # Each part's steps fit in an int64, but their sum might not.
        unit = max(parts[0].unit, sequences.clock.units(total_exposure(sequences)) / 2**61)
        self.priced = charges(self.tests, sequences, unit, 1.0, wary=not kappa)
        states, portions = stacked([self._thinned(part) for part in parts])
        steps = np.sum([portion.exposures for portion in portions], axis=0) / unit
        whole = index_columns(
            states._replace(exposures=steps.round().astype(np.int64)), len(self.tests)
        )
        jobs = []
        for portion in portions:
            is_held = portion.exposures > 0
            is_held[np.concatenate(portion.seen)] = True
            rows, exposures = packed(~is_held), np.empty_like(whole.exposures)
            sum_exposures(whole, rows, new_tally(len(self.tests)), exposures)
            fitted = whole._replace(everything=rows, exposures=exposures)
            held = whole._replace(everything=packed(is_held))
            for label, own in enumerate(portion.seen):
                rest = [other.seen[label] for other in portions if other is not portion]
                jobs.append(_Job(label, fitted, np.concatenate(rest), held, own))
        # Past the limit, jobs are taken at even steps of their size.
        jobs.sort(key=lambda job: (-len(job.seen), -len(job.held_seen)))
        self.jobs = jobs[:: max(len(jobs) * len(states.codes) // _MOST_WORK, 1)]

    def _thinned(self, part: Swept) -> Swept:
        """Most states are brief and see no event, so a weighted sample of them will do."""
        seen = np.concatenate(part.seen)
        size = max(_ROWS_AN_EVENT * len(seen), _FEWEST_ROWS)
        if len(part.states.keys) <= size + len(seen):
            return part
        columns = index_columns(part.states, len(self.tests))
        nodes = grow_tree(columns, seen, self.beliefs[0], self.priced._replace(base=_ROUGH), 0)
        exposures = part.states.exposures.astype(np.float64)
        rows, chances = thinned_rows(columns, exposures, seen, nodes, size)
        states = picked(part.states, rows)
        states = states._replace(exposures=(states.exposures / chances).astype(np.int64))
        return Swept(
            states, [rows.searchsorted(own).astype(np.int32) for own in part.seen], part.unit
        )

    def judge(self, candidates: Candidates) -> Choice:
        """The best priors for these tests: of those that are about as good, the plainest."""
        offered, priced = (
            set(candidates.tests()),
            self.priced._replace(extras=self.priced.extras.copy()),
        )
        priced.extras[[test not in offered for test in self.tests]] = math.inf
        bars = np.array(self.charges)
        if candidates.thresholds and len(bars) > 1:  # So many tests need some charge.
            bars = bars[:-1]
        priced = priced._replace(base=bars[-1])
        totals = np.sum(
            [
                *self.executor.map(
                    lambda job: self._scores(job, priced, bars - priced.base), self.jobs
                )
            ],
            axis=0,
        )
        charge = int(np.argmax(totals.max(axis=1) >= totals.max() - _CONVINCING))
        weight = int(np.argmax(totals[charge] >= totals[charge].max() - 1))
        kappa = math.exp(-self.charges[charge])
        return Choice(candidates, _WEIGHTS[weight], kappa, float(totals[charge, weight]))

    def _scores(self, job: _Job, priced: Charges, bars: NDArray[np.float64]) -> NDArray[np.float64]:
        """The held-out log-likelihood, by charge and weight."""
        nodes = grow_tree(job.fitted, job.seen, self.beliefs[0], priced, job.label)
        leaves, size = place_rows(job.held, nodes), len(nodes) + 1
        sums = np.empty((size, 2))
        sums[:, 0] = np.bincount(leaves[job.held_seen], minlength=size)
        sums[:, 1] = np.bincount(leaves, job.held.states.exposures, size)
        scores = np.empty((len(self.beliefs), len(nodes), len(bars)))
        for belief, below in zip(self.beliefs, scores, strict=True):
            _score_cut_back(nodes, belief, sums, bars, below)
        return scores[:, 0].T.copy()


@kernel
def _score_cut_back(
    nodes: NDArray[np.void],
    belief: Belief,
    sums: NDArray[np.float64],
    bars: NDArray[np.float64],
    below: NDArray[np.float64],
) -> None:
    """By node and bar: the log-likelihood of `sums`, without the splits that gain no more than it.

    `sums` has a line (count, exposure) for each leaf, and gets one for each other node.
    """
    for node in nodes:
        if node["test"] != LEAF:
            rate_children(belief, node, nodes)
    for place in range(len(nodes) - 1, -1, -1):
        node, yes = nodes[place], nodes[place]["yes"]
        if node["test"] != LEAF:
            for column in range(2):
                sums[place, column] = sums[yes, column] + sums[yes + 1, column]
        own = sums[place, 0] * math.log(node["rate"]) - sums[place, 1] * node["rate"]
        for bar in range(len(bars)):
            is_split = node["test"] != LEAF and node["gain"] > bars[bar]
            below[place, bar] = below[yes, bar] + below[yes + 1, bar] if is_split else own
