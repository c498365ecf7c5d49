"""Fit and search every series of a file, and keep the peaks that chance does not explain."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.detect import levels
from eventscope.detect.offline.calibration import has_bursts, surprise
from eventscope.detect.offline.edges import running_sums, total
from eventscope.detect.offline.expectation import REACH, Cycles, Fit, Fitted
from eventscope.detect.offline.lasting import lasting_changes
from eventscope.detect.offline.search import PEAK, PER_ROUND, ROUNDS, Results, Room, Setting, search
from eventscope.detect.offline.series import Census, Panel
from eventscope.detect.offline.turnover import Life, lives
from eventscope.detect.statistic import FALL, LEAST_RATIO, RISE, TINY
from eventscope.events.clock import DAY, WEEK

BRIEF, STEP, DRIFT, ENDED = range(4)

_BLOCKS = 32  # in a period, unless they would be longer than a week
_FULL_BLOCK = 4  # events that a block holds at least, on average
_SAMPLED, _PEERS = 8, 8  # series of each size, and of those on either side, that give peers' tails
_CELLS = 2**18  # that are searched at a time
_RUNGS = 4  # Neighbouring lengths find the same peaks, so the ladder counts as so many tries.
_TIMES = 256  # parts of the period, in each of which the peaks of a family count once
_TRIES = {BRIEF: _RUNGS, STEP: _BLOCKS / 2, DRIFT: 1, ENDED: 1}  # in one series
_LEAST_STEP = 1.5  # the ratio that is worth an incident
_LEAST_SHIFT = 1 + levels.LEAST_SHIFT / levels.SPREAD
_FEWEST_AMOUNTS = 10
_FEW_PANELS = 8

# `first` and `end` are in ticks, and `series` is a place in its panel. `nats` are for the whole
# file, by the series' own tail, and `usual` also by the peaks of its family.
FINDING = np.dtype(
    [*PEAK.descr, ("panel", "i8"), ("shape", "i8"), ("block", "i8"), ("usual", "f8")]
)


class Examiner:
    def __init__(self, census: Census, chance: float, learned: int | None) -> None:
        """An ordinary file has that `chance` of a finding. Nothing is `learned` after that tick."""
        self.census, self._axis, self.learned = census, census.axis, learned
        self._panels = sum(len(panel.numbers) > 0 for panel in census.panels)
        self._bar = -math.log(chance)
        self._rungs = (len(self._axis) // 4).bit_length() + 1
        self._cycles = cache(lambda ratio: Cycles.of(self._axis.dates(ratio)))
        self._wholes: dict[str, NDArray[np.float64]] = {}  # as `Setting.whole`, in the finest bins
        self._base = np.zeros(len(self._axis))  # what slices are expected to follow, likewise
        self._levels = np.zeros(len(self._axis))  # the log level of all events, likewise
        self._turnover: dict[int, Life] = {}  # by attribute, where values are short-lived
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
        searched = self._search(panel, series, series + 1, self._peers[number][group], ROUNDS)
        return self._fitted(panel, series, searched, side)

    def _fitted(
        self, panel: Panel, series: int, searched: tuple[Setting, Fit, Results], side: int | None
    ) -> Fitted:
        setting, fit, out = searched
        counts = panel.lines(series, series + 1, len(fit.shape), panel.cells)[0]
        expected = fit.shape * np.repeat(fit.levels, np.diff(setting.blocks))
        is_other = np.zeros(len(counts), np.bool_)
        for peak in out.peaks[out.peaks["nats"] > setting.bar][::-1]:
            is_other[peak["first"] : peak["end"]] = side not in (None, peak["side"])
        counts[is_other] = expected[is_other]
        return Fitted(self._axis.edges(panel.ratios[series]), counts, fit.shape, expected)

    def amounts(self, finding: Any) -> float:
        """The events that a level was found in."""
        panel, series = self.census.panels[finding["panel"]], finding["series"]
        edges = self._axis.edges(panel.ratios[series])
        assert panel.amounts is not None
        amounts = panel.lines(series, series + 1, len(edges) - 1, panel.amounts)[0]
        return max(total(edges, amounts, (finding["first"], finding["end"])), 1)

    def _examine(self, number: int, panel: Panel) -> Iterator[NDArray[Any]]:
        bounds, found, spans = _groups(panel), list[NDArray[Any]](), []
        attributes = panel.family.attributes
        has_lives = len(attributes) == 1 and panel.measure == "events"
        self._peers[number] = peers = self._peer_scales(panel, bounds)
        for (start, stop), own in zip(pairwise(bounds), peers, strict=False):
            most = _CELLS * int(panel.ratios[start]) // len(self._axis) + 1
            for first in range(start, stop, most):
                searched = self._search(panel, first, min(first + most, stop), own, ROUNDS)
                found += self._as_findings(number, first, *searched[::2])
                if has_lives:
                    edges = self._axis.edges(panel.ratios[first])[searched[0].blocks]
                    spans.append(lives(searched[2].blocks[:, 0], edges))
        if not panel.family.attributes and panel.about is None:
            whole = self._fitted(panel, 0, searched, None)
            self._wholes[panel.measure] = running_sums(whole.counts, whole.expected)
            if not number:  # A level that bursts have made is no guide to any slice.
                self._base = whole.shape if has_bursts(whole) else whole.expected
                self._levels = np.log((self._base + TINY) / (whole.shape + TINY))
        if has_lives:
            life = Life.of(panel.sizes, np.concatenate(spans))
            if life.ticks < np.ptp(self._axis.period) / 2:
                self._turnover[attributes[0]] = life
        for kept in self._significant(np.concatenate(found), panel):
            for attribute in self._turnover.keys() & attributes if panel.amounts is None else ():
                kept["usual"][self._turnover[attribute].explains(kept)] = -math.inf
            yield kept

    def _as_findings(
        self, number: int, first: int, setting: Setting, out: Results
    ) -> Iterator[NDArray[Any]]:
        """The peaks and the lasting changes of the series from `first` on."""
        panel = self.census.panels[number]
        edges, is_level = self._axis.edges(panel.ratios[first]), panel.measure == "level"
        blocks, may_grow = edges[setting.blocks], not (setting.is_mortal or is_level)
        least = _LEAST_SHIFT if is_level else _LEAST_STEP
        lasting = lasting_changes(out.blocks, self._tide(panel, blocks), least, may_grow)
        for shape, peaks in enumerate((out.peaks, *lasting)):
            own = np.zeros(len(peaks), FINDING)
            own[list(PEAK.names or ())] = peaks
            own["series"] += first
            own["first"], own["end"] = (
                (blocks if shape else edges)[peaks[edge]] for edge in ("first", "end")
            )
            own["panel"], own["shape"], own["block"] = number, shape, np.diff(blocks).max()
            if setting.is_mortal and shape == BRIEF:
                is_last = (own["end"] == edges[-1]) & (own["side"] == FALL) & (own["observed"] == 0)
                own["shape"][is_last] = ENDED
            yield own

    def _tide(self, panel: Panel, blocks: NDArray[np.int64]) -> NDArray[np.float64]:
        """The log level of all events in each block, which the panel's series are relative to."""
        if panel is self.census.panels[0] or panel.amounts is not None:
            return np.zeros(len(blocks) - 1)
        bins = self._axis.edges(1).searchsorted((blocks[:-1] + blocks[1:]) // 2, "right") - 1
        return self._levels[np.minimum(bins, len(self._levels) - 1)]

    def _significant(self, found: NDArray[Any], panel: Panel) -> Iterator[NDArray[Any]]:
        first, end = self._axis.period
        if panel.measure == "fresh":  # Early on it is hard to say what is fresh.
            since, is_brief = found["first"] - first, found["shape"] == BRIEF
            is_late = (since > (end - first) / 4) & bool(panel.family.attributes)
            found = found[
                (found["side"] == RISE)
                & np.where(is_brief, since > (found["end"] - first) / 4, is_late)
            ]
        weights, least = (
            np.sqrt(panel.sizes),
            _LEAST_SHIFT if panel.measure == "level" else LEAST_RATIO,
        )
        channels = np.where(found["shape"] == BRIEF, found["side"], 1 + found["shape"])
        for channel in np.unique(channels):
            own = found[channels == channel]
            shape = own["shape"][0]
            # Larger slices get more of the chance of a false alarm (a weighted Bonferroni bound).
            tries = weights.sum() / weights[own["series"]] * _TRIES[shape] * self._channels(panel)
            theory = own["usual"] = own["nats"] - np.log(tries)
            if shape != BRIEF or (len(weights) >= _PEERS and self.learned is None):
                among = surprise(own["nats"], *self._occasions(own), shape != BRIEF)
                own["usual"] = np.minimum(theory, among - math.log(self._channels(panel)))
            own["nats"] = theory if shape == BRIEF else own["usual"]
            low, high = np.sort([own["observed"], own["expected"]], axis=0)
            own = own[(own["nats"] >= self._bar) & (high > least * low)]
            # A few amounts that are far out are no level.
            yield (
                own[[panel.amounts is None or self.amounts(one) >= _FEWEST_AMOUNTS for one in own]]
                if len(own)
                else own
            )

    def _channels(self, panel: Panel) -> int:
        """That share the chance. All events keep a good part, however many attributes there are."""
        return 4 * min(
            self._panels, _FEW_PANELS if panel is self.census.panels[0] else self._panels
        )

    def _occasions(self, found: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For findings of one shape: their times, and how near two must be to have one cause."""
        (first, end), shape = self._axis.period, found["shape"][0]
        if shape == DRIFT:
            return found["series"], np.zeros(len(found), np.int64)
        times = (found["first"] + found["end"]) // 2 if shape == BRIEF else found["first"]
        return times, np.maximum(
            found["block"] * (shape == STEP) * 3 // 2, (end - first) // _TIMES // 2
        )

    def _peer_scales(self, panel: Panel, bounds: NDArray[np.int64]) -> NDArray[np.float64]:
        """For each group: the median tails of a sample of the series that are nearest in size."""
        none = np.ones((2, self._rungs + 1))
        if len(panel.numbers) < 3:
            return np.array([none] * len(bounds))
        samples = [
            self._search(panel, first, min(first + _SAMPLED, end), none, 1)[2].scales
            for first, end in pairwise(bounds)
        ]
        scales, places = np.concatenate(samples), np.cumsum([0, *map(len, samples)])
        for rung in range(self._rungs - 2, -1, -1):  # Rungs that a series skips are as the next.
            scales[..., rung] = np.where(
                scales[..., rung], scales[..., rung], scales[..., rung + 1]
            )
        near = (scales[max(a - _PEERS, 0) : b + _PEERS] for a, b in pairwise(places))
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
            is_whole = panel is self.census.panels[0]
            bases = (np.diff(edges) if is_whole else np.add.reduceat(self._base, bounds[:-1]))[None]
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
            if self.learned is None
            else max(int(edges[1:].searchsorted(self.learned, "right")), 1),
            self._bar
            + math.log(
                np.sqrt(panel.sizes / panel.sizes[first]).sum() * _RUNGS * self._channels(panel)
            ),
            bool(panel.family.attributes),
            rounds == 1,
        )
        fit = Fit.blank(bins, len(blocks) - 1)
        out = Results(
            np.empty(series * (rounds * PER_ROUND + 2), PEAK),
            np.zeros((series, 2, len(lengths))),
            np.empty((series, 3, len(blocks) - 1)),
        )
        counts = panel.lines(first, end, bins, panel.cells)
        room = Room.blank(bins, len(lengths), setting.learned)
        size = search(counts, bases, peers, setting, fit, room, rounds, out)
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
