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


def test_times_alone_give_a_timeline_and_two_reasons():
    report = es.report(daily([500] * 30 + [100] * 30).select("time"))
    assert (report.scan, report.model) == (None, None)
    assert [finding.start.day for finding in report.findings] == [31]
    page = report.to_html()
    assert "No column describes the events" in page
    assert "all of one type and in one sequence" in page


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


@pytest.mark.parametrize(
    "seconds",
    [[0], [5] * 100, [0] * 50 + [1] * 50, range(29), range(31), np.arange(200) * 1e-6],
    ids=["one", "one time", "two times", "few", "just enough", "microseconds"],
)
def test_next_to_nothing_still_makes_a_page(seconds):
    labels = np.random.default_rng(0).choice(["a", "b"], len(seconds))
    report = es.report(at_seconds(list(seconds), label=labels))
    assert report.findings == []
    assert "Nothing stands out" in report.to_html()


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
