"""The two shapes in which the cores take events."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.clock import Clock


@dataclass(frozen=True)
class RegimePath:
    """The regime of the last closed window, over time. It is the first one before any change."""

    names: list[str]
    ticks: NDArray[np.int64]  # Each change holds from just after its tick.
    regimes: NDArray[np.int64]  # indexes into names

    def after(self, ticks: NDArray[np.int64]) -> NDArray[np.int64]:
        """The regime that holds just after each of these."""
        return np.append(0, self.regimes)[self.ticks.searchsorted(ticks, "right")]


@dataclass(frozen=True)
class Sequences:
    """Labelled arrivals in independent sequences, sorted by sequence, time and label.

    Sequence `i` owns rows `offsets[i]:offsets[i + 1]`, and was watched from `starts[i]` to
    `ends[i]`. Its rows before `first_scored[i]` are history: later events see them, but they are
    not scored. No row lies after its sequence's end. A sequence may have no rows.
    """

    clock: Clock
    label_names: list[str]  # sorted
    sequence_names: pl.Series  # text, sorted
    ticks: NDArray[np.int64]
    labels: NDArray[np.int32]  # indexes into label_names
    sizes: NDArray[np.int64]  # events in each arrival; all 1 under `--ties count`
    offsets: NDArray[np.int64]
    first_scored: NDArray[np.int64]  # a row index, from offsets[i] to offsets[i + 1]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    # These go by the sequences' names, so they stay true of any subset.
    covariates: dict[str, dict[str, str]] = field(default_factory=dict)  # by column
    linked: list[tuple[str, str]] = field(default_factory=list)
    regimes: RegimePath | None = None  # of the whole stream

    @property
    def owners(self) -> NDArray[np.int64]:
        """Each row's sequence."""
        return np.repeat(np.arange(len(self.starts)), np.diff(self.offsets))

    @property
    def links(self) -> NDArray[np.int64]:
        """The pairs of `linked` that are both here, as indexes."""
        index = {name: at for at, name in enumerate(self.sequence_names)} if self.linked else {}
        pairs = [(index[a], index[b]) for a, b in self.linked if a in index and b in index]
        return np.array(pairs, np.int64).reshape(-1, 2)

    def only(self, chosen: NDArray[np.bool_], until: int | None = None) -> "Sequences":
        """The chosen sequences; with `until`, as if none had been watched past that tick."""
        rows, ends = chosen.repeat(np.diff(self.offsets)), self.ends[chosen]
        if until is not None:
            rows &= self.ticks <= until
            ends = np.minimum(ends, until)
        kept = self.with_rows(rows)
        return replace(
            kept,
            sequence_names=self.sequence_names.filter(chosen),
            offsets=kept.offsets[np.append(True, chosen)],
            first_scored=kept.first_scored[chosen],
            starts=np.minimum(self.starts[chosen], ends),
            ends=ends,
        )

    def with_rows(self, kept: NDArray[np.bool_]) -> "Sequences":
        rows = np.flatnonzero(kept)
        return replace(
            self,
            ticks=self.ticks[rows],
            labels=self.labels[rows],
            sizes=self.sizes[rows],
            offsets=rows.searchsorted(self.offsets),
            first_scored=rows.searchsorted(self.first_scored),
        )


@dataclass(frozen=True)
class Category:
    """An attribute whose values are names."""

    name: str
    codes: NDArray[np.uint32]  # a row's index into `values`; the order of `values` means nothing
    values: pl.Series  # distinct text, as written; an empty cell is ""


@dataclass(frozen=True)
class Quantity:
    """An attribute whose values are amounts."""

    name: str
    amounts: NDArray[np.float64]  # NaN for an empty cell


@dataclass(frozen=True)
class Stream:
    """Events with attributes, sorted by time. The order within a tick means nothing."""

    clock: Clock
    ticks: NDArray[np.int64]
    attributes: list[Category | Quantity]
    weights: NDArray[np.int64] | None  # events in each row, from `--count`; None for one each
    start: int | None  # `--start` and `--end`, where given
    end: int | None
