"""The baseline's regressions, with a dense line of counts for every feature."""

import numpy as np


def surprises(history, fade, ridge, drivers, counts, predictor):
    """By family and regularity: the most nats, and the nats over the bar."""
    past, weights, tables = zip(*history, strict=True)
    past, weights = np.array(past), np.array(weights) * fade ** np.arange(len(history))[::-1]
    gram = past.T @ (weights[:, None] * past) + np.diag(ridge)
    peaks, totals = np.zeros((2, *predictor.bars.shape))
    for feature in set(counts).union(*tables):
        roots = np.sqrt([table.get(feature, 0) for table in tables])
        regular = int(np.average(roots, weights=weights) >= 1.5)
        if not regular and feature not in counts:
            continue
        slopes = np.linalg.solve(gram, past.T @ (weights * roots))
        root, family = max(drivers @ slopes, 0), feature[0]
        squares = weights @ (roots - past @ slopes) ** 2
        variance = (squares + 0.5) * predictor.scale + predictor.churn[family]
        variance = max(variance, min(root, 1) / 4) * predictor.leverage
        nats = 2.5 * np.log1p((counts.get(feature, 0) ** 0.5 - root) ** 2 / variance / 4)
        peaks[family, regular] = max(peaks[family, regular], nats)
        totals[family, regular] += max(nats - predictor.bars[family, regular], 0)
    return peaks, totals
