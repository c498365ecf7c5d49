"""Every command, kind of model, format and shape: its command line, its call, and its files."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from benchmarks import shapes
from benchmarks.bench import EVENTSCOPE, Bench
from benchmarks.timing import run_once

SIZES = (5_000, 100_000, 1_000_000)
_QUERY = "alarm-3 in 0..1h"


class Job(NamedTuple):
    words: str  # the command line; EVENTS, MODEL, STATE and OUT stand for files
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


def _watch(es: Any, events: Path, _: Path) -> None:
    monitor = es.CubeScope(tick="10m", window="1h", threads=1)
    for batch in pl.scan_csv(events, try_parse_dates=True).collect_batches(chunk_size=50_000):
        monitor.update(batch)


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

JOBS = {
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
    "watch": Job("watch EVENTS --tick 10m --window 1h --flush --state STATE", _watch, "feed"),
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


def command_of(bench: Bench, job: Job, size: int, threads: int) -> list[object]:
    events, model = files_of(bench, job, size)
    out = bench.folder / "out"
    given = {"EVENTS": events, "MODEL": model, "QUERY": _QUERY, "OUT": out}
    given["OUT.csv"] = out.with_suffix(".csv")
    if "STATE" in job.words:  # A new one, or it would resume at the end.
        given["STATE"] = tempfile.mkdtemp(dir=bench.folder)
    words = [given.get(word, word) for word in job.words.split()]
    return [EVENTSCOPE, *words, "--threads", threads, "--json"]


def files_of(bench: Bench, job: Job, size: int) -> tuple[Path, Path]:
    """The events, and a model that is the same at every size, so that only the events grow."""
    stem = "".join(filter(str.isalnum, job.shape))
    events, model = bench.folder / f"{stem}{size}.{job.suffix}", bench.folder / f"{stem}.json"
    if not events.exists():
        shapes.write(shapes.SHAPES[job.shape](size), events)
    if "MODEL" in job.words and not model.exists():
        training, _ = files_of(bench, _learn(shape=job.shape), SIZES[1])
        run_once([EVENTSCOPE, "learn", training, "-o", model])
    return events, model
