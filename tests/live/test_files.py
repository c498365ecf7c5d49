"""`watch` on finished files: the windows of `scan`, across restarts, and past bad rows."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import eventscope as es
from benchmarks.feeds import alarms
from eventscope.cubescope.store import Store
from eventscope.live import first, tail, windows

SETTINGS = "--attrs host,alarm,bytes --quantities bytes --window 1m --components 4 --warm-up 5"
WATCH = "--state state --out out.jsonl"


@pytest.fixture(scope="module")
def frame():
    """Thirty windows, with a flood and a silence."""
    usual = alarms(3000, 100 / 60).with_columns(site=pl.col("bytes") % 2)
    flood = pl.concat([usual[1250:1260].with_columns(host=pl.lit("=loud"))] * 30)
    return pl.concat([usual[:2000], flood, usual[2300:]]).sort("time", maintain_order=True)


@pytest.fixture
def file(frame, tmp_path):
    frame.write_csv(tmp_path / "events.csv")
    return tmp_path / "events.csv"


@pytest.fixture(scope="module")
def scans():
    return {}


@pytest.fixture
def scanned(cli, file, scans):
    if not scans:
        scans.update(cli("scan", file, SETTINGS, "--json").json)
    return scans["windows"]


@pytest.mark.parametrize("threads", ["--threads 1", "--threads 2"])
@pytest.mark.parametrize(
    ("block", "more"),
    [(7001, ""), (7001, "--per site"), (30_001, "--start 2023-11-15T00:00:30 --count site")],
)
def test_the_windows_are_those_of_scan(cli, file, lines, monkeypatch, block, more, threads):
    monkeypatch.setattr(tail, "BLOCK", block)
    monkeypatch.setattr(first, "SAMPLE", 9000)
    expected = cli("scan", file, SETTINGS, more, "--json").json["windows"]
    assert cli("watch", file, SETTINGS, more, WATCH, threads, "--flush").status == 0
    assert lines("out.jsonl") == expected
    assert any(window["alert"] for window in expected)


def test_with_no_settings_a_small_file_is_read_as_scan_reads_it(cli, file):
    expected = cli("scan", file, "--json").json["windows"]
    printed = cli("watch", file, "--state state --flush").out
    assert list(map(json.loads, printed.splitlines())) == expected


@pytest.mark.parametrize("form", ["jsonl", "parquet", "gz", "utf-16", "shuffled"])
def test_other_forms_give_the_same(cli, file, frame, scanned, lines, form):
    if form == "jsonl":
        frame.write_ndjson(file)
    elif form == "parquet":
        frame.with_columns(pl.col("time").str.to_datetime(time_zone="UTC")).write_parquet(file)
    elif form == "shuffled":
        frame.sample(fraction=1, shuffle=True, seed=0).write_csv(file)
    else:
        data = file.read_bytes()
        file.write_bytes(gzip.compress(data) if form == "gz" else data.decode().encode(form))
    assert cli("watch", file, SETTINGS, WATCH, "--flush").status == 0
    assert lines("out.jsonl") == scanned


@pytest.mark.parametrize("per", ["", "--per site"])
def test_a_restart_in_the_middle_of_a_line_changes_nothing(cli, file, lines, per):
    expected, data = cli("scan", file, SETTINGS, per, "--json").json["windows"], file.read_bytes()
    for size in (10, 20_001, 20_002, 77_777, len(data), len(data)):
        file.write_bytes(data[:size])
        assert cli("watch", file, SETTINGS * (size < 30_000), per, WATCH).status == 0
    assert lines("out.jsonl") == [one for one in expected if one["end"] != expected[-1]["end"]]
    for _ in range(2):
        cli("watch", file, WATCH, "--flush")
        assert lines("out.jsonl") == expected


def test_a_restart_does_not_read_the_source_again(cli, file, scanned, lines):
    data = file.read_bytes()
    file.write_bytes(data[:70_000])
    cli("watch", file, SETTINGS, WATCH)
    file.write_bytes(data[:100] + b"x" * 60_000 + data[60_100:])
    cli("watch", file, WATCH, "--flush")
    assert (lines("out.jsonl"), lines("state/rejects.jsonl")) == (scanned, [])


def test_another_file_carries_on(cli, frame, scanned, lines):
    frame[:1234].write_csv("first.csv")
    frame[1234:2000].select(reversed(frame.columns)).write_csv("second.csv", separator=";")
    frame[2000:].write_ndjson("third.jsonl")
    for name in ("first.csv", "second.csv", "third.jsonl --flush"):
        assert cli("watch", name, SETTINGS, WATCH).status == 0
    assert lines("out.jsonl") == scanned


def test_files_rotated_while_it_was_stopped_are_read_in_order(cli, file, frame, scanned, lines):
    frame[:500].write_csv(file)
    cli("watch", file, SETTINGS, WATCH)
    Path(f"{file}.2.gz").write_bytes(gzip.compress(frame[:1000].write_csv().encode()))
    frame[1000:1700].write_csv(f"{file}.1")
    frame[:5].write_csv(f"{file}.bak")
    frame[1700:].write_csv(file)
    cli("watch", file, WATCH, "--flush")
    assert (lines("out.jsonl"), lines("state/rejects.jsonl")) == (scanned, [])


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize("per", ["", "--per site"])
def test_it_goes_on_from_a_scan(cli, file, frame, lines, again, per):
    expected = cli("scan", file, SETTINGS, per, "--json").json["windows"]
    frame[:1400].write_csv("past.csv")  # It ends among rows with one time.
    last = cli("scan past.csv -o state --json", SETTINGS, per).json["windows"][-1]["start"]
    frame[0 if again else 1400 :].write_csv(file)
    assert cli("watch", file, WATCH, "--flush").status == 0
    assert lines("out.jsonl") == [window for window in expected if window["start"] >= last]
    assert lines("state/rejects.jsonl") == []
    assert "state of a `watch`" in cli("scan past.csv -o state").err


def test_python_goes_on_from_a_watch(cli, file, frame, scanned):
    frame[:1700].write_csv(file)
    cli("watch", file, SETTINGS, WATCH, "--lateness 2m")
    monitor = es.load("state")
    rest = pl.concat([monitor.update(frame[1700:]), monitor.flush()])
    assert rest["score"].to_list() == [window["score"] for window in scanned[-len(rest) :]]
    assert len(rest) == 19


def numbered(times):
    return "time,host\n" + "".join(f"{time},h\n" for time in times)


def test_a_late_row_counts_within_the_lateness_and_is_kept_past_it(cli, lines):
    Path("events.csv").write_text(numbered([*range(14), 8, *range(14, 17), 9, *range(17, 30)]))
    found = cli("watch events.csv --attrs host --window 10 --lateness 5 --flush --json", WATCH).json
    assert [window["events"] for window in lines("out.jsonl")] == [11, 10, 10]
    assert [(one["reason"], one["row"]) for one in lines("state/rejects.jsonl")] == [
        ("late", "9,h")
    ]
    assert (found["events"], found["rejects"]["late"]) == (31, 1)


@pytest.mark.parametrize(
    ("place", "year"),
    [(0, "2041"), (0, "1999"), (1, "1999"), (1500, "2041"), (1500, "1999"), (3000, "2041")],
)
def test_a_wild_row_is_set_aside(cli, file, frame, scanned, lines, place, year):
    wild = frame[:1].with_columns(time=pl.lit(f"{year}-01-01T00:00:00.000Z"))
    pl.concat([frame[:place], wild, frame[place:]]).write_csv(file)
    assert "Set aside a row (wild" in cli("watch", file, SETTINGS, WATCH, "--flush").err
    assert lines("out.jsonl") == scanned
    assert [one["row"][:4] for one in lines("state/rejects.jsonl")] == [year]


@pytest.mark.parametrize(
    "wild", [["2041"], ["1970"], ["2041", "2041"], ["1999", "2141"], ["1970"] * 400]
)
def test_a_wild_row_that_comes_first_and_alone_is_set_aside(cli, file, frame, lines, wild):
    times = pl.Series([f"{year}-01-01T00:00:00.000Z" for year in wild])
    rows = pl.concat([frame[: len(wild)].with_columns(time=times), frame[:300]])
    for size in (len(wild), len(wild) + 1, len(rows)):
        rows[:size].write_csv(file)
        assert cli("watch", file, SETTINGS, WATCH, "--flush" * (size == len(rows))).status == 0
    assert [one["events"] for one in lines("out.jsonl")] == [100] * 3
    assert [one["row"][:4] for one in lines("state/rejects.jsonl")] == wild


@pytest.mark.parametrize(("minutes", "windows"), [(30, 0), (90, 89)])
def test_a_stream_may_truly_begin_in_1970(cli, file, frame, lines, minutes, windows):
    times = (pl.int_range(minutes) * 60_000).cast(pl.Datetime("ms"))
    frame[:minutes].with_columns(time=times).write_csv(file)
    assert cli("watch", file, SETTINGS, WATCH).status == 0
    assert len(lines("out.jsonl")) == windows
    assert cli("watch", file, SETTINGS, WATCH, "--flush").status == 0
    assert [one["events"] for one in lines("out.jsonl")] == [1] * minutes


def flooded(name, before="Bern"):
    hosts = [before] * 80 + [name] * 200
    return numbered([]) + "".join(f"{min(n, 80)},{host}\n" for n, host in enumerate(hosts))


@pytest.mark.parametrize("cut", [0, 300])
@pytest.mark.parametrize(("name", "page"), [("Zürich", "cp1252"), ("Санкт-Петербург", "cp1251")])
def test_a_code_page_is_guessed_whenever_it_first_shows(cli, lines, name, page, cut):
    data = flooded(name).encode(page)
    for part in (data[:cut], data):
        Path("events.csv").write_bytes(part)
        said = cli("watch events.csv --attrs host --window 10 --warm-up 3", WATCH).err
    cli("watch events.csv --flush", WATCH)
    assert f"read as {page}" in said
    assert lines("out.jsonl")[-1]["reasons"][0]["value"] == name
    assert sum(one["events"] for one in lines("out.jsonl")) == 280


@pytest.mark.parametrize(("encoding", "option"), [("utf-8", ""), ("cp437", "--encoding cp437")])
def test_a_guess_gives_way_to_unicode_and_to_the_option(cli, lines, encoding, option):
    past, _, flood = flooded("Genève", "Zürich").partition("80,")
    Path("events.csv").write_bytes(past.encode("cp1252"))
    cli("watch events.csv --attrs host --window 10 --warm-up 3", WATCH)
    Path("events.csv").write_bytes(past.encode("cp1252") + f"80,{flood}".encode(encoding))
    assert cli("watch events.csv --flush", WATCH, option).status == 0
    assert lines("out.jsonl")[-1]["reasons"][0]["value"] == "Genève"


def test_a_row_that_is_a_little_ahead_waits_for_its_window(cli, lines):
    Path("events.csv").write_text(numbered([*range(5), 75, *range(5, 90)]))
    cli("watch events.csv --attrs host --window 10 --lateness 0 --flush", WATCH)
    assert [window["events"] for window in lines("out.jsonl")] == [10] * 7 + [11, 10]


def test_a_stray_that_the_next_rows_oppose_adds_no_empty_windows(cli, lines):
    Path("events.csv").write_text(numbered([*range(5), 3000, *range(5, 30)]))
    cli("watch events.csv --attrs host --window 10 --lateness 0 --flush", WATCH)
    assert [window["events"] for window in lines("out.jsonl")] == [10] * 3
    assert [one["row"] for one in lines("state/rejects.jsonl")] == ["3000,h"]


def test_a_long_silence_that_rows_confirm_is_real(cli, lines):
    Path("events.csv").write_text(numbered([*range(20), *range(12_000, 12_020)]))
    cli("watch events.csv --attrs host --window 10 --flush", WATCH)
    assert [window["events"] for window in lines("out.jsonl")] == [10] * 2 + [0] * 1198 + [10] * 2


def test_malformed_rows_never_stop_it(cli, file, scanned, lines):
    rows, bad = file.read_bytes().splitlines(), [b"a,b", b'x,"y', b"soon,a,b,1,0", b"\xff,a,b,1,0"]
    for place, row in zip((2900, 700, 9, 2), bad, strict=True):
        rows.insert(place, row)
    file.write_bytes(b"\n".join(rows))
    assert cli("watch", file, SETTINGS, WATCH, "--flush").status == 0
    assert lines("out.jsonl") == scanned
    assert [one["reason"] for one in lines("state/rejects.jsonl")] == ["malformed"] * 4


def test_keys_past_the_limit_are_set_aside(cli, lines, monkeypatch):
    monkeypatch.setattr(windows, "MAX_KEYS", 2)
    Path("events.csv").write_text(
        "time,host,key\n" + "".join(f"{n},h,{n % 3}\n" for n in range(30))
    )
    cli("watch events.csv --attrs host --per key --window 10 --flush", WATCH)
    assert {window["per"] for window in lines("out.jsonl")} == {"0", "1"}
    assert [one["reason"] for one in lines("state/rejects.jsonl")] == ["limit"] * 10


def contents():
    return {path.name: path.read_bytes() for path in Path("state").iterdir() if path.is_file()}


def test_settings_that_differ_are_refused(cli, file):
    cli("watch", file, SETTINGS, WATCH)
    before = contents()
    for option in (
        *("--window 2m", "--tick 1s", "--attrs host", "--components 5", "--per site", "--seed 1"),
        *("--tz Asia/Tokyo", "--categories bytes", "--time host", "--start 2020-01-01"),
    ):
        refusal = cli("watch", file, WATCH, option, "--flush")
        assert (refusal.status, contents()) == (2, before), option
        assert f"{option.split()[0]} is" in refusal.err
    assert cli("watch", file, WATCH, SETTINGS, "--window 60 --tz UTC --categories host").status == 0


def test_a_damaged_or_busy_state_is_refused_and_left_alone(cli, file):
    cli("watch", file, SETTINGS, WATCH)
    with Store("state").locked():
        assert "in use" in cli("watch", file, WATCH).err
    (arrays,) = Path("state").glob("*.npz")
    arrays.write_bytes(arrays.read_bytes()[:-1])
    before, refusal = contents(), cli("watch", file, WATCH)
    assert (refusal.status, contents()) == (2, before)
    assert "damaged" in refusal.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("events.csv --out events.csv", "also the source"),
        ("events.csv --out link.csv", "also the source"),
        ("events.csv --out state/state-1.npz", "a file of the state"),
        ("events.csv --out state", "Cannot write state"),
        ("events.csv --query x", "all of --model"),
        ("events.csv --lateness soon", "not a duration"),
        ("nothing.csv", "no file"),
        ("kafka://user:hunter2@127.0.0.1:1/topic", "--kafka-config"),
    ],
)
def test_bad_usage_is_one_clear_error(cli, file, options, words):
    Path("link.csv").hardlink_to(file)
    refusal = cli("watch --state state", options)
    assert (refusal.status, words in refusal.err, "hunter2" in refusal.err) == (2, True, False)


def test_the_state_does_not_grow_with_age(cli, tmp_path):
    """Ids that keep coming fill the detector up to a cap of its own, which is tested with it."""
    sizes, random = [], np.random.default_rng(0)
    monitor = es.CubeScope("id", window=10, max_values=200, false_alarms=0.01)
    monitor.update(pl.DataFrame({"time": [0, 1], "id": ["a", "b"]}))
    monitor.save("state")
    for start in (2, 5000, 10_000):
        times = np.arange(start, start + 4990)
        pl.DataFrame({"time": times, "id": random.integers(0, 400, 4990)}).write_csv("part.csv")
        cli("watch part.csv", WATCH)
        cli("watch part.csv --flush", WATCH)
        sizes.append(sum(map(len, contents().values())) - len(contents()["rejects.jsonl"]))
    assert sizes[2] < 1.1 * sizes[1]


def test_a_watch_of_the_first_format_still_goes_on(cli, lines):
    """Never write this fixture anew. It stopped within a line, with one window's line unsent."""
    shutil.copytree(Path(__file__).parent / "state-format-1", "state")
    Path("events.csv").write_text(numbered(range(40)))
    assert cli("watch events.csv --flush", WATCH).status == 0
    found = [(window["start"], window["events"]) for window in lines("out.jsonl")]
    assert found == [(0, 10), (10, 10), (20, 10), (30, 10)]
