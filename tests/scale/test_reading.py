"""Input that is taken in blocks reads as it does whole."""

import gc
import gzip
import io
import os
import pickle
import tempfile
from dataclasses import fields
from datetime import timedelta

import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

import eventscope as es
from eventscope.events.cells import encode_sorted
from eventscope.events.large.dictionary import Dictionary
from eventscope.events.large.notes import added_up
from eventscope.events.large.sorting import sorted_by
from eventscope.events.large.text import Chunk
from eventscope.events.store import records_of
from eventscope.events.views import Quantity
from eventscope.workers import Threads
from tests.scale.logs import START, alarms, partitioned, with_cells

LOG = alarms()
IN_ORDER = LOG.sort("at")
SECONDS = (pl.col("at").dt.epoch("s") - START).alias("at")
ROLES = {"time": "at", "label": "alarm", "by": "host", "attrs": "alarm,bytes"}


def spelled(pattern, frame=IN_ORDER):
    return frame.with_columns(pl.col("at").dt.strftime(pattern))


def shifted(days):
    return IN_ORDER.with_columns(pl.col("at") + timedelta(days=days))


def plain(value):
    return value.to_list() if isinstance(value, pl.Series) else np.asarray(value).tolist()


def described(events):
    sequences, stream = events.sequences(), events.stream()
    attributes = {
        one.name: plain(np.nan_to_num(one.amounts, nan=-1))
        if isinstance(one, Quantity)
        else plain(one.values.gather(one.codes))
        for one in stream.attributes
    }
    return {
        "said": (len(events), events.read_as(), events.notes, events.columns),
        "period": (events.clock, events.start, events.end, stream.start, stream.end),
        "stream": (plain(stream.ticks), plain(stream.weights), attributes),
        **{one.name: plain(getattr(sequences, one.name)) for one in fields(sequences)},
    }


@pytest.fixture
def agree(in_blocks):
    def check(source, **options):
        whole = es.read(source, **options)
        with in_blocks():
            large = es.read(source, **options)
            assert len(large.flow().seams()) >= 1
            assert described(large) == described(whole)
            assert_frame_equal(large.frame, whole.frame)
        return " ".join(whole.notes)

    return check


@pytest.fixture
def csv(tmp_path):
    def write(frame, **options):
        frame.write_csv(tmp_path / "log.csv", **options)
        return tmp_path / "log.csv"

    return write


@pytest.mark.parametrize("frame", [LOG, IN_ORDER], ids=["shuffled", "in order"])
def test_guesses_agree_for_parquet(agree, tmp_path, frame):
    frame.write_parquet(tmp_path / "log.parquet", row_group_size=500)
    agree(tmp_path / "log.parquet")


def test_folders_name_a_column_of_a_partitioned_table(agree, tmp_path):
    folder = partitioned(LOG, tmp_path / "run=7" / "log")
    agree(folder)
    for source in (folder, f"{folder}/*/*.parquet"):
        assert_frame_equal(
            es.read(source, **ROLES).frame, LOG, check_row_order=False, check_column_order=False
        )


def test_files_of_several_formats_and_columns(agree, tmp_path):
    LOG[:1000].write_parquet(tmp_path / "a.parquet")
    LOG[1000:2000].drop("site").write_csv(tmp_path / "b.csv")
    (tmp_path / "c.jsonl.gz").write_bytes(gzip.compress(LOG[2000:].write_ndjson().encode()))
    (tmp_path / "d.csv").write_text("a,b\n1,2\n")
    notes = agree(tmp_path, time="at")
    assert "lacks `site`" in notes
    assert "Skipped" in notes


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"count": "n"}, "with no events"),
        ({"count": "n", "ties": "count", "observed": "own"}, "with no events"),
        ({"start": "2024-03-05", "end": "2024-03-30T12:00"}, "before --start"),
        ({"tz": "Europe/Paris", "by": "none", "label": "none"}, "Moved forward"),
        ({"label": "alarm,site", "covariates": "site,bytes", "categories": "bytes"}, ""),
    ],
)
def test_options(agree, csv, options, note):
    assert note in agree(csv(LOG), time="at", **options)


