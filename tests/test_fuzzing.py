"""Whatever is typed as a duration, a time or a model gets a result or a clean refusal.

To check that no model makes a kernel read out of bounds, run `make bounds-check`.
"""

import copy
import json
import math
import random
from contextlib import suppress
from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eventscope as es
from eventscope.errors import EventscopeError, SettingsError
from eventscope.events import Clock
from eventscope.pcim.settings import Settings

CLOCKS = [Clock(kind, ticks_per_unit=Fraction(10**6)) for kind in ("date", "number")]
PIECES = [*"019.e-+:/ ,TZhmswd٣²", "..", "inf", "nan", "999", "2024-03-01", "CST", "9" * 400]
TYPED = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=6)


@given(TYPED, st.sampled_from(CLOCKS))
def test_durations_windows_and_times(text, clock):
    with suppress(SettingsError):
        assert clock.ticks(clock.duration(text, "--for")) >= 0
        assert clock.spoken(clock.duration(text, "--for"))
    with suppress(SettingsError):
        assert all(near < far for near, far in Settings(windows=text).given_windows(clock))
    with suppress(SettingsError):
        assert min(Settings(thresholds=text).given_thresholds()) >= 1
    with suppress(SettingsError):
        assert isinstance(clock.parse(text, "--at"), int)


def chain(tests, leaf):
    tree = {leaf: 0.5}
    for test in tests:
        tree = {"test": test, "yes": {leaf: 0.25}, "no": tree}
    return tree


COUNT = {"kind": "count", "label": "A", "near": 1, "far": 5, "at_least": 2}
CONTEXT = [
    {"kind": "last", "label": "B", "back": 2},
    {"kind": "elapsed", "far": 3, "at_least": 2},
    {"kind": "neighbour", "label": "A", "far": 4},
    {"kind": "calendar", "part": "hour", "start": 1, "end": 5},
    {"kind": "covariate", "column": "size", "at_least": 2},
]
# Every part of the format.
MODEL = {
    "format": "eventscope.pcim/1",
    "clock": "date",
    "zone": "Europe/Paris",
    "roles": {"time": "time", "label": "label", "by": "sequence", "covariates": "size"},
    "training": {"events": 9, "log_likelihood": -3.5},
    "trees": {
        "A": {"test": COUNT, "yes": {"subtree": "1"}, "no": {"rate": 0.1, "shared": 1}},
        "B": {"rate": 0.1, "count": 3, "exposure": 30},
        "C": {"rate": 0.1, "shared": 1},
    },
    "subtrees": {"1": chain(CONTEXT, "rate")},
    "features": {"B": [{"label": "A", "near": 0, "far": 2, "weight": 1.5, "per": 1}]},
    "ceilings": {"B": 2},
    "sums": {
        "C": {"rate": 1, "ceiling": 2, "follows_common": True, "trees": [chain([COUNT], "factor")]}
    },
    "common": [chain(CONTEXT[:2], "factor")],
    "priors": {"A": {"rate": 0.1, "time": 2}},
    "batches": {"A": {"1": 5, "3": 2}},
    "pools": {"C": ["x", "y"]},
    "links": [["p", "q"]],
    "edges": [{"cause": "A", "effect": "B", "gain": 2, "lag": 1, "direction": "raises", "far": 2}],
}
NUMBERS = [0, 1, 2, -1, 7, 24, 10**9, 2**31, 2**63 - 1, 10**30, 5e-324, 1e-9, 1e18, 1e200, None]
OTHERS = ["", "A", "B", "C", "1", "\ud800", str(2**70), True, [], {}, {"rate": 0}, math.nan]
EVENTS = pl.DataFrame(
    {
        "time": [1_700_000_000 + second for second in (0, 1, 1, 2, 3, 3, 5, 8, 9)],
        "label": list("AABACxABA"),
        "sequence": list("pppqpqqpq"),
        "size": [1, 1, 1, 3, 1, 3, 3, 1, 3],
    }
)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def edited(seed):
    rng, document = random.Random(seed), json.loads(json.dumps(MODEL))
    for _ in range(rng.choice([1, 1, 2])):
        holder, key = rng.choice(list(places(document)))
        if isinstance(holder[key], int | float):
            holder[key] = rng.choice(NUMBERS)
        elif rng.random() < 0.3:
            del holder[key]
        elif rng.random() < 0.2 and isinstance(holder, dict):
            holder[str(rng.choice(OTHERS))] = holder.pop(key)
        else:
            holder[key] = copy.deepcopy(rng.choice(OTHERS))
    return document


def use(document, path):
    """Runs everything that takes a model, and returns how many of those gave a result."""
    path.write_text(json.dumps(document))
    try:
        model = es.load(path, threads=1)
    except EventscopeError:
        return 0

    def forecast(method):
        query = "A in 0..2 then B in 0..3 and no C in 1..2"
        chances = model.forecast(EVENTS, query, method=method, samples=20)["probability"]
        assert chances.is_between(0, 1).all()

    def score():
        assert not math.isnan(model.score(EVENTS).log_likelihood)

    def save():
        model.save(path)
        es.load(path).graph()

    uses = [model.rules, score, save, lambda: model.simulate(3), lambda: model.next_event(EVENTS)]
    uses += [lambda: forecast("importance"), lambda: forecast("forward")]
    results = 0
    for each in uses:
        with suppress(EventscopeError):
            each()
            results += 1
    return results


def test_the_unedited_model_works_everywhere(tmp_path):
    assert use(MODEL, tmp_path / "m.json") == 7


@pytest.mark.parametrize("seed", range(150))
def test_an_edited_model(seed, tmp_path, monkeypatch):
    monkeypatch.setattr("eventscope.forecast.simulation.MAX_SIMULATED", 10_000)  # to fail sooner
    use(edited(seed), tmp_path / "m.json")
