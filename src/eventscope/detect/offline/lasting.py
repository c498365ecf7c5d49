"""Steps and drifts: changes that outlast the reach of a series' level.

Both compare two stretches of blocks by a quasi-Poisson likelihood ratio, with the dispersion that
neighbouring blocks show.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eventscope.detect.offline.expectation import REACH
from eventscope.detect.offline.search import PEAK
from eventscope.detect.statistic import TINY, deviances

Blocks = NDArray[np.float64]  # by series and block

_SIDE = 6  # blocks on each side of a step
_ABRUPT = 0.6  # the part of a step that the level must take within three blocks
_APART = 0.9  # of the pairs of blocks across a change, which must differ its way
_SETTLED = 0.12  # the part of a drift that counts as not having moved yet


def lasting_changes(
    blocks: NDArray[np.float64], tide: NDArray[np.float64], least: float, may_grow: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The steps and the drifts by a ratio of at least `least`, as peaks in blocks.

    Their `expected` is at the level before. A series that `may_grow` has no drift in steady growth.
    The series are shares of a whole whose log level is `tide`. A change must hold with it
    and without.
    """
    size = blocks.shape[2]
    if size <= 2 * REACH + 1:
        return np.zeros(0, PEAK), np.zeros(0, PEAK)
    series = np.flatnonzero(blocks[:, 2].max(axis=1) >= least * blocks[:, 2].min(axis=1))
    observed, shape, levels = blocks[series].swapaxes(0, 1)
    sums = np.pad(blocks[series, :2].cumsum(axis=2), [(0, 0), (0, 0), (1, 0)]).swapaxes(0, 1)
    steps = _steps(sums, np.log(np.maximum(levels, TINY)), least)
    drifts = _drifts(sums, levels, least**2, may_grow)
    jumps = np.abs(np.log(np.maximum(levels[:, 3:], TINY) / np.maximum(levels[:, :-3], TINY)))
    moves = np.log(np.maximum(levels.max(axis=1), TINY) / np.maximum(levels.min(axis=1), TINY))
    drifts = drifts[(jumps.max(axis=1, initial=0) < _ABRUPT * moves)[drifts["series"]]]
    steps = steps[_holds(steps, tide[steps["first"] + 2] - tide[steps["first"] - 3], least)]
    drifts = drifts[_holds(drifts, tide[-1 - size // 8] - tide[size // 8], least)]
    ratios = observed / np.maximum(shape, TINY)
    sides = np.arange(-REACH, 0), np.arange(REACH)
    steps = steps[_are_apart(ratios, steps, *(steps["first"][:, None] + side for side in sides))]
    drifts = drifts[_are_apart(ratios, drifts, np.arange(size // 4), -1 - np.arange(size // 4))]
    for found in (steps, drifts):
        if len(found):
            noise = _dispersion(observed[found["series"]], shape[found["series"]])
            found["nats"] = size / 3 * np.log1p(found["deviance"] / noise / (size / 3))
        found["series"] = series[found["series"]]
    return steps, drifts


def _holds(found: NDArray[Any], tide: NDArray[np.float64], least: float) -> NDArray[np.bool_]:
    moves = np.log((found["observed"] + 0.5) / np.maximum(found["expected"], TINY)) + tide
    return np.asarray(np.where(found["side"], -moves, moves) >= np.log(least))


def _are_apart(
    ratios: Blocks, found: NDArray[Any], before: NDArray[np.intp], after: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Whether the blocks differ as a rule, and not by a few bursts (Mann and Whitney's count)."""
    was, now = (ratios[found["series"][:, None], blocks] for blocks in (before, after))
    moves = (now[:, :, None] - was[:, None]) * np.where(found["side"], -1, 1)[:, None, None]
    return np.asarray((moves > 0).sum(axis=(1, 2)) >= _APART * was.shape[1] * now.shape[1])


def _contrast(before: NDArray[np.float64], after: NDArray[np.float64]) -> Blocks:
    """The deviance between two stretches, each observed and shape."""
    pooled = (before[0] + after[0]) / np.maximum(before[1] + after[1], TINY)
    return np.asarray(sum(np.abs(deviances(side[0], pooled * side[1])) for side in (before, after)))


def _level(stretch: NDArray[np.float64]) -> Blocks:
    return np.asarray((stretch[0] + 0.5) / np.maximum(stretch[1], TINY))


def _dispersion(observed: Blocks, shape: Blocks) -> NDArray[np.float64]:
    """From blocks that are two apart, by a mean in which the few steps count for little."""
    both = np.stack([observed, shape])
    nats = _contrast(both[..., :-2], both[..., 2:])
    used = np.maximum((observed[:, :-2] + observed[:, 2:] > 0).sum(axis=1), 1)
    mean = nats.sum(axis=1) / used
    for _ in range(4):
        mean = np.minimum(nats, 3 * mean[:, None]).sum(axis=1) / used
    return np.asarray(np.maximum(2.5 * mean, 1.0))


def _peaks(
    sums: NDArray[np.float64],
    series: NDArray[np.intp],
    spans: tuple[NDArray[np.intp], NDArray[np.intp]],
    level: NDArray[np.float64],
    nats: NDArray[np.float64],
) -> NDArray[Any]:
    found = np.zeros(len(series), PEAK)
    found["series"], (found["first"], found["end"]), found["deviance"] = series, spans, nats
    found["observed"], shape = sums[:, series, spans[1]] - sums[:, series, spans[0]]
    found["expected"] = shape * level
    found["side"] = found["observed"] < found["expected"]
    return found


def _steps(sums: NDArray[np.float64], logs: Blocks, least: float) -> NDArray[Any]:
    size = logs.shape[1]
    cuts = np.arange(REACH, size - REACH + 1)
    jumps = logs[:, cuts + 1] - logs[:, cuts - 2]
    series, at = np.nonzero(np.abs(jumps) >= np.log(least))  # Few cuts are worth a closer look.
    aways = np.arange(-_SIDE, _SIDE + 1, _SIDE // 2)[:, None]
    near = sums[:, series, np.clip(cuts[at] + aways, 0, size)]
    before, after = near[:, 2] - near[:, 0], near[:, 4] - near[:, 2]
    level = _level(before)
    moves = np.log(_level(after) / level)
    is_step = np.minimum(np.abs(moves), jumps[series, at] * np.sign(moves)) >= np.maximum(
        np.log(least), _ABRUPT * np.minimum(np.abs(moves), 2)
    )
    # What the two sides move within themselves is a trend, and no part of the step.
    early, middle, late = np.diff(np.log(_level(np.diff(near, axis=1))), axis=0) * np.sign(moves)
    is_step &= middle - np.maximum(np.minimum(early, late), 0) >= np.log(least)
    nats = np.zeros(jumps.shape)
    nats[series, at] = _contrast(before, after) * is_step
    is_top = nats > 0
    for away in range(1, REACH):
        is_top[:, away:] &= nats[:, away:] > nats[:, :-away]
        is_top[:, :-away] &= nats[:, :-away] >= nats[:, away:]
    kept = is_top[series, at]
    series, at, move, level = series[kept], at[kept], moves[kept], level[kept]
    first = cuts[at]
    is_followed = np.append(series[1:] == series[:-1], False)[: len(series)]
    end = np.where(is_followed, np.roll(first, -1), size)
    found = _peaks(sums, series, (first, end), level, nats[series, at])
    found["side"] = move < 0
    # A step back to the level before is only the end of the last one.
    is_back = np.roll(is_followed, 1) & (np.abs(move + np.roll(move, 1)) < np.abs(move) / 2)
    is_back &= ~np.roll(is_back, 1)
    # So is one back to the level of most of the past, from a rise that was too slow to be a step.
    past = [np.median(logs[own, :cut]) for own, cut in zip(series, first, strict=True)]
    later = np.log(_level(sums[:, series, end] - sums[:, series, first]))
    is_back |= np.abs(later - past) < np.abs(move) / 4
    return np.asarray(found[~is_back])


def _drifts(
    sums: NDArray[np.float64], levels: Blocks, least: float, may_grow: bool
) -> NDArray[Any]:
    size = levels.shape[1]
    before, after = sums[..., size // 4], sums[..., -1] - sums[..., -1 - size // 4]
    was, now = _level(before), _level(after)
    moves = np.log(now / was)
    (series,) = np.nonzero(np.abs(moves) >= np.log(least))
    was, now, nats = was[series], now[series], _contrast(before[:, series], after[:, series])
    done = (levels[series] - was[:, None]) / (now - was)[:, None]
    first = size - (done[:, ::-1] < _SETTLED).argmax(axis=1)
    end = size - (done[:, ::-1] < 1 - _SETTLED).argmax(axis=1)
    end = np.where(end > size - size // 3, size, end + 1)  # It may not be over.
    first = np.minimum(first, end - 1)
    found = _peaks(sums, series, (first, end), was, nats)
    is_kept = (found["side"] == (moves[series] < 0)) & (
        np.abs(done - 0.5).max(axis=1, initial=0) < 1
    )
    if may_grow:  # Growth, be it by a sum or by a share, is under way from the start.
        early = np.log(
            np.maximum(levels[series, size // 3], TINY)
            / np.maximum(levels[series, REACH // 2], TINY)
        )
        is_kept &= np.maximum(np.abs(early / moves[series]), np.abs(done[:, size // 3])) < _SETTLED
    return np.asarray(found[is_kept])
