"""The mean and spread of many runs, and the rehearsals that teach `auto` its guide."""

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, outer_step
from eventscope.forecast.future import Future, Histories, replay_history
from eventscope.forecast.guide import forget, rescale, start_lesson, update
from eventscope.forecast.influence import find_lasting_rates
from eventscope.forecast.moments import observe
from eventscope.forecast.sampler import ALONE, RUNAWAY, run
from eventscope.forecast.steering import AUTO, FEWEST_TO_REHEARSE, Steering

_ROUNDS = 5
_ROUND_SHARE = 16  # samples that count, for each one in a round of rehearsal
_LEAST_ROUND = 300  # runs, when few samples count but the goal is hard to reach
_CAUSES, _FIRST_EXPLORE, _LAST_EXPLORE = 1.0, 1.0, 0.15
# Without rehearsal there are few samples of many sequences, and each added event takes time.
_QUICK_CAUSES, _QUICK_EXPLORE = 0.2, 0.03
# After so many rounds that won nothing at all: perhaps a common event must stay away.
_DAMPINGS = (0.0, 0.0, 0.8, 0.95, 0.99, 0.0)
_TELLING = 10  # the effective samples in a round that show it has found its way
_HOPELESS = 0.1  # a weight, as a share of the probability
_COMMON = 0.25  # a probability that needs no boost, and is steadier without one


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
        key, account["random"] = histories.keys[sequence], False
        spare_key = ~key + np.uint64(first)
        if account["method"] == AUTO and not _prepare(future, steering, spare_key, last - first):
            return False
        sample = first
        while sample < last:
            value, alike = run(future, steering, key, sample, last - sample)
            if value == RUNAWAY:
                return False
            observe(moments[sequence], value, alike, sample - first)
            sample += alike
        exact[sequence] = not account["random"]
    return True


@outer_step
def _prepare(future: Future, steering: Steering, key: np.uint64, samples: int) -> bool:
    """Decide how hard to steer. These runs do not count, so the decision cannot add bias."""
    account = steering.account[0]
    forget(steering.guide)
    find_lasting_rates(future, steering.parts.lasting)
    account["causes"], account["explore"] = _QUICK_CAUSES, _QUICK_EXPLORE
    account["damping"], account["hopeless"] = 0.0, 0.0
    account["rehearsed"] = False
    runs, wins, won, least = 0, 0, 0.0, 3 + min(samples // 100, 100)
    while wins < least and runs < 8 * least:
        value, _ = run(future, steering, key, -1 - runs, ALONE)
        if value == RUNAWAY or not account["random"]:
            return value != RUNAWAY
        runs, wins, won = runs + 1, wins + (value > 0), won + min(value, 1.0)
    hard = wins < least or steering.influences.hidden
    if won > _COMMON * runs:
        account["causes"] = 0.0
    elif hard or samples >= FEWEST_TO_REHEARSE:
        runs = max(samples // _ROUND_SHARE, _LEAST_ROUND if hard else 0)
        return _rehearse(future, steering, key, runs)
    return True


@outer_step
def _rehearse(future: Future, steering: Steering, key: np.uint64, size: int) -> bool:
    """Teach the guide, in rounds of `size` runs."""
    account, guide = steering.account[0], steering.guide
    account["causes"], account["explore"], account["rehearsed"] = _CAUSES, _FIRST_EXPLORE, True
    account["damping"] = steering.influences.damping
    rounds, failures, runs, won, squares = 0, 0, 0.0, 0.0, 0.0
    while rounds < _ROUNDS and failures < _ROUNDS:
        for sample in range((rounds + failures) * size, (rounds + failures + 1) * size):
            value, _ = run(future, steering, key, sample, ALONE)
            if value == RUNAWAY:
                return False
            runs, won, squares = runs + 1, won + value, squares + value * value
            if value > 0:
                start_lesson(guide)
                account["lesson"] = value  # The same run again, now that its worth is known.
                run(future, steering, key, sample, ALONE)
                account["lesson"] = 0.0
        if squares == 0:
            failures += 1
            account["damping"] = steering.influences.damping or _DAMPINGS[failures]
            continue
        account["hopeless"] = _HOPELESS * won / runs
        update(guide, squares / won)
        if won * won > _TELLING * squares:
            account["explore"] = max(account["explore"] / 2, _LAST_EXPLORE)
        rescale(guide, 0.5)  # Later rounds are better guided, so they count for more.
        rounds, runs, won, squares = rounds + 1, runs / 2, won / 2, squares / 4
    return True
