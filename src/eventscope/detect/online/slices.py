"""The slices that a live stream has shown, in bounded memory, and a window's counts for them.

A slice is known by a hash of its values. Each has a small entry, and those with enough events a
record with their own cycles and tails. No result depends on their order in the tables.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import called_step, kernel, prefetch, step
from eventscope.detect.families import Measure, family_attributes
from eventscope.detect.hashing import GOLDEN, Table, number_of
from eventscope.detect.online.expectation import CELLS
from eventscope.detect.unsigned import indices, unsigned
from eventscope.events.limits import MAX_ATTRIBUTES
from eventscope.events.spellings import Spellings

MAX_SLICES, MAX_RECORDS = 3 * 2**19, 2**16
RUNGS = 5  # a step, a few steps, the window, and two runs of windows
EVENTS, FRESH, AMOUNTS = range(3)
MEASURES: tuple[Measure, ...] = ("events", "fresh", "level")
TURNS = 256  # records that are listed for judging at a time
_GRID = 2**18
_FNV_PRIME = 0x100000001B3

ENTRY = np.dtype(
    [
        ("events", "f4"),
        ("born", "f4"),  # the base that the stream had had by then
        ("last", "i4"),  # the window in which it last had events, counted from 1; or 0
        ("record", "i4"),  # its place among the records, plus one; or 0
        ("line", "i4"),  # its place in the open tally, or 0
    ]
)
# `one` and `other` are the hashes of the slice's values, or 0.
LINE = np.dtype([(name, "i8") for name in ("number", "family", "one", "other")])
RECORD = np.dtype(
    [
        *LINE.descr,
        ("cells", "f4", (CELLS, 2)),
        ("tails", "f4", (2, RUNGS, 2)),  # the moments of its deviances, by side and rung
        ("runs", "f4", (2, 2, 4)),  # observed, expected, windows and peak, by side and ratio
        ("held", "f4", (2,)),  # observed and expected in the windows that were not learned
        ("shift", "f4"),  # of the level, since a change became normal
        ("shifted", "i4"),  # windows ago
        ("was_odd", "i4"),  # whether that change was the slice's own
        ("pressure", "i4"),  # odd windows less ordinary ones, of late
        ("age", "i4"),  # in windows
        ("seen", "i4"),  # windows with events
        ("stride", "i4"),  # It is looked at in one of so many empty windows.
    ],
    align=True,
)
_RECORD_FLOATS = RECORD.itemsize // 4
# `fresh` has the families that count this one's fresh slices for `one` and for `other`, or -1.
FAMILY = np.dtype(
    [*((name, "i8") for name in ("measure", "one", "other", "about")), ("fresh", "i8", (2,))]
)


def families(is_quantity: Sequence[bool]) -> NDArray[Any]:
    """Those of events come first, all events at their head. -1 stands for no attribute."""
    members = family_attributes(len(is_quantity))
    lines: list[Any] = [(EVENTS, *(*own, -1, -1)[:2], -1, [-1, -1]) for own in members]
    for line, own in zip(list(lines), members, strict=True):
        for side, about in enumerate(own[::-1]):
            if not is_quantity[about]:
                line[-1][side] = len(lines)
                lines.append((FRESH, own[side] if len(own) > 1 else -1, -1, about, [-1, -1]))
    plain = [-1, *(at for at, one in enumerate(is_quantity) if not one)]
    lines += [
        (AMOUNTS, one, -1, int(about), [-1, -1])
        for about in np.flatnonzero(is_quantity)
        for one in plain
    ]
    return np.array(lines, FAMILY)


def extended(lines: NDArray[Any], after: int, before: int = 0) -> NDArray[Any]:
    """With so many blank lines. They are copied as bytes, as numpy would go field by field."""
    longer, raw = np.zeros(before + len(lines) + after, lines.dtype), f"V{lines.itemsize}"
    longer.view(raw)[before : before + len(lines)] = lines.view(raw)
    return longer


class Slices(NamedTuple):
    table: Table
    entries: NDArray[Any]  # by number
    records: NDArray[Any]
    recorded: NDArray[np.int64]  # one item: how many records are in use

    @classmethod
    def of(
        cls,
        keys: NDArray[np.int64],
        entries: NDArray[Any],
        records: NDArray[Any],
        room: tuple[int, int],
    ) -> "Slices":
        """The records' `number` is from 1, among the keys. There is `room` for more of each."""
        table = Table.of(keys, room[0])
        own = cls(
            table,
            extended(entries, len(table.keys) - len(keys) - 1, 1),
            extended(records, room[1]),
            np.array([len(records)]),
        )
        own.entries["record"] = 0
        own.entries["record"][records["number"]] = np.arange(1, len(records) + 1)
        return own

    @property
    def parts(self) -> tuple[NDArray[np.int64], NDArray[Any], NDArray[Any]]:
        """As `of` takes them."""
        return (
            self.table.held,
            self.entries[1 : self.table.size[0]],
            self.records[: self.recorded[0]],
        )

    def thinned(self, window: int, memory: float) -> "Slices":
        """Within the caps again: the half with the fewest events of late goes."""
        keys, entries, records = self.parts
        worth = np.log1p(entries["events"].astype(np.float64)) - (window - entries["last"]) / memory
        worth[records["number"][records["one"] == 0] - 1] = np.inf  # of all events

        def best(numbers: NDArray[np.int64], cap: int) -> NDArray[np.bool_]:
            kept = np.ones(len(numbers), np.bool_)
            if len(numbers) > cap:
                kept[np.lexsort((keys[numbers], -worth[numbers]))[cap // 2 :]] = False
            return kept

        kept = best(np.arange(len(keys)), MAX_SLICES)
        records = records[kept[records["number"] - 1] & best(records["number"] - 1, MAX_RECORDS)]
        records["number"] = kept.cumsum()[records["number"] - 1]
        return Slices.of(keys[kept], entries[kept], records, (1, len(records)))


class Rows(NamedTuple):
    """Those of a run of windows."""

    codes: NDArray[np.uint32]  # a line for each attribute
    hashes: NDArray[np.int64]  # by code
    weights: NDArray[np.int64]  # or none, for one event each
    scores: NDArray[np.int64]  # of amounts, with a line for each attribute; or no line
    bounds: NDArray[np.int64]  # by window: where each step's rows begin, and past the last


class Tally(NamedTuple):
    """One window's counts. Line 0 stays empty; the line after a level's has its events."""

    lines: NDArray[Any]
    counts: NDArray[np.float64]  # by line and step
    size: NDArray[np.int64]  # one item: the next line
    by_code: NDArray[np.int32]  # a value's line
    spans: NDArray[np.int64]  # by attribute: its values' first line, and past the last
    grid: NDArray[np.int32]  # a pair's line, by those of its values
    turns: NDArray[np.int64]  # records to judge: each one's place and line

    @classmethod
    def blank(cls, lines: int, steps: int, codes: int) -> "Tally":
        return cls(
            np.zeros(lines, LINE),
            np.zeros((lines, steps)),
            np.ones(1, np.int64),
            np.zeros(codes, np.int32),
            np.zeros((MAX_ATTRIBUTES, 2), np.int64),
            np.zeros(_GRID, np.int32),
            np.zeros((TURNS + 1, 2), np.int64),
        )


def hashed(names: Spellings) -> NDArray[np.int64]:
    """By FNV-1a. They are stored, so this may never change."""
    hashes = np.empty(len(names.bounds) - 1, np.int64)
    _hash(names, hashes)
    return hashes


@kernel
def _hash(names: Spellings, hashes: NDArray[np.int64]) -> None:
    for at in range(len(hashes)):
        mixed = GOLDEN
        for byte in range(names.bounds[at], names.bounds[at + 1]):
            mixed = (mixed ^ names.text[byte]) * _FNV_PRIME
        hashes[at] = (mixed ^ mixed >> 32) | 1 << 62


def key_of(family: Any, one: Any, other: Any) -> Any:
    """Of numbers, or of arrays."""
    mixed = (one + family + 1) * GOLDEN
    return ((mixed ^ mixed >> 29) + other) * GOLDEN + family


_key_of = step(key_of)


@step
def prefetch_record(record: Any) -> None:
    for at in range(0, _RECORD_FLOATS, 16):  # a cache line apart
        prefetch(record.cells, at)


@step
def _line(slices: Slices, tally: Tally, family: int, one: int, other: int, lines: int) -> int:
    """A slice's line in the tally, which is opened if need be. 0 if there is no room."""
    has_room = slices.table.size[0] < len(slices.table.keys)
    number = number_of(slices.table, _key_of(family, one, other), has_room)
    entry = slices.entries[unsigned(number)]
    if not entry.line and number and tally.size[0] + lines <= len(tally.lines):
        entry.line, line = tally.size[0], tally.lines[tally.size[0]]
        line.number, line.family, line.one, line.other = number, family, one, other
        tally.size[0] += lines
    tally.lines[0].family |= not entry.line
    return int(entry.line)


@called_step
def count_window(
    slices: Slices, kinds: NDArray[Any], rows: Rows, at: int, stale: int, tally: Tally
) -> None:
    """Without room, some counts go to line 0. A slice last seen by the window `stale` is fresh."""
    bounds = rows.bounds[at]
    whole = _line(slices, tally, 0, 0, 0, 1)
    for tick in range(len(bounds) - 1):
        for row in range(bounds[tick], bounds[tick + 1] if len(rows.weights) else 0):
            tally.counts[whole, tick] += rows.weights[row]
        if not len(rows.weights):
            tally.counts[whole, tick] = bounds[tick + 1] - bounds[tick]
    for family in range(1, len(kinds) if bounds[0] < bounds[-1] else 0):
        kind, first = kinds[family], tally.size[0]
        if kind.measure == AMOUNTS:
            _count_amounts(slices, family, kind, rows, bounds, tally)
        elif kind.measure == EVENTS and kind.other < 0:
            _count_values(slices, family, kind, rows, bounds, tally)
            tally.spans[kind.one, 0], tally.spans[kind.one, 1] = first, tally.size[0]
        elif kind.measure == EVENTS:
            _count_pairs(slices, family, kind, rows, bounds, tally)
        for line in range(first, tally.size[0] if kind.measure == EVENTS else 0):
            own = tally.lines[line]
            if own.family == family and slices.entries[own.number].last <= stale:
                tick = 0
                while tick < len(bounds) - 2 and not tally.counts[line, tick]:
                    tick += 1
                _count_fresh(slices, kind, own.one * (kind.other >= 0), own.other, tick, tally)


@step
def _count_values(
    slices: Slices, family: int, kind: Any, rows: Rows, bounds: NDArray[np.int64], tally: Tally
) -> None:
    codes = rows.codes[kind.one]
    for row in indices(bounds[0], bounds[-1]):
        tally.by_code[codes[row]] = 0
    for tick in range(len(bounds) - 1):
        for row in indices(bounds[tick], bounds[tick + 1]):
            line = tally.by_code[codes[row]]
            if not line:
                line = _line(slices, tally, family, rows.hashes[codes[row]], 0, 1)
                tally.by_code[codes[row]] = line
            tally.counts[unsigned(line), tick] += rows.weights[row] if len(rows.weights) else 1


@step
def _count_pairs(
    slices: Slices, family: int, kind: Any, rows: Rows, bounds: NDArray[np.int64], tally: Tally
) -> None:
    ones, others, by_code = rows.codes[kind.one], rows.codes[kind.other], tally.by_code
    # The values of an attribute have lines in a row. If they are few, a grid spares most hashing.
    (first, end), (start, stop) = tally.spans[kind.one], tally.spans[kind.other]
    size = (end - first) * (stop - start)
    has_grid = size <= min(len(tally.grid), 16 * (bounds[-1] - bounds[0])) and not lacks_room(tally)
    for place in range(size * has_grid):
        tally.grid[place] = 0
    for tick in range(len(bounds) - 1):
        for row in indices(bounds[tick], bounds[tick + 1]):
            one, other = ones[row], others[row]
            place = ((by_code[one] - first) * (stop - start) + by_code[other] - start) * has_grid
            line = tally.grid[unsigned(place)] * has_grid
            if not line:
                line = tally.grid[place] = _line(
                    slices, tally, family, rows.hashes[one], rows.hashes[other], 1
                )
            tally.counts[unsigned(line), tick] += rows.weights[row] if len(rows.weights) else 1


@called_step
def _count_fresh(slices: Slices, kind: Any, one: int, other: int, tick: int, tally: Tally) -> None:
    for side in range(2):
        if kind.fresh[side] >= 0:
            line = _line(slices, tally, kind.fresh[side], other if side else one, 0, 1)
            tally.counts[line, tick] += 1


@called_step
def _count_amounts(
    slices: Slices, family: int, kind: Any, rows: Rows, bounds: NDArray[np.int64], tally: Tally
) -> None:
    """For all events, and for the values that have a record."""
    for tick in range(len(bounds) - 1):
        for row in indices(bounds[tick], bounds[tick + 1]):
            value = 0
            if kind.one >= 0:
                own = tally.lines[tally.by_code[rows.codes[kind.one, row]]]
                value = own.one if slices.entries[own.number].record else -1
            if rows.scores[kind.about, row] and value != -1:
                line, weight = _line(slices, tally, family, value, 0, 2), 1
                weight = rows.weights[row] if len(rows.weights) else 1
                tally.counts[line, tick] += rows.scores[kind.about, row] * weight
                tally.counts[line + (line > 0), tick] += weight


@step
def lacks_room(tally: Tally) -> bool:
    """Whether some slice found no line."""
    return bool(tally.lines[0].family)


@step
def clear(slices: Slices, tally: Tally) -> None:
    for line in range(tally.size[0]):
        slices.entries[tally.lines[line].number].line, tally.lines[line].number = 0, 0
        for tick in range(tally.counts.shape[1]):
            tally.counts[line, tick] = 0.0
    tally.size[0], tally.lines[0].family = 1, 0
