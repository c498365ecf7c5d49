"""The page that `--report` keeps up to date. It has no script, and reloads itself."""

import time
from pathlib import PurePath
from typing import Any

from markupsafe import Markup

from eventscope.charts.colours import colour_rules
from eventscope.live.status import RECENT_WINDOWS, Status
from eventscope.live.wording import spoken_alert, spoken_time
from eventscope.report.templating import page_environment
from eventscope.text import printable

_HEIGHT = 100  # of the chart, whose bars are one wide
_FEWEST_BARS = 40


class Page:
    def __init__(self) -> None:
        environment = page_environment("eventscope.live")
        environment.filters["when"] = spoken_time
        self._template = environment.get_template("page.html")
        self._colours = Markup(colour_rules())

    def render(self, status: Status, running: bool) -> str:
        windows = list(status.windows)
        top = max((max(one["events"], one["expected"] or 0) for one in windows), default=0)

        def level(count: float | None) -> float | None:
            return None if count is None else round(_HEIGHT * (1 - count / max(top, 1)), 2)

        bars: list[dict[str, Any]] = [
            one | {"top": level(one["events"]), "usual": level(one["expected"])} for one in windows
        ]
        alerts = [[*map(printable, spoken_alert(line))] for line in reversed(status.alerts)]
        return self._template.render(
            status=status,
            name=PurePath(status.source).name,  # A page may be passed on; its folders stay private.
            running=running,
            bars=bars,
            top=top,
            width=min(max(len(bars), _FEWEST_BARS), RECENT_WINDOWS),
            height=_HEIGHT,
            alerts=[(when, what.split("`")) for when, what in alerts],
            written=time.strftime("%Y-%m-%d %H:%M:%S %Z"),
            colours=self._colours,
        )
