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
from eventscope.forecast.goal import FALSE, NO_LABEL, TRUE, has_rivals
from eventscope.forecast.guide import EXPECTED, Guide, new_guide, note_event, slot_for
from eventscope.forecast.influence import Influences, RateParts, guess_rates
from eventscope.pcim.bits import Words
from eventscope.pcim.process import in_one_block

FORWARD, IMPORTANCE, AUTO = range(3)
FEWEST_TO_REHEARSE = 500  # samples
# Once this much is won, the rest of a run is cheaper to draw than to follow to the horizon.
_ENOUGH_WON = 0.5
_MOST_LEADS = 24

ACCOUNT = np.dtype(
    [
        ("method", np.int64),
        ("most_events", np.int64),  # in one run
        ("enough_won", np.float64),
        ("steps", np.int64),  # the work done so far
        ("random", np.bool_),  # whether anything was ever left to chance
        ("forked", np.bool_),  # whether a series of samples is under way
        ("waited", np.float64),  # the integrated rate from its fork to the latest first event
        ("causes", np.float64),  # the events to add over a run, of labels that help the goal
        ("explore", np.float64),  # and of all labels alike
        ("damping", np.float64),  # the share cut from the rates of labels that hinder the goal
        ("lesson", np.float64),  # when a run is repeated for the guide: what it will have won
        ("hopeless", np.float64),  # the weight below which a run may be given up
        ("rehearsed", np.bool_),  # if not, time is saved by guessing only once in a period
    ],
    align=True,
)
COURSE = np.dtype(
    [
        ("weight", np.float64),
        ("won", np.float64),  # the weight of the ways in which the goal came true
        ("total", np.float64),  # the rate drawn from
        ("lacking", np.float64),  # the model's total rate, less that
        ("winning", np.float64),  # the rate of held events that would make the goal true
        ("least", np.float64),  # rate for a label that can come and is not held
        ("hindered", np.int64),  # 1 once a label that hinders the goal has come
        ("edge", np.int64),  # the goal's next
        ("period_end", np.int64),
        ("slot", np.int64),
        ("period", np.int64),
        ("period_length", np.float64),
    ]
)


class Steering(NamedTuple):
    account: NDArray[np.void]  # one record
    course: NDArray[np.void]  # one record, of the current run
    # By label. The plan for a period is to add to each rate, up to a multiple of it.
    added: NDArray[np.float64]
    scales: NDArray[np.float64]
    drawn: NDArray[np.float64]  # the rates to draw from
    integrals: NDArray[np.float64]  # of those; empty if not wanted
    memory: Words  # holds `course` and the four above
    fork: Words  # that memory, as it was at the future's FORK
    parts: RateParts  # the guide's multipliers apply to its `raised`
    # A period is a range of delays since the last event while that is short, and then a range of
    # times. Each array holds where its ranges end, after a first 0.
    delays: NDArray[np.int64]
    times: NDArray[np.int64]
    guide: Guide
    influences: Influences


def new_steering(
    future: Future,
    method: int,
    most_events: int,
    influences: Influences,
    samples: int,
    integrates: bool = False,
) -> Steering:
    """Periods are fine where timing matters: just after an event, and at a lag before an edge."""
    edges, labels = future.goal.edges, future.process.walk.rates.shape[1]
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
    # A drawn batch could complete a rival way too, whose own samples held that batch back.
    account["enough_won"] = math.inf if has_rivals(future.goal) else _ENOUGH_WON
    parts = RateParts(*np.zeros((5, labels)))
    guide = new_guide(len(delays) + len(times) - 2, labels)
    memory, (course, added, scales, drawn, integrals) = in_one_block(
        np.zeros(1, COURSE), *np.zeros((3, labels)), np.zeros(labels * integrates)
    )
    changing = (course, added, scales, drawn, integrals, memory, memory.copy())
    return Steering(account, *changing, parts, delays, times, guide, influences)


def plain_steering(future: Future, most_events: int, integrates: bool = False) -> Steering:
    """For futures as the model gives them."""
    empty, no_lags = np.zeros((0, 0)), np.zeros(0, np.int64)
    by_lag = np.zeros((0, 0, 0))
    unused = Influences(empty, empty, by_lag, by_lag, no_lags, np.zeros(0), no_lags, False, 0.0)
    return new_steering(future, FORWARD, most_events, unused, 0, integrates)


@step
def set_out(steering: Steering) -> None:
    """Begin a run at the present."""
    course = steering.course[0]
    course["weight"], course["won"], course["hindered"], course["edge"] = 1.0, 0.0, 0, 0
    for label in range(len(steering.integrals)):
        steering.integrals[label] = 0.0


@step
def enter_period(steering: Steering, now: int, last_event: int, unit: float) -> int:
    """Note the period that follows `now`, and return the tick at which it ends."""
    ends, origin, first = steering.delays, last_event, 0
    if now - last_event >= ends[-1]:
        ends, origin, first = steering.times, 0, len(steering.delays) - 1
    index = first_after(ends, now - origin)
    course = steering.course[0]
    course["period"] = first + index - 1
    course["period_length"] = (ends[index] - ends[index - 1]) * unit
    return int(origin + ends[index])


@step
def first_after(ticks: NDArray[np.int64], now: int) -> int:
    index = 0
    while ticks[index] <= now:
        index += 1
    return index


