"""Seeded streams with nothing in them, each with a trait that tempts a detector."""

from collections.abc import Callable

import numpy as np
import polars as pl

from benchmarks.streams import DAY, HOUR, MONDAY

Random = np.random.Generator
Columns = dict[str, np.ndarray]


def quiet(kind: str, seed: int, days: float | None = None) -> pl.DataFrame:
    """Its length, size and clock are drawn too, unless `days` is given."""
    random = np.random.default_rng([seed, list(KINDS).index(kind)])
    span = DAY * (days or np.exp(random.uniform(np.log(5), np.log(120))))
    size = int(np.exp(random.uniform(np.log(5_000), np.log(200_000))))
    columns = KINDS[kind](random, span, size)
    seconds = columns.pop("time")
    columns.setdefault("host", _zipf(random, random.integers(3, 60), 0.8, len(seconds)))
    columns.setdefault("event", _zipf(random, random.integers(3, 20), 1.2, len(seconds)))
    step = random.choice([1, 1000])
    ticks = ((MONDAY + random.uniform(0, 7 * DAY) * (kind != "cyclic") + seconds) * 1000).astype(
        int
    )
    frame = pl.DataFrame(
        {"time": pl.Series(ticks // step * step).cast(pl.Datetime("ms")), **columns}
    )
    named = [pl.format(name[0] + "{}", name).alias(name) for name in columns]
    return frame.filter((seconds >= 0) & (seconds < span)).with_columns(named).sort("time")


def _zipf(random: Random, values: int, power: float, size: int) -> np.ndarray:
    weights = np.arange(1.0, values + 1) ** -power
    return random.choice(values, size, p=weights / weights.sum())


def _drawn(random: Random, rates: np.ndarray, step: float, size: int) -> tuple[np.ndarray, ...]:
    """Times and columns of about `size` events, from rates with a line for each `step`."""
    cells = np.repeat(np.arange(rates.size), random.poisson(rates * size / rates.sum()).ravel())
    line, column = np.divmod(cells, rates.shape[1])
    return (line + random.random(len(line))) * step, column


def _poisson(random: Random, span: float, size: int) -> Columns:
    return {"time": random.uniform(0, span, size)}


def _overdispersed(random: Random, span: float, size: int) -> Columns:
    step = random.choice([600, HOUR, 6 * HOUR])
    rates = np.outer(np.ones(int(span / step) + 1), 1 / np.arange(1, 13))
    shapes = random.uniform(2, 20, 2)
    rates *= random.gamma(shapes[0], size=(len(rates), 1)) * random.gamma(
        shapes[1], size=rates.shape
    )
    return dict(zip(("time", "host"), _drawn(random, rates, step, size), strict=True))


def _cyclic(random: Random, span: float, size: int) -> Columns:
    hours = np.arange(0, span / HOUR, 0.1)[:, None]
    peaks, depth = random.normal(14, 2, 10), random.uniform(0.5, 2)
    rates = np.exp(depth * np.cos(2 * np.pi * (hours - peaks) / 24)) / np.arange(1, 11)
    if span > 14 * DAY:
        rates *= np.where(hours // 24 % 7 >= 5, random.uniform(0.2, 1, 10), 1)
    return dict(zip(("time", "host"), _drawn(random, rates, 360, size), strict=True))


def _growing(random: Random, span: float, size: int) -> Columns:
    done, growth = np.linspace(0, 1, 1000)[:, None], np.exp(random.uniform(0.4, 2.5))
    rates = growth**done if random.random() < 0.5 else 1 + (growth - 1) * done
    return {"time": _drawn(random, rates, span / 1000, size)[0]}


def _users(random: Random, span: float, size: int) -> Columns:
    users = _zipf(random, random.choice([500, 5_000, 50_000]), random.uniform(0.8, 1.4), size)
    return {"time": random.uniform(0, span, size), "user": users}


def _sessions(random: Random, span: float, size: int) -> Columns:
    mean = random.uniform(3, 30)
    count = int(size / mean)
    sizes = random.geometric(1 / mean, count)
    if random.random() < 0.5:
        sizes = np.ceil(random.lognormal(np.log(mean) - 0.5, 1, count)).astype(int)
    waits = random.exponential(random.choice([2, 30, 120]), sizes.sum()).cumsum()
    times = (
        np.repeat(random.uniform(-HOUR, span, count) - waits[sizes.cumsum() - sizes], sizes) + waits
    )
    return {
        "time": times,
        "user": np.repeat(_zipf(random, 500, random.uniform(0, 1), count), sizes),
    }


def _turnover(random: Random, span: float, size: int) -> Columns:
    life = span * np.exp(random.uniform(np.log(0.003), np.log(0.3)))
    count = int(np.exp(random.uniform(np.log(10), np.log(200))) * (span / life + 5))
    lives = random.exponential(life, count) if random.random() < 0.5 else np.full(count, life)
    births, pods = (
        random.uniform(-5 * life, span, count),
        random.choice(count, size, p=lives / lives.sum()),
    )
    return {"time": births[pods] + lives[pods] * random.random(size), "pod": pods}


KINDS: dict[str, Callable[[Random, float, int], Columns]] = {
    "Poisson": _poisson,
    "overdispersed": _overdispersed,
    "cyclic": _cyclic,
    "growing": _growing,
    "heavy-tailed users": _users,
    "bursts of activity": _sessions,
    "ids that turn over": _turnover,
}
