from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import eventscope as es

FORECASTS = ["origin", "sequence", "seen", "full", "self-only", "ever-seen"]


def wear(sequences=300, span=400, seed=0):
    """Each `warn` brings a `fail` 5 to 10 later."""
    random = np.random.default_rng(seed)
    count = sequences * span // 40
    owners, times = random.integers(sequences, size=count), random.uniform(0, span, count)
    frame = pl.DataFrame(
        {
            "sequence": np.tile(owners, 2).astype(str),
            "time": np.append(times, times + random.uniform(5, 10, count)),
            "label": np.repeat(["warn", "fail"], count),
        }
    )
    return frame.filter(pl.col("time") < span)


def run(frame, reading=None, **options):
    events = es.read(frame, **reading or {})
    return es.backtest(events, **{"target": "fail", "horizon": 5, "threads": 1} | options)


def test_a_cause_makes_the_full_model_best_also_for_first_occurrences():
    found = run(wear(1500, 100), at=60)
    for models in (found.models, found.first_occurrences):
        full, own, ever = models.to_dicts()
        assert [one["name"] for one in (full, own, ever)] == ["full", "self-only", "ever-seen"]
        assert full["auc"] > 0.85
        assert max(own["auc"], ever["auc"]) < 0.7
        assert full["brier"] < 0.8 * ever["brier"]
    assert found.models["mean_probability"].to_list() == pytest.approx([0.12] * 3, abs=0.04)
    assert found.calibration().filter(name="full")["cases"].sum() == len(found.cases)


def test_cases_are_what_the_rows_say_at_both_edges():
    edges = [("on", 300.0), ("end", 305.0), ("after", 305.5)]
    extra = [(name, time, "fail") for name, time in [*edges, ("late", 301.0)]]
    extra += [(name, 1.0, "warn") for name, _ in edges]
    frame = pl.concat([wear(), pl.DataFrame(extra, wear().schema, orient="row")])
    time, fails = pl.col("time"), pl.col("label") == "fail"
    expected = (
        frame.filter(time.min().over("sequence") <= 300)
        .group_by("sequence")
        .agg(
            seen=(fails & (time <= 300)).any(),
            happened=(fails & (time > 300) & (time <= 305)).any(),
        )
    )
    cases = run(frame, at=300).cases.select(expected.columns)
    assert cases.equals(expected.sort("sequence"))
    assert {("on", True, False), ("end", False, True), ("after", False, False)} < set(cases.rows())


def test_nothing_after_the_present_reaches_any_model():
    past = wear().filter(pl.col("time") <= 300)
    other = wear(600, seed=1).filter(pl.col("time") > 300)
    other = other.with_columns(pl.col("label").replace("warn", "new"), pl.col("time").ceil())
    first, second = run(wear(), at=300).cases, run(pl.concat([past, other]), at=300).cases
    assert first.select(FORECASTS).equals(second.select(FORECASTS))
    assert not first["happened"].equals(second["happened"])


def test_the_default_present_is_a_horizon_before_the_end_whatever_the_threads():
    found = run(wear(), {"end": 400})
    assert found.origins == [395]
    assert found.cases.equals(run(wear(), {"end": 400}, threads=3).cases)


def test_one_sequence_is_forecast_from_successive_origins():
    frame = wear(1, 20_000)
    found = run(frame, {"end": 20_000})
    assert found.origins == list(range(19_000, 20_000, 5))
    assert "200 successive origins" in found.notes[0]
    assert found.models["auc"][0] > 0.85
    # A later origin sees more events, but none after itself.
    cut = run(frame.filter(pl.col("time") <= 19_500), {"end": 19_505}, at=19_000).cases
    assert cut.select(FORECASTS).equals(found.cases.select(FORECASTS).head(101))


def test_only_sequences_watched_throughout_are_judged():
    spans = pl.DataFrame(
        {"sequence": ["0", "idle", "unborn"], "start": [0, 0, 301], "end": [302, 400, 400]}
    )
    judged = set(run(wear(), {"spans": spans}, at=300).cases["sequence"])
    assert judged & {"0", "1", "idle", "unborn"} == {"1", "idle"}


def test_ever_seen_takes_its_shares_from_the_past():
    rows = [(f"s{n}", 0.0, "open") for n in range(40)]
    rows += [(f"s{n}", float(time), "fail") for n in range(10) for time in range(0, 100, 5)]
    frame = pl.DataFrame(rows, wear().schema, orient="row")
    cases = run(frame, {"end": 105}, at=100).cases
    assert not cases["happened"].any()
    shares = dict(cases.select("seen", "ever-seen").rows())
    assert shares == pytest.approx({False: 0, True: 19 / 20}, abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": 398}, "runs past"),
        ({"at": -3}, "no past"),
        ({"horizon": 500}, "shorter --horizon"),
        ({"horizon": "inf"}, "not inf"),
        ({"horizon": 0}, "longer than 0"),
        ({"horizon": "1d"}, "--time-unit"),
        ({"target": "fial"}, "nearest are `fail`"),
        ({"origins": 0}, "--origins"),
        ({"samples": 1}, "--samples"),
    ],
)
def test_refusals_name_the_cure(options, message):
    with pytest.raises(es.SettingsError, match=message):
        run(wear(40), **options)


def test_the_command_prints_the_same_figures_as_json_and_as_text(cli):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    hours = pl.duration(seconds=(pl.col("time") * 3600).cast(pl.Int64))
    wear().with_columns(time=start + hours).write_csv("wear.csv")
    command = "backtest wear.csv --target fail --horizon 5h --at 2024-01-16 --origins 2"
    found = cli(command, "--json").json
    assert found["origins"][1] == (start + timedelta(days=15, hours=5)).isoformat()
    assert (found["cases"], found["horizon"]) == (600, 18_000)
    full = found["models"][0]
    assert len(full["precision_recall"]) <= 200
    assert full["precision_recall"][-1]["recall"] == 1
    assert found["first_occurrences"]["models"][0]["auc"] is None
    assert f"{full['auc']:.3g}" in cli(command).out


def test_baskets_forecast_the_share_who_buy(shared):
    events = es.read(shared / "data/streams/online_retail.parquet", by="customer", label="none")
    found = es.backtest(events, target="event", horizon="1w", at="2011-06-01")
    bought = found.cases["happened"].mean()
    assert bought == pytest.approx(0.099, abs=0.001)
    assert bought / 1.5 < found.cases["full"].mean() < bought * 1.5