def test_spans(agree, csv, tmp_path):
    spans = "sequence,start,end\nhost-1,2024-03-09,2024-03-20\nidle,2024-03-02,2024-03-03\n"
    (tmp_path / "spans.csv").write_text(spans)
    notes = agree(csv(LOG), spans=tmp_path / "spans.csv", **ROLES)
    assert "after the end of their span" in notes
    assert "only as history" in notes


def test_rows_that_are_set_aside_are_counted_and_placed(agree, csv):
    times = {5: None, 900: "1970-01-01 00:00:00", 1700: "soon", 2500: "2031-01-01 00:00:00"}
    frame = with_cells(LOG, "at", times | {2600: "later", 2601: "2011-01-01 00:00:00", 2700: None})
    frame = with_cells(frame, "bytes", {1500: "timeout", 2800: "#DIV/0!"})
    notes = agree(csv(with_cells(frame, "host", {3: None, 2000: None})))
    for note in ("2 rows as strays", "line 1702", "line 1502", "no time in", "no `host`", "1970"):
        assert note in notes


@pytest.mark.parametrize(
    "frame",
    [
        spelled("%d/%m/%Y %H:%M"),  # The first blocks fit either order.
        spelled("%b %d %H:%M:%S", shifted(-80)),  # No year, and a new one begins.
        with_cells(spelled("%Y-%m-%d %H:%M:%S"), "at", {2000: "2024-03-20 01:00:00.000000001"}),
        with_cells(IN_ORDER.with_columns(SECONDS), "at", {2000: "86400.5"}),
        IN_ORDER.with_columns(SECONDS / 3600),
        IN_ORDER.with_columns(pl.col("at").dt.epoch("ms")),
        spelled("%Y-%m-%d", LOG),  # heavy ties
    ],
    ids=["day first", "no year", "nanoseconds", "one fraction", "hours", "epoch", "days"],
)
def test_a_clock_is_settled_by_the_whole_column(agree, csv, frame):
    agree(csv(frame), **ROLES)


def test_one_date_settles_the_order_of_day_and_month(agree, csv):
    frame = spelled("%d/%m/%Y %H:%M", alarms(days=11).sort("at"))
    agree(csv(with_cells(frame, "at", {2001: "13/03/2024 00:00"})), **ROLES)


def test_numbers_are_spelled_alike_in_every_block(agree, tmp_path):
    codes = pl.Series("code", np.arange(len(LOG)) % 3, pl.Float64).scatter(2900, 0.5)
    LOG.with_columns(codes).write_parquet(tmp_path / "log.parquet")
    agree(tmp_path / "log.parquet", time="at", label="code", attrs="code", categories="code")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_awkward_text(agree, tmp_path, encoding):
    frame = LOG.with_columns(pl.col("alarm").replace({"fan": 'Lüfter "B"\nfällt aus'}))
    header, body = frame.write_csv(separator=";", decimal_comma=True).split("\n", 1)
    text = f"Alarm export\n\n{header}\n{body}\n{header}\n{body}{header}\nTotal;;;;;\n"
    (tmp_path / "log.csv").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert "2 repeats of the header" in agree(tmp_path / "log.csv", **ROLES)


def test_a_later_chunk_of_json_lines_may_begin_with_anything():
    def parsed(first):
        return Chunk("log", first + b'\n{"at": 1}\n', "utf-8", lines_before=7).parsed()

    assert parsed(b"{}").load("at").to_list() == [None, "1"]
    with pytest.raises(es.InputError, match="log, line 8: not valid JSON"):
        parsed(b"oops")


def test_old_mac_lines_with_a_newline_in_a_cell(in_blocks, tmp_path):
    (tmp_path / "log.csv").write_bytes(b'time,label\r1,"a\nb"\r2,c\r3,c\r')
    with in_blocks():
        assert es.read(tmp_path / "log.csv").sequences().label_names == ["a\nb", "c"]


