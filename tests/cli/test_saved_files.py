"""Real exports, and troubles that users of similar tools have had, from the command line."""

import gzip
from pathlib import Path

import polars as pl

from tests.events.forms import ROWS, text

MARKUP = "</script><img src=x onerror=alert(1)>"


def test_stray_dates_and_a_time_that_never_was(cli, shared):
    rides = shared / "data/as-saved/green_tripdata_2020-03.csv.gz"
    outcome = cli("report", rides, "--tz America/New_York -o page.html")
    assert outcome.status == 0
    for said in (" ".join(outcome.err.split()), Path("page.html").read_text()):
        assert "Set aside 10 rows as strays" in said
        assert "to 2020-03-31" in said
        assert "does not exist in America/New_York, such as 2020-03-08 02:42" in said


def test_mixed_quoting(cli, shared):
    months = sorted(shared.glob("data/as-saved/citibike_2020-0?.csv.gz"))
    rows = sum(len(gzip.decompress(month.read_bytes()).splitlines()) - 1 for month in months)
    windows = cli("scan", *months, "--attrs usertype --json").json["windows"]
    assert len(months) == 3
    assert sum(window["events"] for window in windows) == rows


def test_a_clock_lost_in_a_spreadsheet(cli, shared):
    outcome = cli("scan", shared / "data/as-saved/citibike_2020-02_clock_lost.csv.gz")
    assert outcome.status == 2
    assert "`02:13.8` in column `starttime`" in outcome.err


def test_a_repeated_column_name(cli, shared):
    learned = cli("learn", shared / "data/sequences/helpdesk.csv.gz", "-o m.json --json").json
    assert learned["sequences"] == 4580


def test_day_or_month_first(cli):
    Path("e.csv").write_text("time,label\n01/02/2024,A\n03/02/2024,B\n")
    refused = cli("scan e.csv")
    assert (refused.status, "--time-format" in refused.err) == (2, True)
    Path("e.csv").write_text("time,label\n01/02/2024,A\n03/02/2024,B\n13/02/2024,A\n")
    windows = cli("scan e.csv --window 1d --json").json["windows"]
    days = [window["start"][:10] for window in windows if window["events"]]
    assert days == ["2024-02-01", "2024-02-03", "2024-02-13"]


def test_markup_stays_text(cli):
    names = {"Störung": MARKUP, "Tür offen": "=1+1"}
    rows = [(at, names.get(label, label), *rest) for at, label, *rest in ROWS]
    Path("e.csv").write_text(text(rows))
    for command in ("report e.csv -o page.html", "learn e.csv -o m.json", "graph m.json -o g.csv"):
        assert cli(command).status == 0
    assert MARKUP in cli("graph m.json -o g.dot").out
    assert f'"{MARKUP}"' in Path("g.dot").read_text()
    assert "'=1+1" in pl.read_csv("g.csv")["effect"]
    page = Path("page.html").read_text()
    assert "<img src=x" not in page
    assert "&lt;/script&gt;&lt;img src=x" in page
