"""Large inputs are sampled: the same way each time, fairly, and never in silence."""

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.report import analysis, prospects
from eventscope.report.sampling import Bounds, merged_bursts, sample_of
from tests.report.streams import DAY, at_seconds, daily, with_follower


def users(count=20_000):
    random = np.random.default_rng(0)
    return at_seconds(
        random.uniform(0, 100 * DAY, count),
        label=random.choice(list("abcd"), count, p=[0.4, 0.3, 0.2, 0.1]),
        sequence=random.integers(400, size=count).astype(str),
    )


def rows(sequences):
    names, labels = sequences.sequence_names.gather(sequences.owners), sequences.label_names
    return set(zip(names, sequences.ticks, np.array(labels)[sequences.labels], strict=True))


def test_many_sequences_are_sampled_whole():
    whole = es.read(users()).sequences()
    assert sample_of(whole, Bounds(20_000, 400, 4)) is None
    kept = sample_of(whole, Bounds(5_000, 400, 3))(whole)
    assert 4_900 < len(kept.ticks) <= 5_000
    names = set(kept.sequence_names)
    assert rows(kept) == {row for row in rows(whole) if row[0] in names and row[2] != "d"}


def test_one_long_sequence_keeps_its_latest_events_and_its_rate():
    whole = es.read(users(), by="none").sequences()
    sample = sample_of(whole, Bounds(5_000, 400))
    kept = sample(whole)
    assert kept.ticks.tolist() == whole.ticks[-5_000:].tolist()
    assert kept.clock.units(int(kept.ends[0] - kept.starts[0])) == pytest.approx(25 * DAY, rel=0.05)
    assert "the last 25% of the period" in sample.note("it is")


def test_a_sampled_page_says_so_and_speaks_for_all_the_events(monkeypatch, briefly):
    monkeypatch.setattr(analysis, "_LEARNED", Bounds(6_000, 400, 100))
    monkeypatch.setattr(prospects, "_FORECAST", Bounds(6_000, 400))
    frame = with_follower(users(), "a", "z", lag=20)
    report = es.report(frame)
    assert report.model.summary()["events"] <= 6_000
    [rule] = report.findings
    assert rule.facts["count"] == (frame["label"] == "z").sum()
    ahead = report._analysis.prospects
    assert ahead.counts["expected"].sum() < len(frame) * ahead.horizon / (100 * DAY) / 3
    assert report._analysis.volume_ahead.each[0].likely == pytest.approx(len(frame) / 100, rel=0.1)
    page = report.to_html()
    assert len(report.notes) == 2
    assert all("of the 400 sequences" in note and note in page for note in report.notes)
    assert es.report(frame, threads=1).to_html() == page


def test_a_burst_becomes_one_batch_in_its_own_sequence_and_label():
    frame = pl.DataFrame(
        {"time": [0, 1, 2, 9, 1, 2], "label": list("aaaaba"), "sequence": list("xxxxxy")}
    )
    whole = es.read(frame, observed="shared").sequences()
    one = whole.clock.ticks(1)
    merged = merged_bursts(whole, gap=2 * one)
    assert rows(merged) == {
        ("x", 0, "a"),
        ("x", one, "b"),
        ("x", 9 * one, "a"),
        ("y", 2 * one, "a"),
    }
    assert merged.sizes.tolist() == [3, 1, 1, 1]


def test_bursts_are_forecast_all_the_same(briefly):
    starts = daily([6] * 150)
    frame = pl.concat(
        starts.with_columns(pl.col("time") + pl.duration(seconds=n)) for n in range(9)
    )
    report = es.report(es.read(frame, by="host"))
    ahead = report._analysis.prospects
    assert "are one burst" in ahead.notes[0]
    each_label = 54 / 4 * ahead.horizon / DAY
    assert ahead.counts["expected"].mean() == pytest.approx(each_label, rel=0.25)
