"""Forecasts: the error on rare queries, the speed on a whole fleet, and simulation beside tick."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import eventscope as es
from benchmarks.bench import EVENTSCOPE, Bench, print_table
from benchmarks.speed import WEB
from benchmarks.timing import call_warm, run_once, run_warm
from tests.forecast.models import ABC, pcim

RARE = (1e-6, 1e-4)
SAMPLES, REPEATS, QUERIES = 10_000, 10, 12
RARE_CAUSES = {
    "one cause": {"A": 1e-5, "B": (("A", 0, 2), 0.5, 0)},
    "a lagged cause": {"A": 3e-5, "B": (("A", 5, 6), 0.5, 0)},
    "a chain": {"D": 1e-3, "A": (("D", 0, 1), 0.01, 0), "B": (("A", 0, 1), 0.5, 0)},
    "two causes": {"A": 1e-3, "D": 1e-3, "B": (("A", 0, 2), (("D", 0, 2), 0.5, 0), 0)},
    "a burst": {"A": 0.02, "B": (("A", 0, 1, 3), 0.5, 0)},
}


def run_rare(bench: Bench) -> None:
    web = es.load(_web_model(bench, WEB.options), threads=1)
    abc = pcim(ABC, threads=1)
    families = {
        "`abc`": [(abc, query) for query in _rare_queries(abc, [0.02, 0.05, 0.1, 0.2, 0.5, 1])],
        "`web`": [(web, query) for query in _rare_queries(web, [3600, 86400, 604800])],
        "A rare cause first": [(pcim(t, threads=1), "B in 0..10") for t in RARE_CAUSES.values()],
    }
    print_table(_rare_row(name, cases) for name, cases in families.items())


def _rare_queries(model: es.PCIM, horizons: list[float]) -> list[str]:
    """The first random chains of two or three labels whose probability is in range."""
    rng, found = np.random.default_rng(0), []
    while len(found) < QUERIES:
        labels, horizon = (
            rng.choice(list(model.model_.trees), rng.integers(2, 4)),
            rng.choice(horizons),
        )
        query = " then ".join(f"{label} in 0..{horizon}" for label in labels)
        if query not in found and RARE[0] < model.forecast(None, query)["probability"][0] < RARE[1]:
            found.append(query)
    return found


def _rare_row(name: str, cases: list[tuple[es.PCIM, str]]) -> dict[str, str]:
    errors, covered, against_forward, against_importance = [], [], [], []
    for model, query in cases:
        truth = model.forecast(None, query, samples=50 * SAMPLES)["probability"][0]
        auto, seconds = _repeated(model, query, "auto")
        errors += (auto["probability"] / truth - 1).abs().to_list()
        covered += ((auto["low"] <= truth) & (truth <= auto["high"])).to_list()
        cost = seconds * ((auto["probability"] - truth) ** 2).mean()
        # Forward sampling's variance is known, and seldom has a hit to measure it by.
        against_forward.append(_repeated(model, query, "forward")[1] * truth / SAMPLES / cost)
        rows, seconds = _repeated(model, query, "importance")
        against_importance.append(seconds * ((rows["probability"] - truth) ** 2).mean() / cost)

    def spread(ratios: list[float]) -> str:
        return f"{np.median(ratios):,.0f} (least {min(ratios):,.1f})"

    return {
        "Model": name,
        "Queries": str(len(cases)),
        "Within 10%": f"{np.mean(np.array(errors) < 0.1):.0%}",
        "Median error": f"{np.median(errors):.1%}",
        "Worst error": f"{max(errors):.1%}",
        "Intervals cover": f"{np.mean(covered):.0%}",
        "Times less variance than `forward`": spread(against_forward),
        "Than `importance`": spread(against_importance),
    }


def _repeated(model: es.PCIM, query: str, method: str) -> tuple[pl.DataFrame, float]:
    """A forecast for each of several seeds, and the CPU time of them all."""
    began = time.process_time()
    seeded = (es.PCIM.of(model.model_, seed=seed + 1, threads=1) for seed in range(REPEATS))
    rows = pl.concat(each.forecast(None, query, method=method, samples=SAMPLES) for each in seeded)
    return rows, time.process_time() - began


def run_speed(bench: Bench) -> None:
    models = {"paper's settings": WEB.options, "default settings": []}
    print_table(
        row for name, options in models.items() for row in _fleet_rows(bench, name, options)
    )
    print_table(_simulation_rows(bench))
    model = _web_model(bench, WEB.options)
    command = [
        EVENTSCOPE,
        "forecast",
        model,
        "--query",
        "L3 in 0..3600",
        "--threads",
        1,
        "--samples",
    ]
    print_table(
        {"Samples": f"{count:,}", "Peak memory": f"{run_once([*command, count]).megabytes:.0f} MB"}
        for count in (1_000, 10_000_000)
    )


def _fleet_rows(bench: Bench, name: str, options: list[str]) -> Iterator[dict[str, str]]:
    model = _web_model(bench, options)
    for label in ("L0", "L35"):
        query = ["--query", f"{label} in 0..604800", "--samples", 100, "--threads", 1, "--json"]
        timed = run_warm([EVENTSCOPE, "forecast", model, bench.workload("web"), *query], 1)
        yield {
            "`web` model": name,
            "Target": label,
            "Whole command": f"{timed.seconds:.1f} s",
            "Yardsticks": f"{timed.seconds / bench.yardstick:.0f}",
        }


def _simulation_rows(bench: Bench) -> Iterator[dict[str, str]]:
    from tick.hawkes import SimuHawkesExpKernels

    # The shape of `web`: each label excites itself and two others.
    rng, adjacency = np.random.default_rng(0), 0.45 * np.eye(36)
    for _ in range(2):
        adjacency[rng.integers(36, size=36), np.arange(36)] += 0.125
    baseline = 2.4e-7 / np.arange(1, 37)

    def hawkes() -> int:
        process = SimuHawkesExpKernels(
            adjacency, 1 / 28_800, baseline=baseline, end_time=5e10, seed=1, verbose=False
        )
        process.simulate()
        return process.n_total_jumps

    model = es.load(_web_model(bench, WEB.options), threads=1)
    simulators = {
        "tick, one long sequence": hawkes,
        "`simulate`, one long sequence": lambda: len(model.simulate(5e10)),
        "`simulate`, 20,000 sequences": lambda: len(model.simulate(5_184_000, sequences=20_000)),
    }
    rates = {name: call() / call_warm(call, bench.repeat) for name, call in simulators.items()}
    for name, rate in rates.items():
        ratio = rate / rates["tick, one long sequence"]
        yield {"36 labels": name, "Events a second": f"{rate:,.0f}", "Against tick": f"{ratio:.1f}"}


def _web_model(bench: Bench, options: list[str]) -> Path:
    model = bench.folder / f"web-{len(options)}.json"
    if not model.exists():
        run_once([EVENTSCOPE, "learn", bench.workload("web"), *options, "-o", model])
    return model
