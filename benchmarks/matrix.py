"""Every job at three sizes, as a command and from Python."""

import time
from pathlib import Path

from benchmarks.bench import Bench, print_table
from benchmarks.jobs import JOBS, SIZES, command_of, files_of
from benchmarks.timing import on_one_thread, run_once


def run(bench: Bench) -> None:
    print_table(_measure(bench, name) for name in JOBS if bench.wants(name))


def _measure(bench: Bench, name: str) -> dict[str, str]:
    job = JOBS[name]
    run_once(command_of(bench, job, SIZES[0], threads=1))  # Fills the cache of kernels.
    runs = [run_once(command_of(bench, job, size, threads=1)) for size in SIZES]
    files = [files_of(bench, job, size) for size in SIZES]
    calls = on_one_thread(_time_calls, name, files)
    return {
        "Job": name,
        **{f"{size:,}": f"{done.seconds:.1f} s" for size, done in zip(SIZES, runs, strict=True)},
        "Growth": f"{runs[2].seconds / runs[1].seconds:.1f}",
        "Peak": f"{runs[2].megabytes:,.0f} MB",
        "From Python": "; ".join(f"{seconds:.2f}" for seconds in calls) + " s",
    }


def _time_calls(name: str, files: list[tuple[Path, Path]]) -> list[float]:
    """With reading included, after a call that loads the kernels."""
    import eventscope as es

    times = []
    for events, model in [files[0], *files]:
        began = time.perf_counter()
        JOBS[name].call(es, events, model)
        times.append(time.perf_counter() - began)
    return times[1:]
