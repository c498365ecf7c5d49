"""A first guess, from the model alone, at which events would help a query come true."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, vector_step
from eventscope.forecast.future import BLANK, Future, happen, restore
from eventscope.forecast.goal import NO_LABEL, Goal
from eventscope.pcim.process import change
from eventscope.pcim.tracker import next_change

_GENERATIONS = 4


class Influences(NamedTuple):
    reaches: NDArray[np.float64]  # by episode and label: the chance that the label leads to it
    hinders: NDArray[np.float64]  # by label: 1 if it lowers the rate of an episode's label, or 0
    lags: NDArray[np.int64]  # the ages at which an event changes the rate of an episode's label


def influences(future: Future) -> Influences:
    """What one event of each label does, when it follows no history."""
    labels, lags = len(future.process.walk.rates), future.process.tracker.basis.lags
    targets = future.goal.episodes["label"][:, None] == np.arange(labels)
    added = np.zeros((len(lags), labels, labels))
    _follow_lone_events(future, np.empty(labels), added)
    children, reaches = added.clip(0).sum(axis=0), np.zeros(targets.shape)
    for _ in range(_GENERATIONS):
        reaches = -np.expm1(-np.maximum(reaches, targets) @ children.T)
    direct = added[:, :, targets.any(axis=0)]
    matters = (direct != 0).any(axis=(1, 2))
    return Influences(
        reaches,
        np.where((direct < 0).any(axis=(0, 2)), 1.0, 0.0),
        lags[matters | np.roll(matters, 1)],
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
        happen(future, cause)
        for lag in range(len(lags)):
            if next_change(process.tracker) == lags[lag]:
                change(process)
            end = min(lags[lag + 1], horizon) if lag + 1 < len(lags) else horizon
            time = max(end - lags[lag], 0) * future.unit
            for label in range(len(usual)):
                added[lag, cause, label] = (process.walk.rates[label] - usual[label]) * time


@vector_step
def add_causes(
    reaches: NDArray[np.float64],
    rates: NDArray[np.float64],
    goal: Goal,
    now: int,
    unit: float,
    most_added: float,
    raised: NDArray[np.float64],
) -> None:
    """Fill `raised` with each rate times the factor by which its event would help the goal.

    The goal's chance is taken to be the product of its episodes', as if they were independent.
    The rates are raised by `most_added` events at most, over the time that is left.
    """
    for label in range(len(rates)):
        raised[label] = rates[label]
    longest = 0.0
    for chain in goal.chains:
        at = chain["at"]
        while most_added and chain["wanted"] and goal.episodes[at]["label"] != NO_LABEL:
            episode, reach, at = goal.episodes[at], reaches[at], at + 1
            left = (episode["deadline"] - now) * unit
            open_for = (episode["deadline"] - max(episode["after"], now)) * unit
            if open_for <= 0:
                break
            chance = rates[episode["label"]] * open_for
            for label in range(len(rates)):
                chance += rates[label] * reach[label] * open_for
            if 0 < chance < 1:
                longest, scale = max(longest, left), (1 / chance - 1) * open_for / left
                for label in range(len(rates)):
                    raised[label] *= 1 + min(reach[label] * scale, 1e9)
    if longest:
        added = 0.0
        for label in range(len(rates)):
            added += raised[label] - rates[label]
        if added * longest > most_added:
            share = most_added / (added * longest)
            for label in range(len(rates)):
                raised[label] = rates[label] + (raised[label] - rates[label]) * share
