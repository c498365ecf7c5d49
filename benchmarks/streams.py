"""Seeded streams with known disruptions, for judging alerts."""

from typing import NamedTuple

import numpy as np
import polars as pl

HOUR, DAY = 3600, 86_400
MONTH = 30 * DAY
MONDAY = 1_704_067_200  # 1 January 2024


class Planted(NamedTuple):
    events: pl.DataFrame
    window: int  # seconds
    odd: np.ndarray  # for each window from `MONDAY`, whether it was disrupted


def stationary(kind: str, windows: int, seed: int = 0) -> pl.DataFrame:
    """Hourly windows of about 40 events. `kind` is plain, overdispersed or daily."""
    random = np.random.default_rng(seed)
    rates = np.outer(np.full(windows, 40.0), _zipf(12))
    if kind == "overdispersed":
        rates *= random.gamma(3, 1 / 3, (windows, 1)) * random.gamma(4, 1 / 4, rates.shape)
    if kind == "daily":
        rates *= 1 + 0.8 * np.sin(2 * np.pi * np.arange(windows)[:, None] / 24)
    window, host = _draw(random, rates)
    alarm = (host + random.geometric(0.5, len(host))) % 6
    return _frame(random, window, HOUR, host=host, alarm=alarm)


def shop(seed: int = 0) -> Planted:
    """Ten weeks of orders by the hour, with slow growth, quiet nights and quieter weekends."""
    random = np.random.default_rng(seed)
    hours = np.arange(70 * 24)
    peaks = random.normal(14, 2, 15)  # Each store has its own busiest hour.
    daily = np.exp(1.5 * np.cos(2 * np.pi * (hours[:, None] - peaks) / 24))
    weekly = np.where(hours[:, None] // 24 % 7 >= 5, random.uniform(0.2, 0.7, 15), 1)
    weather = np.repeat(random.lognormal(0, 0.08, 70), 24) * random.lognormal(0, 0.08, len(hours))
    by_store = 300 * _zipf(15) * daily * weekly * (weather * np.exp(hours / 5000))[:, None]
    rates = by_store[:, :, None] * np.array([0.6, 0.25, 0.1, 0.05])
    odd = np.zeros(len(hours), bool)
    for at, day in enumerate(random.choice(np.arange(14, 70), 10, replace=False)):
        start = 24 * day + random.integers(9, 15)
        span = slice(start, start + random.integers(2, 7))
        odd[span] = True
        match at % 5:
            case 0:  # the site is all but down
                rates[span] *= 0.1
            case 1:  # a store drops out
                rates[span, random.integers(5)] = 0
            case 2:  # a way of paying fails, and people use another
                rates[span, :, 0] += rates[span, :, 1]
                rates[span, :, 1] = 0
            case 3:  # a rush at a small store
                rates[span, random.integers(8, 15)] *= 5
            case 4:  # a storm
                rates[span] *= 0.5
    window, cell = _draw(random, rates.reshape(len(hours), -1))
    item = random.choice(500, len(cell), p=_zipf(500))
    events = _frame(random, window, HOUR, store=cell // 4, payment=cell % 4, item=item)
    return Planted(events, HOUR, odd)


def flows(seed: int = 0) -> Planted:
    """Five days of flows among 30,000 addresses, in bursty sessions, with a nightly backup."""
    random = np.random.default_rng(seed)
    windows, addresses = 5 * 144, 30_000
    busy = np.exp(0.8 * np.cos(2 * np.pi * (np.arange(windows) / 144 - 0.6)))
    window = np.repeat(
        np.arange(windows), random.poisson(300 * busy * random.lognormal(0, 0.15, windows))
    )
    source = random.choice(addresses, len(window), p=_zipf(addresses, 0.9))
    target = random.choice(2000, len(window), p=_zipf(2000, 1.2))
    port = (target + random.geometric(0.8, len(window))) % 20
    sessions = np.column_stack([window, source, target, port])
    parts = [np.repeat(sessions, np.minimum(random.zipf(2.4, len(window)), 150), axis=0)]
    parts += [np.tile([at, 77, 1500, 19], (600, 1)) for at in range(12, windows, 144)]
    odd = np.zeros(windows, bool)
    for at, start in enumerate(random.choice(np.arange(150, windows - 4, 5), 12, replace=False)):
        stranger, victim = addresses + at, random.integers(50)
        for now in range(start, start + random.integers(1, 4)):
            odd[now], spread = True, np.arange(300)
            columns = [
                (stranger, victim, 100 + spread),  # a port scan
                (stranger, 2000 + spread, 3),  # a sweep of addresses
                (random.integers(10**6, 10**7, 500), victim, 1),  # a spoofed flood
                (np.full(200, stranger), victim, 22),  # guessing passwords
            ][at % 4]
            parts.append(np.column_stack(np.broadcast_arrays(now, *columns)))
    window, source, target, port = np.concatenate(parts).T
    return Planted(_frame(random, window, 600, source=source, target=target, port=port), 600, odd)


def _zipf(size: int, power: float = 1.0) -> np.ndarray:
    weights = np.arange(1.0, size + 1) ** -power
    return weights / weights.sum()


def _draw(random: np.random.Generator, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The line and the column of each event, from a table of Poisson rates."""
    cells = np.repeat(np.arange(rates.size), random.poisson(rates).ravel())
    return np.divmod(cells, rates.shape[1])


def _frame(
    random: np.random.Generator, window: np.ndarray, seconds: int, **columns: np.ndarray
) -> pl.DataFrame:
    times = MONDAY + window * seconds + random.integers(0, seconds, len(window))
    named = [pl.format(name[0] + "{}", name).alias(name) for name in columns]
    frame = pl.DataFrame({"time": times, **columns})
    return frame.with_columns(pl.from_epoch("time"), *named).sort("time")
