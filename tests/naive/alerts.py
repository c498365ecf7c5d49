"""The sentinel's parts, in plain numpy: dense regressions, and a sort for each p-value."""

import math

import numpy as np

DAY = 86_400


def surprises(history, fade, churn, bars):
    """In the last of some (phase, events, counts), by family and regularity: the most nats, and
    the nats over the bar."""
    phases, events, (*tables, counts) = (np.array(column) for column in zip(*history, strict=True))
    angles, roots = 2 * np.pi * phases / DAY, np.sqrt(events)
    shapes = np.c_[np.ones(len(roots)), np.sin(angles), np.cos(angles), phases >= 5 * DAY]
    *past, drivers = np.c_[np.ones(len(roots)), roots[:, None] * shapes]
    fades = fade ** np.arange(len(tables))[::-1]
    means = [np.average(events[:n], weights=fades[-n:]) for n in range(1, len(events))]
    *noises, noise = (1 + (events + 1) / (np.append(means, means[-1]) + 1)) / 2
    past, weights, usual = np.array(past), fades / noises, means[-1] + 1
    plain = past.T @ (weights[:, None] * past)
    gram = plain + np.diag([1, 1e-6 * usual, 2 * usual, 2 * usual, usual])
    scale = noise / max(fades.sum() - np.linalg.solve(gram, plain).trace(), 0.5)
    leverage = 1 + min(drivers @ np.linalg.solve(gram, drivers) / noise, 1)
    peaks, totals = np.zeros((2, *bars.shape))
    for feature in set(counts).union(*tables):
        roots = np.sqrt([table.get(feature, 0) for table in tables])
        regular = int(np.average(roots, weights=weights) >= 1.5)
        if not regular and feature not in counts:
            continue
        slopes = np.linalg.solve(gram, past.T @ (weights * roots))
        root, family = max(drivers @ slopes, 0), feature[0]
        squares = weights @ (roots - past @ slopes) ** 2
        variance = (squares + 0.5) * scale + churn[family]
        variance = max(variance, min(root, 1) / 4) * leverage
        nats = 2.5 * np.log1p((counts.get(feature, 0) ** 0.5 - root) ** 2 / variance / 4)
        peaks[family, regular] = max(peaks[family, regular], nats)
        totals[family, regular] += max(nats - bars[family, regular], 0)
    return peaks, totals


def p_values(scores, false_alarms, kept):
    """Of each score among the last `kept` before it."""
    past, found = [], []
    for score in scores:
        ranked = sorted(past[-kept:])
        top = min(max(math.isqrt(len(ranked)), 8), len(ranked) // 2)
        start, share = max(ranked[-top - 1][0] if ranked else 0, 2), (top + 1) / (len(ranked) + 1)
        tail, imagined = ranked[len(ranked) - top :], max(10 - top, 1)
        exact = imagined + sum(not censored for _, censored in tail)
        total = max(2 * imagined + sum(max(one - start, 0) for one, _ in tail), 0.4 * exact)
        higher = sum(one >= score for one, _ in ranked)
        if score > start:
            found.append(share * (1 + (score - start) / total) ** -exact)
        else:
            found.append(max((higher + 1) / (len(ranked) + 1), share))
        limit = start + total * (max(share / min(false_alarms, 0.001), math.e) ** (1 / exact) - 1)
        past.append((min(score, limit), score > limit))
    return found


def volumes(events, phases):
    """The expected events of each hour from the second on, by the five forecasters."""
    logs, gains = np.log1p(events), [1 / 32, 1 / 2, 1 / 24, 1 / 24, 1 / 24]
    levels, errors, shapes, visits = np.full(5, logs[0]), np.zeros(5), {}, {}
    found, spread, variance = [], 0.0, 1.0
    for past, (observed, phase) in enumerate(zip(logs, phases, strict=True)):
        hour, day = phase % DAY // 3600, phase // DAY
        keys = [(2, hour), (3, hour, day >= 5), (4, hour, day)]
        guesses = list(levels[:2])
        for key in keys:
            guesses.append(levels[key[0]] + shapes[key] if key in shapes else guesses[-1])
        if past:
            guess = max(np.average(guesses, weights=(errors + 1e-6) ** -4 * [1, 0, 1, 1, 1]), 0)
            found.append(mean := np.expm1(guess))
            is_unseen = keys[2] not in shapes and (day >= 5 or keys[1] not in shapes)
            doubt = max(errors[0] - errors[2:].min(), 0) * is_unseen
            noise, gain = (mean + 0.05) / (mean + 1) ** 2, max(2 / (past + 1), 1 / 168)
            variance = spread * (1 + 4 / past) + doubt + noise
            errors += gain * ((observed - np.maximum(guesses, 0)) ** 2 - errors)
            beyond = min((observed - guess) ** 2, 16 * variance) - noise
            spread = max(spread + gain * (mean + 1) / (mean + 4) * (beyond - spread), 0)
        levels[:2] += np.maximum(gains[:2], 1 / (past + 1)) * (observed - levels[:2])
        for key in keys:
            model, shape, reach = key[0], shapes.get(key, 0), 3 * variance**0.5
            if key in shapes:
                levels[model] += gains[model] * np.clip(
                    observed - levels[model] - shape, -reach, reach
                )
            visits[key] = visits.get(key, 0) + 1
            shapes[key] = shape + max(0.15, 1 / visits[key]) * (observed - levels[model] - shape)
    return found
