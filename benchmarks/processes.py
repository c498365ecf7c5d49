"""Made-up sequences, none of them drawn from a model of ours."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

Maker = Callable[[np.random.Generator], pl.DataFrame]


def renewal(
    random: np.random.Generator, sequences: int, length: int, labels: int, spread: float
) -> pl.DataFrame:
    """Markov renewal: each label decides the odds of the next, and a log-normal wait for it."""
    odds = random.dirichlet(np.full(labels, 0.4), labels).cumsum(axis=1)
    medians = spread * (random.normal(size=(labels, 1)) + 0.5 * random.normal(size=odds.shape))
    widths = spread * random.uniform(0.3, 1, odds.shape)
    label, time, steps = random.integers(labels, size=sequences), np.zeros(sequences), []
    for _ in range(length):
        steps.append((np.arange(sequences), time, label))
        last, label = label, (odds[label] < random.random((sequences, 1))).sum(axis=1)
        time = time + random.lognormal(medians[last, label], widths[last, label])
    return _frame(steps)


def cascades(
    random: np.random.Generator,
    sequences: int,
    roots: int,
    labels: int,
    delays: Callable[[np.random.Generator, int], np.ndarray],
    offspring: float = 0.7,
) -> pl.DataFrame:
    """A Hawkes process over a million units of time, in which each label sets off a few others."""
    odds = random.dirichlet(np.full(labels, 2 / labels), labels).cumsum(axis=1)
    popularity = 1 / np.arange(1, labels + 1)
    sequence, time = random.integers(sequences, size=roots), random.uniform(0, 1e6, roots)
    label, generations = random.choice(labels, roots, p=popularity / popularity.sum()), []
    steps = (odds + np.arange(labels)[:, None]).ravel()
    while len(time):
        generations.append((sequence, time, label))
        parents = np.repeat(np.arange(len(time)), random.poisson(offspring, len(time)))
        sequence, time = sequence[parents], time[parents] + delays(random, len(parents))
        label = steps.searchsorted(label[parents] + random.random(len(parents))) % labels
    return _frame(generations).filter(pl.col("time") < 1e6)


def storms(random: np.random.Generator, sequences: int, count: int, labels: int) -> pl.DataFrame:
    """Rare storms on a clock of whole seconds, each with its own size, pace and mix of labels."""
    parts = []
    for size in (3 * random.pareto(1.1, count)).clip(1, 1500).astype(int):
        times = random.uniform(0, 1e7) + random.exponential(random.lognormal(2, 1.5), size).cumsum()
        mix = random.choice(labels, size, p=random.dirichlet(1 / np.arange(1, labels + 1)))
        parts.append((np.full(size, random.integers(sequences)), times.round(), mix))
    return _frame(parts)


def exponential(random: np.random.Generator, count: int) -> np.ndarray:
    return random.exponential(100, count)


def heavy_tailed(random: np.random.Generator, count: int) -> np.ndarray:
    return random.pareto(0.4, count)


def _frame(parts: list[tuple[np.ndarray, ...]]) -> pl.DataFrame:
    columns = map(np.concatenate, zip(*parts, strict=True))
    return pl.DataFrame(dict(zip(("sequence", "time", "label"), columns, strict=True)))


# What makes the events, and how they were observed.
PROCESSES: dict[str, tuple[Maker, str]] = {
    "Renewal, many short": (partial(renewal, sequences=3000, length=6, labels=6, spread=1), "own"),
    "Renewal, few long": (partial(renewal, sequences=4, length=5000, labels=12, spread=0.5), "own"),
    "Renewal, small": (partial(renewal, sequences=80, length=30, labels=8, spread=2), "own"),
    "Hawkes": (partial(cascades, sequences=8, roots=6000, labels=6, delays=exponential), "shared"),
    "Hawkes, heavy tails": (
        partial(cascades, sequences=400, roots=6000, labels=20, delays=heavy_tailed),
        "shared",
    ),
    "Storms": (partial(storms, sequences=60, count=1500, labels=10), "shared"),
}
