"""Whole simulated futures, as events."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.errors import LimitError
from eventscope.events.sharded import Cut
from eventscope.forecast.effort import runaway
from eventscope.forecast.future import Future, Histories, new_rows, replay_history
from eventscope.forecast.outlook import Outlook
from eventscope.forecast.sampler import ALONE, RUNAWAY, run
from eventscope.forecast.steering import Steering, plain_steering
from eventscope.progress import Progress
from eventscope.workers import Executor

MAX_SIMULATED = 20_000_000
_PIECE = 1024  # futures in one job


class Arrivals(NamedTuple):
    """By future and time. Future `i` is copy `i % copies` of sequence `i // copies`."""

    futures: NDArray[np.int64]
    ticks: NDArray[np.int64]  # of the outlook's clock
    labels: NDArray[np.int64]
    sizes: NDArray[np.int64]


def simulate(outlook: Outlook, copies: int, executor: Executor, progress: Progress) -> Arrivals:
    def simulate_piece(cut: Cut) -> NDArray[np.int64]:
        future, histories = outlook.start(cut, MAX_SIMULATED)
        steering = plain_steering(future, MAX_SIMULATED)
        lines = np.empty((MAX_SIMULATED, 4), np.int64)  # Only the lines in use take memory.
        filled = _simulate(future, steering, histories, copies, lines)
        if filled < 0:
            raise runaway(outlook, future, MAX_SIMULATED)
        lines[:filled, 0] += cut.bounds.start * copies
        return lines[:filled]

    parts, events = [], 0
    pieces = outlook.pieces(max(_PIECE // copies, 1))
    for done, part in enumerate(executor.map(simulate_piece, map(outlook.cut, pieces)), 1):
        parts.append(part.T.copy())
        if (events := events + int(part[:, 3].sum(dtype=np.float64))) > MAX_SIMULATED:
            raise LimitError(
                f"The simulation passed the limit of {MAX_SIMULATED:,} events. "
                "Ask for a shorter time or fewer sequences."
            )
        progress("Simulating", done, len(pieces))
    return Arrivals(*np.concatenate(parts, axis=1))


@kernel
def _simulate(
    future: Future, steering: Steering, histories: Histories, copies: int, lines: NDArray[np.int64]
) -> int:
    """Returns the lines filled, or -1 if they would not do."""
    tracker, filled = future.process.tracker, 0
    for sequence in range(len(histories.keys)):
        replay_history(future, histories, sequence)
        for copy in range(copies):
            steering.account[0]["most_events"] = len(lines) - filled
            if run(future, steering, histories.keys[sequence], copy, ALONE)[0] == RUNAWAY:
                return -1
            for row in range(*new_rows(future)):
                lines[filled, 0], lines[filled, 1] = sequence * copies + copy, tracker.ticks[row]
                lines[filled, 2], lines[filled, 3] = tracker.labels[row], future.sizes[row]
                filled += 1
    return filled
