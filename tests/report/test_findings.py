import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.report.findings import Finding, foremost
from tests.report.streams import DAY, at_seconds, daily, day, near, with_follower

pytestmark = pytest.mark.usefixtures("quickly")


def findings(frame, **options):
    return es.report(es.read(frame, **options)).findings


def test_quiet_weekends_and_busy_afternoons_are_not_findings():
    frame = daily([900, 900, 900, 900, 900, 250, 0] * 10)
    busy = pl.col("time").dt.hour().is_between(12, 18) | (pl.int_range(pl.len()) % 6 == 0)
    assert findings(frame.filter(busy), by="none") == []


def test_a_fall_in_volume_has_its_date_and_its_rates():
    [fall] = findings(daily([1000] * 30 + [200] * 30))
    assert fall.title == "Events fell by 80% on 31 Jan 2024"
    assert near(fall.start, 30)
    assert (fall.kind, fall.facts["incident"], fall.facts["slice"]) == ("change", 0, {})
    assert fall.facts["rate_before"] * DAY == pytest.approx(1000, rel=0.03)
    assert fall.facts["rate_after"] * DAY == pytest.approx(200, rel=0.05)


def test_a_steps_figures_come_from_just_before_and_just_after(without_rules):
    [fall] = findings(daily([1000] * 30 + [200] * 35 + [*range(200, 300, 2)]))
    assert fall.text == "They went from 1,000 to 200 per day, and stayed lower to the end."


def test_steady_growth_is_no_finding(without_rules):
    assert findings(daily([200 * 1.03**at for at in range(90)]), by="none") == []


def test_a_slide_is_one_finding(without_rules):
    [fall] = findings(daily([2000] * 25 + [800] * 8 + [200] * 30))
    assert fall.kind == "change"
    assert fall.facts["rate_before"] * DAY == pytest.approx(2000, rel=0.03)
    assert fall.facts["rate_after"] * DAY == pytest.approx(200, rel=0.08)
    assert near(fall.start, 25, minutes=24 * 60)


def test_a_step_with_a_change_of_regime_that_is_undone_is_told_once():
    frame = daily([400] * 69, hosts=lambda at: [0.7, 0.1, 0.1, 0.1] if 23 <= at < 46 else None)
    [change] = findings(frame, by="none")
    assert change.title == "Events with `host` = `ash` rose 2.7-fold on 24 Jan 2024"
    assert "from 100 to 280 per day, and stayed higher until 16 Feb 2024." in change.text
    assert "`host` = `ash` went from 25% to 70% of events" in change.text
    assert change.facts["slice"] == {"host": "ash"}


def test_a_flood_on_the_day_of_a_step_is_not_lost_in_it(without_rules):
    flood = at_seconds(30.5 * DAY + np.arange(3000), label=["a"] * 3000, host=["fir"] * 3000)
    found = findings(pl.concat([daily([1000] * 30 + [200] * 30), flood]), by="none")
    assert sorted(finding.kind for finding in found) == ["change", "episode"]


def test_a_weekend_mix_is_one_cycle():
    frame = daily([400] * 70, hosts=lambda at: [0.04, 0.04, 0.04, 0.88] if at % 7 > 4 else None)
    [cycle] = findings(frame, by="none")
    assert cycle.title == "A wave of `host` = `oak` comes on Saturdays and Sundays"


def test_a_burst_names_who_did_it_and_when():
    seconds = 20 * DAY + 9 * 3600 + np.linspace(0, 59, 800)
    flood = at_seconds(seconds, label=list("abcd") * 200, host=["fir"] * 800)
    [burst] = findings(pl.concat([daily([400] * 50), flood]), by="none")
    assert burst.title.startswith("A burst of events with `host` = `fir` on 21 Jan 2024, 09:00")
    assert burst.text == "There were 800 such events, against under 1 expected."
    assert (burst.kind, burst.facts["events"]) == ("episode", 800)
    assert burst.facts["slice"] == {"host": "fir"}
    assert [(one["value"], one["share"]) for one in burst.facts["values"]] == [("fir", 1)]
    assert (burst.start - day(20)).total_seconds() == pytest.approx(9 * 3600, abs=1)
    assert (burst.end - burst.start).total_seconds() == pytest.approx(59, abs=2)


