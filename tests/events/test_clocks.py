import subprocess
import sys
from datetime import UTC, date, datetime, time

import numpy as np
import polars as pl
import pytest

from eventscope.errors import InputError, SettingsError
from eventscope.events import read
from eventscope.events.dates import AmbiguousOrder, parse_dates

MOMENT = datetime(2024, 3, 25, 14, 5, 9, tzinfo=UTC)


def timed(times, **options):
    return read(pl.DataFrame({"time": times}), **options)


def moments(events):
    return [events.clock.moment(tick) for tick in events.stream().ticks]


SPELLINGS = [
    "2024-03-25 14:05:09",
    "2024-03-25T14:05:09.000Z",
    "2024-03-25T16:05:09+02:00",
    "2024-03-25 09:05:09 -0500",
    "2024-03-25 14:05:09+00",
    "2024-03-25 14:05:09 UTC",
    "2024-03-25 14:05:09,000",
    "2024/3/25 14:05:09",
    " 25.03.2024 14:05:09 ",
    "3/25/24 2:05:09 PM",
    "25-Mar-2024 14:05:09",
    "March 25th, 2024 at 2:05:09 p.m.",
    "Mar 25, 2024 @ 14:05:09.000",
    "[25/Mar/2024:15:05:09 +0100]",
    "Mon, 25 Mar 2024 14:05:09 GMT",
    "Mon Mar 25 10:05:09 EDT 2024",
    "20240325T140509Z",
    "2024年3月25日 14:05:09",
    "25/03/2024 14h05:09",
    "2024-03-25 15:05:09 +0100 CET",
    "20240325140509",
    "2024-03-25 15:05:09 BST",
    "2024-03-25 15:05:09 (CET)",
    "26 Mar 2024 12:35:09 AM ACDT",
    "1711375509",
    1711375509.0,
    1711375509_000,
    1711375509_000_000_000,
]


@pytest.mark.parametrize("written", SPELLINGS)
def test_spellings_of_one_moment(written):
    events = timed([written])
    assert moments(events) == [MOMENT]
    assert events.clock.ticks_per_unit == 10**6


def test_a_zone_of_several_countries():
    with pytest.raises(InputError, match=r"row 1: .*CST.* --tz"):
        timed(["2024-03-25 08:05:09 CST"])
    assert moments(timed(["2024-03-25 22:05:09 CST"], tz="Asia/Shanghai")) == [MOMENT]
    assert moments(timed(["2024-03-25 19:35:09 IST"], tz="Asia/Kolkata")) == [MOMENT]
    assert moments(timed(["2024-03-25 08:05:09 CST", "2024-03-25 09:05:09 CDT"])) == [MOMENT] * 2


@pytest.mark.parametrize("month", ["2024-03", "2024/03", "3/2024", "Mar 2024", "March-2024"])
def test_a_month_is_its_first_day(month):
    assert moments(read(pl.DataFrame({"period": [month]}))) == [datetime(2024, 3, 1, tzinfo=UTC)]
    assert read(pl.DataFrame({"period": [month], "day": ["2024-03-25"]})).options.time == "day"
    with pytest.raises(InputError, match="not a date like"):
        timed([month, "2024-03-25"])


def test_a_spreadsheets_days():
    events = read(pl.DataFrame({"date": [45376]}), tz="Asia/Tokyo")
    assert moments(events)[0].isoformat() == "2024-03-25T00:00:00+09:00"
    assert "--epoch excel" in events.read_as()
    assert moments(timed([45376 + 50709 / 86400])) == [MOMENT]
    assert moments(timed([45376.25, 45377])) == [45376.25, 45377]  # perhaps seconds of a day
    assert moments(timed([45376.25], epoch="excel")) == [datetime(2024, 3, 25, 6, tzinfo=UTC)]
    assert moments(read(pl.DataFrame({"date": [45376]}), epoch="none")) == [45376]


def test_mixed_spellings_and_precision():
    events = timed(["2024-03-25 14:05:09", "2024-03-25T15:05:09.25+01:00", "2024-03-26"])
    assert np.diff(events.stream().ticks).tolist() == [250_000, 35_690_750_000]


@pytest.mark.parametrize(
    ("day", "hour"), [("2024-03-25", "14:05:09"), (date(2024, 3, 25), time(14, 5, 9))]
)
def test_date_and_time_in_two_columns(day, hour):
    events = read(pl.DataFrame({"Date": [day], "Time": [hour]}))
    assert (events.options.time, moments(events)) == ("Date,Time", [MOMENT])


