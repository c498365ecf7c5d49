"""Regime tests change at known times, as the calendar's do, so one schedule serves both."""

import numpy as np

from eventscope.pcim.context_tests import RegimeTest
from eventscope.pcim.cycles import Period, Schedule


def with_regime_steps(calendar: Schedule, tests: dict[int, RegimeTest], period: Period) -> Schedule:
    if not tests:
        return calendar
    path = period.regimes
    assert path is not None, "a model that asks about regimes has annotated its events"
    within = path.ticks[(period.first <= path.ticks) & (path.ticks <= period.last)]
    ticks = np.union1d(np.append(period.first - 1, within), calendar.ticks)
    asked = np.array([path.names.index(test.regime) for test in tests.values()])
    answers = path.after(ticks)[:, None] == asked
    if len(calendar.ticks):
        steps = (calendar.ticks.searchsorted(ticks, "right") - 1).clip(0)
        answers = np.hstack([calendar.answers[calendar.hours[steps]], answers])
    return Schedule(ticks, np.arange(len(ticks)), answers, np.append(calendar.tests, list(tests)))
