"""`learn`, `rules` and `score`, on inputs whose right answers are known."""

import json
import math
from pathlib import Path

import pytest

NO_PRIOR = "--prior-rate 1e-9 --prior-time 1e-9"


def write(name, *lines):
    Path(name).write_text("\n".join(lines) + "\n")


def write_model(trees, clock="number"):
    write("m.json", json.dumps({"format": "eventscope.pcim/1", "clock": clock, "trees": trees}))


def only_rule(cli, options):
    assert cli("learn e.csv -o m.json", NO_PRIOR, options).status == 0
    (rule,) = cli("rules m.json --json").json["rules"]
    return rule


def test_ties_are_one_batch_unless_counted(cli):
    write("e.csv", "time,label", "1,A", "1,A", "1,A")
    batched = only_rule(cli, "--start 0 --end 10")
    assert (batched["rate"], batched["batch"]) == pytest.approx((0.1, 3))
    counted = only_rule(cli, "--start 0 --end 10 --ties count")
    assert (counted["rate"], counted["batch"]) == pytest.approx((0.3, 1))


def test_a_net_is_learned_read_and_scored(cli):
    pairs = [f"{100 * n + lag},{label}" for n in range(50) for lag, label in [(0, "A"), (1, "B")]]
    write("e.csv", "time,label", *pairs)
    learned = cli("learn e.csv -o m.json --kind poisson-net --windows 0..2 --thresholds 4 --json")
    assert "--thresholds has no effect" in learned.err
    summary = learned.json
    assert summary["leaves"] == 2 + summary["features"]
    assert summary["leaves"] == len(cli("rules m.json --json").json["rules"])
    assert "one `A` in the last 2" in cli("rules m.json --target B").out
    scored = cli("score m.json e.csv --json").json
    assert scored["log_likelihood"] == pytest.approx(summary["log_likelihood"])


def test_the_quiet_ending_is_scored(cli):
    write("e.csv", "time,label", "1,A", "2,A")
    write_model({"A": {"rate": 0.2}})
    scored = cli("score m.json e.csv --start 0 --end 10 --json").json
    assert scored["log_likelihood"] == pytest.approx(-5.2189, abs=1e-4)
    assert scored["per_event"] == pytest.approx(-5.2189 / 2, abs=1e-4)
    assert (scored["events"], scored["sequences"], scored["unknown_labels"]) == (2, 1, {})


def test_an_empty_sequence_adds_exposure(cli):
    write("e.csv", "sequence,time,label", "x,1,A", "x,2,A")
    write("spans.csv", "sequence,start,end", "x,0,10", "y,0,10")
    assert only_rule(cli, "--spans spans.csv")["rate"] == pytest.approx(0.1)


def test_a_sequence_has_its_own_start(cli):
    write("e.csv", "sequence,time,label", "x,101,A", "x,105,A")
    write("spans.csv", "sequence,start,end", "x,100,110")
    rule = only_rule(cli, "--spans spans.csv")
    assert (rule["rate"], rule["count"], rule["exposure"]) == pytest.approx((0.2, 2, 10))
    # The exact Poisson interval for a count of 2.
    assert (rule["low"], rule["high"]) == pytest.approx((0.02422, 0.72247), abs=1e-5)


def test_a_hand_written_model_counts_ties_and_keeps_window_edges(cli):
    test = {"kind": "count", "label": "A", "near": 0, "far": 0.2, "at_least": 1}
    write_model({"A": {"rate": 0.1}, "B": {"test": test, "yes": {"rate": 5}, "no": {"rate": 1}}})
    # In floats, 0.7 + 0.2 < 0.9.
    write("e.csv", "time,label", "0.7,A", "0.7,B", "0.9,B", "0.9,B", "0.95,C")
    scored = cli("score m.json e.csv --start 0 --end 1 --json")
    expected = math.log(0.1 * 1 * 5 * 5) - 0.1 - 5 * 0.2 - 0.8
    assert scored.json["log_likelihood"] == pytest.approx(expected)
    assert scored.json["unknown_labels"] == {"C": 1}
    assert "`C` (1)" in scored.err


def test_an_impossible_event_gives_valid_json(cli):
    write_model({"A": {"rate": 0}, "B": {"rate": 0}})
    write("e.csv", "time,label", "1,A", "2,A")
    scored = cli("score m.json e.csv --json").json
    assert (scored["log_likelihood"], scored["impossible_events"]) == (None, 2)
    assert scored["labels"][1]["log_likelihood"] == 0


def test_score_remembers_the_roles(cli):
    rows = [f"2024-01-{day:02} 10:00,{'xy'[day % 2]},{'pqr'[day % 3]}" for day in range(1, 29)]
    write("e.csv", "at,first,second", *rows)
    learned = cli("learn e.csv -o m.json --json --label first --by second --tz Asia/Tokyo").json
    scored = cli("score m.json e.csv --json").json
    assert (scored["events"], scored["sequences"]) == (learned["events"], 3)
    assert scored["log_likelihood"] == pytest.approx(learned["log_likelihood"])


