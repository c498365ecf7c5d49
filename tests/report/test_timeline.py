"""Nights are no news, and the timeline stays true at every depth."""

from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.report.closer import closer_views
from eventscope.report.rhythm import rhythm
from eventscope.report.timeline import Timeline
from tests.report.streams import daily, near, timeline_of

HOUR, IN_UTC = pl.col("time").dt.hour(), pl.col("time").dt.replace_time_zone("UTC")


def scanned(frame, **options):
    events = es.read(frame.drop("label"), label="none", by="none")
    return es.report(events, cubescope=es.CubeScope(**options))


def test_finer_steps_hold_every_event_across_a_change_of_clocks():
    frame = daily([500] * 40).with_columns(IN_UTC + timedelta(days=50))
    events = es.read(frame, tz="America/New_York")
    views = closer_views(timeline_of(events))
    [hourly] = (view for view in views if view.window == 3600)
    assert all(view.events.sum() == len(frame) for view in views)
    assert sum(edge.date().isoformat() == "2024-03-10" for edge in hourly.edges) == 23
    by_hour = frame.group_by(pl.col("time").dt.truncate("1h")).len().sort("time")["len"]
    assert hourly.events[hourly.events > 0].tolist() == by_hour.to_list()


def test_only_a_real_daily_round_is_drawn():
    frame = daily([2000] * 21)
    assert rhythm(timeline_of(es.read(frame))) is None
    office = frame.filter(HOUR.is_between(9, 14) | (pl.int_range(pl.len()) % 10 == 0))
    found = rhythm(timeline_of(es.read(office.with_columns(IN_UTC), tz="Asia/Tokyo")))
    assert found.busiest == (18, 0)
    assert found.rows["Tue"][20] == pytest.approx(2000 / 24, rel=0.2)


def test_a_quiet_night_is_no_lull_but_a_quiet_noon_is():
    frame, date = daily([6000] * 5), pl.col("time").dt.day()
    nights = frame.filter(HOUR >= 3)
    assert [one for one in scanned(nights, window="30m").findings if one.kind == "lull"] == []
    noon = frame.filter(~((date == 4) & HOUR.is_between(12, 14)))
    [lull] = scanned(noon, window="30m").findings
    assert lull.title.startswith("Events stopped on 4 Jan 2024, ")
    assert near(lull.start, 3.5, minutes=2)
    assert near(lull.end, 3.625, minutes=2)


def test_a_night_shift_is_a_rhythm_and_no_change():
    host = pl.when(HOUR < 8).then(pl.lit("backup")).otherwise("host").alias("host")
    [finding] = scanned(daily([6000] * 3).with_columns(host), window="30m").findings
    assert finding.title == "The mix of events follows the time of day"


def test_regimes_are_lettered_with_no_gap():
    events = es.read(daily([100] * 9))
    scan = es.CubeScope(window="1d").scan(events)
    segments = pl.DataFrame({"windows": [3, 2, 1, 3], "regime": [0, 3, 0, 5]})
    merged = SimpleNamespace(windows=scan.windows, segments=segments, settings=scan.settings)
    timeline = Timeline.of_scan(merged, events.stream())
    assert [segment.regime for segment in timeline.segments] == [0, 1, 0, 2]
    assert timeline.scanned_as == (0, 3, 5)


def test_a_row_number_has_no_rate(briefly):
    frame = pl.DataFrame({"row": np.arange(20_000), "host": np.repeat(["ash", "elm"], 10_000)})
    report = es.report(es.read(frame, time="row", label="host", by="none"))
    assert "only numbers the events" in report.skipped["forecast"]
    page = report.to_html()
    assert "50% of the time</p>" in page
    assert "events per" not in page.split('<section id="regimes">')[1].split("</section>")[0]
