"""The stream cut into windows, and what any stretch of them held."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.cubescope import Scan
from eventscope.cubescope.contents import Contents
from eventscope.cubescope.grid import Moment
from eventscope.detect.incident import Values
from eventscope.events import Category, Clock, Stream
from eventscope.events.bins import as_category
from eventscope.events.clock import DAY
from eventscope.events.views import Quantity

_CANDIDATES = 12  # values that rose, and that fell, from which the telling ones are picked
_NEIGHBOURS = 12  # windows on each side of an incident, whose mix it is set against


class Span(NamedTuple):
    """The windows from `first` up to, and without, `end`."""

    first: int
    end: int

    @property
    def windows(self) -> int:
        return self.end - self.first

    def overlaps(self, other: "Span") -> bool:
        return self.first < other.end and other.first < self.end

    def within(self, timeline: "Timeline") -> "Span":
        return Span(max(self.first, 0), min(self.end, len(timeline)))


class Segment(NamedTuple):
    span: Span
    regime: int


class Difference(NamedTuple):
    """A value's events and share in one stretch, against its share in another."""

    attribute: str
    value: str
    events: int
    share: float
    baseline: float
    bits: float

    @property
    def rose(self) -> bool:
        return self.share > self.baseline


class Contrast(NamedTuple):
    differences: list[Difference]  # the clear ones, strongest first
    moved: float  # the share of events that changed value, in the attribute where most did


@dataclass(frozen=True)
class Timeline:
    stream: Stream
    edges: list[Moment]  # one more than there are windows
    window: float  # its length, in the clock's units
    partial: NDArray[np.bool_]
    segments: list[Segment]  # Their regimes count from 0 in order of appearance, with no gap.
    expected: NDArray[np.float64] | None = None  # each window's events; NaN in the warm-up
    scanned_as: tuple[int, ...] = ()  # each regime's number in the scan, where merging leaves gaps
    key: Category | None = None  # the column of `--per`, which slices name but the mix leaves out

    @classmethod
    def of_scan(cls, scan: Scan, stream: Stream) -> Self:
        windows, segments = scan.windows, scan.segments
        ends = segments["windows"].cum_sum()
        spans = map(Span, ends - segments["windows"], ends)
        numbers = tuple(segments["regime"].unique(maintain_order=True))
        return cls(
            stream,
            edges=[*windows["start"], windows["end"][-1]],
            window=scan.settings.window,
            partial=windows["partial"].to_numpy(),
            segments=list(map(Segment, spans, map(numbers.index, segments["regime"]))),
            expected=windows["expected"].cast(pl.Float64).fill_null(np.nan).to_numpy(),
            scanned_as=numbers,
        )

    def __len__(self) -> int:
        return len(self.partial)

    @property
    def clock(self) -> Clock:
        return self.stream.clock

    @cached_property
    def events(self) -> NDArray[np.float64]:
        """In each window."""
        return self.events_of(())

    @cached_property
    def counts_rows(self) -> bool:
        """Whether the clock only numbers the events, so that their volume cannot vary."""
        gaps = np.diff(self.stream.ticks)
        is_even = self.stream.weights is None and bool((gaps == self.clock.ticks(1)).all())
        return is_even and not self.clock.seconds_per_unit

    def ends(self, span: Span) -> tuple[Moment, Moment]:
        return self.edges[span.first], self.edges[span.end]

    def span_of(self, start: int, end: int) -> Span:
        """The windows that the ticks from `start` up to `end` overlap."""
        first = int(self._inner.searchsorted(start, "right"))
        return Span(first, max(int(self._inner.searchsorted(end)), first) + 1)

    def events_with(self, attribute: str, value: str) -> NDArray[np.float64]:
        return self.events_of(((attribute, value),))

    def events_of(self, values: Values) -> NDArray[np.float64]:
        """A slice's events in each window."""
        return self._between(self._rows_of(values), self._bounds)

    def histogram(self, values: Values, ticks: NDArray[np.int64]) -> NDArray[np.float64]:
        """A slice's events between each tick and the next."""
        return self._between(self._rows_of(values), self.stream.ticks.searchsorted(ticks))

    def novelties(self, values: Values, ticks: NDArray[np.int64], name: str) -> NDArray[np.float64]:
        """The values of an attribute that a slice first met between each tick and the next."""
        rows = self._rows_of(values)
        firsts = rows[np.unique(self._named[name].codes[rows], return_index=True)[1]]
        return np.diff(np.sort(self.stream.ticks[firsts]).searchsorted(ticks)).astype(np.float64)

    def levels(self, values: Values, ticks: NDArray[np.int64], name: str) -> NDArray[np.float64]:
        """A slice's median size of a quantity between each tick and the next, or 0."""
        (quantity,) = (one for one in self.stream.attributes if one.name == name)
        assert isinstance(quantity, Quantity)
        rows = self._rows_of(values)
        sizes, cuts = np.abs(quantity.amounts[rows]), self.stream.ticks[rows].searchsorted(ticks)
        parts = (part[np.isfinite(part)] for part in np.split(sizes, cuts)[1:-1])
        return np.array([np.median(part) if len(part) else 0.0 for part in parts])

    def can_count(self, values: Values) -> bool:
        """Whether the stream knows a slice's values by those names."""
        return all(
            name in self._columns and self._columns[name].values.index_of(value) is not None
            for name, value in values
        )

    def share(self, attribute: str, value: str, spans: Iterable[Span]) -> float:
        """Of the events in some stretches."""
        windows = np.concatenate([np.arange(*span) for span in spans])
        own = self.events_with(attribute, value)[windows].sum()
        return float(own / max(self.events[windows].sum(), 1))

    def days_away(self, span: Span) -> list[Span]:
        """The same hours of the day before and of the day after, for a span within a day."""
        day = round(DAY / (self.window * (self.clock.seconds_per_unit or math.inf)))
        others = (Span(span.first + step, span.end + step) for step in (-day, day))
        return [one for one in others if span.windows < day and one == one.within(self)]

    def contrast(self, spans: Iterable[Span], baseline: Iterable[Span]) -> Contrast:
        """With no baseline, the differences are the commonest values."""
        own, other = (
            [(self._bounds[first], self._bounds[end]) for first, end in side]
            for side in (spans, baseline)
        )
        return self._contrast(own, other)

    def contrast_during(self, start: int, end: int) -> Contrast:
        """The events between two ticks, against those of the windows around."""
        span = self.span_of(start, end)
        near = Span(span.first - _NEIGHBOURS, span.end + _NEIGHBOURS).within(self)
        first, last = self.stream.ticks.searchsorted([start, end])
        around = [(self._bounds[near.first], first), (last, self._bounds[near.end])]
        return self._contrast([(first, last)], around)

    def _contrast(self, rows: list[tuple[int, int]], baseline: list[tuple[int, int]]) -> Contrast:
        own, other = self._contents.count(rows), self._contents.count(baseline)
        if not own or not own[0].any():
            return Contrast([], 0.0)
        found = map(Difference._make, self._contents.contrast(own, other, _CANDIDATES))
        sizes = own[0].sum(), other[0].sum() or math.inf
        clear = [difference for difference in found if _is_clear(difference, *sizes)]
        return Contrast(clear, max(map(_moved, own, other)))

    @cached_property
    def _named(self) -> dict[str, Category]:
        return {attribute.name: as_category(attribute) for attribute in self.stream.attributes}

    @cached_property
    def _columns(self) -> dict[str, Category]:
        return self._named | ({self.key.name: self.key} if self.key else {})

    @cached_property
    def _contents(self) -> Contents:
        return Contents(replace(self.stream, attributes=[*self._named.values()]), [*self._named])

    @cached_property
    def _inner(self) -> NDArray[np.int64]:
        """The first tick of each window but the first."""
        return np.array([_first_tick(edge, self.clock) for edge in self.edges[1:-1]], np.int64)

    @cached_property
    def _bounds(self) -> NDArray[np.intp]:
        """Window `w` owns the stream's rows `_bounds[w]:_bounds[w + 1]`."""
        return np.array([0, *self.stream.ticks.searchsorted(self._inner), len(self.stream.ticks)])

    def _rows_of(self, values: Values) -> NDArray[np.intp]:
        held = np.ones(len(self.stream.ticks), np.bool_)
        for attribute, value in values:
            category = self._columns[attribute]
            held &= category.codes == (category.values.index_of(value) or 0)
        return np.flatnonzero(held)

    def _between(self, rows: NDArray[np.intp], bounds: NDArray[np.intp]) -> NDArray[np.float64]:
        """The events that some rows, in order, put between each bound and the next."""
        before = rows.searchsorted(bounds)
        if self.stream.weights is not None:
            before = np.append(0, self.stream.weights[rows].cumsum())[before]
        return np.diff(before).astype(np.float64)


