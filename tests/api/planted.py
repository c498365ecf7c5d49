"""Streams whose components and regimes are known."""

import numpy as np
import polars as pl

# Each kind of event has its own few values of each attribute, and shares `level` with the others.
KINDS = ("probe", "login", "backup")


def kinds_of_event(seed, span=2_000, hosts=12):
    """A `probe` is followed by a `login` within 2, four times in five. `kind` is the truth."""
    rng, rows = np.random.default_rng(seed), []
    for host in range(hosts):
        probes, logins, backups = (rng.uniform(0, span, n) for n in (60, 15, 90))
        caused = probes[rng.random(len(probes)) < 0.8]
        logins = np.append(logins, caused + rng.uniform(0, 2, len(caused)))
        for kind, times in zip(KINDS, (probes, logins[logins < span], backups), strict=True):
            rows += [(time, f"h{host}", f"site{host % 2}", kind) for time in times]
    frame = pl.DataFrame(rows, ["time", "sequence", "site", "kind"], orient="row").sort("time")

    def own(values):
        return pl.col("kind") + pl.Series(rng.integers(values, size=len(frame))).cast(pl.String)

    levels = pl.Series(rng.choice(["low", "high"], len(frame)))
    return frame.with_columns(tool=own(4), path=own(6), user=own(3), level=levels)


def weather(seed, storms, windows=60, width=10, hosts=10):
    """In the windows `storms`, `weather` is mostly `storm`, and `B` is eight times as frequent."""
    rng, parts = np.random.default_rng(seed), []
    for window in range(windows):
        stormy = window in storms
        for label, rate in (("A", 1.0), ("B", 0.4 if stormy else 0.05)):
            count = rng.poisson(rate * width * hosts)
            shares = [0.1, 0.9] if stormy else [0.9, 0.1]
            columns = {
                "time": (window + rng.random(count)) * width,
                "sequence": rng.integers(hosts, size=count).astype(str),
                "label": [label] * count,
                "weather": rng.choice(["calm", "storm"], count, p=shares),
            }
            parts.append(pl.DataFrame(columns, schema_overrides={"label": pl.String}))
    return pl.concat(part for part in parts if len(part)).sort("time")
