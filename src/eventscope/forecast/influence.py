"""A first guess, from the model alone, at which events would help a query come true."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, outer_step, step, vector_step
from eventscope.forecast.future import BLANK, NOW, PRESENT, Future, happen, restore
from eventscope.forecast.goal import NO_LABEL
from eventscope.forecast.outlook import Outlook
from eventscope.forecast.routes import hidden_routes
from eventscope.pcim.process import change
from eventscope.pcim.tracker import TAKEN, next_change

_GENERATIONS = 4
_RECENT = 6  # events whose effects are counted
_MOST_FACTOR = 8.0  # on the part of a rate that will pass
_LEAST_PACE = 0.25  # the share kept for an awaited label when some cause seems a better way


class Influences(NamedTuple):
    children: NDArray[np.float64]  # by cause and label: the events that it adds
    reaches: NDArray[np.float64]  # by episode and label: the chance that the label leads to it
    pending: NDArray[np.float64]  # by episode, label and lag: what is left of that at that age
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
    added: NDArray[np.float64]  # what the last guess added to the rate
    relative: NDArray[np.float64]  # and that as a multiple of the rate


def influences(outlook: Outlook) -> Influences:
    """What one event of each label does, when it follows no history."""
    future, _ = outlook.start(outlook.cut(slice(0, 1)), 1)
    at_rest = future.process.walk.rates.copy()
    labels, lags = len(future.process.walk.rates), future.process.tracker.basis.lags
    targets = future.goal.episodes["label"][:, None] == np.arange(labels)
    added = np.zeros((len(lags), labels, labels))
    _follow_lone_events(future, np.empty(labels), added)
    children, reaches = added.clip(0).sum(axis=0), np.zeros(targets.shape)
    for _ in range(_GENERATIONS):
        reaches = -np.expm1(-np.maximum(reaches, targets) @ children.T)
    routes = hidden_routes(outlook, at_rest, reaches)
    reaches[routes.needed] = 1.0
    by_lag = np.einsum("kcl,el->eck", added.clip(0), np.maximum(reaches, targets))
    pending = np.ascontiguousarray(by_lag[:, :, ::-1].cumsum(axis=2)[:, :, ::-1])
    direct = added[:, :, targets.any(axis=0)]
    matters = (direct != 0).any(axis=(1, 2))
    return Influences(
        children,
        reaches,
        pending,
        np.where((direct < 0).any(axis=(0, 2)), 1.0, 0.0),
        lags[matters | np.roll(matters, 1)],
        bool(routes.needed.any() or routes.damping),
        routes.damping,
    )


@kernel
def _follow_lone_events(
    future: Future, usual: NDArray[np.float64], added: NDArray[np.float64]
) -> None:
    """Fill `added`, by lag, cause and label, with the events gained from that lag to the next."""
    process, horizon = future.process, future.goal.edges[-1]
    lags = process.tracker.basis.lags
    for cause in range(len(usual)):
        restore(future, BLANK)
        for label in range(len(usual)):
            usual[label] = process.walk.rates[label]
        happen(future, cause, 1)
        for lag in range(len(lags)):
            while next_change(process.tracker) <= lags[lag]:
                change(process)
            end = min(lags[lag + 1], horizon) if lag + 1 < len(lags) else horizon
            time = max(end - lags[lag], 0) * future.unit
            for label in range(len(usual)):
                added[lag, cause, label] = (process.walk.rates[label] - usual[label]) * time


@outer_step
def find_lasting_rates(future: Future, lasting: NDArray[np.float64]) -> None:
    restore(future, PRESENT)
    while next_change(future.process.tracker) < future.goal.edges[-1]:
        change(future.process)
    for label in range(len(lasting)):
        lasting[label] = future.process.walk.rates[label]


@vector_step
def guess_rates(future: Future, guess: Influences, most_added: float, rates: RateParts) -> None:
    """Fill `rates.raised` with each rate times the factor by which its event would help the goal.

    The lasting parts are raised by `most_added` events at most, over the time that is left.
    """
    tracker, current = future.process.tracker, future.process.walk.rates
    steady, factors, raised = rates.steady, rates.factors, rates.raised
    for label in range(len(current)):
        steady[label] = min(current[label], rates.lasting[label])
        factors[label], rates.brood[label] = 1.0, 1 / _MOST_FACTOR
    time_left, added = _weigh_episodes(future, guess, rates), 0.0
    for row in range(max(tracker.registers[TAKEN] - _RECENT, 0), tracker.registers[TAKEN]):
        if tracker.labels[row] < len(current):
            children = guess.children[tracker.labels[row]]
            for label in range(len(current)):
                rates.brood[label] = max(rates.brood[label], children[label])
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
            # Given that n rare events come by a deadline, the next has the rate n / time left.
            episode, passing = future.goal.episodes[chain["at"]], current[label] - steady[label]
            due, expected = chain["to_go"] - episode["later"], max(chain["expected"], 1e-300)
            left = (episode["deadline"] - future.registers[NOW]) * future.unit
            passing = min(passing * due / expected, max(passing * _MOST_FACTOR, due / left))
            pace = due / left * max(steady[label] * left / expected, _LEAST_PACE)
            raised[label] = max(raised[label], pace + passing)
    for label in range(len(current)):
        rates.added[label] = raised[label] - current[label]
        rates.relative[label] = rates.added[label] / max(current[label], 1e-300)


@step
def keep_guess(current: NDArray[np.float64], rates: RateParts) -> None:
    """Carry the last guess over to rates that have changed since."""
    for label in range(len(current)):
        added = min(rates.added[label], rates.relative[label] * current[label])
        rates.raised[label] = current[label] + added


@vector_step
def _weigh_episodes(future: Future, guess: Influences, rates: RateParts) -> float:
    """Multiply `factors` by each episode's gain from an event, as if they were independent.

    Returns the time left for the last episode that needs any help.
    """
    goal, current, now = future.goal, future.process.walk.rates, future.registers[NOW]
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
            for label in range(len(current)):
                steady += rates.steady[label] * reach[label]
                at_most += current[label] * reach[label]
            expected = min(steady + _pending(future, guess.pending[at]) / left, at_most) * open_for
            if at == chain["at"]:
                chain["expected"] = expected
            if 0 < expected < 1:
                time_left, scale = max(time_left, left), (1 / expected - 1) * open_for / left
                for label in range(len(current)):
                    rates.factors[label] *= 1 + min(reach[label] * scale, 1e9)
            at += 1
    return time_left


@step
def _pending(future: Future, pending: NDArray[np.float64]) -> float:
    """What the last few events have yet to bring."""
    tracker, total = future.process.tracker, 0.0
    lags, lag = tracker.basis.lags, 0
    for row in range(
        tracker.registers[TAKEN] - 1, max(tracker.registers[TAKEN] - _RECENT, 0) - 1, -1
    ):
        while lag + 1 < len(lags) and lags[lag + 1] <= future.registers[NOW] - tracker.ticks[row]:
            lag += 1
        if len(lags) and tracker.labels[row] < len(pending):  # A cue is not one of the labels.
            total += pending[tracker.labels[row], lag]
    return total
