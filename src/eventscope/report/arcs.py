"""The trigger graph as a column of labels with arcs beside it, which fits any screen."""

import math
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from eventscope.pcim.model import Edge

ROW, WIDTH = 32, 150  # pixels

_MOST_EDGES, _MOST_LABELS = 32, 20
_APART = 4  # An arc leaves this far to one side of its label's middle, and arrives on the other.


@dataclass(frozen=True)
class Arc:
    edge: Edge
    path: str
    head: str
    width: float
    turn: tuple[float, float]  # its furthest point


def arcs(edges: list[Edge]) -> tuple[list[str], list[Arc]]:
    """The labels, causes above their effects, and the strongest edges between different ones."""
    drawn: list[Edge] = []
    labels: set[str] = set()
    for edge in edges:
        has_room = len(labels | {edge.cause, edge.effect}) <= _MOST_LABELS
        if edge.cause != edge.effect and has_room and len(drawn) < _MOST_EDGES:
            drawn.append(edge)
            labels |= {edge.cause, edge.effect}
    rows = {label: row for row, label in enumerate(_in_order(drawn))}
    longest = max([4, *(abs(rows[edge.cause] - rows[edge.effect]) for edge in drawn)])
    top = max((edge.gain or 0 for edge in drawn), default=0) or 1
    found = []
    for edge in drawn:
        distance = rows[edge.effect] - rows[edge.cause]
        way = math.copysign(_APART, distance)
        start, end = ROW * (rows[edge.cause] + 0.5) + way, ROW * (rows[edge.effect] + 0.5) - way
        reach = 12 + (WIDTH - 34) * (abs(distance) / longest) ** 0.85 + 8 * (distance < 0)
        base, bend = WIDTH - 9, WIDTH - 9 - reach * 4 / 3
        curve = f"C{bend:.0f} {start:g} {bend:.0f} {end:g} {base} {end:g}"
        found.append(
            Arc(
                edge,
                path=f"M{WIDTH} {start:g}H{base}{curve}",
                head=f"M{WIDTH} {end:g}l-10 -5v10z",
                width=round(1 + 3 * math.sqrt(max(edge.gain or 0, 0) / top), 1),
                turn=(round(base - reach), (start + end) / 2),
            )
        )
    return list(rows), found


def _in_order(edges: list[Edge]) -> list[str]:
    """Connected labels stay together. Where edges form a loop, the weakest points upward."""
    groups = {label: [label] for edge in edges for label in (edge.cause, edge.effect)}
    causes: dict[str, list[str]] = {label: [] for label in groups}
    for edge in edges:
        if groups[edge.cause] is not groups[edge.effect]:
            joined = groups[edge.cause] + groups[edge.effect]
            groups |= dict.fromkeys(joined, joined)
        causes[edge.effect].append(edge.cause)
        try:
            TopologicalSorter(causes).prepare()
        except CycleError:
            causes[edge.effect].pop()
    order = list(TopologicalSorter(causes).static_order())
    in_groups = (label for group in groups.values() for label in sorted(group, key=order.index))
    return list(dict.fromkeys(in_groups))
