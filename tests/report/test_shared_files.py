from datetime import date

import pytest

import eventscope as es
from eventscope.report import analysis
from eventscope.report.sampling import Bounds


@pytest.fixture
def report(shared, briefly, monkeypatch):
    """Reports on a file, learning from a small sample, and checks what holds for every page."""
    monkeypatch.setattr(analysis, "_LEARNED", Bounds(25_000, 5_000, 100))

    def make(name, **options):
        made = es.report(es.read(shared / "data" / name, **options))
        assert 1 <= len({finding.title for finding in made.findings}) == len(made.findings) <= 7
        page = made.to_html()
        assert len(page.encode()) < 3_000_000
        assert all(f'id="{finding.evidence}"' in page for finding in made.findings)
        return made

    return make


@pytest.mark.parametrize(
    "name", ["streams/green_taxi_2020.parquet", "as-saved/citibike_2020-0?.csv.gz"]
)
def test_rides_lead_with_march_2020(report, name, quickly):
    made = report(name)
    first = made.findings[0]
    assert date(2020, 3, 10) < first.start.date() < date(2020, 3, 25)
    assert first.facts["rate_after"] < first.facts["rate_before"] / 2
    assert not any("is followed by" in finding.title for finding in made.findings)


def test_the_taxis_collapse_is_one_change(report, without_rules):
    found = report("streams/green_taxi_2020.parquet").findings
    [fall] = (one for one in found if one.start and one.start.date() < date(2020, 4, 1))
    assert fall.title.startswith("Events fell ")
    assert fall.facts["rate_after"] == pytest.approx(fall.facts["rate_before"] / 8, rel=0.3)


def test_an_alert_feed_leads_with_its_attack(report, without_rules):
    first = report("streams/alerts_fox.parquet", ignore="time_label,event_label").findings[0]
    assert first.kind == "episode"
    assert "`host` = `intranet_server`" in first.title


def test_the_help_desk_shows_its_process(report):
    made = report("sequences/helpdesk.csv.gz")
    titles = [finding.title for finding in made.findings]
    assert "`Take in charge ticket` is followed by `Resolve ticket`" in titles
    assert sum(finding.kind == "rule" for finding in made.findings) >= 2  # beside its incidents
    assert made.skipped == {}


@pytest.mark.parametrize(
    ("name", "skipped"),
    [("sequences/mira_fatal.csv.gz", []), ("sequences/taxi/dev.csv.gz", ["regimes", "forecast"])],
)
def test_a_part_is_skipped_only_where_it_cannot_run(report, name, skipped):
    assert list(report(name).skipped) == skipped
