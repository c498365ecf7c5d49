"""Bare series of counts with planted floods and outages, judged from the past alone.

Each peer's threshold is chosen with hindsight, over all seeds: it is lowered for as long as the
peer raises no more in vain than eventscope. Its alerts are one incident until two hours are calm.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import polars as pl

from benchmarks.bench import SEEDS, Bench, print_table, share, shared_script
from benchmarks.planted import STREAMS
from benchmarks.streams import DAY, HOUR, MONTH
from benchmarks.windows import raised, scan

_KINDS = ("flood", "outage")
_GRACE = 1  # steps after an event in which it may still be raised
_APART = 2 * HOUR
_WEEKS = 4  # that the peers look back


class Series(NamedTuple):
    stream: str
    step: int  # seconds
    events: int


SERIES = {
    "taxis, 5 minutes": Series("taxis", 300, 12),
    "taxis, 30 minutes": Series("taxis", 1800, 12),
    # An outage must outlast the Christmas break, and no such one fits in a twelfth of the year.
    "retail, 30 minutes": Series("retail", 1800, 6),
}


class Event(NamedTuple):
    kind: str
    steps: slice


class Measured(NamedTuple):
    """The files of all seeds, end to end."""

    step: int
    counts: list[np.ndarray]
    events: list[Event]
    alerts: np.ndarray
    raised: np.ndarray

    @property
    def clean(self) -> np.ndarray:
        clean = np.ones(len(self.alerts), bool)
        for event in self.events:
            clean[event.steps] = False
        return clean


def run(bench: Bench) -> None:
    print_table(rows(measure(bench)))


def measure(bench: Bench, **settings: Any) -> dict[str, Measured]:
    return {name: _measure(SERIES[name], bench, settings) for name in filter(bench.wants, SERIES)}


def rows(measured: dict[str, Measured], peers: bool = True) -> Iterator[dict[str, str]]:
    for name, one in measured.items():
        yield {"Series": name, "Detector": "eventscope", **_cells(one)}
        for peer in _PEERS if peers else ():
            yield {"Series": name, "Detector": peer, **_cells(_matched(one, _PEERS[peer]))}


def _measure(series: Series, bench: Bench, settings: dict[str, Any]) -> Measured:
    # Times are cut to the step first, so that a flood passes the record of the series itself.
    every = f"{series.step}s"
    clean = STREAMS[series.stream].read().select(pl.col("time").dt.truncate(every))
    counts, events, alerts, opened = [], [], [], []
    for seed in bench.seeds or SEEDS:
        frame, planted = _plant(clean, series, seed, sum(map(len, counts)))
        found = scan(frame, count="n", attrs=[], window=every, **settings)
        counts.append(frame["n"].to_numpy())
        events += planted
        alerts.append(found.windows["alert"])
        opened.append(raised(found))
    return Measured(series.step, counts, events, np.concatenate(alerts), np.concatenate(opened))


def _plant(
    clean: pl.DataFrame, series: Series, seed: int, before: int
) -> tuple[pl.DataFrame, list[Event]]:
    """The series, and its events, whose steps are numbered from `before`."""
    planted, step = shared_script("planted"), timedelta(seconds=series.step)
    with mock.patch.object(planted, "KINDS", dict.fromkeys(_KINDS, 1)):
        frame, truth = planted.plant(clean, [], seed, series.events)
    frame = frame.group_by("time").len("n").sort("time").upsample("time", every=step).fill_null(0)
    events = []
    for one in truth:
        first, last = (
            before + (datetime.fromisoformat(one[edge]) - frame["time"][0]) // step
            for edge in ("start", "end")
        )
        # An outage spares the step in which it starts, as that step's time lies before it.
        events.append(
            Event(one["kind"], slice(first + (one["kind"] == "outage"), last + 1 + _GRACE))
        )
    return frame, events


def _cells(one: Measured) -> dict[str, str]:
    own = [one.raised[event.steps] for event in one.events]
    caught, kinds = [steps for steps in own if steps.any()], [event.kind for event in one.events]
    hits, clean = np.array([steps.any() for steps in own]), one.clean
    return {
        "Raised": f"{hits.mean():.0%}",
        **{f"{kind.title()}s": share(hits[np.equal(kinds, kind)]) for kind in _KINDS},
        "With an alert": f"{np.mean([one.alerts[event.steps].any() for event in one.events]):.0%}",
        "Median delay, steps": f"{np.median([s.argmax() for s in caught]):g}" if caught else "",
        "Incidents for each raised": f"{np.mean([s.sum() for s in caught]):.2f}" if caught else "",
        "In vain a month": f"{one.raised[clean].mean() * MONTH / one.step:.2f}",
    }


def _matched(ours: Measured, peer: Callable[[np.ndarray, int], np.ndarray]) -> Measured:
    scores = np.nan_to_num(np.concatenate([peer(own, DAY // ours.step) for own in ours.counts]))
    lately = pl.Series(scores).rolling_max(_APART // ours.step).shift().fill_null(0).to_numpy()
    # A step opens an incident at every threshold from `lately` up to its own score.
    clean = ours.clean
    tops, bottoms = np.sort(scores[clean]), np.sort(np.minimum(scores, lately)[clean])
    in_vain = bottoms.searchsorted(tops) - tops.searchsorted(tops)  # just under each of `tops`
    threshold = tops[in_vain > ours.raised[clean].sum()].max(initial=0)
    alerts = scores > threshold
    return ours._replace(alerts=alerts, raised=alerts & (lately <= threshold))


def _gaussian(counts: np.ndarray, day: int) -> np.ndarray:
    past, size = pl.Series(counts, dtype=pl.Float64).shift(), _WEEKS * 7 * day
    mean, spread = past.rolling_mean(size, min_samples=day), past.rolling_std(size, min_samples=day)
    return np.abs(counts - mean.to_numpy()) / np.maximum(spread.to_numpy(), 1)


def _seasonal(counts: np.ndarray, day: int) -> np.ndarray:
    """Against the same time of past weeks, or of past days in the first. Roots even out noise."""
    roots = pl.Series(np.sqrt(counts + 3 / 8))

    def usual(period: int, periods: int) -> pl.Expr:
        past = [roots.shift(period * (1 + back)) for back in range(periods)]
        return pl.concat_list(past).list.median()

    miss = pl.select((roots - usual(7 * day, _WEEKS).fill_null(usual(day, 7))).abs()).to_series()
    mad = miss.shift().rolling_median(_WEEKS * 7 * day, min_samples=day)
    # The root of a Poisson count has a deviation of a half; a shut shop has none.
    return (miss / (1.4826 * mad).clip(0.5)).to_numpy()


def _predictive(counts: np.ndarray, day: int) -> np.ndarray:
    from river import anomaly, time_series

    model = time_series.HoltWinters(alpha=0.1, beta=0.0001, gamma=0.2, seasonality=day)
    # Its score stops at 1, which is put far off so that large errors keep their order.
    detector = anomaly.PredictiveAnomalyDetection(model, n_std=1e6, warmup_period=day)
    roots, scores = np.sqrt(counts + 3 / 8).tolist(), np.zeros(len(counts))
    for at, root in enumerate(roots):
        if at > day:
            scores[at] = detector.score_one(None, root)
        detector.learn_one(None, root)
    return scores


_PEERS = {
    "Windowed Gaussian": _gaussian,
    "Seasonal median and MAD": _seasonal,
    "River's predictive, Holt-Winters": _predictive,
}
