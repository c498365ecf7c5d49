from datetime import datetime, timedelta
from pathlib import Path

import pytest

from eventscope.cli.demo import EVENTS, PAGE
from eventscope.demo import fleet


def values(finding):
    return {value["value"] for value in finding["facts"]["values"]}


def test_the_report_finds_what_was_planted_and_nothing_else(cli):
    truth, found = fleet(1), cli("demo --seed 1 --json").json["findings"]
    change, episode, *rules = sorted(found, key=lambda finding: finding["kind"])

    assert (change["kind"], change["start"][:10]) == ("change", f"{truth.rollout.start:%F}")
    assert {truth.rollout.firmware, truth.rollout.alarm} <= values(change)
    assert episode["kind"] == "episode"
    for edge in ("start", "end"):
        gap = datetime.fromisoformat(episode[edge]) - getattr(truth.incident, edge)
        assert abs(gap) < timedelta(minutes=2)
    assert episode["facts"]["slice"] == {"site": truth.incident.site, "alarm": truth.incident.alarm}
    assert {truth.incident.site, truth.incident.alarm} <= values(episode)
    facts = {(one["cause"], one["label"]): one for one in (rule["facts"] for rule in rules)}
    assert len(rules) == len(truth.triggers)
    for trigger in truth.triggers:
        rule = facts[trigger.cause, trigger.effect]
        assert rule["followed"] == pytest.approx(trigger.chance, abs=0.08)
        assert rule["wait"] == pytest.approx((trigger.soonest + trigger.latest) / 2, rel=0.15)


def test_the_seed_fixes_the_fleet():
    assert fleet(1).events.equals(fleet(1).events)
    assert not fleet(1).events.equals(fleet(2).events)


def test_the_command_says_where_it_wrote_and_what_it_replaced(cli):
    events, page = Path("demo", EVENTS), Path("demo", PAGE)
    page.parent.mkdir()
    page.write_text("old")
    status, out, err = cli("demo")
    assert status == 0
    assert sorted(page.parent.iterdir()) == [events, page]
    assert page.read_text(encoding="utf-8").count('<li id="finding-') == 5
    assert str(events) in out
    assert str(page) in out
    assert f"Replacing {page}" in err
    assert f"Replacing {events}" not in err
