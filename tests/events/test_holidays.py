import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.events.holidays import holiday_days


def dates(code, first, last):
    return holiday_days(code, first, last).astype("datetime64[D]").astype(str).tolist()


@pytest.fixture
def frame():
    times = 1_700_000_000 + 600 * np.arange(3000)
    return pl.DataFrame({"time": times, "host": [f"h{at % 3}" for at in range(3000)]})


def test_days_count_from_1970_in_order():
    days = dates("US", 2021, 2022)
    assert days == sorted(set(days))
    assert {"2021-01-01", "2021-07-04", "2021-07-05", "2022-12-25"} <= set(days)


def test_a_region_adds_its_own():
    assert "2024-01-06" in set(dates("de-by", 2024, 2024)) - set(dates("DE", 2024, 2024))


@pytest.mark.parametrize("code", ["XX", "", "Narnia", "utils", "DE-XX", "DE-"])
def test_an_unknown_code_is_refused(code):
    with pytest.raises(es.SettingsError, match="--holidays"):
        holiday_days(code, 2024, 2024)


def test_a_clock_without_dates_is_refused(frame):
    with pytest.raises(es.SettingsError, match="needs dates"):
        es.CubeScope(holidays="US", epoch="none").scan(frame)


def test_the_code_is_stored_shown_and_checked(cli, frame, tmp_path):
    frame.write_csv("in.csv")
    assert cli("scan in.csv --json").json["settings"]["holidays"] is None
    assert cli("scan in.csv --holidays us -o state --json").json["settings"]["holidays"] == "US"
    assert es.CubeScope.load("state").settings_.holidays == "US"
    assert cli("watch in.csv --state state --holidays us").status == 0
    assert "was made with US" in cli("watch in.csv --state state --holidays DE").err
    assert cli("report in.csv --holidays US -o page.html").status == 0
    assert "--holidays US" in (tmp_path / "page.html").read_text()
