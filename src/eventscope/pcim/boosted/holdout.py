"""The events that say when to stop boosting, and a state table that holds them too."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import InputError
from eventscope.events.views import Sequences
from eventscope.pcim.bits import Words
from eventscope.pcim.folds import Portion, fold, stacked
from eventscope.pcim.states import States, find_rows, picked
from eventscope.pcim.study import Study, Swept

_PARTS = 5  # of which one is held out
_RARITY = 1_000  # Silences weigh as much as one sequence, or at most one part in so many.


class Division(NamedTuple):
    states: States  # the study's rows come first
    whole: Portion  # the training events, and the supposed silences
    fitted: Portion  # less those held out
    held: Portion
    exposures: NDArray[np.float64]  # of those two together


def divide(study: Study) -> Division:
    silent = study.sweep(_fallen_silent(study.sequences))
    silent = silent._replace(states=picked(silent.states, np.flatnonzero(silent.states.exposures)))
    parts = [Swept(study.states, study.seen, study.unit), silent]
    if study.validation is not None:
        parts.append(study.sweep(study.validation))
    states, (observed, silences, *other) = stacked(parts)
    supposed = study.exposure / max(len(study.sequences.starts), _RARITY)
    silence = silences.exposures * (supposed / (silences.exposures.sum() or 1.0))
    whole = Portion(observed.exposures + silence, study.seen)
    if other:
        if not any(map(len, other[0].seen)):
            raise InputError(
                "--validation has no event to score with a label of the training events. "
                "Give events like those, or leave it out."
            )
        return Division(states, whole, whole, other[0], whole.exposures + other[0].exposures)
    last = study.sweep(fold(study.sequences, _PARTS - 1, _PARTS))
    held = _on_rows(study.states.keys, last, len(states.keys))
    rest = list(map(_without, study.seen, held.seen))
    fitted = Portion((observed.exposures - held.exposures).clip(0) + silence, rest)
    return Division(states, whole, fitted, held, whole.exposures)


def _on_rows(keys: Words, part: Swept, size: int) -> Portion:
    """Some of the training events, by the rows that have these keys."""
    # A state that is not among them was met only in history, and has no time or events.
    rows = find_rows(keys, part.states.keys).clip(0)
    exposures = np.bincount(rows, part.states.exposures * part.unit, size).astype(np.float64)
    return Portion(exposures, [rows[own].astype(np.int32) for own in part.seen])


def _without(seen: NDArray[np.int32], held: NDArray[np.int32]) -> NDArray[np.int32]:
    distinct, counts = np.unique(seen, return_counts=True)
    return distinct.repeat(counts - np.bincount(distinct.searchsorted(held), minlength=len(counts)))


def _fallen_silent(sequences: Sequences) -> Sequences:
    """Each sequence from one of its events on, had that and all later ones not come.

    If every ticket in training was closed within 60 days, nothing tells how likely that is on the
    61st. Without a little of this, a sum would expect it every hour for ever after.
    """
    offsets, counts = sequences.offsets, sequences.offsets[1:] - sequences.first_scored
    shares = np.random.default_rng(0).random(len(counts))
    cuts = sequences.first_scored + (shares * counts).astype(np.int64)
    kept = np.arange(len(sequences.ticks)) < cuts.repeat(np.diff(offsets))
    ends = np.cumsum(cuts - offsets[:-1])
    return replace(
        sequences,
        ticks=sequences.ticks[kept],
        labels=sequences.labels[kept],
        sizes=sequences.sizes[kept],
        offsets=np.append(0, ends),
        first_scored=ends,
        starts=np.where(counts > 0, np.append(sequences.ticks, 0)[cuts], sequences.ends),
    )
