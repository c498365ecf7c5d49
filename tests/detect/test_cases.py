"""Files on which simpler detectors go wrong. No option is given but for the columns."""

import runpy
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import eventscope as es
from tests.cubescope.turnover import DAY, HOUR, described, ids, sessions
from tests.detect.logs import cyclic, during, hour, incident, log, scan, told

STORIES = (
    *("short_troubles", "morning_export", "nightly_job", "sparse_burst", "flapping", "month_ends"),
    *("silent_host", "slow_spray", "slower_requests", "slow_climb", "two_schedules"),
)


@pytest.fixture
def calm(random):
    return log(random, cyclic(random, 60, 1000))


@pytest.mark.parametrize("name", STORIES)
def test_a_story_gives_its_incidents_and_no_other(shared, name):
    stories, planted = (runpy.run_path(str(shared / f"{n}.py")) for n in ("stories", "planted"))

    def is_right(seed):
        frame, truth = stories["tell"](stories[name], seed)
        verdicts, others = planted["judge"](truth, scan(frame).to_json()["incidents"])
        return all(one["timed"] for one in verdicts) and not others

    # One seed in ten may be wrong, so a wrong one needs four right ones beside it.
    assert is_right(100) or all(map(is_right, range(101, 105)))


def test_three_silent_hours_in_sixty_days(calm):
    assert told(scan(calm.filter(~during(971, 974)))) == [incident("silence", 971, 974, 0.1)]


def test_ten_busy_minutes_in_sixty_days(random, calm):
    flood = log(random, random.uniform(972, 972 + 1 / 6, 19 * 12))
    assert told(scan(calm, flood)) == [incident("burst", 972, 972 + 1 / 6, 0.02)]


@pytest.mark.parametrize("options", [{}, {"window": "1h"}])
def test_an_outage_on_the_first_day_leaves_no_echo(calm, options):
    found = scan(calm.filter(~during(11, 14)), **options)
    assert told(found) == [incident("silence", 11, 14, 0.1)]
    assert not found.windows.filter(pl.col("start").dt.ordinal_day() <= 4)["alert"].any()


@pytest.mark.parametrize("kind", ["silence", "burst"])
def test_what_comes_again_for_five_nights_is_an_incident_each_time(random, kind):
    calm, starts = log(random, cyclic(random, 35, 4000)), [24 * day + 2 for day in range(28, 33)]
    if kind == "silence":
        parts, values = [calm.filter(~during(start, start + 2) for start in starts)], {}
    else:
        values = {"host": "h2"}
        parts = [calm, *(log(random, at + random.uniform(0, 2, 400), **values) for at in starts)]
    found = scan(*parts, window="1h")
    assert told(found) == [incident(kind, start, start + 2, 0.2, **values) for start in starts]
    assert found.incidents["type"].n_unique() == 1
    assert "4 more like it" in found.incidents["text"][0]
    alerts = set(map(hour, found.windows.filter("alert")["start"]))
    assert [bool({start, start + 1} & alerts) for start in starts] == [True] * 5


def test_a_mail_server_that_falls_silent_is_raised_within_hours(shared):
    lost = datetime(2022, 1, 16, 10, tzinfo=UTC)
    frame = pl.read_parquet(shared / "data/streams/alerts_santos.parquet")
    frame = frame.drop("time_label", "event_label")  # They name the attacks.
    frame = frame.filter((pl.col("host") != "mail") | (pl.col("time") < lost.replace(tzinfo=None)))
    silences = es.CubeScope(threads=1).scan(frame).incidents.filter(kind="silence")
    mail = {"attribute": "host", "value": "mail"}
    (one,) = [one for one in silences.to_dicts() if mail in one["slice"]]
    assert abs(one["start"] - lost) < timedelta(hours=1)
    assert one["live"]
    assert timedelta(0) < one["raised"] - lost <= timedelta(hours=8)


def test_a_burst_of_minutes_in_years_of_faults(shared):
    found = es.CubeScope(threads=1).scan(shared / "data/sequences/mira_fatal.csv.gz").incidents
    own = found.filter(pl.col("start").dt.date() == datetime(2014, 9, 5).date())
    one = own.sort("events").row(-1, named=True)
    assert one["kind"] in ("burst", "new")
    assert one["end"] - one["start"] < timedelta(hours=1)


@pytest.mark.parametrize("kind", ["sessions", "ids"])
def test_steady_turnover_is_one_regime_with_no_incident(random, kind):
    makers = {
        "sessions": lambda: sessions(random, 30, 60_000, HOUR),
        "ids": lambda: ids(random, 28, 60_000, 2 * DAY, alive=200),
    }
    frame = described(random, *makers[kind]())
    found = scan(frame, attrs=frame.columns[1:])
    assert (len(found.regimes), found.incidents["text"].to_list()) == (1, [])


@pytest.mark.parametrize(
    ("times", "why"),
    [(np.arange(12), " 12 events"), (np.arange(400) % 4, "at 4 distinct times")],
)
def test_a_short_or_thin_file_is_not_called_calm(cli, times, why):
    pl.DataFrame({"time": times, "host": "ash"}).write_csv("in.csv")
    for command in ("scan in.csv", "report in.csv -o page.html"):
        outcome = cli(command)
        said = " ".join((outcome.out + outcome.err).split())
        assert outcome.status == 0
        assert ("Could not judge" in said, why in said) == (True, True)
        assert "Nothing stands out" not in said


def test_a_bare_series_of_counts(cli, random):
    hours = np.arange(20 * 288) / 12
    rates = 30 * (1 + 0.8 * np.cos((hours - 14) * np.pi / 12))
    rates *= np.select([(hours >= 300) & (hours < 301), (hours >= 420) & (hours < 423)], [5, 0], 1)
    log(random, hours + 1e-8, n=random.poisson(rates)).write_csv("in.csv")
    command = "scan in.csv --count n --attrs none --json"
    found = [
        (
            one["kind"],
            one["slice"],
            *(hour(datetime.fromisoformat(one[e])) for e in ("start", "end")),
        )
        for one in cli(command).json["incidents"]
    ]
    assert found == [("burst", {}, 300, 301), ("silence", {}, 420, 423)]
    assert cli(command, "--fail-on-incident").status == 1
    assert cli(command, "--fail-on-incident --end 2024-01-12").status == 0
