"""States of the first format go on without a new warm-up. Never write their fixtures anew."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.cubescope.store import Store
from tests.cubescope.weeks import HOUR, MONDAY, STORED, rates, share_of_batches, weeks

PLAIN, WEEKS = (Path(__file__).parent / f"state-format-1{end}" for end in ("", "-weeks"))
AGE = (pl.col("time") - MONDAY) // HOUR - STORED  # in hours since the state was written


@pytest.fixture(scope="module")
def later():
    return weeks().filter(AGE >= 0)


def judged(events, site="north", state=WEEKS):
    """From the first window after the one that was left open."""
    return es.load(state).update(events).filter(per=site)[1:]


def test_the_position_and_the_open_rows_are_kept(later):
    first = es.load(WEEKS).update(later.filter(AGE < 1)).filter(per="north").row(0, named=True)
    assert first["start"].timestamp() == MONDAY + (STORED - 1) * HOUR
    assert first["events"] == len(weeks().filter(AGE == -1, site="north"))
    assert first["score"] is not None


@pytest.mark.parametrize("state", [PLAIN, WEEKS])
def test_all_but_the_sentinel_is_written_back_as_it_was(state, tmp_path):
    def parts(record):
        if isinstance(record, dict):
            return {name: parts(one) for name, one in record.items() if name != "sentinel"}
        return [*map(parts, record)] if isinstance(record, list) else record

    def assert_within(old, new):
        if isinstance(old, dict):
            for name in old:
                assert_within(old[name], new[name])
        elif isinstance(old, list):
            for pair in zip(old, new, strict=True):
                assert_within(*pair)
        else:
            np.testing.assert_equal(new, old)

    es.load(state).save(tmp_path)
    assert "eventscope.monitor/2" in (tmp_path / "state.json").read_text()
    with Store(state).read() as old, Store(tmp_path).read() as new:
        assert_within(parts(old._record["monitor"]), new._record["monitor"])


def test_the_day_and_the_weekend_are_expected_at_once(later):
    windows = judged(later)
    due = rates(STORED + np.arange(len(windows)))
    assert windows["score"].null_count() == 0
    assert windows["expected"][:6].to_numpy() == pytest.approx(due[:6], rel=0.15)
    assert np.abs(np.log(windows["expected"].to_numpy() / due)).mean() < 0.1


def test_an_ordinary_week_raises_nothing_though_its_sessions_turn_over(later):
    windows = judged(later)
    assert not windows["alert"].any()
    assert (windows["p_value"] < 0.05).mean() < 0.12


def test_a_nightly_job_is_expected_at_once_and_its_slices_within_days(later):
    """The first format knew the job's events, but not which values they have."""
    windows = judged(later, "south")
    nights = windows.filter(pl.col("start").dt.hour() == 2)
    assert nights["expected"].to_list() == pytest.approx(nights["events"].to_list(), rel=0.3)
    assert windows["alert"].sum() <= 4
    assert not windows["alert"][4 * 24 :].any()


@pytest.mark.parametrize("copies", [0, 5])
def test_an_outage_or_a_flood_alerts_in_the_first_window(later, copies):
    events = pl.concat([later.filter(AGE == 1), *[later.filter(AGE == 0)] * copies])
    first = judged(events).row(0, named=True)
    assert first["alert"]
    (volume,) = [one for one in first["reasons"] if one["attribute"] == "volume"]
    assert volume["observed"] == copies * len(later.filter(AGE == 0, site="north"))


def test_a_host_that_stops_is_named(later):
    events = later.filter(AGE < 3, (AGE < 1) | (pl.col("host") != "elm"))
    calm, odd = judged(events).to_dicts()
    assert (calm["alert"], odd["alert"]) == (False, True)
    assert odd["reasons"][0] == {
        "attribute": "host",
        "value": "elm",
        "observed": 0,
        "expected": pytest.approx(0.3 * rates(STORED + 1), rel=0.2),
    }


@pytest.mark.parametrize("age", [3, 16, 3 * 24 + 10])  # an afternoon, a night and a Saturday
def test_a_value_keeps_its_own_cycle(later, age):
    flood = [later.filter(age == AGE, kind="batch")] * 20
    window = judged(pl.concat([later.filter(age + 1 >= AGE), *flood]))[age]
    (reason,) = [one for one in window["reasons"][0] if one["value"] == "batch"]
    due = rates(STORED + age) * share_of_batches(STORED + age)
    assert 0.6 < reason["expected"] / due < 1.7


def test_saving_a_migrated_state_changes_nothing(later, tmp_path):
    es.load(WEEKS).save(tmp_path)
    events = later.filter(AGE < 30)
    assert judged(events, state=tmp_path).equals(judged(events))
