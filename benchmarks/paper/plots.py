"""The plots' common look, and their place."""

from pathlib import Path

import altair as alt

FOLDER = Path(__file__).resolve().parents[2] / "docs" / "paper"
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#888888")


def colour(field: str, names: tuple[str, ...]) -> alt.Color:
    scale = alt.Scale(domain=names, range=_COLOURS[: len(names)])
    return alt.Color(f"{field}:N", scale=scale, title=None, legend=alt.Legend(orient="top"))


def save(panels: list[alt.Chart], name: str) -> None:
    FOLDER.mkdir(exist_ok=True)
    row = alt.hconcat(*(panel.properties(width=220, height=170) for panel in panels))
    row.save(FOLDER / f"{name}.png")
