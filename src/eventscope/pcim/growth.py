"""Greedy growth of one label's tree on the state table."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step
from eventscope.pcim.bits import Words, has, population
from eventscope.pcim.histograms import Columns, Tally, new_tally, sum_counts, sum_exposures
from eventscope.pcim.holding import Holds
from eventscope.pcim.leaves import Belief, gamma_prior, stay_of, weigh

LEAF = -1
# Events that are supposed where none were seen, so that the first to come is not ruled out.
UNSEEN = 0.5
_CLEARLY = 0.25  # more gain
_SLACK = 1e-3  # nats, for rounding
NODE = np.dtype(
    [
        ("test", np.int64),  # or LEAF
        ("yes", np.int64),  # `no` is the node after it
        ("count", np.int64),
        ("exposure", np.int64),
        ("gain", np.float64),  # after all charges
        ("rate", np.float64),  # for each step of exposure
        ("reach", np.float64),  # the narrowest window that holds on its path, in steps
        ("quiet", np.float64),  # the widest that its path shows to have no event at all
    ]
)


class Charges(NamedTuple):
    """What a split must gain, in nats."""

    base: float
    # By test: what it costs beyond that, before and after the path has asked about its cause.
    extras: NDArray[np.float64]
    causes: NDArray[np.int64]  # by test: a label, or one past the last
    reaches: NDArray[np.float64]  # by test: the most steps for which it can hold; last, the root's
    quiets: NDArray[np.float64]  # by test: the steps with no event, if it does not hold
    favoured: int  # tests from this one on must do clearly better than the earlier ones


class _Stack(NamedTuple):
    """The leaves that may yet be split."""

    nodes: NDArray[np.int64]
    rows: Words  # a set of rows for each
    sizes: NDArray[np.int64]  # of those sets
    spans: NDArray[np.int64]  # where its lines of `events` begin and end
    exposures: NDArray[np.int64]  # a histogram for each
    counts: NDArray[np.int64]
    events: NDArray[np.int64]  # a line (row, count) for each state in which the label occurred
    tally: Tally
    known: NDArray[np.uint8]  # for each, by cause: whether its path has asked about it


def grow_tree(
    columns: Columns, event_states: NDArray[np.int32], belief: Belief, charges: Charges, label: int
) -> NDArray[np.void]:
    """The nodes of the tree for the events of `label` that saw `event_states`."""
    tests, rows = columns.holds.tests, len(columns.states.keys)
    # The smaller child goes on top, so each level has at most half the rows of the one below.
    depth = rows.bit_length() + 3
    stack = _Stack(
        nodes=np.zeros(depth, np.int64),
        rows=np.empty((depth, len(columns.everything)), np.uint64),
        sizes=np.full(depth, np.bitwise_count(columns.everything).sum(), np.int64),
        spans=np.zeros((depth, 2), np.int64),
        exposures=np.empty((depth, tests + 1), np.int64),
        counts=np.empty((depth, tests + 1), np.int64),
        events=np.column_stack(np.unique(event_states, return_counts=True)).astype(np.int64),
        tally=new_tally(tests),
        known=np.zeros((depth, max(label, charges.causes.max(initial=0)) + 1), np.uint8),
    )
    stack.known[0, label] = 1
    stack.rows[0], stack.exposures[0] = columns.everything, columns.exposures
    stack.spans[0, 1] = len(stack.events)
    sum_counts(columns, stack.events, stack.tally, stack.counts[0])
    nodes = np.empty(2 * rows, NODE)  # Only the pages that are written take memory.
    nodes["rate"][0] = (len(event_states) or UNSEEN) / (columns.exposures[-1] or 1)
    nodes["reach"][0], nodes["quiet"][0] = charges.reaches[-1], 0
    return nodes[: _grow(columns, belief, charges, stack, nodes)].copy()


@kernel
def _grow(
    columns: Columns, belief: Belief, charges: Charges, stack: _Stack, nodes: NDArray[np.void]
) -> int:
    size, top = 1, 0
    while top >= 0:
        node, counts, exposures = nodes[stack.nodes[top]], stack.counts[top], stack.exposures[top]
        test, gain = _best_split(belief, charges, node, stack.known[top], counts, exposures)
        node["test"], node["gain"], node["yes"] = test, gain, size
        node["count"], node["exposure"] = counts[-1], exposures[-1]
        if test == LEAF:
            top -= 1
            continue
        yes, no = nodes[size], nodes[size + 1]
        yes["count"], no["count"] = counts[test], counts[-1] - counts[test]
        yes["exposure"], no["exposure"] = exposures[test], exposures[-1] - exposures[test]
        yes["reach"], no["reach"] = min(node["reach"], charges.reaches[test]), node["reach"]
        yes["quiet"], no["quiet"] = node["quiet"], max(node["quiet"], charges.quiets[test])
        rate_children(belief, node, nodes)
        stack.known[top, charges.causes[test]] = 1
        for cause in range(stack.known.shape[1]):
            stack.known[top + 1, cause] = stack.known[top, cause]
        answer_on_top = _split_rows(columns.holds, test, stack, top)
        is_rest = (
            answer_on_top and len(columns.pairs) > 0 and _rest_is_fewer(columns, test, stack, top)
        )
        sums = stack.exposures[top + 1]
        sum_exposures(columns, stack.rows[top + 1 + is_rest], stack.tally, sums)
        for column in range(len(sums) * is_rest):
            sums[column] = columns.pairs[test, column] - sums[column]
        first, last = stack.spans[top, 0], stack.spans[top, 1]
        middle = first + _split_events(stack.rows[top + 1], stack.events[first:last])
        sum_counts(columns, stack.events[first:middle], stack.tally, stack.counts[top + 1])
        for column in range(stack.counts.shape[1]):
            stack.exposures[top, column] -= stack.exposures[top + 1, column]
            stack.counts[top, column] -= stack.counts[top + 1, column]
        stack.spans[top, 0], stack.spans[top + 1, 0], stack.spans[top + 1, 1] = (
            middle,
            first,
            middle,
        )
        stack.nodes[top], stack.nodes[top + 1] = size + answer_on_top, size + (not answer_on_top)
        size += 2
        top += 1
    return size


@step
def rate_children(belief: Belief, node: np.void, nodes: NDArray[np.void]) -> None:
    prior = gamma_prior(belief, node["rate"])
    for child in nodes[node["yes"] : node["yes"] + 2]:
        stay = stay_of(child["reach"], child["quiet"])
        child["rate"] = weigh(belief, prior, child["count"], child["exposure"], stay)[1]


@step
def _best_split(
    belief: Belief,
    charges: Charges,
    node: np.void,
    known: NDArray[np.uint8],
    counts: NDArray[np.int64],
    exposures: NDArray[np.int64],
) -> tuple[int, float]:
    """The first of the tests that raise the score most, or LEAF if none raises it."""
    count, exposure = counts[-1], exposures[-1]
    prior, reach, quiet = gamma_prior(belief, node["rate"]), node["reach"], node["quiet"]
    unsplit = weigh(belief, prior, count, exposure, stay_of(reach, quiet))[0] + charges.base
    # No split scores more than the best single rate does, plus Pearson's statistic.
    rate = count / exposure
    single = count * (math.log(rate) - 1) + _SLACK if count else _SLACK
    best, best_score, bar = LEAF, unsplit, unsplit
    for test in range(len(counts) - 1):
        if test == charges.favoured:
            bar += (bar - unsplit) * _CLEARLY
        yes_count, yes_exposure = counts[test], exposures[test]
        no_count, no_exposure = count - yes_count, exposure - yes_exposure
        if (yes_count | yes_exposure) and (no_count | no_exposure):
            extra = charges.extras[test, known[charges.causes[test]]]
            yes, no = rate * yes_exposure, rate * no_exposure
            if (yes_count - yes) ** 2 * count < (bar + extra - single) * yes * no:
                continue
            stay = stay_of(min(reach, charges.reaches[test]), quiet)
            score = weigh(belief, prior, yes_count, yes_exposure, stay)[0]
            stay = stay_of(reach, max(quiet, charges.quiets[test]))
            score = score + weigh(belief, prior, no_count, no_exposure, stay)[0] - extra
            if score > bar:
                best, best_score, bar = test, score, score
    return best, best_score - unsplit


@step
def _split_rows(holds: Holds, test: int, stack: _Stack, top: int) -> bool:
    """Move the smaller side of a split one place up. Returns that side's answer to the test."""
    rows, smaller, moved = stack.rows[top], stack.rows[top + 1], np.int64(0)
    for word in range(len(smaller)):
        smaller[word] = 0
    places = holds.places[holds.offsets[test] : holds.offsets[test + 1]]
    words = holds.words[holds.offsets[test] :]
    for at in range(len(places)):
        smaller[places[at]] = inside = rows[places[at]] & words[at]
        rows[places[at]] ^= inside
        moved += population(inside)
    left = stack.sizes[top] - moved
    stack.sizes[top], stack.sizes[top + 1] = max(moved, left), min(moved, left)
    answer = bool(moved <= left)
    if not answer:
        for word in range(len(rows)):
            rows[word], smaller[word] = smaller[word], rows[word]
    return answer


@step
def _rest_is_fewer(columns: Columns, test: int, stack: _Stack, top: int) -> bool:
    """Put the test's rows that were not just moved up above those, and compare their numbers."""
    holds, moved, rest, size = columns.holds, stack.rows[top + 1], stack.rows[top + 2], np.int64(0)
    for word in range(len(rest)):
        rest[word] = 0
    for at in range(holds.offsets[test], holds.offsets[test + 1]):
        place = holds.places[np.uint64(at)]
        rest[place] = holds.words[np.uint64(at)] ^ moved[place]
        size += population(rest[place])
    return bool(size < stack.sizes[top + 1])


@step
def _split_events(rows: Words, events: NDArray[np.int64]) -> int:
    """Bring the lines of these `rows` to the front, and say how many they are."""
    front = 0
    for line in range(len(events)):
        row, count = events[line, 0], events[line, 1]
        # Swapping every line is cheaper than a branch that cannot be predicted.
        events[line, 0], events[line, 1] = events[front, 0], events[front, 1]
        events[front, 0], events[front, 1] = row, count
        front += has(rows, row)
    return front
