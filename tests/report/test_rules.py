import numpy as np
import polars as pl
import pytest

import eventscope as es
from tests.report.streams import DAY, at_seconds, daily, with_follower

pytestmark = pytest.mark.usefixtures("quickly")


def rules(events, **settings):
    report = es.report(events, pcim=es.PCIM(**settings))
    return [finding for finding in report.findings if finding.kind == "rule"]


@pytest.mark.parametrize("settings", [{}, {"kind": "poisson-net"}, {"windows": "0..1h,0..12h"}])
def test_hosts_that_differ_only_in_how_busy_they_are_make_no_rule(settings):
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, 41)
    hosts = random.choice(40, 1500, p=shares / shares.sum())
    labels = random.choice(list("abc"), 1500)
    frame = at_seconds(random.uniform(0, 1e5, 1500), label=labels, sequence=hosts)
    assert rules(es.read(frame), **settings) == []


def test_the_ratio_is_to_the_rate_of_the_same_host():
    frame = with_follower(daily([100] * 40, hosts=lambda _: [0.97, 0.01, 0.01, 0.01]), "a", "z", 30)
    [rule] = rules(es.read(frame, by="host"))
    assert rule.facts["ratio"] == pytest.approx(DAY / 30 / 24, rel=0.1)


def test_codes_and_plain_numbers_are_told_with_their_columns():
    steps = np.random.default_rng(0).choice(10**6, 500, replace=False)
    frame = pl.DataFrame({"step": [*steps, *(steps + 5)], "code": [5] * 500 + [4] * 500})
    [rule] = rules(es.read(frame, time="step", label="code"))
    assert rule.text.startswith("`code` = `4` comes within 5 `step` units after `code` = `5` in ")
    assert rule.text.count("Those typically take 5 units.") == 1


def test_the_window_suits_the_typical_lag():
    random = np.random.default_rng(0)
    causes = random.uniform(0, 100 * DAY, 1000)
    lags = np.where(random.random(1000) < 0.6, 0.008, random.uniform(0, 300, 1000))
    frame = at_seconds([*causes, *(causes + lags)], label=["a"] * 1000 + ["b"] * 1000)
    [rule] = rules(es.read(frame))
    assert rule.facts["wait"] == pytest.approx(0.008, rel=0.01)
    assert rule.facts["far"] <= 0.1


def test_every_kind_of_model_gives_the_same_rules(workload):
    events = es.read(workload("abc"))
    titles = [rule.title for rule in rules(events, kind="poisson-net")]
    assert "`A` is followed by `C`" in titles
    assert titles == [rule.title for rule in rules(events)]


def test_tied_rows_are_not_called_few_events():
    frame = at_seconds([0] * 1500, label=["a", "b"] * 750)
    assert "1,500 events in 2 batches" in es.report(frame).skipped["rules"]
