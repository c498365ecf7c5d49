"""The HTML with which objects draw themselves in a notebook: static, bounded, and all escaped."""

from collections.abc import Sequence
from datetime import datetime
from html import escape
from typing import TYPE_CHECKING

from eventscope.text import clipped, counted, figure, printable

if TYPE_CHECKING:
    import polars as pl

_ROWS, _COLUMNS, _LINES = 10, 12, 8
_LONGEST_CELL, _LONGEST_LINE = 160, 600
_LEFT = 'style="text-align:left"'


def card(title: str, *parts: str) -> str:
    """`parts` come from the functions below, or from charts. The classes stop `$` opening maths."""
    heading = f"<p><b>{_text(title, _LONGEST_LINE)}</b></p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{"".join(parts)}</div>'


def lines(sentences: Sequence[str]) -> str:
    more = [f"And {len(sentences) - _LINES:,} more."] * (len(sentences) > _LINES)
    return "".join(f"<p>{_text(line, _LONGEST_LINE)}</p>" for line in [*sentences[:_LINES], *more])


def table(frame: "pl.DataFrame", noun: str) -> str:
    """Its first rows, each of which is one `noun`."""
    if frame.is_empty():
        return ""
    shown = frame[:_ROWS, :_COLUMNS]
    header = "".join(f"<th {_LEFT}>{_text(name, _LONGEST_CELL)}</th>" for name in shown.columns)
    rows = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in shown.rows())
    caption = (f"The first {_ROWS} of " if len(frame) > _ROWS else "") + counted(len(frame), noun)
    return f"<table><caption {_LEFT}>{caption}</caption><tr>{header}</tr>{rows}</table>"


def _cell(value: object) -> str:
    if isinstance(value, float):
        digits = 1 + len(f"{abs(value):.0f}")  # A time on a clock of numbers is shown in full.
        return f"<td>{figure(value, min(max(digits, 4), 15))}</td>"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"<td>{value}</td>"
    if isinstance(value, datetime):
        value = value.isoformat(" ", "seconds")
    return f"<td {_LEFT}>{_text('' if value is None else str(value), _LONGEST_CELL)}</td>"


def _text(text: str, longest: int) -> str:
    return escape(printable(clipped(text, longest)))
