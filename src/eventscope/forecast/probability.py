"""The probability of a query for every sequence, with honest error bars."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import SettingsError
from eventscope.forecast.effort import MAX_RUN_EVENTS, Effort, plan_effort, runaway
from eventscope.forecast.estimators import MOMENTS, estimate
from eventscope.forecast.influence import influences
from eventscope.forecast.outlook import Outlook
from eventscope.forecast.steering import AUTO, FORWARD, IMPORTANCE, new_steering
from eventscope.progress import Progress
from eventscope.text import quoted
from eventscope.workers import Executor

METHODS = {"auto": AUTO, "importance": IMPORTANCE, "forward": FORWARD}
Z95 = 1.959964
# Samples that share one guide. More than this are split, so that threads can share one sequence.
_BLOCK = 1 << 15


class Estimates(NamedTuple):
    """By sequence. `low` and `high` bound a 95% interval."""

    probability: NDArray[np.float64]
    std_error: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    samples: int


def probabilities(
    outlook: Outlook, method: str, effort: Effort, executor: Executor, progress: Progress
) -> Estimates:
    if method not in METHODS:
        raise SettingsError(f"--method: {quoted(method)} is not one of: {', '.join(METHODS)}.")

    reaches = influences(outlook.start(slice(0, 1), 1)[0])

    def sample(job: tuple[slice, range]) -> tuple[slice, range, NDArray[np.void], int]:
        piece, block = job
        future, histories = outlook.start(piece, MAX_RUN_EVENTS)
        steering = new_steering(METHODS[method], MAX_RUN_EVENTS, reaches, outlook.goal.edges, len(block))
        moments = np.zeros(len(histories.keys), MOMENTS)
        bounds = (block.start, block.stop)
        if not estimate(future, steering, histories, bounds, moments):
            raise runaway(outlook, future, MAX_RUN_EVENTS)
        return piece, block, moments, int(steering.account["steps"][0])

    samples, piece_size = plan_effort(outlook, effort, lambda *job: sample(job)[-1])

    def jobs() -> Iterator[tuple[slice, range]]:
        blocks = -(-samples // _BLOCK)
        for piece in outlook.pieces(piece_size):
            for block in range(blocks):
                yield piece, range(samples * block // blocks, samples * (block + 1) // blocks)

    whole = np.zeros(len(outlook), MOMENTS)
    for piece, block, part, _ in executor.map(sample, jobs()):
        # Chan's update. Blocks come in order, so `block.start` samples are already in.
        merged, shift = whole[piece], part["mean"] - whole["mean"][piece]
        merged["spread"] += part["spread"] + shift**2 * (block.start * len(block) / block.stop)
        merged["mean"] += shift * (len(block) / block.stop)
        merged["exact"] = part["exact"]
        done = piece.start * samples + len(part) * block.stop
        progress("Forecasting", done, len(outlook) * samples)
    return _with_intervals(whole, samples, counts_hits=method == "forward")


def _with_intervals(moments: NDArray[np.void], samples: int, counts_hits: bool) -> Estimates:
    mean, sampled = np.clip(moments["mean"], 0, 1), ~moments["exact"]
    error = np.sqrt(moments["spread"] / (samples * (samples - 1)))
    centre, reach = mean, Z95 * error
    if counts_hits:  # Wilson's interval, which holds for a handful of hits too.
        pull = sampled * Z95**2 / samples
        centre = (mean + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    # With no hit, or no miss, the samples show no spread, and yet the answer is not certain.
    unseen = sampled & (error == 0) & ((mean == 0) | (mean == 1))
    bound = 1 - 0.05 ** (1 / samples)
    centre, reach = np.where(unseen, mean, centre), np.where(unseen, bound, reach)
    error = np.where(unseen, bound / Z95, error)
    return Estimates(mean, error, np.clip(centre - reach, 0, 1), np.clip(centre + reach, 0, 1), samples)
