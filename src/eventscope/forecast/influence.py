"""A first guess, from the model alone, at which events would help a query come true."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import outer_step, step, vector_kernel, vector_step
from eventscope.forecast.future import BLANK, NOW, PRESENT, Batches, Future, happen, restore
from eventscope.forecast.goal import NO_LABEL, wanted_episodes
from eventscope.forecast.outlook import Outlook
from eventscope.forecast.routes import hidden_routes
from eventscope.pcim.process import current_rates, pass_time, settle
from eventscope.pcim.tracker import TAKEN, all_lags

_GENERATIONS = 4
_RECENT = 6  # events whose effects are counted
_MOST_FACTOR = 8.0  # on the part of a rate that will pass
_LEAST_PACE = 0.25  # the share kept for an awaited label when some cause seems a better way


class Influences(NamedTuple):
    children: NDArray[np.float64]  # by cause and label: the events that it adds
    reaches: NDArray[np.float64]  # by episode and label: the chance that the label leads to it
    pending: NDArray[np.float64]  # by episode, label and lag: what is left of that at that age
    rises: NDArray[np.float64]  # the same: by how much it then raises the episode's own rate
    ages: NDArray[np.int64]  # those lags
    hinders: NDArray[np.float64]  # by label: 1 if it lowers the rate of an episode's label, or 0
    lags: NDArray[np.int64]  # the ages at which an event changes the rate of an episode's label
    hidden: bool  # whether some route matters that no lone event shows
    damping: float  # see `Routes`


class RateParts(NamedTuple):
    """By label."""

    lasting: NDArray[np.float64]  # the rate at the horizon, if nothing happens until then
    steady: NDArray[np.float64]  # the part of the current rate that lasts; the rest will pass
    factors: NDArray[np.float64]  # by which an event would help the goal
    brood: NDArray[np.float64]  # the most events of it that a recent event adds
    raised: NDArray[np.float64]  # the guess at the best rate to draw from


class _Gains(NamedTuple):
    """The events that a lone event adds, from each lag to the next."""

    children: NDArray[np.float64]  # by cause and label, over all lags, leaving out losses
    weighed: NDArray[np.float64]  # by episode, cause and lag: the same, summed with some weights
    direct: NDArray[np.float64]  # by episode, cause and lag: of its own label, with losses


def influences(outlook: Outlook) -> Influences:
    """What one event of each label does, when it follows no history."""
    future, _ = outlook.start(outlook.cut(slice(0, 1)), 1)
    process, labels = future.process, len(outlook.labels)
    at_rest, lags = (
        process.walk.rates[-1].copy(),
        all_lags(process.tracker.basis.lags, process.ladder),
    )
    targets = future.goal.episodes["label"][:, None] == np.arange(labels)
    horizon = future.goal.edges[-1]
    times = np.diff(lags.clip(max=horizon), append=horizon) * future.unit

    def follow(weights: NDArray[np.float64]) -> _Gains:
        gains = _Gains(np.zeros((labels, labels)), *np.zeros((2, len(targets), labels, len(lags))))
        _follow_lone_events(future, lags[lags < horizon], times, at_rest, weights, gains)
        return gains

    reaches = np.zeros(targets.shape)
    children, _, direct = follow(reaches)
    for _ in range(_GENERATIONS):
        reaches = -np.expm1(-np.maximum(reaches, targets) @ children.T)
    routes = hidden_routes(outlook, at_rest, reaches)
    reaches[routes.needed] = 1.0
    by_lag = follow(np.maximum(reaches, targets)).weighed
    pending = np.ascontiguousarray(by_lag[:, :, ::-1].cumsum(axis=2)[:, :, ::-1])
    direct[~wanted_episodes(outlook.goal)] = 0.0
    matters = (direct != 0).any(axis=(0, 1))
    return Influences(
        children,
        reaches,
        pending,
        np.divide(direct, times, out=np.zeros_like(direct), where=times > 0).clip(0),
        lags,
        np.where((direct < 0).any(axis=(0, 2)), 1.0, 0.0),
        lags[matters | np.roll(matters, 1)],
        bool(routes.needed.any() or routes.damping),
        routes.damping,
    )


@vector_kernel
def _follow_lone_events(
    future: Future,
    lags: NDArray[np.int64],
    times: NDArray[np.float64],
    at_rest: NDArray[np.float64],
    weights: NDArray[np.float64],
    gains: _Gains,
) -> None:
    for cause in range(len(at_rest)):
        restore(future, BLANK)
        happen(future, cause, 1)
        for lag in range(len(lags)):
            pass_time(future.process, lags[lag])
            settle(future.process)
            rates, time = current_rates(future.process), times[lag]
            for label in range(len(rates)):
                gains.children[cause, label] += max(rates[label] - at_rest[label], 0.0) * time
            for at in range(len(weights)):
                own, total = future.goal.episodes[at]["label"], 0.0
                if own != NO_LABEL:
                    for label in range(len(rates)):
                        total += max(rates[label] - at_rest[label], 0.0) * weights[at, label]
                    gains.weighed[at, cause, lag] = total * time
                    gains.direct[at, cause, lag] = (rates[own] - at_rest[own]) * time


@outer_step
def find_lasting_rates(future: Future, lasting: NDArray[np.float64]) -> None:
    restore(future, PRESENT)
    pass_time(future.process, future.goal.edges[-1] - 1)
    settle(future.process)
    for label, rate in enumerate(current_rates(future.process)):
        lasting[label] = rate


@vector_step
def guess_rates(future: Future, guess: Influences, most_added: float, rates: RateParts) -> None:
    """Fill `rates.raised` with each rate times the factor by which its event would help the goal.

    The lasting parts are raised by `most_added` events at most, over the time that is left.
    """
    tracker, current = future.process.tracker, current_rates(future.process)
    steady, factors, raised = rates.steady, rates.factors, rates.raised
    for label in range(len(current)):
        steady[label] = min(current[label], rates.lasting[label])
        factors[label], rates.brood[label] = 1.0, 1 / _MOST_FACTOR
    time_left, added = _weigh_episodes(future, guess, rates), 0.0
    for row in range(max(tracker.registers[TAKEN] - _RECENT, 0), tracker.registers[TAKEN]):
        if tracker.labels[row] < len(current):
            children = guess.children[tracker.labels[row]]
            for label in range(len(current)):
                # Their maximum, but `max` would compile to a masked store, which is slow.
                most, child = rates.brood[label], children[label]
                rates.brood[label] = (most + child + abs(most - child)) / 2
    for label in range(len(current)):
        added += steady[label] * (factors[label] - 1) * time_left
    share = most_added / max(added, most_added)
    for label in range(len(current)):
        # What recent events will probably bring anyway needs no boost.
        passing = (current[label] - steady[label]) * min(
            factors[label], max(1 / rates.brood[label], 1)
        )
        raised[label] = steady[label] * (1 + (factors[label] - 1) * share) + passing
    for chain in future.goal.chains:
        label = chain["awaits"]
        if label != NO_LABEL and chain["wanted"] and current[label] > 0:
            # Given that n rare arrivals come by a deadline, the next has the rate n / time left.
            episode, passing = future.goal.episodes[chain["at"]], current[label] - steady[label]
            left = (episode["deadline"] - future.registers[NOW]) * future.unit
            due, expected = _arrivals_due(future, chain, left), max(chain["expected"], 1e-300)
            chain["due"] = due
            passing = min(passing * due / expected, max(passing * _MOST_FACTOR, due / left))
            pace = due / left * max(steady[label] * left / expected, _LEAST_PACE)
            raised[label] = max(raised[label], pace + passing)


@step
def _arrivals_due(future: Future, chain: np.void, left: float) -> float:
    """By its next deadline. A pace for more than it takes would give a batch a huge weight."""
    episodes, current = future.goal.episodes, current_rates(future.process)
    at, to_go, due = chain["at"], chain["to_go"], 0.0
    while to_go > episodes[chain["at"]]["later"]:
        label, lacking = episodes[at]["label"], to_go - episodes[at + 1]["to_go"]
        due += _likeliest_arrivals(future.batches, label, lacking, current[label] * left or 1.0)
        at, to_go = at + 1, to_go - lacking
    return due


@step
def _likeliest_arrivals(batches: Batches, label: int, events: int, expected: float) -> float:
    """That bring so many events, were they all of the size that is least rare for each event."""
    best, least = float(events), math.inf
    for line in range(batches.offsets[label], batches.offsets[label + (events > 1)]):
        arrivals = np.ceil(events / batches.sizes[line])
        rarity = arrivals * math.log(arrivals / (math.e * expected * batches.shares[line]))
        if rarity < least:
            best, least = arrivals, rarity
    return best


@vector_step
def _weigh_episodes(future: Future, guess: Influences, rates: RateParts) -> float:
    """Multiply `factors` by each episode's gain from an event, as if they were independent.

    Returns the time left for the last episode that needs any help.
    """
    goal, current, now = future.goal, current_rates(future.process), future.registers[NOW]
    time_left = 0.0
    for chain in goal.chains:
        at = chain["at"]
        while chain["wanted"] and goal.episodes[at]["label"] != NO_LABEL:
            episode, reach = goal.episodes[at], guess.reaches[at]
            left = (episode["deadline"] - now) * future.unit
            open_for = (episode["deadline"] - max(episode["after"], now)) * future.unit
            if open_for <= 0:
                break
            steady, at_most = rates.steady[episode["label"]], current[episode["label"]]
            if at_most > steady:  # A rise that no lone event explains may last, for all we know.
                steady = max(steady, at_most - _of_recent(future, guess.ages, guess.rises[at]))
            for label in range(len(current)):
                steady += rates.steady[label] * reach[label]
                at_most += current[label] * reach[label]
            expected = (
                min(steady + _of_recent(future, guess.ages, guess.pending[at]) / left, at_most)
                * open_for
            )
            if at == chain["at"]:
                chain["expected"] = expected
            if 0 < expected < 1:
                time_left, scale = max(time_left, left), (1 / expected - 1) * open_for / left
                for label in range(len(current)):
                    rates.factors[label] *= 1 + min(reach[label] * scale, 1e9)
            at += 1
    return time_left


@step
def _of_recent(future: Future, lags: NDArray[np.int64], table: NDArray[np.float64]) -> float:
    """The sum over the last few events, of a table by label and lag."""
    tracker, total, lag = future.process.tracker, 0.0, 0
    for row in range(
        tracker.registers[TAKEN] - 1, max(tracker.registers[TAKEN] - _RECENT, 0) - 1, -1
    ):
        while lag + 1 < len(lags) and lags[lag + 1] <= future.registers[NOW] - tracker.ticks[row]:
            lag += 1
        if len(lags) and tracker.labels[row] < len(table):  # A cue is not one of the labels.
            total += table[tracker.labels[row], lag]
    return total
