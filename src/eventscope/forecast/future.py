"""One sequence's simulated future: its history, the events added so far, and the query's state."""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import step
from eventscope.forecast.goal import Goal, match
from eventscope.forecast.randomness import choose, uniform
from eventscope.pcim.bits import Words
from eventscope.pcim.process import Process, copy_words, pass_time, recall, take_row
from eventscope.pcim.tracker import TAKEN, begin

# The places in Future.registers. Ticks count from the present.
NOW, FIRST_NEW_ROW = range(2)
# The saved states. The last is where the latest sample left the future in which nothing happens.
# They are typed, or numba would compile `save` and `restore` again for each.
BLANK, PRESENT, FORK = cast(list[int], list(np.arange(3)))


class Histories(NamedTuple):
    """Sequence `i` owns rows `offsets[i]:offsets[i + 1]`."""

    ticks: NDArray[np.int64]
    labels: NDArray[np.int32]
    offsets: NDArray[np.int64]
    keys: Words  # they start its random streams


class Batches(NamedTuple):
    """How many events come in one arrival. A label with no lines comes singly."""

    offsets: NDArray[np.int64]  # by label
    sizes: NDArray[np.int64]
    shares: NDArray[np.float64]


class Future(NamedTuple):
    process: Process
    goal: Goal
    batches: Batches
    sizes: NDArray[np.int64]  # of the arrivals in the tracker's rows
    stream: Words
    registers: NDArray[np.int64]
    memory: Words  # holds `registers` and the goal's chains
    saved: Words  # by state: that memory, and then the process's
    unit: float  # of one tick, in the units that rates are in


@step
def save(future: Future, state: int) -> None:
    copy_words(future.memory, future.saved[state])
    copy_words(future.process.memory, future.saved[state, len(future.memory) :])


@step
def restore(future: Future, state: int) -> None:
    """The rates are then to be settled."""
    copy_words(future.saved[state, : len(future.memory)], future.memory)
    recall(future.process, future.saved[state, len(future.memory) :])


@step
def replay_history(future: Future, histories: Histories, sequence: int) -> None:
    """Bring `future` to just after the present, and save that as PRESENT. It is not settled."""
    restore(future, BLANK)
    tracker = future.process.tracker
    begin(tracker, 0, 0)
    first, last = histories.offsets[sequence], histories.offsets[sequence + 1]
    for row in range(first, last + 1):
        until = histories.ticks[row] if row < last else 1
        pass_time(future.process, until - 1)
        if row < last:
            tracker.ticks[row - first] = until
            tracker.labels[row - first] = histories.labels[row]
            take_row(future.process)
    future.registers[FIRST_NEW_ROW] = last - first
    save(future, PRESENT)


@step
def new_rows(future: Future) -> tuple[int, int]:
    """Where the simulated arrivals begin and end among the tracker's rows."""
    return future.registers[FIRST_NEW_ROW], future.process.tracker.registers[TAKEN]


@step
def draw_size(future: Future, label: int, tilt: float) -> tuple[int, float]:
    """An arrival's size, and its weight. A share `tilt` of draws take all sizes alike."""
    first, last = future.batches.offsets[label], future.batches.offsets[label + 1]
    if first == last:
        return 1, 1.0
    shares = future.batches.shares[first:last]
    line = choose(future.stream, shares, 1.0)
    if tilt and uniform(future.stream) < tilt:
        line = int(uniform(future.stream) * len(shares))
    weight = shares[line] / ((1 - tilt) * shares[line] + tilt / len(shares))
    return future.batches.sizes[first + line], weight


@step
def happen(future: Future, label: int, size: int) -> bool:
    """Add an arrival now. Says whether the query was waiting for it."""
    tracker, now = future.process.tracker, future.registers[NOW]
    row = tracker.registers[TAKEN]
    tracker.ticks[row], tracker.labels[row], future.sizes[row] = now, label, size
    take_row(future.process)
    return match(future.goal, label, size, now)
