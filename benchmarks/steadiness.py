"""Long runs of a monitor: the time that a window takes."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl

import eventscope as es
from benchmarks import streams
from benchmarks.bench import Bench, print_table

_STRETCH = 500  # windows over which a time is taken


def scaling(bench: Bench) -> None:
    print_table(_times())


def _times() -> Iterator[dict[str, str]]:
    def row(name: str, seconds: np.ndarray) -> dict[str, str]:
        return {"Windows": name, "CPU time for each": f"{1e6 * seconds.mean():,.0f} µs"}

    seconds = _by_window(streams.stationary("plain", 100_000 + _STRETCH))
    for first in (1000, 100_000):
        yield row(f"40 events, from window {first:,}", seconds[first : first + _STRETCH])
    random = np.random.default_rng(0)
    for tick in ("1s", "1ms"):
        yield row(f"One in 100 has an event, ticks of {tick}", _nearly_empty(tick))
    for size, law in ((100, "Zipf"), (100, "uniform"), (1000, "Zipf"), (1000, "uniform")):
        for values in (1000, 1_000_000):
            weights = 1 / np.arange(1, values + 1) if law == "Zipf" else np.ones(values)
            drawn = random.choice(values, 3 * _STRETCH * size, p=weights / weights.sum())
            frame = pl.DataFrame({"host": drawn, "alarm": drawn % 6}).cast(pl.String)
            times = streams.MONDAY + np.arange(len(frame)) * streams.HOUR // size
            seconds = _by_window(frame.with_columns(time=times))
            yield row(f"{size:,} events, {values:,} values, {law}", seconds[-_STRETCH:])


def _nearly_empty(tick: str) -> np.ndarray:
    """The mean over a whole scan, as empty windows report no progress."""
    events = np.arange(200)
    frame = pl.DataFrame({"time": streams.MONDAY + 1000 * events, "host": (events % 7).astype(str)})
    began = time.process_time()
    found = es.CubeScope("host", tick=tick, window="10s").scan(frame)
    return np.array([time.process_time() - began]) / len(found.windows)


def _by_window(frame: pl.DataFrame) -> np.ndarray:
    """Progress comes after each run of windows, whose time is shared out by their events."""
    marks = []
    found = es.CubeScope("host,alarm", window="1h", components=6, threads=1).scan(
        frame, lambda _stage, done, _total: marks.append((done, time.process_time()))
    )
    return np.diff(np.interp(found.windows["events"].cum_sum(), *zip(*marks, strict=True)))
