"""Slow, obviously right versions of CubeScope's kernels, and streams to try them on."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import polars as pl

from eventscope.cubescope.batch import Batch
from eventscope.cubescope.coding import Prior
from eventscope.cubescope.cube import Cube
from eventscope.events.clock import Clock
from eventscope.events.views import Category, Stream

NUMBERS = Clock(kind="number", ticks_per_unit=Fraction(1))


def category(name, column, random=None):
    """With `random`, the codes come in a shuffled order."""
    values, codes = np.unique(np.asarray(column), return_inverse=True)
    order = np.arange(len(values)) if random is None else random.permutation(len(values))
    names = pl.Series(values[order]).cast(pl.String)
    return Category(name, np.argsort(order)[codes].astype(np.uint32), names)


def stream(ticks, *columns, clock=NUMBERS, weights=None, start=None, end=None, random=None):
    attributes = [category(f"a{m}", column, random) for m, column in enumerate(columns)]
    return Stream(clock, np.asarray(ticks, np.int64), attributes, weights, start, end)


def cut(vocabulary, attributes, ticks, weights=None, learns=True):
    """Windows that all have rows, with a line of `ticks` for each."""
    ticks = np.atleast_2d(ticks)
    batch = Batch(attributes, weights, vocabulary.slots, {})
    return batch.cut(np.append(ticks[:, 0], ticks[-1, -1]), ticks, vocabulary, learns)


def names_in(cut, vocabulary, window=0):
    """Of a window's values, by their numbers in its cube. None if the vocabulary lacks one."""
    first, starts = cut.cubes.first_values[window], cut.cubes.starts[window]
    names = {row: n for known in vocabulary.known for n, row in zip(known, known.rows, strict=True)}
    return {at: names.get(cut.cubes.admitted[first + at]) for at in range(starts[1], starts[-1])}


def even_ticks(sizes, random):
    """Windows of 100 ticks, with the given numbers of events."""
    windows = np.repeat(np.arange(len(sizes)), sizes)
    return np.sort(100 * windows + random.integers(0, 100, len(windows)))


def random_problem(random, sizes=(3, 4, 5), components=3, cells=12, most=3):
    """A cube with `sizes[0]` ticks, and a prior whose attributes have values outside the cube."""
    starts = np.cumsum([0, *sizes])
    lines = np.unique(random.integers(starts[:-1], starts[1:], (cells, len(sizes))), axis=0)
    counts = random.integers(1, most + 1, len(lines)).astype(float)
    cube = Cube(lines.astype(np.uint32), counts, starts, np.arange(starts[-1]))
    pseudo = random.gamma(1.0, size=(starts[-1], components)) + 0.05
    totals = np.add.reduceat(pseudo, starts[:-1]) + random.random((len(sizes), components))
    means = pseudo / np.repeat(totals, sizes, axis=0)
    means[: sizes[0]] = pseudo[: sizes[0]] / pseudo[: sizes[0]].sum(axis=1, keepdims=True)
    return cube, Prior(pseudo, totals, means)


def cells(slots, columns, weights):
    counts = Counter()
    for slot, weight, *values in zip(slots, weights, *columns, strict=True):
        counts[slot, *map(str, values)] += weight
    return dict(counts)


def encode(cube, probabilities):
    """The bits of each tick, and the expected counts."""
    bits, counts = np.zeros(cube.starts[1]), np.zeros(probabilities.shape)
    for values, events in zip(cube.cells, cube.counts, strict=True):
        logs = np.log2(probabilities[values]).sum(axis=0)
        total = np.logaddexp2.reduce(logs)
        bits[values[0]] -= events * total
        counts[values] += events * 2 ** (logs - total)
    return bits, counts


def events_of(cube):
    return np.repeat(np.arange(len(cube.cells)), cube.counts.astype(int))


def conditional(values, prior, counts, ticks):
    """The joint probability of one more event with `values`, and of each component."""
    mixture = prior.counts[values[0]] + counts[values[0]]
    joint = mixture / mixture.sum()
    for group, value in enumerate(values[1:], 1):
        total = prior.totals[group] + counts[:ticks].sum(axis=0)
        joint = joint * (prior.counts[value] + counts[value]) / total
    return joint


def joint_probabilities(cube, prior):
    """Of the events with each assignment to components, by the chain rule."""
    events, joints = events_of(cube), {}
    for assignment in itertools.product(range(prior.counts.shape[1]), repeat=len(events)):
        counts, joint = np.zeros(prior.counts.shape), 1.0
        for cell, k in zip(events, assignment, strict=True):
            joint *= conditional(cube.cells[cell], prior, counts, cube.starts[1])[k]
            counts[cube.cells[cell], k] += 1
        joints[assignment] = joint
    return joints


