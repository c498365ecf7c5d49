"""The edges of default `learn` and `graph`, against known graphs."""

from collections.abc import Iterator

import polars as pl

import eventscope as es
from benchmarks.alarm_networks import network
from benchmarks.bench import SHARED, Bench, print_table

Pairs = set[tuple[str, str]]


def run(bench: Bench) -> None:
    print_table(_row(*case) for case in _cases(bench))


def found_pairs(events: es.Events) -> Pairs:
    edges = es.PCIM().fit(events).graph()["cause", "effect"].rows()
    return {(cause, effect) for cause, effect in edges if cause != effect}


def f1(found: Pairs, true: Pairs) -> float:
    return 2 * len(found & true) / (len(found) + len(true))


def alarms(name: str) -> tuple[es.Events, Pairs]:
    folder = SHARED / "data" / "sequences" / name
    roles = {"time": "start_timestamp", "label": "alarm_id", "by": "device_id"}
    links = folder / "links.csv"
    events = es.read(folder / "alarms.csv.gz", links=links if links.exists() else None, **roles)
    return events, set(pl.read_csv(folder / "true_edges.csv", infer_schema=False).rows())


def _cases(bench: Bench) -> Iterator[tuple[str, es.Events, Pairs]]:
    for name in ("alarms_18", "alarms_24"):
        yield name, *alarms(name)
    for seed in (10, 11, 12):
        frame, links, true = network(seed)
        yield f"made-up network, seed {seed}", es.read(frame, links=links), true
    pairs = ("AB", "BA", "AC", "BC")
    true = {(f"{cause}{copy}", f"{effect}{copy}") for cause, effect in pairs for copy in "12345"}
    yield "abc --copies 5", es.read(bench.workload("abc --copies 5")), true


def _row(name: str, events: es.Events, true: Pairs) -> dict[str, str]:
    found = found_pairs(events)
    backwards = {(effect, cause) for cause, effect in true} - true
    counts = {
        "True edges": true,
        "Found": found,
        "Right": found & true,
        "Backwards": found & backwards,
    }
    return {
        "Events": name,
        **{heading: str(len(pairs)) for heading, pairs in counts.items()},
        "F1": f"{f1(found, true):.3f}",
    }
