"""What is likely next, each forecast with the backtest that says how far to trust it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.api.backtest import FEWEST_OUTCOMES, Trial, outlook_for
from eventscope.api.bridge import with_tables
from eventscope.api.pcim import PCIM
from eventscope.errors import InputError, LimitError, SettingsError
from eventscope.events import Events, Sequences
from eventscope.events.phrases import duration
from eventscope.forecast.effort import Effort
from eventscope.forecast.hindsight import Hindsight
from eventscope.forecast.outlook import Outlook
from eventscope.forecast.present import Present
from eventscope.forecast.probability import probabilities
from eventscope.forecast.standing import standing_rules
from eventscope.forecast.tables import Forecaster, total_counts
from eventscope.forecast.track_record import Backtest
from eventscope.pcim.learning import learn
from eventscope.pcim.model import Model
from eventscope.progress import Progress, silent
from eventscope.report.haste import HastyPCIM
from eventscope.report.questions import (
    FEWEST_ARRIVALS,
    MOST_TARGETS,
    Questions,
    questions,
    tested_from,
)
from eventscope.report.sampling import Bounds, Thinned, leading, merged_bursts, part, sample_of
from eventscope.report.triggers import Trigger
from eventscope.workers import Threads

RECENT = 10  # horizons, whose counts are set beside the forecast

# Limits on work, and not on time, so that a page is the same on any machine.
_FORECAST, _WATCHED = Bounds(45_000, 6_000), Bounds(20_000, 1_000)
_STEPS, _MOST_STEPS = 1.2e6, 8e6  # in one backtest: planned, and refused
_REPLAYED, _MOST_ORIGINS = 1_200_000, 39  # events of history, and origins, in all the backtests
_FEWEST_ORIGINS = 4
_RUN_STEPS, _ARRIVAL_STEPS = 15, 40  # about what a run costs, and each event in it
_FEWEST_SAMPLES, _MOST_SAMPLES, _REHEARSALS = 6, 200, 4
_NO_PAST = "Nearly all the events come late in the period, which leaves no past to test on."
_BURST = 100  # Where bursts are merged, their events lie within a horizon over this.
_SUREST = 0.999  # An estimate can reach 1 by chance, and the page must not promise.
_SHORTLIST, _AT_RISK, _COUNTED = 25, 5, 6


@dataclass(frozen=True)
class Prospect:
    target: str
    at_risk: pl.DataFrame  # the likeliest sequences: `sequence`, `probability` and `when`
    usual: float  # the median sequence's probability
    record: Backtest


@dataclass(frozen=True)
class Prospects:
    horizon: float
    counts: pl.DataFrame  # `label`, `expected`, `low`, `high`, and the `least` and `most` of late
    targets: list[Prospect]
    notes: list[str] = field(default_factory=list)


def prospects(
    events: Events,
    pcim: PCIM,
    triggers: list[Trigger],
    progress: Progress,
    labelled: Callable[[Sequences], Sequences] | None = None,
) -> Prospects | str:
    """Or the reason why there are none. `labelled` keeps the labels that the model knows."""
    sequences = events.sequences()
    if (sequences.ends < events.end).any():
        return "Not every sequence was watched to the end, so they share no present to start from."
    if labelled is not None:
        events = Thinned(events, labelled)
    everyone, model, hasty, notes = Present.after(events), pcim.model_, HastyPCIM.like(pcim), []
    if sample := sample_of(events.sequences(), _FORECAST):
        events = Thinned(events, sample)
        whose = "" if sample.names is None else " The table counts only those."
        notes.append(sample.note("the forecasts were made and tested") + whose)
    if (asked := questions(model, events.sequences(), triggers)) is None:
        return (
            f"No type of event comes at least {FEWEST_ARRIVALS} times in the last quarter of the "
            "period, and yet so seldom that its coming is in doubt."
        )
    try:
        found = None
        if not _is_bursty(events, asked):
            with suppress(LimitError):
                found = _answers(events, everyone, hasty, model, asked, progress)
        found = found or _without_bursts(events, everyone, hasty, asked, triggers, progress)
    except (SettingsError, InputError):
        return _NO_PAST
    except LimitError:
        return (
            "The simulated futures hold too many events for a quick report. "
            "The commands `forecast` and `backtest` allow more."
        )
    return replace(found, notes=notes + found.notes) if found.targets else _NO_PAST


def _is_bursty(events: Events, asked: Questions) -> bool:
    sequences, gap = events.sequences(), events.clock.ticks(asked.horizon / _BURST)
    return 2 * len(merged_bursts(sequences, gap).ticks) < len(sequences.ticks)


def _without_bursts(
    events: Events,
    everyone: Present,
    pcim: PCIM,
    asked: Questions,
    triggers: list[Trigger],
    progress: Progress,
) -> Prospects:
    """Whether a label comes does not hang on the many events of a burst, which are slow to draw."""
    gap = asked.horizon / _BURST
    merge = partial(merged_bursts, gap=events.clock.ticks(gap))
    events, everyone = (
        Thinned(events, merge),
        replace(everyone, sequences=merge(everyone.sequences)),
    )
    learned = learn(events.sequences(), pcim.settings, pcim.executor(), progress)
    model, _ = with_tables(learned, events, pcim.settings)
    asked = questions(model, events.sequences(), triggers) or asked  # Fewer arrivals see further.
    note = (
        "To stay quick, the forecasts come from rules of their own, for which repeats of a label "
        f"within {duration(gap, events.clock)} of each other are one burst."
    )
    return replace(_answers(events, everyone, pcim, model, asked, progress), notes=[note])


def _answers(
    events: Events,
    everyone: Present,
    pcim: PCIM,
    model: Model,
    asked: Questions,
    progress: Progress,
) -> Prospects:
    """`events` may be a sample of `everyone`."""
    present = Present.after(events)
    count, arrivals = len(present.sequences.starts), len(present.sequences.ticks)
    runs = int(_STEPS / (_RUN_STEPS + _ARRIVAL_STEPS * asked.arrivals))
    affordable = runs // (count * (_FEWEST_SAMPLES + _REHEARSALS))
    shared = min(_REPLAYED // arrivals, _MOST_ORIGINS) // len(asked.targets[:MOST_TARGETS])
    origins = max(min(affordable, shared), _FEWEST_ORIGINS)

    def samples(cases: int) -> int:
        return int(np.clip(runs // cases - _REHEARSALS, _FEWEST_SAMPLES, _MOST_SAMPLES))

    executor = Threads(pcim.threads)
    effort = Effort(None, _MOST_STEPS, _STEPS / 2)
    forecaster = Forecaster(model, present, pcim.seed, executor, silent, effort)
    counts = total_counts(forecaster.counts(asked.horizon, samples(count)))
    watching = replace(forecaster, present=_with_latest(present, everyone))
    at = events.clock.moment(tested_from(present.sequences))
    trial, found = Trial(events, pcim, asked.horizon, at, origins, spread=True), []
    testable = [target for target in asked.targets if trial.hits(target) >= FEWEST_OUTCOMES]
    asked = asked._replace(targets=testable[:MOST_TARGETS] or asked.targets[:1])
    for done, target in enumerate(asked.targets):
        progress("Forecasting", done, len(asked.targets))
        try:
            record = trial.run(
                target, Effort(samples(count * origins), _MOST_STEPS, _STEPS / origins)
            )
        except (SettingsError, InputError):
            continue  # The past holds too little of this label to learn from.
        at_risk, usual = _at_risk(watching, present, target, asked.horizon, samples(4 * count))
        found.append(Prospect(target, at_risk, usual, record))
    recent, labels = _recent(events, asked.horizon), events.sequences().label_names
    return Prospects(asked.horizon, _beside(counts, recent, labels, asked.targets), found)


def _with_latest(present: Present, everyone: Present) -> Present:
    """A sample would miss most of the sequences at risk, so those last heard of join it."""
    whole = everyone.sequences
    if len(present.sequences.starts) == len(whole.starts):
        return present
    lasts = np.where(np.diff(whole.offsets), whole.ticks[whole.offsets[1:] - 1], whole.starts)
    chosen = leading(whole, np.argsort(-lasts, kind="stable"), _WATCHED)
    chosen |= whole.sequence_names.is_in(present.sequences.sequence_names.implode()).to_numpy()
    return replace(everyone, sequences=part(whole, chosen, int(present.sequences.starts.min())))


def _at_risk(
    forecaster: Forecaster, sample: Present, target: str, horizon: float, samples: int
) -> tuple[pl.DataFrame, float]:
    """The highest of many rough estimates are too high, so those are made again, and better."""

    def chances(present: Present, samples: int, seed: int) -> tuple[Outlook, pl.Series]:
        outlook = outlook_for(forecaster.model, present, target, horizon, seed)
        effort = forecaster.effort._replace(samples=samples)
        found = probabilities(outlook, "auto", effort, forecaster.executor, silent)
        return outlook, pl.Series(found.probability)

    present = forecaster.present
    _, rough = chances(present, samples, forecaster.seed + 1)
    chosen = np.sort(np.argsort(-rough.to_numpy(), kind="stable")[:_SHORTLIST])
    shortlist = Hindsight(present.sequences, np.ones(len(rough), bool)).present(
        present.tick, chosen
    )
    outlook, fine = chances(shortlist, _MOST_SAMPLES, forecaster.seed)
    when = standing_rules(outlook, [target]).list.first().struct.field("when")
    table = pl.DataFrame(
        {"sequence": outlook.names, "probability": fine.clip(0, _SUREST), "when": when}
    )
    table = table.sort("probability", descending=True, maintain_order=True)
    drawn = present.sequences.sequence_names.is_in(sample.sequences.sequence_names.implode())
    usual = np.median(fine if len(fine) == len(rough) else rough.filter(drawn))
    return table.head(_AT_RISK), float(usual)


def _recent(events: Events, horizon: float) -> NDArray[np.int64]:
    """`[label, age]`: the events in each of the last horizons.

    A forecast knows of no new sequences, so each horizon counts only those begun before it.
    """
    sequences = events.sequences()
    ages = (events.end - sequences.ticks) // events.clock.ticks(horizon)
    firsts = np.repeat(sequences.offsets[:-1], np.diff(sequences.offsets))
    recent = (ages < RECENT) & (ages[firsts] > ages)
    totals = np.zeros((len(sequences.label_names), RECENT), np.int64)
    np.add.at(totals, (sequences.labels[recent], ages[recent]), sequences.sizes[recent])
    return totals


def _beside(
    counts: pl.DataFrame, totals: NDArray[np.int64], labels: list[str], targets: list[str]
) -> pl.DataFrame:
    """The targets and the labels commonest of late, with their recent counts."""
    columns = {"least": totals.min(axis=1), "most": totals.max(axis=1), "sum": totals.sum(axis=1)}
    is_common = pl.col("sum").rank("ordinal", descending=True) <= _COUNTED
    seen = pl.DataFrame({"label": labels, **columns}).filter(
        pl.col("label").is_in(targets) | (is_common & (pl.col("sum") > 0))
    )
    return counts.join(seen.drop("sum"), "label", maintain_order="left")
