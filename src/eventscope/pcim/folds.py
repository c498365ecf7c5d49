"""Parts of the events, to learn from some and check on another, and one table that holds them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.events.views import Sequences
from eventscope.pcim.shards import scored_rows
from eventscope.pcim.states import States
from eventscope.pcim.study import Swept

_FEWEST_SAMPLED = 100  # sequences


class Portion(NamedTuple):
    """Some of the time watched, and the events in it."""

    exposures: NDArray[np.float64]  # by row, in the model's unit
    seen: list[NDArray[np.int32]]  # by label: its events' rows


def sample(sequences: Sequences, most: int) -> Sequences:
    """About so many events: some sequences of every size, and if need be only their early part."""
    sizes = np.diff(sequences.offsets)
    if len(sequences.ticks) <= most:
        return sequences
    # Linked sequences need their neighbours.
    spare = 1 if sequences.linked else max(int(np.count_nonzero(sizes)) // _FEWEST_SAMPLED, 1)
    every = min(-(-len(sequences.ticks) // most), spare)
    chosen = np.zeros(len(sizes), np.bool_)
    chosen[np.argsort(-sizes, kind="stable")[every // 2 :: every]] = True
    ticks = sequences.ticks[chosen.repeat(sizes)]
    cut = np.partition(ticks, most)[most] if len(ticks) > most else sequences.ends.max()
    return sequences.only(chosen, cut)


def fold(sequences: Sequences, part: int, parts: int) -> Sequences:
    """One of so many parts: sequences of every size; or a stretch of time, where a few hold most.

    Earlier events and those of neighbours stay as history.
    """
    sizes = sequences.offsets[1:] - sequences.first_scored
    if np.count_nonzero(sizes) >= 4 * parts and sizes.max() * 2 <= sizes.sum():
        turns = np.r_[:parts, parts - 1 : -1 : -1][np.arange(len(sizes)) % (2 * parts)]
        chosen = np.zeros(len(sizes), np.bool_)
        chosen[np.argsort(-sizes, kind="stable")[turns == part]] = True
        if not sequences.linked:
            return sequences.only(chosen)
        return replace(
            sequences,
            starts=np.where(chosen, sequences.starts, sequences.ends),
            first_scored=np.where(chosen, sequences.first_scored, sequences.offsets[1:]),
        )
    times = np.sort(sequences.ticks[scored_rows(sequences)])
    cuts = [*times[(len(times) - 1) * np.arange(1, parts) // parts], sequences.ends.max()]
    begun = sequences.only(np.ones(len(sizes), np.bool_), cuts[part])
    return _watched_after(begun, cuts[part - 1]) if part else begun


def _watched_after(sequences: Sequences, tick: int) -> Sequences:
    early = np.diff(np.append(0, np.cumsum(sequences.ticks <= tick))[sequences.offsets])
    return replace(
        sequences,
        first_scored=np.maximum(sequences.first_scored, sequences.offsets[:-1] + early),
        starts=np.clip(tick, sequences.starts, sequences.ends),
    )


def stacked(parts: list[Swept]) -> tuple[States, list[Portion]]:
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
