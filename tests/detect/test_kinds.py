"""Each kind of incident, with its slice and its times, in both views."""

import numpy as np
import polars as pl
import pytest

from tests.detect.logs import HOURS, cyclic, during, incident, log, raised, scan, steady, told


@pytest.fixture
def calm(random):
    return log(random, cyclic(random, 24, 2400))


def assert_raised(found, by, *words):
    """Once, in the window that ends at the hour `by`. One a month may be raised in vain."""
    ((*_, start, stop),) = told(found)
    ((end, text),) = [one for one in raised(found) if start < one[0] < stop + 4]
    assert len(raised(found)) <= 2
    assert end == by
    assert all(word in text for word in words), text
    assert found.incidents["live"].to_list() == [True]


def test_a_calm_stream_has_nothing(calm):
    found = scan(calm, window="1h")
    assert (told(found), found.unjudged) == ([], None)
    assert len(raised(found)) <= 1


@pytest.mark.parametrize("values", [{}, {"host": "h2"}, {"host": "h2", "event": "list"}])
def test_a_burst(random, calm, values):
    parts = calm, log(random, random.uniform(420.25, 420.75, 600), **values)
    found = scan(*parts, window="1h")
    assert told(found) == [incident("burst", 420.25, 420.75, 0.02, **values)]
    assert_raised(found, 421, "burst", *list(values.values())[:1])
    one = found.incidents.row(0, named=True)
    own = pl.concat(parts).filter(pl.col("time").is_between(one["start"], one["end"], "left"))
    assert one["events"] == len(own.filter(True, **values))
    assert one["expected"] == pytest.approx(85 / [1, 6, 18][len(values)], rel=0.25)
    assert (one["windows"], one["new_normal"], one["p_value"] < 1e-6) == (1, False, True)
    assert "18 Jan 2024, 12:15 to 12:45" in one["text"]


def test_a_drop(random, calm):
    is_lost = during(420, 424) & pl.Series(random.random(len(calm)) < 0.75)
    found = scan(calm.filter(~is_lost), window="1h")
    assert told(found) == [incident("drop", 420, 424, 0.2)]
    assert_raised(found, 421, "Events dropped")


@pytest.mark.parametrize(("values", "by"), [({}, 421), ({"host": "h4"}, pytest.approx(422, abs=1))])
def test_a_silence(calm, values, by):
    is_lost = pl.all_horizontal(during(420, 426), *(pl.col(a) == v for a, v in values.items()))
    found = scan(calm.filter(~is_lost), window="1h")
    assert told(found) == [incident("silence", 420, 426, 0.2, **values)]
    assert found.incidents["events"].to_list() == [0]
    assert_raised(found, by, "stopped", *values.values())


def test_a_new_value(random, calm):
    found = scan(calm, log(random, random.uniform(420, 421, 40), event="purge"), window="1h")
    assert told(found) == [incident("new", 420, 421, 0.1, event="purge")]
    assert_raised(found, 421, "`purge` came for the first time")


def test_a_spread(random):
    """One address, no busier than before, turns from its own two users to all."""
    hours = steady(random, 20, 3000)
    address = random.integers(0, 20, len(hours))
    user = 2 * address + random.integers(0, 2, len(hours))
    is_sprayed = (address == 7) & (hours > 400) & (hours < 408)
    user[is_sprayed] = random.integers(0, 40, is_sprayed.sum())
    names = {
        "ip": np.char.add("ip", address.astype(str)),
        "user": np.char.add("u", user.astype(str)),
    }
    found = scan(log(random, hours, **names), attrs="ip,user", window="4h")
    assert told(found) == [incident("spread", 400, 408, 2, ip="ip7")]
    assert "new values of `user`" in found.incidents["text"][0]
    assert_raised(found, 404, "ip7", "new values of `user`")


@pytest.mark.parametrize("rises", [True, False])
def test_a_step(random, calm, rises):
    more = log(random, cyclic(random, 24, 1200), host="h1").filter(rises == (HOURS >= 300))
    found = scan(calm, more, window="1h")
    assert told(found) == [incident("step", 300, 576, 1, host="h1")]
    assert found.incidents["new_normal"].to_list() == [True]
    assert ("rose" if rises else "fell") + " to a new level" in found.incidents["text"][0]
    assert_raised(found, pytest.approx(302, abs=1), "h1")


def test_a_drift(random):
    hours = steady(random, 90, 600)
    is_late = random.random(len(hours)) < 0.02 + 0.12 * np.clip((hours / 24 - 30) / 60, 0, 1)
    event = np.where(is_late, "timeout", random.choice(["read", "write", "list"], len(hours)))
    found = scan(log(random, hours, event=event))
    assert told(found) == [incident("drift", 720, 2160, 240, event="timeout")]
    assert "rose gradually" in found.incidents["text"][0]


@pytest.mark.parametrize(("kind", "end"), [("burst", 426), ("step", 576)])
@pytest.mark.parametrize("values", [{}, {"host": "h3"}])
def test_a_quantitys_level_counts_though_its_bin_stays(random, calm, kind, end, values):
    is_slow = pl.all_horizontal(during(420, end), *(pl.col(a) == v for a, v in values.items()))
    amounts = pl.Series(250 * random.lognormal(0, 0.04, len(calm)))
    slowed = calm.with_columns(ms=pl.when(is_slow).then(1.5).otherwise(1) * amounts)
    assert slowed["ms"].is_between(200, 500).all()
    found = scan(slowed, attrs="host,event,ms", quantities="ms", window="1h")
    assert told(found) == [incident(kind, 420, end, 1, **values)]
    reason = found.incidents["reasons"][0][0]
    assert (reason["observed"], reason["expected"]) == (pytest.approx(150, abs=8), 100)
    assert_raised(found, pytest.approx(422, abs=1), "`ms`", *values.values())
