"""A series' expected counts: a base, times a factor for each cycle, times a local level.

Factors and levels are robust ratios of observed to expected, fitted in turn as in a median polish
(Tukey). The level is a running one, so it keeps steps and follows drifts, but passes over what is
brief. A factor is shrunk toward 1, the shape of the base, by empirical Bayes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import called_step, step, vector_step
from eventscope.detect.calendar import SUNDAY, Dates
from eventscope.detect.statistic import TINY
from eventscope.detect.unsigned import indices, unsigned
from eventscope.events.clock import HOUR, MINUTE

REACH = 4  # blocks on each side, from which a block has its level
_OUTLIER = 3.0  # standard deviations
_POISSON = 0.5  # the standard deviation of a Poisson count's root
_CLEAR = 16.0  # squared standard deviations at which one slot speaks for itself
_WILDEST = 8.0  # standard deviations, up to which a residual counts in full as noise
_SLIGHT = 0.05  # of what is expected of a slot's busiest visit
_REPEATED = 1.3  # times that, which its visits must bring in all: one alone is no cycle
_UNSEEN = 0.5  # events that a stretch with none is credited with


class Cycles(NamedTuple):
    """A cycle has slots, such as the hours of the day. A slot has visits, each a run of bins."""

    visits: NDArray[np.int64]  # first bin and end, by cycle and slot
    slots: NDArray[np.int64]  # each one's first visit, and past the last
    cycles: NDArray[np.int64]  # each one's first slot, and past the last
    days: NDArray[np.int64]  # the first bin of each stretch of 24 hours, and past the last

    @classmethod
    def of(cls, dates: Dates | None) -> "Cycles":
        visits, slots, cycles = [np.zeros((0, 2), np.int64)], [np.zeros(1, np.int64)], [0]
        for slot in _slots(dates) if dates else []:
            assert dates
            turns = (slot[1:] != slot[:-1]) | (dates.day[1:] != dates.day[:-1])
            bounds = np.concatenate([[0], np.flatnonzero(turns) + 1, [len(slot)]])
            order = slot[bounds[:-1]].argsort(kind="stable")
            sizes = np.bincount(slot[bounds[:-1]])
            if (sizes > 0).sum() > 1 and np.median(sizes[sizes > 0]) > 1 + (slot is dates.monthday):
                visits.append(np.column_stack([bounds[order], bounds[order + 1]]))
                slots.append(slots[-1][-1] + sizes[sizes > 0].cumsum())
                cycles.append(cycles[-1] + len(slots[-1]))
        day = int(np.bincount(dates.day - dates.day[0]).max()) if dates else 0
        days = np.zeros(2, np.int64)
        if dates:
            days = np.append(np.arange(0, max(len(dates.day) - day + 1, 1), day), len(dates.day))
        return cls(np.concatenate(visits), np.concatenate(slots), np.array(cycles), days)


def _slots(dates: Dates) -> list[NDArray[np.int64]]:
    """Each bin's slot in each cycle, from the plainest to the most particular."""
    hour, minutes = dates.second // HOUR, dates.second // (5 * MINUTE)
    is_off = (dates.weekday >= SUNDAY - 1).astype(np.int64)
    days = [is_off, dates.weekday, dates.is_holiday.astype(np.int64), dates.monthday]
    if (dates.day[1:] != dates.day[:-1]).all():
        return days
    finer = [minutes] if (hour[1:] == hour[:-1]).any() else []
    return [hour, is_off, 24 * is_off + hour, *days[1:], 24 * dates.weekday + hour, *finer]


class Fitted(NamedTuple):
    """One series, by bin."""

    edges: NDArray[np.int64]
    counts: NDArray[np.float64]
    shape: NDArray[np.float64]
    expected: NDArray[np.float64]


