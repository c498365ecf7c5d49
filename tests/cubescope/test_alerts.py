from datetime import datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from benchmarks import streams
from eventscope.api.cubescope import CubeScope
from eventscope.cubescope import Request
from eventscope.cubescope.results import scan
from eventscope.errors import SettingsError
from eventscope.events.clock import Clock
from tests.naive import cubescope as naive

HOUR, DAY = 3600, 86_400


def hosts(counts, **options):
    """Scans a table with a line for each window and a column for each host."""
    counts = np.asarray(counts)
    window, host = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    ticks = 100 * window + np.random.default_rng(0).integers(0, 100, len(window))
    order = ticks.argsort()
    stream = naive.stream(ticks[order], host[order], start=0, end=100 * len(counts))
    return scan(stream, Request(10, 100, **options))


def poisson(windows, rate=10, size=10):
    return np.random.default_rng(1).poisson(rate, (windows, size))


def alerts(found):
    return found.windows["alert"].arg_true().to_list()


def near(tick):
    """An incident's edges lie at events, and not at those of windows."""
    return pytest.approx(tick, abs=10)


def layout(found):
    return found.segments.select("regime", "windows").rows()


def dated(rates, seconds, start, zone="UTC", **options):
    """Scans Poisson events whose `rates` hold for `seconds` each."""
    random = np.random.default_rng(0)
    steps = np.repeat(np.arange(len(rates)), random.poisson(rates))
    ticks = np.sort(start + steps * seconds + random.integers(0, seconds, len(steps)))
    clock = Clock(kind="date", zone=zone, ticks_per_unit=Fraction(1))
    stream = naive.stream(ticks, random.geometric(0.4, len(ticks)), clock=clock)
    return scan(stream, Request(**options))


def test_the_warm_up_is_not_scored():
    windows = hosts(poisson(30), warm_up=7).windows
    assert windows["score"].is_null().to_list() == [True] * 7 + [False] * 23
    assert windows["p_value"][7:].is_between(0, 1, "right").all()
    assert "warm-up took all 9" in hosts(poisson(9)).notes[0]


def test_a_flat_history_ignores_one_more_event_but_not_a_flood():
    assert alerts(hosts([[100]] * 300 + [[101], [100], [1000], [100]])) == [302]


def test_silence_is_one_incident_and_the_regime_resumes():
    counts = poisson(60)
    counts[40:43] = 0
    found = hosts(counts)
    assert alerts(found) == [40, 41, 42]
    assert found.incidents.select("kind", "start", "end", "events").rows() == [
        ("silence", near(4000), near(4300), 0)
    ]
    reason = found.incidents["reasons"][0][0]
    assert (reason["attribute"], reason["observed"]) == ("volume", 0)
    assert reason["expected"] == pytest.approx(300, rel=0.1)
    assert found.windows["expected"][40:43].to_list() == pytest.approx([100] * 3, rel=0.1)
    assert layout(found) == [(0, 60)]


@pytest.mark.parametrize(("rate", "observed"), [(10, 200), (100, 0)])
def test_the_first_reason_names_the_host(rate, observed):
    counts = poisson(50, rate)
    counts[45, 3] = observed
    found = hosts(counts)
    assert alerts(found) == [45]
    assert found.windows["reasons"][45][0] == {
        "attribute": "a0",
        "value": "3",
        "observed": observed,
        "expected": pytest.approx(rate, rel=0.2),
    }


