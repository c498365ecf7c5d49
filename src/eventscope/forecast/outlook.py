"""A model and the histories that it continues, set up on a clock that starts at the present."""

import copy
import hashlib
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import LimitError
from eventscope.events.clock import Clock
from eventscope.events.sharded import RUN_ROWS, Cut
from eventscope.events.store import Result
from eventscope.events.views import RegimePath, Sequences
from eventscope.forecast.future import BLANK, FORK, Batches, Future, Histories
from eventscope.forecast.goal import CHAIN, compile_goal, goals_by_way
from eventscope.forecast.present import Present
from eventscope.forecast.query import Chain, Episode, Query, episodes
from eventscope.pcim.context_tests import LastTest
from eventscope.pcim.cycles import Period
from eventscope.pcim.forest import compile_forest
from eventscope.pcim.model import Leaf, Model
from eventscope.pcim.preparing import cued, relabelled
from eventscope.pcim.process import new_process
from eventscope.pcim.tracker import compile_basis

_REACH = 2**60  # ticks, before the present and after it
_FINEST = 150  # digits of ticks in a unit; rates times ticks must stay within a float
_MOST_SAVED = 1 << 11  # rates; more are quicker to settle again than to copy
_FEWEST_TICKS = 2**12  # in an interval, for its rounding not to matter


def until(horizon: float) -> Query:
    """A query that no event can settle, so that a run goes on to the horizon."""
    return Chain((Episode(None, 0.0, horizon),))


class Outlook:
    """Only `wanted` labels, and those that can reach them, are simulated."""

    def __init__(
        self, model: Model, present: Present, query: Query, wanted: Collection[str], seed: int
    ) -> None:
        self.model = _reaching(model, wanted)
        self.labels = list(self.model.trees)
        self.forest = compile_forest(self.model)
        outline, tick = present.sharded.outline, present.tick
        self.names, self._query, self._salt = outline.sequence_names, query, str(seed)
        own = relabelled(present.sharded, self.labels, self.model.pools)
        sequences = cued(own, self.forest.tests, model.links)
        horizon = max(episode.until for episode in episodes(query))
        in_order = any(isinstance(test, LastTest) for test in self.forest.tests)
        oldest = math.inf if in_order else self.model.longest_lag
        # An event older than every lag is only counted, so its age need not be kept.
        earliest = min(sequences.map(lambda part: int(part.ticks.min(initial=tick))))
        age = min(tick - earliest, outline.clock.ticks(oldest) + 1)
        self.clock, power = _finest_clock(outline.clock, age, horizon)
        self._sequences = sequences.changed(lambda part: _from_present(part, tick, age, power))
        for episode in episodes(query):
            if self.clock.ticks(episode.until) - self.clock.ticks(episode.after) < _FEWEST_TICKS:
                raise LimitError(
                    f"The interval {episode.after:g}..{episode.until:g} is too short to tell "
                    "apart beside the other times in the query and the model. Lengthen it."
                )
        self.never = {label for label in self.labels if _cannot_happen(model, label)}
        self.goal = compile_goal(query, self.labels, self.clock, self.never)
        origin = tick / outline.clock.ticks_per_unit
        period = Period(0, int(self.goal.edges[-1]), origin, _held_regime(model, present))
        self._basis = compile_basis(self.forest.tests, self.labels, self.clock, period)
        self._batches = _batches(self.model)

    def __len__(self) -> int:
        return len(self.names)

    def by_way(self) -> Iterator["Outlook"]:
        """One for each way in which the query can come true, with draws of its own."""
        for number, goal in enumerate(goals_by_way(self._query, self.goal)):
            way = copy.copy(self)
            way.goal, way._salt = goal, self._salt + "+" * number
            yield way

    def pieces(self, size: int) -> list[slice]:
        """Runs of at most `size` sequences, whose histories fit in memory."""
        firsts = {
            *range(0, len(self), size),
            *(run.start for run in self._sequences.runs(RUN_ROWS)),
        }
        return [slice(*bounds) for bounds in pairwise([*sorted(firsts), len(self)])]

    def cut(self, piece: slice) -> Cut:
        return self._sequences.cut(piece)

    def glance(self, function: Callable[[Cut], Result]) -> Iterator[Result]:
        """A light pass over all the histories, wherever they are."""
        return self._sequences.rows.executor.map(function, map(self.cut, self.pieces(len(self))))

    def start(self, cut: Cut, most_events: int) -> tuple[Future, Histories]:
        """Some of the sequences, and a future with room for any one of them and so many events."""
        part = cut.load()
        rows = int(np.diff(part.offsets).max()) + most_events  # Only the rows in use take memory.
        process = new_process(
            self.forest,
            self._basis,
            self.clock,
            np.empty(rows, np.int64),
            np.empty(rows, np.int32),
            _MOST_SAVED,
        )
        registers, chains = np.zeros(2, np.int64), self.goal.chains.view(np.int64)
        memory = np.concatenate([registers, chains]).view(np.uint64)
        saved = np.empty((FORK + 1, len(memory) + len(process.memory)), np.uint64)
        saved[BLANK] = np.concatenate([memory, process.memory])
        future = Future(
            process=process,
            goal=self.goal._replace(chains=memory[2:].view(CHAIN), stack=self.goal.stack.copy()),
            batches=self._batches,
            sizes=np.empty(rows, np.int64),
            stream=np.zeros(1, np.uint64),
            registers=memory[:2].view(np.int64),
            memory=memory,
            saved=saved,
            unit=self.clock.units(1),
        )
        names = part.sequence_names
        keys = _keys(names, self._salt) if most_events else np.zeros(len(names), np.uint64)
        return future, Histories(part.ticks, part.labels, part.offsets, keys)


