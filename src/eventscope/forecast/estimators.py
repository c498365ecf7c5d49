"""The mean and spread of many runs, and the rehearsals that teach `auto` its guide."""

import math

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.forecast.future import Future, Histories, replay_history
from eventscope.forecast.guide import forget, rescale, start_lesson, update
from eventscope.forecast.moments import observe
from eventscope.forecast.sampler import RUNAWAY, run
from eventscope.forecast.steering import AUTO, FEWEST_TO_REHEARSE, Steering

_ROUNDS = 5
_ROUND_SHARE = 16  # samples that count, for each one in a round of rehearsal
_SEARCH = 400  # runs in a round, once a round has won nothing
_FIRST_EXPLORE, _LAST_EXPLORE = 1.0, 0.15
# By rounds that won nothing: perhaps the goal needs a common event to stay away.
_DAMPINGS = (0.0, 0.0, 0.8, 0.95, 0.99, 0.0)
_TELLING = 10  # the effective samples in a round that show it has found its way
_HOPELESS = 0.1  # a weight, as a share of the probability


@kernel
def estimate(
    future: Future,
    steering: Steering,
    histories: Histories,
    samples: tuple[int, int],
    moments: NDArray[np.float64],
    exact: NDArray[np.bool_],
) -> bool:
    """Each sequence's moments over a range of samples. False if a run has too many events."""
    account, (first, last) = steering.account[0], samples
    for sequence in range(len(moments)):
        replay_history(future, histories, sequence)
        key, account["chance"] = histories.keys[sequence], False
        spare_key = ~key + np.uint64(first)
        if account["method"] == AUTO and not _rehearse(future, steering, spare_key, last - first):
            return False
        for sample in range(first, last):
            value = run(future, steering, key, sample)
            if value == RUNAWAY:
                return False
            observe(moments[sequence], value, sample - first)
            if not account["chance"]:
                break
        exact[sequence] = not account["chance"]
    return True


@step
def _rehearse(future: Future, steering: Steering, key: np.uint64, samples: int) -> bool:
    """Rehearsals do not count toward the estimate, so nothing decided here can bias it."""
    account, guide = steering.account[0], steering.guide
    forget(guide)
    account["explore"], account["damping"], account["hopeless"] = _FIRST_EXPLORE, 0.0, -math.inf
    sample, rounds, failures, runs, won, squares = 0, 0, 0, 0.0, 0.0, 0.0
    while rounds < _ROUNDS and failures < _ROUNDS:
        # With few samples the model's own guess must do, unless that never wins.
        learns = samples >= FEWEST_TO_REHEARSE or failures > 0
        for _ in range(max(samples // _ROUND_SHARE, _SEARCH if failures else 4)):
            sample += 1
            value = run(future, steering, key, sample)
            if value == RUNAWAY or not account["chance"]:
                return value != RUNAWAY
            runs, won, squares = runs + 1, won + value, squares + value * value
            if value > 0 and learns:
                start_lesson(guide)
                account["lesson"] = value  # The same run again, now that its worth is known.
                run(future, steering, key, sample)
                account["lesson"] = 0.0
        if squares == 0:
            failures += 1
            account["damping"] = _DAMPINGS[failures]
            continue
        account["hopeless"] = math.log(_HOPELESS * won / runs)
        if not learns:
            account["explore"] = _LAST_EXPLORE
            break
        update(guide, squares / won)
        if won * won > _TELLING * squares:
            account["explore"] = max(account["explore"] / 2, _LAST_EXPLORE)
        rescale(guide, 0.5)  # Later rounds are better guided, so they count for more.
        rounds, runs, won, squares = rounds + 1, runs / 2, won / 2, squares / 4
    return True
