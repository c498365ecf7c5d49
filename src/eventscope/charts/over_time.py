"""Charts over time: volume on the regimes' bands, scores, and the shares of values."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count, groupby, pairwise
from typing import Any, NamedTuple

import altair as alt
import numpy as np
from numpy.typing import NDArray

from eventscope.charts.colours import regime_colour
from eventscope.charts.specs import Spec, layer, layered
from eventscope.text import clipped, counted, figure, printable

Moment = datetime | float

_MOST_STEPS = 520
_SKEWED = 15  # With a peak this many times the median, a linear axis would show only the peak.
_STRIP = 52  # pixels for each value's strip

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


class Course(NamedTuple):
    """A stream in windows, and the words for it."""

    edges: Sequence[Moment]  # one more than there are windows
    events: NDArray[np.float64]  # by window
    segments: Sequence[tuple[tuple[int, int], int]]  # a range of windows, and its regime
    period: Callable[[int, int], str]  # of a range of windows
    regime_name: Callable[[int], str]


class TimeCharts:
    """Charts over one time axis, in steps of as many windows as keep the page small."""

    def __init__(self, course: Course) -> None:
        self._course, windows = course, len(course.events)
        self.step = math.ceil(windows / _MOST_STEPS)
        self._cuts = [*range(0, windows, self.step), windows]
        self._events = self._summed(course.events)
        self._places = [_place(course.edges[cut]) for cut in self._cuts]

    @property
    def is_logarithmic(self) -> bool:
        return bool(self._events.max() > _SKEWED * np.median(self._events[self._events > 0]))

    def volume(self, marks: Mapping[int, Moment]) -> Spec:
        """Events over time, on bands for the regimes, under some numbered moments."""
        regimes = self._regimes()
        steps = [
            {
                "start": self._places[at],
                "end": self._places[at + 1],
                "events": events,
                "tip": f"{self._course.period(*ends)}: "
                f"{counted(round(events), 'event')}"
                + (f", regime {self._course.regime_name(regimes[at])}" if regimes.any() else ""),
            }
            for at, (events, ends) in enumerate(
                zip(self._events, pairwise(self._cuts), strict=True)
            )
        ]
        outline = [*steps, {"start": self._places[-1], "events": self._events[-1]}]
        x, top = self._x(), alt.value(alt.ExprRef("datum.top"))
        # A row number as the clock gives a solid block, which must not hide the bands.
        flat = np.median(self._events) == self._events.max()
        bands, numbers = layer("bands").encode(x), layer("marks").encode(x)
        colour = alt.Color("colour:N", scale=None)
        layers = (
            bands.mark_rect(opacity=0.17).encode(x2="end", color=colour),
            bands.mark_rect().encode(x2="end", y=alt.value(0), y2=alt.value(4), color=colour),
            layer("outline")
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
            layer("steps").mark_rect(opacity=0, aria=False).encode(x, x2="end", tooltip="tip:N"),
        )
        data = {
            "steps": steps,
            "outline": outline,
            "bands": self._bands(regimes),
            "marks": self._marks(marks),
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
            layer("steps")
            .mark_rect(color="var(--volume)", opacity=0.6)
            .encode(self._x(), y, x2="end", y2="floor"),
            layer("alerts")
            .mark_circle(size=45, color="var(--regime-4)", opacity=1)
            .encode(self._x(), y),
        )
        return layered(layers, 120, {"steps": rows, "alerts": alerts})

    def shares(self, values: Mapping[tuple[str, str], NDArray[np.float64]]) -> Spec:
        """A strip for each attribute and value: its share of the events, from its own by window."""
        points, names = [], []
        for row, ((attribute, value), events) in enumerate(values.items()):
            shares = self._summed(events)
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
        captions = layer("names").encode(y)
        layers = (
            layer("bands")
            .mark_rect(opacity=0.1)
            .encode(self._x(), x2="end", color=alt.Color("colour:N", scale=None)),
            layer("names").mark_rule(color="var(--grid)").encode(y="floor:Q"),
            layer("points")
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
        by_window = np.zeros(len(self._course.events), np.int64)
        for span, regime in self._course.segments:
            by_window[slice(*span)] = regime
        return by_window[[(first + end) // 2 for first, end in pairwise(self._cuts)]]

    def _bands(self, regimes: NDArray[np.int64]) -> list[dict[str, Any]]:
        if not regimes.any():
            return []
        bands, end = [], 0
        for regime, steps in groupby(regimes.tolist()):
            first, end = end, end + len(list(steps))
            is_wide = end - first > len(regimes) / 30
            bands.append(
                {
                    "start": self._places[first],
                    "end": self._places[end],
                    "colour": regime_colour(regime),
                    "name": self._course.regime_name(regime) if is_wide else "",
                }
            )
        return bands

    def _x(self) -> alt.X:
        ticks = alt.ExprRef("max(3, width / 100)")
        axis = alt.Axis(grid=False, title=None, tickCount=ticks, labelSeparation=8)
        if not isinstance(self._course.edges[0], datetime):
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

    def _marks(self, moments: Mapping[int, Moment]) -> list[dict[str, Any]]:
        """The numbers, each lifted clear of those that it would cover."""
        close = (self._places[-1] - self._places[0]) / 16
        marks: list[dict[str, Any]] = []
        for number, moment in moments.items():
            place = _place(moment)
            taken = {mark["top"] for mark in marks if abs(mark["start"] - place) < close}
            top = next(top for top in count(-14, -22) if top not in taken)
            marks.append({"start": place, "number": number, "top": top})
        return marks


def _place(moment: Moment) -> float:
    """A date's wall-clock time, passed off as UTC, which no browser's own zone can shift."""
    if isinstance(moment, datetime):
        return round(moment.replace(tzinfo=UTC).timestamp() * 1000, 3)
    return moment
