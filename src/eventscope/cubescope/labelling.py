"""One decomposition of a whole stream, whose components then serve as the labels of any events."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.cubescope import naming
from eventscope.cubescope.coding import encode, posterior_means, sequential_bits
from eventscope.cubescope.cube import ONE_EACH, Cube, Rows, Table, Values, count_cells
from eventscope.cubescope.decomposer import variational
from eventscope.cubescope.factors import Factors
from eventscope.cubescope.tallying import Listed, evidence, listed, log_lifts, sizes
from eventscope.events.tallies import Components, Tally
from eventscope.events.views import Stream
from eventscope.progress import Progress

_CHOICES = (2, 3, 4, 5, 6, 8, 10, 12)  # of the number of components
_ENOUGH = 0.97  # of the bits that the best choice saves
_STARTS = 3
_MOST_SLOTS, _SLOT_TIMES = 500, 30  # A slot holds at least so many distinct times.
_MOST_CELLS = 50_000
_REFINEMENTS = 12
_CHUNK = 1 << 17  # rows labelled at once
_RAISED = 0.1  # the log lift at which a value is worth naming
_FAINT = 0.1  # of the strongest value's mark
_HEAD, _TAIL = 10, 24  # letters kept of a long value


class _Fit(NamedTuple):
    bits: float
    counts: Table


def fit_components(stream: Stream, count: int | None, seed: int, progress: Progress) -> Components:
    """Without a `count`, the fewest components that code the events nearly as well as any."""
    attributes, random = listed(stream), np.random.default_rng(seed)
    cube = _cube(stream, attributes, random)
    choices, fits = (count,) if count else _CHOICES, []
    for choice in choices:
        fits.append(_decomposed(cube, choice, random))
        progress("Finding the components", len(fits), len(choices))
    plain, best = _decomposed(cube, 1, random).bits, min(fit.bits for fit in fits)
    limit = best + (1 - _ENOUGH) * max(plain - best, 0)
    counts = next(fit.counts for fit in fits if fit.bits <= limit)

    def tallies(kept: NDArray[np.intp]) -> list[Tally]:
        lines = np.split(counts[:, kept], cube.starts[1:-1])[1:]
        return [attribute.tally(own) for attribute, own in zip(attributes, lines, strict=True)]

    # A component that is no event's likeliest would be a label with no events.
    wins = np.bincount(likeliest(tallies(np.arange(counts.shape[1])), stream))
    kept = tallies(np.argsort(-wins, kind="stable")[: np.count_nonzero(wins)])
    return Components(_names(kept), kept)


def likeliest(tallies: list[Tally], stream: Stream) -> NDArray[np.uint32]:
    """Each row's component, from its own values alone: its time and other rows play no part."""
    weighed, prior = list(evidence(tallies, stream)), np.log(sizes(tallies) + 1)
    found = np.empty(len(stream.ticks), np.uint32)
    for first in range(0, len(found), _CHUNK):
        rows = slice(first, first + _CHUNK)
        found[rows] = sum((lifts[codes[rows]] for codes, lifts in weighed), prior).argmax(axis=1)
    return found


def _cube(stream: Stream, attributes: list[Listed], random: np.random.Generator) -> Cube:
    """The stream as one window, whose ticks hold equally many of its distinct times."""
    firsts = np.flatnonzero(np.diff(stream.ticks, prepend=stream.ticks[0] - 1))
    slots = int(np.clip(len(firsts) // _SLOT_TIMES, 1, _MOST_SLOTS))
    bounds = np.append(firsts[np.arange(slots) * len(firsts) // slots], len(stream.ticks))
    starts = np.cumsum([0, slots, *(len(one.values) + 1 for one in attributes)])
    codes = np.array([one.codes for one in attributes]) + starts[1:-1, None].astype(np.uint32)
    weights = ONE_EACH if stream.weights is None else stream.weights.copy()
    rows, every = Rows(codes, weights, bounds[[0, -1]], bounds[None]), np.arange(starts[-1])
    values = Values(every, starts[1:].searchsorted(every, "right"), every, every)
    cube = count_cells(rows, values, len(every))[0].cube(0)
    kept = np.sort(random.permutation(len(cube.cells))[:_MOST_CELLS])
    # Repeats count by their root, or a flood would take every component.
    return cube._replace(cells=cube.cells[kept], counts=np.ceil(np.sqrt(cube.counts[kept])))


def _decomposed(cube: Cube, components: int, random: np.random.Generator) -> _Fit:
    groups = cube.cells.shape[1]
    seen = np.bincount(cube.cells.ravel(), np.repeat(cube.counts, groups), len(cube.rows))
    prior = Factors.blank(cube, components).prior(cube, (seen + 0.5) / cube.counts.sum())

    def refined(counts: Table, steps: int) -> _Fit:
        for _ in range(steps):
            counts = encode(cube, posterior_means(cube, prior, counts)).counts
        return _Fit(sequential_bits(cube, prior, posterior_means(cube, prior, counts)), counts)

    starts = [refined(variational(cube, prior, random), 0) for _ in range(_STARTS)]
    return refined(min(starts, key=lambda fit: fit.bits).counts, _REFINEMENTS)


class _Mark(NamedTuple):
    strength: float
    attribute: str
    value: str
    counts: list[int]  # by component


def _names(tallies: list[Tally]) -> list[str]:
    """Such as 'c1: port 22, alert ssh login'. The part before the colon is enough in a query."""
    totals, lifts = sizes(tallies) + 1, list(map(log_lifts, tallies))
    names = []
    for component, total in enumerate(totals):
        marks = [
            _Mark(line[component] / total * lift, tally.attribute, value, line)
            for tally, own in zip(tallies, lifts, strict=True)
            for (value, line), lift in zip(tally.values.items(), own[:, component], strict=False)
            if lift > _RAISED
        ]
        words = (
            {"attribute": _shortened(mark.attribute), "value": _shortened(mark.value)}
            for mark in _telling(marks)
        )
        names.append(f"c{component + 1}: {naming.name(words) or 'the rest'}")
    return names


def _telling(marks: list[_Mark]) -> list[_Mark]:
    """Each attribute's strongest, unless it restates another, as a host's address does its name."""
    kept: list[_Mark] = []
    for mark in sorted(marks, key=lambda mark: -mark.strength):
        if kept and mark.strength < _FAINT * kept[0].strength:
            break
        if not any(one.attribute == mark.attribute or one.counts == mark.counts for one in kept):
            kept.append(mark)
    return kept


def _shortened(text: str) -> str:
    """In the middle: long messages often begin alike."""
    return text if len(text) <= _HEAD + _TAIL + 1 else f"{text[:_HEAD]}…{text[-_TAIL:]}"
