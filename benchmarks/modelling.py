"""Bits for each held-out event: every tenth row of the last ten windows, which no model has seen.

All models learn from the other rows of those windows, and those with components have eight.
tomotopy's LDA takes a tick as a document and each attribute's value as a word.
"""

import numpy as np
import polars as pl

import eventscope as es
from benchmarks.bench import SHARED, Bench, print_table
from benchmarks.windows import Scanned

_COMPONENTS, _WINDOWS, _SMOOTHING = 8, 10, 0.1


def run(bench: Bench) -> None:
    streams = SHARED / "data/streams"
    cases = [
        ("regimes", bench.workload("regimes", "parquet"), "a,b,c", 3600, 36_000),
        ("Green taxis", streams / "green_taxi_2020.parquet", "pickup,dropoff", 3600, 86_400),
        ("Online retail", streams / "online_retail.parquet", "country,item,price", 86_400, 604_800),
    ]
    print_table({"Stream": name, **_row(*case)} for name, *case in cases)


def _row(path: object, attrs: str, tick: int, window: int) -> dict[str, str]:
    whole = Scanned.of(path, {"attrs": attrs}, tick=tick, window=window, components=_COMPONENTS)
    kept = whole.windows > whole.windows[-1] - _WINDOWS
    frame, stream = whole.events.frame.filter(kept), whole.events.stream()
    held = np.random.default_rng(0).random(len(frame)) < 0.1
    codes = [column[kept] for column in whole.codes()]
    ticks = np.unique(stream.ticks[kept] // stream.clock.ticks(tick), return_inverse=True)[1]

    roles = whole.events.options
    reading = {"time": roles.time, "quantities": roles.quantities, "categories": roles.categories}
    start = whole.scan.windows["start"][-_WINDOWS]
    monitor = es.CubeScope(attrs, tick, window, _COMPONENTS, start=start, **reading)
    monitor.update(frame.filter(~held))
    monitor.flush()
    ours = monitor.score(frame.filter(held)).select(pl.sum("bits") / pl.sum("events")).item()
    return {
        "eventscope": f"{ours:.2f}",
        "LDA": f"{_lda(codes, ticks, held):.2f}",
        "Independent attributes": f"{sum(_independent(column, held) for column in codes):.2f}",
    }


def _independent(codes: np.ndarray, held: np.ndarray) -> float:
    counts = np.bincount(codes[~held], minlength=codes.max() + 1) + _SMOOTHING
    return float(-np.log2(counts[codes[held]] / counts.sum()).mean())


def _lda(codes: list[np.ndarray], ticks: np.ndarray, held: np.ndarray) -> float:
    """LDA draws a topic for each word, so an event costs the sum of its words."""
    import tomotopy

    model = tomotopy.LDAModel(k=_COMPONENTS, eta=_SMOOTHING, seed=0)
    known = np.unique(ticks[~held])
    for tick in known:
        rows = ~held & (ticks == tick)
        model.add_doc([f"{at} {code}" for at, column in enumerate(codes) for code in column[rows]])
    model.train(200, workers=1)
    mixtures = np.full((ticks.max() + 1, _COMPONENTS), 1 / _COMPONENTS)
    mixtures[known] = [document.get_topic_dist() for document in model.docs]
    topics = np.array([model.get_topic_word_dist(k) for k in range(_COMPONENTS)])
    words = np.array([word.split() for word in model.used_vocabs], int)
    bits = 0.0
    for at, column in enumerate(codes):
        own = words[:, 0] == at
        table = np.tile(topics.min(axis=1, keepdims=True), column.max() + 1)  # for unseen words
        table[:, words[own, 1]] = topics[:, own]
        chances = mixtures @ table
        chances /= chances.sum(axis=1, keepdims=True)
        bits -= np.log2(chances[ticks[held], column[held]]).mean()
    return float(bits)
