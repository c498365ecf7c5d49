"""`Events`: a table whose clock and roles are known, and `read`, which makes one."""

import dataclasses
from collections.abc import Collection, Mapping, Set
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope import notebook
from eventscope.arguments import checked
from eventscope.errors import SettingsError
from eventscope.events.annotation import Annotator
from eventscope.events.body import body_for
from eventscope.events.clock import Clock
from eventscope.events.flow import Flow
from eventscope.events.guess_time import rival_notes
from eventscope.events.large import sizes
from eventscope.events.large.weighing import is_large
from eventscope.events.options import NONE, ReadKeywords, ReadOptions
from eventscope.events.roles import Roles, with_columns_found
from eventscope.events.sequences import BuiltSequences
from eventscope.events.sharded import Sharded
from eventscope.events.sources import find_sources, open_table
from eventscope.events.table import Table
from eventscope.events.times import Times
from eventscope.events.views import Sequences, Stream
from eventscope.text import counted
from eventscope.workers import executor_for

VIEWS = ("sequences", "stream")

_CLOCK_OPTIONS = ("tz", "time_unit", "epoch", "time_format")


@checked
def read(
    source: Any,
    *,
    needs: Collection[str] = VIEWS,
    end_flag: str = "--end",
    scheduler: str | None = None,
    **options: Unpack[ReadKeywords],
) -> "Events":
    """Events from a path, folder, glob, "-" or frame, or from a list of those.

    `options` are the fields of `ReadOptions`. `needs` names the views whose roles are guessed and
    checked now; the other view still works, but its guesses are not in `options` or `notes`.
    `end_flag` is what messages call `end`, where the user gave it under another name.

    Large input is set down in temporary files, or on the cluster of `scheduler`, for as long as
    the events are in use.
    """
    given = ReadOptions.of(options)
    executor = executor_for(None, scheduler)
    sources = find_sources(source, sizes.LARGE_BYTES + 1)
    if not is_large(sources, executor):
        return Events(open_table(sources, given.encoding), given, needs, end_flag=end_flag)
    from eventscope.events.large.opening import open_large

    return Events(open_large(sources, given.encoding, executor), given, needs, end_flag=end_flag)


