"""Charts over time: volume under the regimes' bands, scores, and the shares of values.

Each has a signal `span`, the two ends of its time axis. Narrowing it zooms, and brings finer steps.
"""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import count, groupby, pairwise
from typing import Any

import altair as alt
import numpy as np
from numpy.typing import NDArray

from eventscope.charts.colours import regime_colour
from eventscope.charts.specs import Spec, layer, layered
from eventscope.charts.steps import Course, Moment, Steps, depths, place
from eventscope.text import clipped, figure, printable

__all__ = ["Course", "TimeCharts"]

Values = Mapping[tuple[str, str], NDArray[np.float64]]  # by attribute and value: events by window

_SKEWED = 15  # With a peak this many times the median, a linear axis would show only the peak.
_IN_VIEW = 260  # A finer depth is drawn once no more of its steps are in view.
_MOST_WASHED = 16  # More bands than this would stripe the whole chart.
_MOST_STRETCHES = 500  # incidents, or bands
_HEIGHT, _FLAT, _STRIP, _RIBBON, _NUMBER = 270, 40, 52, 18, 22  # pixels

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
_OVERLAPS = "datum.end > span[0] && datum.start < span[1]"
_WITHIN = "datum.start >= span[0] && datum.start <= span[1]"
_TIP = (
    "datum.when + ': ' + format(datum.events, ',') + (datum.events == 1 ? ' event' : ' events')"
    " + (isValid(datum.expected) ? ', ' + format(datum.expected, ',.2~r') + ' expected' : '')"
)


