"""The sentinel: is a window odd, how odd, and why? It also decides what is normal."""

import math
import statistics
from collections import deque
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.baseline import Assessment, Baseline
from eventscope.cubescope.calibration import Calibration
from eventscope.cubescope.cube import Cube
from eventscope.cubescope.features import Listing, families, list_features
from eventscope.cubescope.reasons import Names, Reason, explain
from eventscope.cubescope.saved import Record, Saved
from eventscope.cubescope.settings import Settings
from eventscope.cubescope.vocabulary import NewValues, Vocabulary
from eventscope.cubescope.volume import Forecast, Volume, When
from eventscope.events.clock import WEEK

_FREEDOM = 8  # the degrees of freedom of the Student t that turns the volume's deviation into nats
_EXPLAINED = 0.05  # the p-value up to which a window is given reasons
_UNSETTLED = 3  # A baseline's first scores say more of it than of the stream.
_ODD, _WILD = 4.0, 6.0  # standard deviations of the volume
_CARRIED = 0.5  # of a window's score, into the next
_ALERTS_KEPT = 1024


class Opinion(NamedTuple):
    """The sentinel's part of a window's row. The defaults are those of the warm-up."""

    expected: float | None = None  # events
    score: float | None = None
    p_value: float | None = None
    alert: bool = False
    reasons: tuple[Reason, ...] = ()


class Look(NamedTuple):
    """A window held against one normal."""

    when: When
    events: int
    listing: Listing
    baseline: Baseline
    forecast: Forecast
    assessment: Assessment
    score: float