class Events:
    """Time-stamped rows with their roles. It never changes: `replace` makes another."""

    def __init__(
        self,
        table: Table,
        given: ReadOptions,
        needs: Collection[str],
        times: Times | None = None,
        end_flag: str = "--end",
        annotator: Annotator | None = None,
    ) -> None:
        self._needs = tuple(needs) if isinstance(needs, list | tuple | Set) else (needs,)
        if not all(isinstance(need, str) and need in VIEWS for need in self._needs):
            raise SettingsError(f"needs takes 'sequences' and 'stream', not {needs!r}.")
        self._table, self._given, self._end_flag = table, given, end_flag
        self.annotator = annotator
        found, body = with_columns_found(table, given), body_for(table)
        time_columns = table.require_all(str(found.time), "--time")
        if times is None or times.columns != time_columns:
            times = body.read_times(table, time_columns, found)
        self._times = times
        clock = self._times.clock
        self._options = dataclasses.replace(
            found,
            tz=clock.zone,
            epoch=found.epoch or times.epoch,
            time_format=found.time_format or self._times.time_format,
        )
        self._body = body(table, self._times, self._options, end_flag)
        self._extent = self._body.extent
        self._roles = Roles(table, self._body.survey, self._options)
        self._notes = [*table.notes, *self._extent.notes]
        if given.time is None and clock.kind == "number":
            self._notes += rival_notes(table.sample, time_columns[0])
        if "sequences" in self._needs:
            roles, built = self._sequences
            self._fill(label=roles.label, by=roles.by, ties=roles.ties, observed=built.observed)
            self._notes += built.notes
        if "stream" in self._needs:
            roles, _, notes = self._stream
            self._fill(attrs=roles.attrs, quantities=roles.quantities, categories=roles.categories)
            self._notes += notes

    def _fill(self, **guesses: Any) -> None:
        self._options = dataclasses.replace(self._options, **guesses)

    def __len__(self) -> int:
        """The number of rows in the observed period."""
        return self._extent.inside

    def __repr__(self) -> str:
        return f"<Events: {counted(len(self), 'row')} of {self.source}, read as {self.read_as()}>"

    def _repr_html_(self) -> str:
        period = " to ".join(map(self.clock.written, (self.start, self.end)))
        return notebook.card(
            f"Events of {self.source}, from {period}",
            notebook.lines([f"Read as {self.read_as()}", *self.notes]),
            notebook.table(self.frame, "row"),
        )

    @property
    def source(self) -> str:
        """A short name for where the rows came from."""
        return self._table.name

    @property
    def columns(self) -> list[str]:
        return list(self._table.names)

    @property
    def clock(self) -> Clock:
        return self._extent.clock

    @property
    def start(self) -> int:
        """The first tick of the observed period."""
        return self._extent.start

    @property
    def end(self) -> int:
        """The last tick of the observed period."""
        return self._extent.end

    @property
    def listed(self) -> pl.Series:
        """The names of the sequences that `--spans` lists."""
        spans = self._extent.spans
        return pl.Series(dtype=pl.String) if spans is None else spans.names

    @property
    def given(self) -> ReadOptions:
        """The options as the user gave them."""
        return self._given

    @property
    def options(self) -> ReadOptions:
        """The options with every guess filled in. Reading with them gives the same events."""
        return self._options

    @property
    def label_name(self) -> str | None:
        """What the labels are values of. None where all events are of one type."""
        return self._sequences[1].label_name

    @property
    def notes(self) -> list[str]:
        """Sentences on whatever was set aside, moved or assumed."""
        return list(self._notes)

    @property
    def frame(self) -> pl.DataFrame:
        """The rows of the observed period as they were read, in the order of `stream()`."""
        return self._body.rows(None)

    def rows(self, origins: NDArray[np.int64]) -> pl.DataFrame:
        """Those of `frame` that have these origins in `flow()`."""
        return self._body.rows(origins)

    def read_as(self, typed: ReadOptions | None = None) -> str:
        """The options as text to paste into a command, less those that go without saying.

        `typed` are those that came from the user, where a model supplied the others.
        """
        shown = self._options.as_dict()
        obvious = {"tz": "UTC", "ties": "batch", "epoch": NONE, "quantities": ()}
        if self._options.by == NONE:
            obvious["observed"] = "shared"
        for name, value in obvious.items():
            if shown.get(name) == value and getattr(typed or self._given, name) is None:
                del shown[name]
        if self._given.count == NONE:
            shown["count"] = NONE
        if not self._given.categories:
            shown.pop("categories", None)  # They are the attributes that are not quantities.
        return ReadOptions(**shown).as_text(self._end_flag)

    def replace(
        self, *, needs: Collection[str] | None = None, end_flag: str = "--end", **options: Any
    ) -> "Events":
        """The same rows under other options. Whatever was not given is guessed afresh."""
        given = ReadOptions.of(self._given.as_dict() | options)
        same_clock = all(getattr(given, n) == getattr(self._given, n) for n in _CLOCK_OPTIONS)
        times = self._times if same_clock else None
        end_flag = end_flag if "end" in options else self._end_flag
        needs = self._needs if needs is None else needs
        return Events(self._table, given, needs, times, end_flag, self.annotator)

    def annotated(self, annotator: Annotator, **options: Any) -> "Events":
        """The same events, whose sequences take their labels or regimes from `annotator`."""
        given = ReadOptions.of(self._given.as_dict() | options)
        return self._loaded(self._table.loaded(), given, annotator)

    def respelled(self, labels: Mapping[str, str]) -> "Events":
        """The same events, with other text in these cells of the label's columns."""
        label = str(self._sequences[0].label)
        table = self._table.respelled(self._table.require_all(label, "--label"), labels)
        return self._loaded(table, self._given, self.annotator)

    def _loaded(self, table: Table, given: ReadOptions, annotator: Annotator | None) -> "Events":
        times = None if self._table.in_blocks else self._times
        return Events(table, given, self._needs, times, self._end_flag, annotator)

    def sequences(self) -> Sequences:
        """All in memory at once, where they then stay."""
        return self._whole_sequences

    def sharded(self) -> Sharded:
        """The same, to be taken a few at a time."""
        return self._sharded

    def stream(self) -> Stream:
        """All in memory at once, where it then stays."""
        return self._whole_stream

    def flow(self) -> Flow:
        """The same, to be taken a part at a time."""
        return self._stream[1]

    @cached_property
    def _sequences(self) -> tuple[ReadOptions, BuiltSequences]:
        roles = self._roles.for_sequences()
        return roles, self._body.sequences(roles, self.annotator)

    @cached_property
    def _whole_sequences(self) -> Sequences:
        view = self._sequences[1].view
        return view.whole() if isinstance(view, Sharded) else view

    @cached_property
    def _whole_stream(self) -> Stream:
        return self.flow().load()

    @cached_property
    def _sharded(self) -> Sharded:
        return Sharded.of(self._sequences[1].view)

    @cached_property
    def _stream(self) -> tuple[ReadOptions, Flow, list[str]]:
        roles, guess_notes = self._roles.for_stream()
        flow, notes = self._body.flow(roles)
        return roles, flow, guess_notes + notes
