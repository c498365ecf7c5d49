"""A file as series of counts: for each slice, and for each thing that is measured of it.

A series has bins of its own width, so that the work follows the events and not the slices.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.detect.families import Measure
from eventscope.detect.levels import MOST_REPEATS, Scores
from eventscope.detect.offline.axis import Axis
from eventscope.detect.offline.slices import Family, families, parts
from eventscope.detect.unsigned import unsigned
from eventscope.events.bins import as_category
from eventscope.events.flow import Flow
from eventscope.events.views import Quantity, Stream

FEWEST_EVENTS = 6  # of a slice: with fewer, nothing in it can be told from chance
_FEWEST_BINS = 16
_CELLS = 2**21  # in all the series of events, unless that would make their bins too full
_FULLEST, _EMPTIEST = 16.0, 1 / 16  # mean events in a bin, before widths are rounded
_TIED = 0.2  # the share of rows at the time of the row before, from which arrivals are counted
_ABSENCE = 8  # A value is fresh after this part of the period.
_SAMPLE = 20_000  # rows

_PLACE = np.dtype([("first", "i8"), ("shift", "f4"), ("inverse", "f4")])


@dataclass
class Panel:
    """The series of one measure, for one family's slices."""

    family: Family
    measure: Measure
    about: int | None  # the attribute whose fresh values or level it has
    numbers: NDArray[np.int64]  # of the slices that have a series, the largest first
    sizes: NDArray[np.float64]
    ratios: NDArray[np.int64]  # of their bins' widths to the finest
    places: NDArray[Any]  # by number: where its series is in `cells`
    cells: NDArray[Any]  # The first takes the events of slices with no series.
    amounts: NDArray[Any] | None = None  # for a level: the events that have an amount

    @classmethod
    def blank(
        cls,
        family: Family,
        measure: Measure,
        about: int | None,
        sizes: NDArray[np.float64],
        axis: Axis,
        fullness: float,
        dtype: type,
    ) -> "Panel":
        """`sizes` has what each slice may count in all. A bin holds `fullness` on average."""
        numbers = np.flatnonzero(sizes[1:] >= FEWEST_EVENTS) + 1
        numbers = numbers[np.lexsort([*family.codes(numbers), -sizes[numbers]])]
        wanted = len(axis) / np.maximum(sizes[numbers] / fullness, _FEWEST_BINS)
        rungs = np.minimum(np.searchsorted(axis.ratios, wanted), len(axis.ratios) - 1)
        rungs *= bool(family.attributes) or measure == "fresh"
        ratios = np.array(axis.ratios)[rungs]
        shifts = np.array([axis.shift(ratio) for ratio in axis.ratios])[rungs]
        bins = -(-(len(axis) + shifts) // ratios)
        places = np.zeros(len(sizes), _PLACE)
        places["first"][numbers] = 1 + bins.cumsum() - bins
        places["shift"][numbers], places["inverse"][numbers] = shifts + 0.5, 1 / ratios
        cells = np.zeros(1 + bins.sum(), dtype)
        amounts = cells.copy() if measure == "level" else None
        return cls(family, measure, about, numbers, sizes[numbers], ratios, places, cells, amounts)

    def add(
        self,
        numbers: NDArray[np.int64],
        bins: NDArray[np.int32],
        weights: NDArray[np.int64] | None = None,
        cells: NDArray[Any] | None = None,
    ) -> None:
        weights = np.zeros(0, np.int64) if weights is None else weights
        _add(numbers, bins, weights, self.places, self.cells if cells is None else cells)

    def lines(self, first: int, end: int, bins: int, cells: NDArray[Any]) -> NDArray[np.float64]:
        """Some series that follow each other in `numbers`, and have so many bins."""
        start = self.places["first"][self.numbers[first]]
        return cells[start : start + (end - first) * bins].astype(np.float64).reshape(-1, bins)


class Census:
    """Two passes over a file: one for the size of each slice, and one for its series."""

    def __init__(
        self, flow: Flow, names: Sequence[str], holidays: str | None, until: int | None = None
    ) -> None:
        self.flow, self.names = flow, names
        outline = flow.outline
        by_name = {attribute.name: attribute for attribute in outline.attributes}
        self.values = [as_category(by_name[name]).values for name in names]
        self.families = families([len(values) for values in self.values])
        ties, rows, samples, before, stride = 0, 0, [], None, len(flow) // _SAMPLE + 1
        for part, codes in parts(flow, names):
            for family in self.families:
                family.count(part, codes)
            ties += np.count_nonzero(part.ticks[1:] == part.ticks[:-1]) + (part.ticks[0] == before)
            taken = slice(-rows % stride, None, stride)
            times = 1 if part.weights is None else np.minimum(part.weights[taken], MOST_REPEATS)
            samples.append([one.amounts[taken].repeat(times) for one in self._quantities(part)])
            rows, before = rows + len(part.ticks), part.ticks[-1]
        opening = flow[:_SAMPLE].load()
        gaps = np.diff(np.unique(opening.ticks[: 0 if opening.weights is None else None]))
        self.scores = {  # by attribute
            names.index(quantity.name): Scores.of(np.concatenate(sample))
            for quantity, *sample in zip(self._quantities(outline), *samples, strict=True)
        }
        # Counts come at a pace of their own, and no bin may fall between two of them.
        step = max(outline.clock.resolution, pace := _pace(gaps.astype(np.int64)))
        first = outline.ticks[0] if outline.start is None else outline.start
        last = max(outline.ticks[-1], outline.ticks[-1] if until is None else until)
        end = max(last + step, last if outline.end is None else outline.end)
        self.events, self.instants = (
            round(self.families[0].totals["events"][1]),
            len(flow) - int(ties),
        )
        # Repeated rows count alike whether or not they were merged, up to a bound on the work.
        rows = rows if pace else min(max(self.events, rows), 4 * rows)
        fullness = min(max(rows * len(self.families) / _CELLS, _EMPTIEST), _FULLEST)
        bins = max(rows / fullness, 1024)
        self.axis = Axis(outline.clock, (int(first), int(end)), step, bins, holidays)
        self.rows_before = np.zeros(len(self.axis) + 1, np.int64)  # each of the finest bins
        fullness *= max(self.events, 1) / rows
        self.panels = list(self._blank_panels(fullness, rows - self.instants > _TIED * rows))
        self._fill()

    def _quantities(self, part: Stream) -> list[Quantity]:
        return [a for a in part.attributes if isinstance(a, Quantity) and a.name in self.names]

    def _blank_panels(self, fullness: float, has_ties: bool) -> Iterator[Panel]:
        axis, events = self.axis, self.families[0].totals["events"][1]
        dtype = np.uint32 if events < 2**32 else np.float64
        quantities = list(self.scores)
        for family in self.families:
            sizes = family.totals["events"]
            yield Panel.blank(family, "events", None, sizes, axis, fullness, dtype)
            if has_ties:
                yield Panel.blank(family, "arrivals", None, sizes, axis, fullness, dtype)
            for about in quantities if len(family.attributes) < 2 else []:
                if not {*family.attributes} & {*quantities}:
                    wide = max(fullness, 1.0)
                    yield Panel.blank(family, "level", about, sizes, axis, wide, np.float64)
            codes = family.codes(np.flatnonzero(sizes[1:]) + 1)
            for side, about in enumerate(family.attributes):
                parent = self.families[1 + family.attributes[1 - side] if len(codes) > 1 else 0]
                owners = codes[1 - side] if len(codes) > 1 else np.zeros_like(codes[0])
                met = np.bincount(owners + 1, minlength=len(parent.totals)).astype(np.float64)
                if about not in quantities and met.max() >= FEWEST_EVENTS:
                    yield Panel.blank(
                        parent,
                        "fresh",
                        about,
                        met,
                        axis,
                        fullness * len(self.flow) / max(events, 1),
                        dtype,
                    )

    def _fill(self) -> None:
        span = self.axis.period[1] - self.axis.period[0]
        # The period is taken as a circle, so that its beginning is no fresher than the rest.
        lasts = {family: family.totals["last"] - span for family in self.families}
        panels = {(one.family.attributes, one.measure, one.about): one for one in self.panels}
        for part, codes in parts(self.flow, self.names):
            bins, numbers = self.axis.bins(part.ticks), {}
            self.rows_before[bins[0] + 1 : bins[-1] + 2] += np.bincount(bins - bins[0])
            gaps = np.empty(len(bins), np.int64)
            for family in self.families:
                fixed = family.attributes
                own = numbers[fixed] = family.numbers(codes, len(bins))
                panels[fixed, "events", None].add(own, bins, part.weights)
                _find_gaps(own, part.ticks, lasts[family], gaps)
                if arrivals := panels.get((fixed, "arrivals", None)):
                    arrivals.add(own, bins, np.minimum(gaps, 1))
                fresh = np.flatnonzero(gaps > span // _ABSENCE)
                # What comes as soon as its own pace allows was there before the period began.
                ticks, totals = part.ticks[fresh], family.totals[own[fresh]]
                pace = (totals["last"] - ticks) / np.maximum(totals["events"], 1)
                is_early = ticks - self.axis.period[0] < _ABSENCE * pace
                fresh = fresh[~is_early | (gaps[fresh] < _ABSENCE * pace)]
                for about in fixed:
                    parent = tuple(one for one in fixed if one != about)
                    if panel := panels.get((parent, "fresh", about)):
                        panel.add(numbers[parent][fresh], bins[fresh])
            for quantity in self._quantities(part):
                about = self.names.index(quantity.name)
                scored = self.scores[about].of_amounts(quantity.amounts)
                weights = (scored > 0) * (1 if part.weights is None else part.weights)
                for fixed, own in numbers.items():
                    if panel := panels.get((fixed, "level", about)):
                        panel.add(own, bins, scored * weights)
                        panel.add(own, bins, weights, panel.amounts)
        np.cumsum(self.rows_before, out=self.rows_before)


@kernel
def _add(
    numbers: NDArray[np.int64],
    bins: NDArray[np.int32],
    weights: NDArray[np.int64],
    places: NDArray[Any],
    cells: NDArray[Any],
) -> None:
    for row in range(len(numbers)):
        place = places[unsigned(numbers[row])]
        cell = place.first + int((np.float32(bins[row]) + place.shift) * place.inverse)
        cells[unsigned(cell)] += weights[row] if len(weights) else 1


@kernel
def _find_gaps(
    numbers: NDArray[np.int64],
    ticks: NDArray[np.int64],
    lasts: NDArray[np.int64],
    gaps: NDArray[np.int64],
) -> None:
    """The time since each row's slice last had one."""
    for row in range(len(numbers)):
        number = unsigned(numbers[row])
        gaps[row], lasts[number] = ticks[row] - lasts[number], ticks[row]


def _pace(gaps: NDArray[np.int64]) -> int:
    """The usual gap between counts, or 0 where few gaps are alike, as between merged events."""
    shortest = np.quantile(gaps, 0.1) if len(gaps) else 0
    is_regular = len(gaps) and np.isclose(gaps, shortest, rtol=0.1).mean() > 0.25
    return int(np.median(gaps)) if is_regular else 0