class Sentinel:
    """Alerts do not teach the baseline. They teach a rival, which takes over if they last."""

    def __init__(self, settings: Settings, vocabulary: Vocabulary, seconds: float | None) -> None:
        """`seconds` is the length of a window, where the clock has a calendar."""
        self._settings = settings
        self._vocabulary = vocabulary
        self._members = families(len(settings.attributes))
        self._memory = min(max(4 * WEEK / seconds, 64), 4096) if seconds else 512
        self.volume = Volume(seconds, vocabulary.slots)
        self._calibration = Calibration(settings.false_alarms)
        self._baseline = self._blank()
        self._rival: Baseline | None = None
        self._errors: deque[float] = deque(maxlen=settings.settle)  # of the volume, for the rival
        self._pressure = 0  # alerts less quiet windows, since the rival began
        self._former: Baseline | None = None  # the normal that gave way, in case it comes back
        self._shift = 0.0  # of the volume since then
        self._alerts: deque[int] = deque(maxlen=_ALERTS_KEPT)
        self._carried = (0, 0.0)  # a window's number, and the evidence that it starts with
        self.streak = 0  # alerts in a row

    def look(self, when: When, events: int, cube: Cube | None) -> Look:
        """Score a window. Nothing is learned."""
        listing = list_features(cube, self._members, self._vocabulary.slots)
        look = self._against(self._baseline, 0.0, when, events, listing)
        if self._former is not None and look.score > self._calibration.ordinary:
            back = self._against(self._former, -self._shift, when, events, listing)
            if back.score < self._calibration.ordinary and self._is_alert(look.score):
                return back
        return look

    def opinion(self, look: Look, cube: Cube | None, new: NewValues) -> Opinion:
        """Call this before the vocabulary admits the window's `new` values."""
        p_value, alert = self._calibration.p_value(look.score), self._is_alert(look.score)
        reasons: tuple[Reason, ...] = ()
        if alert or p_value <= _EXPLAINED:
            vocabulary = self._vocabulary
            in_cube = vocabulary.name if cube is None else partial(vocabulary.name_in, cube, new)
            names = Names(self._settings.attributes, self._members, vocabulary.name, in_cube)
            reasons = explain(
                look.events,
                look.forecast,
                look.listing,
                look.assessment,
                look.baseline.ledger,
                names,
            )
        return Opinion(look.forecast.expected, look.score, p_value, alert, reasons)

    def carry(self, look: Look) -> None:
        """Pass evidence on to the next window, though never enough for an alert."""
        evidence = _CARRIED * min(look.score, self._calibration.ordinary)
        self._carried = (look.when.number + 1, evidence)

    def learn(self, look: Look, alert: bool) -> bool:
        """Take in a whole window, once its values have rows. Returns whether normal has changed."""
        changed = look.baseline is self._former
        if changed:
            self._baseline, self._former, self._rival = look.baseline, None, None
            self.volume.move(-self._shift)
        self.streak = self.streak + 1 if alert else 0
        # The windows of one incident are not so many separate chances.
        if self.streak <= 1 and self._baseline.windows >= _UNSETTLED:
            self._calibration.add(look.score)
        if not alert or self._is_routine(look.when.number):
            self._baseline.learn(look.listing, look.when, look.events, look.assessment)
            self.volume.learn(look.when, look.listing.ticks, look.forecast)
        self.volume.remember(look.when, look.events)
        if alert:
            self._alerts.append(look.when.number)
        if self._baseline.windows > self._memory:
            self._former = None
        return self._follow_alerts(look, alert) or changed

    def forget(self, rows: NDArray[np.int64]) -> None:
        for baseline in (self._baseline, self._rival, self._former):
            if baseline is not None:
                baseline.forget(rows)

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
            "carried_into": self._carried[0],
            "carried": self._carried[1],
            "streak": self.streak,
        }

    def restore(self, saved: Saved) -> None:
        """Once the vocabulary is restored."""

        def baseline(name: str) -> Baseline:
            restored = self._blank()
            restored.restore(saved.part(name), self._vocabulary.size)
            return restored

        self.volume.restore(saved.part("volume"))
        self._calibration.restore(saved.part("calibration"))
        self._baseline = baseline("baseline")
        self._rival = baseline("rival") if saved.has("rival") else None
        self._former = baseline("former") if saved.has("former") else None
        self._errors.extend(saved.floats("rival_errors").tolist())
        self._pressure, self._shift = saved.whole("pressure"), saved.number("shift")
        self._alerts.extend(saved.array("alerts", np.int64).tolist())
        self._carried = (saved.signed("carried_into"), saved.number("carried"))
        self.streak = saved.whole("streak")

    def _blank(self) -> Baseline:
        return Baseline(len(self._settings.attributes), len(self._members), self._memory)

    def _is_alert(self, score: float) -> bool:
        return self._calibration.p_value(score) <= self._settings.false_alarms

    def _is_routine(self, number: int) -> bool:
        """Whether a separate alert came just a day or a week before, as a nightly job's does."""
        return any(self.streak < lag and number - lag in self._alerts for lag in self.volume.lags)

    def _against(
        self, baseline: Baseline, shift: float, when: When, events: int, listing: Listing
    ) -> Look:
        forecast = self.volume.forecast(when, events, shift)
        # Counts may follow an ordinary swing of the volume, but a flood does not excuse itself.
        trust = min(max((_WILD - abs(forecast.deviation)) / (_WILD - _ODD), 0), 1)
        volume = forecast.expected + trust * (events - forecast.expected)
        seen = baseline.assess(listing, when, volume, forecast.doubt)
        nats = (_FREEDOM + 1) / 2 * math.log1p(forecast.deviation**2 / _FREEDOM)
        carried = self._carried[1] if when.number == self._carried[0] else 0.0
        return Look(when, events, listing, baseline, forecast, seen, nats + seen.nats + carried)

    def _follow_alerts(self, look: Look, alert: bool) -> bool:
        if self._rival is None:
            if not alert:
                return False
            self._rival, self._pressure = self._blank(), 0
            self._errors.clear()
        rival = self._rival
        self._pressure += 1 if alert else -1
        if not self._pressure:
            self._rival = None
            return False
        seen = rival.assess(look.listing, look.when, look.events, 0.0)
        rival.learn(look.listing, look.when, look.events, seen)
        self._errors.append(look.forecast.error)
        if rival.windows < self._settings.settle or not alert:
            return False
        if self._former is None or self._former.windows < self._baseline.windows:
            self._former, self._shift = self._baseline, 0.0
        shift = statistics.median(list(self._errors)[len(self._errors) // 2 :])
        self._shift += shift
        self.volume.move(shift)
        self._baseline, self._rival, self.streak = rival, None, 0
        return True
