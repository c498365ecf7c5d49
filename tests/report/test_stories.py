"""The shared stories, as the report tells them."""

import runpy
from datetime import UTC, datetime, timedelta

import pytest

import eventscope as es

KINDS = {
    "short_troubles": ["episode", "lull"],
    "morning_export": [],
    "nightly_job": ["episode", "lull"],
    "sparse_burst": ["episode"],
    "flapping": ["episode"],
    "month_ends": ["episode"],
    "silent_host": ["lull"],
    "slow_spray": ["incident"],
    "slower_requests": ["change"],
    "slow_climb": ["change"],
    "two_schedules": [],
}


@pytest.fixture
def told(shared, without_rules):
    stories = runpy.run_path(str(shared / "stories.py"))

    def tell(name):
        frame, truth = stories["tell"](stories[name], 101)
        return es.report(es.read(frame)), truth

    return tell


@pytest.mark.parametrize("name", KINDS)
def test_a_storys_incidents_are_its_findings(told, name):
    report, truth = told(name)
    assert sorted(finding.kind for finding in report.findings) == KINDS[name]
    numbers = sorted(number for one in report.findings for number in one.facts["incidents"])
    assert numbers == list(range(len(truth)))
    for finding in report.findings:
        own, planted = (one[finding.facts["incident"]] for one in (report.scan.incidents, truth))
        assert (finding.start, finding.end) == own.select("start", "end").row(0)
        assert finding.facts["slice"] == planted["slice"]
        start, end = (
            datetime.fromisoformat(planted[edge]).replace(tzinfo=UTC) for edge in ("start", "end")
        )
        assert abs(finding.start - start) <= max((end - start) / 5, timedelta(minutes=10))
    page = report.to_html()
    assert all(f'id="{finding.evidence}"' in page for finding in report.findings)
    assert ("Nothing stands out" in page) == (not truth)


def test_slower_requests_are_a_change_of_level(told):
    [change] = told("slower_requests")[0].findings
    assert change.title == "`duration_ms` rose by 70% on 5 Feb 2024"
    assert change.text == "It was typically 425, against a usual 250, and stayed higher to the end."


def test_a_slow_climb_is_a_gradual_rise(told):
    [change] = told("slow_climb")[0].findings
    assert change.title.startswith("Events with `event` = `timeout` rose gradually from ")
    [timeout] = change.facts["values"]
    assert timeout["baseline"] == pytest.approx(0.01, abs=0.005)
    assert timeout["share"] == pytest.approx(0.07, abs=0.01)
