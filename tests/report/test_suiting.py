"""Events that suit one method, or neither, still make a page that says why."""

import numpy as np
import polars as pl
import pytest

import eventscope as es
from tests.report.streams import at_seconds, daily

pytestmark = pytest.mark.usefixtures("briefly")


@pytest.mark.parametrize("seed", range(2))
def test_a_steady_stream_has_no_findings(seed):
    assert es.report(es.read(daily([150] * 60, seed), by="host")).findings == []


def test_times_alone_are_scanned():
    report = es.report(daily([500] * 30 + [100] * 30).select("time"))
    assert (list(report.skipped), report.unjudged) == (["rules"], None)
    assert [finding.title for finding in report.findings] == ["Events fell by 80% on 31 Jan 2024"]
    assert "all of one type and in one sequence" in report.to_html()


def test_sequences_with_their_own_clocks_are_not_scanned():
    random = np.random.default_rng(0)
    times = random.exponential(1, (40, 20)).cumsum(axis=1)
    frame = pl.DataFrame(
        {
            "sequence": np.repeat(np.arange(40), 20),
            "time": (times - times[:, :1]).ravel(),
            "label": random.choice(["a", "b"], 800),
        }
    )
    report = es.report(frame)
    assert list(report.skipped) == ["regimes", "forecast"]
    assert "own clock" in report.skipped["regimes"]
    assert report.unjudged == f"Could not judge what is odd. {report.skipped['regimes']}"


def barely(seconds):
    labels = np.random.default_rng(0).choice(["a", "b"], len(seconds))
    return es.report(at_seconds(list(seconds), label=labels))


@pytest.mark.parametrize(
    ("seconds", "why"),
    [
        ([0], "With 1 event,"),
        ([5] * 100, "all have the same time"),
        ([0] * 50 + [1] * 50, "2 distinct times"),
        (range(29), "With 29 events,"),
    ],
    ids=["one", "one time", "two times", "few"],
)
def test_next_to_nothing_could_not_be_judged(seconds, why):
    report = barely(seconds)
    assert (report.findings, report.to_json()["incidents"]) == ([], [])
    for shown in (report.to_html(), report._repr_html_(), report.to_json()["unjudged"]):
        assert "Could not judge" in shown
        assert why in shown
        assert "Nothing stands out" not in shown
    assert "<b>Nothing" not in report.to_html()


@pytest.mark.parametrize(
    "seconds", [range(31), np.arange(200) * 1e-6], ids=["just enough", "microseconds"]
)
def test_nothing_stands_out_in_a_little_that_was_checked(seconds):
    report = barely(seconds)
    assert (report.findings, report.unjudged) == ([], None)
    for shown in (report.to_html(), report._repr_html_()):
        assert "Nothing stands out" in shown
        assert "Could not judge" not in shown


def test_a_limit_skips_a_default_method_but_fails_a_given_one(monkeypatch):
    def refuse(*arguments, **options):
        raise es.LimitError("Too much.")

    monkeypatch.setattr(es.PCIM, "fit", refuse)
    events = es.read(daily([100] * 20))
    assert es.report(events).skipped == {"rules": "Too much."}
    with pytest.raises(es.LimitError):
        es.report(events, pcim=es.PCIM(kappa=0.1))


def test_a_given_monitor_brings_its_own_attributes(without_rules):
    frame = daily([400] * 60, hosts=lambda at: [0.7, 0.1, 0.1, 0.1] if at >= 30 else None)
    report = es.report(es.read(frame, by="none"), cubescope=es.CubeScope(attrs="label"))
    assert report.findings == []
    assert report.to_json()["settings"]["attrs"] == ["label"]
