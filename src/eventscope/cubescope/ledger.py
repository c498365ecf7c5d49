"""Each feature's regression sums, in a bounded hash table, and the kernels that use them.

The square root of a feature's count is regressed on a few drivers that all features share. A count
of zero adds nothing to a feature's sums, so a window touches only what it holds, and the regulars.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, prefetch, step, vector_step
from eventscope.cubescope.features import PAIRS, Features, Listing, scatter
from eventscope.cubescope.sheet import Line
from eventscope.events.saved import Record, Saved

DRIVERS = 5
ALONE = 2**31
MAX_FEATURES = 2**18
_FREEDOM = 4.0  # the degrees of freedom of the Student t that turns a deviation into nats
_NATS = (_FREEDOM + 1) / 2
_AHEAD = 8  # features, whose sums are asked for in advance
_UNSEEN = 0.5  # events that every feature is credited with
_REGULAR = 1.5  # the mean square root of a count from which its absence is looked for


class Ledger(NamedTuple):
    """A key holds a pair's two rows of the vocabulary, or one row and `ALONE` + family."""

    keys: NDArray[np.int64]
    families: NDArray[np.int32]
    sums: NDArray[np.float64]  # of root * each driver, then of root squared
    is_regular: NDArray[np.bool_]
    is_present: NDArray[np.bool_]  # all false but during `assess_features`
    regulars: NDArray[np.int32]
    places: NDArray[np.int32]  # open addressing: a feature's line, or -1
    sizes: NDArray[np.int64]  # how many features, and how many regulars


# What turns any feature's sums into a prediction for one window, and then what was found in it.
_PREDICTOR = np.dtype(
    [
        ("mean", "f8", (DRIVERS,)),  # sums @ mean is the expected root
        # sums @ explained @ sums is what the fit takes off the squares. It is a lower triangle.
        ("explained", "f8", (DRIVERS, DRIVERS)),
        ("unit", "f8"),  # that the sums are written in
        ("scale", "f8"),  # from a sum of squared residuals to this window's variance
        ("leverage", "f8"),  # what the fit's own uncertainty multiplies the variance by
        ("doubt", "f8"),  # more variance, for each unit of the expected count
        ("drivers", "f8", (DRIVERS,)),
        ("ridge", "f8", (DRIVERS,)),
        ("inverse", "f8", (DRIVERS, DRIVERS)),
        ("distance", "f8"),  # of the values from their prediction: squared Hellinger, up to 1
        ("excess", "f8", (PAIRS + 1, 2)),  # the mean of `totals` in each kind of family
    ]
)
# The pairs are for rare features, then regular ones.
_FAMILY = np.dtype(
    [
        ("churn", "f8"),  # more variance, where new features are an everyday thing
        ("bars", "f8", (2,)),  # the nats that are nothing special
        ("peaks", "f8", (2,)),  # the most nats
        ("totals", "f8", (2,)),  # the nats over the bar
        ("distance", "f8"),  # squared differences of roots, beyond chance
        ("new", "f8"),  # features that the ledger lacks
    ]
)
# `feature` is a place in the window's features, or -1 - line for an absent one.
_MARK = np.dtype([("feature", "i8"), ("count", "f8"), ("expected", "f8")])


class Marks(NamedTuple):
    """Room for the assessment of one window."""

    predictor: NDArray[Any]  # one line
    families: NDArray[Any]
    odd: NDArray[Any]  # the features over their bar

    @classmethod
    def for_listing(cls, listing: Listing) -> "Marks":
        odd = np.empty(len(listing.features) + MAX_FEATURES, _MARK)  # Little of it is touched.
        return cls(np.zeros(1, _PREDICTOR), np.zeros(len(listing.members), _FAMILY), odd)


def ledger(capacity: int) -> Ledger:
    return Ledger(
        np.zeros(capacity, np.int64),
        np.zeros(capacity, np.int32),
        np.zeros((capacity, DRIVERS + 1)),
        np.zeros(capacity, np.bool_),
        np.zeros(capacity, np.bool_),
        np.zeros(capacity, np.int32),
        np.full(2 * capacity, -1, np.int32),
        np.zeros(2, np.int64),
    )


