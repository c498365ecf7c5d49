"""The stream behind `state-format-1-weeks`, which holds its first `STORED` hours."""

import numpy as np
import polars as pl

MONDAY, HOUR = 1_704_067_200, 3600
STORED = 16 * 24 + 10
OPTIONS = {"attrs": "host,kind,session", "window": "1h", "tick": "10m", "components": 2}
OPTIONS |= {"per": "site", "max_values": 24}


def rates(hours):
    """Of each site: busy afternoons, and quiet weekends."""
    return 150 * np.exp(np.cos(2 * np.pi * (hours - 14) / 24)) * np.where(hours % 168 < 120, 1, 0.3)


def share_of_batches(hours):
    return np.where(hours % 168 < 120, 0.3 + 0.25 * np.cos(2 * np.pi * (hours - 2) / 24), 0.7)


def weeks():
    """Sessions turn over. Only the site `south` has a nightly job."""
    random, hours = np.random.default_rng(100), np.arange(24 * 24)
    hour = np.repeat(hours, random.poisson(2 * rates(hours)))
    size, nights = len(hour), np.repeat(hours[2::24], 150)
    columns = {
        "time": MONDAY + HOUR * hour + random.integers(0, HOUR, size),
        "host": random.choice(["ash", "elm", "fir"], size, p=[0.5, 0.3, 0.2]),
        "kind": np.where(random.random(size) < share_of_batches(hour), "batch", "query"),
        "session": np.char.add("s", (hour + random.integers(0, 4, size)).astype(str)),
        "site": random.choice(["north", "south"], size),
    }
    job = {"time": MONDAY + HOUR * nights + random.integers(0, HOUR // 3, len(nights))}
    job |= {"host": "ash", "kind": "backup", "session": "cron", "site": "south"}
    return pl.concat([pl.DataFrame(columns), pl.DataFrame(job)]).sort("time", maintain_order=True)
