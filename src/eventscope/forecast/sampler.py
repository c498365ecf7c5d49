"""The sampler. It is exact: it draws against the total rate until the next event or change.

Until its first event, every sample follows one quiet future. So a series of samples is drawn in the
order of their first events, and each takes that future up where the one before left it.
"""

import math
from typing import cast

import numpy as np

from eventscope.compiled import called_step
from eventscope.forecast.future import (
    FORK,
    NOW,
    PRESENT,
    Future,
    draw_size,
    happen,
    new_rows,
    restore,
    save,
)
from eventscope.forecast.goal import OPEN, TRUE, review, tilt_for
from eventscope.forecast.randomness import choose, exponential, start_stream, uniform
from eventscope.forecast.steering import (
    AUTO,
    Steering,
    allot,
    enter_period,
    first_after,
    plan,
    set_out,
    weigh_event,
    weigh_time,
)
from eventscope.pcim.process import RUNG, copy_words, current_rates, next_step, pass_time, settle

RUNAWAY = -1.0
# A series of one sample. For a plain 1, numba would compile `run` a second time.
ALONE = cast(int, np.int64(1))
_LONG_AGO = cast(int, np.int64(-(2**61)))


@called_step
def run(
    future: Future, steering: Steering, key: np.uint64, sample: int, left: int
) -> tuple[float, int]:
    """Simulate the next of a series, which has `left` samples to go, until the goal is decided.

    Returns an estimate of the goal's probability, or RUNAWAY past the limit on events; and how many
    samples it stands for: all that are left, if it had no event. A whole series is unbiased.
    """
    process, goal, unit = future.process, future.goal, future.unit
    account, course = steering.account[0], steering.course[0]
    guided, resumed = account["method"] == AUTO, account["forked"]
    start_stream(future.stream, key, sample)
    # The integrated rate that brings the next event. At first, it is the least of `left` draws.
    patience = exponential(future.stream) / left
    restore(future, FORK if resumed else PRESENT)
    if resumed:
        copy_words(steering.fork, steering.memory)
        patience += account["waited"]
    else:
        set_out(steering)
    account["forked"] = False
    now, last_event, alike = future.registers[NOW], _LONG_AGO, left
    forked_at, first_step = now if resumed else -1, True
    while True:
        if now == course["edge"]:
            verdict = review(goal, now)
            if verdict != OPEN:
                return float(course["won"] + course["weight"] * (verdict == TRUE)), alike
            course["edge"], course["period_end"] = goal.edges[first_after(goal.edges, now)], now
        stale = new_period = now == course["period_end"]
        if new_period:
            end = enter_period(steering, now, last_event, unit) if guided else course["edge"]
            course["period_end"] = min(course["edge"], end)
        rung = process.registers[RUNG]
        pass_time(process, now)
        moved = settle(process)
        if moved and first_step and not resumed:
            save(future, PRESENT)  # So that the next run need not settle it again.
        stale |= (moved and not first_step) or rung != process.registers[RUNG]
        rates, first_step = current_rates(process), False
        if new_period or (stale and account["rehearsed"]):
            plan(steering, future, rates)
        if stale:
            allot(steering, rates, goal.chains)

        span, total = min(next_step(process), course["period_end"]) - now, course["total"]
        arrives = patience < total * span * unit
        if arrives:
            span = min(math.ceil(patience / (total * unit)), span)
            if alike > 1:
                account["forked"], account["waited"], alike = True, patience, 1
                if now != forked_at:
                    save(future, FORK)
                    copy_words(steering.memory, steering.fork)
        weigh_time(steering, span * unit)
        patience = max(patience - total * span * unit, 1e-200)
        future.registers[NOW] = now = now + span
        account["steps"] += 1

        if arrives:
            first, last = new_rows(future)
            if last - first == account["most_events"]:
                return RUNAWAY, alike
            label = choose(future.stream, steering.drawn, total)
            tilt = tilt_for(goal, label) if account["rehearsed"] else 0.0
            size, odds = draw_size(future, label, tilt)
            weigh_event(steering, rates[label] * odds, label)
            if course["weight"] < account["hopeless"]:
                # Russian roulette. It also ends any chain of events that only the guide feeds.
                if uniform(future.stream) * account["hopeless"] > course["weight"]:
                    return float(course["won"]), alike
                course["weight"] = account["hopeless"]
            if happen(future, label, size):
                course["edge"] = now
            if guided:
                last_event = course["period_end"] = now
            patience = exponential(future.stream)
