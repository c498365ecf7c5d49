"""`auto` beside long forward runs, on random models whose rates turn on several events at once."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.bench import Bench, print_table
from tests.forecast.models import pcim, random_query
from tests.pcim.worlds import LABELS, random_tree

_SEEDS, _TRUTH_SAMPLES = range(200), 100_000
_RATES = ([0, 0.05, 0.4, 0.9, 2], [0, 0.005, 0.03, 0.2, 1.5])
_IN_DOUBT = 1e-3  # Nearer to 0 or 1, the forward run says too little.


def run(_: Bench) -> None:
    trials = pl.DataFrame(trial for seed in _SEEDS for trial in _trials(seed))
    print_table(
        {
            "Queries": f"{len(own)} {kind}",
            "Samples": f"{samples:,}",
            "Within 1.96 errors": f"{(own['errors'] < 1.96).mean():.0%}",
            "Over 4 errors off": f"{(own['errors'] > 4).mean():.1%}",
            "Median gain over `forward`": f"{1 / own['loss'].median():.0f}",
        }
        for (kind, samples), own in trials.group_by("kind", "samples", maintain_order=True)
    )


def _trials(seed: int) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(seed)
    rates = _RATES[seed // 2 % 2]
    trees = {label: random_tree(rng, 4, lambda rng: rng.choice(rates)) for label in LABELS}
    model = pcim(trees, {LABELS[0]: {1: 5, 3: 2}} if seed % 2 else None, seed=seed)
    queries = [
        ("with `or`", f"{random_query(rng)} or {random_query(rng)}"),
        ("without", " and ".join(random_query(rng, depth=2) for _ in range(rng.integers(1, 3)))),
        ("without", f"at least 3 {rng.choice(LABELS)} in 0..4"),
    ]
    for kind, query in queries:
        truth, doubt = model.forecast(None, query, method="forward", samples=_TRUTH_SAMPLES)[
            "probability", "std_error"
        ].row(0)
        for samples in (100, 2000) if _IN_DOUBT < truth < 1 - _IN_DOUBT else ():
            found = model.forecast(None, query, samples=samples).row(0, named=True)
            miss = abs(found["probability"] - truth)
            yield {
                "kind": kind,
                "samples": samples,
                "errors": miss / math.hypot(found["std_error"], doubt),
                "loss": miss**2 * samples / (truth * (1 - truth)),
            }