@outer_step
def plan(steering: Steering, future: Future, rates: NDArray[np.float64]) -> None:
    """Decide how to bend the rates, whatever they do until the next plan."""
    method, goal = steering.account[0]["method"], future.goal
    for label in range(len(steering.added)):
        steering.added[label], steering.scales[label] = 0.0, math.inf
    if method == AUTO:
        _plan_auto(steering, future, rates)
    if method == IMPORTANCE:
        for chain in goal.chains:
            if chain["awaits"] != NO_LABEL and chain["wanted"]:
                episode = goal.episodes[chain["at"]]
                left = episode["deadline"] - max(episode["after"], chain["since"])
                steering.added[chain["awaits"]] += 1 / (left * future.unit)


@outer_step
def _plan_auto(steering: Steering, future: Future, rates: NDArray[np.float64]) -> None:
    goal = future.goal
    account, course, guide = steering.account[0], steering.course[0], steering.guide
    added, scales, raised = steering.added, steering.scales, steering.parts.raised
    cells = guide.multipliers.shape[1] * len(rates)
    course["least"] = account["explore"] / (cells * course["period_length"])
    if account["causes"]:
        guess_rates(future, steering.influences, account["causes"], steering.parts)
    if account["rehearsed"]:
        course["slot"] = slot_for(guide, goal, rates, account["lesson"] > 0)
        multipliers, damping = (
            guide.multipliers[course["slot"], course["period"]],
            account["damping"],
        )
        if course["hindered"] and steering.influences.damping:
            damping = (
                0.0  # The silence is broken, and the usual way to the goal must stay in reach.
            )
        for label in range(len(rates)):
            cut = rates[label] * steering.influences.hinders[label] * damping
            raised[label] -= cut
            added[label] = max(raised[label] * multipliers[label] - rates[label], -cut)
    elif account["causes"]:
        for label in range(len(rates)):
            added[label] = raised[label] - rates[label]
            scales[label] = 1 + added[label] / max(rates[label], 1e-300)
    else:
        for label in range(len(rates)):
            scales[label] = 1.0
    for chain in goal.chains:
        label, chain["wins"] = chain["awaits"], 0
        if label == NO_LABEL or scales[label] == 0:  # Another chain may have held it already.
            continue
        if (
            chain["would_be"] == TRUE
            and account["random"]
            and course["won"] > account["enough_won"]
        ):
            added[label] = 0.0
        elif chain["would_be"] in (TRUE, FALSE):
            scales[label] = raised[label] = 0.0
            chain["wins"] = chain["would_be"] == TRUE


@vector_step
def allot(steering: Steering, rates: NDArray[np.float64], chains: NDArray[np.void]) -> None:
    """Set the rates to draw from, by the plan, until something changes."""
    course = steering.course[0]
    least, total, lacking, winning = course["least"], 0.0, 0.0, 0.0
    for label in range(len(rates)):
        drawn, most = rates[label] + steering.added[label], rates[label] * steering.scales[label]
        drawn = most if most < drawn else drawn
        drawn = least if (most > 0) & (drawn < least) else drawn
        steering.drawn[label] = drawn
        total += drawn
        lacking += rates[label] - drawn
    for index in range(len(chains)):
        if chains[index]["wins"]:
            winning += rates[chains[index]["awaits"]]
    course["total"], course["lacking"], course["winning"] = total, lacking, winning
    steering.account[0]["random"] |= total > 0


@step
def weigh_time(steering: Steering, time: float) -> None:
    """Account for `time` without an event."""
    account, course = steering.account[0], steering.course[0]
    before, (mean, last) = course["won"], _decayed(course["lacking"] * time)
    course["won"] += course["winning"] * time * mean * course["weight"]
    course["weight"] *= last
    for label in range(len(steering.integrals)):
        steering.integrals[label] += steering.drawn[label] * time
    if account["lesson"] > 0 and course["slot"]:
        to_win = max(account["lesson"] - (before + course["won"]) / 2, 0.0)
        expected = steering.guide.evidence[course["slot"], EXPECTED, course["period"]]
        for label in range(len(expected)):
            expected[label] += steering.parts.raised[label] * (time * to_win)


@vector_step
def _decayed(x: float) -> tuple[float, float]:
    """The mean of `exp(-t)` from 0 to `x`, and its last value. Most steps suit the quick series."""
    if abs(x) < 1 / 20:
        # In pairs of terms, which the processor can work on side by side.
        square = x * x
        head = 1 - x / 2 + square * (1 / 6 - x / 24)
        tail = 1 / 120 - x / 720 + square * (1 / 5040 - x / 40320)
        mean = head + square * square * tail
        return mean, 1 - x * mean
    last = math.exp(min(-x, 700.0))
    return (1 - last) / x, last


@step
def weigh_event(steering: Steering, rate: float, label: int) -> None:
    account, course = steering.account[0], steering.course[0]
    if account["damping"]:
        course["hindered"] |= steering.influences.hinders[label] > 0
    course["weight"] *= rate / steering.drawn[label]
    if account["lesson"] > 0 and course["slot"]:
        to_win = max(account["lesson"] - course["won"], 0.0)
        note_event(steering.guide, course["slot"], course["period"], label, to_win)
