"""Made-up event tables of any size, in shapes that strain different parts of the program."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

_START, _DAY = 1_700_006_400_000, 86_400_000  # in milliseconds


def alarms(
    size: int,
    *,
    labels: int = 25,
    each: int | None = 100,
    days_a_million: float | None = None,
    step: int = 1,
) -> pl.DataFrame:
    """Alarms that repeat and set off others, about `each` to a device, or all on one.

    A larger table has more devices, or else more days if `days_a_million` is given.
    """
    random = np.random.default_rng(7)
    span = (days_a_million * size / 1e6 if days_a_million else 40) * _DAY
    shares = 1 / np.arange(1, labels + 1) ** 0.8
    follower, delay = random.permutation(labels), random.choice([4e3, 9e4, 3e6], labels)
    roots = size // 2
    label = random.choice(labels, roots, p=shares / shares.sum())
    device = random.integers(size // each if each else 1, size=roots)
    time, generations = random.uniform(0, span, roots), []
    while len(time):
        generations.append(pl.DataFrame({"time": time, "label": label, "sequence": device}))
        parents = np.flatnonzero(random.random(len(time)) < 0.5)
        cause, device = label[parents], device[parents]
        label = np.where(random.random(len(cause)) < 0.5, cause, follower[cause])
        time = time[parents] + random.exponential(delay[cause])
    events = pl.concat(generations).filter(pl.col("time") < span).sort("time")
    return events.select(
        time=(pl.col("time").cast(pl.Int64) // step * step + _START).cast(pl.Datetime("ms")),
        label=pl.format("alarm-{}", "label"),
        sequence=pl.format("device-{}", "sequence"),
        site=pl.format("site-{}", pl.col("sequence") % 12),
    )


def traffic(size: int, *, values: tuple[int, ...], each: int) -> pl.DataFrame:
    """About `each` events an hour, with an attribute for each count of `values`; 0 is endless."""
    random = np.random.default_rng(7)
    time = np.sort(random.integers(size * 3_600_000 // each, size=size)) + _START
    source = random.integers(5, size=size)
    columns = {
        f"a{number}": (random.zipf(1.6, size) + 7 * source) % count if count else np.arange(size)
        for number, count in enumerate(values)
    }
    frame = pl.DataFrame(columns).select(pl.format("v{}", name).alias(name) for name in columns)
    return frame.with_columns(time=pl.Series(time).cast(pl.Datetime("ms")))


SHAPES: dict[str, Callable[[int], pl.DataFrame]] = {
    "fleet": alarms,
    "one huge sequence": partial(alarms, each=None, days_a_million=3000),
    "tiny sequences": partial(alarms, each=1),
    "1,000 labels": partial(alarms, labels=1000),
    "heavy ties": partial(alarms, labels=8, each=2000, step=_DAY // 4),
    "feed": partial(traffic, values=(30, 200, 12), each=1000),
    "15 attributes": partial(traffic, values=(8, 30, 100) * 5, each=1000),
    "ever-new values": partial(traffic, values=(30, 0), each=1000),
    "nearly empty windows": partial(traffic, values=(30, 12), each=25),
}


def write(events: pl.DataFrame, path: Path) -> None:
    match path.name.partition(".")[2]:
        case "parquet":
            events.write_parquet(path)
        case "xlsx":
            events.write_excel(path)
        case "jsonl":
            events.write_ndjson(path)
        case "csv.gz":
            events.write_csv(path, compression="gzip")
        case "semicolons.csv":
            events.write_csv(path, separator=";", datetime_format="%d.%m.%Y %H:%M:%S%.3f")
        case _:
            events.write_csv(path)
