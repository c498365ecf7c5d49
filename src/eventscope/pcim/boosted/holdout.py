"""The events that say when to stop boosting, and a state table that holds them too."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import InputError
from eventscope.events.views import Sequences
from eventscope.pcim.bits import Words
from eventscope.pcim.boosted.rounds import Vector
from eventscope.pcim.boundaries import MANY_SEQUENCES
from eventscope.pcim.shards import scored_rows
from eventscope.pcim.states import States
from eventscope.pcim.study import Study, Swept

_PARTS = 5  # of which one is held out
_RARITY = 1_000  # Silences weigh as much as one sequence, or at most one part in so many.


class Portion(NamedTuple):
    """Some of the time watched, and the events in it."""

    exposures: Vector  # by row, in the model's unit
    seen: list[NDArray[np.int32]]  # by label: its events' rows


class Division(NamedTuple):
    states: States  # the study's rows come first
    whole: Portion  # the training events, and the supposed silences
    fitted: Portion  # less those held out
    held: Portion


def divide(study: Study) -> Division:
    silent = study.sweep(_fallen_silent(study.sequences))
    silent = silent._replace(states=picked(silent.states, np.flatnonzero(silent.states.exposures)))
    parts = [Swept(study.states, study.seen, study.unit), silent]
    if study.validation is not None:
        parts.append(study.sweep(study.validation))
    states, (observed, silences, *other) = _stacked(parts)
    supposed = study.exposure / max(len(study.sequences.starts), _RARITY)
    silence = silences.exposures * (supposed / (silences.exposures.sum() or 1.0))
    whole = Portion(observed.exposures + silence, study.seen)
    if other:
        if not any(map(len, other[0].seen)):
            raise InputError(
                "--validation has no event to score with a label of the training events. "
                "Give events like those, or leave it out."
            )
        return Division(states, whole, whole, other[0])
    held = _on_rows(study.states.keys, study.sweep(_held_out(study.sequences)), len(states.keys))
    rest = list(map(_without, study.seen, held.seen))
    fitted = Portion((observed.exposures - held.exposures).clip(0) + silence, rest)
    return Division(states, whole, fitted, held)


def picked(states: States, rows: NDArray[np.intp]) -> States:
    firsts = states.offsets[rows].astype(np.int64)
    lengths = states.offsets[rows + 1] - firsts
    offsets = np.append(0, lengths.cumsum())
    codes = states.codes[(firsts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])]
    return States(states.keys[rows], states.exposures[rows], offsets.astype(np.uint32), codes)


def _stacked(parts: list[Swept]) -> tuple[States, list[Portion]]:
    """One table below another. Only the first keeps its exposures there."""
    tables = [part.states for part in parts]
    keys, portions, first = np.concatenate([table.keys for table in tables]), [], 0
    for table, seen, unit in parts:
        exposures = np.zeros(len(keys))
        exposures[first : first + len(table.keys)] = table.exposures * unit
        portions.append(Portion(exposures, [rows + first for rows in seen]))
        first += len(table.keys)
    lengths = np.concatenate([np.zeros(1, np.uint32), *(np.diff(each.offsets) for each in tables)])
    steps = np.pad(tables[0].exposures, (0, len(keys) - len(tables[0].keys)))
    codes = np.concatenate([table.codes for table in tables])
    return States(keys, steps, lengths.cumsum(dtype=np.uint32), codes), portions


def _on_rows(keys: Words, part: Swept, size: int) -> Portion:
    """Some of the training events, by the rows that have these keys."""
    by_key = np.argsort(keys)
    # A state that is not among them was met only in history, and has no time or events.
    rows = by_key[keys[by_key].searchsorted(part.states.keys).clip(max=len(keys) - 1)]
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
