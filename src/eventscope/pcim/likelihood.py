"""The exact likelihood of events under a model."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope import notebook
from eventscope.compiled import kernel, step
from eventscope.events.sharded import Cut, Sharded
from eventscope.events.views import Sequences
from eventscope.pcim.bits import Words
from eventscope.pcim.cycles import Period
from eventscope.pcim.forest import compile_forest
from eventscope.pcim.goodness import Fit, Trace, goodness_of_fit
from eventscope.pcim.labels import unknown_labels
from eventscope.pcim.model import Model
from eventscope.pcim.preparing import cued, relabelled
from eventscope.pcim.process import Process, change, copy_words, new_process
from eventscope.pcim.shards import Shard, cuts_of, load_shard
from eventscope.pcim.tracker import begin, compile_basis, next_change, take_event
from eventscope.progress import Progress
from eventscope.text import counted, quoted
from eventscope.workers import Executor

if TYPE_CHECKING:
    from eventscope.charts.picture import Chart

_MOST_DRAWN = 15  # labels


class LabelScore(NamedTuple):
    label: str
    events: int
    expected: float
    log_likelihood: float


@dataclass(frozen=True, repr=False)
class Score:
    """How well a model explains some events. Likelihoods are in nats."""

    labels: list[LabelScore]
    sequences: int
    unknown_labels: dict[str, int]  # events that were left out, as the model has no such label
    impossible_events: int  # those that came while their rate was 0
    fit: Fit | None = None

    @property
    def log_likelihood(self) -> float:
        return math.fsum(label.log_likelihood for label in self.labels)

    @property
    def events(self) -> int:
        return sum(label.events for label in self.labels)

    @property
    def per_event(self) -> float:
        return self.log_likelihood / self.events if self.events else math.nan

    def __repr__(self) -> str:
        return f"<Score: {self._headline}>"

    def _repr_html_(self) -> str:
        unknown = [
            f"Left out {quoted(name)}, which the model lacks." for name in self.unknown_labels
        ]
        verdict = [f"The fit {'passes' if self.fit.passes else 'fails'}."] if self.fit else []
        return notebook.card(
            f"Log-likelihood: {self._headline}",
            notebook.lines([*verdict, *unknown]),
            self.chart().to_html(),
            notebook.table(self.to_frame().sort("events", descending=True), "label"),
        )

    @property
    def _headline(self) -> str:
        total = f"{self.log_likelihood:,.1f} nats over {counted(self.events, 'event')}"
        return total + f", {self.per_event:,.4f} each" * bool(self.events)

    def to_frame(self) -> pl.DataFrame:
        """`labels`, as a table."""
        return pl.DataFrame(self.labels, LabelScore._fields, orient="row")

    def chart(self) -> "Chart":
        """The events of the commonest labels, against those expected."""
        from eventscope.charts.bars import seen_and_expected
        from eventscope.charts.picture import Chart

        commonest = sorted(self.labels, key=lambda label: -label.events)[:_MOST_DRAWN]
        spec = seen_and_expected([label[:3] for label in commonest])
        return Chart.of(spec, "Events of each label, with a tick at the number expected")

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity, so the likelihood of impossible events is null."""
        return {
            "log_likelihood": _finite(self.log_likelihood),
            "events": self.events,
            "per_event": _finite(self.per_event),
            "sequences": self.sequences,
            "unknown_labels": self.unknown_labels,
            "impossible_events": self.impossible_events,
            "labels": [
                label._asdict() | {"log_likelihood": _finite(label.log_likelihood)}
                for label in self.labels
            ],
            **({} if self.fit is None else {"fit": asdict(self.fit)}),
        }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


class _Totals(NamedTuple):
    """By label."""

    events: NDArray[np.int64]
    impossible: NDArray[np.int64]
    log_rates: NDArray[np.float64]  # summed over its events
    integrals: NDArray[np.float64]  # of its rate, over ticks


