"""A live detector that starts from expectations made elsewhere, and so needs no warm-up."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.calendar import SUNDAY
from eventscope.detect.online.detector import Detector
from eventscope.detect.online.expectation import HOURS, MINUTES, MONTH, RATE, WEEKDAYS
from eventscope.detect.online.search import WINDOW
from eventscope.detect.online.slices import ENTRY, RECORD, Slices, key_of
from eventscope.detect.online.watching import RECORDED
from eventscope.detect.statistic import RISE, STARK, TINY, deviance

_TRUSTED = 256  # windows that the seeds count for at most
_WEEKS = 3  # that the cycles count for at most
_LONGEST_SWING = 16  # windows
_JOB = 12.0  # times a slice's noise, if all of that comes from one hour of the day
_JOB_TRUSTED = 12  # windows that such a noise counts for, so that it is soon unlearned
_FRESH_NOISE = 4.0  # The number of fresh values is only a guess.


class Whole(NamedTuple):
    """All events. The arrays have a line for each day from Monday, and a column for each hour."""

    windows: int  # that were learned from
    events: NDArray[np.float64]  # of a window at that hour's rate
    is_seen: NDArray[np.bool_]
    noise: float  # a window's variance over its mean


class Seeds(NamedTuple):
    """Slices of the families that count events."""

    family: NDArray[np.int64]
    one: NDArray[np.int64]
    other: NDArray[np.int64]
    share: NDArray[np.float64]  # of all events
    noise: NDArray[np.float64]
    hours: NDArray[np.float32]  # a factor of the share for each hour of the day
    weekend: NDArray[np.float64]  # and one for Saturday and Sunday


def seed(detector: Detector, whole: Whole, seeds: Seeds, churn: NDArray[np.float64]) -> None:
    """`churn` has the new slices in a window, for each family of events."""
    memory, windows = detector.memory, whole.windows
    rate, trusted = max(float(whole.events[whole.is_seen].mean()), TINY), min(windows, _TRUSTED)
    # Nothing tells whose events make a nightly job, so each slice is given room to show its part.
    is_job = _job_hours(whole)
    seeds = seeds._replace(noise=1 + np.maximum(seeds.noise - 1, 0) * (_JOB if is_job.any() else 1))
    counted = (seeds.family, seeds.one, seeds.other, seeds.share * rate, seeds.noise)
    parts = [counted, ([0], [0], [0], [rate], [whole.noise]), *_fresh(memory.kinds, seeds, churn)]
    family, one, other, rates, noise = map(np.concatenate, zip(*parts, strict=True))
    keys, firsts = np.unique(key_of(family, one, other), return_index=True)
    entries = np.zeros(len(keys), ENTRY)
    entries["events"], entries["last"] = rates[firsts] * windows, min(windows, 2**31 - 1)
    (numbers,) = np.nonzero((entries["events"] >= RECORDED) | (family[firsts] == 0))
    records, own = np.zeros(len(numbers), RECORD), firsts[numbers]
    records["number"], records["family"] = numbers + 1, family[own]
    records["one"], records["other"] = one[own], other[own]
    records["shift"], records["stride"], records["age"] = 1, 1, entries["last"][0]
    scales = np.maximum(noise[own], 1)
    records["seen"] = np.ceil(-records["age"] * np.expm1(-rates[own] / scales))
    cells = records["cells"]
    cells[:, RATE, 0], cells[:, RATE, 1] = rates[own] * trusted, trusted
    tails = np.where(is_job.any() & (family[own] > 0), min(trusted, _JOB_TRUSTED), trusted)
    records["tails"] = _moments(scales, tails)[:, None, None]
    # A slice that swings beyond chance mostly does so for several windows on end.
    swings = np.where(family[own] > 0, np.minimum(scales, _LONGEST_SWING), 1)
    runs = _moments(scales * swings, tails)
    records["tails"][:, :, WINDOW + 1 :] = runs[:, None, None]

    if day := detector.policy.fading.day:
        visits = whole.is_seen * min(max(windows / (7 * day), 1), _WEEKS) * day / 24  # in windows
        _seed_week(cells[int(records["family"].argmin())], memory.fine, whole.events, visits)
        is_counted = own < len(seeds.family)
        cells[is_counted, HOURS:MONTH] = _cycles(seeds, own[is_counted], whole.events, visits)
        cells[np.ix_(is_counted, HOURS + np.flatnonzero(is_job))] = 0

    for number in np.unique(seeds.family):  # Like slices give the young their tail.
        like = seeds.noise[seeds.family == number]
        # Where new slices are an everyday thing, so is one that brings a burst out of nothing.
        burst = float(np.quantile(like, 0.9))
        first = deviance(burst, burst / STARK) * min(churn[number], 1)
        memory.peers[number, RISE] = _moments(max(np.median(like), first), tails.min())
    sizes = np.bincount(records["family"], minlength=len(memory.kinds))
    memory.channels["mean"][:, RISE] += np.log(np.maximum(sizes, 1)) / 2
    memory.state["windows"] = memory.state["closed"] = memory.state["base"] = windows
    detector.memory = memory._replace(slices=Slices.of(keys, entries, records, (64, 16)))
    detector.forget_names()


def _job_hours(whole: Whole) -> NDArray[np.bool_]:
    """Those of the day that stand far above the hours around them."""
    day = (whole.events * whole.is_seen).sum(axis=0) / np.maximum(whole.is_seen.sum(axis=0), 1)
    around = np.median([np.roll(day, hours) for hours in range(-2, 3)], axis=0)
    return np.asarray(day > 1.5 * around + 3 * np.sqrt(whole.noise * around))


def _fresh(kinds: NDArray[Any], seeds: Seeds, churn: NDArray[np.float64]) -> list[tuple[Any, ...]]:
    """The slices that count fresh values. A value has its share of the new pairs."""
    found = []
    for number in np.flatnonzero(churn):
        kind = kinds[number]
        for family, attribute in zip(kind["fresh"], (kind["one"], kind["other"]), strict=True):
            is_owner = seeds.family == 1 + attribute
            one, share = seeds.one[is_owner], seeds.share[is_owner]
            if kind["other"] < 0:
                one, share = np.zeros(1, np.int64), np.ones(1)
            if family >= 0:
                families, noise = np.full(len(one), family), np.full(len(one), _FRESH_NOISE)
                found.append((families, one, np.zeros_like(one), share * churn[number], noise))
    return found


def _moments(scales: Any, windows: Any) -> NDArray[np.float64]:
    """Those from which `scale_of` gives back the `scales`."""
    return np.asarray(np.stack([scales * windows, 1.5 * scales**2 * windows], axis=-1) / 4)


def _seed_week(
    cells: NDArray[np.float32],
    fine: NDArray[np.float32],
    week: NDArray[np.float64],
    visits: NDArray[np.float64],
) -> None:
    """Hours and days are the margins of the week, and its own hours take what those leave."""
    events = week * visits
    hourly = visits * events.sum(axis=0) / np.maximum(visits.sum(axis=0), TINY)
    daily = hourly * (events.sum(axis=1) / np.maximum(hourly.sum(axis=1), TINY))[:, None]
    cells[HOURS:WEEKDAYS] = np.column_stack([events.sum(axis=0), visits.sum(axis=0)])
    cells[WEEKDAYS:MONTH] = np.column_stack([events.sum(axis=1), hourly.sum(axis=1)])
    fine[:MINUTES, :2] = np.column_stack([events.ravel(), daily.ravel()])


def _cycles(
    seeds: Seeds, own: NDArray[np.intp], week: NDArray[np.float64], visits: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Some slices' cells for the hours and the days: their own factors, times all events' shape."""
    hours, events, by_visit = seeds.hours[own], week * visits, visits.sum(axis=0)
    days = np.where(np.arange(7) >= SUNDAY - 1, seeds.weekend[own, None], 1.0)
    by_hour, by_day = hours * (days @ events), days * (hours @ events.T)
    scale = (seeds.share[own] * events.sum() / np.maximum(by_hour.sum(axis=1), TINY))[:, None]
    due = (by_hour / np.maximum(by_visit, TINY)) @ visits.T
    observed = np.hstack([by_hour, by_day]) * scale
    expected = np.hstack([np.broadcast_to(by_visit, hours.shape), due * scale])
    return np.stack([observed, expected], axis=-1)
