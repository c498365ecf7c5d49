"""Made-up alarm networks whose graph is known."""

import numpy as np
import polars as pl

_SPAN = 60 * 86_400


def network(
    seed: int, labels: int = 20, devices: int = 100, roots: int = 12_000
) -> tuple[pl.DataFrame, pl.DataFrame, set[tuple[str, str]]]:
    """Events on a clock of whole seconds, the links, and the true edges.

    Devices differ in how busy they are and in their mix of alarms, and have bad hours. An alarm
    repeats itself and sets off others, on its own device or the next, and is logged a little late.
    """
    random = np.random.default_rng(seed)
    branching = np.triu(random.random((labels, labels)) < 0.25, 1) * random.uniform(
        0.03, 0.3, (labels, labels)
    )
    truth = {(str(cause), str(effect)) for cause, effect in np.argwhere(branching)}
    branching += np.diag(random.uniform(0, 0.5, labels))
    delays = random.choice([2.0, 10.0, 60.0, 600.0], (labels, labels))
    parents = np.array([0, *(random.integers(device) for device in range(1, devices))])

    shares = np.outer(random.gamma(0.7, size=devices), random.gamma(1, size=labels) + 0.05)
    shares *= random.gamma(1, size=shares.shape)
    drawn = random.choice(shares.size, roots, p=shares.ravel() / shares.sum())
    device, label = np.divmod(drawn, labels)
    bad_hours = random.uniform(0, _SPAN, (devices, 5))[device, random.integers(5, size=roots)]
    time = np.where(
        random.random(roots) < 0.3,
        bad_hours + random.uniform(0, 6 * 3600, roots),
        random.uniform(0, _SPAN, roots),
    )
    generations = []
    while len(time):
        logged = (time + random.uniform(0, 2, len(time))).astype(np.int64)
        generations.append(pl.DataFrame({"sequence": device, "time": logged, "label": label}))
        source, effect = np.nonzero(random.random((len(time), labels)) < branching[label])
        time = time[source] + random.exponential(delays[label[source], effect])
        spreads = random.random(len(source)) < 0.3
        device, label = np.where(spreads, parents[device[source]], device[source]), effect
    links = pl.DataFrame({"a": np.arange(1, devices), "b": parents[1:]})
    return pl.concat(generations).filter(pl.col("time") < _SPAN), links, truth
