"""Lasting shifts in the number of events, and times when they all but stopped."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from eventscope.events.clock import SECONDS
from eventscope.report.neighbours import usual_around
from eventscope.report.timeline import Span, Timeline, runs

_SHIFT = 1.5  # the least ratio between two levels that is worth a word

_MOST_SHIFTS = 6
_SHORTEST = 7  # windows at one level
_SIGMAS = 5.0
_LULL = 0.15  # of the usual events
_FEWEST_MISSING = 30


@dataclass(frozen=True)
class Lull:
    span: Span
    events: int
    usual: float


def lulls(timeline: Timeline) -> list[Lull]:
    """Quiet stretches, less those like nights and weekends, which come too often to be news."""
    events, usual = timeline.events, _usual(timeline)
    quiet = runs((events < _LULL * usual) & ~timeline.partial)
    quiet.sort(key=lambda span: -span.windows)
    routine = quiet[2].windows if len(quiet) > 2 else 0
    found = [
        Lull(span, round(events[slice(*span)].sum()), _missed(timeline, span, usual))
        for span in quiet[:2]
        if span.windows >= 2.5 * routine
    ]
    return [
        lull
        for lull in found
        if lull.usual - lull.events >= _FEWEST_MISSING and not _is_nightly(timeline, lull)
    ]


def _is_nightly(timeline: Timeline, lull: Lull) -> bool:
    """Whether the same hours were nearly as quiet on a neighbouring day."""
    others = (timeline.events[slice(*span)].sum() for span in timeline.days_away(lull.span))
    return any(events < 2 * _LULL * lull.usual for events in others)


def _missed(timeline: Timeline, span: Span, usual: NDArray[np.float64]) -> float:
    """The events that a quiet stretch would have held, its own days off allowed for."""
    reach, full = 2 * _shortest_level(timeline), float(usual[slice(*span)].sum())
    if span.windows < reach / 2:
        return full
    sides = timeline.events[: span.first][-reach:], timeline.events[span.end :][:reach]
    return min([full, *(typical(side) * span.windows for side in sides if len(side) == reach)])


def shifts(timeline: Timeline, ordinary: NDArray[np.bool_]) -> list[tuple[Span, Span]]:
    """Pairs of levels, before and after. A short level between like steps is part of a slide."""
    levels = _levels(timeline, ordinary)
    if len(levels) == 1:
        return []
    heights = [typical(timeline.events[slice(*span)][ordinary[slice(*span)]]) for span in levels]
    short = 2 * _shortest_level(timeline)
    plateaus = [
        span
        for at, span in enumerate(levels)
        if at in (0, len(levels) - 1)
        or span.windows >= short
        or (heights[at - 1] < heights[at]) != (heights[at] < heights[at + 1])
    ]
    for at in range(len(plateaus) - 1):
        plateaus[at : at + 2] = _widened(timeline, ordinary, plateaus[at], plateaus[at + 1])
    return list(pairwise(plateaus))


def _widened(
    timeline: Timeline, ordinary: NDArray[np.bool_], before: Span, after: Span
) -> tuple[Span, Span]:
    """Logs date a slide by its low end and plain counts by its high end, so it spans both."""
    reach = 3 * _shortest_level(timeline)
    near = np.arange(max(before.first, before.end - reach), min(after.end, after.first + reach))
    near = near[ordinary[near]]
    gain, cut = _best_cut(timeline.events[near], 0, len(near), _SHORTEST)
    if gain and (at := int(near[cut])) < before.end - 2:
        return Span(before.first, at), after
    if gain and at > after.first + 2:
        return before, Span(at, after.end)
    return before, after


def _usual(timeline: Timeline) -> NDArray[np.float64]:
    """The events that each window's neighbours suggest; zero where there are too few to tell."""
    filled = np.flatnonzero(timeline.events)
    if len(filled) < 2 * _SHORTEST:
        return np.zeros(len(timeline))
    return np.interp(np.arange(len(timeline)), filled, usual_around(timeline.events[filled]).low)


def _levels(timeline: Timeline, ordinary: NDArray[np.bool_]) -> list[Span]:
    """The timeline cut where the volume of its `ordinary` windows shifts for good.

    Binary segmentation on the logs proposes cuts, and the weakest go until all are clear.
    """
    # Days off would pass for noise, and hide a shift among the working days.
    resting = timeline.events < _LULL * _usual(timeline)
    kept = np.flatnonzero(ordinary & ~resting if resting.mean() < 1 / 3 else ordinary)
    shortest = _shortest_level(timeline)
    if len(kept) < 2 * shortest:
        return [Span(0, len(timeline))]
    events = timeline.events[kept]
    logs = np.log(events + 0.5 + 0.05 * np.median(events))
    cuts = [0, len(logs)]
    for _ in range(_MOST_SHIFTS):
        gain, cut = max(_best_cut(logs, *piece, shortest) for piece in pairwise(cuts))
        if gain > 0:
            cuts = sorted([*cuts, cut])
    noise = _noise(logs, cuts)
    while len(cuts) > 2:
        clarity = [_clarity(events, logs, noise, *cuts[at : at + 3]) for at in range(len(cuts) - 2)]
        if min(clarity) >= 1:
            break
        del cuts[1 + int(np.argmin(clarity))]
    return [Span(*ends) for ends in pairwise([0, *kept[cuts[1:-1]].tolist(), len(timeline)])]


def typical(events: NDArray[np.float64]) -> float:
    """The mean of some windows' events, with the rare peaks cut down."""
    return float(np.minimum(events, np.quantile(events, 0.95, method="higher")).mean())


def _shortest_level(timeline: Timeline) -> int:
    """A level spans a whole day or week where it can, so that nights and weekends are none."""
    seconds = timeline.window * (timeline.clock.seconds_per_unit or 0)
    cycles = [
        cycle for cycle in (SECONDS["d"], SECONDS["w"]) if 2 * cycle < len(timeline) * seconds
    ]
    return max([_SHORTEST, *(math.ceil(cycle / seconds) for cycle in cycles)])


def _best_cut(
    series: NDArray[np.float64], first: int, end: int, shortest: int
) -> tuple[float, int]:
    """The squared error that one cut of a piece saves, and where."""
    count = end - first
    if count < 2 * shortest:
        return 0.0, first
    lengths = np.arange(shortest, count - shortest + 1)
    sums = np.cumsum(series[first:end] - series[first:end].mean())[lengths - 1]
    gains = sums**2 * count / (lengths * (count - lengths))
    return float(gains.max()), first + int(lengths[gains.argmax()])


def _noise(logs: NDArray[np.float64], cuts: list[int]) -> float:
    """The residuals' deviation, widened as for an AR(1) process: busy windows come in runs."""
    rest = np.concatenate([piece - piece.mean() for piece in np.split(logs, cuts[1:-1])])
    power = float(rest @ rest) + 1e-9
    inertia = min(max(float(rest[1:] @ rest[:-1]) / power, 0), 0.9)
    return math.sqrt(power / len(rest) * (1 + inertia) / (1 - inertia))


def _clarity(
    events: NDArray[np.float64],
    logs: NDArray[np.float64],
    noise: float,
    first: int,
    cut: int,
    end: int,
) -> float:
    """At least 1 where a cut is both large and beyond chance."""
    step = float(logs[cut:end].mean() - logs[first:cut].mean())
    error = noise * math.sqrt(1 / (cut - first) + 1 / (end - cut))
    size = math.log((typical(events[cut:end]) + 0.1) / (typical(events[first:cut]) + 0.1))
    return min(abs(step) / error / _SIGMAS, size * math.copysign(1, step) / math.log(_SHIFT))
