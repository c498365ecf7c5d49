"""Changes to the input that must change no result, or only in a known way."""

import math
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import eventscope as es

SPAN = 4000


def alarms(seed):
    """On whole seconds, so with ties. A brings B, and C has a burst."""
    random = np.random.default_rng(seed)
    causes = random.integers(0, SPAN - 10, 400)
    times = {
        "A": causes,
        "B": np.r_[causes + random.integers(1, 6, 400), random.integers(0, SPAN, 100)],
        "C": np.r_[random.integers(0, SPAN, 300), random.integers(3200, 3300, 150)],
    }
    return pl.concat(
        pl.DataFrame({"time": at, "label": label}).with_columns(sequence=pl.int_range(len(at)) % 4)
        for label, at in times.items()
    )


class Results:
    """What learn, score, forecast and scan give, put back in the original terms."""

    def __init__(self, source, unit=1, origin=0, names="ABC"):
        end = origin + (timedelta(seconds=SPAN) if isinstance(origin, datetime) else SPAN * unit)
        events = es.read(source, start=origin, end=end)
        model = es.PCIM(threads=1).fit(events)
        summary, score = model.summary(), model.score(events)
        self.learned = summary["log_likelihood"] + score.events * math.log(unit)
        self.scored = score.log_likelihood + score.events * math.log(unit)
        self.rules = (
            model.rules()
            .select(
                pl.col("label").replace(list(names), list("ABC")),
                "count",
                pl.col("rate") * unit,
                pl.col("exposure") / unit,
            )
            .sort("label", "count", "exposure")
        )
        forecast = model.forecast(events, f"'{names[1]}' in 0..{20 * unit}", samples=2000)
        self.forecast = forecast.select("sequence", "probability", "std_error")
        scan = es.CubeScope(attrs="label,sequence", tick=10 * unit, window=100 * unit).scan(events)
        self.windows = scan.windows.select("events", "regime", "alert", "bits", "score")


@pytest.fixture(scope="module", params=range(3))
def seed(request):
    return request.param


@pytest.fixture(scope="module")
def original(seed):
    results = Results(alarms(seed))
    assert len(results.rules) > 3
    assert results.windows["alert"].any()
    return results


def assert_same(found, original):
    assert (found.learned, found.scored) == pytest.approx((original.learned, original.scored))
    for table in ("rules", "forecast", "windows"):
        assert_frame_equal(getattr(found, table), getattr(original, table), rel_tol=1e-6)


def test_row_order(seed, original):
    assert_same(Results(alarms(seed).sample(fraction=1, shuffle=True, seed=seed)), original)


def test_the_split_into_files(seed, original, tmp_path):
    frame = alarms(seed)
    homes = np.random.default_rng(seed).integers(0, 3, len(frame))
    frame.filter(homes == 0).write_csv(tmp_path / "a.csv")
    frame.filter(homes == 1).select(frame.columns[::-1]).write_parquet(tmp_path / "b.parquet")
    frame.filter(homes == 2).write_ndjson(tmp_path / "c.jsonl")
    assert_same(Results(tmp_path), original)


@pytest.mark.parametrize("unit", [1000, 0.001])
def test_the_unit_of_time(seed, original, unit):
    frame = alarms(seed).with_columns((pl.col("time") * unit).round(6))
    assert_same(Results(frame, unit=unit), original)


@pytest.mark.parametrize("origin", [-5000, 0.25, 123_456_789])
def test_a_shift_of_the_clock(seed, original, origin):
    assert_same(
        Results(alarms(seed).with_columns(pl.col("time") + origin), origin=origin), original
    )


def test_a_shift_of_dates_by_whole_weeks(seed):
    def dated(origin):
        times = pl.lit(origin) + pl.duration(seconds="time")
        return Results(alarms(seed).with_columns(time=times), origin=origin)

    origin = datetime(2024, 3, 4, 9)
    assert_same(dated(origin - timedelta(weeks=1500 + seed)), dated(origin))


def test_renaming_labels(seed, original):
    names = ["zu spät", "007", "=1"]  # in another order, too
    frame = alarms(seed).with_columns(pl.col("label").replace(list("ABC"), names))
    found = Results(frame, names=names)
    assert (found.learned, found.scored) == pytest.approx((original.learned, original.scored))
    assert_frame_equal(found.rules, original.rules)
    # Labels are sampled in another order, so only the draws may differ.
    gap = (found.forecast["probability"] - original.forecast["probability"]).abs()
    assert (gap <= 4 * (found.forecast["std_error"] + original.forecast["std_error"])).all()
    # Components start from other draws too, as under another seed.
    assert_frame_equal(found.windows.drop("bits", "score"), original.windows.drop("bits", "score"))
    assert found.windows["bits"].sum() == pytest.approx(original.windows["bits"].sum(), rel=0.01)
