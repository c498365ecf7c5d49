"""Forecasts by brute force: thinning against a bound on the rate, and search for a match."""

from itertools import combinations

from eventscope.forecast.query import Chain
from eventscope.pcim.model import Leaf
from tests.naive.pcim import rate_at


def simulate(trees, history, horizon, rng):
    """The events (time, label) after 0, up to the horizon."""
    events = list(history)
    for label, bound, now in _proposals(trees, horizon, rng):
        if rng.random() * bound < rate_at(trees[label], events, now):
            events.append((now, label))
    return events[len(history) :]


def _proposals(trees, horizon, rng):
    proposals = []
    for label, tree in trees.items():
        bound = max(node.rate for node in tree if isinstance(node, Leaf))
        times = rng.uniform(0, horizon, rng.poisson(bound * horizon))
        proposals += [(label, bound, now) for now in times.tolist()]
    return sorted(proposals, key=lambda proposal: proposal[2])


def is_true(query, events):
    if not isinstance(query, Chain):
        return (all if query.every else any)(is_true(part, events) for part in query.parts)
    wanted = [episode for episode in query.episodes for _ in range(episode.count)]
    return query.absent != any(
        all(
            label == episode.label and episode.after < time <= episode.until
            for (time, label), episode in zip(chosen, wanted, strict=True)
        )
        for chosen in combinations(events, len(wanted))
    )
