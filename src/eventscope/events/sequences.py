"""Rows to the labelled arrivals of independent sequences."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import InputError, LimitError, SettingsError
from eventscope.events.annotation import Annotator, Rows
from eventscope.events.cells import as_text, encode_sorted
from eventscope.events.limits import MAX_EXPANDED_EVENTS
from eventscope.events.observed import Arrivals, guess_observed, watch_periods
from eventscope.events.options import NONE, ReadOptions
from eventscope.events.surroundings import first_values, read_links
from eventscope.events.table import Table
from eventscope.events.timeline import Timeline, is_sorted
from eventscope.events.views import Sequences
from eventscope.text import counted, quoted

ONLY_LABEL = "event"
ONLY_SEQUENCE = "all"
LABEL_JOINT = " / "
_MOST_COMPARED = 10_000  # names of sequences; more are made by programs, not typed


@dataclass(frozen=True)
class BuiltSequences:
    view: Sequences
    label_name: str | None
    observed: str
    notes: list[str]


def build_sequences(
    table: Table, timeline: Timeline, options: ReadOptions, annotator: Annotator | None
) -> BuiltSequences:
    """`options` must have its label and by filled in."""
    owners, names = _owners(table, timeline, str(options.by))
    rows = Rows(table, timeline)
    if annotator and (supplied := annotator.labels(rows)):
        ranks, label_names = encode_sorted(supplied.values)
        labels = ranks[supplied.codes]
        label_name: str | None = supplied.name
    else:
        labels, label_names = _labels(table, timeline, str(options.label))
        label_name = None if options.label == NONE else options.label
    sizes = np.ones(len(owners), np.int64) if timeline.counts is None else timeline.counts
    arrivals, notes = Arrivals(owners, timeline.ticks, labels, sizes), []
    covariates = first_values(table, timeline, options, owners, names)
    if names[0] == "":
        arrivals, names = arrivals.take(owners > 0), names[1:]
        arrivals = arrivals._replace(owners=arrivals.owners - 1)
        if not len(arrivals.ticks):
            raise InputError(
                f"{table.name}: the column {quoted(str(options.by))} is empty. "
                "Name another with --by, or give --by none."
            )
        notes.append(
            f"Set aside {counted(len(owners) - len(arrivals.ticks), 'row')} with no "
            f"{quoted(str(options.by))} from the sequences."
        )
    arrivals = _sorted(arrivals)
    if len(names) == len(arrivals.ticks) > 1 and timeline.spans is None:
        notes.append(
            f"Every row has its own {quoted(str(options.by))}, so no event can follow another. "
            "Name another column with --by, or give --by none."
        )
    bounded = options.start is not None or options.end is not None or timeline.spans is not None
    observed = options.observed or ("shared" if bounded else guess_observed(arrivals))
    starts, ends, scored_from = watch_periods(arrivals, names, timeline, observed, notes)
    late = arrivals.ticks > ends[arrivals.owners]
    if late.any():
        arrivals = arrivals.take(~late)
        notes.append(f"Set aside {counted(int(late.sum()), 'row')} after the end of their span.")
    arrivals = _expanded(arrivals) if options.ties == "count" else _batched(arrivals)
    labels, label_names = _used_only(arrivals.labels, label_names)
    notes += _lookalike_notes(label_names, "labels")
    if len(names) <= _MOST_COMPARED:
        notes += _lookalike_notes(names, "sequences")
    offsets = arrivals.offsets(len(names))
    history = arrivals.owners[arrivals.ticks < scored_from[arrivals.owners]]
    view = Sequences(
        clock=timeline.clock,
        label_names=label_names.to_list(),
        sequence_names=names.alias("sequence"),
        ticks=np.array(arrivals.ticks),
        labels=labels,
        sizes=np.array(arrivals.sizes),
        offsets=offsets,
        first_scored=offsets[:-1] + np.bincount(history, minlength=len(names)),
        starts=starts,
        ends=ends,
        covariates=covariates,
        linked=read_links(options, names, notes),
        regimes=annotator.regime_path(rows) if annotator else None,
    )
    return BuiltSequences(view, label_name, observed, notes)


def _owners(table: Table, timeline: Timeline, by: str) -> tuple[NDArray[np.int32], pl.Series]:
    """Each row's sequence, among those of the events and of the spans."""
    spans = timeline.spans
    if by == NONE:
        if spans is not None and len(spans.names) > 1:
            raise SettingsError(
                f"--spans lists {len(spans.names):,} sequences, but the events form only one. "
                "Name the column that tells them apart with --by."
            )
        names = pl.Series([ONLY_SEQUENCE]) if spans is None else spans.names
        return np.zeros(len(timeline.ticks), np.int32), names
    owners, names = encode_sorted(timeline.kept(table.column(by)))
    if spans is None:
        return owners, names
    renumbered, all_names = encode_sorted(pl.concat([names, spans.names]))
    return renumbered[owners], all_names


