"""A model running along one sequence: every label's rate, kept current as the tests change.

The tests move on with `pass_time`, and the rates catch up with them at `settle`. So history costs
no work on trees, and a saved state need not hold the trees where they are large.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import outer_step, step
from eventscope.events.clock import Clock
from eventscope.pcim.bits import (
    Words,
    add,
    has,
    lowest,
    next_member,
    packed,
    toggle,
    without_lowest,
)
from eventscope.pcim.forest import LOG_STEP, Factors, Forest, Trees
from eventscope.pcim.model import LARGEST_LOG_FACTOR
from eventscope.pcim.tracker import (
    NEVER,
    TAKEN,
    Basis,
    Tracker,
    advance,
    climb,
    new_tracker,
    next_change,
    take_event,
)

# The places in Process.registers.
RUNG, _RUNG_DUE, _LAST_EVENT, _FLIPS = range(4)
_UNLISTED = -1  # flips since the last `settle`, where the tracker's list does not hold them all


class Walk(NamedTuple):
    """The trees as of the last `settle`. The flags alone decide it, not the way to them."""

    flags: Words  # the tracker's
    answers: Words  # the fixed nodes, and those whose tests hold
    leaves: NDArray[np.uint32]  # by rung and tree
    log_factors: NDArray[np.int64]  # by label; and last, that of the common trees
    rates: NDArray[np.float64]  # by rung and label
    moved: Words  # the labels whose rates it may have changed


class Process(NamedTuple):
    tracker: Tracker
    ladder: NDArray[np.int64]  # in ticks
    registers: NDArray[np.int64]
    trees: Trees
    factors: Factors
    walk: Walk
    memory: Words  # holds what `recall` needs, so that one copy saves it


def new_process(
    forest: Forest,
    basis: Basis,
    clock: Clock,
    ticks: NDArray[np.int64],
    labels: NDArray[np.int32],
    most_saved: int,
) -> Process:
    """A process with no history, which is to take its events from `ticks` and `labels`.

    With at most `most_saved` rates, `recall` copies them back too, and `moved` does not show that.
    """
    tracker = new_tracker(basis, ticks, labels)
    log_factors, rates = _resting_rates(forest)
    walk = Walk(
        flags=tracker.flags.copy(),
        answers=packed(forest.fixed),
        leaves=forest.resting.copy(),
        log_factors=log_factors,
        rates=rates,
        moved=packed(np.zeros(rates.shape[1], np.bool_)),
    )
    ladder = np.array([clock.ticks(far) for far in forest.ladder], np.int64)
    registers = np.array([len(ladder), NEVER, 0, 0])
    changing = ("cursors", "due", "ladders", "shortfall", "flags", "registers")
    saved = [array.ravel() for array in walk] if rates.size <= most_saved else []
    memory, (registers, *views) = in_one_block(
        registers, *(getattr(tracker, name) for name in changing), *saved
    )
    tracker = tracker._replace(**dict(zip(changing, views, strict=False)))
    if saved:
        walk = Walk(*map(np.reshape, views[len(changing) :], (array.shape for array in walk)))
    return Process(tracker, ladder, registers, forest.trees, forest.factors, walk, memory)


def _resting_rates(forest: Forest) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    factors = forest.factors
    rates, steps = np.hsplit(forest.trees.rates[forest.resting], [len(factors.ceilings)])
    log_factors = np.zeros(len(factors.ceilings) + 1, np.int64)
    np.add.at(log_factors, factors.owners, steps[0].astype(np.int64))
    logs = log_factors[:-1] + factors.follows * log_factors[-1]
    for label in np.flatnonzero(logs):  # Not by numpy's `exp`, which rounds unlike the kernels'.
        factor = math.exp(min(logs[label] * LOG_STEP, LARGEST_LOG_FACTOR))
        rates[0, label] = min(rates[0, label] * factor, factors.ceilings[label])
    return log_factors, rates.copy()


def in_one_block(*arrays: NDArray[Any]) -> tuple[Words, list[Any]]:
    """One block of memory, and copies of the arrays that lie in it."""
    starts = np.cumsum([0, *((array.nbytes + 7) // 8 for array in arrays)])
    block = np.zeros(starts[-1], np.uint64)
    views = []
    for array, start in zip(arrays, starts, strict=False):
        views.append(block[start:].view(np.uint8)[: array.nbytes].view(array.dtype))
        views[-1][:] = array
    return block, views


@step
def copy_words(source: Words, target: Words) -> None:
    for word in range(len(source)):
        target[word] = source[word]


@step
def recall(process: Process, saved: Words) -> None:
    """Go back to an earlier copy of its memory. The rates are then to be settled."""
    copy_words(saved, process.memory)
    process.registers[_FLIPS] = _UNLISTED


@outer_step
def current_rates(process: Process) -> NDArray[np.float64]:
    """By label. They must have been settled."""
    rates: NDArray[np.float64] = process.walk.rates[np.uint64(process.registers[RUNG])]
    return rates


@step
def next_step(process: Process) -> int:
    """The tick just after which some test may change."""
    return int(min(next_change(process.tracker), process.registers[_RUNG_DUE]))


@step
def take_row(process: Process) -> None:
    """Let the tracker's next row happen. Time must have passed up to the tick before it."""
    tracker, row = process.tracker, process.tracker.registers[TAKEN]
    if len(process.ladder) and tracker.labels[row] < tracker.basis.labels:
        process.registers[_LAST_EVENT] = process.registers[_RUNG_DUE] = tracker.ticks[row]
    take_event(tracker)


