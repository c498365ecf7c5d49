"""A scan's regimes, frozen, so that the windows of any stream are known by the same names."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope.grid import Grid
from eventscope.cubescope.naming import regime_name
from eventscope.cubescope.results import Scan, scan
from eventscope.cubescope.settings import Request
from eventscope.cubescope.tallying import evidence, listed
from eventscope.events.tallies import Regimes, Tally
from eventscope.events.views import RegimePath, Stream
from eventscope.progress import Progress
from eventscope.text import clipped

_FEWEST_WINDOWS = 2  # with events, for a regime to be kept
_CLEAR = 1.2  # times its share elsewhere, for a value to name a regime
_WHOLE = 0.9  # of a window, for its volume to count
_LEAST_SPREAD = 0.05
# Among settings that repeat the scan's verdicts equally well, the first is taken.
_TRUSTS, _TOLLS = (0.1, 1.0, 0.01, 0.001, 1e-4, 1e-6), (2.0, 5.0, 0.5)


class _Windows(NamedTuple):
    """Those that hold events."""

    bounds: NDArray[np.int64]  # window `w` owns the rows `bounds[w]:bounds[w + 1]`
    pasts: NDArray[np.int64]  # the first tick after each
    events: NDArray[np.float64]
    begins_late: bool  # whether the stream may have begun within the first


def fit_regimes(stream: Stream, request: Request, progress: Progress) -> Regimes:
    """From the verdicts that a scan gave as each window closed, and not from its segments."""
    stream = replace(stream, start=None)
    found = scan(stream, request, progress)
    windows = _windows(stream, found.settings.window)
    names, verdicts = _verdicts(found)
    by_row, groups = np.repeat(verdicts, np.diff(windows.bounds)), len(names) + 1
    tallies = []
    for attribute in listed(stream):
        cells = attribute.codes.astype(np.int64) * groups + by_row
        counts = np.bincount(cells, stream.weights, (len(attribute.values) + 1) * groups)
        tallies.append(attribute.tally(counts.reshape(-1, groups)[:, :-1].astype(np.float64)))
    logs, known = np.log(windows.events), verdicts < len(names)
    typical = np.array([np.median(logs[verdicts == regime]) for regime in range(len(names))])
    strays = np.abs(logs[known] - typical[verdicts[known]])
    spread = max(round(1.25 * float(strays.mean()), 4), _LEAST_SPREAD)  # as if they were normal
    window, volumes = found.settings.window, np.exp(typical).round(2).tolist()
    choices = [
        Regimes(names, window, volumes, spread, trust, toll, tallies)
        for trust, toll in product(_TRUSTS, _TOLLS)
    ]
    mix = _mix_costs(tallies, stream, windows)
    return max(choices, key=lambda one: int((_judged(one, mix, windows) == verdicts).sum()))


def regime_path(regimes: Regimes, stream: Stream) -> RegimePath:
    """A window's verdict depends on no later event, and holds from the moment that it closes."""
    windows = _windows(replace(stream, start=None), regimes.window)
    verdicts = _judged(regimes, _mix_costs(regimes.tallies, stream, windows), windows)
    changes = np.flatnonzero(np.diff(verdicts, prepend=0))
    return RegimePath(regimes.names, windows.pasts[changes] - 1, verdicts[changes])


def _verdicts(found: Scan) -> tuple[list[str], NDArray[np.int64]]:
    """Names, the longest regime's first; and each window's place in them, or one past them."""
    given = found.windows.filter(found.windows["events"] > 0)["regime"].to_numpy()
    names: list[str] = []
    verdicts = np.full(len(given), -1)
    rows = found.regimes.sort("windows", descending=True, maintain_order=True).to_dicts()
    for row in rows:
        own = np.isin(given, [row["regime"], *row["merged"]])
        if own.sum() >= (_FEWEST_WINDOWS if names else 1):
            verdicts[own] = len(names)
            clear = [one for one in row["distinctive"] if one["share"] > _CLEAR * one["baseline"]]
            looks = regime_name(clear, row["volume"] / (rows[0]["volume"] or 1))
            names.append(f"{row['regime']}: {clipped(looks)}")
    return names, np.where(verdicts < 0, len(names), verdicts)


def _windows(stream: Stream, window: float) -> _Windows:
    grid, ticks, clock = Grid(stream, window, window), stream.ticks, stream.clock
    bounds, pasts = [0], []
    while bounds[-1] < len(ticks):
        number = grid.index(grid.time(ticks[bounds[-1]], clock))
        pasts.append(grid.first_ticks([grid.start(number + 1)], clock)[0])
        bounds.append(int(ticks.searchsorted(pasts[-1])))
    before = bounds if stream.weights is None else np.append(0, stream.weights.cumsum())[bounds]
    late = int(pasts[0]) - int(ticks[0]) < _WHOLE * clock.ticks(window)
    return _Windows(np.array(bounds), np.array(pasts), np.diff(before).astype(np.float64), late)


def _mix_costs(tallies: list[Tally], stream: Stream, windows: _Windows) -> NDArray[np.float64]:
    """In nats, by window and regime."""
    costs = np.zeros((len(windows.pasts), len(tallies[0].other)))
    weights = 1 if stream.weights is None else stream.weights
    for codes, lifts in evidence(tallies, stream):
        for regime, own in enumerate(lifts.T):
            costs[:, regime] -= np.add.reduceat(own[codes] * weights, windows.bounds[:-1])
    return costs


def _judged(regimes: Regimes, mix: NDArray[np.float64], windows: _Windows) -> NDArray[np.int64]:
    """Each window's regime: the last of the cheapest way through the windows up to it."""
    variance = regimes.spread**2 + 1 / np.array(regimes.volumes)
    strays = np.log(windows.events[:, None] / regimes.volumes) ** 2 / variance
    # Student's t, so that where the volume suits no regime, the mix decides.
    volume = 2 * np.log1p(strays / 3)
    volume[0] *= not windows.begins_late
    behind = np.full(len(regimes.names), regimes.toll)
    behind[0] = 0
    verdicts = np.empty(len(mix), np.int64)
    for window, costs in enumerate(regimes.trust * mix + volume):
        behind += costs
        verdicts[window] = best = behind.argmin()
        np.minimum(behind - behind[best], regimes.toll, out=behind)
    return verdicts
