"""From sequences to a model: choose the tests, sweep once, and fit each label."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from eventscope.errors import InputError
from eventscope.events.clock import Scale
from eventscope.events.sharded import Sharded
from eventscope.events.views import Sequences
from eventscope.pcim.batches import tally_sizes
from eventscope.pcim.boosted.kind import BOOSTED
from eventscope.pcim.candidates import MAX_TABLE_BYTES, Candidates
from eventscope.pcim.charges import charges
from eventscope.pcim.conjoint import CONJOINT
from eventscope.pcim.cycles import Period
from eventscope.pcim.growth import UNSEEN
from eventscope.pcim.labels import pool_rare_labels, relabel
from eventscope.pcim.merging import GRAPHS
from eventscope.pcim.model import Model, Test
from eventscope.pcim.net.kind import NETS
from eventscope.pcim.planning import plans
from eventscope.pcim.preparing import cued, relabelled
from eventscope.pcim.settings import Settings
from eventscope.pcim.shards import total_exposure
from eventscope.pcim.states import TableTooLargeError, build_table
from eventscope.pcim.study import Study, Swept
from eventscope.pcim.tracker import compile_basis
from eventscope.pcim.trees import TREES
from eventscope.pcim.trial import Choice
from eventscope.progress import Progress, silent
from eventscope.text import counted, quoted
from eventscope.workers import Executor

# The default kappa keeps the chance of any split, where labels are independent, under this.
FALSE_SPLITS = 0.05
SAMPLE_ROWS = 2_000_000  # that the tests are chosen from
_NEED_ALL_ROWS = ("boosted", "poisson-net")  # at once

_KINDS = {
    "tree": TREES,
    "graph": GRAPHS,
    "conjoint": CONJOINT,
    "boosted": BOOSTED,
    "poisson-net": NETS,
}


class Learned(NamedTuple):
    model: Model
    notes: list[str]


def learn(
    events: Sequences | Sharded,
    settings: Settings,
    executor: Executor,
    progress: Progress,
    validation: Sequences | None = None,
) -> Learned:
    sharded = Sharded.of(events)
    outline, kind = sharded.outline, _KINDS[settings.kind]
    labels, pools = pool_rare_labels(sharded)
    clock, sharded = outline.clock, relabelled(sharded, labels, pools)
    exposure = clock.units(total_exposure(outline))
    sizes = tally_sizes(sharded, len(labels))
    counts = [sum(tally.values()) for tally in sizes]
    _check_learnable(exposure, counts)
    prior_time = settings.given_prior_time(clock)
    sequences = sharded.whole() if settings.kind in _NEED_ALL_ROWS else sharded.thinned(SAMPLE_ROWS)
    choice, tests, swept = _sweep(sharded, sequences, settings, executor, progress)
    candidates, leans = choice.candidates, kind.has_thresholds and not settings.as_published
    wary = leans and not settings.kappa
    strict = FALSE_SPLITS / max(candidates.size * len(labels), 1)
    kappa = choice.kappa if wary else settings.kappa or strict
    study = Study(
        settings=settings,
        candidates=candidates,
        tests=tests,
        **swept._asdict(),
        exposure=exposure,
        prior_rates=[settings.prior_rate or (count or UNSEEN) / exposure for count in counts],
        prior_time=prior_time,
        kappa=kappa,
        charges=charges(tests, sequences, swept.unit, kappa, wary=wary),
        weight=choice.weight if leans else None,
        sequences=sequences,
        validation=validation and relabel(validation, labels, pools)[0],
        # A study travels to the workers, which `progress` cannot.
        sweep=lambda other: _swept(other, labels, tests, executor, silent, MAX_TABLE_BYTES),
    )
    fits = {}
    for label, fit in zip(labels, kind.fit(study, executor), strict=True):
        fits[label] = fit
        progress("Fitting the labels", len(fits), len(labels))

    model = Model(
        scale=Scale(clock.kind, clock.zone, clock.time_unit),
        trees={label: fit.tree for label, fit in fits.items()},
        features={label: fit.features for label, fit in fits.items() if fit.features},
        ceilings={label: fit.ceiling for label, fit in fits.items() if fit.ceiling},
        sums={label: fit.sum for label, fit in fits.items() if fit.sum},
        common=next((fit.common for fit in fits.values() if fit.common), []),
        priors={label: fit.prior for label, fit in fits.items()},
        batches={
            label: tally for label, tally in zip(labels, sizes, strict=True) if tally.keys() - {1}
        },
        pools=pools,
        links=sequences.linked,
        training={
            "kind": settings.kind,
            "events": sum(counts),
            "sequences": len(outline.starts),
            "log_likelihood": math.fsum(fit.log_likelihood for fit in fits.values()),
            "tests": candidates.size,
            "windows": [f"{near:.12g}..{far:.12g}" for near, far in candidates.windows],
            **(
                {"thresholds": candidates.thresholds}
                if kind.has_thresholds
                else {"feature": settings.chosen_feature}
            ),
            "kappa": kappa,
            **({"parent_weight": choice.weight} if leans else {}),
        },
    )
    notes = _notes(model, candidates, settings)
    if validation and not model.sums:
        notes.append("--validation was not used: only --kind boosted has anything to stop early.")
    return Learned(model, notes)


def _check_learnable(exposure: float, counts: list[int]) -> None:
    if not any(counts):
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
    sharded: Sharded,
    sequences: Sequences,
    settings: Settings,
    executor: Executor,
    progress: Progress,
) -> tuple[Choice, Sequence[Test], Swept]:
    """The first plan whose state table fits, its tests, and that table.

    The candidates are chosen from `sequences`, which may be a sample.
    """
    kind, labels = _KINDS[settings.kind], sequences.label_names

    def quietly(some: Sequences, tests: Sequence[Test], max_bytes: int) -> Swept:
        return _swept(some, labels, tests, executor, silent, max_bytes)

    for choice in plans(sequences, len(sharded.rows), settings, kind, quietly, executor):
        tests = kind.tests(choice.candidates, sequences)
        try:
            swept = _swept(sharded, labels, tests, executor, progress, choice.candidates.max_bytes)
        except TableTooLargeError:
            continue
        return choice, tests, swept
    raise TableTooLargeError(choice.candidates.max_bytes)


def _swept(
    events: Sequences | Sharded,
    labels: list[str],
    tests: Sequence[Test],
    executor: Executor,
    progress: Progress,
    max_bytes: int,
) -> Swept:
    sharded = Sharded.of(events)
    clock = sharded.outline.clock
    basis = compile_basis(tests, labels, clock, Period.of(sharded.outline))
    table = build_table(cued(sharded, tests), len(labels), basis, executor, progress, max_bytes)
    return Swept(table.states, table.seen, clock.units(table.exposure_ticks))


def _notes(model: Model, candidates: Candidates, settings: Settings) -> list[str]:
    notes = [
        f"The {len(members):,} rarest labels are pooled as {quoted(pool)}."
        for pool, members in model.pools.items()
    ]
    if len(candidates.causes) < len(model.trees):
        notes.append(
            f"Only the {counted(len(candidates.causes), 'most frequent label')} were tried as "
            "causes, to keep time and memory in bounds. Give --windows to try them all."
        )
    if settings.given_thresholds() and not _KINDS[settings.kind].has_thresholds:
        notes.append(f"--thresholds has no effect on a {settings.kind}, which uses the counts.")
    return notes