def counts_of(cube, shares):
    counts = np.zeros((cube.starts[-1], shares.shape[1]))
    for values, events, share in zip(cube.cells, cube.counts, shares, strict=True):
        counts[values] += events * share
    return counts


def variational_sweep(cube, prior, shares):
    shares = shares.copy()
    for cell, values in enumerate(cube.cells):
        counts = counts_of(cube, shares)
        counts[values] -= shares[cell]
        joint = conditional(values, prior, counts, cube.starts[1])
        shares[cell] = joint / joint.sum()
    return shares


def variational_bits(cube, prior, probabilities, weights=None):
    """Minus the evidence lower bound, for the shares that `probabilities` give."""
    weights = np.ones(len(prior.totals)) if weights is None else weights
    by_value = np.repeat(weights, np.diff(cube.starts))[:, None]
    shares = np.array([(probabilities**by_value)[values].prod(axis=0) for values in cube.cells])
    shares /= shares.sum(axis=1, keepdims=True)
    counts, ticks = counts_of(cube, shares), cube.starts[1]
    log_gamma = np.vectorize(math.lgamma)

    def rising(start, steps, weight=1):
        return (weight * (log_gamma(start + steps) - log_gamma(start))).sum()

    bound = rising(prior.counts, counts, by_value) - (cube.counts @ (shares * np.log(shares))).sum()
    bound -= rising(prior.counts[:ticks].sum(axis=1), counts[:ticks].sum(axis=1))
    bound -= rising(prior.totals[1:], counts[:ticks].sum(axis=0), weights[1:, None])
    return -bound / math.log(2)


def misfit(cube, counts, probabilities, weights):
    """(values, mixture, jitter, luck, each attribute's values), in bits."""

    def deviance(observed, expected):
        real = luck = 0.0
        for count, mean in zip(observed.ravel(), expected.ravel(), strict=True):
            if count > 1e-6:
                first = min(count, 1)
                lucky = first * max(math.log(first / mean), 0.5)
                real, luck = real + count * math.log(count / mean) - lucky, luck + lucky
        return real / math.log(2), luck / math.log(2)

    ticks = cube.starts[1]
    totals = counts[:ticks].sum(axis=0)
    expected = counts[:ticks].sum(axis=1, keepdims=True) * probabilities[:ticks]
    groups = itertools.starmap(slice, itertools.pairwise(cube.starts[1:]))
    parts = np.array([deviance(counts[own], totals * probabilities[own]) for own in groups])
    values, luck = weights[1:] @ parts
    mixture = deviance(totals, expected.sum(axis=0))[0]
    jitter = max(deviance(counts[:ticks], expected)[0] - mixture, 0)
    return values, mixture, jitter, luck, parts[:, 0]


def dispersion(misfits, savings):
    """(weights, usual savings), from a line of bits an event for each window."""
    misfits, savings = np.sort(misfits[-256:], axis=0), np.sort(savings[-256:], axis=0)
    usual = savings[len(savings) // 2].clip(0)
    spread = (misfits[(3 * len(misfits) - 2) // 4].clip(0) + usual)[1:].clip(0.04)
    return np.append(1, spread.min() / spread), usual


def means(table, smoothing, backoff, starts):
    """A regime's probabilities, from its counts of every value."""
    ticks = starts[1]
    totals = table[:ticks].sum(axis=0)
    mixtures = table[:ticks] + smoothing[0] * (totals + 1) / (totals + 1).sum()
    strength = np.repeat(smoothing[1:], np.diff(starts[1:]))[:, None]
    values = (table[ticks:] + strength * backoff[ticks:, None]) / (totals + strength)
    return np.vstack([mixtures / mixtures.sum(axis=1, keepdims=True), values])


def tuned_smoothing(table, smoothing, starts, prior, counts):
    tuned = []
    for group, (start, end) in enumerate(itertools.pairwise(starts)):
        own, before = counts[start:end], prior.counts[start:end]
        total = prior.totals[group] if group else before.sum(axis=1, keepdims=True)
        explained = (own * (before - table[start:end]) / before).sum()
        expected = (own * smoothing[group] / total).sum()
        odds = [(part + 1) / (own.sum() - part + 1) for part in (explained, expected)]
        tuned.append(max(smoothing[group] * np.clip(odds[0] / odds[1], 0.25, 4) ** 0.5, 0.1))
    return tuned
