"""Slow, obviously right versions of the detector's kernels and searches."""

import math
from collections import Counter, defaultdict
from itertools import combinations, product

import numpy as np


def deviance(observed, expected):
    """Negative for a fall."""
    nats = (observed * math.log(observed / expected) if observed else 0) - observed + expected
    return math.copysign(nats, observed - expected)


def numbered(keys):
    numbers = {}
    return [numbers.setdefault(key, len(numbers) + 1) for key in keys]


def name_hash(name):
    """FNV-1a from the golden ratio, folded, with bit 62 set. All is in signed 64 bits."""
    mixed = 0x9E3779B97F4A7C15
    for byte in name.encode():
        mixed = (mixed ^ byte) * 0x100000001B3 % 2**64
    mixed -= 2**64 * (mixed >= 2**63)
    return (mixed ^ mixed >> 32) | 1 << 62


def running_levels(observed, expected, reach):
    """Each block's ratio over the blocks around it, without those far from their median."""
    size, width = len(observed), 2 * reach + 1
    around = [np.arange(width) + min(max(at - reach, 0), size - width) for at in range(size)]
    medians = np.array([np.median(observed[own] / expected[own]) for own in around])
    residuals, mean = np.abs(np.sqrt(observed) - np.sqrt(medians * expected)), math.inf
    for _ in range(3):
        mean = np.minimum(residuals, 2.5 * mean).mean()
    levels = []
    for own, median in zip(around, medians, strict=True):
        gaps = np.abs(np.sqrt(observed[own]) - np.sqrt(median * expected[own]))
        near = own[gaps <= 3 * max(1.3 * mean, 0.5)]
        levels.append(observed[near].sum() / expected[near].sum())
    return np.array(levels)


def series(ticks, columns, weights, values, edges):
    """The events in each bin, of the rows that have these values in these columns."""
    counts = np.zeros(len(edges) - 1)
    for tick, weight, *own in zip(ticks, weights, *columns, strict=True):
        if own == list(values):
            counts[np.searchsorted(edges, tick, "right") - 1] += weight
    return counts


def best_interval(counts, expected, sign):
    """Its first bin and end."""
    seen, due = (np.append(0, np.cumsum(one)).tolist() for one in (counts, expected))
    return max(
        combinations(range(len(seen)), 2),
        key=lambda own: sign * deviance(seen[own[1]] - seen[own[0]], due[own[1]] - due[own[0]]),
    )


def tally(steps, columns, weights, scores):
    """A first window's counts by measure, slice and what they are about, and then by step.

    `scores` are by attribute, for the quantities. A slice is a tuple of (attribute, value).
    """
    found, attributes = defaultdict(Counter), range(len(columns))
    for step, weight, *values in zip(steps, weights, *columns, strict=True):
        for size in range(3):
            for own in combinations(zip(attributes, values, strict=True), size):
                is_fresh = ("events", own, -1) not in found
                found["events", own, -1][step] += weight
                for about, _ in own if is_fresh else ():
                    if about not in scores:
                        rest = tuple(one for one in own if one[0] != about)
                        found["fresh", rest, about][step] += 1
    for about, own in scores.items():
        for step, weight, score in zip(steps, weights, own, strict=True):
            found["level", (), about][step] += weight * score
    return {key: +counts for key, counts in found.items()}


def share_as_high(past, score):
    return (sum(one >= score for one in past) + 1) / (len(past) + 1)


def best_slice(codes, observed, expected, sign, most):
    """Of all with at most so many conditions; each costs a fiftieth and the log of its choices."""
    choices = [[None, *np.unique(own).tolist()] for own in codes]

    def worth(conditions):
        inside = np.ones(len(observed), bool)
        for attribute, code in conditions:
            inside &= codes[attribute] == code
        nats = sign * deviance(observed[inside].sum(), expected[inside].sum())
        charge = max((2 + math.log(len(choices[at]) - 1) for at, _ in conditions), default=0)
        return nats * 0.98 ** len(conditions) - len(conditions) * charge

    slices = (
        tuple((at, code) for at, code in enumerate(own) if code is not None)
        for own in product(*choices)
    )
    return max((own for own in slices if len(own) <= most), key=worth)
