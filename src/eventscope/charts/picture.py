"""`Chart`: a finished picture, for a notebook or a file."""

import base64
import os
import re
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Self

from eventscope.arguments import checked
from eventscope.charts.colours import colour_rules
from eventscope.errors import SettingsError
from eventscope.files import write_whole
from eventscope.text import clipped, printable

if TYPE_CHECKING:
    from eventscope.charts.specs import Spec

_WIDTH = 720  # pixels
_VARIABLE = re.compile(r'(?<==")var\(--([\w-]+)\)(?=")')  # as the value of an attribute
_PAPER = '<rect x="-100%" y="-100%" width="300%" height="300%" fill="var(--paper)"/>'


class Chart:
    """It holds no script and needs no network. Its colours are the report's, on a light page."""

    def __init__(self, svg: str, title: str) -> None:
        # Reversed, so that each variable's first, light, value is the one that stays.
        light = dict(reversed(re.findall(r"--([\w-]+): (#\w+)", colour_rules())))
        on_paper = svg.replace(">", f">{_PAPER}", 1)
        self._svg = _VARIABLE.sub(lambda name: light.get(name[1], name[0]), on_paper)
        self.title = title

    @classmethod
    def of(cls, spec: "Spec", title: str) -> Self:
        """From one of the report's Vega-Lite charts."""
        import vl_convert

        title = printable(clipped(title, 110))
        heading = {"text": title, "anchor": "start", "fontSize": 14, "color": "var(--ink)"}
        whole = spec | {"width": _WIDTH, "padding": 12, "title": heading}
        return cls(vl_convert.vegalite_to_svg(whole, allowed_base_urls=[]), title)

    def __repr__(self) -> str:
        return f"<Chart: {self.title}>"

    def _repr_svg_(self) -> str:
        return self._svg

    def to_svg(self) -> str:
        return self._svg

    def to_html(self) -> str:
        """An image, which notebooks show even in a file that they do not trust."""
        source = "data:image/svg+xml;base64," + base64.b64encode(self._svg.encode()).decode()
        return f'<img alt="{escape(self.title)}" style="max-width:100%" src="{source}">'

    def to_png(self) -> bytes:
        """At twice the size, for sharp screens and print."""
        import vl_convert

        return vl_convert.svg_to_png(self._svg, scale=2)

    @checked
    def save(self, path: str | os.PathLike[str]) -> None:
        """As PNG or SVG, by the name's ending."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".png", ".svg"):
            raise SettingsError(f"A chart's file must end in .png or .svg, and {path} does not.")
        write_whole(path, self.to_png() if suffix == ".png" else self._svg)
