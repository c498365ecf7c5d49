"""The decomposer: share a window's events among components, given a prior.

Both methods sweep the same collapsed conditional,

    p(k) ~ (ticks[t, k] + prior) * prod_m (values[m][u, k] + prior) / (totals[k] + prior),

in which the event's own part is left out of the counts. Gibbs sampling draws a component from it
for each event. The variational method (CVB0) keeps the distribution itself, once for each cell.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.cubescope.coding import LONGEST_PRODUCT, Prior, encode, posterior_means
from eventscope.cubescope.cube import Cube, Table
from eventscope.cubescope.lanes import LANES, Lanes, load, positive, spread, store, total, widened
from eventscope.errors import LimitError

GIBBS_SWEEPS = 20
MAX_GIBBS_EVENTS = 50_000_000  # in a window: each has its own assignment
_MOST_SWEEPS = 40
_SETTLED = 0.003  # the share of events that a sweep still moves
SAMPLE = 6_000  # the most cells that the variational method sweeps


class Tally(NamedTuple):
    """A decomposition under way. Its tables are `widened`, with components that get no events."""

    counts: Table
    totals: Table  # one line: the events in each component
    prior_counts: Table
    prior_totals: Table
    shares: Table  # one line: room for an event's conditional
    units: Table  # the shares of an event in each component, and lastly of one in none

    @classmethod
    def empty(cls, prior: Prior) -> "Tally":
        counts, components = widened(prior.counts), prior.counts.shape[1]
        totals, shares = np.zeros((2, 1, counts.shape[1]))
        units = widened(np.eye(components + 1, components))
        return cls(np.zeros(counts.shape), totals, counts, widened(prior.totals, 1), shares, units)

    @property
    def components(self) -> int:
        return len(self.units) - 1

    @property
    def found(self) -> Table:
        return np.maximum(self.counts[:, : self.components], 0)


def variational(cube: Cube, prior: Prior, random: np.random.Generator) -> Table:
    """Expected counts. A large window is fitted on a sample, then refined on all its cells."""
    sample, tally = _shuffled_sample(cube, random), Tally.empty(prior)
    # Components that start alike would stay alike, so the first pass draws instead of sharing.
    cells, assigned = np.arange(len(sample.cells)), np.full(len(sample.cells), tally.components)
    gibbs_sweep(sample, cells, True, tally, assigned, random.random(len(assigned)))
    shares, events = tally.units[assigned], sample.counts.sum()
    for _ in range(_MOST_SWEEPS):
        if variational_sweep(sample, tally, shares) < _SETTLED * events:
            break
    counts = tally.found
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
    tally = Tally.empty(prior)
    assigned = np.full(len(events), tally.components)
    for _ in range(GIBBS_SWEEPS):
        gibbs_sweep(cube, events, False, tally, assigned, random.random(len(events)))
    return tally.found


def _shuffled_sample(cube: Cube, random: np.random.Generator) -> Cube:
    counts = cube.counts
    if len(counts) > SAMPLE:
        # Systematic sampling of events, so that heavy cells keep their proportions.
        ends = np.floor(np.cumsum(counts) * (SAMPLE / counts.sum()) + random.random())
        counts = np.diff(ends, prepend=0)
    order = random.permutation(np.flatnonzero(counts))
    return cube._replace(cells=cube.cells[order], counts=counts[order])


@step
def _conditional(values: NDArray[np.uint32], tally: Tally, shares: Table, line: int) -> float:
    """Fill `tally.shares` for an event with `values`, whose own part is a `line` of `shares`.

    Returns what they add up to.
    """
    mass = 1.0
    for first in range(1, len(values), LONGEST_PRODUCT):
        sums = spread(0.0)
        for k in range(0, shares.shape[1], LANES):
            own = load(shares, line, k)
            others = load(tally.totals, 0, k) - own
            if first == 1:
                odds = _smoothed(tally, values[0], k, own)
            else:
                odds = load(tally.shares, 0, k) / spread(mass)
            for group in range(first, min(first + LONGEST_PRODUCT, len(values))):
                below = load(tally.prior_totals, group, k) + others
                odds = odds * (_smoothed(tally, values[group], k, own) / below)
            store(tally.shares, 0, k, odds)
            sums = sums + odds
        mass = total(sums)
    return mass


@step
def _smoothed(tally: Tally, value: int, k: int, own: Lanes) -> Lanes:
    return load(tally.prior_counts, value, k) + positive(load(tally.counts, value, k) - own)


@step
def _add(values: NDArray[np.uint32], tally: Tally, k: int, events: Lanes) -> None:
    store(tally.totals, 0, k, load(tally.totals, 0, k) + events)
    for group in range(len(values)):
        store(tally.counts, values[group], k, load(tally.counts, values[group], k) + events)


@kernel
def gibbs_sweep(
    cube: Cube,
    events: NDArray[np.int64],
    as_one: bool,
    tally: Tally,
    assigned: NDArray[np.int64],
    uniforms: NDArray[np.float64],
) -> None:
    """Draw again the component of each event, given by its cell.

    `assigned` has lines of `tally.units`. `as_one` has a cell's other events follow.
    """
    units = tally.units
    for event in range(len(events)):
        cell, before = events[event], assigned[event]
        values = cube.cells[cell]
        mark = uniforms[event] * _conditional(values, tally, units, before)
        passed, drawn = 0.0, 0
        for k in range(len(units) - 2):  # to the end, as an early exit cannot be predicted
            passed += tally.shares[0, k]
            drawn += passed <= mark
        assigned[event], weight = drawn, spread(cube.counts[cell] if as_one else 1.0)
        for k in range(0, units.shape[1], LANES):
            _add(values, tally, k, weight * (load(units, drawn, k) - load(units, before, k)))


@kernel
def variational_sweep(cube: Cube, tally: Tally, shares: Table) -> float:
    """Update each cell's `shares` among the components. Returns how many events moved."""
    moved = spread(0.0)
    for cell in range(len(cube.cells)):
        values, events = cube.cells[cell], spread(cube.counts[cell])
        mass = spread(_conditional(values, tally, shares, cell))
        for k in range(0, shares.shape[1], LANES):
            new = load(tally.shares, 0, k) / mass
            change = events * (new - load(shares, cell, k))
            store(shares, cell, k, new)
            _add(values, tally, k, change)
            moved = moved + positive(change)
    return total(moved)
