"""What a window costs, in bits: under fixed probabilities, and under ones learned on the way."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.cubescope.cube import Cube, Table
from eventscope.cubescope.dispersion import ByGroup
from eventscope.cubescope.lanes import LANES, load, spread, store, total, widened

LONGEST_PRODUCT = 8  # of probabilities: more could underflow
_BITS = 1 / math.log(2)
_BLOCK = 256  # cells, whose logarithms are taken together: a call would clear the registers
_NEGLIGIBLE = 1e-6  # of an event: not worth a logarithm


class Prior(NamedTuple):
    """Dirichlet pseudo-counts, cut down to the values of one cube.

    A tick's line is a distribution over components. An attribute's column is one over its values,
    most of which the cube lacks, so their sums come apart.
    """

    counts: Table
    totals: Table  # a line for each group; line 0 is only room to work in
    means: Table  # the probabilities that the counts amount to


class Coding(NamedTuple):
    """A window coded with fixed probabilities."""

    bits: float
    tick_bits: NDArray[np.float64]
    counts: Table  # each value's events, shared among the components that explain them


class Misfit(NamedTuple):
    """The bits that probabilities refitted to one window would save on it, weighted."""

    values: float  # because the components' values differ
    mixture: float  # because the components' shares of the whole window differ
    jitter: float  # because its ticks differ from each other
    luck: float  # by chance alone; the other three leave this out
    by_group: ByGroup  # `values` for each attribute, before it is weighted


def encode(cube: Cube, probabilities: Table) -> Coding:
    """The cost -sum log2 sum_k B[tick, k] prod_m A[m][k, value], and who explains each event."""
    wide, components = widened(probabilities), probabilities.shape[1]
    tick_bits, counts = np.zeros(cube.starts[1]), np.zeros(wide.shape)
    room = np.empty((1, wide.shape[1] + _BLOCK))
    bits = _encode(cube.cells, cube.counts, wide, tick_bits, counts, room)
    return Coding(bits, tick_bits, np.ascontiguousarray(counts[:, :components]))


def tempered(cube: Cube, probabilities: Table, weights: ByGroup) -> Table:
    """Each attribute's probabilities to the power of its weight. At 0 it is left out of a code."""
    powers, starts = probabilities.copy(), cube.starts.tolist()
    for group, weight in enumerate(weights.tolist()):
        if weight < 1:
            powers[starts[group] : starts[group + 1]] **= weight
    return powers


def sequential_bits(
    cube: Cube, prior: Prior, probabilities: Table, weights: ByGroup | None = None
) -> float:
    """The cost of a window to a coder that starts from `prior` and has to learn the rest.

    This is the variational bound on the Bayesian code, with events shared among components as
    `probabilities` would share them. Bits-back coding attains it, so nothing is free. Each
    attribute's part of it counts for its weight.
    """
    weights = np.ones(len(prior.totals)) if weights is None else weights
    powers = tempered(cube, probabilities, weights)
    coding = encode(cube, powers)
    entropy = coding.bits + _BITS * float((coding.counts * np.log(powers)).sum())
    return _dirichlet_bits(cube, prior, coding.counts, weights) + entropy


def posterior_means(cube: Cube, prior: Prior, counts: Table) -> Table:
    means = prior.counts + counts
    ticks = cube.starts[1]
    means[:ticks] /= means[:ticks].sum(axis=1, keepdims=True)
    means[ticks:] /= np.repeat(
        prior.totals[1:] + counts[:ticks].sum(axis=0), np.diff(cube.starts[1:]), axis=0
    )
    return means


@kernel
def _encode(
    all_cells: NDArray[np.uint32],
    all_events: NDArray[np.float64],
    probabilities: Table,
    tick_bits: NDArray[np.float64],
    counts: Table,
    room: Table,
) -> float:
    """`room` is a line for one cell's shares, and then for the likelihoods of a block of cells."""
    width, groups, bits = counts.shape[1], all_cells.shape[1], 0.0
    for start in range(0, len(all_cells), _BLOCK):
        cells, events = all_cells[start : start + _BLOCK], all_events[start : start + _BLOCK]
        likelihoods = room[0, width:]
        for cell in range(len(cells)):
            likelihood = 1.0
            for first in range(0, groups, LONGEST_PRODUCT):
                if first:
                    tick_bits[cells[cell, 0]] -= events[cell] * math.log(likelihood) * _BITS
                sums = spread(0.0)
                for k in range(0, width, LANES):
                    shares = load(room, 0, k) / spread(likelihood) if first else spread(1.0)
                    for group in range(first, min(first + LONGEST_PRODUCT, groups)):
                        shares = shares * load(probabilities, cells[cell, group], k)
                    store(room, 0, k, shares)
                    sums = sums + shares
                likelihood = total(sums)
            likelihoods[cell], weight = likelihood, spread(events[cell] / likelihood)
            for k in range(0, width, LANES):
                shares = weight * load(room, 0, k)
                for group in range(groups):
                    value = cells[cell, group]
                    store(counts, value, k, load(counts, value, k) + shares)
        for cell in range(len(cells)):
            tick_bits[cells[cell, 0]] -= events[cell] * math.log(likelihoods[cell]) * _BITS
    for tick in range(len(tick_bits)):
        bits += tick_bits[tick]
    return bits


