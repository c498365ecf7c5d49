"""The sampler. It is exact: it draws against the total rate until the next event or change."""

import math

import numpy as np

from eventscope.compiled import kernel
from eventscope.forecast.future import NOW, PRESENT, Future, draw_size, happen, new_rows, restore
from eventscope.forecast.goal import OPEN, TRUE, review, wants_many
from eventscope.forecast.randomness import choose, exponential, start_stream
from eventscope.forecast.steering import (
    AUTO,
    Steering,
    allot,
    enter_period,
    first_after,
    weigh_event,
    weigh_time,
)
from eventscope.pcim.process import change
from eventscope.pcim.tracker import next_change

RUNAWAY = -1.0
_LONG_AGO = -(2**61)


@kernel
def run(future: Future, steering: Steering, key: np.uint64, sample: int) -> float:
    """Simulate from the present until the goal is decided.

    Returns an unbiased estimate of the goal's probability, or RUNAWAY past the limit on events.
    """
    process, goal, account = future.process, future.goal, steering.account[0]
    rates, unit, guided = process.walk.rates, future.unit, account["method"] == AUTO
    restore(future, PRESENT)
    start_stream(future.stream, key, sample)
    account["won"] = account["log_weight"] = total = 0.0
    account["hindered"] = False
    patience = exponential(future.stream)  # the integrated rate that brings the next event
    now = edge = period_end = 0
    last_event, stale = _LONG_AGO, True
    while True:
        if now == edge:
            verdict = review(goal, now)
            if verdict != OPEN:
                return float(
                    account["won"] + (math.exp(account["log_weight"]) if verdict == TRUE else 0)
                )
            edge, period_end = goal.edges[first_after(goal.edges, now)], now
        if now == period_end:
            period_end = (
                min(edge, enter_period(steering, now, last_event, unit)) if guided else edge
            )
            stale = True
        if next_change(process.tracker) == now:
            stale |= change(process)
        if stale:
            stale, total = False, allot(steering, future)

        span = min(next_change(process.tracker), period_end) - now
        arrives = patience < total * span * unit
        if arrives:
            span = min(math.ceil(patience / (total * unit)), span)
        weigh_time(steering, span * unit)
        patience = max(patience - total * span * unit, 1e-200)
        future.registers[NOW] = now = now + span
        account["steps"] += 1

        if arrives:
            first, last = new_rows(future)
            if last - first == account["most_events"]:
                return RUNAWAY
            label = choose(future.stream, steering.drawn, total)
            size, odds = draw_size(future, label, account["rehearsed"] and wants_many(goal, label))
            weigh_event(steering, rates[label] * odds, label)
            if account["log_weight"] < account["hopeless"]:
                # Russian roulette. It also ends any chain of events that only the guide feeds.
                if exponential(future.stream) < account["hopeless"] - account["log_weight"]:
                    return float(account["won"])
                account["log_weight"] = account["hopeless"]
            if happen(future, label, size):
                edge = now
            if guided:
                last_event = period_end = now
            patience = exponential(future.stream)
