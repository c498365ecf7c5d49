"""The time of a scan with its incidents, on one thread, as events and values grow."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from benchmarks.bench import SEEDS, Bench, print_table
from benchmarks.streams import MONDAY, MONTH
from benchmarks.timing import on_one_thread
from benchmarks.windows import scan

SIZES = {  # events and values
    "events": [(1_000_000, 1000), (10_000_000, 1000)],
    "values": [(3_000_000, values) for values in (10_000, 100_000, 1_000_000)],
}


def run(bench: Bench) -> None:
    print_table(on_one_thread(_listed, bench))


def rows(bench: Bench, **settings: Any) -> Iterator[dict[str, str]]:
    seed = (bench.seeds or SEEDS)[0]
    _seconds(_stream(20_000, 1000, seed), settings)  # loads the kernels
    for name in filter(bench.wants, SIZES):
        first = None
        for events, values in SIZES[name]:
            seconds = _seconds(_stream(events, values, seed), settings)
            first = first or seconds
            yield {
                "More": name,
                "Events": f"{events:,}",
                "Values": f"{values:,}",
                "CPU time": f"{seconds:.1f} s",
                "Yardsticks": f"{seconds / bench.yardstick:.1f}",
                "Times the first": f"{seconds / first:.1f}",
            }


def _listed(bench: Bench) -> list[dict[str, str]]:
    return list(rows(bench))


def _stream(events: int, values: int, seed: int) -> pl.DataFrame:
    """A month in which every user comes at least once, and a few come often."""
    random = np.random.default_rng(seed)
    often = (values ** random.random(events - values)).astype(int)
    user = random.permutation(np.append(np.arange(values), often))
    times = np.sort(random.integers(MONDAY, MONDAY + MONTH, events))
    frame = pl.DataFrame({"time": times, "user": user, "event": random.integers(0, 8, events)})
    return frame.with_columns(pl.from_epoch("time"), pl.col("user", "event").cast(pl.String))


def _seconds(frame: pl.DataFrame, settings: dict[str, Any]) -> float:
    attrs, began = ["user", "event"], time.process_time()
    len(scan(frame, attrs=attrs, categories=attrs, **settings).incidents)  # They are found lazily.
    return time.process_time() - began
