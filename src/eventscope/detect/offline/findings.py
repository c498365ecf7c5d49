"""Fit and search every series of a file, and keep the peaks that chance does not explain."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect import levels
from eventscope.detect.offline.calibration import surprise
from eventscope.detect.offline.expectation import REACH, Cycles, Fit
from eventscope.detect.offline.lasting import lasting_changes
from eventscope.detect.offline.search import PEAK, PER_ROUND, ROUNDS, Results, Room, Setting, search
from eventscope.detect.offline.series import Census, Panel
from eventscope.detect.statistic import TINY
from eventscope.events.clock import DAY, WEEK

BRIEF, STEP, DRIFT, ENDED = range(4)

_BLOCKS = 32  # in a period, unless they would be longer than a week
_FULL_BLOCK = 4  # events that a block holds at least, on average
_SAMPLED, _PEERS = 8, 8  # series of each size, and of those on either side, that give peers' tails
_CELLS = 2**18  # that are searched at a time
_RUNGS = 4  # Neighbouring lengths find the same peaks, so the ladder counts as so many tries.
_TIMES = 256  # parts of the period, in each of which the peaks of a family count once
# The least ratio to the expectation that is worth an incident: a brief one, and a lasting one.
_LEAST = {False: (1.25, 1.5), True: (1 + 0.5 / levels.SPREAD, 1 + 0.5 / levels.SPREAD)}

# `first` and `end` are in ticks, and `series` is a place in its panel. `nats` are for the whole file.
FINDING = np.dtype(
    [*PEAK.descr, *((name, "i8") for name in ("panel", "shape", "width", "block")), ("usual", "f8")]
)


class Fitted(NamedTuple):
    """One series, by bin."""

    edges: NDArray[np.int64]
    counts: NDArray[np.float64]
    shape: NDArray[np.float64]
    expected: NDArray[np.float64]


class Examiner:
    def __init__(self, census: Census, chance: float, learned: int | None) -> None:
        """An ordinary file has that `chance` of a finding. Nothing is `learned` after that tick."""
        self.census, self._axis, self._learned = census, census.axis, learned
        self._channels = 4 * sum(len(panel.numbers) > 0 for panel in census.panels)
        self._bar = -math.log(chance)
        self._rungs = (len(self._axis) // 4).bit_length() + 1
        self._cycles = cache(lambda ratio: Cycles.of(self._axis.dates(ratio)))
        self._wholes: dict[str, NDArray[np.float64]] = {}  # as `Setting.whole`, in the finest bins
        self._peers: dict[int, NDArray[np.float64]] = {}  # by panel: for each of its groups

    def findings(self) -> NDArray[Any]:
        found = [np.zeros(0, FINDING)]
        for number, panel in enumerate(self.census.panels):
            if len(panel.numbers):
                found += self._examine(number, panel)
        return np.concatenate(found)

    def fitted(self, number: int, series: int, side: int | None = None) -> Fitted:
        """With a `side`, the counts are as expected during the peaks of the other one."""
        panel = self.census.panels[number]
        group = int(_groups(panel).searchsorted(series, "right")) - 1
        setting, fit, out = self._search(
            panel, series, series + 1, self._peers[number][group], ROUNDS
        )
        counts = panel.lines(series, series + 1, len(fit.shape), panel.cells)[0]
        expected = fit.shape * np.repeat(fit.levels, np.diff(setting.blocks))
        is_other = np.zeros(len(counts), np.bool_)
        for peak in out.peaks[out.peaks["nats"] > setting.bar][::-1]:
            is_other[peak["first"] : peak["end"]] = side not in (None, peak["side"])
        counts[is_other] = expected[is_other]
        return Fitted(self._axis.edges(panel.ratios[series]), counts, fit.shape, expected)

    def _examine(self, number: int, panel: Panel) -> Iterator[NDArray[Any]]:
        bounds, least = _groups(panel), _LEAST[panel.measure == "level"]
        self._peers[number] = peers = self._peer_scales(panel, bounds)
        is_whole, found = not panel.family.attributes, []
        for group, (start, stop) in enumerate(zip(bounds, bounds[1:], strict=False)):
            edges = self._axis.edges(panel.ratios[start])
            for first in range(start, stop, most := _CELLS // len(edges) + 1):
                setting, _, out = self._search(
                    panel, first, min(first + most, stop), peers[group], ROUNDS
                )
                blocks = edges[setting.blocks]
                lasting = lasting_changes(
                    out.blocks,
                    self._tide(panel, blocks),
                    least[1],
                    is_whole and panel.measure != "level",
                )
                for shape, peaks in enumerate((out.peaks, *lasting)):
                    own = np.zeros(len(peaks), FINDING)
                    own[list(PEAK.names or ())] = peaks
                    own["series"] += first
                    for edge in ("first", "end"):
                        own[edge] = (blocks if shape else edges)[peaks[edge]]
                    own["panel"], own["shape"] = number, shape
                    if setting.is_mortal and not shape:
                        own["shape"][
                            (peaks["end"] == len(edges) - 1)
                            & (peaks["side"] == 1)
                            & (peaks["observed"] == 0)
                        ] = ENDED
                    own["width"] = panel.ratios[start] * self._axis.width
                    own["block"] = np.diff(blocks).max()
                    found.append(own)
        if is_whole and panel.about is None:
            fitted = self.fitted(number, 0)
            sums = np.cumsum([fitted.counts, fitted.expected], axis=1)
            self._wholes[panel.measure] = np.pad(sums, [(0, 0), (1, 0)])
        if not number:
            self._levels = np.log((fitted.expected + TINY) / (fitted.shape + TINY))
        yield from self._significant(np.concatenate(found), panel, least[0])

    def _tide(self, panel: Panel, blocks: NDArray[np.int64]) -> NDArray[np.float64]:
        """The log level of all events in each block, which the panel's series are relative to."""
        if panel is self.census.panels[0] or panel.amounts is not None:
            return np.zeros(len(blocks) - 1)
        bins = self._axis.edges(1).searchsorted((blocks[:-1] + blocks[1:]) // 2, "right") - 1
        return self._levels[np.minimum(bins, len(self._levels) - 1)]

    def _significant(
        self, found: NDArray[Any], panel: Panel, least: float
    ) -> Iterator[NDArray[Any]]:
        first, end = self._axis.period
        if panel.measure == "fresh":  # Early on it is hard to say what is fresh, so steps wait.
            is_late = found["first"] - first > (end - first) / 4
            found = found[
                (found["side"] == 0)
                & ((found["shape"] == BRIEF) | is_late & bool(panel.family.attributes))
            ]
        channels = np.where(found["shape"] == BRIEF, found["side"], 1 + found["shape"])
        weights = np.sqrt(panel.sizes)
        for channel in np.unique(channels):
            own = found[channels == channel]
            shape, middles = own["shape"][0], (own["first"] + own["end"]) // 2
            times = (
                (middles - first) // ((end - first) // _TIMES + 1),
                (own["first"] - first) // (2 * own["block"].min()),
                own["series"],
                (own["first"] - first) // ((end - first) // _TIMES + 1),
            )[shape]
            tries = weights.sum() / weights[own["series"]] * (_RUNGS, _BLOCKS / 2, 1, 1)[shape]
            theory = own["nats"] - np.log(tries * self._channels)
            own["usual"] = np.minimum(
                theory, surprise(own["nats"], times, shape != BRIEF) - math.log(self._channels)
            )
            if not shape and len(weights) < 8:
                own["usual"] = theory
            own["nats"] = own["usual"] if shape else theory
            low, high = np.sort([own["observed"], own["expected"]], axis=0)
            yield own[(own["nats"] >= self._bar) & (high > least * low)]

    def _peer_scales(self, panel: Panel, bounds: NDArray[np.int64]) -> NDArray[np.float64]:
        """For each group: the median tails of a sample of the series that are nearest in size."""
        none = np.ones((2, self._rungs + 1))
        if len(panel.numbers) < 3:
            return np.array([none] * len(bounds))
        samples = [
            self._search(panel, first, min(first + _SAMPLED, end), none, 1)[2].scales
            for first, end in zip(bounds, bounds[1:], strict=False)
        ]
        scales, places = np.concatenate(samples), np.cumsum([0, *map(len, samples)])
        for rung in range(self._rungs - 2, -1, -1):  # Rungs that a series skips are as the next.
            scales[..., rung] = np.where(
                scales[..., rung], scales[..., rung], scales[..., rung + 1]
            )
        near = (
            scales[max(a - _PEERS, 0) : b + _PEERS]
            for a, b in zip(places, places[1:], strict=False)
        )
        return np.maximum([np.median(own, axis=0) for own in near], 1.0)

    def _search(
        self, panel: Panel, first: int, end: int, peers: NDArray[np.float64], rounds: int
    ) -> tuple[Setting, Fit, Results]:
        """Of series in one group. The fit is the last one's."""
        ratio = int(panel.ratios[first])
        bounds, edges = self._axis.bounds(ratio), self._axis.edges(ratio)
        bins, series = len(bounds) - 1, end - first
        whole = self._wholes.get(panel.measure) if panel.family.attributes else None
        if panel.amounts is not None:
            bases = levels.MEAN * panel.lines(first, end, bins, panel.amounts)
        else:
            bases = np.diff(
                edges if panel is self.census.panels[0] else self._wholes["events"][1, bounds]
            )[None]
            bases = bases / bases.mean()
        blocks = self._blocks(ratio, bins, 2 ** math.floor(math.log2(panel.sizes[first])))
        lengths = np.rint(2.0 ** np.arange(self._rungs + 1) / ratio - 0.2).astype(np.int64)
        longest = max(min(REACH * np.diff(blocks).max(), bins // 4), 1)
        lengths[(lengths > longest) | (lengths == np.append(0, lengths[:-1]))] = 0
        setting = Setting(
            self._cycles(ratio),
            blocks,
            lengths,
            np.zeros((2, bins + 1)) if whole is None else np.ascontiguousarray(whole[:, bounds]),
            bins
            if self._learned is None
            else max(int(edges[1:].searchsorted(self._learned, "right")), 1),
            self._bar
            + math.log(np.sqrt(panel.sizes / panel.sizes[first]).sum() * _RUNGS * self._channels),
            bool(panel.family.attributes),
        )
        fit = Fit.blank(bins, len(blocks) - 1)
        out = Results(
            np.empty(series * (rounds * PER_ROUND + 2), PEAK),
            np.zeros((series, 2, len(lengths))),
            np.empty((series, 3, len(blocks) - 1)),
        )
        counts = panel.lines(first, end, bins, panel.cells)
        size = search(
            counts, bases, peers, setting, fit, Room.blank(bins, len(lengths)), rounds, out
        )
        return setting, fit, out._replace(peaks=out.peaks[:size])

    def _blocks(self, ratio: int, bins: int, events: float) -> NDArray[np.int64]:
        """Their first bins. They are whole days if they can be, and so free of the daily cycle."""
        size = bins / _BLOCKS
        day = DAY / (ratio * self._axis.seconds) if self._axis.seconds else math.inf
        size = max(min(size, day * WEEK / DAY), bins * _FULL_BLOCK / events, 1)
        if size >= 0.75 * day and day >= 1:
            size = max(round(size / day), 1) * day
        return np.append(np.arange(0, max(bins - size / 2, 1), size).astype(np.int64), bins)


def _groups(panel: Panel) -> NDArray[np.int64]:
    """Where series of one width, and of like size, begin in a panel; and past the last."""
    turns = np.diff(panel.ratios) | np.diff(np.log2(panel.sizes).astype(np.int64))
    return np.concatenate([[0], np.flatnonzero(turns) + 1, [len(panel.ratios)]])