def resized(old: Ledger, kept: NDArray[np.bool_], capacity: int) -> Ledger:
    """A ledger of only the `kept` lines, to replace `old`. `capacity` is a power of two."""
    new = old if capacity == len(old.keys) else ledger(capacity)
    new.places.fill(-1)
    _copy_lines(old, kept, new)
    new.sums[new.sizes[0] : len(kept)] = 0
    new.is_regular[new.sizes[0] : len(kept)] = False
    return new


def ledger_record(held: Ledger) -> Record:
    size, regulars = held.sizes
    return {
        "capacity": len(held.keys),
        "keys": held.keys[:size],
        "families": held.families[:size],
        "sums": held.sums[:size],
        "regulars": held.regulars[:regulars],
    }


def restored_ledger(saved: Saved, families: int, rows: int) -> Ledger:
    """For a vocabulary of so many `rows`. The hash table is built anew."""
    capacity = saved.whole("capacity", 1, MAX_FEATURES)
    keys = saved.array("keys", np.int64, within=(1, rows << 32))
    size = len(keys)
    saved.require(capacity.bit_count() == 1 and size <= capacity, "capacity")
    regulars = saved.array("regulars", np.int32, within=(0, size))
    saved.require(len(np.unique(regulars)) == len(regulars), "regulars")
    held = ledger(capacity)
    held.keys[:size], held.sums[:size] = keys, saved.floats("sums", size, DRIVERS + 1)
    held.families[:size] = saved.array("families", np.int32, (size,), (0, families))
    held.is_regular[regulars] = True
    resized(held, np.ones(size, np.bool_), capacity)
    held.regulars[: len(regulars)] = regulars  # Their order is that of the sums over them.
    return held


def forget(held: Ledger, rows: NDArray[np.int64]) -> None:
    """Drop, in place, the features that have any of these rows of the vocabulary."""
    stays = np.ones(rows.max(initial=0) + 2, np.bool_)  # The last stands for all that are higher.
    stays[rows] = False
    keys = held.keys[: held.sizes[0]]
    kept = stays.take(keys >> 32, mode="clip") & stays.take(keys & 0xFFFFFFFF, mode="clip")
    resized(held, kept, len(held.keys))


@step
def _place(held: Ledger, key: int) -> int:
    """Where `key` is among the places, or would go."""
    mask = len(held.places) - 1
    place = scatter(key, mask)
    while held.places[place] >= 0 and held.keys[held.places[place]] != key:
        place = (place + 1) & mask
    return place


@kernel
def _copy_lines(old: Ledger, kept: NDArray[np.bool_], new: Ledger) -> None:
    """The two may be one ledger."""
    size = regulars = 0
    for line in range(len(kept)):
        if kept[line]:
            new.keys[size], new.families[size] = old.keys[line], old.families[line]
            for column in range(DRIVERS + 1):
                new.sums[size, column] = old.sums[line, column]
            new.is_regular[size], new.regulars[regulars] = old.is_regular[line], size
            regulars += new.is_regular[size]
            size += 1
    new.sizes[0], new.sizes[1] = size, regulars
    for line in range(size):
        new.places[_place(new, new.keys[line])] = line


@step
def _key(feature: Line, rows: NDArray[np.int64]) -> int:
    """Zero if the vocabulary lacks a value: no feature has that key, as row 0 is a tick's."""
    if feature.first < 0:
        return int(ALONE + feature.family)
    first, second = rows[feature.first], rows[feature.second]
    if feature.first == feature.second:
        second = ALONE + feature.family
    return 0 if first < 0 or second < 0 else int(first << 32 | second)


