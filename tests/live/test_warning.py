"""Early warnings: when they come, that restarts change none, and that the history stays small."""

import json
import math
from pathlib import Path

import polars as pl
import pytest

import eventscope as es
from benchmarks.feeds import alarms
from eventscope.cubescope.store import Store
from eventscope.live import first, history, tail

WATCH = "--state state --out out.jsonl --attrs label --window 20 --tick 1 --model model.json"
ASKED = "--query 'B in 0..4' --above 0.5"


def write_model(far=5, at_least=1):
    test = {"kind": "count", "label": "A", "near": 0, "far": far, "at_least": at_least}
    trees = {"A": {"rate": 0}, "B": {"test": test, "yes": {"rate": 0.5}, "no": {"rate": 0}}}
    model = {"format": "eventscope.pcim/1", "clock": "number", "trees": trees}
    Path("model.json").write_text(json.dumps(model))


def events(causes, end=100):
    rows = sorted([*((time, "noise", f"s{time % 3}") for time in range(1, end, 8)), *causes])
    return "time,label,sequence\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def warnings(lines):
    return [line for line in lines("out.jsonl") if "warning" in line]


def test_each_crossing_warns_once_and_before_its_window_closes(cli, lines):
    write_model()
    causes = [(3, "A", "x"), (4, "A", "x"), (15, "A", "x"), (15, "A", "y"), (82, "A", "y")]
    Path("events.csv").write_text(events(causes, 90))
    said = cli("watch events.csv", WATCH, ASKED).out
    found = [(line["at"], line["sequence"]) for line in warnings(lines)]
    assert found == [(4, "x"), (16, "x"), (16, "y"), (83, "y")]
    assert warnings(lines)[0]["probability"] == pytest.approx(1 - math.exp(-2))
    assert "4  Warning: `x` has a 86% chance of `B in 0..4`" in said
    assert lines("out.jsonl")[-2]["end"] == 80


def test_restarts_and_blocks_change_no_line(cli, lines, monkeypatch):
    write_model(far=None, at_least=3)
    text = events([(time, "A", "xy"[time % 2]) for time in (1, 2, 25, 44, 61, 90)])
    Path("events.csv").write_text(text)
    cli("watch events.csv --flush", WATCH, ASKED)
    unbroken = lines("out.jsonl")
    assert [(line["at"], line["sequence"]) for line in warnings(lines)] == [(62, "y"), (91, "x")]
    Path("out.jsonl").unlink()
    monkeypatch.setattr(tail, "BLOCK", 30)
    monkeypatch.setattr(first, "SAMPLE", 80)
    for size in (90, 155, 222, len(text)):
        Path("events.csv").write_text(text[:size])
        cli("watch events.csv", WATCH, ASKED, "--state other", "--flush" * (size == len(text)))
    assert lines("out.jsonl") == unbroken


def test_the_history_is_bounded(cli, monkeypatch):
    monkeypatch.setattr(history, "MOST_SEQUENCES", 30)
    write_model()
    Path("events.csv").write_text(events([(n, "B", f"new{n}") for n in range(0, 201, 2)], 201))
    said = cli("watch events.csv", WATCH, "--tick 20 --query 'B in 0..80' --above 0.5").err
    assert said.count("history is full") == 1
    with Store("state").read() as saved:
        assert len(saved.part("watch").part("warning").part("history").array("ticks", int)) < 45


def test_a_learned_model_warns_as_its_forecasts_say(cli, lines):
    frame = alarms(600, 0.05).with_columns(
        host=pl.col("host").str.tail(1), alarm=(pl.col("bytes") > 2000).cast(pl.String)
    )
    frame.write_csv("events.csv")
    model = es.PCIM().fit(es.read(frame, label="alarm", by="host"))
    model.save("model.json")
    options = "--state state --out out.jsonl --window 1h --tick 30m --model model.json"
    assert cli("watch events.csv --query 'true in 0..2h' --above 0.3", options).status == 0
    line = warnings(lines)[0]
    past = frame.filter(pl.col("time") < line["at"][:19])
    chances = dict(
        model.forecast(past, "true in 0..2h", at=line["at"])
        .select("sequence", "probability")
        .rows()
    )
    assert line["probability"] == pytest.approx(chances[line["sequence"]], abs=0.05)


@pytest.mark.parametrize("kind", ["components", "covariate"])
def test_labels_and_covariates_are_read_as_forecast_reads_them(cli, lines, kind):
    frame = alarms(300, 0.05).with_columns(host=pl.col("host").str.tail(1))
    frame = frame.with_columns(busy=pl.col("host") == "1")
    frame.write_csv("events.csv")
    learning = {
        "components": "--component-labels --attrs alarm,bytes --quantities bytes",
        "covariate": "--label none --covariates busy --tests covariate",
    }
    cli("learn events.csv --by host -o model.json --json", learning[kind]).json  # noqa: B018
    model = es.load("model.json")
    query = f'"{model.labels_[0]}" in 0..2m'
    options = "--state state --out out.jsonl --window 1h --tick 30m --model model.json --flush"
    frame[:20].write_csv("events.csv")
    assert cli("watch events.csv --above 0.01", options, "--query", Path(query)).status == 0
    at = warnings(lines)[0]["at"]
    found = model.forecast(frame.filter(pl.col("time") < at[:19]), query, at=at)
    expected = dict(
        found.filter(pl.col("probability") > 0.01).select("sequence", "probability").rows()
    )
    warned = {one["sequence"]: one["probability"] for one in warnings(lines) if one["at"] == at}
    assert warned == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("options", "words"),
    [("--query 'C in 0..4' --above 0.5", "`C`"), ("--query 'B in 0..4' --above 50", "probability")],
)
def test_a_slip_is_refused(cli, options, words):
    write_model()
    Path("events.csv").write_text(events([]))
    refusal = cli("watch events.csv", WATCH, options)
    assert (refusal.status, words in refusal.err) == (2, True)
    assert not Path("state/state.json").exists()
