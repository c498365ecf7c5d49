"""`watch`: events a second, the delay of a window's line, memory over a long run, and crashes."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from benchmarks.bench import Bench, print_table
from benchmarks.feeds import alarms, mock_cluster

_SETTINGS = "--attrs host,alarm,bytes --quantities bytes --window 1m --components 8 --lateness 0"
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
_KILLS = 50


def speed(bench: Bench) -> None:
    """Whole commands on one thread, start-up included, with windows of 12,000 events."""
    sizes = {"CSV file": 10**7, "CSV pipe": 10**7, "JSON Lines file": 3 * 10**6, "Kafka": 10**6}
    frame = alarms(max(sizes.values()), 200)
    frame.write_csv(csv := bench.folder / "feed.csv")
    frame.head(sizes["JSON Lines file"]).write_ndjson(jsonl := bench.folder / "feed.jsonl")

    def row(name: str, source: object, **streams: object) -> dict[str, str]:
        command, out = _command(bench, source, "--flush")
        began = time.perf_counter()
        process = subprocess.Popen(command, **_QUIET, **streams)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
        assert (process.returncode, _events(out)) == (0, sizes[name]), name
        return {
            "Source": name,
            "Events": f"{sizes[name]:,}",
            "A second": f"{sizes[name] / wall:,.0f}",
            "A CPU second": f"{sizes[name] / cpu:,.0f}",
        }

    def rows() -> Iterator[dict[str, str]]:
        _warm_up(bench)
        yield row("CSV file", csv)
        with subprocess.Popen(["cat", csv], stdout=subprocess.PIPE) as cat:
            yield row("CSV pipe", "-", stdin=cat.stdout)
        yield row("JSON Lines file", jsonl)
        with mock_cluster() as cluster:
            cluster.send("speed", frame.head(sizes["Kafka"]))
            yield row("Kafka", cluster.url("speed"))

    print_table(rows())


def latency(bench: Bench) -> None:
    """From writing the row that closes a window to reading the window's line."""

    def row(name: str, size: int, ids: bool) -> dict[str, str]:
        attributes = ["--attrs", "host,alarm,bytes,id"] * ids
        command, out = _command(bench, "-", *attributes)
        delays = []
        with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, **_QUIET) as process:
            for window in range(40):
                frame = alarms(size + 1, size / 60, window * size, ids).slice(window > 0)
                body = frame.head(-1).write_csv(include_header=not window)
                closing = frame.tail(1).write_csv(include_header=False)
                process.stdin.write(body.encode())
                time.sleep(0.3)
                began = time.perf_counter()
                process.stdin.write(closing.encode())
                while not out.exists() or out.read_bytes().count(b"\n") <= window:
                    assert process.poll() is None
                    time.sleep(0.002)
                delays.append(time.perf_counter() - began)
        delays = delays[1:]  # The first waits for the program to start.
        return {
            "Windows": name,
            "Median": f"{statistics.median(delays):.2f} s",
            "Longest": f"{max(delays):.2f} s",
        }

    _warm_up(bench)
    cases = [("12,000 events", 12_000, False), ("60,000, each with a new id", 60_000, True)]
    print_table(row(*case) for case in cases)