class TimeCharts:
    """Charts over one time axis. `finer` holds the same stream in ever shorter windows."""

    def __init__(self, course: Course, finer: Sequence[Course] = ()) -> None:
        self._course, self._finer = course, finer
        self._depths = [*depths(course), *(Steps(one, 1) for one in finer)]
        self._whole = self._depths[0]
        self.step = self._whole.size
        self.span = [self._whole.places[0], self._whole.places[-1]]
        self.finest = self._depths[-1].width

    @property
    def is_logarithmic(self) -> bool:
        events = self._whole.events
        return bool(events.max() > _SKEWED * np.median(events[events > 0]))

    def volume(self, marks: Mapping[int, Moment]) -> Spec:
        """Events and those expected, with regimes, incidents and some numbered moments."""
        x, top, bands = self._x(), alt.value(alt.ExprRef("datum.top")), self._bands()
        numbers = self._marks(marks, _RIBBON * bool(bands) + 14)
        room = max([_RIBBON * bool(bands), *(mark["top"] + 10 for mark in numbers)]) + 8
        events = self._whole.events
        # A row number as the clock gives a solid block, which deserves little room.
        is_flat = events[:-1].std() == 0 if len(events) > 2 else False
        height = room + _FLAT if is_flat else _HEIGHT
        y = self._y(height, room)
        steps = self._in_view("start", "events", "expected", "when").encode(x)
        banded = layer("bands").transform_filter(_OVERLAPS).encode(x)
        ribbon = {"x2": "end", "y": alt.value(0), "y2": alt.value(_RIBBON)}
        numbered = layer("marks").transform_filter(_WITHIN).encode(x)
        odd = layer("incidents").transform_filter(_OVERLAPS)
        colour, opacity = alt.Color("colour:N", scale=None), 0.15 if is_flat else 0.62
        # Over many steps, a strong line would blacken the chart.
        strength = alt.ExprRef(f"span[1] - span[0] > {200 * self._whole.width!r} ? 0.45 : 0.9")
        layers = [
            self._wash(),
            steps.mark_area(
                interpolate="step-after", color="var(--volume)", opacity=opacity, clip=True
            ).encode(y.stack(None)),
            steps.transform_calculate(events="datum.expected")
            .mark_line(
                interpolate="step-after",
                color="var(--ink)",
                strokeWidth=1.2,
                opacity=strength,
                clip=True,
            )
            .encode(y),
            steps.transform_calculate(end="+datum.start + datum.width", tip=_TIP)
            .mark_rect(opacity=0, aria=False, clip=True)
            .encode(x2="end", tooltip="tip:N"),
            banded.mark_rect(opacity=0.55, clip=True).encode(
                color=colour, tooltip="tip:N", **ribbon
            ),
            banded.transform_filter("(datum.end - datum.start) * width > 14 * (span[1] - span[0])")
            .transform_calculate(left="max(datum.start, span[0])")
            .mark_text(align="left", dx=3, color="var(--ink)", fontWeight=600, clip=True)
            .encode(self._x("left"), y=alt.value(_RIBBON / 2 + 1), text="name:N"),
            odd.mark_rect(color="var(--alert)", clip=True).encode(
                x, x2="end", y=alt.value(height - 4), y2=alt.value(height)
            ),
            odd.transform_calculate(
                middle="(max(datum.start, span[0]) + min(datum.end, span[1])) / 2"
            )
            .mark_point(
                shape="triangle-up", size=130, fill="var(--alert)", stroke="var(--paper)", opacity=1
            )
            .encode(self._x("middle"), y=alt.value(height - 8), tooltip="tip:N"),
            numbered.mark_rule(color="var(--ink)", strokeDash=[2, 3], opacity=0.6).encode(
                y=top, y2=alt.value(height)
            ),
            numbered.mark_circle(size=380, color="var(--ink)", opacity=1).encode(y=top),
            numbered.mark_text(color="var(--paper)", fontWeight=600, fontSize=12, dy=1).encode(
                y=top, text="number:N"
            ),
        ]
        data = {
            "depths": [self._volumes(steps) for steps in self._depths],
            "bands": bands,
            "marks": numbers,
            "incidents": [
                {"start": place(start), "end": place(end), "tip": tip}
                for start, end, tip in self._course.incidents[:_MOST_STRETCHES]
            ],
        }
        return self._spec(layers, height, data)

    def scores(self, windows: dict[int, list[Any]]) -> Spec:
        """The highest score in each step. `windows` has a score and an alert for those scored."""
        steps: dict[int, dict[str, Any]] = {}
        for window, (score, alert) in sorted(windows.items(), key=lambda item: item[1][::-1]):
            at = window // self.step
            start, end = self._whole.places[at : at + 2]
            steps[at] = {"start": start, "end": end, "score": round(score, 2), "alert": alert}
        rows = [steps[at] | {"floor": 0} for at in sorted(steps)]
        alerts = [row | {"start": (row["start"] + row["end"]) / 2} for row in rows if row["alert"]]
        top = max(10.0, *(row["score"] for row in rows))
        axis = alt.Axis(title=None, values=[0, *(10**power for power in range(1, 7))], format=",d")
        y = alt.Y("score:Q", scale=alt.Scale(type="symlog", domain=[0, 1.6 * top]), axis=axis)
        layers = (
            layer("steps")
            .mark_rect(color="var(--volume)", opacity=0.5)
            .encode(self._x(), y, x2="end", y2="floor"),
            layer("alerts")
            .mark_point(shape="triangle-up", size=80, filled=True, color="var(--alert)", opacity=1)
            .encode(self._x(), y),
        )
        return self._spec(layers, 100, {"steps": rows, "alerts": alerts})

    def shares(self, values: Values, finer: Sequence[Values] = ()) -> Spec:
        """A strip for each value: its share of the events. `finer` goes with the finer courses."""
        by_depth = [values] * (len(self._depths) - len(self._finer)) + list(finer)
        rows, names = [], []
        for depth, (steps, counts) in enumerate(zip(self._depths, by_depth, strict=True)):
            rows.append(self._depth(steps))
            # Near-empty steps have wild shares, and must not set the scale.
            solid = steps.events >= 0.2 * np.median(steps.events[steps.events > 0])
            for floor, ((attribute, value), events) in enumerate(reversed(list(counts.items()))):
                shares = steps.summed(events) / np.maximum(steps.events, 1)
                peak = float(shares[solid].max() or shares.max() or 1)
                rows[-1][f"_{floor}"] = _closed(np.round(99 * np.minimum(shares / peak, 1)))
                name = printable(f"{clipped(attribute, 24)} = {clipped(value, 32) or '(empty)'}")
                words = {"name": name, "peak": f"up to {figure(100 * peak, 2)}%"}
                names.append({"depth": depth, "floor": floor, "top": floor + 0.8} | words)
        columns = [f"_{floor}" for floor in range(len(values))]
        scale = alt.Scale(domain=[0, len(values)], nice=False)
        # An axis with no labels keeps the gutter.
        y = alt.Y("top:Q", scale=scale, axis=alt.Axis(title=None, labels=False, grid=False))
        captions = layer("names").transform_filter("datum.depth == depth")
        layers = (
            self._wash(),
            captions.mark_rule(color="var(--grid)").encode(y="floor:Q"),
            self._in_view("start", *columns)
            .transform_fold([*columns])
            .transform_calculate(
                floor="+slice(datum.key, 1)", top="datum.floor + datum.value / 160"
            )
            .mark_area(interpolate="step-after", color="var(--accent)", opacity=0.8, clip=True)
            .encode(self._x(), y, y2="floor", detail="key:N"),
            captions.mark_text(
                align="left", color="var(--ink)", fontSize=12, limit=alt.ExprRef("width - 90")
            ).encode(y, x=alt.value(4), text="name:N"),
            captions.mark_text(align="right", dx=-4, color="var(--muted)", fontSize=11).encode(
                y, x=alt.value("width"), text="peak:N"
            ),
        )
        data = {"depths": rows, "names": names, "bands": self._bands()}
        return self._spec(layers, _STRIP * len(values), data)

    def _spec(self, layers: Sequence[alt.Chart], height: int, data: dict[str, Any]) -> Spec:
        whole = self.span[1] - self.span[0]
        limits = [min(0.75 * whole, _IN_VIEW * steps.width) for steps in self._depths[1:]]
        depth = " + ".join(["0", *(f"(span[1] - span[0] <= {limit!r})" for limit in limits)])
        signals = [{"name": "span", "value": self.span}, {"name": "depth", "expr": depth}]
        return layered(layers, height, data) | {"params": signals}

    def _in_view(self, *columns: str) -> alt.Chart:
        """A row for each step in view. A depth is stored as one row of arrays, which is small."""
        return (
            layer("depths")
            .transform_filter("datum.depth == depth")
            .transform_flatten([*columns])
            .transform_filter(
                "inrange(datum.start, [span[0] - datum.width, span[1] + datum.width])"
            )
        )

    def _depth(self, steps: Steps) -> dict[str, Any]:
        return {"depth": self._depths.index(steps), "width": steps.width, "start": steps.places}

    def _volumes(self, steps: Steps) -> dict[str, Any]:
        periods, per = steps.periods(), steps.course.per
        return self._depth(steps) | {
            "events": _closed(steps.events),
            "expected": _closed(np.round(steps.expected(self._course), 1)),
            "when": [*periods, periods[-1]],
            "per": per(steps.size) if per else "",
        }

    def _wash(self) -> alt.Chart:
        opacity = 0.11 if len(self._bands()) <= _MOST_WASHED else 0
        wash: alt.Chart = (
            layer("bands")
            .transform_filter(_OVERLAPS)
            .mark_rect(opacity=opacity, clip=True)
            .encode(self._x(), x2="end", color=alt.Color("colour:N", scale=None))
        )
        return wash

    def _bands(self) -> list[dict[str, Any]]:
        """The regimes, to the nearest step: of the course's deepest view, unless they are many."""
        is_few = len(self._course.segments) <= _MOST_STRETCHES
        steps = self._depths[-1 - len(self._finer)] if is_few else self._whole
        by_window = np.zeros(len(self._course.events), np.int64)
        for span, regime in self._course.segments:
            by_window[slice(*span)] = regime
        regimes = by_window[[(first + end) // 2 for first, end in pairwise(steps.cuts)]]
        bands, end = [], 0
        for regime, run in groupby(regimes.tolist() if regimes.any() else []):
            first, end, name = end, end + len(list(run)), self._course.regime_name(regime)
            stretch = self._stretch(steps.cuts[first], steps.cuts[end], f"Regime {name}")
            bands.append(stretch | {"colour": regime_colour(regime), "name": name})
        return bands

    def _stretch(self, first: int, end: int, name: str) -> dict[str, Any]:
        edges, tip = self._course.edges, f"{name}: {self._course.period(first, end)}"
        return {"start": place(edges[first]), "end": place(edges[end]), "tip": tip}

    def _x(self, field: str = "start") -> alt.X:
        ticks = alt.ExprRef("max(5, width / 100)")
        axis = alt.Axis(grid=False, title=None, tickCount=ticks, labelSeparation=8)
        scale = alt.Scale(domain=alt.ExprRef("span"), nice=False)
        if not isinstance(self._course.edges[0], datetime):
            scale["zero"] = False
            return alt.X(f"{field}:Q", scale=scale, axis=axis)
        axis["format"], scale["type"] = _DATE_LABELS, "utc"
        return alt.X(f"{field}:T", scale=scale, axis=axis)

    def _y(self, height: int, room: int) -> alt.Y:
        """It fits what is in view, below so many pixels."""
        # Label by label: one format for the axis would write 500 as 0.5k.
        axis = alt.Axis(
            title=None,
            labelExpr="format(datum.value, '~s')",
            labelPadding=6,
            tickCount=4 if height - room > _FLAT else 1,
            tickMinStep=1,
        )
        scale = alt.Scale(range=[height, room], nice=False, zero=True)
        if self.is_logarithmic:
            powers = range(1, int(math.log10(self._whole.events.max())) + 1)
            axis["values"], axis["tickCount"] = [0, *(10**at for at in powers)], len(powers) + 1
            scale["type"] = "symlog"
        return alt.Y("events:Q", scale=scale, axis=axis)

    def _marks(self, moments: Mapping[int, Moment], highest: int) -> list[dict[str, Any]]:
        """The numbers, each lowered clear of those that it would cover."""
        close = (self.span[1] - self.span[0]) / 16
        marks: list[dict[str, Any]] = []
        for number, moment in moments.items():
            at = place(moment)
            taken = {mark["top"] for mark in marks if abs(mark["start"] - at) < close}
            top = next(top for top in count(highest, _NUMBER) if top not in taken)
            marks.append({"start": at, "number": number, "top": top})
        return marks


def _closed(heights: NDArray[np.float64]) -> list[float | None]:
    """As JSON, and with the last once more, for the end of its step."""
    return [
        None if math.isnan(height) else int(height) if height.is_integer() else height
        for height in np.append(heights, heights[-1]).tolist()
    ]
