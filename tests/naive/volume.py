"""The forecasters of a window's events, in plain numpy."""

import numpy as np

DAY = 86_400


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
