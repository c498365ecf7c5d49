"""From events to edges. docs/graph.md gives the method."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eventscope.events.views import Sequences
from eventscope.pcim.boundaries import choose_boundaries, round_up
from eventscope.pcim.graph.attribution import MOST_EVENTS, Attribution, Credit
from eventscope.pcim.graph.lags import sampled, waits
from eventscope.pcim.graph.lowering import Comparison
from eventscope.pcim.graph.questions import Question, direction, questions
from eventscope.pcim.graph.selection import selected, sure_gain
from eventscope.pcim.graph.traces import Traces, surprise
from eventscope.pcim.labels import relabel
from eventscope.pcim.model import CountTest, Edge, Model, cause
from eventscope.progress import Progress
from eventscope.workers import Executor

_WINDOWS = 8
_MOST_LOWERING = 12  # of a label's splits are checked
_COVERED = 0.75  # of a cause's credit lies in the window where its waits are measured
_WIDEST = 10  # An edge's window ends within about this many times its typical lag.


def measure_edges(
    model: Model, sequences: Sequences, executor: Executor, progress: Progress
) -> list[Edge]:
    """The strongest first."""
    labels = list(model.trees)
    sequences, _ = relabel(sequences, labels, model.pools)
    ends = [end for end in choose_boundaries(sequences, _WINDOWS) if end < math.inf]
    if not ends:
        return []
    lags = np.array([0, *map(sequences.clock.ticks, ends)])
    traces = Traces(sequences)
    attribution = Attribution(traces, lags)

    def measure(effect: int) -> tuple[list[Credit], list[Edge]]:
        asked = sorted(questions(model, labels[effect]), key=lambda one: -(one.gain or 0))
        credits = attribution.credits(effect, [traces.numbers[one.cause] for one in asked])
        return credits, _lowering_edges(traces, effect, asked)

    credits: list[Credit] = []
    found: dict[tuple[str, str], Edge] = {}
    for done, (own, lowering) in enumerate(executor.map(measure, range(len(labels))), 1):
        credits += own
        found |= {(edge.cause, edge.effect): edge for edge in lowering}
        progress("Measuring the edges", done, len(labels))
    for credit in selected(credits, len(labels), lambda one: _alone(traces, one, lags)):
        edge = _raising_edge(traces, credit, lags)
        if (other := found.get((edge.cause, edge.effect))) is not None:
            both = round((edge.gain or 0) + (other.gain or 0), 3)
            way = direction((edge.gain or 0) / both)
            edge = replace(other if way == "lowers" else edge, gain=both, direction=way)
        found[edge.cause, edge.effect] = edge
    return sorted(found.values(), key=lambda edge: -(edge.gain or 0))


def _alone(traces: Traces, credit: Credit, lags: NDArray[np.int64]) -> float:
    """What a cause gains over the sequences' own rates, with no other cause to share it with."""
    causes, far = traces.source(credit.cause, credit.linked), lags[1 + credit.by_lag.argmax()]
    seen, expected, _ = traces.tally(causes, credit.effect, 0, int(far), repeats=False)
    return surprise(seen, expected) if seen > expected else 0.0


def _raising_edge(traces: Traces, credit: Credit, lags: NDArray[np.int64]) -> Edge:
    names, clock = traces.sequences.label_names, traces.sequences.clock
    causes = traces.source(credit.cause, credit.linked)
    causes = causes.take(sampled(len(causes.ticks), MOST_EVENTS))
    far = int(lags[1 + np.argmax(credit.by_lag.cumsum() >= _COVERED * credit.events)])
    after = waits(causes, traces.events[credit.effect])
    lag = far
    while len(inside := after[after <= far]):
        lag = round(np.quantile(inside, 0.5, method="lower"))
        narrower = round_up(min(float(np.quantile(inside, 0.98)), _WIDEST * lag), clock)
        is_settled, far = narrower >= far, narrower
        if is_settled:
            break
    return Edge(
        cause=names[credit.cause],
        effect=names[credit.effect],
        gain=round(credit.gain / credit.share, 3),
        lag=clock.units(lag),
        direction="raises",
        far=clock.units(far),
        linked=credit.linked,
    )


def _prevents(question: Question, effect: str) -> bool:
    """Not where it only marks a cause's delay, or that the effect has already come."""
    present = {cause(test) for test, holds in question.context if holds} - {None}
    is_detail = bool(present) if question.cause == effect else question.cause in present
    return not (question.raises or is_detail)


def _lowering_edges(traces: Traces, effect: int, asked: list[Question]) -> list[Edge]:
    names = traces.sequences.label_names
    lowering = [
        (one, one.test)
        for one in asked
        if _prevents(one, names[effect])
        and isinstance(one.test, CountTest)
        and one.test.far < math.inf
    ]
    if not (lowering and len(traces.scored_rows[effect])):
        return []
    comparison, found = Comparison(traces, effect), []
    for question, test in lowering[:_MOST_LOWERING]:
        if (gain := round(comparison.shortfall(question), 3)) >= sure_gain(len(names)):
            lag = (test.near + test.far) / 2
            found.append(Edge(test.label, names[effect], gain, lag, "lowers", test.near, test.far))
    return sorted(found, key=lambda edge: edge.gain or 0)  # A cause's last, its strongest, counts.
