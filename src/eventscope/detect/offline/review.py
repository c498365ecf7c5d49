"""A finished stream's incidents, each judged with all of the stream in view."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from eventscope.detect.incident import Incident
from eventscope.detect.offline.findings import Examiner
from eventscope.detect.offline.merging import Merged, Merger
from eventscope.detect.offline.series import Census
from eventscope.detect.offline.slices import MOST_PAIRS
from eventscope.events.flow import Flow
from eventscope.text import counted

MOST_INCIDENTS = 1000
_FEWEST_EVENTS, _FEWEST_TIMES = 30, 10
_MARGIN = 2.5  # nats by which a doubtful incident must pass the bar
_PER_CLEAR = 14  # doubtful incidents that are listed for each clear one after the first


class Review(NamedTuple):
    incidents: list[Incident]  # in order of time
    notes: list[str]
    unjudged: str | None = None  # why nothing could have been found


def review(
    flow: Flow,
    names: Sequence[str],
    chance: float = 0.05,
    holidays: str | None = None,
    learned: int | None = None,
    until: int | None = None,
) -> Review:
    """An ordinary stream has about that `chance` of any incident.

    Nothing is learned after the tick `learned`. It was watched `until` that tick, at least.
    """
    census = Census(flow, names, holidays, until)
    if census.events < _FEWEST_EVENTS:
        return _unjudged(f"{counted(census.events, 'event')}", _FEWEST_EVENTS)
    if census.instants < _FEWEST_TIMES:
        return _unjudged(f"events at {counted(census.instants, 'distinct time')}", _FEWEST_TIMES)
    examiner = Examiner(census, chance, learned)
    found, notes = (
        list(islice(Merger(examiner, examiner.findings()).incidents(), MOST_INCIDENTS)),
        [],
    )
    if len(found) == MOST_INCIDENTS:
        notes.append(f"The search stopped at the {MOST_INCIDENTS:,} largest incidents.")
    if any(family.is_capped for family in census.families):
        notes.append(
            f"There are over {MOST_PAIRS:,} pairs of values, so the rarest were not judged."
        )
    listed = _listed(found, -math.log(chance))
    return Review(sorted(listed, key=lambda one: (one.start, one.end, one.values)), notes)


def _listed(found: list[Merged], bar: float) -> list[Incident]:
    """Gatekeeping: what is odd for its slice, but common among like slices, must wait for others.

    Alone, such an incident is what an ordinary stream of bursts gives. Beside several clear ones,
    the stream is known not to be ordinary, and the strongest are worth a look.
    """
    clear = [one for one, usual in found if usual >= bar]
    doubtful = sorted(
        (one for one, usual in found if usual < bar and one.p_value < math.exp(-bar - _MARGIN)),
        key=lambda one: -one.score,
    )
    return clear + doubtful[: _PER_CLEAR * max(len(clear) - 1, 0)]


def _unjudged(what: str, least: int) -> Review:
    why = f"Could not judge what is odd: there are only {what}, and it takes at least {least}."
    return Review([], [why], why)
