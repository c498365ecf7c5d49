"""Incidents: runs of alerts, of which those that look alike share a type."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from eventscope.cubescope.placing import WindowRow

_TELLING = 3  # reasons that make an incident's signature

Sign = tuple[str, str, bool]  # an attribute, a value, and whether it rose


class Incident(NamedTuple):
    """`first`, `end` and `peak` are places among the windows. The peak has the highest score."""

    first: int
    end: int
    peak: int
    type: int


def incidents(rows: Sequence[WindowRow]) -> list[Incident]:
    """Two are alike if each one's leading reason is among the other's first few."""
    found = []
    types: dict[Sign, tuple[int, list[Sign]]] = {}  # by the leading reason of the first of a type
    for alert, run in groupby(range(len(rows)), lambda at: rows[at].alert):
        if not alert:
            continue
        places = list(run)
        peak = max(places, key=lambda at: rows[at].score or 0.0)
        signs = [
            (reason.attribute, reason.value, reason.observed > reason.expected)
            for reason in rows[peak].reasons[:_TELLING]
        ]
        alike = (sign for sign in signs if sign in types and signs[0] in types[sign][1])
        number, _ = types.setdefault(next(alike, signs[0]), (len(types), signs))
        found.append(Incident(places[0], places[-1] + 1, peak, number))
    return found