def test_day_or_month_first():
    dates = ["01/02/2024 08:30", "03/02/2024 08:30"]
    with pytest.raises(InputError, match=r"row 1: .*--time-format '%d/%m/%Y %H:%M'"):
        timed(dates)
    assert moments(timed(dates, time_format="%m/%d/%Y %H:%M"))[0].month == 1
    settled = timed([*dates, "13/02/2024 08:30"])
    assert [moment.day for moment in moments(settled)] == [1, 3, 13]
    assert settled.options.time_format == "%d/%m/%Y %H:%M"
    with pytest.raises(InputError, match=r"day first, but .* month first"):
        timed(["13/02/2024", "02/13/2024"])
    with pytest.raises(InputError, match="'%y/%m/%d'"):
        timed(["24/03/09", "24/03/10"])


def test_time_format_is_pythons():
    assert moments(timed(["25|03|2024 14.05.09.5"], time_format="%d|%m|%Y %H.%M.%S.%f")) == [
        MOMENT.replace(microsecond=500_000)
    ]


def test_dates_without_a_year_run_across_new_year():
    events = timed(["Dec 31 23:59:59", "Jan  1 00:00:01"])
    assert events.clock.units(events.end - events.start) == 2
    assert "no year" in events.notes[0]


def test_changes_of_the_clocks():
    events = timed(["2020-03-08 02:42:00", "2020-11-01 01:30:00"], tz="America/New_York")
    assert [moment.isoformat() for moment in moments(events)] == [
        "2020-03-08T03:42:00-04:00",
        "2020-11-01T01:30:00-04:00",
    ]
    assert len(events.notes) == 2
    assert events.clock.parse("2020-03-08 02:42", "--at") == events.start


@pytest.mark.parametrize(
    "times",
    [
        ["2024-03-25 14:05:09.000000001", "2024-03-25 14:05:09.000000004"],
        ["1711375509.000000001", "1711375509.000000004"],
        [1711375509_000000001, 1711375509_000000004],
        pl.Series([1711375509_000000001, 1711375509_000000004]).cast(pl.Datetime("ns")),
    ],
)
def test_nanoseconds_are_kept(times):
    events = timed(times)
    assert (events.start, events.clock.ticks_per_unit) == (1711375509_000000001, 10**9)
    assert events.clock.resolution == 3


def test_epoch_can_be_forced_or_refused():
    assert timed([1711375509], epoch="none").clock.kind == "number"
    assert timed([1711375509], time_unit="ms").clock.kind == "number"
    assert moments(timed([60], epoch="s")) == [datetime(1970, 1, 1, 0, 1, tzinfo=UTC)]


def test_decimals_and_halves_are_exact():
    events = timed([0.1, 0.1 + 0.2, 1.0])
    first, second, _ = events.stream().ticks
    assert second - first == events.clock.ticks(0.2)
    assert events.clock.resolution == events.clock.ticks(0.1)
    whole = timed([3, 7]).clock
    assert 2 * whole.ticks(0.5) == whole.ticks(1)


@pytest.mark.parametrize("unit", [0.001, 60, 3600, 86400])
def test_the_unit_does_not_change_the_ticks(unit):
    seconds = np.random.default_rng(0).integers(0, 10**6, 500)
    plain, scaled = timed(seconds), timed(seconds / unit)
    assert scaled.stream().ticks.tolist() == plain.stream().ticks.tolist()
    assert scaled.clock.resolution == plain.clock.ticks(1)


def test_large_integers_are_exact_or_refused():
    assert timed([str(2**53 + 1), str(2**53 + 3)], epoch="none").start == 2**53 + 1
    with pytest.raises(InputError, match="too large"):
        timed([2**62])
    with pytest.raises(InputError, match="too far apart"):
        timed([-(2**61), 2**61])


def test_given_times():
    clock = timed(["2024-03-25"], tz="Europe/Paris").clock
    for when in ("2024-03-25 15:05:09", MOMENT, datetime(2024, 3, 25, 15, 5, 9), 1711375509):
        assert clock.moment(clock.parse(when, "--at")) == MOMENT
    for when in ("soon", "01/02/2024", 5):
        with pytest.raises(SettingsError, match="--at"):
            clock.parse(when, "--at")
    with pytest.raises(SettingsError, match=r"--start.*not a number"):
        timed([1, 2], start="2024-03-25")


def test_rows_without_a_time_are_counted():
    events = timed([*map(str, range(2000)), None, "NA", "soon"])
    assert len(events) == 2000
    assert "1 row whose time cannot be read, such as `soon`" in events.notes[0]
    assert "2 rows with no time" in events.notes[1]
    with pytest.raises(InputError, match="row 2: `2024-02-30`"):
        timed(["2024-02-28", "2024-02-30"])


