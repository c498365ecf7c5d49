"""The events that say when to stop boosting, and a state table that holds them too."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import InputError
from eventscope.events.views import Sequences
from eventscope.pcim.boosted.rounds import Vector
from eventscope.pcim.boundaries import MANY_SEQUENCES
from eventscope.pcim.shards import scored_rows
from eventscope.pcim.states import States
from eventscope.pcim.study import Study, Swept

_PARTS = 5  # of which one is held out


class Portion(NamedTuple):
    """Some of the time watched, and the events in it."""

    exposures: Vector  # by row, in the model's unit
    seen: list[NDArray[np.int32]]  # by label: its events' rows


class Division(NamedTuple):
    states: States
    whole: Portion  # all the training events
    fitted: Portion
    held: Portion


def divide(study: Study) -> Division:
    if study.validation is not None:
        return _beside(study, study.sweep(study.validation))
    states, held = study.states, study.sweep(_held_out(study.sequences))
    by_key = np.argsort(states.keys)
    # A state that is not in the table was met only in history, and has no time or events.
    rows = by_key[states.keys[by_key].searchsorted(held.states.keys).clip(max=len(by_key) - 1)]
    steps = np.bincount(rows, held.states.exposures * (held.unit / study.unit), len(by_key))
    seen = [rows[own].astype(np.int32) for own in held.seen]
    rest = []
    for all_seen, held_seen in zip(study.seen, seen, strict=True):
        distinct, counts = np.unique(all_seen, return_counts=True)
        counts -= np.bincount(distinct.searchsorted(held_seen), minlength=len(counts))
        rest.append(distinct.repeat(counts))
    whole = Portion(_times(states.exposures, study.unit), study.seen)
    return Division(
        states,
        whole,
        fitted=Portion(_times((states.exposures - steps).clip(0), study.unit), rest),
        held=Portion(_times(steps, study.unit), seen),
    )


def _times(steps: NDArray[Any], unit: float) -> Vector:
    return steps.astype(np.float64) * unit


def _beside(study: Study, other: Swept) -> Division:
    """The rows of the other events go below the study's, with no exposure to learn from."""
    own, more = study.states, other.states
    if not any(map(len, other.seen)):
        raise InputError(
            "--validation has no event to score with a label of the training events. "
            "Give events like those, or leave it out."
        )
    states = States(
        np.concatenate([own.keys, more.keys]),
        np.pad(own.exposures, (0, len(more.keys))),
        np.concatenate([own.offsets, own.offsets[-1] + more.offsets[1:]]),
        np.concatenate([own.codes, more.codes]),
    )
    whole = Portion(_times(states.exposures, study.unit), study.seen)
    exposures = np.pad(_times(more.exposures, other.unit), (len(own.keys), 0))
    held = Portion(exposures, [rows + len(own.keys) for rows in other.seen])
    return Division(states, whole, whole, held)


def _held_out(sequences: Sequences) -> Sequences:
    """Every fifth sequence by size; or the last fifth of the events, where a few hold most.

    All else stays as history, which neighbours and later events still see.
    """
    starts, ends, offsets = sequences.starts, sequences.ends, sequences.offsets
    sizes = offsets[1:] - sequences.first_scored
    if np.count_nonzero(sizes) >= MANY_SEQUENCES and sizes.max() * _PARTS <= sizes.sum():
        held = np.zeros(len(sizes), np.bool_)
        held[np.argsort(-sizes, kind="stable")[_PARTS // 2 :: _PARTS]] = True
        return replace(
            sequences,
            starts=np.where(held, starts, ends),
            first_scored=np.where(held, sequences.first_scored, offsets[1:]),
        )
    times = np.sort(sequences.ticks[scored_rows(sequences)])
    cut = times[(len(times) - 1) * (_PARTS - 1) // _PARTS]
    early = np.diff(np.append(0, np.cumsum(sequences.ticks <= cut))[offsets])
    return replace(
        sequences,
        starts=np.clip(cut, starts, ends),
        first_scored=np.maximum(sequences.first_scored, offsets[:-1] + early),
    )
