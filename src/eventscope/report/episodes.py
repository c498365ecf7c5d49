"""Short stretches that were busier or stranger than those around them.

Unlike an alert, this looks both ways, so it also serves the warm-up and events with no scan.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.grid import Moment
from eventscope.report.neighbours import NEIGHBOURS, spread, usual_around
from eventscope.report.regimes import Cycle, is_lasting
from eventscope.report.timeline import Difference, Span, Timeline, runs, telling

_MOST = 8  # episodes kept
_FEWEST_WINDOWS = 8
_LEARNING = 3  # The first windows are dear only because little was known before them.
_SIGMAS = 6.0
_BURST = 2.0  # times the usual events
_STRANGE = 1.1  # times the usual bits per event
_FEWEST_BITS = 60.0


@dataclass(frozen=True)
class Episode:
    span: Span
    events: int
    usual: float  # events in as many windows nearby
    multiple: float  # of their cost
    differences: list[Difference]  # against the windows nearby
    peak: tuple[Moment, Moment] | None  # a much shorter time that held most of the leading value

    @property
    def is_burst(self) -> bool:
        return self.events >= _BURST * self.usual

    def expected(self, difference: Difference) -> float:
        return difference.baseline * self.usual


def episodes(timeline: Timeline, cycles: list[Cycle]) -> list[Episode]:
    """The costliest first."""
    filled = np.flatnonzero(timeline.events)
    if len(filled) < _FEWEST_WINDOWS:
        return []
    usual, usual_bits, extra = np.zeros((3, len(timeline)))
    odd = np.zeros(len(timeline), np.bool_)
    events = timeline.events[filled]
    # With no scan, an event costs one bit, and only volume counts.
    costs = np.ones(len(filled)) if timeline.bits is None else timeline.bits[filled] / events
    usual[filled], busy = _bursts(events)
    usual_costs, strange = _strangeness(costs, events)
    prices = np.maximum(usual_costs, 1)
    usual_bits[filled] = usual[filled] * prices
    extra[filled] = np.maximum(events - usual[filled], 0) * prices
    extra[filled] += np.maximum(costs - usual_costs, 0) * events
    strange[:_LEARNING] = False
    extra[filled[:_LEARNING]] *= busy[:_LEARNING]
    odd[filled] = busy | strange
    recurring = {cycle.regime for cycle in cycles}
    for span, regime in timeline.segments[1:]:
        within = slice(*span)
        if regime in recurring:
            odd[within] &= extra[within] > 3 * usual_bits[within]
        elif not is_lasting(span, timeline):
            odd[within] |= extra[within] > np.maximum(_FEWEST_BITS, 0.25 * usual_bits[within])

    spans = sorted(runs(odd), key=lambda span: -extra[slice(*span)].sum())[:_MOST]
    calm = filled[~odd[filled]]
    found = []
    for span in spans:
        within = slice(*span)
        differences = _against_neighbours(timeline, span, calm)
        found.append(
            Episode(
                span=span,
                events=round(timeline.events[within].sum()),
                usual=float(usual[within].sum()),
                multiple=1 + float(extra[within].sum() / usual_bits[within].sum()),
                differences=differences,
                peak=_peak(timeline, span, differences),
            )
        )
    return found


def _bursts(events: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    usual = usual_around(events).high
    logs = np.log(events / usual)
    beyond_chance = np.sqrt(events) - np.sqrt(usual) > _SIGMAS / 2  # A Poisson root varies by 1/2.
    return usual, beyond_chance & (logs > max(np.log(_BURST), 0.6 * _SIGMAS * spread(logs)))


def _strangeness(
    costs: NDArray[np.float64], events: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    usual = usual_around(costs).high
    excess = costs - usual
    noise = spread(excess) * np.sqrt(np.maximum(np.median(events) / events, 1))
    strange = (excess > _SIGMAS * noise) & (costs > _STRANGE * usual)
    return usual, strange & (excess * events > _FEWEST_BITS)


def _against_neighbours(timeline: Timeline, span: Span, calm: NDArray[np.intp]) -> list[Difference]:
    """How a span differs both from the calm windows before it and from those after."""
    sides = calm[calm < span.first][-NEIGHBOURS:], calm[calm >= span.end][:NEIGHBOURS]
    before, after = ([Span(at, at + 1) for at in side] for side in sides)
    differences = timeline.contrast([span], before + after).differences
    for side in (before, after):
        if len(side) >= 3:
            own = timeline.contrast([span], side).differences
            confirmed = {(one.attribute, one.value, one.rose) for one in own}
            differences = [
                one for one in differences if (one.attribute, one.value, one.rose) in confirmed
            ]
    return differences


def _peak(
    timeline: Timeline, span: Span, differences: list[Difference]
) -> tuple[Moment, Moment] | None:
    """The shortest time that holds nine tenths of the leading value's excess."""
    leading = next((one for one in telling(differences) if one.rose), None)
    if leading is None:
        return None
    ticks = timeline.ticks_with(leading.attribute, leading.value, span)
    held = int(len(ticks) * max(0.9 * (1 - leading.baseline / leading.share), 0.6))
    if held < 10:
        return None
    first = int(np.argmin(ticks[held:] - ticks[:-held]))
    start, end = ticks[[first, first + held]].tolist()
    length = timeline.clock.units(end - start + timeline.clock.resolution)
    if length > 0.3 * span.windows * timeline.window:
        return None
    return timeline.clock.moment(start), timeline.clock.moment(end)
