"""A monitor's first stage: it hands runs of windows to the detector, and words what that finds."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.batch import Batch, Cut
from eventscope.cubescope.grid import Grid
from eventscope.cubescope.settings import DEFAULT_FALSE_ALARMS, Settings
from eventscope.cubescope.sheet import Sheet
from eventscope.cubescope.volume import Volume, follow
from eventscope.detect.calendar import Calendar
from eventscope.detect.incident import Reason, Values
from eventscope.detect.online.detector import MOST_STEPS, Detector, Windows, new_table
from eventscope.detect.online.expectation import slots_of
from eventscope.detect.online.stored import detector_record, restore_detector
from eventscope.detect.online.verdicts import (
    Mark,
    by_incident,
    incident_of,
    named_marks,
    reasons_of,
)
from eventscope.detect.sentences import sentence
from eventscope.events.clock import DAY
from eventscope.events.saved import Record, Saved

_EXPLAINED = 0.05  # the p-value up to which a window is given reasons
_RECALLED = 8  # times its patience, for which an incident is remembered
_MONTH = 30 * DAY
_UNDATED = 4000  # windows that stand for a month on a clock with no unit
_FOUND = ["expected", "score", "p_value", "alert", "new_normal", "streak"]


class Run(NamedTuple):
    """Windows in a row, to be judged."""

    first: int  # window's number
    cut: Cut
    sheet: Sheet
    edges: list[int]  # in grains
    bounds: NDArray[np.int64]  # the batch's rows, by window
    ticks: NDArray[np.int64]  # and by tick, for the windows that have any
    watched: tuple[int, int]  # in grains
    closes: bool  # whether they are the stream's next, and not only looked at
    teaches: bool  # whether those that are not partial may change what is normal


class Opinion(NamedTuple):
    reasons: tuple[Reason, ...] = ()
    raised: str | None = None  # an incident that opened with the window, in words
    involved: tuple[tuple[Values, bool], ...] = ()  # in an open incident, and whether each rose


class Sentinel:
    def __init__(self, settings: Settings, grid: Grid, is_quantity: list[bool]) -> None:
        self._settings, self._grid = settings, grid
        steps, seconds = min(grid.slots, MOST_STEPS), grid.seconds
        self._steps = -(-np.arange(steps + 1) * grid.slots // steps)  # each one's first tick
        self.detector = Detector(
            is_quantity, seconds, steps, settings.settle, settings.false_alarms
        )
        self.volume = Volume.blank(seconds)
        self.calendar = Calendar(grid.scale, settings.holidays) if seconds else None
        # One incident a month at the default rate of alerts, and never more than those.
        share = seconds / _MONTH if seconds else 1 / _UNDATED
        self._bar = settings.false_alarms * min(share / DEFAULT_FALSE_ALARMS, 1)
        self._open: dict[int, int] = {}  # the values of open incidents, and when each last alerted

    def judge(self, run: Run, batch: Batch) -> dict[int, Opinion]:
        """Fill in the run's sheet. Returns what is said of the odd windows, by their place."""
        sheet, windows = run.sheet, self._windows(run, batch)
        detector = self.detector if run.closes else self.detector.copy()
        marks, table, opinions = detector.judge(windows), windows.table, {}
        sheet[_FOUND] = table[_FOUND]
        sheet["teaches"], sheet["exposure"] = table["teaches"], np.maximum(table["watched"], 0.01)
        follow(self.volume, sheet, run.first)
        is_odd = table["alert"] | table["is_warm"] & (table["p_value"] <= _EXPLAINED)
        for at in np.flatnonzero(is_odd).tolist():
            window = table[at]
            own = named_marks(
                marks[at, : window["marked"]], detector, self._settings.attributes, windows.names
            )
            opinion = Opinion(reasons_of(own, sheet["events"][at], window["expected"]))
            if own and window["alert"] and run.closes:
                opinion = self._follow(opinion, own, run.first + at, float(window["alone"]))
            opinions[at] = opinion
        return opinions

    def record(self) -> Record:
        return {
            "volume": self.volume.record(),
            "detector": detector_record(self.detector),
            "open": np.array(list(self._open.items()), np.int64).reshape(-1, 2),
        }

    def restore(self, saved: Saved) -> None:
        """The volume, and the rest if the state has it."""
        self.volume.restore(saved.part("volume"))
        if saved.has("detector"):
            restore_detector(self.detector, saved.part("detector"))
            self._open = dict(saved.array("open", np.int64, (None, 2)).tolist())

    def _follow(self, opinion: Opinion, marks: list[Mark], number: int, p_value: float) -> Opinion:
        """An alert goes on an open incident that has its strongest slice, or may open another."""
        patience = max(self._settings.settle // 2, 3)
        kept = number - _RECALLED * patience
        self._open = {key: last for key, last in self._open.items() if last >= kept}
        for group in by_incident(marks):
            # A run that reaches back to an incident's alerts is still that incident.
            since = number - max(patience, int(group[0].line["ago"]))
            if all(self._open.get(key, since - 1) < since for key in group[0].keys):
                if p_value > self._bar or opinion.raised:
                    continue
                incident = incident_of(group, p_value, partial(self._edge, number))
                opinion = opinion._replace(raised=sentence(incident, self._grid.clock))
            odd = [mark for mark in group if mark.is_odd or mark is group[0]]
            self._open |= dict.fromkeys(sorted(key for mark in odd for key in mark.keys), number)
            involved = tuple((mark.values, not mark.line["side"]) for mark in odd)
            opinion = opinion._replace(involved=opinion.involved + involved)
        return opinion

    def _edge(self, number: int, ago: int, step: int) -> int:
        return self._grid.tick_start(number - ago, int(self._steps[step]))

    def _windows(self, run: Run, batch: Batch) -> Windows:
        grid, sheet, size = self._grid, run.sheet, len(run.sheet)
        table = new_table(size)
        table["is_warm"], table["closes"] = sheet["warm"], run.closes
        table["teaches"] = run.teaches & ~sheet["partial"]
        bounds = np.repeat(run.bounds[:size, None], len(self._steps), axis=1)
        filled = np.flatnonzero(np.diff(run.bounds[: size + 1]))
        bounds[filled] = run.ticks[: len(filled), self._steps]
        # Where each step begins, in windows. The last takes up a change of the clocks.
        shares = np.minimum(
            self._steps * (self._settings.tick / self._settings.window), sheet["exposure"][:, None]
        )
        shares[:, -1] = sheet["exposure"]
        exposures = np.diff(shares)
        for at in {0, size - 1}:
            began, ended = (grid.stretch(run.edges[at], time) for time in run.watched)
            starts, ends = shares[at, :-1], shares[at, 1:]
            is_whole = (began <= starts) & (ends <= ended)
            exposures[at] *= np.where(is_whole, 1, -1.0 * ((began < ends) & (starts <= ended)))
        slots = np.full((*exposures.shape, 5), -1)
        if self.calendar and grid.seconds:
            starts = np.array([grid.in_seconds(edge) for edge in run.edges[:size]])
            middles = starts[:, None] + (shares[:, :-1] + shares[:, 1:]) / 2 * grid.seconds
            dates = self.calendar.dates(self.calendar.wall(middles.ravel()))
            slots = slots_of(dates, grid.seconds / self.detector.steps).reshape(slots.shape)
        first, last = int(run.bounds[0]), int(run.bounds[size])
        return Windows(
            table, batch.names, *batch.columns(first, last), bounds - first, exposures, slots
        )
