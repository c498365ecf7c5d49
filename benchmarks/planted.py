"""Incidents planted in real streams: how many are found, timed and raised from the past alone."""

import statistics
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from benchmarks.bench import SHARED, Bench, print_table, share, shared_script
from benchmarks.windows import incidents, scan

_SEEDS = range(4)
_TOP = 10


class Stream(NamedTuple):
    file: str
    attrs: list[str]
    watched: str  # the window that an operator would choose
    clean: pl.Expr

    def read(self) -> pl.DataFrame:
        return pl.read_parquet(SHARED / f"data/streams/{self.file}.parquet").filter(self.clean)


STREAMS = {
    "taxis": Stream(
        "green_taxi_2020",
        ["pickup", "dropoff", "payment_type"],
        "1h",
        pl.col("time") >= datetime(2020, 6, 1),
    ),
    "santos": Stream("alerts_santos", ["short", "host"], "10m", pl.col("event_label") == "-"),
    "retail": Stream("online_retail", ["country", "item", "customer"], "1h", pl.lit(True)),
    "darpa": Stream("darpa_june", ["src", "dst"], "10m", ~pl.col("attack")),
}


class Judged(NamedTuple):
    """One file. Each verdict has `kind`, `found`, `timed`, and `wait` in hours if it was raised."""

    verdicts: list[dict[str, Any]]
    others: int
    top: int  # planted ones among the highest scores


def run(bench: Bench) -> None:
    measured = measure(bench)
    print_table(rows(measured))
    print_table(kind_rows(measured))
    print_table(watched_rows(measure(bench, watched=True)))


def measure(bench: Bench, watched: bool = False, **settings: Any) -> dict[str, list[Judged]]:
    measured = {}
    for name in filter(bench.wants, STREAMS):
        stream = STREAMS[name]
        clean, attrs = stream.read(), stream.attrs
        given = {"attrs": attrs, "categories": attrs, "window": stream.watched if watched else None}
        files = (shared_script("planted").plant(clean, attrs, s) for s in bench.seeds or _SEEDS)
        measured[name] = [
            judged(truth, incidents(scan(frame, **given | settings))) for frame, truth in files
        ]
    return measured


def judged(truth: list[dict[str, Any]], found: list[dict[str, Any]]) -> Judged:
    judge = shared_script("planted").judge
    verdicts, others = judge(truth, found)
    for verdict in verdicts:
        own = [one for one in found if one["live"] and judge([verdict], [one])[0][0]["found"]]
        waits = [_hours(verdict["start"], one["raised"]) for one in own]
        # What was raised before the planting began was raised for something else.
        verdict["wait"] = min((wait for wait in waits if wait >= 0), default=None)
    top = sorted(found, key=lambda one: -one["score"])[:_TOP]
    return Judged(verdicts, others, len(top) - judge(truth, top)[1])


_FORMS = {
    "Found": "{:.0%}",
    "Timed": "{:.0%}",
    "Others a file": "{:.1f}",
    "Planted, of the top ten": "{:.1f}",
    "Raised live": "{:.0%}",
    "Median wait": "{:.1f} h",
}


def figures(files: list[Judged]) -> dict[str, float | None]:
    verdicts = _verdicts(files)
    cells = (
        verdicts["found"].mean(),
        verdicts["timed"].mean(),
        statistics.mean(file.others for file in files),
        statistics.mean(file.top for file in files),
        verdicts["wait"].is_not_null().mean(),
        verdicts["wait"].median(),
    )
    return dict(zip(_FORMS, cells, strict=True))


def rows(measured: dict[str, list[Judged]]) -> Iterator[dict[str, str]]:
    """A row for each stream, and last their mean."""
    lines = {name: figures(files) for name, files in measured.items()}
    if lines:
        lines["Mean"] = pl.DataFrame(list(lines.values())).mean().row(0, named=True)
    for name, line in lines.items():
        cells = {key: "" if x is None else _FORMS[key].format(x) for key, x in line.items()}
        yield {"Stream": name, **cells}


def kind_rows(measured: dict[str, list[Judged]]) -> Iterator[dict[str, str]]:
    for name, files in measured.items():
        yield _by_kind(name, files)
    if measured:
        yield _by_kind("All", [file for files in measured.values() for file in files])


def watched_rows(measured: dict[str, list[Judged]]) -> Iterator[dict[str, str]]:
    for row in rows(measured):
        window = STREAMS[row["Stream"]].watched if row["Stream"] in STREAMS else ""
        live = {key: row[key] for key in ("Raised live", "Median wait")}
        yield {"Stream": row["Stream"], "Window": window, **live}


def _hours(start: str, end: str) -> float:
    first, last = (datetime.fromisoformat(text).replace(tzinfo=None) for text in (start, end))
    return (last - first).total_seconds() / 3600


def _by_kind(name: str, files: list[Judged]) -> dict[str, str]:
    verdicts, kinds = _verdicts(files), shared_script("planted").KINDS
    return {"Found in": name} | {kind: share(verdicts.filter(kind=kind)["found"]) for kind in kinds}


def _verdicts(files: list[Judged]) -> pl.DataFrame:
    schema = {"kind": pl.String, "found": pl.Boolean, "timed": pl.Boolean, "wait": pl.Float64}
    return pl.DataFrame([verdict for file in files for verdict in file.verdicts], schema)
