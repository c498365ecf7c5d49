"""`watch` on sources that stay open: followed files and pipes, the wall clock, and crashes."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.feeds import alarms
from benchmarks.watching import killed_and_restarted
from eventscope.errors import SettingsError
from eventscope.live import outlet, pace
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
            time.sleep(0.2)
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
    log, now = tmp_path / "log.csv", time.time() - age
    log.write_text("time,host\n" + rows(f"{now - 2 + n / 50:.3f}" for n in range(100)))
    with watching(log, window="100ms", follow=True) as run:
        run.until(lambda: len(run.lines) >= (19 if age else 24))
        time.sleep(1 if age else 0)
    silent = [line for line in run.lines if not line["events"]]
    assert all(line["closed_by"] == "clock" for line in silent)
    assert bool(silent) == any("closed_by" in line for line in run.lines) == (age == 0)
    assert age or (sum(line["events"] for line in run.lines), silent[-1]["partial"]) == (100, False)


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


def command(source, *more):
    words = f"watch {source} --state state --out out.jsonl --threads 1 {SETTINGS}".split()
    return [sys.executable, "-m", "eventscope", *words, *more]


@pytest.fixture
def events(cli):
    """A file in the working folder, and the windows that `scan` finds in it."""
    alarms(12_000, 2).write_csv("events.csv")
    return cli("scan events.csv --json", SETTINGS).json["windows"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_the_open_window_of_a_pipe(events, lines, number):
    data = Path("events.csv").read_bytes()
    cut = data.index(b"\n", 20_000) + 1
    with subprocess.Popen(command("-"), stdin=subprocess.PIPE) as process:
        process.stdin.write(data[:cut])
        process.stdin.flush()
        while not lines("out.jsonl") and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        assert process.wait(60) == 0
    subprocess.run(command("-", "--flush"), input=data[cut:], check=True)
    assert lines("out.jsonl") == events


def test_kills_lose_and_repeat_nothing(events, lines):
    kills = killed_and_restarted(command("events.csv", "--flush"), Path("state"), 2, 0.01, seed=0)
    assert kills >= 1
    assert lines("out.jsonl") == events


@pytest.mark.parametrize("done", [0, 0.5, 1])
def test_a_crash_while_lines_are_appended_is_made_good(cli, events, lines, monkeypatch, done):
    def crash(file, data):
        file.write(data[: round(done * len(data))])
        if data:
            raise SystemExit(9)

    with monkeypatch.context() as patch:
        patch.setattr(outlet, "_write_lines", crash)
        assert cli(" ".join(command("events.csv", "--flush")[3:])).status == 9
    cli(" ".join(command("events.csv", "--flush")[3:]))
    assert lines("out.jsonl") == events


def test_a_rotated_output_gets_no_line_again(cli, events, lines):
    cli(" ".join(command("events.csv")[3:]))
    Path("out.jsonl").rename("out.1")
    cli(" ".join(command("events.csv", "--flush")[3:]))
    assert (lines("out.1"), lines("out.jsonl")) == (events[:-1], events[-1:])


@pytest.mark.parametrize("full", ["state", "out.jsonl"])
def test_a_full_disk_is_a_clear_error_that_loses_nothing(cli, events, lines, full):
    data = Path("events.csv").read_bytes()
    Path("events.csv").write_bytes(data[: len(data) // 2])
    Path("out.jsonl").write_text(filler := json.dumps("x" * 10**6 * (full != "state")) + "\n")
    cli(" ".join(command("events.csv")[3:]))
    Path("events.csv").write_bytes(data)
    limit = 10_000 if full == "state" else os.path.getsize("out.jsonl") + 1000  # noqa: PTH202

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    failed = subprocess.run(
        command("events.csv"), preexec_fn=limited, capture_output=True, text=True
    )
    assert failed.returncode == 2
    assert f"{full}: File too large" in failed.stderr.splitlines()[-1]
    assert Path("out.jsonl").read_text().endswith("\n")
    assert cli(" ".join(command("events.csv", "--flush")[3:])).status == 0
    assert lines("out.jsonl") == [json.loads(filler), *events]