class Fit(NamedTuple):
    """One series' expectation, and room to work it out."""

    shape: NDArray[np.float64]  # by bin: the base times the cycles
    is_kept: NDArray[np.bool_]  # by bin: whether it is outside the incidents found so far
    levels: NDArray[np.float64]  # by block
    blocks: NDArray[np.float64]  # observed, shape, and the roots of both, by block
    sums: NDArray[np.float64]  # observed and expected, cumulative by bin
    visits: NDArray[np.float64]  # observed, expected, and the roots of both, by visit
    slots: NDArray[np.float64]  # observed, expected and median ratio, by slot
    ratios: NDArray[np.float64]

    @classmethod
    def blank(cls, bins: int, blocks: int) -> "Fit":
        return cls(
            np.zeros(bins),
            np.ones(bins, np.bool_),
            np.zeros(blocks),
            np.zeros((4, blocks)),
            np.zeros((2, bins + 1)),
            np.zeros((4, bins)),
            np.zeros((3, bins)),
            np.zeros(bins),
        )


@called_step
def fit_series(
    counts: NDArray[np.float64],
    base: NDArray[np.float64],
    cycles: Cycles,
    blocks: NDArray[np.int64],
    fit: Fit,
) -> None:
    """`blocks` has each block's first bin, and past the last."""
    for at in range(len(counts)):
        fit.shape[at] = base[at]
    # Blocks of under a day would follow the day's own cycle, so that is first fitted by whole days.
    if blocks[1] < cycles.days[1] and len(cycles.days) <= len(blocks):
        _sum_blocks(counts, cycles.days, fit)
        for day in range(len(cycles.days) - 1):
            fit.levels[day] = fit.blocks[0, day] / max(fit.blocks[1, day], TINY)
        _fit_cycles(counts, cycles, 1, cycles.days, fit)
    _fit_levels(counts, blocks, fit)
    if _fit_cycles(counts, cycles, len(cycles.cycles), blocks, fit):
        _fit_levels(counts, blocks, fit)


@step
def _sum_blocks(counts: NDArray[np.float64], blocks: NDArray[np.int64], fit: Fit) -> None:
    for block in range(len(blocks) - 1):
        seen = due = 0.0
        for at in indices(blocks[block], blocks[block + 1]):
            seen += counts[at] * fit.is_kept[at]
            due += fit.shape[at] * fit.is_kept[at]
        fit.blocks[0, block], fit.blocks[1, block] = seen, due


@called_step
def _fit_cycles(
    counts: NDArray[np.float64], cycles: Cycles, most: int, blocks: NDArray[np.int64], fit: Fit
) -> bool:
    is_stale, is_shaped = True, False
    for cycle in range(min(len(cycles.cycles) - 1, most)):
        observed = expected = 0.0
        for block in range(len(blocks) - 1 if is_stale else 0):
            for at in indices(blocks[block], blocks[block + 1]):
                observed += counts[at] * fit.is_kept[at]
                expected += fit.shape[at] * fit.levels[block] * fit.is_kept[at]
                fit.sums[0, unsigned(at + 1)], fit.sums[1, unsigned(at + 1)] = observed, expected
        slots = cycles.slots[cycles.cycles[cycle] : cycles.cycles[cycle + 1] + 1]
        is_stale = _fit_cycle(cycles.visits, slots, fit)
        is_shaped |= is_stale
    return is_shaped


