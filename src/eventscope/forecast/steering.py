"""How each method bends the rates that the sampler draws from.

`forward` leaves them alone. `importance` adds to the rate of each awaited label. `auto` paces the
awaited labels, boosts their causes, and holds back any event that would decide the query, taking
its probability in place of a draw. One weight, the exact ratio of densities, accounts for it all.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import outer_step, step, vector_step
from eventscope.forecast.future import Future
from eventscope.forecast.goal import FALSE, NO_LABEL, TRUE
from eventscope.forecast.guide import EXPECTED, Guide, new_guide, note_event, slot_for
from eventscope.forecast.influence import Influences, RateParts, guess_rates, keep_guess

FORWARD, IMPORTANCE, AUTO = range(3)
FEWEST_TO_REHEARSE = 500  # samples
# Once this much is won, the rest of a run is cheaper to draw than to follow to the horizon.
_ENOUGH_WON = 0.5
_MOST_LEADS = 24

ACCOUNT = np.dtype(
    [
        ("method", np.int64),
        ("most_events", np.int64),  # in one run
        ("steps", np.int64),  # the work done so far
        ("random", np.bool_),  # whether anything was ever left to chance
        ("log_weight", np.float64),
        ("won", np.float64),  # the weight of the ways in which the goal came true
        ("lacking", np.float64),  # the model's total rate, less the rate drawn from
        ("winning", np.float64),  # the rate of held events that would make the goal true
        ("causes", np.float64),  # the events to add over a run, of labels that help the goal
        ("explore", np.float64),  # and of all labels alike
        ("damping", np.float64),  # the share cut from the rates of labels that hinder the goal
        ("hindered", np.bool_),  # whether such a label has come in this run
        ("lesson", np.float64),  # when a run is repeated for the guide: what it will have won
        ("hopeless", np.float64),  # the log weight below which a run may be given up
        ("rehearsed", np.bool_),  # if not, time is saved by guessing only once in a period
        ("new_period", np.bool_),
        ("slot", np.int64),
        ("period", np.int64),
        ("period_length", np.float64),
    ]
)


class Steering(NamedTuple):
    account: NDArray[np.void]  # one record
    drawn: NDArray[np.float64]  # by label: the rates to draw from
    parts: RateParts  # the guide's multipliers apply to its `raised`
    # A period is a range of delays since the last event while that is short, and then a range of
    # times. Each array holds where its ranges end, after a first 0.
    delays: NDArray[np.int64]
    times: NDArray[np.int64]
    guide: Guide
    influences: Influences
    integrals: NDArray[np.float64]  # by label, of the rates drawn from; empty if not wanted


def new_steering(
    future: Future, method: int, most_events: int, influences: Influences, samples: int
) -> Steering:
    """Periods are fine where timing matters: just after an event, and at a lag before an edge."""
    edges, labels = future.goal.edges, len(future.process.walk.rates)
    rehearses = samples >= FEWEST_TO_REHEARSE or influences.hidden
    shares = np.array([0.25, 0.5, 0.75, 1 - 2.0**-3, 1 - 2.0**-4, 1 - 2.0**-6, 1 - 2.0**-9])
    if not rehearses and future.goal.episodes["to_go"].max() == 1:
        shares = shares[:0]  # Nothing is paced, and nothing is learned.
    times = np.union1d(
        edges[:-1, None] + (np.diff(edges)[:, None] * shares).astype(np.int64), edges
    )
    delays = np.zeros(1, np.int64)
    if rehearses:
        delays = np.append(delays, edges[-1] >> np.array([10, 7, 4]))
        leads = np.setdiff1d((edges[:, None] - influences.lags).clip(0), times)
        times = np.union1d(times, leads[:: 1 + len(leads) // _MOST_LEADS])
    account = np.zeros(1, ACCOUNT)
    account["method"], account["most_events"] = method, most_events
    account["hopeless"] = -np.inf
    parts = RateParts(*np.zeros((7, labels)))
    guide = new_guide(len(delays) + len(times) - 2, labels)
    return Steering(account, np.zeros(labels), parts, delays, times, guide, influences, np.zeros(0))


def plain_steering(future: Future, most_events: int) -> Steering:
    """For futures as the model gives them."""
    empty = np.zeros((0, 0))
    unused = Influences(
        empty, empty, np.zeros((0, 0, 0)), np.zeros(0), np.zeros(0, np.int64), False, 0.0
    )
    return new_steering(future, FORWARD, most_events, unused, 0)


@step
def enter_period(steering: Steering, now: int, last_event: int, unit: float) -> int:
    """Note the period that follows `now`, and return the tick at which it ends."""
    ends, origin, first = steering.delays, last_event, 0
    if now - last_event >= ends[-1]:
        ends, origin, first = steering.times, 0, len(steering.delays) - 1
    index = first_after(ends, now - origin)
    account = steering.account[0]
    account["period"], account["new_period"] = first + index - 1, True
    account["period_length"] = (ends[index] - ends[index - 1]) * unit
    return int(origin + ends[index])


@step
def first_after(ticks: NDArray[np.int64], now: int) -> int:
    index = 0
    while ticks[index] <= now:
        index += 1
    return index


@outer_step
def allot(steering: Steering, future: Future) -> float:
    """Set the rates to draw from until something changes, and return their sum."""
    account, drawn = steering.account[0], steering.drawn
    goal, rates = future.goal, future.process.walk.rates
    account["winning"] = 0.0
    if account["method"] == AUTO:
        _allot_auto(steering, future)
    else:
        for label in range(len(rates)):
            drawn[label] = rates[label]
    if account["method"] == IMPORTANCE:
        for chain in goal.chains:
            if chain["awaits"] != NO_LABEL and chain["wanted"]:
                episode = goal.episodes[chain["at"]]
                left = episode["deadline"] - max(episode["after"], chain["since"])
                drawn[chain["awaits"]] += 1 / (left * future.unit)
    total, account["lacking"] = _sums(drawn, rates)
    account["random"] |= total > 0
    return total


@outer_step
def _allot_auto(steering: Steering, future: Future) -> None:
    goal, rates = future.goal, future.process.walk.rates
    account, guide = steering.account[0], steering.guide
    drawn, raised = steering.drawn, steering.parts.raised
    account["slot"] = slot_for(guide, goal, rates, account["lesson"] > 0)
    multipliers = guide.multipliers[account["slot"], account["period"]]
    cells = guide.multipliers.shape[1] * len(rates)
    least, damping = account["explore"] / (cells * account["period_length"]), account["damping"]
    if account["hindered"] and steering.influences.damping:
        damping = 0.0  # The silence is broken, and the usual way to the goal must stay in reach.
    if account["causes"] and (account["new_period"] or account["rehearsed"]):
        guess_rates(future, steering.influences, account["causes"], steering.parts)
    else:
        keep_guess(rates, steering.parts)
    account["new_period"] = False
    for label in range(len(rates)):
        cut = rates[label] * steering.influences.hinders[label] * damping
        floor = max(rates[label] - cut, least) if rates[label] > 0 else 0.0
        raised[label] -= cut
        drawn[label] = max(raised[label] * multipliers[label], floor)
    for chain in goal.chains:
        label = chain["awaits"]
        if label == NO_LABEL or raised[label] == 0:  # Another chain may have held it already.
            continue
        if chain["would_be"] == TRUE and account["random"] and account["won"] > _ENOUGH_WON:
            drawn[label] = rates[label]
        elif chain["would_be"] in (TRUE, FALSE):
            drawn[label] = raised[label] = 0.0
            account["winning"] += rates[label] * (chain["would_be"] == TRUE)


@vector_step
def _sums(drawn: NDArray[np.float64], rates: NDArray[np.float64]) -> tuple[float, float]:
    total = lacking = 0.0
    for label in range(len(rates)):
        total += drawn[label]
        lacking += rates[label] - drawn[label]
    return total, lacking


@step
def weigh_time(steering: Steering, time: float) -> None:
    """Account for `time` without an event."""
    account = steering.account[0]
    before, decay = account["won"], account["lacking"] * time
    if account["winning"] > 0:
        # The mean of the weight over this time, from the end at which it is greater.
        mean = math.exp(account["log_weight"] - min(decay, 0.0))
        mean *= -math.expm1(-abs(decay)) / abs(decay) if decay else 1.0
        account["won"] += account["winning"] * time * mean
    account["log_weight"] -= decay
    for label in range(len(steering.integrals)):
        steering.integrals[label] += steering.drawn[label] * time
    if account["lesson"] > 0 and account["slot"]:
        to_win = max(account["lesson"] - (before + account["won"]) / 2, 0.0)
        expected = steering.guide.evidence[account["slot"], EXPECTED, account["period"]]
        for label in range(len(expected)):
            expected[label] += steering.parts.raised[label] * (time * to_win)


@step
def weigh_event(steering: Steering, rate: float, label: int) -> None:
    account = steering.account[0]
    if account["damping"]:
        account["hindered"] |= steering.influences.hinders[label] > 0
    if rate != steering.drawn[label]:
        account["log_weight"] += np.log(rate / steering.drawn[label])
    if account["lesson"] > 0 and account["slot"]:
        to_win = max(account["lesson"] - account["won"], 0.0)
        note_event(steering.guide, account["slot"], account["period"], label, to_win)
