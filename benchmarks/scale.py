"""Whole commands on tens of millions of events: their growth, on two threads, and on a cluster."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from benchmarks.bench import Bench, print_table
from benchmarks.jobs import JOBS, SIZES, command_of
from benchmarks.timing import run_once

_LARGE = 10 * SIZES[-1]
_SPREAD = ("learn", "score", "forecast --query", "scan", "scan --per")
_OTHERS = ("simulate", "backtest", "report", "watch")
_TWO_WORKERS = ("--scheduler", "local")


def run_threads(bench: Bench) -> None:
    print_table(_threads(bench, name, _LARGE) for name in _SPREAD + _OTHERS if bench.wants(name))


def run_threads_large(bench: Bench) -> None:
    """Where start-up no longer counts, for the commands that need not hold their input."""
    names = (*_SPREAD, "simulate", "watch")
    print_table(_threads(bench, name, 4 * _LARGE) for name in names if bench.wants(name))


def run_cluster(bench: Bench) -> None:
    print_table(_cluster(bench, name) for name in _SPREAD if bench.wants(name))


def _threads(bench: Bench, name: str, size: int) -> dict[str, str]:
    _run(bench, name, SIZES[0], 1)  # Fills the cache of kernels.
    small, _ = _run(bench, name, size // 10, 1)
    (one, first), (two, second) = (_run(bench, name, size, threads) for threads in (1, 2))
    return {
        "Job": name,
        f"{size // 10:,} events": f"{small:.1f} s",
        f"{size:,}": f"{one:.1f} s",
        "Growth": f"{one / small:.1f}",
        "Two threads": f"{two:.1f} s",
        "Gain": f"{one / two:.2f}",
        "Same result": "yes" if first == second else "NO",
    }


def _cluster(bench: Bench, name: str) -> dict[str, str]:
    threads, first = _run(bench, name, _LARGE, 2)
    with _memory_of_children() as totals:
        workers, second = _run(bench, name, _LARGE, 2, *_TWO_WORKERS)
    return {
        "Job": name,
        "Two threads": f"{threads:.1f} s",
        "Two workers": f"{workers:.1f} s",
        "Peak of all processes": f"{max(totals) / 1e6:,.0f} MB",
        "Same result": "yes" if first == second else "NO",
    }


def _run(bench: Bench, name: str, size: int, threads: int, *options: str) -> tuple[float, bytes]:
    """The time, and a digest of all that the command printed and wrote."""
    done = run_once([*command_of(bench, JOBS[name], size, threads), *options])
    digest = hashlib.sha256(done.stdout.encode())
    for written in sorted(bench.folder.glob("out*")):
        digest.update(written.read_bytes())
    return done.seconds, digest.digest()


@contextmanager
def _memory_of_children() -> Iterator[list[int]]:
    """Their resident bytes in all, ten times a second."""
    totals, stop = [], threading.Event()

    def sample() -> None:
        while not stop.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                children = psutil.Process().children(recursive=True)
                totals.append(sum(child.memory_info().rss for child in children))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield totals
    finally:
        stop.set()
        sampler.join()
