"""A first guess, from the model alone, at which events would help a query come true."""

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step, vector_kernel
from eventscope.forecast.future import BLANK, Future, happen, restore
from eventscope.forecast.goal import NO_LABEL, Goal
from eventscope.pcim.process import change
from eventscope.pcim.tracker import next_change

_GENERATIONS = 4
import os
_MOST_ADDED = float(os.environ.get('ADD',1))  # events, over the time that is left


def influences(future: Future) -> NDArray[np.float64]:
    """By episode and label: the chance that a lone event of the label leads to the episode's."""
    labels = len(future.process.walk.rates)
    children = np.zeros((labels, labels))
    _count_children(future, np.empty(labels), children)
    targets = future.goal.episodes["label"][:, None] == np.arange(labels)
    reaches = np.zeros(targets.shape)
    for _ in range(_GENERATIONS):
        reaches = -np.expm1(-np.maximum(reaches, targets) @ children.T)
    return reaches


@kernel
def _count_children(future: Future, usual: NDArray[np.float64], children: NDArray[np.float64]) -> None:
    """The events of each label that one event of each label adds before the horizon."""
    process, horizon = future.process, future.goal.edges[-1]
    for cause in range(len(children)):
        restore(future, BLANK)
        for label in range(len(usual)):
            usual[label] = process.walk.rates[label]
        happen(future, cause)
        while next_change(process.tracker) < horizon:
            since = next_change(process.tracker)
            change(process)
            time = (min(next_change(process.tracker), horizon) - since) * future.unit
            for label in range(len(usual)):
                children[cause, label] += max(process.walk.rates[label] - usual[label], 0.0) * time


@step
def add_causes(
    reaches: NDArray[np.float64],
    rates: NDArray[np.float64],
    goal: Goal,
    now: int,
    unit: float,
    raised: NDArray[np.float64],
) -> None:
    """Fill `raised` with each rate times the factor by which its event would help the goal.

    The goal's chance is taken to be the product of its episodes', as if they were independent.
    """
    for label in range(len(rates)):
        raised[label] = rates[label]
    longest = 0.0
    for chain in goal.chains:
        at = chain["at"]
        while chain["wanted"] and goal.episodes[at]["label"] != NO_LABEL:
            episode, reach, at = goal.episodes[at], reaches[at], at + 1
            left = (episode["deadline"] - now) * unit
            open_for = (episode["deadline"] - max(episode["after"], now)) * unit
            if open_for <= 0:
                break
            chance = (rates[episode["label"]] + _dot(rates, reach)) * open_for
            if 0 < chance < 1:
                longest, scale = max(longest, left), (1 / chance - 1) * open_for / left
                for label in range(len(rates)):
                    raised[label] *= 1 + min(reach[label] * scale, 1e9)
    if longest:
        added = 0.0
        for label in range(len(rates)):
            added += raised[label] - rates[label]
        if added * longest > _MOST_ADDED:
            share = _MOST_ADDED / (added * longest)
            for label in range(len(rates)):
                raised[label] = rates[label] + (raised[label] - rates[label]) * share


@vector_kernel
def _dot(left: NDArray[np.float64], right: NDArray[np.float64]) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total
