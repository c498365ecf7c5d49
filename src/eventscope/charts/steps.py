"""A stream in windows, and in the steps that a chart draws at each depth of zoom."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Moment = datetime | float

MOST_STEPS = 9_000  # at the deepest zoom, which bounds a chart's size

_OVERVIEW = 520  # steps
_DEEPER = 5  # times as many steps, at each depth


class Course(NamedTuple):
    """A stream in windows, and the words for it."""

    edges: Sequence[Moment]  # one more than there are windows
    events: NDArray[np.float64]  # by window
    segments: Sequence[tuple[tuple[int, int], int]]  # a range of windows, and its regime
    period: Callable[[int, int], str]  # of a range of windows
    regime_name: Callable[[int], str]
    expected: NDArray[np.float64] | None = None  # by window; NaN where there is no telling
    incidents: Sequence[tuple[Moment, Moment, str]] = ()  # each with its ends and its words
    per: Callable[[int], str] | None = None  # such as "per day", for so many windows


class Steps:
    """A course in steps of `size` windows."""

    def __init__(self, course: Course, size: int) -> None:
        self.course, self.size = course, size
        self.cuts = [*range(0, len(course.events), size), len(course.events)]
        self.events = self.summed(course.events)
        self.places = [place(course.edges[cut]) for cut in self.cuts]
        self.width = float(np.diff(self.places).max())

    def summed(self, by_window: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.add.reduceat(by_window, self.cuts[:-1])

    def periods(self) -> list[str]:
        return [self.course.period(*ends) for ends in pairwise(self.cuts)]

    def expected(self, whole: Course) -> NDArray[np.float64]:
        """Steps shorter than the windows of `whole` get an even share of what those expect."""
        if whole.expected is None:
            return np.full(len(self.events), np.nan)
        if whole is self.course:
            return self.summed(whole.expected)
        edges = np.array([place(edge) for edge in whole.edges])
        windows = np.minimum(edges.searchsorted(self.places[:-1], "right"), len(edges) - 1) - 1
        return np.asarray(whole.expected[windows] / np.bincount(windows)[windows], np.float64)


def depths(course: Course) -> list[Steps]:
    """From an overview down to single windows, or as near to them as the page has room for."""
    windows = len(course.events)
    sizes = [math.ceil(windows / _OVERVIEW)]
    while sizes[-1] > 1 and windows / (size := math.ceil(sizes[-1] / _DEEPER)) <= MOST_STEPS:
        sizes.append(size)
    return [Steps(course, size) for size in sizes]


def place(moment: Moment) -> float:
    """A date's wall-clock time, passed off as UTC, which no browser's own zone can shift."""
    if not isinstance(moment, datetime):
        return moment
    milliseconds = round(moment.replace(tzinfo=UTC).timestamp() * 1000, 3)
    return int(milliseconds) if milliseconds.is_integer() else milliseconds
