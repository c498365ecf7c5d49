"""Recovery of a known model"""

from collections.abc import Iterator

import altair as alt
import numpy as np
import polars as pl

import eventscope as es
from benchmarks.bench import Bench, print_table
from benchmarks.paper import abc_model, plots
from eventscope.pcim.model import Leaf, Tree, paths

_SEEDS = 10
_LENGTHS = (100, 300, 1_000)
_SETTINGS = {"boundaries": [*range(11), "inf"], "prior_rate": 0.1, "prior_time": 1, "threads": 1}
_KAPPAS = {"kappa 0.1": 0.1, "default kappa": None}
_MEASURES = ("exact", "missed", "false")


def run(bench: Bench) -> None:
    sizes = [(copies, length) for copies in (1, 5) for length in _LENGTHS]
    trees = pl.DataFrame(row for size in sizes for row in _trees(bench, *size))
    shares = trees.group_by("labels", "time units", "kappa", maintain_order=True).mean()
    print("Shares of trees: exact / missing a cause / with a false cause\n")
    print_table(
        {"Labels": str(labels), "Time units": f"{length:,}", "Events": f"{part['events'][0]:,.0f}"}
        | {
            row["kappa"]: " / ".join(f"{row[name]:.0%}" for name in _MEASURES)
            for row in part.to_dicts()
        }
        for (labels, length), part in shares.group_by("labels", "time units", maintain_order=True)
    )
    axis = alt.Axis(format="%", title="exact trees")
    panels = [
        alt.Chart(part, title=f"{labels} labels")
        .mark_line(point=True)
        .encode(
            alt.X("time units:Q", scale=alt.Scale(type="log")),
            alt.Y("exact:Q", scale=alt.Scale(domain=[0, 1]), axis=axis),
            plots.colour("kappa", tuple(_KAPPAS)),
        )
        for (labels,), part in shares.group_by("labels", maintain_order=True)
    ]
    plots.save(panels, "recovery")


def _trees(bench: Bench, copies: int, length: int) -> Iterator[dict[str, object]]:
    truth = abc_model.true_model(bench.folder, copies).model_
    for seed in range(_SEEDS):
        random = np.random.default_rng(seed)
        frame = abc_model.sample(random, length / abc_model.UNITS_A_SCALE, copies)
        events = es.read(frame, start=0, end=length, ties="count")
        for name, kappa in _KAPPAS.items():
            model = es.PCIM(**_SETTINGS, kappa=kappa).fit(events).model_
            for label, tree in truth.trees.items():
                causes = model.causes(label) if label in model.trees else set()
                yield {
                    "labels": len(truth.trees),
                    "time units": length,
                    "kappa": name,
                    "events": len(frame),
                    "exact": label in model.trees and _leaves(model.trees[label]) == _leaves(tree),
                    "missed": bool(truth.causes(label) - causes),
                    "false": bool(causes - truth.causes(label)),
                }


def _leaves(tree: Tree) -> set[frozenset[object]]:
    return {frozenset(path) for place, path in paths(tree) if isinstance(tree[place], Leaf)}
