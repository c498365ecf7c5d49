"""The graph's strongest edges, each with what the events show on both sides of its cause."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from eventscope.events import Sequences
from eventscope.pcim.graph.attribution import MOST_EVENTS
from eventscope.pcim.graph.lags import count_by_lag, sampled, time_by_lag, waits
from eventscope.pcim.graph.traces import Traces
from eventscope.pcim.model import Edge

# follows: far more often after the cause than before it. accompanies: close to it on either side.
# repeats: close to itself. drifts: only in the same busy times. prevents: rarer after it.
Pattern = Literal["follows", "accompanies", "repeats", "prevents", "drifts"]
PATTERNS: tuple[Pattern, ...] = ("follows", "accompanies", "repeats", "prevents", "drifts")

BINS = 12  # of the profile, on each side of the cause

_MOST_CHECKED = 40, 10, 6  # edges that raise another label, the same label, and that lower one
_SIGMAS = 4.0
_OCCASIONS = 200  # equal parts of the period, to tell a habit from a single episode


@dataclass(frozen=True)
class Trigger:
    edge: Edge
    pattern: Pattern
    rate: float  # the effect's, in the edge's window
    usual: float  # the effect's, over all the time of the same sequences
    count: int  # the effect's events in such a window
    reach: float  # The profile runs from this long before a cause to this long after, in units.
    profile: list[float]  # the effect's rate in each bin of lag
    followed: float  # the share of causes with the effect in the window
    occasions: int  # the parts of the period in which they had

    @property
    def ratio(self) -> float:
        return self.rate / self.usual

    @property
    def gain(self) -> float:
        return self.edge.gain or 0.0


def triggers(edges: list[Edge], sequences: Sequences) -> list[Trigger]:
    """From measured edges. In the order of `PATTERNS`, and the strongest first within each."""
    traces = Traces(sequences)
    groups: tuple[list[Edge], ...] = [], [], []
    for edge in edges:
        if {edge.cause, edge.effect} <= traces.numbers.keys():  # A pool of rare labels is not.
            groups[2 if edge.direction == "lowers" else edge.cause == edge.effect].append(edge)
    found = [
        trigger
        for group, most in zip(groups, _MOST_CHECKED, strict=True)
        for edge in group[:most]
        if (trigger := _check(edge, traces))
    ]
    return sorted(found, key=lambda one: (PATTERNS.index(one.pattern), -one.gain))


def _check(edge: Edge, traces: Traces) -> Trigger | None:
    """None for an edge that shows only under further conditions, which no short sentence tells."""
    clock, effect = traces.sequences.clock, traces.numbers[edge.effect]
    every_cause = traces.source(traces.numbers[edge.cause], edge.linked)
    causes = every_cause.take(sampled(len(every_cause.ticks), MOST_EVENTS))
    effects, repeats = traces.events[effect], edge.cause == edge.effect and not edge.linked
    near, far = clock.ticks(edge.near), clock.ticks(edge.far or math.inf)
    seen, expected, ticks = traces.tally(causes, effect, near, far, repeats)
    if not expected or (seen < expected) != (edge.direction == "lowers"):
        return None
    followed, preceded = (waits(causes, effects, near, ahead) <= far for ahead in (True, False))

    # Whole steps of the clock in each bin, or some bins would hold more steps than others.
    width = math.ceil(2 * far / BINS / clock.resolution) * clock.resolution
    ends = width * np.arange(BINS + 1)
    # Effects at the cause's very time are on neither side.
    counts = (
        count_by_lag(causes, effects, ends),
        count_by_lag(causes, effects, -ends[::-1] - 1)[::-1],
    )
    before, after = ((side > 0).mean(axis=1) for side in counts)
    watched = time_by_lag(causes, np.append(-ends[:0:-1], ends), traces.sequences).sum(axis=1)
    # A sequence's opening events lie before its watch, so a bin may have events and no time.
    watched = np.maximum(watched, watched.max() / 2 * (np.arange(2 * BINS) < BINS)) * clock.units(1)
    by_lag = np.append(counts[0].sum(axis=1)[::-1], counts[1].sum(axis=1))
    inner = ends[:-1] < far
    close, distant = (np.array([before, after])[:, part].mean() for part in (inner, ~inner))

    pattern: Pattern = "drifts"
    if edge.direction == "lowers":
        pattern = "prevents"
    elif edge.cause != edge.effect and _exceeds(int(followed.sum()), int(preceded.sum())):
        pattern = "follows"
    elif max(before[0], after[0], close) > 2.5 * distant:
        pattern = "repeats" if edge.cause == edge.effect else "accompanies"
    first, last = traces.everything.ticks.min(), traces.everything.ticks.max()
    parts = (causes.ticks[followed] - first) * float(_OCCASIONS) // float(last - first + 1)
    return Trigger(
        edge=edge,
        pattern=pattern,
        rate=seen / clock.units(ticks),
        usual=expected / clock.units(ticks),
        count=int((waits(effects, every_cause, near, ahead=False) <= far).sum()),
        reach=clock.units(BINS * width),
        profile=(by_lag / np.where(watched, watched, np.inf)).tolist(),
        followed=float(followed.mean()),
        occasions=len(np.unique(parts)),
    )


def _exceeds(count: int, other: int) -> bool:
    return count > 1.5 * other and count - other > _SIGMAS * math.sqrt(count + other)
