"""Commands give the same output, to the last digit, when their input is taken in blocks."""

from pathlib import Path

import polars as pl
import pytest

import eventscope as es
from eventscope.api import pcim
from eventscope.pcim import learning
from tests.scale.logs import alarms


@pytest.fixture
def agree(cli, in_blocks):
    alarms().write_csv("log.csv")

    def check(command, *outputs):
        def run():
            outcome = cli(command)
            said = [line for line in outcome.err.splitlines() if "Compiling" not in line]
            return outcome.json, said, [Path(name).read_bytes() for name in outputs]

        whole = run()
        with in_blocks():
            assert run() == whole
        return whole[0]

    return check


@pytest.mark.parametrize(
    "options", ["", "--window 6h --count n --end 2024-04-20", "--per site --window 1d"]
)
def test_scan(agree, options):
    found = agree(f"scan log.csv {options} -o out --json", "out/incident_rows.csv")
    assert found["incidents"]


@pytest.mark.parametrize(
    "options", ["", "--covariates site --count n", "--kind poisson-net --observed since-first"]
)
def test_learn(agree, monkeypatch, options):
    monkeypatch.setattr(learning, "SAMPLE_ROWS", 1500)
    monkeypatch.setattr(pcim, "EDGE_ROWS", 1500)
    found = agree(f"learn log.csv {options} -o m.json --json", "m.json")
    assert found["leaves"] + found["features"] > found["labels"]


def test_score_and_forecast(agree, cli):
    alarms(seed=1).filter(pl.col("alarm") != "fan").write_csv("other.csv")
    assert cli("learn other.csv --covariates site -o m.json").status == 0
    assert list(agree("score m.json log.csv --fit --json")["unknown_labels"]) == ["fan"]
    for question in ("--query 'flap in 0..1h' --samples 50", "--counts 1h --samples 20", "--next"):
        assert agree(f"forecast m.json log.csv {question} --at 2024-04-01 --json")["forecasts"]


def test_a_sample_is_of_whole_sequences():
    sharded = es.read(alarms(), needs="sequences").sharded()
    whole, sample = sharded.whole(), sharded.thinned(1000)
    assert 500 < len(sample.ticks) < 1500
    for name, first, last in zip(sample.sequence_names, sample.offsets, sample.offsets[1:]):  # noqa: B905
        own = whole.owners == whole.sequence_names.index_of(name)
        assert sample.ticks[first:last].tolist() == whole.ticks[own].tolist()
