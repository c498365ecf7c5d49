"""Streams in which who is active keeps changing, while the stream as a whole does not."""

import numpy as np
import polars as pl

MINUTE, HOUR, DAY = 60, 3600, 86_400
START = 1_704_067_200


def sessions(random, days, events, length, *, size=20, lognormal=False, zipf=False, users=500):
    """Sessions of about `size` events and `length` seconds."""
    span, count = days * DAY, int(events / size)
    scale = random.lognormal(-0.5, 1, count) if lognormal else random.exponential(1, count)
    sizes = np.ceil(scale * size).astype(int)
    weights = 1 / np.arange(1, users + 1) if zipf else np.ones(users)
    owners = random.choice(users, count, p=weights / weights.sum()).repeat(sizes)
    into = random.random(len(owners)) * (scale * length).repeat(sizes)
    return (random.uniform(0, span, count).repeat(sizes) + into) % span, owners


def ids(random, days, events, life, *, alive=30, lognormal=False):
    """So many are `alive` at once, and each is replaced after about `life` seconds."""
    span = days * DAY
    times, places = random.uniform(0, span, events), random.integers(0, alive, events)
    owners, shape = np.zeros(events, int), int(2 * span / life) + 60
    for place in range(alive):
        lives = random.lognormal(-0.125, 0.5, shape) if lognormal else random.exponential(1, shape)
        own = places == place
        owners[own] = place + alive * ((lives.cumsum() - 10) * life).searchsorted(times[own])
    return times, owners


def described(random, times, owners, *, others=2, change=None):
    """With steady attributes beside `who`. From the time `change` on, many more events fail."""
    failing = 0.03 if change is None else np.where(times < change, 0.03, 0.4)
    columns = {
        "time": (START + times).astype(np.int64),
        "who": owners,
        "status": np.where(random.random(len(times)) < failing, "failed", "ok"),
        "action": random.choice(list("abcdef"), len(times), p=[0.4, 0.2, 0.15, 0.1, 0.1, 0.05]),
    }
    frame = pl.DataFrame(dict(list(columns.items())[: 2 + others]))
    return frame.with_columns(who=pl.format("w{}", "who")).sort("time")
