"""`backtest`: learn on the past, forecast what followed, and compare with two baselines."""

import copy
import math
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.api.bridge import Bridge, awaiting_components, prepared, with_tables
from eventscope.api.pcim import PCIM
from eventscope.api.reading import read_past, read_validation
from eventscope.arguments import checked
from eventscope.errors import SettingsError
from eventscope.events import Events, Sequences, read
from eventscope.events.clock import Duration, Moment
from eventscope.forecast.assumptions import assumption_notes
from eventscope.forecast.effort import Effort
from eventscope.forecast.hindsight import Hindsight
from eventscope.forecast.outlook import Outlook
from eventscope.forecast.present import Present
from eventscope.forecast.probability import probabilities
from eventscope.forecast.query import Chain, Episode
from eventscope.forecast.track_record import Backtest
from eventscope.pcim.labels import relabel
from eventscope.pcim.learning import Learned, learn
from eventscope.pcim.model import Model
from eventscope.pcim.rules import known_label
from eventscope.pcim.shards import scored_rows
from eventscope.progress import Progress, silent
from eventscope.text import counted, quoted

FEW_SEQUENCES = 30
FEWEST_OUTCOMES = 10  # of each kind, for measures that mean something
MAX_ORIGINS = 1_000
SAMPLES = 200

_MOST_ORIGINS, _WANTED_CASES = 200, 1_000  # by default, with few sequences


@checked
def backtest(
    events: Any,
    *,
    target: str,
    horizon: Duration,
    at: Moment | None = None,
    origins: int | None = None,
    samples: int = SAMPLES,
    validation: Any = None,
    progress: Progress = silent,
    **learning: Any,
) -> Backtest:
    """How well `target in 0..horizon` would have been forecast at `at`, from the past alone.

    `events` are `Events`, or anything that `read` takes. `learning` holds the options of `PCIM`.
    `validation` is as in `PCIM.fit`, and is cut off at `at` too.
    """
    pcim = PCIM().set_params(**learning)
    if not isinstance(events, Events):
        events = read(events, needs=("sequences",), scheduler=pcim.scheduler)
    trial = Trial(events, pcim, horizon, at, origins, progress, validation=validation)
    return trial.run(str(target), Effort(samples))


def outlook_for(model: Model, present: Present, target: str, horizon: float, seed: int) -> Outlook:
    return Outlook(model, present, Chain((Episode(target, 0.0, horizon),)), [target], seed)


