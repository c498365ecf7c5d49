"""A live detector that starts from expectations made elsewhere, and so needs no warm-up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.online.detector import Detector
from eventscope.detect.online.expectation import HOURS, MINUTES, MONTH, RATE, WEEKDAYS
from eventscope.detect.online.slices import ENTRY, RECORD, Slices, key_of
from eventscope.detect.online.watching import RECORDED
from eventscope.detect.statistic import RISE, TINY

_TRUSTED = 256  # windows that the seeds count for at most
_WEEKS = 2  # that the cycles count for


class Seeds(NamedTuple):
    """Slices of the families that count events."""

    family: NDArray[np.int64]
    one: NDArray[np.int64]
    other: NDArray[np.int64]
    share: NDArray[np.float64]  # of all events
    noise: NDArray[np.float64]  # a window's variance over its mean


def seed(
    detector: Detector, windows: int, week: NDArray[np.float64], noise: float, seeds: Seeds
) -> None:
    """From so many `windows`. `week` has a window's usual events in each hour of the week."""
    memory, rate, trusted = detector.memory, max(float(week.mean()), TINY), min(windows, _TRUSTED)
    family, one, other, share, noises = map(np.append, (0, 0, 0, 1.0, noise), seeds)
    keys, firsts = np.unique(key_of(family, one, other), return_index=True)
    entries = np.zeros(len(keys), ENTRY)
    entries["events"], entries["last"] = share[firsts] * rate * windows, windows
    (numbers,) = np.nonzero((entries["events"] >= RECORDED) | (firsts == 0))
    records, own = np.zeros(len(numbers), RECORD), firsts[numbers]
    records["number"], records["family"] = numbers + 1, family[own]
    records["one"], records["other"] = one[own], other[own]
    records["shift"], records["stride"], records["age"] = 1, 1, windows
    records["seen"] = np.minimum(entries["events"][numbers], windows)
    records["cells"][:, RATE, 0], records["cells"][:, RATE, 1] = (
        share[own] * rate * trusted,
        trusted,
    )
    scales = np.maximum(noises[own], 1)[:, None, None]
    records["tails"][..., 0], records["tails"][..., 1] = (
        trusted / 4 * scales,
        1.5 * trusted / 4 * scales**2,
    )

    # Hours and days are the margins of the week, and its own hours take what those leave.
    days, visit = (
        week.reshape(7, 24),
        _WEEKS / detector.steps / max(detector.policy.fading.hour * 14, TINY),
    )
    cells = records["cells"][int(own.argmin())]
    cells[HOURS:WEEKDAYS] = np.column_stack([days.sum(axis=0), np.full(24, 7)]) * min(
        visit, windows
    )
    cells[WEEKDAYS:MONTH] = np.column_stack([days.sum(axis=1), np.full(7, 24 * rate)]) * min(
        visit, windows
    )
    margins = np.outer(days.mean(axis=1), days.mean(axis=0)) / rate
    memory.fine[:MINUTES, :2] = np.column_stack([week, margins.ravel()]) * min(visit, windows)

    for number in np.unique(family[own]):  # Like slices give the young their tail.
        like = records["tails"][family[own] == number, RISE, 0]
        memory.peers[number, RISE] = np.median(like, axis=0)
        memory.channels["mean"][number] += np.log(len(like))
    memory.state["windows"] = memory.state["closed"] = memory.state["base"] = windows
    detector.memory = memory._replace(slices=Slices.of(keys, entries, records, (64, 16)))
    detector.forget_names()