@step
def pass_time(process: Process, now: int) -> None:
    """Answer the tests as of just after `now`."""
    registers, ladder = process.registers, process.ladder
    if registers[_RUNG_DUE] <= now:
        since = registers[_LAST_EVENT]
        rung = 0 if registers[_RUNG_DUE] == since else registers[RUNG]
        registers[RUNG], registers[_RUNG_DUE] = climb(ladder, rung, len(ladder), since, now)
    while next_change(process.tracker) <= now:
        flips = advance(process.tracker)
        registers[_FLIPS] = _UNLISTED if registers[_FLIPS] else flips


@step
def settle(process: Process) -> bool:
    """Bring the rates up to date with the tests. False if none can have moved, on any rung."""
    tracker, trees, factors, walk = process.tracker, process.trees, process.factors, process.walk
    flips, common, moved = process.registers[_FLIPS], walk.log_factors[-1], False
    if not flips:
        return False
    if flips == _UNLISTED:
        flips = _list_flips(tracker, walk.flags)
    process.registers[_FLIPS] = 0
    for word in range(len(walk.moved)):
        walk.moved[word] = 0
    for flip in range(flips):
        test = tracker.flipped[flip]
        holds, after = has(tracker.flags, test), np.uint64(test + 1)
        if holds == has(walk.flags, test):  # It flipped twice.
            continue
        toggle(walk.flags, test)
        for index in range(trees.asker_offsets[test], trees.asker_offsets[after]):
            asker = trees.askers[index]
            toggle(walk.answers, asker["node"])
            leaf = walk.leaves[asker["rung"], asker["tree"]]
            if np.uint32(leaf - asker["node"]) < asker["nodes"]:  # It wraps if below.
                moved = True
                if len(process.ladder):
                    _move_on_rungs(trees, walk, asker)
                else:
                    _move(trees, factors, walk, asker)
        for line in range(factors.offsets[test], factors.offsets[after]):
            label, rise = factors.lines[line, 0], factors.lines[line, 1]
            walk.log_factors[label] += rise if holds else -rise
            add(walk.moved, label)
            moved = True
    if moved and (len(factors.lines) or len(factors.owners)):
        _apply_factors(trees, factors, walk, common != walk.log_factors[-1])
    return moved


@step
def _list_flips(tracker: Tracker, old_flags: Words) -> int:
    flips = 0
    for word in range(len(old_flags)):
        rest = tracker.flags[word] ^ old_flags[word]
        while rest:
            tracker.flipped[flips], flips = 64 * word + lowest(rest), flips + 1
            rest = without_lowest(rest)
    return flips


@step
def _move(trees: Trees, factors: Factors, walk: Walk, asker: np.void) -> None:
    """To the leaf that now holds below an asker."""
    tree, labels = asker["tree"], len(factors.ceilings)
    node = next_member(walk.answers, asker["node"])
    while trees.nodes[node]["yes"]:
        node = next_member(walk.answers, trees.nodes[node]["yes"])
    if tree < labels:
        walk.rates[0, tree] = trees.rates[node]
        add(walk.moved, tree)
    else:
        owner = factors.owners[np.uint64(tree - labels)]
        walk.log_factors[owner] += np.int64(trees.rates[node] - trees.rates[walk.leaves[0, tree]])
        if owner < labels:
            add(walk.moved, owner)
    walk.leaves[0, tree] = node


@step
def _move_on_rungs(trees: Trees, walk: Walk, asker: np.void) -> None:
    tree, rung = asker["tree"], asker["rung"]
    add(walk.moved, tree)
    while rung < asker["end_rung"]:
        node = next_member(walk.answers, asker["node"])
        while trees.nodes[node]["yes"]:
            link = trees.nodes[node]
            child = np.uint64(link["yes"]) if rung < link["end_rung"] else node + np.uint64(1)
            node = next_member(walk.answers, child)
        end_rung, rate = trees.nodes[node]["end_rung"], trees.rates[node]
        while rung < end_rung:
            walk.leaves[rung, tree], walk.rates[rung, tree] = node, rate
            rung = np.uint32(rung + 1)


@step
def _apply_factors(trees: Trees, factors: Factors, walk: Walk, common_moved: bool) -> None:
    """Once for each label, since one change may move hundreds of its trees."""
    if common_moved:
        for label in range(len(factors.follows)):
            add(walk.moved, label)
    for word in range(len(walk.moved)):
        rest = walk.moved[word]
        while rest:
            label = 64 * word + int(lowest(rest))
            rest = without_lowest(rest)
            rate = trees.rates[walk.leaves[0, label]]
            log = walk.log_factors[label] + factors.follows[label] * walk.log_factors[-1]
            if log:
                rate *= math.exp(min(log * LOG_STEP, LARGEST_LOG_FACTOR))
                rate = min(rate, factors.ceilings[label])
            walk.rates[0, label] = rate