def runs(marked: NDArray[np.bool_]) -> list[Span]:
    """The stretches of consecutive marked windows."""
    turns = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(map(Span, turns[::2], turns[1::2]))


def telling(differences: list[Difference], most: int = 3) -> list[Difference]:
    """The few for a sentence: one for each attribute, and a rise before the fall that it causes."""
    best: dict[str, Difference] = {}
    for difference in sorted(differences, key=lambda one: -one.bits * (3 if one.rose else 1)):
        if not any(_restates(difference, other) for other in best.values()):
            best.setdefault(difference.attribute, difference)
    ranked = sorted(best.values(), key=lambda one: -one.bits)
    return [one for one in ranked[:most] if one.bits >= 0.08 * ranked[0].bits]


def _restates(one: Difference, other: Difference) -> bool:
    """Whether two values come and go as one, so that the second is no news."""
    scale = max(one.share, one.baseline)
    gaps = abs(one.share - other.share), abs(one.baseline - other.baseline)
    return max(gaps) <= scale * (0.02 if one.value == other.value else 0.001)


def leading(differences: list[Difference], most: int = 5) -> list[Difference]:
    """The values that a sentence would name, and then the next strongest."""
    return list(dict.fromkeys([*telling(differences), *differences]))[:most]


def _is_clear(difference: Difference, size: float, other_size: float) -> bool:
    """Whether the shares differ by enough to matter, and by far more than chance allows."""
    low, high = sorted((difference.share, difference.baseline))
    pooled = (low + high) / 2
    error = math.sqrt(pooled * (1 - pooled) * (1 / size + 1 / other_size))
    return high - low > max(4 * error, 0.002, min(0.25 * high, 0.1))


def _moved(counts: NDArray[np.float64], others: NDArray[np.float64]) -> float:
    """The total variation distance, less what chance gives: most of it, among many rare values."""
    size, other_size = counts.sum(), max(others.sum(), 1)
    errors = np.sqrt((counts + others) / (size * other_size))
    gaps = np.abs(counts / size - others / other_size)
    return float(gaps[gaps > 3 * errors].sum()) / 2


def _first_tick(moment: Moment, clock: Clock) -> int:
    if isinstance(moment, datetime):
        return math.ceil(Fraction(round(moment.timestamp() * 1e6), 10**6) * clock.ticks_per_unit)
    return math.ceil(Fraction(str(moment)) * clock.ticks_per_unit)
