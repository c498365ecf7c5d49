"""Wall time and peak memory, of whole programs and of calls."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

# Linux counts a parent's memory at the fork in the child's peak, so a small process starts it.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - began
with open(sys.argv[1], "w") as file:
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
sys.exit(status)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    stdout: str
    stderr: str


def yardstick() -> float:
    """The unit in which times from different machines are compared."""

    def sort() -> None:
        np.argsort(np.random.default_rng(0).random(2_000_000), kind="stable")

    return min(timeit.repeat(sort, number=1, repeat=5))


def run_once(command: Sequence[object], **environment: str) -> Run:
    words = [str(word) for word in command]
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-c", _LAUNCHER, figures.name, *words],
            capture_output=True,
            text=True,
            env=os.environ | environment,
        )
        if done.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
        seconds, peak = map(float, figures.read().split())
    return Run(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), done.stdout, done.stderr)


def run_warm(command: Sequence[object], repeat: int) -> Run:
    """The median time and the greatest memory, after one run that fills the caches."""
    first, *runs = (run_once(command) for _ in range(repeat + 1))
    seconds = statistics.median(run.seconds for run in runs)
    return first._replace(seconds=seconds, megabytes=max(run.megabytes for run in runs))


def on_one_thread(function: Callable[..., Any], *arguments: object) -> Any:
    """Call it in a new process, as libraries size their thread pools when they load."""
    single = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with mock.patch.dict(os.environ, single), ProcessPoolExecutor(1, get_context("spawn")) as new:
        return new.submit(function, *arguments).result()


def call_warm(call: Callable[[], object], repeat: int) -> float:
    """The median time of a call, after one that loads the kernels."""
    call()
    return statistics.median(timeit.repeat(call, timer=time.perf_counter, number=1, repeat=repeat))
