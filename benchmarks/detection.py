"""AUC and average precision of window scores, beside peers that see the same windows' counts.

Isolation Forest and LOF are fitted on the whole stream at once, or on its normal start where one is
given. Half-Space Trees and CubeScope see each window once, in order.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks import streams
from benchmarks.bench import SHARED, Bench, print_table
from benchmarks.windows import Scanned

_FEEDS = ("fox", "russellmitchell", "santos", "shaw")
_MADE = {"shop": streams.shop, "flows": streams.flows}
_SEEDS = range(7, 8)  # The peers take too long for many.
_FLOOD = 10_000  # attack rows in an hour

Measured = tuple[dict[str, np.ndarray], np.ndarray]


class Case(NamedTuple):
    scanned: Scanned
    odd: np.ndarray
    judged: np.ndarray
    normal: int | None = None  # windows at the start that are known to be normal


def run(bench: Bench) -> None:
    print_table(rows(bench))


def rows(bench: Bench, peers: bool = True, **settings: Any) -> Iterator[dict[str, str]]:
    feeds = []
    for name in filter(bench.wants, _FEEDS):
        feeds.append(_measure(_feed(name, settings), peers))
        yield _row(name, feeds[-1:])
    if len(feeds) == len(_FEEDS):
        yield _row("The four feeds", feeds)
    for name, case in (("darpa_june", _darpa), ("KDD", _kdd)):
        if bench.wants(name):
            yield _row(name, [_measure(case(settings), peers)])
    for name in filter(bench.wants, _MADE):
        cases = (_planted(_MADE[name](seed), settings) for seed in bench.seeds or _SEEDS)
        yield _row(name, [_measure(case, peers) for case in cases])


def _feed(name: str, settings: dict[str, Any]) -> Case:
    path = SHARED / f"data/streams/alerts_{name}.parquet"
    scanned = Scanned.of(path, {"attrs": "short,host,ip"}, tick="1m", window="10m", **settings)
    odd = scanned.total(~pl.col("event_label").is_in(["-", "dnsteal"])) > 0
    events = scanned.scan.windows["events"].to_numpy()
    return Case(scanned, odd, (events > 0) & (np.arange(len(events)) >= 144))


def _darpa(settings: dict[str, Any]) -> Case:
    """Flood hours against clean ones. Hours with a lesser attack are neither."""
    path = SHARED / "data/streams/darpa_june.parquet"
    scanned = Scanned.of(path, {"attrs": "src,dst"}, tick="6m", window="1h", **settings)
    attacks = scanned.total(pl.col("attack"))
    return Case(scanned, attacks >= _FLOOD, (attacks >= _FLOOD) | (attacks == 0))


def _kdd(settings: dict[str, Any]) -> Case:
    path, reading = SHARED / "data/streams/kdd99.parquet", {"time": "row", "ignore": "attack"}
    scanned = Scanned.of(path, reading, tick=100, window=1000, normal_until=5000, **settings)
    odd = scanned.total(pl.col("attack") != "normal") >= 100
    return Case(scanned, odd, np.arange(len(odd)) >= 5, normal=5)


def _planted(planted: streams.Planted, settings: dict[str, Any]) -> Case:
    reading = {"attrs": planted.events.columns[1:]}
    scanned = Scanned.of(planted.events, reading, window=planted.window, **settings)
    return Case(scanned, planted.odd, np.arange(len(planted.odd)) >= 20)


def _measure(case: Case, peers: bool) -> Measured:
    """Each method's two figures; and our alerts in odd windows, those, and so for the others."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    windows, odd = case.scanned.scan.windows, case.odd[case.judged]
    scores = {
        "eventscope": windows["score"].fill_null(0).to_numpy(),
        "Count": windows["events"].to_numpy(),
        **(_peers(np.log1p(case.scanned.counts()), case.normal) if peers else {}),
    }
    figures = {
        name: np.array(
            [f(odd, score[case.judged]) for f in (roc_auc_score, average_precision_score)]
        )
        for name, score in scores.items()
    }
    alert = windows["alert"].to_numpy()[case.judged]
    return figures, np.array([alert[odd].sum(), odd.sum(), alert[~odd].sum(), (~odd).sum()])


def _peers(table: np.ndarray, normal: int | None) -> dict[str, np.ndarray]:
    from river.anomaly import HalfSpaceTrees
    from sklearn.ensemble import IsolationForest
    from sklearn.neighbors import LocalOutlierFactor

    if normal is None:
        # Equal lines, as of empty windows, would have an infinite density.
        distinct, lines = np.unique(table, axis=0, return_inverse=True)
        local = -LocalOutlierFactor().fit(distinct).negative_outlier_factor_[lines]
    else:
        local = (
            -LocalOutlierFactor(normal - 1, novelty=True).fit(table[:normal]).score_samples(table)
        )
    trees, streamed = HalfSpaceTrees(window_size=normal or 100, seed=0), []
    for at, line in enumerate((table / np.maximum(table.max(axis=0), 1)).tolist()):
        streamed.append(trees.score_one(point := dict(enumerate(line))))
        if normal is None or at < normal:
            trees.learn_one(point)
    forest = IsolationForest(random_state=0).fit(table[:normal])
    return {
        "Isolation Forest": -forest.score_samples(table),
        "LOF": local,
        "Half-Space Trees": np.array(streamed),
    }


def _row(name: str, measured: list[Measured]) -> dict[str, str]:
    figures = {key: np.mean([each[key] for each, _ in measured], 0) for key in measured[0][0]}
    alerts = sum(each for _, each in measured)
    return {
        "Stream": name,
        **{method: f"{auc:.3f} / {precision:.2f}" for method, (auc, precision) in figures.items()},
        "Odd windows that alert": "{} of {}".format(*alerts[:2]),
        "Others that alert": f"{alerts[2]} of {alerts[3]:,} ({alerts[2] / alerts[3]:.1%})",
    }
