"""A monitor's regimes: which there are, when each held, and which is normal."""

import math
from collections.abc import Iterable
from copy import deepcopy
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.regime import Regime
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.vocabulary import Eviction
from eventscope.events.saved import Record, Saved

MAX_REGIMES = 24
_TENURE = 1024  # windows, over which the longest regime is looked for


class Change(NamedTuple):
    """From window `number` on, `regime` holds."""

    number: int
    regime: int


class Roster:
    def __init__(self) -> None:
        self.regimes: dict[int, Regime] = {}
        self.merged: dict[int, int] = {}  # where the regimes that are no more went
        self.changes: list[Change] = []
        self._fixed: Regime | None = None  # a copy of the normal regime, once that may not change

    @property
    def current(self) -> int:
        return self.changes[-1].regime if self.changes else 0

    @property
    def normal(self) -> Regime:
        """The regime that has lasted longest of late."""
        return self._fixed or max(self.regimes.values(), key=lambda regime: regime.tenure)

    @property
    def next_id(self) -> int:
        return len(self.regimes) + len(self.merged)

    @property
    def is_full(self) -> bool:
        return len(self.regimes) == MAX_REGIMES

    def others(self, regime: Regime) -> list[Regime]:
        return [other for other in self.regimes.values() if other is not regime]

    def resolved(self, id: int) -> int:
        """The regime that `id` is now a part of."""
        while id in self.merged:
            id = self.merged[id]
        return id

    def switch_bits(self, number: int) -> float:
        """The cost of saying where the segment ends, and which regime comes next."""
        length = max(number - self.changes[-1].number, 1)
        return log_star(length) + math.log2(len(self.regimes) + 1)

    def fix_normal(self) -> None:
        if self.regimes:
            self._fixed = deepcopy(self.normal)

    def accept_as_normal(self) -> None:
        """Make the current regime the normal one."""
        if self.regimes:
            self.regimes[self.current].tenure = self.normal.tenure + 1

    def trim(self, changes: int) -> None:
        """Forget all but the latest `changes`, so that an endless run stays small."""
        del self.changes[:-changes]

    def count_window(self, regime: Regime) -> None:
        for known in self.regimes.values():
            known.tenure *= 1 - 1 / _TENURE
        regime.windows += 1
        regime.tenure += 1

    def merge(self, regime: Regime, twin: Regime) -> None:
        """The twin's matrices are known to suit both, and the older id lives on."""
        kept, gone = sorted((regime.id, twin.id))
        twin.id, twin.parent = kept, None
        twin.windows += regime.windows
        twin.tenure += regime.tenure
        del self.regimes[gone]
        self.regimes[kept], self.merged[gone] = twin, kept
        renamed = [Change(number, self.resolved(id)) for number, id in self.changes]
        self.changes = [next(run) for _, run in groupby(renamed, lambda change: change.regime)]

    def pool(self, eviction: Eviction) -> None:
        for known in filter(None, [*self.regimes.values(), self._fixed]):
            known.factors.pool(eviction.rows, eviction.other)

    def record(self, rows: int) -> Record:
        return {
            "regimes": [regime.record(rows) for regime in self.regimes.values()],
            "fixed_normal": self._fixed and self._fixed.record(rows),
            "merged": pairs_record(self.merged.items()),
            "changes": pairs_record(self.changes),
        }

    def restore(self, saved: Saved, settings: Settings) -> None:
        regimes = [Regime.restored(one, settings) for one in saved.parts("regimes")]
        merged, changes = (restored_pairs(saved, name) for name in ("merged", "changes"))
        self.regimes = {regime.id: regime for regime in regimes}
        self.merged, self.changes = dict(merged), [Change(*change) for change in changes]
        ids = sorted([*self.regimes, *self.merged])
        saved.require(len(regimes) <= MAX_REGIMES and ids == list(range(len(ids))), "regimes")
        saved.require(all(0 <= kept < gone for gone, kept in merged), "merged")
        saved.require(all(one.parent in (None, *ids) for one in regimes), "parent")
        saved.require(bool(changes) == bool(regimes), "changes")
        if saved.has("fixed_normal"):
            self._fixed = Regime.restored(saved.part("fixed_normal"), settings)


def log_star(number: int) -> float:
    """The length of a universal code for a positive integer."""
    return 2 * math.log2(number) + 1


def pairs_record(pairs: Iterable[tuple[int, int]]) -> NDArray[np.int64]:
    return np.array(list(pairs), np.int64).reshape(-1, 2)


def restored_pairs(saved: Saved, name: str) -> list[tuple[int, int]]:
    return [(one, other) for one, other in saved.array(name, np.int64, (None, 2)).tolist()]
