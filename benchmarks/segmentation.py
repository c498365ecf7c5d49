"""Conditional entropy, in bits, between each window's true and found regime; the worse direction.

k-means is told the number of regimes, and sees the whole stream. DBSTREAM gets its best radius.
"""

import numpy as np
import polars as pl

from benchmarks.bench import Bench, print_table
from benchmarks.windows import Scanned

_PATTERNS = ("121", "12321", "12341234", "12213331")
_RADII = (0.03, 0.1, 0.3, 1.0)


def run(bench: Bench) -> None:
    print_table(_row(bench, pattern, scale) for scale in (1, 0.05) for pattern in _PATTERNS)


def _row(bench: Bench, pattern: str, scale: float) -> dict[str, str]:
    from sklearn.cluster import KMeans

    path = bench.workload(f"regimes --pattern {pattern} --scale {scale}", "parquet")
    scanned = Scanned.of(path, {"attrs": "a,b,c"}, tick="1h", window="10h")
    totals = [scanned.total(pl.col("regime").cast(pl.String) == digit) for digit in "1234"]
    truth, counts = np.argmax(totals, axis=0), scanned.counts()
    shares = counts / counts.sum(axis=1, keepdims=True)
    means = KMeans(len(set(pattern)), n_init=10, random_state=0).fit_predict(shares)
    streamed = min(_entropy(truth, _dbstream(shares, radius)) for radius in _RADII)
    return {
        "Pattern": pattern,
        "Scale": f"{scale:g}",
        "eventscope": f"{_entropy(truth, scanned.scan.windows['regime'].to_numpy()):.3f}",
        "k-means": f"{_entropy(truth, means):.3f}",
        "DBSTREAM": f"{streamed:.3f}",
    }


def _dbstream(table: np.ndarray, radius: float) -> np.ndarray:
    from river.cluster import DBSTREAM

    model = DBSTREAM(clustering_threshold=radius)
    points = [dict(enumerate(line)) for line in table.tolist()]
    for point in points:
        model.learn_one(point)
    return np.array([model.predict_one(point) for point in points])


def _entropy(truth: np.ndarray, found: np.ndarray) -> float:
    def bits(*columns: np.ndarray) -> float:
        shares = np.unique(np.column_stack(columns), axis=0, return_counts=True)[1] / len(truth)
        return float(-(shares * np.log2(shares)).sum())

    return max(bits(truth, found) - min(bits(truth), bits(found)), 0.0)
