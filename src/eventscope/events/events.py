"""`Events`: a table whose clock and roles are known, and `read`, which makes one."""

import dataclasses
from collections.abc import Collection, Mapping, Set
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import polars as pl

from eventscope import notebook
from eventscope.errors import SettingsError
from eventscope.events.annotation import Annotator
from eventscope.events.cells import as_text, is_text
from eventscope.events.clock import Clock
from eventscope.events.guess_time import rival_notes
from eventscope.events.options import EXCEL, NONE, ReadKeywords, ReadOptions
from eventscope.events.roles import Roles, with_columns_found
from eventscope.events.sequences import BuiltSequences, build_sequences
from eventscope.events.sources import open_table
from eventscope.events.stream import build_stream
from eventscope.events.table import Table
from eventscope.events.timeline import build_timeline
from eventscope.events.times import Times, read_times
from eventscope.events.views import Sequences, Stream
from eventscope.text import counted

VIEWS = ("sequences", "stream")

_CLOCK_OPTIONS = ("tz", "time_unit", "epoch", "time_format")


def read(
    source: Any,
    *,
    needs: Collection[str] = VIEWS,
    end_flag: str = "--end",
    **options: Unpack[ReadKeywords],
) -> "Events":
    """Events from a path, folder, glob, "-" or frame, or from a list of those.

    `options` are the fields of `ReadOptions`. `needs` names the views whose roles are guessed and
    checked now; the other view still works, but its guesses are not in `options` or `notes`.
    `end_flag` is what messages call `end`, where the user gave it under another name.
    """
    given = ReadOptions.of(options)
    return Events(open_table(source, given.encoding), given, needs, end_flag=end_flag)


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
        found = with_columns_found(table, given)
        time_columns = table.require_all(str(found.time), "--time")
        if times is None or times.columns != time_columns:
            times = read_times(table, time_columns, found)
        self._times = times
        clock = self._times.clock
        epoch = EXCEL if times.is_serial else NONE if clock.kind == "number" else clock.epoch
        self._options = dataclasses.replace(
            found,
            tz=clock.zone,
            epoch=found.epoch or epoch,
            time_format=found.time_format or self._times.time_format,
        )
        self._timeline = build_timeline(table, self._times, self._options, end_flag)
        self._roles = Roles(table, self._timeline, self._options)
        self._notes = [*table.notes, *self._timeline.notes]
        if given.time is None and clock.kind == "number":
            self._notes += rival_notes(table, time_columns[0])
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
        return int(np.count_nonzero(self._timeline.ticks >= self.start))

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
        return self._timeline.clock

    @property
    def start(self) -> int:
        """The first tick of the observed period."""
        return self._timeline.start

    @property
    def end(self) -> int:
        """The last tick of the observed period."""
        return self._timeline.end

    @property
    def listed(self) -> pl.Series:
        """The names of the sequences that `--spans` lists."""
        spans = self._timeline.spans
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
        timeline = self._timeline
        columns = (self._table.column(name) for name in self._table.names)
        kept = (timeline.kept(column)[timeline.in_period] for column in columns)
        return pl.DataFrame([as_text(column) if is_text(column) else column for column in kept])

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
        return Events(self._table, given, self._needs, self._times, self._end_flag, annotator)

    def respelled(self, labels: Mapping[str, str]) -> "Events":
        """The same events, with other text in these cells of the label's columns."""
        label = str(self._sequences[0].label)
        table = self._table.respelled(self._table.require_all(label, "--label"), labels)
        return Events(table, self._given, self._needs, self._times, self._end_flag, self.annotator)

    def sequences(self) -> Sequences:
        return self._sequences[1].view

    def stream(self) -> Stream:
        return self._stream[1]

    @cached_property
    def _sequences(self) -> tuple[ReadOptions, BuiltSequences]:
        roles = self._roles.for_sequences()
        return roles, build_sequences(self._table, self._timeline, roles, self.annotator)

    @cached_property
    def _stream(self) -> tuple[ReadOptions, Stream, list[str]]:
        roles, guess_notes = self._roles.for_stream()
        stream, notes = build_stream(self._table, self._timeline, roles)
        return roles, stream, guess_notes + notes
