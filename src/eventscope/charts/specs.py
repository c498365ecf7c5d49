"""Vega-Lite specs. Users' text is only ever data in them: never a field name or an expression."""

from collections.abc import Sequence
from typing import Any

import altair as alt

Spec = dict[str, Any]

_GUTTER = 44  # for the y axis, the same in every chart, so that their times line up

# Colours are the page's own variables, so that charts follow dark mode and print with no redraw.
_THEME = {
    "background": "transparent",
    "font": "system-ui, sans-serif",
    "padding": {"left": 0, "right": 12, "top": 4, "bottom": 4},
    "view": {"stroke": None},
    "axis": {
        "labelColor": "var(--muted)",
        "labelFontSize": 12,
        "titleColor": "var(--muted)",
        "titleFontWeight": "normal",
        "gridColor": "var(--grid)",
        "domainColor": "var(--muted)",
        "tickColor": "var(--muted)",
    },
    "axisY": {"minExtent": _GUTTER, "maxExtent": _GUTTER, "domain": False, "ticks": False},
}


def layer(dataset: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(dataset))


def layered(layers: Sequence[alt.Chart], height: int, datasets: dict[str, Any]) -> Spec:
    chart = alt.layer(*layers).properties(width="container", height=height)
    # The rows join afterwards: Altair would copy and check each one.
    spec = chart.to_dict(validate=False)
    del spec["$schema"]
    spec["layer"] = [layer for layer in spec["layer"] if datasets[layer["data"]["name"]]]
    return spec | {"config": _THEME, "datasets": datasets}
