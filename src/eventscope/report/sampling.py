"""Bounded parts of the sequences, the same on every run, that keep a report of any size quick."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events import Events, Sequences
from eventscope.events.annotation import Annotator
from eventscope.events.phrases import joined, percent
from eventscope.events.sharded import Sharded
from eventscope.pcim.labels import relabel

_FEWEST_SEQUENCES = 30  # Rather than keep fewer, the period is shortened.
_SLACK = 1.25  # A sample must leave out enough to be worth its note.


class Bounds(NamedTuple):
    arrivals: int
    sequences: int
    labels: int | None = None


@dataclass(frozen=True)
class Sample:
    """Whole sequences, drawn without regard to what they hold; and of those, the latest events."""

    labels: list[str] | None  # None for every label
    names: pl.Series | None  # None for every sequence
    since: int | None  # a tick; None for the whole period
    parts: list[str]  # those three in words

    def __call__(self, sequences: Sequences) -> Sequences:
        chosen = np.ones(len(sequences.starts), np.bool_)
        if self.names is not None:
            chosen = sequences.sequence_names.is_in(self.names.implode()).to_numpy()
        return self.labelled(part(sequences, chosen, self.since))

    def labelled(self, sequences: Sequences) -> Sequences:
        """Every sequence and the whole period, but only the sample's labels."""
        return sequences if self.labels is None else relabel(sequences, self.labels, {})[0]

    def note(self, what: str) -> str:
        return f"To stay quick, {what} from a sample: {joined(self.parts)}."


def sample_of(sequences: Sequences, bounds: Bounds) -> Sample | None:
    """None where all of them fit."""
    labels, names, since, parts = _commonest(sequences, bounds), None, None, []
    if labels is not None:
        parts.append(f"the {len(labels):,} commonest of {len(sequences.label_names):,} labels")
        sequences, _ = relabel(sequences, labels, {})
    sizes, ticks = np.diff(sequences.offsets), sequences.ticks
    is_large = len(ticks) > _SLACK * bounds.arrivals or len(sizes) > _SLACK * bounds.sequences
    if is_large and not sequences.linked:  # A sequence cannot do without its neighbours.
        chosen = leading(sequences, np.random.default_rng(0).permutation(len(sizes)), bounds)
        if not chosen.all():
            names, ticks = sequences.sequence_names.filter(chosen), ticks[np.repeat(chosen, sizes)]
            parts.append(f"{len(names):,} of the {len(sizes):,} sequences")
    if len(ticks) > _SLACK * bounds.arrivals:
        start, end = int(sequences.starts.min()), int(sequences.ends.max())
        if start < (cut := int(np.partition(ticks, -bounds.arrivals)[-bounds.arrivals])) < end:
            since = cut
            parts.append(f"the last {percent((end - cut) / (end - start))} of the period")
    return Sample(labels, names, since, parts) if parts else None


def _commonest(sequences: Sequences, bounds: Bounds) -> list[str] | None:
    """None where the labels are few enough; or as many as ids, which `learn` refuses."""
    names = sequences.label_names
    if bounds.labels is None or not _SLACK * bounds.labels < len(names) <= len(sequences.ticks) / 2:
        return None
    ranked = np.argsort(-np.bincount(sequences.labels), kind="stable")
    return [names[label] for label in np.sort(ranked[: bounds.labels])]


def leading(sequences: Sequences, order: NDArray[np.intp], bounds: Bounds) -> NDArray[np.bool_]:
    """Marks as many sequences as fit, in that order."""
    fitting = int(np.diff(sequences.offsets)[order].cumsum().searchsorted(bounds.arrivals, "right"))
    chosen = np.zeros(len(order), np.bool_)
    chosen[order[: min(max(fitting, _FEWEST_SEQUENCES), bounds.sequences)]] = True
    return chosen


def part(sequences: Sequences, chosen: NDArray[np.bool_], since: int | None = None) -> Sequences:
    """The chosen sequences, as if they had been watched only since that tick."""
    if since is None:
        return sequences.only(chosen)
    kept = sequences.only(chosen & (since <= sequences.ends))
    return replace(kept.with_rows(kept.ticks >= since), starts=np.maximum(kept.starts, since))


def merged_bursts(sequences: Sequences, gap: int) -> Sequences:
    """Each arrival within `gap` ticks of its sequence's last of that label joins it in a batch."""
    owners = sequences.owners
    order = np.lexsort((sequences.labels, owners))
    is_first = np.diff(sequences.ticks[order], prepend=0) > gap
    is_first |= (np.diff(owners[order], prepend=-1) != 0) | (
        np.diff(sequences.labels[order], prepend=-1) != 0
    )
    sizes = np.zeros_like(sequences.sizes)
    sizes[order[is_first]] = np.add.reduceat(sequences.sizes[order], np.flatnonzero(is_first))
    return replace(sequences, sizes=sizes).with_rows(sizes > 0)


class Thinned(Events):
    """Events whose sequences pass through `thin`, under whatever options they are read again."""

    def __init__(self, whole: Events, thin: Callable[[Sequences], Sequences]) -> None:
        vars(self).update(vars(whole))
        self._whole, self._thin, self._kept = whole, thin, thin(whole.sequences())

    def sequences(self) -> Sequences:
        return self._kept

    def sharded(self) -> Sharded:
        return Sharded.of(self._kept)

    def replace(self, **options: Any) -> Events:
        return Thinned(self._whole.replace(**options), self._thin)

    def annotated(self, annotator: Annotator, **options: Any) -> Events:
        return Thinned(self._whole.annotated(annotator, **options), self._thin)
