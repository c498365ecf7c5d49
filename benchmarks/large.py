"""The peak memory of whole commands on input that is taken in blocks."""

import re
import shlex
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.bench import EVENTSCOPE, Bench, print_table
from benchmarks.speed import WEB
from benchmarks.timing import run_once

_COPIES = 20  # of five million events
_SCAN = "--attrs a,b,c --tick 1h --window 10h --components 8"


def run_scan(bench: Bench) -> None:
    print_table(_scans(bench))


def run_learn(bench: Bench) -> None:
    print_table(_models(bench))


def repeated(source: Path, path: Path, shift: timedelta) -> Path:
    """One copy after another, each later than the last by `shift`."""
    rows = pl.scan_parquet(source).drop("regime")
    copies = (rows.with_columns(pl.col("time") + copy * shift) for copy in range(_COPIES))
    pl.concat(copies, parallel=False).sink_parquet(path)
    return path


def _scans(bench: Bench) -> Iterator[dict[str, str]]:
    source, path = bench.workload("regimes --scale 10", "parquet"), bench.folder / "large.parquet"
    for name, shift, options in (
        ("in order", timedelta(hours=500), _SCAN),
        ("out of order, no options", timedelta(milliseconds=1), ""),
    ):
        if bench.wants(name):
            yield _measure(f"`scan`, {name}", ["scan", repeated(source, path, shift)], options)
    path.unlink(missing_ok=True)


def _models(bench: Bench) -> Iterator[dict[str, str]]:
    web, model = bench.workload("web --scale 30", "parquet"), bench.folder / "large.json"
    run_once([EVENTSCOPE, "learn", bench.workload("web --scale 0.1"), "-o", model])  # Compiles.
    for name, command, options in (
        ("`learn`, defaults", ["learn", web, "-o", model], ""),
        ("`learn`, the paper's settings", ["learn", web, "-o", model], shlex.join(WEB.options)),
        ("`score`", ["score", model, web], ""),
        ("`forecast --next`", ["forecast", model, web], "--next"),
    ):
        if bench.wants(name):
            yield _measure(name, command, options)


def _measure(name: str, command: list[object], options: str) -> dict[str, str]:
    run = run_once([EVENTSCOPE, *command, *shlex.split(options), "--threads", "1"])
    events = int(re.findall(r"Read ([\d,]+) rows", run.stderr)[0].replace(",", ""))
    return {
        "Command": name,
        "Events": f"{events:,}",
        "Peak memory": f"{run.megabytes:,.0f} MB",
        "Time": f"{run.seconds:.1f} s",
        "An event": f"{run.seconds / events * 1e9:,.0f} ns",
    }
