"""`learn` with no options on large inputs: the whole command, edges included, on one thread."""

import json
from pathlib import Path

import numpy as np

from benchmarks import processes
from benchmarks.bench import EVENTSCOPE, Bench, print_table
from benchmarks.timing import run_once


def run(bench: Bench) -> None:
    small, many = bench.folder / "few-labels.csv", bench.folder / "many-labels.csv"
    random = np.random.default_rng(0)
    processes.cascades(random, 30, 3000, 4, processes.exponential).write_csv(small)
    processes.cascades(random, 2000, 305_000, 1000, processes.exponential).write_csv(many)
    _row(bench, "to compile the kernels", small)
    files = {"`web`": bench.workload("web"), "Cascades": many}
    print_table(_row(bench, name, file) for name, file in files.items())


def _row(bench: Bench, name: str, file: Path) -> dict[str, str]:
    model = bench.folder / "model.json"
    done = run_once([EVENTSCOPE, "learn", file, "-o", model, "--threads", 1, "--json"])
    summary = json.loads(done.stdout)
    return {
        "Workload": name,
        **{key.title(): f"{summary[key]:,}" for key in ("events", "labels", "tests", "leaves")},
        "Time": f"{done.seconds:.0f} s, {done.seconds / bench.yardstick:.0f} yardsticks",
        "Peak memory": f"{done.megabytes:,.0f} MB",
    }