def test_incidents_of_one_type_are_told_once_and_the_greater_type_first(without_rules):
    def flood(number, host, size):
        seconds = (number + 0.5) * DAY + np.linspace(0, 599, size)
        return at_seconds(seconds, label=list("abcd") * (size // 4), host=[host] * size)

    floods = flood(10, "elm", 40), flood(20, "fir", 400), flood(40, "fir", 800)
    fir, elm = findings(pl.concat([daily([400] * 60), *floods]), by="none")
    assert fir.title == "A burst of events with `host` = `fir` on 10 Feb 2024, 12:00 to 12:10"
    assert fir.text.endswith("It also happened on 21 Jan 2024, 12:00 to 12:10.")
    assert (fir.facts["incident"], fir.facts["incidents"]) == (2, [1, 2])
    assert elm.facts["incidents"] == [0]


def test_a_silence_is_found(without_rules):
    [lull] = findings(daily([300] * 20 + [0] * 3 + [300] * 20))
    assert lull.title == "Events stopped from 21 to 23 Jan 2024"
    assert lull.facts["usual"] == pytest.approx(900, rel=0.1)


def test_a_long_silence_misses_only_the_working_days(without_rules):
    week = [700] * 5 + [0, 0]
    [lull] = findings(daily(week * 5 + [0] * 14 + week * 5), label="none", by="none")
    assert lull.facts["usual"] == pytest.approx(10 * 700, rel=0.1)
    assert lull.facts["incidents"] == [0]


def test_the_end_of_a_peak_says_that_it_came_again(without_rules):
    [fall] = findings(daily([900] * 12 + [300] * 100 + [900] * 30))
    assert fall.title in [f"Events fell by {part}% on 13 Jan 2024" for part in (66, 67, 68)]
    assert "stayed lower until 22 Apr 2024" in fall.text


def test_a_rare_value_that_appears_is_no_change_of_mix():
    shares = [[0, 0.333, 0.333, 0.334], [0.015, 0.328, 0.328, 0.329]]
    found = findings(daily([8000] * 44, hosts=lambda at: shares[at >= 14]), by="none", label="none")
    assert [finding.title for finding in found if finding.kind == "change"] == []


def test_counts_weigh_the_volume(without_rules):
    frame = daily([200] * 60).with_columns(
        n=pl.when(pl.col("time").dt.month() == 1).then(1).otherwise(3)
    )
    [rise] = findings(frame, count="n", by="none")
    assert near(rise.start, 31)
    assert rise.facts["rate_after"] * DAY == pytest.approx(600, rel=0.05)


def test_a_trigger_has_its_share_and_its_lag():
    [rule] = findings(with_follower(daily([100] * 40), "a", "z", lag=20), by="host")
    assert rule.title == "`a` is followed by `z`"
    assert " after `a` in 100% of cases, for the same `host`. " in rule.text
    assert "Those typically take 20 s." in rule.text


def test_sessions_are_one_finding_and_not_one_for_each_pair():
    random = np.random.default_rng(0)
    sessions = np.repeat(np.arange(3000), 3)
    frame = at_seconds(
        random.uniform(0, 60 * DAY, 3000)[sessions] + random.uniform(0, 300, len(sessions)),
        label=random.choice(list("abcdefghij"), len(sessions)),
        user=random.integers(200, size=3000)[sessions].astype(str),
    )
    [bunches] = findings(frame, by="user", attrs="label")
    assert bunches.title == "Events come in bunches, whatever their `label`"


def test_dates_are_those_of_the_zone(without_rules):
    frame = daily([1000] * 30 + [200] * 30)
    [fall] = es.report(es.read(frame, tz="Asia/Tokyo")).to_json()["findings"]
    start = datetime.fromisoformat(fall["start"])
    assert abs(start - datetime.fromisoformat("2024-01-31T00:00+09:00")) < timedelta(minutes=30)
    assert start.utcoffset() == timedelta(hours=9)
    assert fall["title"].endswith("on 31 Jan 2024")


def test_a_numeric_clock_speaks_in_its_column(without_rules):
    frame = daily([1000] * 30 + [200] * 30)
    days = (pl.col("time") - pl.col("time").min().dt.date()).dt.total_seconds() / DAY
    report = es.report(es.read(frame.with_columns(step=days).drop("time"), time="step"))
    assert [finding.title for finding in report.findings] == ["Events fell by 80% at `step` 30"]
    [fall] = json.loads(json.dumps(report.to_json(), allow_nan=False))["findings"]
    assert fall["start"] == pytest.approx(30, abs=0.02)


def test_ranking_makes_room_for_other_kinds_and_drops_the_slight():
    rules = [Finding("rule", f"rule {n}", "", 0.9 - n / 100, "") for n in range(6)]
    others = [Finding("change", "change", "", 0.7, ""), Finding("lull", "slight", "", 0.1, "")]
    titles = [finding.title for finding in foremost([*rules, *others])]
    assert titles == ["rule 0", "change", "rule 1", "rule 2", "rule 3"]
