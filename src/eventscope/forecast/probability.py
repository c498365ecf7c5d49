"""The probability of a query for every sequence, with honest error bars."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import SettingsError
from eventscope.events.sharded import Cut
from eventscope.forecast.effort import MAX_RUN_EVENTS, Effort, plan_effort, runaway
from eventscope.forecast.estimators import estimate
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
_UNLIKE = 10  # times the mean

_Job = tuple[Cut, range]  # sequences, and samples


class _Sampled(NamedTuple):
    piece: slice
    block: range
    moments: NDArray[np.float64]
    exact: NDArray[np.bool_]
    steps: int


class Estimates(NamedTuple):
    """By sequence. `low` and `high` bound a 95% interval."""

    probability: NDArray[np.float64]
    std_error: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    samples: int


def check_method(method: str) -> None:
    if method not in METHODS:
        raise SettingsError(f"--method: {quoted(method)} is not one of: {', '.join(METHODS)}.")


def probabilities(
    outlook: Outlook, method: str, effort: Effort, executor: Executor, progress: Progress
) -> Estimates:
    check_method(method)
    ways = [(way, influences(way)) for way in (outlook.by_way() if method == "auto" else [outlook])]

    def sample(job: _Job) -> _Sampled:
        cut, block = job
        size, bounds, steps = cut.bounds.stop - cut.bounds.start, (block.start, block.stop), 0
        moments, exact = np.zeros((len(ways), size, 2)), np.zeros((len(ways), size), np.bool_)
        for (way, guess), own_moments, own_exact in zip(ways, moments, exact, strict=True):
            future, histories = way.start(cut, MAX_RUN_EVENTS)
            steering = new_steering(future, METHODS[method], MAX_RUN_EVENTS, guess, len(block))
            if not estimate(future, steering, histories, bounds, own_moments, own_exact):
                raise runaway(outlook, future, MAX_RUN_EVENTS)
            steps += int(steering.account["steps"][0])
        # The ways are drawn independently, so their spreads add up as their means do.
        return _Sampled(cut.bounds, block, moments.sum(axis=0), exact.min(axis=0), steps)

    samples, piece_size = plan_effort(
        outlook, effort, lambda at, n: sample((outlook.cut(at), range(n))).steps
    )

    def jobs() -> Iterator[_Job]:
        blocks = -(-samples // _BLOCK)
        for cut in map(outlook.cut, outlook.pieces(piece_size)):
            for block in range(blocks):
                yield cut, range(samples * block // blocks, samples * (block + 1) // blocks)

    means, spreads, exact = (
        np.zeros(len(outlook)),
        np.zeros(len(outlook)),
        np.zeros(len(outlook), bool),
    )
    for piece, block, moments, is_exact, _ in executor.map(sample, jobs()):
        exact[piece] = is_exact
        # Chan's update. Blocks come in order, so `block.start` samples are already in.
        shift, share = moments[:, 0] - means[piece], len(block) / block.stop
        spreads[piece] += moments[:, 1] + shift**2 * block.start * share
        means[piece] += shift * share
        done = piece.start * samples + len(moments) * block.stop
        progress("Forecasting", done, len(outlook) * samples)
    errors = np.sqrt(spreads / (samples * (samples - 1)))
    return _with_intervals(np.clip(means, 0, 1), errors, ~exact, samples, method == "forward")


def _with_intervals(
    mean: NDArray[np.float64],
    error: NDArray[np.float64],
    sampled: NDArray[np.bool_],
    samples: int,
    counts_hits: bool,
) -> Estimates:
    if not counts_hits:
        # Weighted samples are skewed: about one in `samples` would have been unlike any seen.
        error = np.hypot(error, sampled * np.minimum(_UNLIKE * mean, 1) / (3 * samples))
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
    return Estimates(
        mean, error, np.clip(centre - reach, 0, 1), np.clip(centre + reach, 0, 1), samples
    )
