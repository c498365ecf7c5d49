"""The Vega-Lite charts. Users' text is only ever data here: never a field name or an expression."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count, pairwise
from typing import Any

import altair as alt
import numpy as np
from numpy.typing import NDArray

from eventscope.report.findings import Finding
from eventscope.report.narrator import Narrator
from eventscope.report.phrases import Moment, clipped
from eventscope.report.regimes import regime_colour, regime_name
from eventscope.report.timeline import Span, runs
from eventscope.text import counted, figure, printable

Spec = dict[str, Any]

_MOST_STEPS = 520
_SKEWED = 15  # With a peak this many times the median, a linear axis would show only the peak.
_STRIP = 52  # pixels for each value's strip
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
_DATE_LABELS = {
    "year": "%Y",
    "quarter": "%b",
    "month": "%b",
    "week": "%-d %b",
    "date": "%-d %b",
    "hours": "%H:%M",
    "minutes": "%H:%M",
    "seconds": "%H:%M:%S",
    "milliseconds": "%S.%L s",
}


class Charts:
    """Charts over one time axis, in steps of as many windows as keep the page small."""

    def __init__(self, narrator: Narrator) -> None:
        self._narrator, self._timeline = narrator, narrator.timeline
        self.step = math.ceil(len(self._timeline) / _MOST_STEPS)
        self._cuts = [*range(0, len(self._timeline), self.step), len(self._timeline)]
        self._events = self._summed(self._timeline.events)
        self._places = [_place(self._timeline.edges[cut]) for cut in self._cuts]

    @property
    def is_logarithmic(self) -> bool:
        return bool(self._events.max() > _SKEWED * np.median(self._events[self._events > 0]))

    def volume(self, findings: list[Finding]) -> Spec:
        """Events over time, on bands for the regimes, under the numbers of the findings."""
        regimes = self._regimes()
        steps = [
            {
                "start": self._places[at],
                "end": self._places[at + 1],
                "events": events,
                "tip": f"{self._narrator.period(Span(*ends)).replace('`', '')}: "
                f"{counted(round(events), 'event')}"
                + (f", regime {regime_name(regimes[at])}" if regimes.any() else ""),
            }
            for at, (events, ends) in enumerate(
                zip(self._events, pairwise(self._cuts), strict=True)
            )
        ]
        outline = [*steps, {"start": self._places[-1], "events": self._events[-1]}]
        x, top = self._x(), alt.value(alt.ExprRef("datum.top"))
        # A row number as the clock gives a solid block, which must not hide the bands.
        flat = np.median(self._events) == self._events.max()
        bands, numbers = _chart("bands").encode(x), _chart("marks").encode(x)
        colour = alt.Color("colour:N", scale=None)
        layers = (
            bands.mark_rect(opacity=0.17).encode(x2="end", color=colour),
            bands.mark_rect().encode(x2="end", y=alt.value(0), y2=alt.value(4), color=colour),
            _chart("outline")
            .mark_area(
                interpolate="step-after", color="var(--volume)", opacity=0.2 if flat else 0.75
            )
            .encode(x, self._y()),
            bands.mark_text(
                align="left", dx=5, color="var(--ink)", fontWeight=600, fontSize=12
            ).encode(y=alt.value(15), text="name:N"),
            numbers.mark_rule(color="var(--ink)", strokeDash=[2, 3], opacity=0.6),
            numbers.mark_circle(size=380, color="var(--ink)", opacity=1).encode(y=top),
            numbers.mark_text(color="var(--paper)", fontWeight=600, fontSize=12, dy=1).encode(
                y=top, text="number:N"
            ),
            _chart("steps").mark_rect(opacity=0, aria=False).encode(x, x2="end", tooltip="tip:N"),
        )
        data = {
            "steps": steps,
            "outline": outline,
            "bands": self._bands(regimes),
            "marks": self._marks(findings),
        }
        return layered(layers, 230, data)

    def scores(self, windows: dict[int, list[Any]]) -> Spec:
        """The highest score in each step. `windows` has a score and an alert for those scored."""
        steps: dict[int, dict[str, Any]] = {}
        for window, (score, alert) in sorted(windows.items(), key=lambda item: item[1][::-1]):
            at = window // self.step
            start, end = self._places[at : at + 2]
            steps[at] = {"start": start, "end": end, "score": round(score, 2), "alert": alert}
        rows = [steps[at] | {"floor": 0} for at in sorted(steps)]
        alerts = [row | {"start": (row["start"] + row["end"]) / 2} for row in rows if row["alert"]]
        top = max(10.0, *(row["score"] for row in rows))
        axis = alt.Axis(title=None, values=[0, *(10**power for power in range(1, 7))], format=",d")
        y = alt.Y("score:Q", scale=alt.Scale(type="symlog", domain=[0, 1.3 * top]), axis=axis)
        layers = (
            _chart("steps")
            .mark_rect(color="var(--volume)", opacity=0.6)
            .encode(self._x(), y, x2="end", y2="floor"),
            _chart("alerts")
            .mark_circle(size=45, color="var(--regime-4)", opacity=1)
            .encode(self._x(), y),
        )
        return layered(layers, 120, {"steps": rows, "alerts": alerts})

    def shares(self, values: list[tuple[str, str]]) -> Spec:
        """A strip for each attribute and value: its share of the events over time."""
        points, names = [], []
        for row, (attribute, value) in enumerate(values):
            shares = self._summed(self._timeline.events_with(attribute, value))
            shares /= np.maximum(self._events, 1)
            # Near-empty steps have wild shares, and must not set the scale.
            solid = self._events >= 0.2 * np.median(self._events[self._events > 0])
            peak = float(shares[solid].max() or shares.max() or 1)
            floor = len(values) - 1 - row
            heights = np.round(floor + 0.58 * np.minimum(shares / peak, 1), 3).tolist()
            points += [
                {"start": place, "row": row, "floor": floor, "top": height}
                for place, height in zip(self._places, [*heights, heights[-1]], strict=True)
            ]
            name = printable(f"{clipped(attribute, 24)} = {clipped(value, 32) or '(empty)'}")
            names.append(
                {
                    "floor": floor,
                    "top": floor + 0.74,
                    "name": name,
                    "peak": f"up to {figure(100 * peak, 2)}%",
                }
            )
        scale = alt.Scale(domain=[0, len(values)], nice=False)
        # An axis with no labels keeps the gutter.
        y = alt.Y("top:Q", scale=scale, axis=alt.Axis(title=None, labels=False, grid=False))
        captions = _chart("names").encode(y)
        layers = (
            _chart("bands")
            .mark_rect(opacity=0.1)
            .encode(self._x(), x2="end", color=alt.Color("colour:N", scale=None)),
            _chart("names").mark_rule(color="var(--grid)").encode(y="floor:Q"),
            _chart("points")
            .mark_area(interpolate="step-after", color="var(--accent)", opacity=0.8)
            .encode(self._x(), y, y2="floor", detail="row:N"),
            captions.mark_text(
                align="left", color="var(--ink)", fontSize=12, limit=alt.ExprRef("width - 90")
            ).encode(x=alt.value(4), text="name:N"),
            captions.mark_text(align="right", dx=-4, color="var(--muted)", fontSize=11).encode(
                x=alt.value("width"), text="peak:N"
            ),
        )
        data = {"points": points, "names": names, "bands": self._bands(self._regimes())}
        return layered(layers, _STRIP * len(values), data)

    def _summed(self, by_window: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.add.reduceat(by_window, self._cuts[:-1])

    def _regimes(self) -> NDArray[np.int64]:
        """The regime in the middle of each step."""
        by_window = np.zeros(len(self._timeline), np.int64)
        for span, regime in self._timeline.segments:
            by_window[slice(*span)] = regime
        return by_window[[(first + end) // 2 for first, end in pairwise(self._cuts)]]

    def _bands(self, regimes: NDArray[np.int64]) -> list[dict[str, Any]]:
        if not regimes.any():
            return []
        return [
            {
                "start": self._places[span.first],
                "end": self._places[span.end],
                "colour": regime_colour(regime),
                "name": regime_name(regime) if span.windows > len(regimes) / 30 else "",
            }
            for regime in np.unique(regimes).tolist()
            for span in runs(regimes == regime)
        ]

    def _x(self) -> alt.X:
        ticks = alt.ExprRef("max(3, width / 100)")
        axis = alt.Axis(grid=False, title=None, tickCount=ticks, labelSeparation=8)
        if self._timeline.clock.kind == "number":
            return alt.X("start:Q", scale=alt.Scale(nice=False, zero=False), axis=axis)
        axis["format"] = _DATE_LABELS
        return alt.X("start:T", scale=alt.Scale(type="utc"), axis=axis)

    def _y(self) -> alt.Y:
        peak = float(self._events.max())
        # Label by label: one format for the axis would write 500 as 0.5k.
        axis = alt.Axis(
            title=None,
            labelExpr="format(datum.value, '~s')",
            labelPadding=6,
            tickCount=4,
            tickMinStep=1,
        )
        if not self.is_logarithmic:
            return alt.Y(
                "events:Q", scale=alt.Scale(domain=[0, 1.15 * peak], nice=False), axis=axis
            )
        powers = [10**power for power in range(1, int(math.log10(3 * peak)) + 1)]
        axis["values"], axis["tickCount"] = [0, *powers], len(powers) + 1
        return alt.Y(
            "events:Q", scale=alt.Scale(type="symlog", domain=[0, 3 * peak], nice=False), axis=axis
        )

    def _marks(self, findings: list[Finding]) -> list[dict[str, Any]]:
        """The findings' numbers, each lifted clear of those that it would cover."""
        close = (self._places[-1] - self._places[0]) / 16
        marks: list[dict[str, Any]] = []
        for number, finding in enumerate(findings, 1):
            if finding.start is not None:
                place = _place(finding.start)
                taken = {mark["top"] for mark in marks if abs(mark["start"] - place) < close}
                top = next(top for top in count(-14, -22) if top not in taken)
                marks.append({"start": place, "number": number, "top": top})
        return marks


def _place(moment: Moment) -> float:
    """A date's wall-clock time, passed off as UTC, which no browser's own zone can shift."""
    if isinstance(moment, datetime):
        return round(moment.replace(tzinfo=UTC).timestamp() * 1000, 3)
    return moment


def _chart(dataset: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(dataset))


def layered(layers: Sequence[alt.Chart], height: int, datasets: dict[str, Any]) -> Spec:
    chart = alt.layer(*layers).properties(width="container", height=height)
    # The rows join afterwards: Altair would copy and check each one.
    spec = chart.to_dict(validate=False)
    del spec["$schema"]
    spec["layer"] = [layer for layer in spec["layer"] if datasets[layer["data"]["name"]]]
    return spec | {"config": _THEME, "datasets": datasets}
