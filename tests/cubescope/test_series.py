"""Streams with no attribute, where only the volume can change."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import eventscope as es
from eventscope.events.large import sizes

OPTIONS = {"window": 10, "tick": 2}
TYPED = "--window 10 --tick 2"


@pytest.fixture(scope="module")
def series():
    """Two windows of zeros, a volume that is fourfold in windows 60 to 89, and five of zeros."""
    rates = np.repeat([0, 20, 80, 20, 0], [20, 580, 300, 300, 50])
    return pl.DataFrame({"time": np.arange(1250), "n": np.random.default_rng(0).poisson(rates)})


@pytest.fixture(scope="module")
def times(series):
    return pl.DataFrame({"time": series["time"].to_numpy().repeat(series["n"].to_numpy())})


def test_regimes_come_from_the_volume(times):
    found = es.CubeScope(**OPTIONS).scan(times)
    assert found.to_json()["settings"]["attrs"] == []
    assert found.segments.select("start", "regime").rows() == [(20, 0), (600, 1), (900, 0)]
    assert found.regimes["name"].to_list() == ["the usual volume", "high volume"]
    assert found.regimes["events"].sum() == len(times)
    assert found.components.is_empty()
    assert found.incident_rows()["time"].min() == 600


@pytest.mark.parametrize("options", ["", "--count n", "--attrs none", "--count n --attrs none"])
def test_zeros_at_the_end_are_an_outage(cli, series, options):
    series.write_csv("in.csv")
    found = cli("scan in.csv --json -o out", TYPED, options).json
    assert found["settings"]["attrs"] == []
    events = [window["events"] for window in found["windows"]]
    assert events == series["n"].to_numpy().reshape(-1, 10).sum(axis=1).tolist()
    steady = cli("scan in.csv --json --start 900", TYPED, options).json
    assert [(one["start"], one["end"]) for one in steady["incidents"]] == [(1200, 1250)]


def test_a_large_file_keeps_its_zeros_too(series, tmp_path, monkeypatch):
    series.write_csv(tmp_path / "in.csv")
    small = es.CubeScope(**OPTIONS).scan(tmp_path / "in.csv")
    monkeypatch.setattr(sizes, "LARGE_BYTES", 100)
    assert_frame_equal(es.CubeScope(**OPTIONS).scan(tmp_path / "in.csv").windows, small.windows)


def test_zeros_and_empty_cells_are_no_arrivals():
    events = es.read(pl.DataFrame({"time": [1, 2, 3, 4, 5], "count": [2, 0, 1, 0, None]}))
    assert events.sequences().ticks.tolist() == events.stream().ticks[[0, 2]].tolist()
    assert events.stream().weights.tolist() == [2, 0, 1, 0]


@pytest.mark.parametrize(
    ("name", "cells", "options"),
    [("bytes", [1, 2], {}), ("n", [1.5, 2], {}), ("n", [1, 2], {"count": "none"})],
)
def test_other_numbers_are_not_taken_for_counts(name, cells, options):
    frame = pl.DataFrame({"time": [1, 2], name: cells}, strict=False)
    assert es.read(frame, **options).options.count is None


@pytest.mark.parametrize("command", ["scan in.csv", "report in.csv -o page.html"])
def test_nothing_but_zeros_is_refused(cli, series, command):
    series.head(20).write_csv("in.csv")
    outcome = cli(command)
    assert outcome.status == 2
    assert "every count is 0" in outcome.err


@pytest.mark.parametrize("kind", ["series", "times"])
def test_batches_and_restarts_change_nothing(kind, request, tmp_path):
    frame = request.getfixturevalue(kind)
    monitor, rows = es.CubeScope(**OPTIONS), []
    for first, end in [(0, 15), (15, 633), (633, 1215), (1215, 1250)]:
        rows.append(monitor.update(frame.filter(pl.col("time").is_between(first, end, "left"))))
        if end > frame["time"][0]:
            monitor.save(tmp_path)
            monitor = es.CubeScope.load(tmp_path)
    found = pl.concat([*filter(len, rows), monitor.flush()])
    assert_frame_equal(found, es.CubeScope(**OPTIONS).scan(frame).windows)
    assert monitor.score(frame)["events"].sum() == found["events"].sum()


@pytest.mark.parametrize("kind", ["series", "times", "keys"])
def test_watch_agrees_with_scan(cli, series, times, kind, tmp_path):
    keys = times.with_columns(host=pl.format("h{}", pl.int_range(pl.len()) % 2))
    frame = {"series": series, "times": times, "keys": keys}[kind]
    options = TYPED + " --per host" * (kind == "keys")
    frame.filter(pl.col("time") < (1215 if kind == "series" else 615)).write_csv("in.csv")
    assert cli("watch in.csv --state state --out out.jsonl", options).status == 0
    frame.write_csv("in.csv")
    assert cli("watch in.csv --state state --out out.jsonl --flush", options).status == 0
    found = cli("scan in.csv --json", options).json
    assert found["settings"]["attrs"] == []
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == found["windows"]


@pytest.mark.parametrize("options", ["", TYPED, f"{TYPED} --per host --count n"])
def test_a_series_gets_a_report(cli, series, options):
    (series.with_columns(host=pl.lit("a")) if "--per" in options else series).write_csv("in.csv")
    assert cli("report in.csv -o page.html --json", options).json["findings"]
