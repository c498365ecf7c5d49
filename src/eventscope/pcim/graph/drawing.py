"""Edges as DOT and as SVG. Labels are only ever text in either."""

import math
from xml.etree.ElementTree import Element, SubElement, tostring

from eventscope.events.clock import Scale
from eventscope.pcim.model import Edge
from eventscope.text import figure, printable

MOST_DRAWN = 60  # edges between different labels, in an SVG

_COLOURS = {"raises": "#2b83c2", "lowers": "#d55e00", "mixed": "#a864a0"}
_DASHES = {"raises": "none", "lowers": "6 4", "mixed": "10 3 2 3"}
_LONGEST = 28  # letters of a label
_LETTER, _ROW, _DOT, _HEAD = 8, 40, 6, 10  # pixels


def spoken_edge(edge: Edge, scale: Scale) -> str:
    """Such as 'raises, after 20 s'."""
    lag = "" if edge.lag is None else f", after {scale.spoken(float(f'{edge.lag:.2g}'))}"
    return edge.direction + lag + ", on a neighbour" * edge.linked


def dot(edges: list[Edge], scale: Scale) -> str:
    numbers = {label: number for number, label in enumerate(_in_order(edges))}
    lines = [f'n{number} [label="{_dot_text(label)}"];' for label, number in numbers.items()]
    lines += [
        f"n{numbers[edge.cause]} -> n{numbers[edge.effect]} "
        f'[label="{spoken_edge(edge, scale)}", color="{_COLOURS[edge.direction]}", '
        f"penwidth={width:.1f}];"
        for edge, width in zip(edges, _widths(edges), strict=True)
    ]
    body = "".join(f"  {line}\n" for line in ["rankdir=LR;", "node [shape=box];", *lines])
    return f"digraph edges {{\n{body}}}\n"


def svg(edges: list[Edge], scale: Scale, most: int = MOST_DRAWN) -> str:
    """The strongest edges, as chords of a ring, where no arrow can pass behind a label."""
    between = [edge for edge in edges if edge.cause != edge.effect]
    drawn, repeating = between[:most], [edge for edge in edges if edge.cause == edge.effect]
    labels = _in_order(drawn or repeating[:most])
    places, across, down = _ring(labels)
    margin = _LETTER * min(max(map(len, map(_shown, labels)), default=0), _LONGEST) + 30
    notes = [name for name in _COLOURS if any(edge.direction == name for edge in drawn)]
    half = max(across + margin, 190)
    box = -half, -down - 20, 2 * half, 2 * down + 90
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img", fill="currentColor")
    root.attrib |= {"viewBox": _numbers(*box), "width": f"{box[2]:.0f}", "font-size": "13"}
    root.attrib |= {"font-family": "ui-monospace, Menlo, Consolas, monospace"}
    root.set("aria-label", "Arrows from each cause to its effects")
    for edge, width in reversed(list(zip(drawn, _widths(drawn), strict=True))):
        gain = "" if edge.gain is None else f" ({figure(edge.gain)} nats)"
        words = f"{_shown(edge.cause)} → {_shown(edge.effect)}: {spoken_edge(edge, scale)}{gain}"
        arrow = _arrow(root, places[edge.cause], places[edge.effect], edge.direction, width)
        SubElement(arrow, "title").text = words
    loops = {edge.cause: edge.direction for edge in repeating if edge.cause in places}
    for label, place in places.items():
        _node(root, place, label, loops.get(label))
    _legend(root, notes, bool(loops), complex(-half + 10, down + 42))
    left_out = len(between) - len(drawn)
    if left_out or not edges:
        words = f"{left_out:,} weaker edges are not drawn" if edges else "No edges"
        _text(root, complex(-half + 10, down + 62), words, "start")
    return tostring(root, encoding="unicode") + "\n"


