"""Every command, kind of model, format and shape, at three sizes, as a command and from Python."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import shapes
from benchmarks.bench import EVENTSCOPE, Bench, print_table
from benchmarks.timing import run_once

SIZES = (5_000, 100_000, 1_000_000)
_QUERY = "alarm-3 in 0..1h"


class Job(NamedTuple):
    words: str  # the command line; EVENTS, MODEL and OUT stand for files
    call: Callable[[Any, Path, Path], object]  # given the library, the events and the model
    shape: str = "fleet"
    suffix: str = "csv"


def _learn(kind: str = "tree", shape: str = "fleet") -> Job:
    return Job(
        f"learn EVENTS --kind {kind} -o OUT",
        lambda es, events, _: es.PCIM(kind=kind, threads=1).fit(events),
        shape,
    )


def _scan(shape: str = "feed", suffix: str = "csv", **more: str) -> Job:
    settings = {"tick": "10m", "window": "1h"} | more
    return Job(
        "scan EVENTS " + " ".join(f"--{name} {value}" for name, value in settings.items()),
        lambda es, events, _: es.CubeScope(**settings, threads=1).scan(events),
        shape,
        suffix,
    )


def _with_model(words: str, call: Callable[[Any, Path], object], shape: str = "fleet") -> Job:
    return Job(words, lambda es, events, model: call(es.load(model, threads=1), events), shape)


def _score(shape: str = "fleet") -> Job:
    return _with_model("score MODEL EVENTS", lambda model, events: model.score(events), shape)


def _forecast(shape: str = "fleet") -> Job:
    return _with_model(
        "forecast MODEL EVENTS --query QUERY --samples 100",
        lambda model, events: model.forecast(events, _QUERY, samples=100),
        shape,
    )


def _report(shape: str = "fleet") -> Job:
    return Job(
        "report EVENTS -o OUT",
        lambda es, events, model: es.report(events, threads=1).save(model.with_name("page.html")),
        shape,
    )


_SEQUENCE_SHAPES = ("one huge sequence", "tiny sequences", "1,000 labels", "heavy ties")
_STREAM_SHAPES = ("15 attributes", "ever-new values", "nearly empty windows")

_JOBS = {
    "report": _report(),
    "learn": _learn(),
    "rules": _with_model("rules MODEL", lambda model, _: model.rules()),
    "graph": _with_model("graph MODEL", lambda model, _: model.graph()),
    "score": _score(),
    "score --fit": _with_model(
        "score MODEL EVENTS --fit", lambda model, events: model.score(events, fit=True)
    ),
    "forecast --query": _forecast(),
    "forecast --counts": _with_model(
        "forecast MODEL EVENTS --counts 1h --samples 100",
        lambda model, events: model.expected_counts(events, "1h", samples=100),
    ),
    "forecast --next": _with_model(
        "forecast MODEL EVENTS --next", lambda model, events: model.next_event(events)
    ),
    "simulate": _with_model(
        "simulate MODEL EVENTS --for 1w -o OUT.csv",
        lambda model, events: model.simulate("1w", events),
    ),
    "backtest": Job(
        "backtest EVENTS --target alarm-3 --horizon 1d",
        lambda es, events, _: es.backtest(events, target="alarm-3", horizon="1d", threads=1),
    ),
    "scan": _scan(),
    "scan --per": _scan("fleet", window="1d", per="site"),
    **{
        f"learn --kind {kind}": _learn(kind)
        for kind in ("graph", "conjoint", "boosted", "poisson-net")
    },
    **{
        f"scan, {suffix}": _scan(suffix=suffix)
        for suffix in ("parquet", "csv.gz", "semicolons.csv", "jsonl", "xlsx")
    },
    **{f"learn, {shape}": _learn(shape=shape) for shape in _SEQUENCE_SHAPES},
    **{f"score, {shape}": _score(shape) for shape in _SEQUENCE_SHAPES},
    **{f"forecast, {shape}": _forecast(shape) for shape in _SEQUENCE_SHAPES},
    **{f"scan, {shape}": _scan(shape) for shape in _STREAM_SHAPES},
    **{f"report, {shape}": _report(shape) for shape in _SEQUENCE_SHAPES + _STREAM_SHAPES},
}


def run(bench: Bench) -> None:
    print_table(_measure(bench, name) for name in _JOBS if bench.wants(name))


def run_threads(bench: Bench) -> None:
    print_table(_compare_threads(bench))


def _measure(bench: Bench, name: str) -> dict[str, str]:
    job = _JOBS[name]
    run_once(_command(bench, job, SIZES[0], threads=1))  # Fills the cache of kernels.
    runs = [run_once(_command(bench, job, size, threads=1)) for size in SIZES]
    files = [_files(bench, job, size) for size in SIZES]
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        calls = fresh.submit(_time_calls, name, files).result()
    return {
        "Job": name,
        **{f"{size:,}": f"{done.seconds:.1f} s" for size, done in zip(SIZES, runs, strict=True)},
        "Growth": f"{runs[2].seconds / runs[1].seconds:.1f}",
        "Peak": f"{runs[2].megabytes:,.0f} MB",
        "From Python": "; ".join(f"{seconds:.2f}" for seconds in calls) + " s",
    }


def _time_calls(name: str, files: list[tuple[Path, Path]]) -> list[float]:
    """With reading included, after a call that loads the kernels."""
    os.environ["POLARS_MAX_THREADS"] = "1"
    import eventscope as es

    times = []
    for events, model in [files[0], *files]:
        began = time.perf_counter()
        _JOBS[name].call(es, events, model)
        times.append(time.perf_counter() - began)
    return times[1:]


def _compare_threads(bench: Bench) -> Iterator[dict[str, str]]:
    size = 5 * SIZES[-1]
    names = ("learn", "score", "forecast --query", "scan", "scan --per")
    for name in filter(bench.wants, names):
        seconds, results = [], set()
        for threads in (1, 2):
            done = run_once(_command(bench, _JOBS[name], size, threads))
            written = (bench.folder / "out").read_text() if name == "learn" else ""
            seconds.append(done.seconds)
            results.add(done.stdout + written)
        yield {
            f"Job, on {size:,} events": name,
            "One thread": f"{seconds[0]:.1f} s",
            "Two": f"{seconds[1]:.1f} s",
            "Gain": f"{seconds[0] / seconds[1]:.2f}",
            "Same result": "yes" if len(results) == 1 else "NO",
        }


def _command(bench: Bench, job: Job, size: int, threads: int) -> list[object]:
    events, model = _files(bench, job, size)
    out = bench.folder / "out"
    given = {"EVENTS": events, "MODEL": model, "QUERY": _QUERY, "OUT": out}
    given["OUT.csv"] = out.with_suffix(".csv")
    words = [given.get(word, word) for word in job.words.split()]
    return [EVENTSCOPE, *words, "--threads", threads, "--json"]


def _files(bench: Bench, job: Job, size: int) -> tuple[Path, Path]:
    """The events, and a model that is the same at every size, so that only the events grow."""
    stem = "".join(filter(str.isalnum, job.shape))
    events, model = bench.folder / f"{stem}{size}.{job.suffix}", bench.folder / f"{stem}.json"
    if not events.exists():
        shapes.write(shapes.SHAPES[job.shape](size), events)
    if "MODEL" in job.words and not model.exists():
        training, _ = _files(bench, _learn(shape=job.shape), SIZES[1])
        run_once([EVENTSCOPE, "learn", training, "-o", model])
    return events, model
