"""The exact likelihood of events under a model."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope import notebook
from eventscope.compiled import kernel, step, vector_step
from eventscope.events.clock import FOREVER
from eventscope.events.sharded import Cut, Sharded
from eventscope.events.views import Sequences
from eventscope.pcim.bits import Words, lowest, without_lowest
from eventscope.pcim.cycles import Period
from eventscope.pcim.forest import compile_forest
from eventscope.pcim.goodness import Fit, Trace, goodness_of_fit
from eventscope.pcim.labels import unknown_labels
from eventscope.pcim.model import Model
from eventscope.pcim.preparing import cued, relabelled
from eventscope.pcim.process import (
    RUNG,
    Process,
    current_rates,
    new_process,
    next_step,
    pass_time,
    recall,
    settle,
    take_row,
)
from eventscope.pcim.shards import Shard, cuts_of, load_shard
from eventscope.pcim.tracker import begin, compile_basis
from eventscope.progress import Progress
from eventscope.text import counted, quoted
from eventscope.workers import Executor

if TYPE_CHECKING:
    from eventscope.charts.picture import Chart

_MOST_DRAWN = 15  # labels
_FEW_RATES = 128  # quicker to integrate all at every step than to keep a tab for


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


class _Tab(NamedTuple):
    """Time that is not in the integrals yet. A label pays for it only when its rates move."""

    spent: NDArray[np.int64]  # by rung, in ticks
    paid: NDArray[np.int64]  # by label and rung: how much of that is in its integral
    rates: NDArray[np.float64]  # by label and rung, since then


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
        process = new_process(forest, basis, clock, shard.ticks, shard.labels, _FEW_RATES)
        trace = Trace(
            np.full(len(shard.ticks), np.nan),
            np.zeros(len(shard.ticks)),
            np.zeros(len(shard.starts)),
        )
        rates = process.walk.rates.T.copy()
        tab = _Tab(np.zeros(rates.shape[1], np.int64), np.zeros(rates.shape, np.int64), rates)
        blank, traced = process.memory.copy(), fit_seed is not None
        _total_by_label(shard, process, blank, tab, totals, trace, traced)
        return totals, (trace, shard.labels) if traced else None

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
    shard: Shard,
    process: Process,
    blank: Words,
    tab: _Tab,
    totals: _Totals,
    trace: Trace,
    traced: bool,
) -> None:
    """If `traced`, then `trace` gets running sums over the shard, in ticks."""
    integrals, watched = totals.integrals, 0
    keeps_tab = process.walk.rates.size > _FEW_RATES
    for sequence in range(len(shard.starts)):
        now, last_row = shard.starts[sequence], shard.offsets[sequence + 1]
        recall(process, blank)
        begin(process.tracker, shard.offsets[sequence], now)
        for row in range(shard.offsets[sequence], last_row + 1):
            until = shard.ticks[row] if row < last_row else shard.ends[sequence]
            while True:
                pass_time(process, min(now, until - 1))
                if until < now and row < shard.first_scored[sequence]:  # History needs no rates.
                    break
                if settle(process) and keeps_tab:
                    _pay_moved(tab, process, integrals)
                reached = max(min(next_step(process), until), now)
                if keeps_tab:
                    tab.spent[np.uint64(process.registers[RUNG])] += reached - now
                else:
                    _integrate(current_rates(process), reached - now, integrals)
                now = reached
                if now >= until:
                    break
            if row == last_row:
                break
            label = shard.labels[row]
            if row >= shard.first_scored[sequence] and label < len(integrals):
                rate = current_rates(process)[label]
                totals.events[label] += 1
                totals.impossible[label] += rate == 0
                totals.log_rates[label] += np.log(rate)
                if traced:
                    trace.rates[row] = rate
                    trace.integrals[row] = integrals[label] + _owed(tab, label)
            take_row(process)
        for label in range(len(integrals) if traced else 0):
            trace.expected[sequence] += integrals[label] + _owed(tab, label)
        watched += now - shard.starts[sequence]
        if watched >= FOREVER or sequence == len(shard.starts) - 1:  # The tab must not overflow.
            watched = 0
            _pay_all(tab, integrals)


@step
def _integrate(rates: NDArray[np.float64], ticks: int, integrals: NDArray[np.float64]) -> None:
    for label in range(len(rates)):
        integrals[label] += rates[label] * ticks


@vector_step
def _owed(tab: _Tab, label: int | np.uint64) -> float:
    total, at = 0.0, np.uint64(label)
    for rung in range(len(tab.spent)):
        total += tab.rates[at, rung] * (tab.spent[rung] - tab.paid[at, rung])
    return total


@step
def _pay_moved(tab: _Tab, process: Process, integrals: NDArray[np.float64]) -> None:
    for word in range(len(process.walk.moved)):
        rest = process.walk.moved[word]
        while rest:
            label, rest = np.uint64(64 * word + lowest(rest)), without_lowest(rest)
            integrals[label] += _owed(tab, label)
            for rung in range(len(tab.spent)):
                tab.paid[label, rung] = tab.spent[rung]
                tab.rates[label, rung] = process.walk.rates[rung, label]


@step
def _pay_all(tab: _Tab, integrals: NDArray[np.float64]) -> None:
    for label in range(len(integrals)):
        integrals[label] += _owed(tab, label)
        for rung in range(len(tab.spent)):
            tab.paid[label, rung] = 0
    for rung in range(len(tab.spent)):
        tab.spent[rung] = 0
