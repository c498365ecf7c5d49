"""The live detector: runs of windows in, a verdict on each out."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect import levels
from eventscope.detect.online.calibration import CHANNEL, Scores
from eventscope.detect.online.expectation import FINE_CELLS, SEGMENT, Fading
from eventscope.detect.online.judging import DONE, FULL, NEEDS_LINES, judge_run
from eventscope.detect.online.memory import (
    CHANNELS,
    MARK,
    MARKS,
    SCENE,
    STATE,
    WINDOW,
    Memory,
    Room,
    Run,
)
from eventscope.detect.online.search import PEAK, Look, Policy
from eventscope.detect.online.slices import (
    ENTRY,
    MAX_RECORDS,
    RECORD,
    RUNGS,
    Rows,
    Slices,
    Tally,
    extended,
    families,
    hashed,
)
from eventscope.events.clock import WEEK
from eventscope.events.spellings import Spellings

MOST_STEPS = 24  # in a window
_FEWEST_AMOUNTS = 100  # from which a quantity's scores are fixed
_FIRST_GUESS = (2.0, 0.2, 1.5)  # at a channel's highest


class Names:
    """Those of a batch, by code, with their hashes."""

    def __init__(self, spellings: Spellings) -> None:
        self._spellings, self.hashes = spellings, hashed(spellings)
        self._order: NDArray[np.intp] | None = None

    def find(self, hashes: NDArray[np.int64]) -> dict[int, str]:
        """Those of the `hashes` that are here."""
        if not len(self.hashes) or not len(hashes):
            return {}
        if self._order is None:
            self._order = self.hashes.argsort()
        places = self.hashes.searchsorted(hashes, sorter=self._order)
        codes = self._order[np.minimum(places, len(self._order) - 1)]
        codes = codes[self.hashes[codes] == hashes]
        return dict(zip(self.hashes[codes].tolist(), map(self._spellings.name, codes), strict=True))


class Windows(NamedTuple):
    """Windows in a row. `table` comes from `new_table`, and gets the verdicts."""

    table: NDArray[Any]
    names: Names
    codes: NDArray[np.uint32]  # a line for each attribute
    weights: NDArray[np.int64]  # or none, for one event each
    amounts: dict[int, NDArray[np.float64]]  # by attribute
    bounds: NDArray[np.int64]  # these three as `Rows` and `Run` have them
    exposures: NDArray[np.float64]
    slots: NDArray[np.int64]


def new_table(size: int) -> NDArray[Any]:
    return np.zeros(size, WINDOW)


class Detector:
    """A window's verdict depends only on the windows up to it, and not on how they came in runs."""

    def __init__(
        self,
        is_quantity: Sequence[bool],
        seconds: float | None,
        steps: int,
        settle: int,
        false_alarms: float,
    ) -> None:
        """`seconds` is the length of a window, where the clock has a calendar."""
        kinds = families(is_quantity)
        memory = float(min(max(4 * WEEK / seconds, 64), 4096)) if seconds else 512.0
        self.steps = steps
        self.policy = Policy(Fading.of(seconds, steps, memory), memory, settle, false_alarms)
        channels = np.zeros((len(kinds), CHANNELS), CHANNEL)
        channels[["mean", "share", "spread"]] = _FIRST_GUESS
        self.memory = Memory(
            np.zeros(1, STATE),
            Slices.of(np.zeros(0, np.int64), np.zeros(0, ENTRY), np.zeros(0, RECORD), (64, 16)),
            kinds,
            np.zeros((FINE_CELLS, 4), np.float32),
            np.zeros((len(kinds), 2, 2), np.float32),
            channels,
            Scores.of(np.zeros(0), false_alarms, 0),
        )
        self.names: dict[int, str] = {}  # by hash, of the values that records have
        # By attribute: a quantity's first amounts, and then the scores that they gave.
        self.scores: dict[int, levels.Scores | NDArray[np.float64]] = {
            int(at): np.zeros(0) for at in np.flatnonzero(is_quantity)
        }
        self.lines, self.is_capped = 256, False

    def judge(self, windows: Windows) -> NDArray[Any]:
        """Fill in the table. Returns each window's marks, of which the table says how many."""
        table, memory = windows.table, self.memory
        if len(self.names) > 4 * MAX_RECORDS:
            self.forget_names()
        if memory.scores.lacks_room(len(table)):
            scores = Scores.of(
                memory.scores.held,
                self.policy.false_alarms,
                2 * (len(table) + len(memory.scores.by_age)),
            )
            self.memory = memory._replace(scores=scores)
        rows = Rows(
            windows.codes,
            windows.names.hashes,
            windows.weights,
            self._scored(windows),
            windows.bounds,
        )
        run = Run(
            table, rows, windows.exposures, windows.slots, np.zeros((len(table), MARKS), MARK)
        )
        at, room, recorded = 0, self._room(len(rows.hashes)), int(self.memory.slices.recorded[0])
        while True:
            at, cause = judge_run(self.memory, run, room, self.policy, at)
            keys, entries, records = (slices := self.memory.slices).parts
            new = records[recorded:]
            self.names |= windows.names.find(np.unique([new["one"], new["other"]]))
            recorded = len(records)
            if cause == DONE:
                break
            if cause == FULL:
                slices = slices.thinned(int(self.memory.state["closed"][0]), self.policy.memory)
                recorded, self.is_capped = int(slices.recorded[0]), True
            elif cause == NEEDS_LINES and slices.table.room:
                self.lines *= 4
                room = self._room(len(rows.hashes))
                room.tally.size[0] = 0
            elif cause == NEEDS_LINES:
                spare = len(slices.records) - len(records)
                slices = Slices.of(keys, entries, records, (max(len(keys), 1), spare))
            else:
                slices = slices._replace(records=extended(slices.records, len(slices.records) + 16))
            self.memory = self.memory._replace(slices=slices)
        return run.marks

    def name(self, spellings: Spellings) -> None:
        self.names |= dict(
            zip(
                hashed(spellings).tolist(),
                map(spellings.name, range(len(spellings.bounds) - 1)),
                strict=True,
            )
        )

    def forget_names(self) -> None:
        """Those that no record has."""
        records = self.memory.slices.parts[2]
        needed = np.unique([records["one"], records["other"]]).tolist()
        self.names = {own: self.names[own] for own in needed if own in self.names}

    def copy(self) -> "Detector":
        return deepcopy(self)

    def _room(self, codes: int) -> Room:
        steps = self.steps
        look = Look(
            np.zeros(steps), np.zeros((2, RUNGS), PEAK), np.zeros((2, RUNGS)), np.zeros(1, PEAK)
        )
        tally, families = Tally.blank(self.lines, steps, codes), len(self.memory.kinds)
        return Room(
            tally,
            look,
            np.zeros((2, steps)),
            np.zeros((2, steps)),
            np.zeros(steps, SEGMENT),
            np.zeros(1, SCENE),
            np.zeros((families, 2)),
        )

    def _scored(self, windows: Windows) -> NDArray[np.int64]:
        """The windows that a quantity's scores are fixed from have none."""
        scored = np.zeros(windows.codes.shape if self.scores else (0, 0), np.int64)
        for attribute, amounts in windows.amounts.items():
            scores, first = self.scores[attribute], 0
            for end in windows.bounds[windows.table["teaches"]][:, [0, -1]].tolist():
                if isinstance(scores, levels.Scores):
                    break
                rows, first = slice(*end), end[1]
                times = windows.weights[rows] if len(windows.weights) else 1
                own = amounts[rows].repeat(np.minimum(times, levels.MOST_REPEATS))
                scores = np.sort(np.append(scores, own[np.isfinite(own)]))
                scores = levels.Scores.of(scores) if len(scores) >= _FEWEST_AMOUNTS else scores
            self.scores[attribute] = scores
            if isinstance(scores, levels.Scores):
                scored[attribute, first:] = scores.of_amounts(amounts[first:])
        return scored
