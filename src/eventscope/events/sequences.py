"""Rows to the labelled arrivals of independent sequences."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import InputError, LimitError, SettingsError
from eventscope.events.annotation import Annotator, Rows
from eventscope.events.cells import as_text, encode_sorted
from eventscope.events.limits import MAX_EXPANDED_EVENTS
from eventscope.events.observed import Arrivals, Lives, Pieces, guess_observed, watch_periods
from eventscope.events.options import NONE, ReadOptions
from eventscope.events.sharded import Sharded
from eventscope.events.spans import Spans
from eventscope.events.surroundings import by_name, first_cells, read_links
from eventscope.events.table import Table
from eventscope.events.timeline import Extent, Timeline, is_sorted, stable_order
from eventscope.events.views import Sequences
from eventscope.text import counted, quoted

ONLY_LABEL = "event"
ONLY_SEQUENCE = "all"
LABEL_JOINT = " / "
_MOST_COMPARED = 10_000  # names of sequences; more are made by programs, not typed


SomePieces = TypeVar("SomePieces", bound=Pieces)


class BuiltSequences(NamedTuple):
    view: Sequences | Sharded
    label_name: str | None
    observed: str
    notes: list[str]


def build_sequences(
    table: Table, timeline: Timeline, options: ReadOptions, annotator: Annotator | None
) -> BuiltSequences:
    """`options` must have its label and by filled in."""

    def cells(columns: Sequence[str]) -> list[pl.Series]:
        return [timeline.kept(table.column(name)) for name in columns]

    count, rows = len(timeline.ticks), Rows(table, timeline)
    owners, names = encode_owners(cells(owner_columns(options)), count, timeline.spans)
    if supplied := annotator and annotator.labels(rows):
        ranks, label_names = encode_sorted(supplied.values)
        labels = ranks[supplied.codes]
    else:
        labels, label_names = encode_labels(cells(label_columns(table, options)), count)
    covariates = {
        column: by_name(first_cells(owners, timeline.ticks, *cells([column])), names)
        for column in options.covariates or ()
    }
    arrivals, named = Arrivals.of(owners, timeline, labels), (names, label_names)
    built, arrivals = arrange(table.name, timeline, options, arrivals, named, covariates)
    assert isinstance(built.view, Sequences)
    view = replace(
        built.view,
        ticks=np.array(arrivals.ticks),
        labels=arrivals.labels,
        sizes=np.array(arrivals.sizes),
        regimes=annotator.regime_path(rows) if annotator else None,
    )
    return built._replace(view=view, label_name=supplied.name if supplied else built.label_name)


def arrange(
    source: str,
    extent: Extent,
    options: ReadOptions,
    arrivals: SomePieces,
    named: tuple[pl.Series, pl.Series],
    covariates: dict[str, dict[str, str]],
) -> tuple[BuiltSequences, SomePieces]:
    """The sequences without their rows, and those rows. `named` are the owners and the labels."""
    notes: list[str] = []
    arrivals, lives, names = _owned(source, arrivals, named[0], str(options.by), notes)
    if len(names) == lives.rows.sum() > 1 and extent.spans is None:
        notes.append(
            f"Every row has its own {quoted(str(options.by))}, so no event can follow another. "
            "Name another column with --by, or give --by none."
        )
    bounded = options.start is not None or options.end is not None or extent.spans is not None
    observed = options.observed or ("shared" if bounded else guess_observed(arrivals))
    starts, ends, scored_from = watch_periods(lives, names, extent, observed, notes)
    if extent.spans is not None:
        arrivals = _within_spans(arrivals, names, extent.spans, (scored_from, ends), notes)
    if options.ties == "count":
        _check_expansion(arrivals)
    tie, labels = _expanded if options.ties == "count" else _batched, len(named[1])

    def settle(own: Arrivals) -> tuple[tuple[NDArray[Any], ...], Arrivals]:
        own = tie(own)
        lives, runs = Lives.of(own), own.runs()
        is_history = own.ticks < scored_from[lives.owners].repeat(lives.rows)
        history = np.diff(np.flatnonzero(is_history).searchsorted(runs))
        return (lives.owners, lives.rows, history, np.bincount(own.labels, minlength=labels)), own

    tallies, arrivals = arrivals.rebuilt(settle)
    rows, history = np.zeros((2, len(names)), np.int64)
    for owners, own_rows, own_history, _ in tallies:
        rows[owners], history[owners] = own_rows, own_history
    used = np.any([tally[-1] for tally in tallies], axis=0)
    if not used.all():
        numbers = np.cumsum(used, dtype=np.int32) - 1
        _, arrivals = arrivals.rebuilt(lambda own: (None, own._replace(labels=numbers[own.labels])))
    label_names = named[1].filter(used)
    notes += _lookalike_notes(label_names, "labels")
    if len(names) <= _MOST_COMPARED:
        notes += _lookalike_notes(names, "sequences")
    offsets, nothing = np.append(0, rows.cumsum()), np.zeros(0, np.int64)
    view = Sequences(
        clock=extent.clock,
        label_names=label_names.to_list(),
        sequence_names=names.alias("sequence"),
        ticks=nothing,
        labels=nothing.astype(np.int32),
        sizes=nothing,
        offsets=offsets,
        first_scored=offsets[:-1] + history,
        starts=starts,
        ends=ends,
        covariates=covariates,
        linked=read_links(options, names, notes),
    )
    label_name = None if options.label == NONE else options.label
    return BuiltSequences(view, label_name, observed, notes), arrivals


def _owned(
    source: str, arrivals: SomePieces, names: pl.Series, by: str, notes: list[str]
) -> tuple[SomePieces, Lives, pl.Series]:
    """In order, and without the rows that name no sequence."""
    has_nameless = names[0] == ""

    def order(own: Arrivals) -> tuple[tuple[int, Lives], Arrivals]:
        rows = len(own.ticks)
        if has_nameless:
            own = own.take(own.owners > 0)
            own = own._replace(owners=own.owners - 1)
        own = _sorted(own)
        return (rows - len(own.ticks), Lives.of(own)), own

    found, arrivals = arrivals.rebuilt(order)
    lives = Lives.joined(own for _, own in found)
    if not len(lives.owners) and by == NONE:
        raise InputError(f"{source} has no events: every count is 0. Check --count.")
    if not len(lives.owners):
        raise InputError(
            f"{source}: the column {quoted(by)} is empty. "
            "Name another with --by, or give --by none."
        )
    if nameless := sum(rows for rows, _ in found):
        notes.append(
            f"Set aside {counted(nameless, 'row')} with no {quoted(by)} from the sequences."
        )
    return arrivals, lives, names[has_nameless:]


def _within_spans(
    arrivals: SomePieces,
    names: pl.Series,
    spans: Spans,
    scored: tuple[NDArray[np.int64], NDArray[np.int64]],
    notes: list[str],
) -> SomePieces:
    listed = names.is_in(spans.names.implode()).to_numpy()

    def cut(own: Arrivals) -> tuple[tuple[int, int], Arrivals]:
        early = listed[own.owners] & (own.ticks < scored[0][own.owners])
        late = own.ticks > scored[1][own.owners]
        return (int(early.sum()), int(late.sum())), own.take(~late)

    counts, arrivals = arrivals.rebuilt(cut)
    early, late = np.sum(counts, axis=0).tolist()
    if early:
        notes.append(f"Kept {counted(early, 'row')} before their span only as history.")
    if late:
        notes.append(f"Set aside {counted(late, 'row')} after the end of their span.")
    return arrivals


def owner_columns(options: ReadOptions) -> Sequence[str]:
    return () if options.by == NONE else (str(options.by),)


def label_columns(table: Table, options: ReadOptions) -> Sequence[str]:
    return () if options.label == NONE else table.require_all(str(options.label), "--label")


def encode_owners(
    columns: list[pl.Series], rows: int, spans: Spans | None
) -> tuple[NDArray[np.int32], pl.Series]:
    """Each row's sequence, among those of the events and of the spans."""
    if not columns:
        if spans is not None and len(spans.names) > 1:
            raise SettingsError(
                f"--spans lists {len(spans.names):,} sequences, but the events form only one. "
                "Name the column that tells them apart with --by."
            )
        names = pl.Series([ONLY_SEQUENCE]) if spans is None else spans.names
        return np.zeros(rows, np.int32), names
    owners, names = encode_sorted(columns[0])
    if spans is None:
        return owners, names
    renumbered, all_names = encode_sorted(pl.concat([names, spans.names]))
    return renumbered[owners], all_names