@pytest.mark.parametrize("origin", [0, 1_600_000_000])
def test_strays(origin):
    times = np.append(origin + np.arange(3000) / 4, [-1e6, 1e11])
    events = timed(times)
    assert len(events) == 3000
    assert events.clock.units(events.end - events.start) == 749.75
    assert "2 rows as strays" in events.notes[0]
    assert len(timed(times, start=-1e6)) == 3002


def test_a_pause_or_a_crowd_is_not_stray():
    assert not timed([*range(5000), 5030]).notes
    assert len(timed([*range(5000), *range(10**6, 10**6 + 6)])) == 5006


def test_clocks_and_options_load_without_polars():
    code = "from eventscope.events import Clock, ReadOptions; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"polars", b"numpy"} & set(loaded.split())


@pytest.mark.parametrize(
    "pieces",
    [
        {"Date": "2024-03-25", "Time": 905},
        {"Time": "090500", "Date": 20240325},
        {"date": "25.03.2024", "hour": 9, "minute": 5},
        {"day": 25, "month": 3, "year": 2024, "hour": 9, "minute": 5, "second": 0},
        {"Year": 2024, "Month": "Mar", "Day": 25, "Time": "09:05"},
        {"year": 2024, "month": 3, "day": 25, "hour": 9, "ts": 1711357500},
        {"date": "2024-03-25", "hour": 9, "ts": 1711357500},
    ],
)
def test_a_clock_in_pieces(pieces):
    frame = pl.DataFrame([pieces])
    events = read(frame)
    assert moments(events) == [datetime(2024, 3, 25, 9, 5, tzinfo=UTC)]
    assert moments(read(frame, **events.options.as_dict())) == moments(events)


def test_a_split_syslog_date():
    events = read(pl.DataFrame({"Month": ["Jun"], "Date": [14], "Time": ["15:16:01"]}))
    assert moments(events) == [datetime(2000, 6, 14, 15, 16, 1, tzinfo=UTC)]


def test_digits_that_may_be_a_date_need_their_pattern():
    frame = pl.DataFrame({"Date": ["240325"], "Time": ["140509"]})
    with pytest.raises(InputError, match="--time-format"):
        read(frame)
    assert moments(read(frame, time_format="%y%m%d %H%M%S")) == [MOMENT]


def test_numbers_that_may_not_be_the_clock_they_seem():
    assert moments(timed([100, 200])) == [100, 200]
    assert "--epoch s" in timed([880_000_000]).notes[0]
    beside = read(pl.DataFrame({"timestamp": [MOMENT], "time": [0.25]}))
    assert "`timestamp` holds dates" in beside.notes[0]


@pytest.mark.parametrize(
    ("unknown", "known"),
    [
        (0, 1711375509),
        ("1970-01-01T01:00:00", "2024-03-25 14:05:09"),
        ("1900-01-01", "2024-03-25 14:05:09"),
        ("0001-01-01T00:00:00", "2024-03-25 14:05:09"),
        ("0000-00-00 00:00:00", "2024-03-25 14:05:09"),
    ],
)
def test_dates_that_stand_for_no_time(unknown, known):
    events = timed([unknown] + [known] * 9)
    assert moments(events) == [MOMENT] * 9
    assert "Set aside 1 row" in events.notes[0]


def test_an_origin_may_be_a_real_date():
    assert len(timed(["1970-01-01", "1972-05-01"])) == 2
    assert len(timed(["1970-01-01", "2024-05-01"], start="1970-01-01")) == 2


@pytest.mark.parametrize(
    "spelling", ["%d.%m.%Y %H:%M:%S%.3f", "%-m/%-d/%Y %-I:%M %p", "%d/%m/%Y", "%m-%d-%Y %H:%M:%S"]
)
@pytest.mark.parametrize("odd_one", [None, "2024-02-03 04:05", "no date"])
def test_a_long_column_reads_as_its_pieces_do(spelling, odd_one):
    minutes = pl.int_range(12_000, eager=True) * 7_919 % 500_000
    text = (minutes * 60_007 + 1_700_000_000_000).cast(pl.Datetime("ms")).dt.strftime(spelling)
    text = text.scatter(5, odd_one)
    whole, pieces = parse_dates(text), [parse_dates(text[at : at + 6000]) for at in (0, 6000)]
    assert whole.local.to_list() == pl.concat([piece.local for piece in pieces]).to_list()
    assert whole.pattern == pieces[0].pattern


def test_one_contrary_row_in_a_long_column_is_refused():
    with pytest.raises(AmbiguousOrder):
        parse_dates(pl.Series(["25/03/2024 10:00"] * 12_000).scatter(5, "03/25/2024 10:00"))