class Trial:
    """One past, one model learned from it, and the origins to forecast from, for any target.

    Origins are a horizon apart or, with `spread`, evenly over the rest of the period.
    """

    def __init__(
        self,
        events: Events,
        pcim: PCIM,
        horizon: Duration,
        at: Moment | None = None,
        origins: int | None = None,
        progress: Progress = silent,
        spread: bool = False,
        validation: Any = None,
    ) -> None:
        if not (origins is None or 1 <= origins <= MAX_ORIGINS):
            raise SettingsError(f"--origins must be from 1 to {MAX_ORIGINS:,}, not {origins}.")
        if pcim.component_labels:
            events = awaiting_components(events)
        self._events, self._progress, self._pcim = events, progress, copy.copy(pcim)
        self._executor, self._validation = pcim.executor(), validation
        clock, sequences = events.clock, events.sequences()
        self.horizon = clock.duration(horizon, "--horizon")
        self._ticks = clock.ticks(self.horizon)
        if not self._ticks or self.horizon == math.inf:
            raise SettingsError("--horizon must be longer than 0 on this clock, and not inf.")
        listed = sequences.sequence_names.is_in(events.listed.implode()).to_numpy()
        self._hindsight = Hindsight(sequences, listed)
        self._origins = self._choose_origins(at, origins, spread)
        self._at = clock.moment(self._origins[0]) if at is None else at
        if pcim.settings.component_labels or pcim.settings.asks_regime:
            # Tables that were fitted to the past alone annotate the rest.
            same_sequences = events.replace(by=self._past.options.by)
            self._events = Bridge.of(self._past).onto(same_sequences)
            self._hindsight = Hindsight(self._events.sequences(), listed)

    def hits(self, target: str) -> int:
        """The cases in which a label came. It costs no learning."""
        cases = (self._hindsight.cases(target, origin, self._ticks) for origin in self._origins)
        return sum(int(one.happened.sum()) for one in cases)

    def run(self, target: str, effort: Effort) -> Backtest:
        """`effort.most_steps` is for all the origins together."""
        if (
            target in self._events.sequences().label_names
            and target not in self._past.sequences().label_names
        ):
            raise SettingsError(
                f"--target: {quoted(target)} first comes after --at. Give a later --at."
            )
        target = known_label(self._full, target, "--target")
        full, own = self._full, self._self_only(target)
        hindsight, clock = self._hindsight, self._events.clock
        shares = hindsight.past_shares(target, self._events.start, self._origins[0], self._ticks)
        effort = effort._replace(most_steps=effort.most_steps / len(self._origins))
        frames = []
        for number, origin in enumerate(self._origins):
            cases = hindsight.cases(target, origin, self._ticks)
            if len(cases.sequences):
                present = hindsight.present(origin, cases.sequences)
                columns = {
                    "sequence": present.sequences.sequence_names,
                    "seen": cases.seen,
                    "happened": cases.happened,
                    "full": self._chances(full, present, target, effort, number),
                    "self-only": self._chances(own, present, target, effort, number),
                    "ever-seen": shares[cases.seen.astype(np.intp)],
                }
                origin_column = pl.lit(clock.moment(origin)).alias("origin")
                frames.append(pl.DataFrame(columns).select(origin_column, pl.all()))
            self._progress("Backtesting", number + 1, len(self._origins))
        origins = [clock.moment(origin) for origin in self._origins]
        table = pl.concat(frames)
        return Backtest(target, self.horizon, origins, table, self._notes(table["happened"]))

    def _choose_origins(self, at: Moment | None, count: int | None, spread: bool) -> range:
        events, clock, step = self._events, self._events.clock, self._ticks
        first = events.end - step if at is None else clock.parse(at, "--at")
        period = f"The events run from {clock.written(events.start)} to {clock.written(events.end)}"
        if first + step > events.end:
            raise SettingsError(
                f"{period}, so a horizon of {clock.spoken(self.horizon)} from --at {at} runs past "
                "them, and cannot be judged. Give an earlier --at or a shorter --horizon."
            )
        if first <= events.start:
            cure = "a shorter --horizon" if at is None else "a later --at"
            raise SettingsError(f"{period}, which leaves no past to learn from. Give {cure}.")
        if count is None:
            judged = len(self._hindsight.judged(first, step))
            wanted = min(_WANTED_CASES // max(judged, 1), _MOST_ORIGINS)
            count = wanted if judged < FEW_SEQUENCES else 1
        if at is None:  # Two thirds of the period are kept to learn from.
            first -= step * (min(count, (events.end - events.start) // (3 * step) or 1) - 1)
        stride = max(step, (events.end - first) // count) if spread else step
        origins = range(first, events.end - step + 1, stride)[:count]
        if not any(len(self._hindsight.judged(origin, step)) for origin in origins):
            raise SettingsError(
                f"No sequence had begun by {clock.written(first)} and was then watched for "
                f"{clock.spoken(self.horizon)}. Give another --at or a shorter --horizon."
            )
        return origins

    @cached_property
    def _past(self) -> Events:
        past = read_past(self._events, self._at)
        return prepared(past, self._pcim.settings, self._pcim.seed, self._progress)

    @cached_property
    def _held(self) -> Sequences | None:
        return read_validation(self._past, self._validation, self._at)

    @cached_property
    def _full(self) -> Model:
        model, self._pcim.notes_ = self._learned(self._past.sequences())
        return model

    def _self_only(self, target: str) -> Model:
        own, _ = relabel(self._past.sequences(), [target], {})
        if not scored_rows(own).any():
            raise SettingsError(
                f"--target: before --at, {quoted(target)} never came within a sequence that was "
                "being watched, so it has no rate to learn. Name another, or give a later --at."
            )
        if len(self._full.trees) == 1:
            return self._full
        return self._learned(own).model

    def _learned(self, sequences: Sequences) -> Learned:
        learned = learn(sequences, self._pcim.settings, self._executor, self._progress, self._held)
        return with_tables(learned, self._past, self._pcim.settings)

    def _chances(
        self, model: Model, present: Present, target: str, effort: Effort, number: int
    ) -> NDArray[np.float64]:
        # A seed for each origin, or one sequence would repeat the same sampling error throughout.
        outlook = outlook_for(model, present, target, self.horizon, self._pcim.seed + number)
        progress = self._progress if len(self._origins) == 1 else silent
        return probabilities(outlook, "auto", effort, self._executor, progress)[0]

    def _notes(self, happened: pl.Series) -> list[str]:
        notes, origins, hits = list(self._pcim.notes_), self._origins, int(happened.sum())
        notes += assumption_notes(self._full)
        if len(origins) > 1:
            notes.append(
                f"Forecast from {len(origins):,} successive origins, as one "
                "says little. Each sees the events up to it, but the models were learned only "
                "from those up to the first."
            )
        if min(hits, len(happened) - hits) < FEWEST_OUTCOMES:
            notes.append(
                f"The target came in {hits:,} of {counted(len(happened), 'case')}, so the measures "
                "are rough. More --origins, an earlier --at or another --horizon would help."
            )
        return notes