@kernel
def _dirichlet_bits(cube: Cube, prior: Prior, counts: Table, weights: ByGroup) -> float:
    """The cost of the events together with their components, by the Dirichlet-multinomial."""
    ticks, components = cube.starts[1], counts.shape[1]
    nats = 0.0
    for group in range(len(weights)):
        for value in range(cube.starts[group], cube.starts[group + 1]):
            for k in range(components):
                nats -= weights[group] * _log_rising(prior.counts[value, k], counts[value, k])
    for tick in range(ticks):
        before = events = 0.0
        for k in range(components):
            before += prior.counts[tick, k]
            events += counts[tick, k]
        nats += _log_rising(before, events)
    for k in range(components):
        events = 0.0
        for tick in range(ticks):
            events += counts[tick, k]
        for group in range(1, len(prior.totals)):
            nats += weights[group] * _log_rising(prior.totals[group, k], events)
    return nats * _BITS


@step
def _log_rising(start: float, steps: float) -> float:
    return math.lgamma(start + steps) - math.lgamma(start)


def misfit(cube: Cube, counts: Table, probabilities: Table, weights: ByGroup) -> Misfit:
    """How far `counts` are from the `probabilities` that shared them out."""
    sums, by_group = np.zeros((2, counts.shape[1])), np.zeros(len(weights))
    return Misfit(*_misfit(cube.starts, counts, probabilities, weights, sums, by_group), by_group)


@kernel
def _misfit(
    starts: NDArray[np.int64],
    counts: Table,
    probabilities: Table,
    weights: ByGroup,
    sums: Table,
    by_group: ByGroup,
) -> tuple[float, float, float, float]:
    totals, expected = sums[0], sums[1]  # events in each component
    mixtures = pooled = values = luck = 0.0
    for tick in range(starts[1]):
        events = 0.0
        for k in range(len(totals)):
            events += counts[tick, k]
        for k in range(len(totals)):
            totals[k] += counts[tick, k]
            expected[k] += events * probabilities[tick, k]
            mixtures += _deviance(counts[tick, k], events * probabilities[tick, k])[0]
    for k in range(len(totals)):
        pooled += _deviance(totals[k], expected[k])[0]
    for group in range(1, len(weights)):
        real = lucky = 0.0
        for value in range(starts[group], starts[group + 1]):
            for k in range(len(totals)):
                beyond, chance = _deviance(counts[value, k], totals[k] * probabilities[value, k])
                real, lucky = real + beyond, lucky + chance
        by_group[group] = real * _BITS
        values, luck = values + weights[group] * real, luck + weights[group] * lucky
    return values * _BITS, pooled * _BITS, max(mixtures - pooled, 0.0) * _BITS, luck * _BITS


@step
def _deviance(count: float, expected: float) -> tuple[float, float]:
    """A term of the G statistic, in nats: the part beyond luck, and the luck.

    Luck is half a nat for a well-filled entry (Wilks' theorem), and all of a lone event's surprise.
    """
    if count <= _NEGLIGIBLE:
        return 0.0, 0.0
    surprise = math.log(count / expected)
    first = surprise if count <= 1 else -math.log(expected) if expected < 1 else 0.0
    luck = min(count, 1.0) * max(first, 0.5)
    return count * surprise - luck, luck


@kernel
def savings(
    starts: NDArray[np.int64], counts: Table, probabilities: Table, rival: Table, out: ByGroup
) -> None:
    """By group, the least that `rival` saves on what `probabilities` shared out as `counts`."""
    for group in range(len(out)):
        nats = 0.0
        for value in range(starts[group], starts[group + 1]):
            for k in range(counts.shape[1]):
                if counts[value, k] > _NEGLIGIBLE:
                    nats += counts[value, k] * math.log(rival[value, k] / probabilities[value, k])
        out[group] = nats * _BITS
