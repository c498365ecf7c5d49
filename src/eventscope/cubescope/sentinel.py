"""The sentinel: is a window odd, how odd, and why? It also decides what is normal."""

import statistics
from collections import deque
from functools import partial
from typing import NamedTuple

import numpy as np

from eventscope.cubescope.baseline import Baseline
from eventscope.cubescope.batch import Cut
from eventscope.cubescope.calibration import Calibration
from eventscope.cubescope.features import Listing, families
from eventscope.cubescope.ledger import Marks
from eventscope.cubescope.patrol import (
    CARRY,
    EXPLAINED,
    HALT,
    LIST,
    NOTE,
    SCORE,
    STATE,
    TEACH,
    TEACH_RIVAL,
    Post,
    patrol,
)
from eventscope.cubescope.reasons import Names, Reason, explain
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.sheet import Sheet
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.cubescope.volume import Volume
from eventscope.events.clock import WEEK
from eventscope.events.saved import Record, Saved

_ALERTS_KEPT = 1024


class Run(NamedTuple):
    """Windows in a row, to be judged."""

    first: int  # window's number
    cut: Cut
    sheet: Sheet
    short: dict[int, tuple[slice, slice]]  # for those watched in part, as `Grid.covered` gives
    closes: bool  # whether they are the stream's next, and not only looked at
    teaches: bool  # whether those that are not partial may change what is normal


