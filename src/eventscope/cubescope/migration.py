"""States of the format `eventscope.monitor/1`, whose baseline seeds the detector.

That baseline regressed the root of each value's and pair's count on five drivers: 1, the root of
the window's events, and that root times a daily sine, a daily cosine and whether it was a weekend.
Its sums give each slice's share, its cycles and its dispersion.
"""

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.grid import Grid
from eventscope.cubescope.sentinel import Sentinel
from eventscope.cubescope.sheet import NO_CALENDAR
from eventscope.cubescope.vocabulary import Vocabulary
from eventscope.cubescope.volume import Volume, usual_events
from eventscope.detect.families import family_attributes
from eventscope.detect.online.seeding import Seeds, Whole, seed
from eventscope.detect.online.slices import hashed
from eventscope.detect.statistic import TINY
from eventscope.events.clock import DAY, HOUR, MINUTE, WEEK
from eventscope.events.saved import Saved

_ROOT, _ROOT_EVENTS, _SQUARES = 0, 1, 5  # columns of the sums
_KINDS = 3  # of family for each attribute, before those of pairs; the first counted events
_RIDGE = np.array([1e-6, 2, 2, 1])  # in windows, for the drivers after the first
_LEAST_FACTOR = 0.05  # of a slice's share, at any time
_STEP = 10 * MINUTE


def migrate(
    sentinel: Sentinel, saved: Saved, vocabulary: Vocabulary, grid: Grid, open_window: int
) -> None:
    """Once the vocabulary and the volume are restored."""
    baseline, attributes = saved.part("baseline"), len(vocabulary.known)
    if not (windows := baseline.whole("windows", 0, 2**31 - 1)):
        return
    pairs = len(family_attributes(attributes)) - 1 - attributes
    # The detector's number for each of the baseline's families, or 0.
    numbers = 1 + np.arange(attributes + pairs)
    numbers = np.insert(numbers, attributes, np.zeros((_KINDS - 1) * attributes, np.int64))
    churn = np.append(0, _amounts(baseline, "new_features", len(numbers))[numbers > 0])
    for known in vocabulary.known:
        sentinel.detector.name(known.spellings)
    phase = grid.phase(grid.moment(grid.start(open_window)))
    profile = _amounts(saved.part("volume"), "profile", grid.slots)
    events, is_seen = _week(sentinel.volume, grid.seconds, phase, profile)
    noise = 1 + float(sentinel.volume.state["spread"][0]) * events[is_seen].mean()
    seeds = _seeds(baseline, vocabulary, numbers, grid.seconds)
    seed(sentinel.detector, Whole(windows, events, is_seen, noise), seeds, churn)


def _amounts(saved: Saved, name: str, size: int) -> NDArray[np.float64]:
    found = saved.floats(name, size)
    saved.require(np.isfinite(found).all() and (found >= 0).all(), name)
    return found


def _week(
    volume: Volume, seconds: float | None, phase: float, profile: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """As `Whole` has them. A window begins at `phase`, and `profile` has its ticks' events."""
    times = np.arange(_STEP / 2, WEEK, _STEP)
    if not seconds or seconds > DAY:
        events = np.full(len(times), usual_events(volume, [phase if seconds else NO_CALENDAR])[0])
        is_seen = np.ones(len(times), np.bool_)
    else:
        since = (times - phase) % WEEK % seconds
        events, is_seen = usual_events(volume, ((times - since) % WEEK).tolist())
        if seconds > HOUR:
            events *= _within(events, since / seconds, seconds, profile + TINY)
    hours = np.asarray(is_seen.reshape(7, 24, -1).any(axis=2))
    return events.reshape(7, 24, -1).mean(axis=2), hours | ~hours.any()


def _within(
    events: NDArray[np.float64],
    places: NDArray[np.float64],
    seconds: float,
    profile: NDArray[np.float64],
) -> NDArray[np.float64]:
    """The shape within long windows: a day's is known, and others lean toward their neighbours."""
    if seconds == DAY:
        return np.asarray(profile[(places * len(profile)).astype(np.int64)] / profile.mean())
    steps = round(seconds / _STEP)
    before, after = np.roll(events, steps), np.roll(events, -steps)
    rise = np.clip((after - before) / (2 * events + 1), -1.5, 1.5)
    return np.asarray(1 + rise * (places - 0.5))


def _seeds(
    baseline: Saved, vocabulary: Vocabulary, numbers: NDArray[np.int64], seconds: float | None
) -> Seeds:
    ledger, unit = baseline.part("ledger"), baseline.number("unit", 1)
    keys = ledger.array("keys", np.int64, within=(1, vocabulary.size << 32))
    family = numbers[ledger.array("families", np.int32, keys.shape, (0, len(numbers)))]
    sums = ledger.floats("sums", len(keys), _SQUARES + 1) / unit
    gram = baseline.floats("gram", _SQUARES, _SQUARES) / unit
    ledger.require(np.isfinite(sums).all(), "sums")
    baseline.require(np.isfinite(gram).all() and gram[_ROOT, _ROOT] > 0, "gram")
    hashes = np.zeros(vocabulary.size, np.int64)  # by row; "other" has none
    for known in vocabulary.known:
        hashes[known.rows] = hashed(known.spellings)
    is_pair = family > len(vocabulary.known)
    one, other = hashes[keys >> 32], np.zeros_like(keys)
    ledger.require((keys[is_pair] % 2**32 < vocabulary.size).all(), "keys")
    other[is_pair] = hashes[keys[is_pair] % 2**32]
    kept = (family > 0) & (one != 0) & (~is_pair | (other != 0)) & (sums[:, _SQUARES] > TINY)
    roots, products, squares = sums[kept, _ROOT], sums[kept, 1:_SQUARES], sums[kept, _SQUARES]

    windows, events = gram[_ROOT, _ROOT], max(gram[_ROOT_EVENTS, _ROOT_EVENTS], TINY)
    slopes = products @ np.linalg.pinv(gram[1:, 1:] + np.diag(_RIDGE * (events / windows + 1)))
    unexplained = np.maximum(squares - (slopes * products).sum(axis=1), 0)
    # A Poisson count's root has the variance 1/4. A slice that is mostly absent has its bursts.
    burst = (squares / np.maximum(roots, TINY)) ** 2
    noise = np.maximum(4 * unexplained / windows, burst * unexplained / squares)
    # The drivers were those of a window's start, and tell nothing of the hours in a day's window.
    angles = 2 * np.pi * (np.arange(24) + 0.5 - (seconds or 0) / HOUR / 2) / 24
    waves = np.array([np.sin(angles), np.cos(angles)])
    level = np.maximum(slopes[:, :1], TINY)
    if not seconds or seconds > DAY / 4:
        level = np.maximum(level + slopes[:, 1:3] @ gram[2:4, 1:2] / events, TINY)
        waves[:] = 0
    hours, weekend = (
        np.clip(1 + change / level, _LEAST_FACTOR**0.5, 3) ** 2
        for change in (slopes[:, 1:3] @ waves, slopes[:, 3:])
    )
    named = (family[kept], one[kept], other[kept])
    return Seeds(*named, squares / events, noise, hours.astype(np.float32), weekend[:, 0])
