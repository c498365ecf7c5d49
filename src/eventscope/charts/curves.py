"""Precision against recall, for a model and its baselines."""

from collections.abc import Mapping, Sequence

import altair as alt

from eventscope.charts.specs import Spec, layer, layered

# Colour and width. The baselines often coincide, so the last is a broad band beneath the others.
_LINES = (("var(--accent)", 2), ("var(--regime-1)", 2), ("var(--pale)", 6))


def precision_curves(curves: Mapping[str, Sequence[tuple[float, float]]], key: bool) -> Spec:
    """Three curves of (recall, precision), the model's first. `key` adds a legend and titles."""
    points = {
        name: [
            {"x": round(x, 4), "y": round(y, 4), "step": step, "name": name}
            for step, (x, y) in enumerate([*((0.0, first) for _, first in curve[:1]), *curve])
        ]
        for name, curve in curves.items()
    }
    across, up = (
        alt.Axis(format="%", tickCount=4, title=title if key else None)
        for title in ("events caught", "warnings that came true")
    )
    colour = alt.Color(
        "name:N",
        scale=alt.Scale(domain=list(points), range=[colour for colour, _ in _LINES]),
        legend=alt.Legend(title=None, orient="top") if key else None,
    )
    lines = [
        layer(name)
        .mark_line(interpolate="step-before", strokeWidth=width)
        .encode(
            alt.X("x:Q", scale=alt.Scale(domain=[0, 1]), axis=across),
            alt.Y("y:Q", axis=up),
            colour,
            order="step:Q",
        )
        for name, (_, width) in zip(points, _LINES, strict=True)
    ]
    return layered(lines[::-1], 220 if key else 130, points)