@called_step
def _fit_levels(counts: NDArray[np.float64], blocks: NDArray[np.int64], fit: Fit) -> None:
    size, observed, expected = len(blocks) - 1, fit.blocks[0], fit.blocks[1]
    _sum_blocks(counts, blocks, fit)
    width = min(2 * REACH + 1, size)
    for block in range(size):
        first = min(max(block - REACH, 0), size - width)
        if 0 < block <= REACH or (block and block > size - width + REACH):
            fit.levels[block] = fit.levels[block - 1]
        else:
            fit.levels[block] = _centre(observed, expected, first, first + width, False, fit.ratios)
    _take_roots(fit.blocks, size)
    count = 0
    for block in range(size):
        fit.ratios[block] = _residual(fit.blocks, block, math.sqrt(fit.levels[block]))
        count += observed[block] + expected[block] > 0
    reach = _OUTLIER * _spread(fit.ratios[:size], count)
    for block in range(size):
        first, median = min(max(block - REACH, 0), size - width), fit.levels[block]
        seen, due = _inliers(fit.blocks, first, first + width, median, reach)
        fit.levels[block] = max(seen, _UNSEEN) / due if due > TINY else median
    apart = min(REACH, (size - width) // 2)
    if apart:
        _carry_trend(fit.levels, REACH, apart)
        _carry_trend(fit.levels, size - 1 - REACH, -apart)


@step
def _carry_trend(levels: NDArray[np.float64], edge: int, inward: int) -> None:
    """Near an end the running level stands still. A trend that held twice over goes on there."""
    middle = max(levels[edge + inward], TINY)
    outer, inner = levels[edge] / middle, middle / max(levels[edge + 2 * inward], TINY)
    trend = max(min(max(outer, min(inner**2, 1.0)), max(inner**2, 1.0)), TINY)
    for away in range(1, REACH + 1):
        steps = away / abs(inward)
        factor = trend**steps if trend > 1 else 1 + (1 - 1 / trend) * steps
        levels[edge - away if inward > 0 else edge + away] = levels[edge] * min(
            max(factor, 0.1), 10
        )


@called_step
def _fit_cycle(visits: NDArray[np.int64], slots: NDArray[np.int64], fit: Fit) -> bool:
    """Multiply the shape by the cycle's factors, unless it shows none."""
    size, own = len(slots) - 1, visits[slots[0] : slots[-1]]
    observed, expected, found = fit.visits[0], fit.visits[1], fit.slots
    for slot in range(size):
        seen = due = 0.0
        for visit in indices(slots[slot] - slots[0], slots[slot + 1] - slots[0]):
            first, end = unsigned(own[visit, 0]), unsigned(own[visit, 1])
            observed[visit] = fit.sums[0, end] - fit.sums[0, first]
            expected[visit] = fit.sums[1, end] - fit.sums[1, first]
            seen, due = seen + observed[visit], due + expected[visit]
        found[0, slot], found[1, slot] = seen, due
    if not _variance_between(found, size, 1.0)[2]:
        return False
    for slot in range(size):
        first, end = slots[slot] - slots[0], slots[slot + 1] - slots[0]
        _drop_slight(observed[first:end], expected[first:end])
        found[2, slot] = _centre(observed, expected, first, end, True, fit.ratios)
    _take_roots(fit.visits, len(own))
    residuals, count = fit.ratios[: len(own)], 0
    for slot in range(size):
        median, root = found[2, slot], math.sqrt(found[2, slot])
        for visit in indices(slots[slot] - slots[0], slots[slot + 1] - slots[0]):
            residuals[visit] = _residual(fit.visits, visit, root)
            count += observed[visit] + median * expected[visit] > 0
    spread = _spread(residuals, count)
    squares = _winsorised(residuals, _WILDEST * spread)[1]
    # Each slot's median fits one of its visits exactly.
    freedom = len(own) / (len(own) - size)
    noise = max(squares / max(count, 1), spread**2) * freedom / _POISSON**2
    spread *= math.sqrt(freedom)
    for slot in range(size):
        first, end = slots[slot] - slots[0], slots[slot + 1] - slots[0]
        sums = _inliers(fit.visits, first, end, found[2, slot], _OUTLIER * spread)
        is_repeated = sums[1] > _REPEATED * _highest(expected[first:end])
        found[0, slot], found[1, slot] = sums if is_repeated else (0.0, 0.0)
    mean, between, is_shown = _variance_between(found, size, noise)
    for slot in range(size if is_shown else 0):
        seen, due = max(found[0, slot], _UNSEEN), found[1, slot] * mean
        if due > TINY:
            alone = 1 - _CLEAR * _POISSON**2 * noise / (math.sqrt(seen) - math.sqrt(due)) ** 2
            weight = max(between * due / (between * due + noise), alone)
            ratio = seen / due
            factor = 1 + weight * (ratio - 1) if ratio > 1 else ratio**weight
            for visit in indices(slots[slot], slots[slot + 1]):
                for at in indices(visits[visit, 0], visits[visit, 1]):
                    fit.shape[at] *= factor
    return is_shown


@step
def _highest(items: NDArray[np.float64]) -> float:
    most = 0.0
    for item in items:
        most = max(most, item)
    return most


@step
def _drop_slight(observed: NDArray[np.float64], expected: NDArray[np.float64]) -> None:
    """Visits while a series is all but absent say nothing of its cycles."""
    least = _SLIGHT * _highest(expected)
    for at in range(len(expected)):
        if expected[at] < least:
            observed[at] = expected[at] = 0.0


@step
def _variance_between(
    found: NDArray[np.float64], size: int, noise: float
) -> tuple[float, float, bool]:
    """The slots' mean ratio, their variance beyond the noise, and whether they clearly differ."""
    seen = due = squares = largest = used = 0.0
    for slot in range(size):
        seen, due = seen + found[0, slot], due + found[1, slot]
    mean = max(seen, _UNSEEN) / max(due, TINY)
    for slot in range(size):
        if found[1, slot] > TINY:
            square = (
                4
                * (math.sqrt(found[0, slot] + 0.375) - math.sqrt(mean * found[1, slot] + 0.375))
                ** 2
            )
            squares, largest, used = squares + square, max(largest, square), used + 1
    is_shown = squares > noise * (used + _OUTLIER * math.sqrt(2 * used)) or largest > _CLEAR * noise
    return mean, max(squares - noise * (used - 1), 0.0) / max(seen, _UNSEEN), is_shown


@step
def _centre(
    observed: NDArray[np.float64],
    expected: NDArray[np.float64],
    first: int,
    end: int,
    cautious: bool,
    room: NDArray[np.float64],
) -> float:
    """Of the ratios; or, if they are `cautious`, the one nearest to 1 between their quartiles.

    So a slot moves only as far as three quarters of its visits do, and a few bursts teach nothing.
    """
    size = above = 0
    for at in indices(first, end):
        if expected[at] > TINY:
            ratio = room[unsigned(size)] = observed[at] / expected[at]
            size, above = size + 1, above + (ratio > 1)
    if not size:
        return 0.0
    if not cautious:
        return select(room, size, size // 2)
    quarter = (size + 1) // 4
    if above > quarter and size - above > quarter:
        return 1.0
    return select(room, size, quarter if above > quarter else size - 1 - quarter)


@called_step
def select(items: NDArray[np.float64], size: int, rank: int) -> float:
    """The item of that rank among the first `size`. Lower ones end up before it (quickselect)."""
    low, high = 0, size
    while high - low > 1:
        pivot, less = items[(low + high) // 2], low
        for at in indices(low, high):  # Lomuto's partition, with no branch to mispredict.
            item = items[at]
            items[at], items[unsigned(less)] = items[unsigned(less)], item
            less += item < pivot
        if rank < less:
            high = less
            continue
        equal = less
        for at in indices(less, high):
            item = items[at]
            items[at], items[unsigned(equal)] = items[unsigned(equal)], item
            equal += not item > pivot
        low = high if rank < equal else equal
    return float(items[rank])


@step
def _take_roots(lines: NDArray[np.float64], size: int) -> None:
    for line in range(2):
        for at in range(size):
            lines[2 + line, at] = math.sqrt(lines[line, at])


@step
def _residual(lines: NDArray[np.float64], at: int, root: float) -> float:
    """Its size, between the roots of what is observed and of `root` squared times the expected."""
    return float(abs(lines[2, at] - root * lines[3, at]))


@vector_step
def _winsorised(sizes: NDArray[np.float64], most: float) -> tuple[float, float]:
    """Their sum, and that of their squares."""
    total = squares = 0.0
    for at in range(len(sizes)):
        size = min(sizes[at], most)
        total, squares = total + size, squares + size * size
    return total, squares


@step
def _spread(residuals: NDArray[np.float64], count: int) -> float:
    """The standard deviation of the roots' residuals, from their winsorised mean size.

    The `count` leaves out those with nothing seen or due, as nights would make all else look wild.
    """
    mean = math.inf
    for _ in range(3):
        mean = _winsorised(residuals, 2.5 * mean)[0] / max(count, 1)
    return max(1.3 * mean, _POISSON)


@vector_step
def _inliers(
    lines: NDArray[np.float64], first: int, end: int, ratio: float, reach: float
) -> tuple[float, float]:
    """The sums over those whose root is within `reach` of what `ratio` gives."""
    seen, due, root = 0.0, 0.0, math.sqrt(ratio)
    for at in indices(first, end):
        is_near = _residual(lines, at, root) <= reach
        seen, due = seen + lines[0, at] * is_near, due + lines[1, at] * is_near
    return seen, due