def memory(bench: Bench, total: int = 50_000_000, part: int = 500_000) -> None:
    """A pipe in which every event has a new id, in windows of 60,000 events."""
    page = bench.folder / "page.html"
    command, out = _command(
        bench, "-", "--attrs", "host,alarm,bytes,id", "--report", page, "--flush"
    )

    def rows(process: subprocess.Popen[bytes]) -> Iterator[dict[str, str]]:
        for first in range(0, total, part):
            process.stdin.write(
                alarms(part, 1000, first, True).write_csv(include_header=not first).encode()
            )
            if (first + part) % (total // 5) == 0:
                lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
                fields = dict(line.split(":", 1) for line in lines)
                now, peak = (int(fields[name].split()[0]) * 1024e-6 for name in ("VmRSS", "VmHWM"))
                yield {
                    "Events": f"{first + part:,}",
                    "Memory": f"{now:.0f} MB",
                    "Peak": f"{peak:.0f} MB",
                    "State": f"{_state_bytes(out.parent) / 1e6:.0f} MB",
                }

    _warm_up(bench)
    with subprocess.Popen(command, stdin=subprocess.PIPE, **_QUIET) as process:
        print_table(rows(process))
    assert (process.returncode, _events(out)) == (0, total)


def kills(bench: Bench) -> None:
    _flawed(2_000_000).write_csv(csv := bench.folder / "flawed.csv")
    print_table([_kill_trial(bench, "File", csv)])


def kafka_kills(bench: Bench) -> None:
    with mock_cluster() as cluster:
        cluster.send("kills", _flawed(600_000))
        print_table([_kill_trial(bench, "Kafka", cluster.url("kills"))])


def _flawed(size: int) -> pl.DataFrame:
    """Events with late, wild and malformed rows among them."""
    at, row = pl.col("time"), pl.int_range(pl.len())
    return alarms(size, 10).with_columns(
        time=pl.when(row % 10_007 == 5000)
        .then(at.shift(3000))
        .when(row % 50_021 == 7)
        .then(pl.lit("2141-01-01T00:00:00.000Z"))
        .when(row % 30_011 == 9)
        .then(pl.lit("soon"))
        .otherwise(at)
    )


def _kill_trial(bench: Bench, name: str, source: object) -> dict[str, str]:
    """As many runs as it takes to fit in the kills. Each is held against an unbroken one."""
    command, unbroken = _command(bench, source, "--flush")
    subprocess.run(command, check=True, **_QUIET)
    done = runs = same = 0
    while done < _KILLS:
        command, out = _command(bench, source, "--flush")
        done += killed_and_restarted(command, out.parent, _KILLS - done, 0.5, seed=runs)
        runs += 1
        same += _outputs(out) == _outputs(unbroken)
    windows, rejects = (f"{len(lines):,}" for lines in _outputs(unbroken))
    counts = {"Kills": str(done), "Runs": str(runs), "Identical": str(same)}
    return {"Source": name, "Windows": windows, "Rejects": rejects} | counts


def killed_and_restarted(
    command: Sequence[object], state: Path, most: int, longest: float, seed: int
) -> int:
    """Run a command to its end, killing it up to `most` times. Returns how many.

    A kill comes at a random moment up to `longest` seconds after the process is first seen to
    write in its state folder, so that none is wasted on the program's start.
    """
    chance = random.Random(seed)
    for done in range(most):
        before = _written(state)
        with subprocess.Popen(command, **_QUIET) as process:
            while _written(state) == before and process.poll() is None:
                time.sleep(0.001)
            with suppress(subprocess.TimeoutExpired):
                assert process.wait(longest * chance.random() ** 2) == 0
                return done
            process.kill()
    subprocess.run(command, check=True, **_QUIET)
    return most


def _written(state: Path) -> set[str]:
    return {path.name for pattern in ("*.tmp", "*.npz") for path in state.glob(pattern)}


def _command(bench: Bench, source: object, *more: object) -> tuple[list[str], Path]:
    """With a new state folder, which also holds the output."""
    state = Path(tempfile.mkdtemp(dir=bench.folder))
    words = ["watch", source, "--state", state, "--out", out := state / "out.jsonl", "--threads", 1]
    return [sys.executable, "-m", "eventscope", *map(str, [*words, *_SETTINGS.split(), *more])], out


def _warm_up(bench: Bench) -> None:
    alarms(200_000, 100, ids=True).write_csv(small := bench.folder / "small.csv")
    subprocess.run(_command(bench, small, "--attrs", "host,bytes,id")[0], check=True, **_QUIET)


def _events(out: Path) -> int:
    return pl.read_ndjson(out, schema={"events": pl.Int64})["events"].sum()


def _outputs(out: Path) -> tuple[list[bytes], list[bytes]]:
    """The partitions' rejects may interleave in any order."""
    rejects = out.with_name("rejects.jsonl").read_bytes().splitlines()
    return out.read_bytes().splitlines(keepends=True), sorted(rejects)


def _state_bytes(state: Path) -> int:
    sizes = [0]
    for path in state.glob("*.npz"):
        with suppress(FileNotFoundError):
            sizes.append(path.stat().st_size)
    return max(sizes)
