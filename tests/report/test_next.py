"""The section on what is likely next trusts a forecast only as far as its record goes."""

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.forecast.track_record import Backtest
from eventscope.report import prospects
from eventscope.report.verdicts import track_record, verdict
from tests.report.streams import DAY, at_seconds, daily

HOSTILE = "<img src=x>"


def machines(linked):
    """200 machines over 120 days. Where `linked`, each `warn` brings a `fail` a day or so later."""
    random = np.random.default_rng(0)
    hosts, warned = random.integers(200, size=1500).astype(str), random.uniform(0, 120, 1500)
    failed = warned + random.uniform(1, 1.5, 1500) if linked else random.uniform(0, 120, 1500)
    failing = hosts if linked else random.integers(200, size=1500).astype(str)
    days = np.concatenate([warned, failed, [119.0, 120.0]])
    frame = at_seconds(
        days * DAY,
        sequence=[*hosts, *failing, HOSTILE, "0"],
        label=["warn"] * 1500 + ["fail"] * 1500 + ["warn"] * 2,
    )
    return frame.filter(pl.Series(days <= 120))


@pytest.fixture(scope="module")
def unrelated():
    return es.report(machines(linked=False))


def forecasts(report):
    return [finding for finding in report.findings if finding.kind == "forecast"]


def test_a_real_warning_sign_makes_a_finding_that_names_who_is_at_risk():
    frame = machines(linked=True)
    report = es.report(frame)
    (finding,) = forecasts(report)
    assert (finding.facts["label"], finding.facts["horizon"]) == ("fail", DAY)
    lately = frame.filter(pl.col("time") > pl.col("time").max() - pl.duration(hours=36))
    for one in finding.facts["at_risk"]:
        assert one["sequence"] in lately.filter(label="warn")["sequence"]
        assert "`warn` in the last" in one["when"]
    page = report.to_html()
    assert "Clearly better than a simple guess" in page
    assert f'id="{finding.evidence}"' in page
    assert HOSTILE not in page


def test_unrelated_events_make_no_finding_and_the_page_says_so(unrelated):
    assert forecasts(unrelated) == []
    page = unrelated.to_html()
    assert page.count("No better than a simple guess") == page.count("None stands out") == 2
    assert "<details>\n  <summary>Forecasts from the rules, none of which" in page


def test_expected_counts_stand_beside_recent_ones(unrelated):
    found = unrelated._analysis.prospects
    assert len(found.counts) == 2
    for count in found.counts.to_dicts():
        assert count["expected"] == pytest.approx(12.5, rel=0.02)
        assert 4 <= count["low"] < count["expected"] < count["high"] <= 22
        assert 2 < count["least"] < count["expected"] < count["most"] < 30


def record(happened, full):
    cases = pl.DataFrame({"happened": happened, "full": full}).with_columns(
        pl.col("happened").mean().alias(name) for name in ("self-only", "ever-seen")
    )
    return Backtest("a", 1, [0], cases.with_columns(origin=0, sequence=pl.int_range(pl.len())), [])


def test_a_good_order_with_bad_chances_is_not_called_skilled():
    happened = np.arange(1000) < 50
    assert verdict(record(happened, 0.01 + 0.8 * happened)) == "skilled"
    inflated = record(happened, 0.5 + 0.1 * happened)
    assert verdict(inflated) == "ranks"
    assert "ran high" in track_record(inflated)[1]
    assert verdict(record(happened[45:], 0.8 * happened[45:])) == "untested"


@pytest.mark.parametrize(
    ("frame", "options", "reason"),
    [
        (daily([20] * 10), {}, "at least 25 times"),
        (machines(True), {"observed": "own"}, "share no present"),
    ],
)
def test_events_that_do_not_suit_are_skipped_with_the_reason(frame, options, reason, briefly):
    report = es.report(es.read(frame, **options))
    assert reason in report.skipped["forecast"]
    assert reason in report.to_html()


def test_slow_work_is_skipped(monkeypatch, briefly):
    monkeypatch.setattr(prospects, "_MOST_STEPS", 100)
    assert "allow more" in es.report(machines(linked=True)).skipped["forecast"]
