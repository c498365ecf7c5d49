from pathlib import Path

import pytest

import eventscope as es
from eventscope.demo import fleet


def values(finding):
    return {value["value"] for value in finding.facts["values"]}


@pytest.mark.parametrize("seed", range(4))
def test_the_report_finds_what_was_planted_and_nothing_else(seed):
    truth = fleet(seed)
    found = es.report(truth.events, seed=seed).findings
    change, episode, *rules = sorted(found, key=lambda finding: finding.kind)

    assert (change.kind, change.start.date()) == ("change", truth.rollout.start.date())
    assert {truth.rollout.firmware, truth.rollout.alarm} <= values(change)
    assert (episode.kind, episode.start.date()) == ("episode", truth.incident.start.date())
    assert {truth.incident.site, truth.incident.alarm} <= values(episode)
    facts = {(rule.facts["cause"], rule.facts["label"]): rule.facts for rule in rules}
    assert len(rules) == len(truth.triggers)
    for trigger in truth.triggers:
        rule = facts[trigger.cause, trigger.effect]
        assert rule["followed"] == pytest.approx(trigger.chance, abs=0.08)
        assert rule["wait"] == pytest.approx((trigger.soonest + trigger.latest) / 2, rel=0.15)


def test_the_seed_fixes_the_fleet():
    assert fleet(1).events.equals(fleet(1).events)
    assert not fleet(1).events.equals(fleet(2).events)


def test_the_command_says_where_it_wrote_and_what_it_replaced(cli):
    first = cli("demo")
    written = sorted(Path("demo").iterdir())
    assert [path.suffix for path in written] == [".csv", ".html"]
    assert all(str(path) in first.out for path in written)
    assert "Replacing" not in first.err

    again = cli("demo --json")
    assert len(again.json["findings"]) == 5
    assert all(f"Replacing {path}" in again.err for path in written)
