"""`watch` on sources that stay open: followed files and pipes, the wall clock, and crashes."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.feeds import alarms
from eventscope.errors import SettingsError
from eventscope.live import intake, outlet, pace
from eventscope.live.gate import Reach, pass_rows
from eventscope.live.metrics import serving
from tests.naive import gate

SETTINGS = "--attrs host,alarm --window 1m --components 4 --warm-up 5"


@given(
    st.lists(st.sampled_from([0, 3, 6, 9, 14, 30, 31, 200, 900])), st.integers(0, 40), st.booleans()
)
def test_the_clock_moves_as_the_plain_rule_says(ticks, trusted, final):
    ticks = [tick for tick in ticks for _ in range(1 + tick % 7)]
    reach = Reach(near=5, stray=10, far=20, most=500, ceiling=100, trusted=trusted)
    clocks, wild, clock = pass_rows(np.array(ticks, np.int64), 0, reach, final)
    assert (clocks.tolist(), wild.tolist(), clock) == gate.pass_rows(ticks, 0, reach, final)


def rows(times):
    return "".join(f"{time},h\n" for time in times)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.mark.parametrize("rotation", ["rename", "copy and truncate", "truncate"])
def test_a_followed_file_may_be_rotated(watching, tmp_path, rotation):
    log, old = tmp_path / "log.csv", tmp_path / "log.csv.1"
    log.write_text("time,host\n" + rows(range(15)) + "1")
    with watching(log, follow=True) as run:
        run.until(lambda: len(run.lines) == 1)
        append(log, "5,h\n" + rows(range(16, 21)))
        run.until(lambda: len(run.lines) == 2)
        rest = rows(range(21, 25))
        if rotation == "rename":
            log.rename(old)
            log.touch()
            run.turn()
            append(old, rest)
        elif rotation == "copy and truncate":
            old.write_text(log.read_text() + rest)
        fresh = range(21 if rotation == "truncate" else 25, 51)
        log.write_text("host,time\n" + "".join(f"h,{time}\n" for time in fresh))
        run.until(lambda: len(run.lines) == 5)
    assert [line["events"] for line in run.lines] == [10] * 5
    assert not any(run.watch.status.rejects.values())


@pytest.mark.parametrize("age", [0, 86_400])
def test_the_wall_clock_closes_a_live_source_but_not_a_backlog(
    watching, tmp_path, monkeypatch, age
):
    monkeypatch.setattr(pace, "_LEAST_GRACE", 0.1)
    now = [1_700_000_002.0 + age]  # The wall clock moves only when the test says so.
    monkeypatch.setattr(intake, "time", SimpleNamespace(time=lambda: now[0]))
    log = tmp_path / "log.csv"
    log.write_text("time,host\n" + rows(f"{1_700_000_000 + n / 50:.2f}" for n in range(100)))
    with watching(log, window="100ms", follow=True) as run:
        run.until(lambda: len(run.lines) == 19)
        now[0] += 0.35
        run.turn(10)  # Each waits for the file, so more than the grace and a window go by.
        run.until(lambda: age or len(run.lines) == 22)
    found = [(line["events"], line.get("closed_by")) for line in run.lines[19:]]
    assert found == ([] if age else [(5, "clock"), (0, "clock"), (0, "clock")])
    assert not any("closed_by" in line for line in run.lines[:19])


def test_the_page_and_the_metrics_follow(watching, tmp_path):
    log, page = tmp_path / "log.csv", tmp_path / "page.html"
    flood = "305,</script><img src=x onerror=alert(1)>\n" * 500
    log.write_text("time,host\n" + rows(range(300)) + flood + rows([*range(306, 311), 2]))
    with watching(log, follow=True, report=page, lateness=0) as run:
        run.until(lambda: len(run.lines) == 31)
        with serving(run.watch.status, "127.0.0.1", 0) as port:
            local = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with local.open(f"http://127.0.0.1:{port}/metrics") as answer:
                metrics = answer.read().decode().splitlines()
            with pytest.raises(SettingsError, match="in use"), serving(None, "127.0.0.1", port):
                pass
    wanted = {"windows_total 31.0", 'rejects_total{reason="late"} 1.0', "alerting 1.0"}
    assert {f"eventscope_{line}" for line in wanted} <= set(metrics)
    assert "&lt;img src=x" in page.read_text()
    assert "<img" not in page.read_text()
    assert "to 310, alerted" in page.read_text()


def arguments(*more):
    return f"watch {' '.join(more)} --state state --out out.jsonl --threads 1 {SETTINGS}"


def command(*more):
    return [sys.executable, "-m", "eventscope", *arguments(*more).split()]


@pytest.fixture
def events(cli):
    """A file in the working folder, and the windows that `scan` finds in it."""
    alarms(1500, 1).write_csv("events.csv")
    return cli("scan events.csv --json", SETTINGS).json["windows"]


def test_signals_save_the_open_window_of_a_pipe(cli, events, lines, monkeypatch):
    data = Path("events.csv").read_bytes()
    cuts = [0, *(data.index(b"\n", size) + 1 for size in (10_000, 20_000))]
    for number, (start, end) in zip((signal.SIGTERM, signal.SIGINT), pairwise(cuts), strict=True):
        before = len(lines("out.jsonl"))
        with subprocess.Popen(command("-"), stdin=subprocess.PIPE) as process:
            process.stdin.write(data[start:end])
            process.stdin.flush()
            while len(lines("out.jsonl")) == before and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(number)
            assert process.wait() == 0
    Path("rest.csv").write_bytes(data[cuts[-1] :])
    with Path("rest.csv").open() as rest:
        monkeypatch.setattr(sys, "stdin", rest)
        assert cli(arguments("-", "--flush")).status == 0
    assert lines("out.jsonl") == events


def test_a_kill_after_a_save_loses_and_repeats_nothing(cli, events, lines):
    """The suite `watch-kills` does it at 50 random moments."""
    data = Path("events.csv").read_bytes()
    Path("events.csv").write_bytes(data[: len(data) // 2])
    with subprocess.Popen(command("events.csv", "--follow")) as process:
        while not Path("state/state.json").exists() and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    Path("events.csv").write_bytes(data)
    assert cli(arguments("events.csv", "--flush")).status == 0
    assert lines("out.jsonl") == events


@pytest.mark.parametrize("done", [0, 0.5, 1])
def test_a_crash_while_lines_are_appended_is_made_good(cli, events, lines, monkeypatch, done):
    def crash(file, data):
        file.write(data[: round(done * len(data))])
        if data:
            raise SystemExit(9)

    with monkeypatch.context() as patch:
        patch.setattr(outlet, "_write_lines", crash)
        assert cli(arguments("events.csv", "--flush")).status == 9
    cli(arguments("events.csv", "--flush"))
    assert lines("out.jsonl") == events


def test_a_rotated_output_gets_no_line_again(cli, events, lines):
    cli(arguments("events.csv"))
    Path("out.jsonl").rename("out.1")
    cli(arguments("events.csv", "--flush"))
    assert (lines("out.1"), lines("out.jsonl")) == (events[:-1], events[-1:])


def test_an_output_whose_last_line_was_left_open_gets_whole_lines(cli, events, lines):
    cli(arguments("events.csv"))
    Path("out.jsonl").write_text(Path("out.jsonl").read_text().rstrip())
    cli(arguments("events.csv", "--flush"))
    assert lines("out.jsonl") == events


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("full", ["state", "out.jsonl"])
def test_a_full_disk_is_a_clear_error_that_loses_nothing(cli, events, lines, full):
    data = Path("events.csv").read_bytes()
    Path("events.csv").write_bytes(data[: len(data) // 2])
    Path("out.jsonl").write_text(filler := json.dumps("x" * 10**6 * (full != "state")) + "\n")
    cli(arguments("events.csv"))
    Path("events.csv").write_bytes(data)
    limit = 10_000 if full == "state" else os.path.getsize("out.jsonl") + 1000  # noqa: PTH202
    with files_of_at_most(limit):
        failed = cli(arguments("events.csv"))
    assert failed.status == 2
    assert f"{full}: File too large" in failed.err.splitlines()[-1]
    assert Path("out.jsonl").read_text().endswith("\n")
    assert cli(arguments("events.csv", "--flush")).status == 0
    assert lines("out.jsonl") == [json.loads(filler), *events]
