import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from eventscope.api.cubescope import CubeScope

OPTIONS = "--time time --attrs alarm --tick 10 --window 100"


@pytest.fixture(scope="module")
def frame():
    """A small tenant's flood in window 40, which a large one drowns; a third stops at 45."""
    random = np.random.default_rng(0)

    def part(tenant, size, start, end, alarms=("disk", "fan")):
        times, alarm = random.integers(start, end, size), random.choice(alarms, size)
        return pl.DataFrame({"time": times, "alarm": alarm}).with_columns(tenant=pl.lit(tenant))

    parts = [
        part("large", 50_000, 0, 5000),
        part("007", 1000, 0, 5000),
        part("007", 60, 4000, 4100, ["=1+1"]),
        part("gone", 4500, 0, 4500),
    ]
    return pl.concat(parts).sort("time")


@pytest.fixture
def file(frame, tmp_path):
    frame.write_csv(tmp_path / "events.csv")
    return tmp_path / "events.csv"


def test_each_key_has_its_own_monitor(cli, file):
    found = cli("scan", file, OPTIONS, "--per tenant --json").json
    assert [(one["per"], one["start"], one["end"]) for one in found["incidents"]] == [
        ("007", 4000, 4100),
        ("gone", 4500, 5000),
    ]
    assert len(found["windows"]) == 150
    assert found["settings"]["attrs"] == ["alarm"]


@pytest.mark.parametrize("per", ["", "--per tenant"])
def test_tables_are_saved_with_each_incidents_rows(cli, file, frame, tmp_path, per):
    outcome = cli("scan", file, OPTIONS, per, "-o out")
    said = " ".join(outcome.out.split())
    assert "`=1+1` came for the first time from 4,000 to 4,100: 60 events" in said
    tables = {path.stem: pl.read_csv(path) for path in (tmp_path / "out").glob("*.csv")}
    assert len(tables) == 6
    assert tables["windows"]["events"].sum() == len(frame)
    assert tables["components"]["name"].str.starts_with("alarm ").all()
    blamed = tables["incident_rows"].filter(incident=0, reason="alarm =1+1")
    assert blamed["alarm"].to_list() == ["'=1+1"] * 60


def test_keyed_updates_give_the_windows_of_a_scan(frame):
    settings = {"attrs": "alarm", "tick": 10, "window": 100, "per": "tenant", "time": "time"}
    monitor = CubeScope(**settings)
    closed = [monitor.update(batch) for batch in frame.iter_slices(7001)]
    whole = CubeScope(**settings).scan(frame)
    assert_frame_equal(pl.concat([*closed, monitor.flush()]), whole.windows)
    assert monitor.score(frame.filter(pl.col("time") // 100 == 40))["alert"].to_list() == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--per tenent", "Did you mean `tenant`"),
        ("--per time", "--per"),
        ("--false-alarms 5", "--false-alarms"),
        ("--false-alarms nan", "--false-alarms"),
        ("--warm-up 0", "--warm-up"),
        ("--settle 1", "--settle"),
        ("--normal-until soon", "--normal-until"),
        ("-o events.csv", "is a file"),
    ],
)
def test_bad_options_are_refused(cli, file, options, words):
    outcome = cli("scan", file, OPTIONS, options)
    assert outcome.status == 2
    assert words in outcome.err


def test_the_tables_never_replace_the_input(cli, file):
    outcome = cli("scan", file.rename(file.with_name("windows.csv")), OPTIONS, "-o .")
    assert "would overwrite the input" in outcome.err


@pytest.mark.parametrize("form", ["", "--json"])
@pytest.mark.parametrize(("period", "status"), [("", 1), ("--end 3899", 0)])
def test_an_incident_fails_the_command_if_asked(cli, file, form, period, status):
    usual = cli("scan", file, OPTIONS, "--per tenant", period, form)
    asked = cli("scan", file, OPTIONS, "--per tenant --fail-on-incident", period, form)
    assert (usual.status, asked.status, asked.out) == (0, status, usual.out)
