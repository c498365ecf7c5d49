import html
import re
from pathlib import Path

import pytest

from eventscope.report.provenance import without_folders
from tests.report.streams import daily, with_follower


@pytest.fixture
def alarms(tmp_path):
    path = tmp_path / "private folder" / "my alarms.csv"
    path.parent.mkdir()
    with_follower(daily([150] * 20 + [30] * 20), "a", "z", lag=20).write_csv(path)
    return path


def test_people_get_numbered_findings(cli, alarms, quickly):
    status, out, err = cli("report", alarms, "-o page.html")
    assert status == 0
    assert "1. Events fell by " in out
    assert "2. `a` is followed by `z`" in out
    assert "--label label" in err


@pytest.mark.parametrize("options", ["", "--attrs none", "--per host", "--window 6h --tz CET"])
def test_the_incidents_are_those_of_scan(cli, alarms, options, without_rules):
    incidents = cli("scan", alarms, "--json", options).json["incidents"]
    assert incidents
    assert cli("report", alarms, "-o page.html --json", options).json["incidents"] == incidents


def test_the_terminal_says_once_that_it_could_not_judge(cli):
    daily([10]).write_csv("few.csv")
    status, out, err = cli("report few.csv -o page.html")
    assert status == 0
    assert out.startswith("Could not judge what is odd. With ")
    assert (out + err).count("Could not judge") == 1
    assert "Nothing stands out" not in out


@pytest.mark.parametrize("options", ["", "--window 2d --boundaries 0,1m,1h --seed 3 --tz CET"])
def test_the_pages_command_makes_the_same_page(cli, alarms, monkeypatch, options, briefly):
    document = cli("report", alarms, "-o page.html --json", options).json
    page = Path("page.html").read_text(encoding="utf-8")
    assert "private folder" not in page
    command = html.unescape(re.search(r"<pre>eventscope (.*)</pre>", page)[1])
    monkeypatch.chdir(alarms.parent)
    assert cli(command, "--json").json == document
    assert Path("report.html").read_text(encoding="utf-8") == page


@pytest.mark.parametrize(
    "options",
    ["--window soon", "--kappa 0", "--attrs nothing", "--kind magic"],
)
def test_a_bad_option_is_an_error_and_leaves_no_page(cli, alarms, options):
    status, out, err = cli("report", alarms, "-o page.html", options)
    assert (status, out) == (2, "")
    assert "Error: " in err
    assert not Path("page.html").exists()


def test_the_input_is_never_overwritten(cli, alarms):
    assert cli("report", alarms, "-o", alarms).status == 2


def test_notes_lose_their_folders():
    note = "Skipped /srv/our logs/a.csv, unlike logs/b.csv.gz (../c.tsv, row 3), for `tcp/ip`."
    assert without_folders(note) == "Skipped a.csv, unlike b.csv.gz (c.tsv, row 3), for `tcp/ip`."
