import polars as pl
import pytest
from scipy.stats import kstest

import eventscope as es
from eventscope.pcim import shards
from tests.forecast.models import ABC, pcim


@pytest.mark.parametrize(("sequences", "length"), [(1, 3000), (2000, 4)])
def test_the_true_model_passes_and_a_constant_rate_fails(monkeypatch, sequences, length):
    monkeypatch.setattr(shards, "SHARD_ROWS", 500)
    frame = pcim(ABC).simulate(length, sequences=sequences)
    spans = pl.DataFrame({"sequence": range(sequences), "start": 0, "end": length})
    events = es.read(frame, spans=spans)
    assert pcim(ABC).score(events, fit=True).fit.passes
    rates = {
        label: count / (sequences * length) for label, count in frame["label"].value_counts().rows()
    }
    assert not pcim(rates).score(events, fit=True).fit.passes


def test_the_statistic_is_that_of_the_rescaled_gaps():
    frame = pcim({"A": 2}).simulate(100)
    (found,) = pcim({"A": 1.7}).score(es.read(frame, start=0), fit=True).fit.labels
    expected = kstest(1.7 * frame["time"].diff().fill_null(frame["time"][0]), "expon")
    assert found.statistic == pytest.approx(expected.statistic)
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.1)


def test_a_coarse_clock_does_not_fail_the_true_model():
    frame = pcim({"A": 1}).simulate(5000).with_columns(pl.col("time").ceil())
    assert pcim({"A": 1}).score(es.read(frame, start=0), fit=True).fit.passes


def test_what_is_surprising_is_named(cli):
    model = pcim({"A": 0.1, "B": (("A", 0, 1), 1, 1e-9)})
    odd = pl.DataFrame(
        {"sequence": "busy", "time": pl.linear_space(1, 99, 80, eager=True), "label": "A"}
    )
    lone = pl.DataFrame({"sequence": "lone", "time": [50.0], "label": "B"})
    pl.concat([model.simulate(100, sequences=20), odd, lone]).write_csv("e.csv")
    model.save("m.json")
    fit = cli("score m.json e.csv --fit --json --start 0 --end 100").json["fit"]
    assert fit["surprising_sequences"][0]["sequence"] == "lone"
    assert [(event["sequence"], event["time"]) for event in fit["surprising_events"]] == [
        ("lone", 50)
    ]
    assert "The fit fails" in cli("score m.json e.csv --fit --start 0 --end 100").out
