"""Incidents and alerts on streams with nothing in them."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from benchmarks.bench import SEEDS, Bench, print_table, share
from benchmarks.quiet import KINDS, quiet
from benchmarks.streams import MONTH
from benchmarks.windows import raised, scan
from eventscope.cubescope import Scan

_MANY = 2000  # windows in a file


class Measured(NamedTuple):
    incidents: list[int]  # in each file
    windows: dict[str, pl.DataFrame]  # the scored ones of all files, by their length


def run(bench: Bench) -> None:
    print_table(rows(measure(bench)))


def measure(bench: Bench, **settings: Any) -> dict[str, Measured]:
    return {kind: _measure(kind, bench, settings) for kind in filter(bench.wants, KINDS)}


def rows(measured: dict[str, Measured]) -> Iterator[dict[str, str]]:
    for kind, (incidents, by_length) in measured.items():
        row = {"Stream": kind, "Files with an incident": share([n > 0 for n in incidents])}
        for length, windows in by_length.items():
            months = windows["months"].sum()
            cells = {
                "alerts": f"{windows['alert'].mean():.4f}",
                "p up to 0.01": f"{(windows['p_value'] <= 0.01).mean():.4f}",
                "raised a month": f"{windows['raised'].sum() / months:.2f}",
            }
            row |= {f"{length}: {name}": cell for name, cell in cells.items()}
        yield row


def _measure(kind: str, bench: Bench, settings: dict[str, Any]) -> Measured:
    incidents, usual, short = [], [], []
    for seed in bench.seeds or SEEDS:
        frame = quiet(kind, seed)
        found = scan(frame, **settings)
        incidents.append(len(found.incidents))
        usual.append(_scored(found))
        minutes = math.ceil((frame["time"][-1] - frame["time"][0]).total_seconds() / 60 / _MANY)
        short.append(_scored(scan(frame, **settings | {"window": f"{minutes}m"})))
    return Measured(incidents, {"Default windows": pl.concat(usual), "Short": pl.concat(short)})


def _scored(found: Scan) -> pl.DataFrame:
    months = (pl.col("end") - pl.col("start")).dt.total_seconds() / MONTH
    windows = found.windows.select("alert", "p_value", raised=raised(found), months=months)
    return windows.drop_nulls("p_value")
