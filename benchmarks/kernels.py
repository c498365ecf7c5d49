"""The hottest kernels on the headline workloads: their vector width, and the machine's limits."""

import importlib
import os
import re
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.bench import Bench, print_table
from benchmarks.speed import REGIMES, WEB

_COMPONENTS = 8
_STREAM, _FAR, _NEAR, _FLOPS = (
    "bytes read in order",
    "reads from memory",
    "reads from cache",
    "flops",
)


class Probe(NamedTuple):
    kernel: str
    item: str
    limit: str
    work: Callable[..., tuple[int, float]]  # from its arguments: the items, and what they must use


def _flops(cells: Any, each: int) -> tuple[int, float]:
    """`each` operations for every component of each of a cell's values."""
    return len(cells), each * _COMPONENTS * cells.size


def _rows_streamed(columns: Any, *_: object) -> tuple[int, float]:
    return len(columns.states.keys), sum(array.nbytes for array in columns.states[1:])


def _changes(shard: Any, *_: object) -> tuple[int, float]:
    """An event passes each boundary once, and each time a state is looked up in two arrays."""
    return len(shard.ticks), 2 * len(shard.ticks) * (1 + len(WEB.settings["windows"].split(",")))


def _rows_sorted(rows: Any, *_: object) -> tuple[int, float]:
    """Each code is turned into a value, counted, and then read again to be placed and compared."""
    return rows.bounds[-1], 4 * len(rows.codes) * rows.bounds[-1]


_PROBES = [
    Probe("pcim.states._sweep", "event", _NEAR, _changes),
    Probe("pcim.states._merge", "state", _FAR, lambda part, *_: (len(part.keys),) * 2),
    Probe("pcim.histograms.sum_exposures", "state", _STREAM, _rows_streamed),
    Probe("cubescope.coding._encode", "cell", _FLOPS, lambda cells, *_: _flops(cells, 3)),
    Probe(
        "cubescope.decomposer.variational_sweep",
        "cell",
        _FLOPS,
        lambda cube, *_: _flops(cube.cells, 9),
    ),
    Probe("cubescope.cube._count_cells", "event", _NEAR, _rows_sorted),
]


def run(bench: Bench) -> None:
    files = [bench.workload(case.workload, case.suffix) for case in (WEB, REGIMES)]
    # Kernels from a cache cannot show their code, so these are compiled afresh.
    with (
        patch.dict(os.environ, NUMBA_CACHE_DIR=str(bench.folder / "fresh")),
        ProcessPoolExecutor(1, get_context("spawn")) as fresh,
    ):
        fresh.submit(_print_tables, *files).result()


def _print_tables(web: Path, regimes: Path) -> None:
    import eventscope as es

    sequences, stream = es.read(web, **WEB.reading), es.read(regimes, **REGIMES.reading)

    def both() -> None:
        es.PCIM(**WEB.settings, threads=1).fit(sequences)
        es.CubeScope(**REGIMES.settings, threads=1).scan(stream)

    both()
    limits = _limits()
    print_table({"Limit": name, "A second": f"{rate:.2g}"} for name, rate in limits.items())
    print_table(_measure(probe, both, limits) for probe in _PROBES)
    print_table(_draws())


def _limits() -> dict[str, float]:
    from threadpoolctl import threadpool_limits

    def fastest(call: Callable[[], object]) -> float:
        return min(timeit.repeat(call, number=1, repeat=5))

    large, square = np.ones(1 << 26, np.int64), np.ones((1000, 1000))
    far = np.random.default_rng(0).integers(len(large), size=1 << 22)
    near, out = far % (1 << 17), np.empty(len(far), np.int64)
    with threadpool_limits(1):
        return {
            _STREAM: large.nbytes / fastest(large.sum),
            _FAR: len(far) / fastest(lambda: large.take(far, out=out, mode="clip")),
            _NEAR: len(far) / fastest(lambda: large.take(near, out=out, mode="clip")),
            _FLOPS: 2e9 / fastest(lambda: square @ square),
        }


def _measure(probe: Probe, job: Callable[[], None], limits: dict[str, float]) -> dict[str, str]:
    home, _, name = f"eventscope.{probe.kernel}".rpartition(".")
    module, totals = importlib.import_module(home), np.zeros(3)
    kernel = getattr(module, name)

    def timed(*arguments: object) -> object:
        began = time.perf_counter()
        result = kernel(*arguments)
        totals[:] += (time.perf_counter() - began, *probe.work(*arguments))
        return result

    with patch.object(module, name, timed):
        job()
    seconds, items, used = totals
    code = "".join(kernel.inspect_llvm().values())
    lanes = re.findall(r"= f?(?:add|mul|div|and|xor)\b[a-z ]*<(\d+) x ", code)
    return {
        "Kernel": f"`{probe.kernel}`",
        "Time": f"{1e9 * seconds / items:.0f} ns for each {probe.item}",
        "SIMD lanes": max(lanes, key=int, default="none"),
        "Limit": probe.limit,
        "Share of it": f"{used / seconds / limits[probe.limit]:.0%}",
    }


def _draws(documents: int = 100, words: int = 500_000) -> Iterator[dict[str, str]]:
    """On one attribute CubeScope is LDA, with a tick for a document, so the work is the same."""
    import tomotopy

    from eventscope.cubescope import decomposer
    from eventscope.cubescope.coding import Prior
    from eventscope.cubescope.cube import Cube

    random = np.random.default_rng(0)
    ticks = random.integers(documents, size=words)
    values = (random.zipf(1.3, words) + 97 * (ticks % _COMPONENTS)) % 1000
    lda = tomotopy.LDAModel(k=_COMPONENTS, seed=0)
    for tick in range(documents):
        lda.add_doc(values[ticks == tick].astype(str).tolist())
    lda.train(0, workers=1)

    cells, counts = np.unique(np.c_[ticks, documents + values], axis=0, return_counts=True)
    starts = np.array([0, documents, documents + 1000])
    cube = Cube(cells.astype(np.uint32), counts.astype(float), starts, np.arange(starts[-1]))
    flat = np.full((starts[-1], _COMPONENTS), 1 / _COMPONENTS)
    prior = Prior(flat, np.full((2, _COMPONENTS), 1000 / _COMPONENTS), flat)
    programs = {
        "tomotopy's Gibbs sampler": lambda: lda.train(decomposer.GIBBS_SWEEPS, workers=1),
        "Our Gibbs sampler": lambda: decomposer.gibbs(cube, prior, random),
        "Our default, counted as the 20 sweeps that it replaces": lambda: decomposer.variational(
            cube, prior, random
        ),
    }
    for name, call in programs.items():
        seconds = min(timeit.repeat(call, number=1, repeat=3))
        rate = decomposer.GIBBS_SWEEPS * words / seconds / 1e6
        yield {"Program": name, "Million draws a second": f"{rate:,.0f}"}
