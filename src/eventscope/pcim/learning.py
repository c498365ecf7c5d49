"""From sequences to a model: choose the tests, sweep once, and grow a tree for each label."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import InputError
from eventscope.events.clock import Scale
from eventscope.events.views import Sequences
from eventscope.pcim.candidates import Candidates, candidate_sets
from eventscope.pcim.growth import LEAF, grow_tree
from eventscope.pcim.histograms import index_columns
from eventscope.pcim.labels import pool_rare_labels, relabel, rows_by_label
from eventscope.pcim.model import CountTest, Leaf, Model, Prior, Split, Tree
from eventscope.pcim.settings import Settings
from eventscope.pcim.shards import scored_rows, total_exposure
from eventscope.pcim.states import StateTable, TableTooLargeError, build_table
from eventscope.pcim.tracker import compile_basis
from eventscope.progress import Progress
from eventscope.text import counted, quoted
from eventscope.workers import Executor

# The default kappa keeps the chance of any split, where labels are independent, under this.
FALSE_SPLITS = 0.05
# Events that are supposed where none were seen, so that the first to come is not ruled out.
UNSEEN = 0.5


class Learned(NamedTuple):
    model: Model
    notes: list[str]


def learn(
    sequences: Sequences, settings: Settings, executor: Executor, progress: Progress
) -> Learned:
    clock = sequences.clock
    labels, pools = pool_rare_labels(sequences)
    sequences, _ = relabel(sequences, labels, pools)
    exposure = clock.units(total_exposure(sequences))
    label_rows = rows_by_label(sequences, scored_rows(sequences))
    _check_learnable(exposure, label_rows)
    given_prior_time = settings.given_prior_time(clock)
    candidates, table = _sweep(sequences, settings, executor, progress)
    tests = candidates.tests()
    columns = index_columns(table.states, len(tests))

    # A prior that weighed more than the shortest window would hide the fastest effects.
    widths = [far - near for near, far in candidates.windows if far < math.inf]
    prior_time = given_prior_time or min(widths, default=exposure * 1e-6)
    priors = [
        Prior(settings.prior_rate or (len(rows) or UNSEEN) / exposure, prior_time)
        for rows in label_rows
    ]
    kappa = settings.kappa or FALSE_SPLITS / max(len(tests) * len(labels), 1)
    unit = clock.units(table.exposure_ticks)

    def grow(label: int) -> Tree:
        prior = priors[label]
        seen = table.event_states[label_rows[label]]
        nodes = grow_tree(columns, seen, prior.shape, prior.time / unit, math.log(kappa))
        return _tree(nodes, tests, prior, unit, 0 if settings.as_published else UNSEEN)

    trees = {}
    for done, tree in enumerate(executor.map(grow, range(len(labels)))):
        trees[labels[done]] = tree
        progress("Growing trees", done + 1, len(labels))

    model = Model(
        scale=Scale(clock.kind, clock.zone, clock.time_unit),
        trees=trees,
        priors=dict(zip(labels, priors, strict=True)),
        batches={
            label: _tally(sequences.sizes[rows])
            for label, rows in zip(labels, label_rows, strict=True)
            if (sequences.sizes[rows] > 1).any()
        },
        pools=pools,
        training={
            "events": sum(map(len, label_rows)),
            "sequences": len(sequences.starts),
            "log_likelihood": _log_likelihood(trees),
            "tests": len(tests),
            "windows": [f"{near:.12g}..{far:.12g}" for near, far in candidates.windows],
            "thresholds": candidates.thresholds,
            "kappa": kappa,
        },
    )
    return Learned(model, _notes(model, candidates))


def _check_learnable(exposure: float, label_rows: list[NDArray[np.intp]]) -> None:
    if not any(map(len, label_rows)):
        raise InputError(
            "There is nothing to learn from: every event only opens its sequence. "
            "Check --by, or pass --observed shared."
        )
    if not exposure:
        raise InputError(
            "No time passes in these events, so they have no rates. "
            "Check --time, or give the observed period with --start and --end."
        )


def _sweep(
    sequences: Sequences, settings: Settings, executor: Executor, progress: Progress
) -> tuple[Candidates, StateTable]:
    """The first set of candidates whose state table fits, and that table."""
    for candidates in candidate_sets(sequences, settings):
        basis = compile_basis(candidates.tests(), sequences.label_names, sequences.clock)
        try:
            return candidates, build_table(
                sequences, basis, executor, progress, candidates.max_bytes
            )
        except TableTooLargeError:
            continue
    raise TableTooLargeError(candidates.max_bytes)


def _tree(
    nodes: NDArray[np.void], tests: list[CountTest], prior: Prior, unit: float, unseen: float
) -> Tree:
    tree: Tree = []
    for test, yes, count, steps, gain in nodes.tolist():
        if test == LEAF:
            rate = (prior.shape + (count or unseen)) / (prior.time + steps * unit)
            tree.append(Leaf(rate, count, steps * unit))
        else:
            tree.append(Split(tests[test], yes, yes + 1, round(gain, 3)))
    return tree


def _tally(sizes: NDArray[np.int64]) -> dict[int, int]:
    values, counts = np.unique(sizes, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def _log_likelihood(trees: dict[str, Tree]) -> float:
    leaves = [node for tree in trees.values() for node in tree if isinstance(node, Leaf)]
    return math.fsum(
        (leaf.count or 0) * math.log(leaf.rate) - leaf.rate * (leaf.exposure or 0)
        for leaf in leaves
    )


def _notes(model: Model, candidates: Candidates) -> list[str]:
    notes = [
        f"The {len(members):,} rarest labels are pooled as {quoted(pool)}."
        for pool, members in model.pools.items()
    ]
    if len(candidates.causes) < len(model.trees):
        notes.append(
            f"Only the {counted(len(candidates.causes), 'most frequent label')} were tried as "
            "causes, to keep time and memory in bounds. Give --windows to try them all."
        )
    return notes