class Sentinel:
    """Alerts do not teach the baseline. They teach a rival, which takes over if they last."""

    def __init__(self, settings: Settings, vocabulary: Vocabulary, seconds: float | None) -> None:
        """`seconds` is the length of a window, where the clock has a calendar."""
        self._settings = settings
        self._vocabulary = vocabulary
        self._members = families(len(settings.attributes))
        self._memory = min(max(4 * WEEK / seconds, 64), 4096) if seconds else 512
        self.volume = Volume.blank(seconds, vocabulary.slots)
        self._calibration = Calibration.blank(settings.false_alarms)
        self._state = np.array([(settings.false_alarms, 0.0, 0)], STATE)
        self._carried_into = 0  # a window's number
        self._baseline = self._blank()
        self._rival: Baseline | None = None
        self._errors: deque[float] = deque(maxlen=settings.settle)  # of the volume, for the rival
        self._pressure = 0  # alerts less quiet windows, since the rival began
        self._former: Baseline | None = None  # the normal that gave way, in case it comes back
        self._shift = 0.0  # of the volume since then
        self._alerts: deque[int] = deque(maxlen=_ALERTS_KEPT)

    def judge(self, run: Run) -> dict[int, tuple[Reason, ...]]:
        """Fill in the run's sheet. Returns the reasons of the odd windows, by their place in it."""
        post, size, reasons = self._post(run), len(run.sheet), {}
        routine = LIST | SCORE | HALT | CARRY * run.closes | (NOTE | TEACH) * run.teaches
        special = [0] if run.cut.evictions else sorted(run.short)
        at = 0
        while at < size:
            is_contested = run.teaches and self._rival is not None
            end = at if is_contested else next((one for one in special if one >= at), size)
            taught = self._baseline.windows
            if at < end:
                at = patrol(post, self._baseline.sums, at, end, routine, 0.0)
            if self._baseline.windows > max(taught, self._memory):
                self._former = None
            if at < size:
                reasons[at] = self._attend(run, post, at, is_scored=at < end)
                at += 1
        if run.closes:
            self._carried_into = run.first + size
        return reasons

    def record(self) -> Record:
        return {
            "volume": self.volume.record(),
            "calibration": self._calibration.record(),
            "baseline": self._baseline.record(),
            "rival": self._rival and self._rival.record(),
            "rival_errors": np.array(self._errors, np.float64),
            "pressure": self._pressure,
            "former": self._former and self._former.record(),
            "shift": self._shift,
            "alerts": np.array(self._alerts, np.int64),
            "carried_into": self._carried_into,
            **{name: self._state[name].item() for name in ("carried", "streak")},
        }

    def restore(self, saved: Saved) -> None:
        """Once the vocabulary is restored."""

        def baseline(name: str) -> Baseline:
            restored = self._blank()
            restored.restore(saved.part(name), self._vocabulary.size)
            return restored

        self.volume.restore(saved.part("volume"))
        self._calibration = self._calibration.restored(saved.part("calibration"))
        self._baseline = baseline("baseline")
        self._rival = baseline("rival") if saved.has("rival") else None
        self._former = baseline("former") if saved.has("former") else None
        self._errors.extend(saved.floats("rival_errors").tolist())
        self._pressure, self._shift = saved.whole("pressure"), saved.number("shift")
        self._alerts.extend(saved.array("alerts", np.int64).tolist())
        self._carried_into = saved.signed("carried_into")
        self._state[["carried", "streak"]] = (saved.number("carried"), saved.whole("streak"))

    def _blank(self) -> Baseline:
        return Baseline(len(self._settings.attributes), len(self._members), self._memory)

    def _post(self, run: Run) -> Post:
        sheet, cubes, turns = run.sheet, run.cut.cubes, len(self.volume.history)
        sheet["turn"] = (np.arange(len(sheet)) + run.first % turns) % turns
        sheet["follows"] = run.closes
        if 0 <= self._carried_into - run.first < len(sheet):
            sheet["follows"][self._carried_into - run.first] = True
        self._calibration = self._calibration.with_room(len(sheet) * run.teaches)
        listing = Listing.for_cubes(cubes, self._members, self._vocabulary.slots)
        marks = Marks.for_listing(listing)
        return Post(self._state, self.volume, self._calibration, cubes, sheet, listing, marks)

    def _attend(self, run: Run, post: Post, at: int, is_scored: bool) -> tuple[Reason, ...]:
        """See to a window that is odd, or that needs more than the routine in another way."""
        window, reasons = run.sheet[at], tuple[Reason, ...]()
        if not is_scored:
            _perform(post, self._baseline, at, LIST | SCORE)
        if at in run.short:
            self.volume.cut_short(window, *run.short[at])
            _perform(post, self._baseline, at, SCORE)
        normal = self._fitting_normal(post, at)
        if window["alert"] or (window["warm"] and window["p_value"] <= EXPLAINED):
            by_row = partial(self._vocabulary.name, evictions=run.cut.evictions)
            names = Names(self._settings.attributes, by_row, run.cut.names)
            reasons = explain(post, at, normal.sums.ledger, names)
        for eviction in run.cut.evictions:
            for baseline in filter(None, (self._baseline, self._rival, self._former)):
                baseline.forget(eviction.rows)
        if run.teaches and not window["partial"]:
            window["new_normal"] = self._learn(post, at, run.first + at, normal)
        elif run.closes:
            _perform(post, normal, at, CARRY)
        return reasons

    def _fitting_normal(self, post: Post, at: int) -> Baseline:
        """The former one, if an alert is ordinary to it. The window is left as that scores it."""
        window, ordinary = post.sheet[at], self._calibration.ordinary
        if self._former is not None and window["alert"] and window["score"] > ordinary:
            _perform(post, self._former, at, SCORE, -self._shift)
            if window["score"] < ordinary:
                return self._former
            _perform(post, self._baseline, at, SCORE)
        return self._baseline

    def _learn(self, post: Post, at: int, number: int, normal: Baseline) -> bool:
        """Take in a whole window, which `normal` scored. Returns whether normal has changed."""
        window, changed = post.sheet[at], normal is self._former
        if changed:
            self._baseline, self._former, self._rival = normal, None, None
            self.volume.move(-self._shift)
        teaches = not window["alert"] or self._is_routine(number, window["streak"] + 1)
        if teaches:
            normal.make_room(int(window["features"]))
        _perform(post, normal, at, CARRY | NOTE | (TEACH if teaches else 0))
        if window["alert"]:
            self._alerts.append(number)
        if normal.windows > self._memory:
            self._former = None
        return self._follow_alerts(post, at) or changed

    def _is_routine(self, number: int, streak: int) -> bool:
        """Whether a separate alert came just a day or a week before, as a nightly job's does."""
        return any(streak < lag and number - lag in self._alerts for lag in self.volume.lags)

    def _follow_alerts(self, post: Post, at: int) -> bool:
        window = post.sheet[at]
        if self._rival is None:
            if not window["alert"]:
                return False
            self._rival, self._pressure = self._blank(), 0
            self._errors.clear()
        rival = self._rival
        self._pressure += 1 if window["alert"] else -1
        if not self._pressure:
            self._rival = None
            return False
        rival.make_room(int(window["features"]))
        _perform(post, rival, at, TEACH_RIVAL)
        self._errors.append(float(window["error"]))
        if rival.windows < self._settings.settle or not window["alert"]:
            return False
        if self._former is None or self._former.windows < self._baseline.windows:
            self._former, self._shift = self._baseline, 0.0
        shift = statistics.median(list(self._errors)[len(self._errors) // 2 :])
        self._shift += shift
        self.volume.move(shift)
        self._baseline, self._rival, self._state["streak"] = rival, None, 0
        return True


def _perform(post: Post, baseline: Baseline, at: int, tasks: int, shift: float = 0.0) -> None:
    patrol(post, baseline.sums, at, at + 1, tasks, shift)