def encode_labels(columns: list[pl.Series], rows: int) -> tuple[NDArray[np.int32], pl.Series]:
    if not columns:
        return np.zeros(rows, np.int32), pl.Series([ONLY_LABEL])
    if len(columns) == 1:
        return encode_sorted(columns[0])
    # Doubling the joint's slash within a cell keeps ("a / b", "c") apart from ("a", "b / c").
    texts = [
        as_text(column).fill_null("").str.replace_all(r"(^| )(/+)( |$)", "${1}/${2}${3}")
        for column in columns
    ]
    return encode_sorted(pl.select(pl.concat_str(texts, separator=LABEL_JOINT)).to_series())


def split_label(label: str, columns: int) -> list[str]:
    """The cells that a label of several columns was joined from."""
    if columns == 1:
        return [label]
    cells = (label.split(LABEL_JOINT) + [""] * columns)[:columns]
    return [re.sub(r"(^| )/(/+)( |$)", r"\1\2\3", cell) for cell in cells]


def in_order(arrivals: Arrivals, ties: str) -> Arrivals:
    """Sorted, and with their ties settled, for rows that need no checks or notes."""
    if ties != "count":
        return _batched(_sorted(arrivals))
    _check_expansion(arrivals)
    return _expanded(_sorted(arrivals))


