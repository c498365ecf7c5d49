"""Counts beside those that a model expected."""

from collections.abc import Sequence

import altair as alt

from eventscope.charts.specs import Spec, layer, layered
from eventscope.text import clipped, printable

_ROW = 30  # pixels


def seen_and_expected(rows: Sequence[tuple[str, int, float]]) -> Spec:
    """For each name, a bar of the count and a tick at the expected one."""
    data = {
        "rows": [{"row": at, "seen": seen, "due": due} for at, (_, seen, due) in enumerate(rows)],
        "names": [
            {"row": at, "name": printable(clipped(name)) or "(empty)"}
            for at, (name, _, _) in enumerate(rows)
        ],
    }
    base, names = (layer(name).encode(alt.Y("row:O", axis=None)) for name in ("rows", "names"))
    x = alt.X("seen:Q", axis=alt.Axis(title=None, tickCount=6))
    layers = [
        base.mark_bar(color="var(--accent)", size=8, yOffset=7).encode(x),
        base.mark_tick(color="var(--ink)", thickness=2, size=14, yOffset=7).encode(x="due:Q"),
        names.mark_text(align="left", dx=3, dy=-6, color="var(--ink)").encode(
            x=alt.value(0), text="name:N"
        ),
    ]
    return layered(layers, _ROW * len(rows), data)
