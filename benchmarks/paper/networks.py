"""Trees against the Poisson network"""

import time
from collections.abc import Iterator
from typing import Any

import altair as alt
import numpy as np
import polars as pl

import eventscope as es
from benchmarks.bench import SHARED, Bench, print_table
from benchmarks.paper import plots
from benchmarks.speed import NODES

_MODELS = {
    "trees": {},
    "net": {"kind": "poisson-net", "thresholds": None},
    "net on counts": {"kind": "poisson-net", "thresholds": None, "feature": "count"},
}
_TEST_SHARE = 0.3


def run(bench: Bench) -> None:
    mira = pl.read_csv(SHARED / "data/sequences/mira_fatal.csv.gz", infer_schema=False)
    mira = mira.select("time", label="message_id", sequence="rack")
    nodes = pl.read_parquet(bench.workload("nodes", "parquet"))
    rows = [
        *_compare("Mira", mira, {"start": mira["time"].min(), "end": mira["time"].max()}),
        *_compare("nodes", nodes, NODES.reading),
    ]
    print_table(
        {
            "Data": row["data"],
            "Model": row["kind"],
            "Held-out nats a sequence": f"{row['per_sequence']:,.1f}",
            "Nats an event": f"{row['per_event']:,.3f}",
            "CPU seconds to learn": f"{row['seconds']:.2g}",
        }
        for row in rows
    )
    panels = [
        alt.Chart(pl.DataFrame(rows).with_columns(loss=-pl.col("per_event")))
        .mark_circle(size=90, opacity=1)
        .encode(
            alt.X("data:N", title=None, axis=alt.Axis(labelAngle=0)),
            alt.XOffset("kind:N", sort=list(_MODELS)),
            alt.Y(f"{field}:Q", title=title, scale=alt.Scale(type="log")),
            plots.colour("kind", tuple(_MODELS)),
        )
        for field, title in (("loss", "held-out loss, nats an event"), ("seconds", "CPU seconds"))
    ]
    plots.save(panels, "networks")


def _compare(name: str, frame: pl.DataFrame, period: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Sequences are split at random, as the paper's nodes are."""
    names = frame["sequence"].drop_nulls().unique().sort()
    held_out = names.filter(np.random.default_rng(0).random(len(names)) < _TEST_SHARE)
    is_test = pl.col("sequence").is_in(held_out.implode())
    train, test = (es.read(frame.filter(part), **period) for part in (~is_test, is_test))
    for kind, own in _MODELS.items():
        settings = NODES.settings | own | {"threads": 1}
        es.PCIM(**settings).fit(es.read(frame.head(500)))  # loads the kernels
        began = time.process_time()
        model = es.PCIM(**settings).fit(train)
        seconds, score = time.process_time() - began, model.score(test)
        yield {
            "data": name,
            "kind": kind,
            "seconds": seconds,
            "per_sequence": score.log_likelihood / score.sequences,
            "per_event": score.per_event,
        }