def _in_order(edges: list[Edge]) -> list[str]:
    """Each label beside its strongest partners, so that most arrows are short."""
    chains = {label: [label] for edge in edges for label in (edge.cause, edge.effect)}
    for edge in edges:
        if chains[edge.cause] is not chains[edge.effect]:
            joined = chains[edge.cause] + chains[edge.effect]
            chains |= dict.fromkeys(joined, joined)
    return list(dict.fromkeys(label for chain in chains.values() for label in chain))


def _ring(labels: list[str]) -> tuple[dict[str, complex], float, float]:
    """Places and radii. Each side's rows are evenly spaced, so that no names can overlap."""
    rows = math.ceil(len(labels) / 2)
    down = max(rows * _ROW / 2, 80 if rows > 1 else 20)
    across = min(max(down, 100), 240)
    places = {}
    for rank, label in enumerate(labels):
        side, row, count = (-1, rank, rows) if rank < rows else (1, rank - rows, len(labels) - rows)
        height = -side * ((2 * row + 1) / count - 1)
        places[label] = complex(side * across * math.sqrt(1 - height**2), down * height)
    return places, across, down


def _arrow(root: Element, start: complex, end: complex, direction: str, width: float) -> Element:
    # Bent inward, and a little to its own right, which parts the two ways between a pair.
    bend = (start + end) * 0.3 + (end - start) * 0.07j
    leaving, arriving = ((way / abs(way)) for way in (bend - start, end - bend))
    tip = end - arriving * (_DOT + 6)
    base, wing = tip - arriving * (_HEAD + width), arriving * 1j * (3 + width * 0.8)
    group = SubElement(root, "g", opacity="0.85")
    _line(group, f"M{_at(start + leaving * _DOT)}Q{_at(bend)} {_at(base)}", direction, width)
    head = f"M{_at(tip)}L{_at(base + wing)} {_at(base - wing)}z"
    SubElement(group, "path", d=head, fill=_COLOURS[direction])
    return group


def _line(parent: Element, path: str, direction: str, width: float) -> None:
    style = {"stroke-width": f"{width:.1f}", "stroke-dasharray": _DASHES[direction]}
    SubElement(parent, "path", style, d=path, fill="none", stroke=_COLOURS[direction])


def _node(root: Element, place: complex, label: str, loop: str | None) -> None:
    centre = {"cx": f"{place.real:.1f}", "cy": f"{place.imag:.1f}"}
    SubElement(root, "circle", centre, r=str(_DOT - 1))
    if loop:
        SubElement(root, "circle", centre, r=str(_DOT + 3), fill="none", stroke=_COLOURS[loop])
    name, side = _shown(label), math.copysign(16, place.real)
    name = name if len(name) <= _LONGEST else name[: _LONGEST - 1] + "…"
    _text(root, place + side, name, "start" if side > 0 else "end")


def _legend(root: Element, directions: list[str], has_loops: bool, place: complex) -> None:
    for direction in directions:
        _line(root, f"M{_at(place)}h24", direction, 2)
        _text(root, place + 29, direction, "start")
        place += 90
    if has_loops:
        centre = {"cx": f"{place.real + 8:.1f}", "cy": f"{place.imag:.1f}"}
        SubElement(root, "circle", centre, r=str(_DOT + 2), fill="none", stroke="currentColor")
        _text(root, place + 22, "on itself", "start")


def _text(root: Element, place: complex, words: str, anchor: str) -> None:
    where = {"x": f"{place.real:.1f}", "y": f"{place.imag + 4:.1f}", "text-anchor": anchor}
    SubElement(root, "text", where).text = words


def _widths(edges: list[Edge]) -> list[float]:
    top = max((edge.gain or 0 for edge in edges), default=0)
    return [0.8 + 3 * math.sqrt(max(edge.gain or 0, 0) / top) if top > 0 else 1.5 for edge in edges]


def _shown(label: str) -> str:
    return printable(label) or "(empty)"


def _dot_text(label: str) -> str:
    # Graphviz reads backslash escapes and HTML entities even within quotes.
    return _shown(label).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _at(place: complex) -> str:
    return _numbers(place.real, place.imag)


def _numbers(*values: float) -> str:
    return " ".join(f"{value:.1f}" for value in values)