def _sorted(arrivals: Arrivals) -> Arrivals:
    """By sequence, time and label, doing only the steps that the file's own order leaves."""
    if not is_sorted(arrivals.owners):
        arrivals = arrivals.take(stable_order(arrivals.owners))
    same_owner = arrivals.owners[1:] == arrivals.owners[:-1]
    if (same_owner & (arrivals.ticks[1:] < arrivals.ticks[:-1])).any():
        by_time = np.argsort(arrivals.ticks)
        arrivals = arrivals.take(by_time[stable_order(arrivals.owners[by_time])])
    tied = same_owner & (arrivals.ticks[1:] == arrivals.ticks[:-1])
    if (tied & (arrivals.labels[1:] < arrivals.labels[:-1])).any():
        moments = np.cumsum(np.append(True, ~tied))
        arrivals = arrivals.take(np.argsort(moments << 32 | arrivals.labels, kind="stable"))
    return arrivals


def _batched(arrivals: Arrivals) -> Arrivals:
    is_first = np.zeros(len(arrivals.ticks), bool)
    is_first[:1] = True
    for key in (arrivals.owners, arrivals.ticks, arrivals.labels):
        is_first[1:] |= key[1:] != key[:-1]
    if is_first.all():
        return arrivals
    firsts = np.flatnonzero(is_first)
    return arrivals.take(firsts)._replace(sizes=np.add.reduceat(arrivals.sizes, firsts))


def _check_expansion(arrivals: Pieces) -> None:
    events, rows = np.sum(list(arrivals.map(lambda own: (own.sizes.sum(), len(own.sizes)))), axis=0)
    if events > max(rows, MAX_EXPANDED_EVENTS):
        raise LimitError(
            f"--count with --ties count makes {events:,} separate events, and the limit is "
            f"{MAX_EXPANDED_EVENTS:,}. Use --ties batch, which keeps each row as one arrival."
        )


def _expanded(arrivals: Arrivals) -> Arrivals:
    events = int(arrivals.sizes.sum())
    if events == len(arrivals.sizes):
        return arrivals
    rows = np.repeat(np.arange(len(arrivals.sizes)), arrivals.sizes)
    return arrivals.take(rows)._replace(sizes=np.ones(events, np.int64))


def _lookalike_notes(names: pl.Series, noun: str) -> list[str]:
    """Names stay as written, but the user should hear of those that may be one."""
    plain = names.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" \t.")
    repeated = plain.filter(plain.is_duplicated())
    if not len(repeated):
        return []
    first, second = names.filter(plain == repeated[0]).head(2)
    return [
        f"{len(repeated):,} {noun} differ from another only in case, spacing or the like, such as "
        f"{quoted(first)} and {quoted(second)}. They are kept apart."
    ]