def test_a_pair_is_a_reason_where_neither_value_is_odd():
    random = np.random.default_rng(0)
    ticks = naive.even_ticks([400] * 40, random)
    user = random.integers(0, 4, len(ticks))
    swapped = (ticks // 100 == 35) & (user < 2)
    found = scan(naive.stream(ticks, user, np.where(swapped, 1 - user, user)), Request(10, 100))
    assert alerts(found) == [35]
    reasons = found.windows["reasons"][35].to_list()
    assert {reason["value"] for reason in reasons[:2]} == {"0 & 1", "1 & 0"}
    assert reasons[0]["attribute"] == "a0 & a1"


def test_incidents_that_look_alike_share_a_type_and_do_not_become_normal():
    counts = poisson(200)
    counts[[50, 51, 150], 3] = 200
    counts[100, 7] = 200
    found = hosts(counts)
    assert found.incidents.select("start", "end", "type").rows() == [
        (near(5000), near(5200), 0),
        (near(10_000), near(10_100), 1),
        (near(15_000), near(15_100), 0),
    ]
    assert alerts(found) == [50, 51, 100, 150]


def test_a_lasting_change_becomes_normal_and_the_return_is_no_incident():
    counts = poisson(200)
    counts[80:140, 3] += 200
    found = hosts(counts, settle=10)
    assert [at for at in alerts(found) if at < 144] == list(range(80, 90))
    assert len(alerts(found)) <= 11  # One may come by chance.
    assert found.windows["new_normal"].arg_true().to_list() == [89, 140]
    assert found.incidents["new_normal"].to_list() == [True]


def test_normal_until_holds_normal_still():
    counts = poisson(100)
    counts[30:, 3] += 200
    found = hosts(counts, normal_until=1000)
    assert found.windows["score"].null_count() == 10
    assert alerts(found) == list(range(30, 100))
    assert found.normal == 0
    with pytest.raises(SettingsError, match="under two windows"):
        hosts(counts, normal_until=150)


def test_ids_that_turn_over_are_still_ordinary_after_normal_until():
    random = np.random.default_rng(100)
    ticks = naive.even_ticks([200] * 160, random)
    ids = random.integers(0, 60, len(ticks)) + 20 * (ticks // 100)
    stream = naive.stream(ticks, ids, random.integers(0, 4, len(ticks)))
    assert len(alerts(scan(stream, Request(10, 100, normal_until=6000)))) <= 2


def test_volume_alone_makes_a_regime_which_is_reused():
    random = np.random.default_rng(0)
    found = hosts(random.poisson(np.repeat([100, 10, 100, 10], 30)[:, None], (120, 5)))
    assert layout(found) == [(0, 30), (1, 30), (0, 30), (1, 30)]
    assert found.segments["change"][1].startswith("volume fell from")
    assert found.regimes.filter(normal=False)["name"][0].startswith(("low volume", "high volume"))


def test_a_regime_that_becomes_like_another_merges_with_it():
    third = [0] * 10 + [30] * 10 + [0] * 10 + [*np.linspace(0, 30, 600)] + [30] * 200
    found = hosts(np.random.default_rng(0).poisson([[50, 50, rate] for rate in third]))
    merged = found.regimes.filter(regime=1)["merged"][0].to_list()
    assert merged
    assert found.segments["regime"][-1] == 1
    assert set(merged) <= set(found.windows["regime"]) - set(found.segments["regime"])


@pytest.mark.parametrize("kind", ["plain", "overdispersed", "daily"])
def test_a_stationary_stream_alerts_at_the_rate_asked_for(kind):
    events = streams.stationary(kind, 3000)
    found = CubeScope("host,alarm", window="1h", false_alarms=0.01).scan(events)
    assert 0.005 < found.windows["alert"].mean() < 0.02
    assert len(found.segments) == 1


def test_nights_weekends_and_a_nightly_job_are_learned_but_an_outage_alerts():
    hours = np.arange(28 * 24)
    rates = (
        100 * np.exp(np.cos(2 * np.pi * (hours - 14) / 24)) * np.where(hours % 168 < 120, 1, 0.3)
    )
    rates[hours % 24 == 23] += 500
    rates[23 * 24 + 14] *= 0.2  # as low as any night
    found = dated(rates, HOUR, streams.MONDAY, window="1h")
    # The job does not shrink on weekends as all else does, which takes two of them to learn.
    assert [at for at in alerts(found) if at >= 14 * 24] == [23 * 24 + 14]


def test_a_day_cut_short_is_judged_on_the_hours_that_it_covers():
    hours = np.arange(40 * 24 + 12)
    found = dated(np.where(hours % 24 < 12, 10, 200), HOUR, streams.MONDAY, window="1d")
    last = found.windows.row(-1, named=True)
    assert (last["partial"], last["alert"]) == (True, False)
    assert last["expected"] == pytest.approx(120, rel=0.15)


@pytest.mark.parametrize(("month", "hours"), [(2, 23), (10, 25)])
def test_a_change_of_the_clocks_does_not_alert(month, hours):
    zone = "America/New_York"
    start = round(datetime(2020, month, 1, tzinfo=ZoneInfo(zone)).timestamp())
    windows = dated([1000] * 24 * 40, HOUR, start, zone, window="1d").windows
    (odd,) = windows.filter(windows["end"] - windows["start"] != timedelta(days=1)).to_dicts()
    assert odd["expected"] == pytest.approx(1000 * hours, rel=0.01)
    assert not windows["alert"].any()


@pytest.mark.parametrize("tick", ["1h", "1d"])
@pytest.mark.parametrize(("last", "alert"), [(500, False), (5000, True)])
def test_a_last_day_of_rounded_dates_alerts_only_on_a_flood(tick, last, alert):
    clock = Clock(kind="date", ticks_per_unit=Fraction(1))
    counts = np.append(np.random.default_rng(0).poisson(500, 40), last)
    stream = naive.stream(np.arange(41) * DAY, ["a"] * 41, clock=clock, weights=counts)
    assert alerts(scan(stream, Request(tick, "1d"))) == [40] * alert
