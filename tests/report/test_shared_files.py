from datetime import date

import pytest

import eventscope as es


def report(shared, name, **options):
    return es.report(es.read(shared / "data" / name, **options))


@pytest.mark.parametrize(
    "name",
    [
        "streams/green_taxi_2020.parquet",
        "as-saved/green_tripdata_2020-03.csv.gz",
        "as-saved/citibike_2020-0?.csv.gz",
    ],
)
def test_rides_lead_with_march_2020(shared, name, quickly):
    made = report(shared, name)
    first = made.findings[0]
    assert date(2020, 3, 10) < first.start.date() < date(2020, 3, 25)
    assert first.facts["rate_after"] < first.facts["rate_before"] / 2
    assert not any("is followed by" in finding.title for finding in made.findings)


def test_an_alert_feed_leads_with_its_attack(shared, quickly):
    first = report(shared, "streams/alerts_fox.parquet", ignore="time_label,event_label").findings[
        0
    ]
    assert first.kind == "episode"
    assert "`host` = `intranet_server`" in first.text


def test_the_help_desk_shows_its_process(shared):
    titles = [finding.title for finding in report(shared, "sequences/helpdesk.csv.gz").findings]
    assert "`Take in charge ticket` is followed by `Resolve ticket`" in titles
    assert "`Resolve ticket` is followed by `Closed`" in titles


@pytest.mark.parametrize(
    ("name", "skipped"),
    [
        ("sequences/alarms_18/alarms.csv.gz", []),
        ("sequences/mira_fatal.csv.gz", []),
        ("sequences/movie_ratings.csv.gz", []),
        ("sequences/taxi/dev.csv.gz", ["regimes", "forecast"]),
        ("streams/alerts_santos.parquet", []),
        ("streams/cubescope_12321.csv.gz", ["rules"]),
        ("streams/kdd99.parquet", ["forecast"]),
        ("streams/online_retail.parquet", []),
    ],
)
def test_every_file_makes_a_page_with_evidence_for_each_finding(shared, name, skipped):
    made = report(shared, name, time="row" if "kdd" in name else None)
    assert list(made.skipped) == skipped
    assert 1 <= len({finding.title for finding in made.findings}) == len(made.findings) <= 7
    page = made.to_html()
    assert len(page.encode()) < 3_000_000
    assert all(f'id="{finding.evidence}"' in page for finding in made.findings)
