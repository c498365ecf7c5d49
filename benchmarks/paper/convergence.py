"""Importance sampling against forward sampling"""

import time

import altair as alt
import numpy as np
import polars as pl

from benchmarks.bench import Bench, print_table
from benchmarks.paper import abc_model, plots
from eventscope.text import figure

_METHODS = ("auto", "importance", "forward")
_RUNS = 10
_SAMPLES = (100, 1_000, 10_000, 100_000)
_REFERENCE_SAMPLES = 4_000_000


def run(bench: Bench) -> None:
    models = [abc_model.true_model(bench.folder, seed=seed) for seed in range(_RUNS + 1)]
    rows, panels = [], []
    for labels in ("C", "CB", "CBA"):
        name, query = ", ".join(labels), " then ".join(f"{label} in 0..1" for label in labels)
        long = models[-1].forecast(None, query, method="forward", samples=_REFERENCE_SAMPLES)
        reference, points = long.row(0, named=True), []
        for method in _METHODS:
            for samples in _SAMPLES:
                began = time.process_time()
                runs = [
                    m.forecast(None, query, method=method, samples=samples) for m in models[:-1]
                ]
                seconds, found = time.process_time() - began, pl.concat(runs)["probability"]
                points.append((method, samples, found.mean(), found.std(), seconds))
        table = pl.DataFrame(points, ["method", "samples", "mean", "sd", "seconds"], orient="row")
        last = table.filter(samples=_SAMPLES[-1])
        cost = last["sd"] ** 2 * last["seconds"]
        gains = [figure(cost[-1] / own, 2) for own in cost]
        rows.append(
            {
                "Query": name,
                "Long forward run": _with_error(reference["probability"], reference["std_error"]),
            }
            | {f"`{method}`": _with_error(mean, sd) for method, _, mean, sd, _ in last.rows()}
            | {"Gain at equal CPU time": f"{gains[0]}; {gains[1]}"}
        )
        panels.append(_panel(table, name, reference["probability"]))
    print_table(rows)
    plots.save(panels, "convergence")


def _with_error(value: float, error: float) -> str:
    power = int(np.floor(np.log10(value or 1)))
    return f"({value / 10**power:.3f} ± {error / 10**power:.3f})e{power}"


def _panel(table: pl.DataFrame, name: str, reference: float) -> alt.LayerChart:
    """The mean of the runs, a standard deviation to each side, and the long run."""
    bands = table.with_columns(
        low=pl.col("mean") - pl.col("sd"), high=pl.col("mean") + pl.col("sd")
    )
    scale = alt.Scale(domain=[0, 2 * reference], nice=False)
    base = alt.Chart(bands).encode(
        alt.X("samples:Q", scale=alt.Scale(type="log")), plots.colour("method", _METHODS)
    )
    return alt.layer(
        base.mark_area(opacity=0.2, clip=True).encode(
            alt.Y("low:Q", scale=scale, title="probability"), y2="high"
        ),
        base.mark_line(clip=True).encode(y="mean:Q"),
        alt.Chart(pl.DataFrame({"mean": [reference]}))
        .mark_rule(strokeDash=[3, 3])
        .encode(y="mean:Q"),
        title=name,
    )
