"""The forecast of volume keeps the rhythm, and its record is one that it could have had."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.report.volume_ahead import _stretch, volume_ahead
from tests.report.streams import daily, day, timeline_of

WEEK = [400, 400, 400, 400, 400, 100, 0]


def timeline(frame):
    return timeline_of(es.read(frame.select("time")))


def test_the_coming_week_has_its_weekend_and_a_range_that_holds():
    ahead = volume_ahead(timeline(daily(WEEK * 17 + WEEK[:3])))
    assert ahead.edges == [day(122 + at) for at in range(8)]
    assert [one.likely for one in ahead.each] == pytest.approx(WEEK[3:] + WEEK[:3], abs=25)
    tomorrow, week = ahead.stretches
    assert 1_900 < week.estimate.low < sum(WEEK) < week.estimate.high < 2_300
    assert 0.7 < tomorrow.held / tomorrow.tests < 0.95
    assert not tomorrow.runs_narrow
    assert replace(tomorrow, held=tomorrow.tests // 2).runs_narrow
    assert tomorrow.miss < tomorrow.simple_miss


def test_a_last_day_cut_short_is_no_fall():
    frame = daily(WEEK * 8 + WEEK[:5]).filter(pl.col("time") < day(60.2).replace(tzinfo=None))
    ahead = volume_ahead(timeline(frame))
    assert ahead.edges[0] == day(61)
    assert [one.likely for one in ahead.each[:3]] == pytest.approx([100, 0, 400], abs=30)


def test_a_past_flood_does_not_swell_the_forecast():
    ahead = volume_ahead(timeline(daily([200] * 50 + [20_000] + [200] * 9)))
    assert ahead.stretches[-1].estimate.likely == pytest.approx(1_400, rel=0.15)


def test_the_record_does_not_see_the_future():
    events = np.append(np.full(40, 100.0), [300.0] * 3)
    found = _stretch(events, np.full((44, 3), 100.0), lead=0, windows=3, cycle=1)
    assert (found.tests - found.held, found.earlier) == (3, 900)
    assert found.miss == found.simple_miss == pytest.approx((200 + 400 + 600) / found.tests)


def test_a_short_past_gives_no_forecast():
    line = timeline(daily([200] * 60))
    assert volume_ahead(replace(line, edges=line.edges[:21], partial=line.partial[:20])) is None


def test_nothing_is_forecast_past_the_calendars_end():
    line = timeline(daily([200] * 60))
    shift = day(0).replace(9999, 12, 30) - line.edges[-1]
    late = replace(line, edges=[edge + shift for edge in line.edges])
    assert volume_ahead(late) is None


def test_the_page_answers_with_the_coming_week_even_with_no_rules():
    page = es.report(daily([1000] * 60).select("time")).to_html()
    [week] = re.findall(r"<b>About (\d),(\d)00 events</b><small>in the next week, likely ", page)
    assert float(".".join(week)) == pytest.approx(7, abs=0.25)
    assert " in the next day</h3>" in page


def test_the_json_holds_the_forecast_of_the_page():
    report = es.report(daily(WEEK * 17 + WEEK[:3]), cubescope=es.CubeScope(window="1d"))
    ahead = report.to_json()["volume_ahead"]
    assert ahead["windows"][0]["start"] == day(122).isoformat()
    assert [one["likely"] for one in ahead["windows"][:4]] == pytest.approx(WEEK[3:], abs=25)
    assert [total["windows"] for total in ahead["totals"]] == [1, 7]
    assert ahead["totals"][1]["low"] < sum(WEEK) < ahead["totals"][1]["high"]
    assert es.report(daily([3]).select("time")).to_json()["volume_ahead"] is None


@pytest.mark.parametrize(
    ("zone", "said"), [(None, "UTC, or as written if they name no zone"), ("UTC", "UTC")]
)
def test_the_page_claims_no_zone_that_it_only_assumed(zone, said):
    events = es.read(daily(WEEK).select("time"), tz=zone)
    assert f"times in {said}<" in es.report(events).to_html()
