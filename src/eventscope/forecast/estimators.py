"""The mean and spread of many runs, and the rehearsals that teach `auto` its guide."""

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.forecast.future import Future, Histories, replay_history
from eventscope.forecast.guide import forget, rescale, start_lesson, update
from eventscope.forecast.sampler import RUNAWAY, run
from eventscope.forecast.steering import AUTO, FEWEST_TO_REHEARSE, Steering

MOMENTS = np.dtype([("mean", np.float64), ("spread", np.float64), ("exact", np.bool_)])

_ROUNDS = 5
import os
_ROUND_SHARE = int(os.environ.get('SHARE',12))  # samples that count, for each one in a round of rehearsal
_ENOUGH = 10
_SEARCH = 400  # runs in a round, until one of them wins anything
_FIRST_EXPLORE, _LAST_EXPLORE = float(os.environ.get('EXP1',1)), float(os.environ.get('EXP',.15))


@kernel
def estimate(
    future: Future,
    steering: Steering,
    histories: Histories,
    samples: tuple[int, int],
    moments: NDArray[np.void],
) -> bool:
    """Each sequence's mean and sum of squared deviations, over a range of samples.

    False if a run passes the limit on events.
    """
    account, (first, last) = steering.account[0], samples
    for sequence in range(len(moments)):
        replay_history(future, histories, sequence)
        key, mean, spread = histories.keys[sequence], 0.0, 0.0
        account["chance"] = False
        if account["method"] == AUTO:
            _rehearse(future, steering, ~key + np.uint64(first), last - first)
        for sample in range(first, last):
            value = run(future, steering, key, sample)
            if value == RUNAWAY:
                return False
            deviation = value - mean
            mean += deviation / (sample - first + 1)
            spread += deviation * (value - mean)
            if not account["chance"]:
                break
        moment = moments[sequence]
        moment["mean"], moment["spread"], moment["exact"] = mean, spread, not account["chance"]
    return True


@step
def _rehearse(future: Future, steering: Steering, key: np.uint64, samples: int) -> None:
    """Rehearsals do not count toward the estimate, so nothing decided here can bias it."""
    account, guide = steering.account[0], steering.guide
    forget(guide)
    account["explore"], account["damping"], account["lesson"] = _FIRST_EXPLORE, 1.0, 0.0
    sample, rounds, failures, won, squares = 0, 0, 0, 0.0, 0.0
    while rounds < _ROUNDS and failures < _ROUNDS:
        for _ in range(max(samples // _ROUND_SHARE, _SEARCH if failures else 4)):
            sample += 1
            value = run(future, steering, key, sample)
            if value == RUNAWAY or not account["chance"]:
                rounds = _ROUNDS
                break
            if value > 0:
                won, squares = won + value, squares + value * value
                if samples >= FEWEST_TO_REHEARSE or failures:
                    account["lesson"] = value  # The same run again, now that its worth is known.
                    start_lesson(guide)
                    run(future, steering, key, sample)
                    account["lesson"] = 0.0
        if squares == 0:
            failures += 1
            if failures == _ROUNDS - 2:  # Perhaps the goal needs a common event to stay away.
                account["damping"] = 0.25
        elif samples < FEWEST_TO_REHEARSE and not failures:
            break
        else:
            rounds += 1
            update(guide, won, squares / won)
            rescale(guide, 0.5)
            if won * won > _ENOUGH * squares:
                account["explore"] = max(account["explore"] / 2, _LAST_EXPLORE)
            won, squares = won / 2, squares / 4
    if failures == _ROUNDS:
        account["damping"] = 1.0
    if not (failures or rounds):
        account["explore"] = _LAST_EXPLORE
