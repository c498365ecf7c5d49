"""The decomposer: share a window's events among components, given a prior.

Both methods sweep the same collapsed conditional,

    p(k) ~ (ticks[t, k] + prior) * prod_m (values[m][u, k] + prior) / (totals[k] + prior),

in which the event's own part is left out of the counts. Gibbs sampling draws a component from it
for each event. The variational method (CVB0) keeps the distribution itself, once for each cell.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step, vector_kernel, vector_step
from eventscope.cubescope.coding import Prior, encode, posterior_means, rescale
from eventscope.cubescope.cube import Cube, Table
from eventscope.errors import LimitError

GIBBS_SWEEPS = 20
MAX_GIBBS_EVENTS = 50_000_000  # in a window: each has its own assignment
_MOST_SWEEPS = 40
_SETTLED = 0.003  # the share of events that a sweep still moves
SAMPLE = 6_000  # the most cells that the variational method sweeps


class Tally(NamedTuple):
    """The counts of a decomposition under way."""

    counts: Table
    totals: NDArray[np.float64]  # events in each component
    shares: NDArray[np.float64]  # room for one event's conditional

    @classmethod
    def empty(cls, prior: Prior) -> "Tally":
        return cls(np.zeros(prior.counts.shape), *np.zeros((2, prior.counts.shape[1])))


def variational(cube: Cube, prior: Prior, random: np.random.Generator) -> Table:
    """Expected counts. A large window is fitted on a sample, then refined on all its cells."""
    sample = _shuffled_sample(cube, random)
    tally = Tally.empty(prior)
    shares = np.zeros((len(sample.cells), len(tally.totals)))
    # Components that start alike would stay alike, so the first pass draws instead of sharing.
    _seed(sample, prior, tally, shares, random.random(len(shares)))
    events = sample.counts.sum()
    for _ in range(_MOST_SWEEPS):
        if variational_sweep(sample, prior, tally, shares) < _SETTLED * events:
            break
    counts = np.maximum(tally.counts, 0)
    if len(cube.cells) > SAMPLE:
        for _ in range(3):
            counts = encode(cube, posterior_means(cube, prior, counts)).counts
    return counts


def gibbs(cube: Cube, prior: Prior, random: np.random.Generator) -> Table:
    """The counts after `GIBBS_SWEEPS` sweeps over every event."""
    if cube.counts.sum() > MAX_GIBBS_EVENTS:
        raise LimitError(
            f"Gibbs sampling takes at most {MAX_GIBBS_EVENTS:,} events in a window. "
            "Shorten --window, or use the variational method."
        )
    events = random.permutation(np.repeat(np.arange(len(cube.cells)), cube.counts.astype(np.int64)))
    tally, assigned = Tally.empty(prior), np.full(len(events), -1)
    for _ in range(GIBBS_SWEEPS):
        gibbs_sweep(cube, prior, tally, events, assigned, random.random(len(events)))
    return tally.counts


def _shuffled_sample(cube: Cube, random: np.random.Generator) -> Cube:
    counts = cube.counts
    if len(counts) > SAMPLE:
        # Systematic sampling of events, so that heavy cells keep their proportions.
        ends = np.floor(np.cumsum(counts) * (SAMPLE / counts.sum()) + random.random())
        counts = np.diff(ends, prepend=0)
    order = random.permutation(np.flatnonzero(counts))
    return cube._replace(cells=cube.cells[order], counts=counts[order])


@vector_step
def _conditional(values: NDArray[np.uint32], prior: Prior, tally: Tally) -> None:
    """Put in `tally.shares` the distribution of the component of one more event with `values`."""
    shares = tally.shares
    for k in range(len(shares)):
        shares[k] = prior.counts[values[0], k] + max(tally.counts[values[0], k], 0.0)
    for group in range(1, len(values)):
        value = values[group]
        for k in range(len(shares)):
            count = prior.counts[value, k] + max(tally.counts[value, k], 0.0)
            shares[k] *= count / (prior.totals[group, k] + tally.totals[k])
        if group % 8 == 0:  # A longer product could underflow.
            rescale(shares)
    rescale(shares)


@step
def _draw(shares: NDArray[np.float64], uniform: float) -> int:
    drawn = 0
    for k in range(len(shares) - 1):  # to the end, as an early exit cannot be predicted
        uniform -= shares[k]
        drawn += uniform >= 0
    return drawn


@step
def _add(values: NDArray[np.uint32], tally: Tally, k: int, events: float) -> None:
    tally.totals[k] += events
    for value in values:
        tally.counts[value, k] += events


@vector_kernel
def gibbs_sweep(
    cube: Cube,
    prior: Prior,
    tally: Tally,
    events: NDArray[np.int64],
    assigned: NDArray[np.int64],
    uniforms: NDArray[np.float64],
) -> None:
    """Draw again the component of each event, given by its cell; -1 is not yet assigned."""
    for event in range(len(events)):
        values = cube.cells[events[event]]
        if assigned[event] >= 0:
            _add(values, tally, assigned[event], -1.0)
        _conditional(values, prior, tally)
        assigned[event] = _draw(tally.shares, uniforms[event])
        _add(values, tally, assigned[event], 1.0)


@kernel
def _seed(
    cube: Cube, prior: Prior, tally: Tally, shares: Table, uniforms: NDArray[np.float64]
) -> None:
    for cell in range(len(cube.cells)):
        _conditional(cube.cells[cell], prior, tally)
        k = _draw(tally.shares, uniforms[cell])
        shares[cell, k] = 1.0
        _add(cube.cells[cell], tally, k, cube.counts[cell])


@vector_kernel
def variational_sweep(cube: Cube, prior: Prior, tally: Tally, shares: Table) -> float:
    """Update each cell's `shares` among the components. Returns how many events moved."""
    moved = 0.0
    for cell in range(len(cube.cells)):
        values, own, events = cube.cells[cell], shares[cell], cube.counts[cell]
        _add_shared(values, tally, own, -1.0)
        _conditional(values, prior, tally)
        for k in range(len(own)):
            new = tally.shares[k]
            moved += events * abs(new - own[k]) / 2
            tally.shares[k] = events * new - (events - 1) * own[k]
            own[k] = new
        _add_shared(values, tally, tally.shares, 1.0)
    return moved


@step
def _add_shared(
    values: NDArray[np.uint32], tally: Tally, shares: NDArray[np.float64], sign: float
) -> None:
    for k in range(len(shares)):
        tally.totals[k] += sign * shares[k]
    for value in values:
        for k in range(len(shares)):
            tally.counts[value, k] += sign * shares[k]