def score(
    model: Model,
    sequences: Sequences | Sharded,
    executor: Executor,
    progress: Progress,
    fit_seed: int | None = None,
) -> Score:
    """With a `fit_seed`, the goodness of fit as well."""
    labels = list(model.trees)
    given = Sharded.of(sequences)
    clock, forest = given.outline.clock, compile_forest(model)
    basis = compile_basis(forest.tests, labels, clock, Period.of(given.outline))
    prepared = cued(relabelled(given, labels, model.pools), forest.tests, model.links)

    def zeros() -> _Totals:
        return _Totals(*np.zeros((2, len(labels)), np.int64), *np.zeros((2, len(labels))))

    def total(cut: Cut) -> tuple[_Totals, tuple[Trace, NDArray[np.int32]] | None]:
        shard, totals = load_shard(cut), zeros()
        process = new_process(forest, basis, shard.ticks, shard.labels)
        trace = Trace(
            np.full(len(shard.ticks), np.nan),
            np.zeros(len(shard.ticks)),
            np.zeros(len(shard.starts)),
        )
        _total_by_label(shard, process, process.memory.copy(), totals, trace)
        return totals, None if fit_seed is None else (trace, shard.labels)

    (cuts, shards), whole = cuts_of(prepared), zeros()
    unit, traces = clock.units(1), []
    for done, (part, traced) in enumerate(executor.map(total, cuts), 1):
        if traced is not None:
            trace, seen = traced
            earlier = whole.integrals.take(seen, mode="clip")  # A cue's does not matter.
            expected = np.diff(trace.expected, prepend=0) * unit
            traces.append(Trace(trace.rates, (trace.integrals + earlier) * unit, expected))
        whole = _Totals(*map(np.add, whole, part))
        progress("Scoring", done, shards)

    expected = whole.integrals * unit
    columns = (whole.events, expected, whole.log_rates - expected)
    fit = None
    if fit_seed is not None:
        fit = goodness_of_fit(
            prepared.whole(), Trace(*map(np.concatenate, zip(*traces, strict=True))), fit_seed
        )
    return Score(
        fit=fit,
        labels=list(map(LabelScore, labels, *(column.tolist() for column in columns))),
        sequences=len(given.outline.starts),
        unknown_labels=unknown_labels(given, labels, model.pools),
        impossible_events=int(whole.impossible.sum()),
    )


@kernel
def _total_by_label(
    shard: Shard, process: Process, blank: Words, totals: _Totals, trace: Trace
) -> None:
    """`trace` gets running sums over the shard, in ticks."""
    tracker, rates = process.tracker, process.walk.rates
    for sequence in range(len(shard.starts)):
        now, last_row = shard.starts[sequence], shard.offsets[sequence + 1]
        copy_words(blank, process.memory)
        begin(tracker, shard.offsets[sequence], now)
        for row in range(shard.offsets[sequence], last_row + 1):
            until = shard.ticks[row] if row < last_row else shard.ends[sequence]
            while next_change(tracker) < until:
                now = _integrate(rates, now, next_change(tracker), totals.integrals)
                change(process)
            now = _integrate(rates, now, until, totals.integrals)
            if row == last_row:
                break
            if row >= shard.first_scored[sequence] and shard.labels[row] < len(rates):
                label = shard.labels[row]
                totals.events[label] += 1
                totals.impossible[label] += rates[label] == 0
                totals.log_rates[label] += np.log(rates[label])
                trace.rates[row], trace.integrals[row] = rates[label], totals.integrals[label]
            take_event(tracker)
        for integral in totals.integrals:
            trace.expected[sequence] += integral


@step
def _integrate(
    rates: NDArray[np.float64], now: int, until: int, integrals: NDArray[np.float64]
) -> int:
    """Add the time up to `until`, which is none while history runs ahead of the period."""
    if until > now:
        for label in range(len(rates)):
            integrals[label] += rates[label] * (until - now)
    return max(now, until)
