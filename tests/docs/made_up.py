"""The small files that the manual's examples read. A name that is not listed here gets alarms."""

import functools
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import polars as pl

import eventscope as es
from eventscope.demo import fleet

_WRITERS = {
    ".csv": pl.DataFrame.write_csv,
    ".jsonl": pl.DataFrame.write_ndjson,
    ".parquet": pl.DataFrame.write_parquet,
}


@functools.cache
def five_weeks():
    """Five weeks from 3 March 2025, of three devices. The login failures of 30 March stand out."""
    events = fleet(0).events.filter(pl.col("device").str.contains("dub-core|osl-core-1"))
    early = events.filter(pl.col("time") < datetime(2025, 4, 7, tzinfo=UTC))
    return early.select("device", "alarm", "severity", "site", at="time", host="device")


def alarms():
    """Twelve of those days, as examples with short windows take time in proportion."""
    period = datetime(2025, 3, 20, tzinfo=UTC), datetime(2025, 4, 1, tzinfo=UTC)
    return five_weeks().filter(pl.col("at").is_between(*period))


def small_fleet(seed):
    """For `demo`, whose full size has tests of its own."""
    return SimpleNamespace(events=alarms())


@functools.cache
def model():
    return es.PCIM().fit(es.read(alarms(), time="at", label="alarm", by="device"))


def _from(rows, year, month, day):
    return rows.with_columns(pl.col("at") - pl.min("at") + datetime(year, month, day, tzinfo=UTC))


_TABLES = {
    "alerts": lambda: alarms().select("host", time="at", short="alarm", ip="site"),
    "rides": lambda: alarms().select(time="at", pickup="site", dropoff="alarm"),
    "sales": lambda: _from(five_weeks(), 2011, 5, 8).select(time="at", customer="alarm"),
    "dev": lambda: alarms()[300:500],
    "train": lambda: alarms()[:300],
    "flows": lambda: _from(alarms(), 2024, 2, 24),
    "links": lambda: pl.DataFrame({"a": ["dub-core-1"], "b": ["dub-core-2"]}),
    "piped": lambda: alarms().rename({"severity": "level"})[:200],  # standard input
    "orders": lambda: alarms().rename({"site": "tenant"}),
    "tickets": lambda: _from(five_weeks(), 2013, 5, 8).with_columns(
        pl.col("alarm").replace("link_down", "Closed")
    ),
}


def provide(name):
    """Write the file, if the name is that of an input and nothing has made it yet."""
    path = Path(name)
    if path.exists() or path.is_absolute() or ".." in path.parts:
        return
    if path.name == "model.json":
        model().save(path)
    elif name == "alarms/":
        alarms().write_parquet(path, partition_by="site")
    elif path.suffix in _WRITERS:
        path.parent.mkdir(parents=True, exist_ok=True)
        _WRITERS[path.suffix](_TABLES.get(path.stem, alarms)(), path)


def names():
    """What a Python example may use without having defined it."""
    fitted = es.PCIM.of(model().model_)
    return {"es": es, "model": fitted, "events": fitted.read(alarms()), "batch": alarms()}
