import json
from pathlib import Path

import polars as pl
import pytest

TEST = {"kind": "count", "label": "A", "near": 0, "far": 2, "at_least": 1}
TREES = {"A": {"rate": 0}, "B": {"test": TEST, "yes": {"rate": 0.5}, "no": {"rate": 0}}}


@pytest.fixture(autouse=True)
def _files(cli):
    Path("m.json").write_text(
        json.dumps({"format": "eventscope.pcim/1", "clock": "number", "trees": TREES})
    )
    Path("e.csv").write_text("sequence,time,label\n007,9,A\n7,1,A\n")
    rows = (
        f"2024-03-{1 + n % 28:02} {n % 24:02}:{n % 59:02},{'pq'[n % 2]},a / b,{'xyz'[n % 3]}"
        for n in range(300)
    )
    Path("dated.csv").write_text("at,kind,part,device\n" + "\n".join(rows))


@pytest.mark.parametrize("name", ["a\x1b[2J\\", "a\x7f", "é\x9b\u202e😀"])
def test_json_holds_any_name_in_plain_ascii(cli, name):
    pl.DataFrame({"sequence": [name, name, "b"], "time": [8, 9, 9], "label": "A"}).write_csv(
        "odd.csv"
    )
    done = cli("forecast m.json odd.csv --at 10 --counts 5 --json")
    assert {row["sequence"] for row in done.json["forecasts"]} == {name, "b"}
    assert done.out.isascii()
    assert done.out.rstrip("\n").isprintable()


def test_a_query_is_ranked(cli):
    rows = cli("forecast m.json e.csv --at 10 --query 'B in 0..5' --json").json["forecasts"]
    assert [(row["sequence"], round(row["probability"], 4), row["std_error"]) for row in rows] == [
        ("007", 0.3935, 0),
        ("7", 0, 0),
    ]
    assert "0.3935" in cli("forecast m.json e.csv --at 10 --query 'B in 0..5'").out


def test_no_events_give_one_row(cli):
    (row,) = cli("forecast m.json --query 'no B in 0..5' --json").json["forecasts"]
    assert row["probability"] == 1


def test_counts_and_next(cli):
    totals = cli("forecast m.json e.csv --at 10 --counts 5 --json").json["totals"]
    assert (totals[0]["label"], totals[0]["expected"]) == ("B", pytest.approx(0.5))
    assert "0.5" in cli("forecast m.json e.csv --at 10 --counts 5").out
    assert "`B`" in cli("forecast m.json e.csv --at 10 --next").out


@pytest.mark.parametrize("name", ["s.csv", "s.tsv.gz", "s.jsonl", "s.parquet"])
def test_simulated_events_read_back_in_the_models_own_columns(cli, name):
    cli("learn dated.csv -o d.json --label kind,part --by device --tz Asia/Tokyo")
    written = cli("simulate d.json dated.csv --for 1w --json -o", name).json
    assert written["columns"] == ["device", "at", "kind", "part"]
    scored = cli("score d.json --json", name).json
    assert (scored["events"], scored["unknown_labels"]) == (written["events"], {})


def test_dates_follow_the_present_in_the_models_zone(cli):
    cli("learn dated.csv -o d.json --label kind --by device --tz Asia/Tokyo")
    cli("simulate d.json --at 2030-01-01 --for 1d --sequences 20 -o s.csv")
    assert pl.read_csv("s.csv")["at"].str.contains(r"^2030-01-01T.*\+09:00$").all()
    (row, *_) = cli("forecast d.json dated.csv --next --at 2024-03-10 --json").json["forecasts"]
    assert row["time"].startswith("2024-03-10T")


def test_a_formula_is_inert_in_a_csv(cli):
    Path("m.json").write_text(
        Path("m.json")
        .read_text()
        .replace('"A": {"rate": 0}', '"A": {"rate": 0}, "=1+1": {"rate": 9}')
    )
    cli("simulate m.json --for 1 -o s.csv")
    assert set(pl.read_csv("s.csv")["label"]) == {"'=1+1"}


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("forecast m.json", "--query"),
        ("forecast m.json --next --counts 1", "--query"),
        ("forecast m.json --query 'B in 0..1h'", "--time-unit"),
        ("forecast m.json --query 'B in 0..1' --method magic", "--method"),
        ("forecast m.json --query 'B in 0..1' --samples 0", "--samples"),
        ("forecast m.json --query 'B in 0..1' --samples 10000000000000", "limit"),
        ("forecast m.json e.csv --next --at soon", "--at"),
        ("forecast m.json --counts inf", "--counts"),
        ("simulate m.json --for 0 -o s.csv", "--for"),
        ("simulate m.json --for 1 -o s.doc", ".parquet"),
        ("simulate m.json e.csv --for 1 -o e.csv", "overwrite"),
        ("simulate m.json --for 1 -o s.csv --sequences 0", "--sequences"),
        ("simulate m.json --for 1 -o s.csv --sequences 10000000000", "--sequences"),
    ],
)
def test_bad_requests_get_a_message(cli, command, named):
    refused = cli(command)
    assert refused.status == 2
    assert named in refused.err


def test_history_that_the_model_cannot_use_is_named(cli):
    Path("e.csv").write_text("time,label\n1,a\n2,a\n")
    assert "`a` (2)" in cli("forecast m.json e.csv --query 'B in 0..1'").err


def test_the_clocks_options_hold_without_events(cli):
    assert cli("forecast m.json --query 'B in 0..1h' --time-unit s").status == 0
    cli("learn dated.csv -o d.json --label kind --by device")
    cli("simulate d.json --at 2030-01-01 --for 1d --sequences 20 --tz Asia/Tokyo -o s.csv")
    assert pl.read_csv("s.csv")["at"].str.contains(r"^2030-01-01T.*\+09:00$").all()