@vector_step
def _predict(held: Ledger, line: int, predictor: Line) -> tuple[float, float]:
    """A feature's expected root, and its sum of squared residuals."""
    if line < 0:
        return 0.0, 0.0
    root, squares = 0.0, held.sums[line, DRIVERS]
    for one in range(DRIVERS):
        root += held.sums[line, one] * predictor.mean[one]
        part = 0.0
        for other in range(one + 1):
            part += predictor.explained[one, other] * held.sums[line, other]
        squares -= part * held.sums[line, one]
    return max(root, 0.0), max(squares, 0.0) / predictor.unit


@step
def assess_features(
    held: Ledger, features: Features, rows: NDArray[np.int64], families: int, marks: Marks
) -> int:
    """Measure the surprise of each feature and absent regular. Returns how many stand out."""
    listed, size, predictor = len(features), 0, marks.predictor[0]
    for at in range(listed):  # In a short loop of their own, the waits for memory overlap.
        key = _key(features[at], rows)
        features[at].line = held.places[_place(held, key)] if key else -1
    for at in range(listed + held.sizes[1]):
        if at < listed:
            line, family, count = features[at].line, features[at].family, features[at].count
            prefetch(held.sums, (DRIVERS + 1) * features[min(at + _AHEAD, listed - 1)].line)
            regular = line >= 0 and held.is_regular[line]
            marks.families[family].new += line < 0
            if regular:
                held.is_present[line] = True
        else:
            line, count, regular = held.regulars[at - listed], 0.0, True
            family, present = held.families[line], held.is_present[line]
            held.is_present[line] = False
            if present or family >= families:
                continue
        own, kind = marks.families[family], 1 if regular else 0
        root, squares = _predict(held, line, predictor)
        variance = (squares + _UNSEEN) * predictor.scale + own.churn
        # No count is held to be steadier than a Poisson one.
        variance = (
            max(variance, min(root, 1.0) / 4) * predictor.leverage + predictor.doubt * root**2
        )
        gap = (math.sqrt(count) - root) ** 2
        own.distance += max(gap - 1, 0.0)
        ratio = gap / (_FREEDOM * variance)
        # Most features are too ordinary to be worth a logarithm, which is under its argument.
        if _NATS * ratio <= min(own.peaks[kind], own.bars[kind]):
            continue
        nats = _NATS * math.log1p(ratio)
        own.peaks[kind] = max(own.peaks[kind], nats)
        if nats > own.bars[kind]:
            own.totals[kind] += nats - own.bars[kind]
            mark = marks.odd[size]
            mark.feature, mark.count = at if at < listed else -1 - line, count
            mark.expected = root**2 + squares * predictor.scale
            size += 1
    return size


@step
def record_features(
    held: Ledger,
    features: Features,
    rows: NDArray[np.int64],
    drivers: NDArray[np.float64],
    weight: float,
    total_weight: float,
) -> None:
    """Add a window to the sums, and update the list of regulars. The first driver is 1."""
    for at in range(len(features)):
        feature = features[at]
        key = _key(feature, rows)
        line, place = feature.line, 0
        if not (0 <= line < held.sizes[0] and held.keys[line] == key):
            place = _place(held, key)
            line = held.places[place]
        if line < 0:
            if not key or held.sizes[0] == len(held.keys):
                continue
            line = held.sizes[0]
            held.places[place] = line
            held.keys[line], held.families[line] = key, feature.family
            held.sizes[0] += 1
        root = math.sqrt(feature.count)
        for driver in range(DRIVERS):
            held.sums[line, driver] += weight * root * drivers[driver]
        held.sums[line, DRIVERS] += weight * feature.count
        if not held.is_regular[line] and held.sums[line, 0] >= _REGULAR * total_weight:
            held.is_regular[line] = True
            held.regulars[held.sizes[1]] = line
            held.sizes[1] += 1
    kept = 0
    for at in range(held.sizes[1]):
        line = held.regulars[at]
        held.is_regular[line] = held.sums[line, 0] >= _REGULAR * total_weight
        held.regulars[kept] = line
        kept += held.is_regular[line]
    held.sizes[1] = kept
