"""Causes that lower a rate. A sum of terms cannot find them, so the model's own are checked.

A label also seems to be rare after another when the two belong to different sequences. So each of
its events is compared only with other moments of its own sequence.
"""

import math

import numpy as np
from numpy.typing import NDArray

from eventscope.pcim.graph.attribution import MOST_EVENTS
from eventscope.pcim.graph.lags import Moments, count_by_lag, sampled
from eventscope.pcim.graph.questions import Question
from eventscope.pcim.graph.traces import Traces, surprise
from eventscope.pcim.model import CountTest, Test, cause, window

_CONTROLS = 40_000  # moments
_GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples spread evenly, and in step with no cycle.
_FINE = 1 << 30  # places in a sequence
_MOST_LEFT = 0.25  # of the events expected; a cause that leaves more hardly prevents them


class Comparison:
    """A label's events, and other moments in the same sequences."""

    def __init__(self, traces: Traces, effect: int) -> None:
        rows = traces.scored_rows[effect]
        self._traces = traces
        self._cases = traces.everything.take(rows[sampled(len(rows), MOST_EVENTS)])
        owners = np.repeat(self._cases.owners, min(_CONTROLS // len(self._cases.owners), 50))
        places = np.arange(len(owners)) * round(_GOLDEN * _FINE) % _FINE
        shares = np.sort(owners * _FINE + places) % _FINE / _FINE
        passed = (shares * traces.spans[owners]).astype(np.int64)
        # Events come only on the clock's steps, so the moments must too.
        step = traces.sequences.clock.resolution
        ticks = traces.sequences.starts[owners] + passed
        ticks += (traces.sequences.ticks[0] - ticks) % step
        self._controls = Moments(owners, ticks)

    def shortfall(self, question: Question) -> float:
        """The nats by which the events are too few while the test holds, within its context."""
        cases, controls = (self._within(at, question) for at in (self._cases, self._controls))
        sequences = len(self._traces.spans)
        during = np.bincount(controls.owners, self._holds(controls, question.test), sequences)
        shares = during / np.maximum(np.bincount(controls.owners, minlength=sequences), 1)
        expected, seen = float(shares[cases.owners].sum()), self._holds(cases, question.test).sum()
        if seen >= _MOST_LEFT * expected:
            return 0.0
        return surprise(int(seen), expected)

    def _within(self, at: Moments, question: Question) -> Moments:
        for test, answer in question.context:
            if isinstance(test, CountTest):
                at = at.take(self._holds(at, test) == answer)
        return at

    def _holds(self, at: Moments, test: Test) -> NDArray[np.bool_]:
        near, far, at_least = window(test)
        clock, label = self._traces.sequences.clock, self._traces.numbers[str(cause(test))]
        lags = np.array([clock.ticks(near), clock.ticks(far)])
        counts: NDArray[np.int32] = count_by_lag(at, self._traces.events[label], lags)[0]
        return counts >= at_least