def test_standard_input(in_blocks, monkeypatch):
    def read():
        data = gzip.compress(LOG.write_csv().encode())
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return described(es.read("-", **ROLES))

    whole = read()
    with in_blocks():
        assert read() == whole


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LOG[:2500].write_csv() + "1,2\n" + LOG[2500:].write_csv(include_header=False), {}),
        (with_cells(LOG, "site", {2500: "no\0rth"}).write_csv(), {}),
        (LOG.write_ndjson() + "{oops\n" + LOG.write_ndjson(), {}),
        (with_cells(LOG, "at", dict.fromkeys(range(2000, 2900), "soon")).write_csv(), {}),
        (with_cells(LOG, "n", {2222: "-1"}).write_csv(), {"count": "n"}),
        (with_cells(LOG, "at", {2222: "2024-03-02 10:00:00 CST"}).write_csv(), {}),
        (spelled("%d/%m/%Y %H:%M", alarms(days=11)).write_csv(), {}),
        (LOG.write_csv(), {"quantities": "host"}),
        (LOG.write_csv(), {"end": "2020-01-01"}),
    ],
    ids=["ragged", "nul", "json", "times", "count", "zone", "order", "amounts", "period"],
)
def test_refusals_name_the_same_row(in_blocks, tmp_path, text, options):
    (tmp_path / "log").write_text(text)
    with pytest.raises(es.EventscopeError) as whole:
        es.read(tmp_path / "log", **options)
    with in_blocks(), pytest.raises(type(whole.value)) as large:
        es.read(tmp_path / "log", **options)
    assert str(large.value) == str(whole.value)


def test_spilled_rows_have_no_name_and_go_with_the_events(in_blocks, csv, tmp_path, monkeypatch):
    (spill := tmp_path / "spill").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spill))
    gc.collect()  # Or files that other tests left could close meanwhile.
    path, before = csv(LOG), psutil.Process().num_fds()
    with in_blocks():
        events = es.read(path)
    assert psutil.Process().num_fds() > before
    assert not os.listdir(spill)  # noqa: PTH208
    copy = pickle.loads(pickle.dumps(events.flow()))
    del events
    assert psutil.Process().num_fds() <= before
    assert len(copy.load().ticks) == len(LOG)


def test_no_room_for_the_spill_is_explained(in_blocks, csv, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with in_blocks(), pytest.raises(es.LimitError, match="Set TMPDIR"):
        es.read(csv(LOG))


@pytest.mark.parametrize("distinct", [1, 7, 10**12])
def test_the_sort_is_stable_and_keeps_equal_keys_together(in_blocks, distinct):
    keys = np.random.default_rng(0).integers(-distinct, distinct, 5000)
    records = records_of(key=keys, row=np.arange(len(keys)))
    with in_blocks():
        _, store = sorted_by("key", Threads(2), lambda own: (None, own), np.split(records, 10))
    assert store.load()["row"].tolist() == np.argsort(keys, kind="stable").tolist()
    assert sum(store.map(lambda own: len(set(own["key"])))) == len(set(keys))


def test_counts_in_notes_add_up():
    notes = ["Moved 999 rows on, such as 5.", "No year.", "Moved 2 rows on, such as 3.", "No year."]
    assert added_up(notes) == ["Moved 1,001 rows on, such as 3.", "No year."]


def test_a_count_that_a_note_only_quotes_stays_as_written():
    notes = ["Skipped the closing row `(3000 rows affected)` of log.csv."]
    assert added_up(notes) == notes


@pytest.mark.parametrize("names", [1, 3, 5000])
def test_a_dictionary_numbers_cells_as_the_whole_column_does(names):
    numbers = np.random.default_rng(names).integers(names, size=20_000)
    cells = pl.DataFrame({"0": [f"a rather long name {n}" if n else None for n in numbers]})
    cells = cells.cast(pl.String)
    known = Dictionary.of(cells.unique(), lambda columns: encode_sorted(columns[0]))
    assert np.array_equal(known.encode(cells), encode_sorted(cells["0"])[0])