def _labels(table: Table, timeline: Timeline, label: str) -> tuple[NDArray[np.int32], pl.Series]:
    if label == NONE:
        return np.zeros(len(timeline.ticks), np.int32), pl.Series([ONLY_LABEL])
    columns = [timeline.kept(table.column(name)) for name in table.require_all(label, "--label")]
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


def _sorted(arrivals: Arrivals) -> Arrivals:
    """By sequence, time and label, doing only the steps that the file's own order leaves."""
    if not is_sorted(arrivals.owners):
        arrivals = arrivals.take(_stable_order(arrivals.owners))
    same_owner = arrivals.owners[1:] == arrivals.owners[:-1]
    if (same_owner & (arrivals.ticks[1:] < arrivals.ticks[:-1])).any():
        by_time = np.argsort(arrivals.ticks)
        arrivals = arrivals.take(by_time[_stable_order(arrivals.owners[by_time])])
    tied = same_owner & (arrivals.ticks[1:] == arrivals.ticks[:-1])
    if (tied & (arrivals.labels[1:] < arrivals.labels[:-1])).any():
        moments = np.cumsum(np.append(True, ~tied))
        arrivals = arrivals.take(np.argsort(moments << 32 | arrivals.labels, kind="stable"))
    return arrivals


def _stable_order(codes: NDArray[np.int32]) -> NDArray[np.int64]:
    # With the row in the key's low half, a plain sort is stable, and far quicker than argsort.
    return np.sort(codes.astype(np.int64) << 32 | np.arange(len(codes))) & 0xFFFFFFFF


def _batched(arrivals: Arrivals) -> Arrivals:
    is_first = np.zeros(len(arrivals.ticks), bool)
    is_first[:1] = True
    for key in (arrivals.owners, arrivals.ticks, arrivals.labels):
        is_first[1:] |= key[1:] != key[:-1]
    if is_first.all():
        return arrivals
    firsts = np.flatnonzero(is_first)
    return arrivals.take(firsts)._replace(sizes=np.add.reduceat(arrivals.sizes, firsts))


def _expanded(arrivals: Arrivals) -> Arrivals:
    events = int(arrivals.sizes.sum())
    if events == len(arrivals.sizes):
        return arrivals
    if events > MAX_EXPANDED_EVENTS:
        raise LimitError(
            f"--count with --ties count makes {events:,} separate events, and the limit is "
            f"{MAX_EXPANDED_EVENTS:,}. Use --ties batch, which keeps each row as one arrival."
        )
    rows = np.repeat(np.arange(len(arrivals.sizes)), arrivals.sizes)
    return arrivals.take(rows)._replace(sizes=np.ones(events, np.int64))


def _used_only(labels: NDArray[np.int32], names: pl.Series) -> tuple[NDArray[np.int32], pl.Series]:
    used = np.bincount(labels, minlength=len(names)) > 0
    if used.all():
        return labels, names
    return (np.cumsum(used, dtype=np.int32) - 1)[labels], names.filter(used)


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