def test_a_model_refuses_events_on_another_clock(cli):
    write_model({"A": {"rate": 1}}, clock="date")
    write("e.csv", "time,label", "1,A", "2,A")
    refused = cli("score m.json e.csv")
    assert refused.status == 2
    assert "dates" in refused.err


def test_labels_cannot_steer_the_terminal(cli):
    write_model({"\x1b[2J[bold]": {"rate": 1}})
    assert "`\\x1b[2J[bold]`" in cli("rules m.json").out


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--windows 2..1", "--windows"),
        ("--windows 0..1h", "--time-unit"),
        ("--windows 0..1 --boundaries 0,1", "not both"),
        ("--boundaries 1", "--boundaries"),
        ("--thresholds 0", "--thresholds"),
        ("--thresholds 1.5", "--thresholds"),
        ("--kappa 0", "--kappa"),
        ("--prior-rate nan", "--prior-rate"),
        ("--prior-time inf", "--prior-time"),
        ("--kind forest", "--kind"),
        ("--tests moon", "--tests"),
        ("--label kind", "kind"),
        ("-o e.csv", "overwrite"),
        ("-o .", "folder"),
        ("-o e.csv/m.json", "Cannot write"),
    ],
)
def test_bad_options_get_one_message(cli, options, named):
    write("e.csv", "time,label", "1,A", "2,A")
    refused = cli("learn e.csv -o m.json", options)
    assert refused.status == 2
    assert named in refused.err.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["e.csv"]


def test_an_unknown_target_gets_the_nearest_labels(cli):
    write_model({"link_down": {"rate": 1}})
    assert "`link_down`" in cli("rules m.json --target linkdown").err


def test_the_true_trees_are_recovered(cli, workload):
    options = "--boundaries 0,1,2,3,4,5,6,7,8,9,10,inf --thresholds 1 --tests count"
    prior = "--prior-rate 0.1 --prior-time 1 --kappa 0.0001"
    assert cli("learn", workload("abc"), "-o m.json --json", options, prior).json["leaves"] == 11
    rates = {(r["label"], r["when"]): r["rate"] for r in cli("rules m.json --json").json["rules"]}
    truth = {
        ("A", "`A` in the last 1; `A` 1 to 2 ago"): 0,
        ("A", "`A` in the last 1; no `A` 1 to 2 ago"): 10,
        ("A", "`B` in the last 1; no `A` in the last 1"): 0,
        ("A", "no `A` or `B` in the last 1"): 0.1,
        ("B", "`B` in the last 1; `B` 1 to 2 ago"): 0,
        ("B", "`B` in the last 1; no `B` 1 to 2 ago"): 10,
        ("B", "`A` in the last 5; no `B` in the last 1"): 0.5,
        ("B", "no `B` in the last 1; no `A` in the last 5"): 0,
        ("C", "`B` in the last 5; `A` in the last 1"): 4,
        ("C", "`B` in the last 5; no `A` in the last 1"): 0.5,
        ("C", "no `B` in the last 5"): 0.02,
    }
    assert rates == pytest.approx(truth, rel=0.25, abs=0.005)


@pytest.mark.parametrize(
    ("kind", "options", "leaves", "log_likelihood"),
    [
        (
            "web",
            "--end 5184000 --windows 0..3600,3600..86400,86400..604800 --thresholds 1 "
            "--prior-rate 3.171e-8 --prior-time 86400",
            1149,
            -5373721.5,
        ),
        (
            "nodes",
            "--end 18576000 --windows 0..0.0166667,0.0166667..1,1..60,60..3600,3600..inf "
            "--thresholds 1,4,16,64 --prior-rate 1.1574e-7 --prior-time 1",
            3016,
            -2441673.4,
        ),
    ],
)
def test_large_models_match_an_independent_program(
    cli, workload, kind, options, leaves, log_likelihood
):
    learned = cli("learn", workload(kind), "-o m.json --json --start 0 --kappa 0.1", options).json
    assert learned["leaves"] == leaves
    assert learned["log_likelihood"] == pytest.approx(log_likelihood, rel=1e-4)


def test_exported_labels_match_the_model_again(cli):
    write("e.csv", "time,label", "1,'=1+1", "2,'@home", "3,'-x")
    write_model({"=1+1": {"rate": 1}, "'@home": {"rate": 1}, "@home": {"rate": 1}})
    scored = cli("score m.json e.csv --json").json
    assert [label["events"] for label in scored["labels"]] == [1, 1, 0]
    assert scored["unknown_labels"] == {"'-x": 1}


def test_score_leaves_the_models_obvious_options_unsaid(cli):
    write("e.csv", "time,label", "1,A", "2,A")
    assert cli("learn e.csv -o m.json").status == 0
    assert "as: --time time --label label --by none\n" in cli("score m.json e.csv").err


def test_an_input_that_a_glob_names_is_not_overwritten(cli):
    write("e.csv", "time,label", "1,A", "2,A")
    assert "overwrite the input" in cli("learn *.csv -o e.csv").err