def _held_regime(model: Model, present: Present) -> RegimePath | None:
    """The present's, for all time. With no history, that is the model's first."""
    if model.regimes is None:
        return None
    path, long_ago = present.sharded.outline.regimes, np.array([-_REACH])
    held = path.after(np.array([present.tick])) if path else np.zeros(1, np.int64)
    return RegimePath(model.regimes.names, long_ago, held)


def _cannot_happen(model: Model, label: str) -> bool:
    rates = (node.rate for node in model.trees[label] if isinstance(node, Leaf))
    return label not in model.sums and not any(rates)


def _reaching(model: Model, wanted: Collection[str]) -> Model:
    needed, pending = set(wanted), list(wanted)
    while pending:
        new = model.causes(pending.pop()) - needed
        needed |= new
        pending += new
    return replace(
        model,
        trees={label: tree for label, tree in model.trees.items() if label in needed},
        pools={pool: members for pool, members in model.pools.items() if pool in needed},
    )


def _finest_clock(clock: Clock, age: int, horizon: float) -> tuple[Clock, int]:
    """One that spans the horizon and a history of that age, and the power of ten it gained."""
    reach = max(Fraction(horizon) * clock.ticks_per_unit, Fraction(age))
    power = math.floor(math.log10(_REACH * reach.denominator) - math.log10(reach.numerator))
    power = min(power, _FINEST - math.ceil(math.log10(clock.ticks_per_unit)))
    return replace(clock, ticks_per_unit=clock.ticks_per_unit * Fraction(10) ** power), power


def _from_present(sequences: Sequences, present: int, oldest: int, power: int) -> Sequences:
    ages = np.minimum(present - sequences.ticks, oldest)
    if power < 0:
        ages = ages // 10 ** min(-power, 18) if power >= -18 else 0 * ages
    elif ages.any():
        ages = ages * 10**power
    return replace(sequences, ticks=-ages)


def _batches(model: Model) -> Batches:
    tallies = [model.batches.get(label, {}) for label in model.trees]
    return Batches(
        offsets=np.cumsum([0, *map(len, tallies)]),
        sizes=np.array([size for tally in tallies for size in tally], np.int64),
        shares=np.concatenate(
            [np.array([*tally.values()], np.float64) / sum(tally.values()) for tally in tallies]
        ),
    )


def _keys(names: pl.Series, salt: str) -> NDArray[np.uint64]:
    """By name, so that a sequence's draws do not depend on which others are present."""
    digests = (hashlib.blake2b(f"{salt}:{name}".encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)
