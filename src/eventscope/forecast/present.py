"""The moment to forecast from, and all that is known then."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from eventscope.errors import LimitError
from eventscope.events import Events
from eventscope.events.clock import Clock, Moment, Scale
from eventscope.events.moments import units_at
from eventscope.events.sharded import Sharded
from eventscope.events.views import Sequences

MAX_SEQUENCES = 10_000_000  # that are made up


@dataclass(frozen=True)
class Present:
    sequences: Sequences  # no event is later than `tick`
    tick: int

    @cached_property
    def sharded(self) -> Sharded:
        return Sharded.of(self.sequences)

    @staticmethod
    def after(events: Events) -> "Present":
        """The end of the observed period."""
        return Present(_begun(events).whole(), events.end)

    @classmethod
    def blank(cls, scale: Scale, at: Moment | None = None, count: int = 1) -> Self:
        """Sequences with no history, named 0, 1 and so on."""
        if count > MAX_SEQUENCES:
            raise LimitError(f"--sequences may be {MAX_SEQUENCES:,} at most.")
        clock = Clock(scale.kind, scale.zone, scale.time_unit, ticks_per_unit=Fraction(10**6))
        time = Fraction(0) if at is None else units_at(at, "--at", clock)
        if scale.kind == "number":
            clock = replace(clock, ticks_per_unit=Fraction(time.denominator))
        nothing, offsets = np.zeros(0, np.int64), np.zeros(count + 1, np.int64)
        rows = (nothing, nothing.astype(np.int32), nothing, offsets, offsets[1:])
        names = pl.Series(np.arange(count)).cast(pl.String)
        sequences = Sequences(clock, [], names, *rows, offsets[1:], offsets[1:])
        return cls(sequences, round(time * clock.ticks_per_unit))


class ShardedPresent(Present):
    """As `Present.after`, but the rows stay where they are: `sequences` are only an outline."""

    def __init__(self, events: Events) -> None:
        sharded = vars(self)["sharded"] = _begun(events)
        super().__init__(sharded.outline, events.end)


def _begun(events: Events) -> Sharded:
    """Only --spans can list a sequence that has no events and has not begun."""
    sharded = events.sharded()
    return sharded.only((np.diff(sharded.frame.offsets) > 0) | (sharded.frame.starts < events.end))
