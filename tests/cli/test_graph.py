import json
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest

import eventscope as es
from tests.report.streams import daily, with_follower

HOSTILE = ["=1+1", '</svg><b x="\\N">&amp;\x1b', ""]


def split(label, far, yes, no):
    return {"test": {"kind": "count", "label": label, "far": far}, "yes": yes, "no": no}


def write_model(trees, **more):
    document = {"format": "eventscope.pcim/1", "clock": "number", "trees": trees, **more}
    Path("m.json").write_text(json.dumps(document))


def test_a_hand_written_model_has_the_edges_of_its_tests(cli):
    low, high = {"rate": 0}, {"rate": 5}
    trees = {"A": high, "B": split("A", 2, high, low), "C": split("B", None, low, high)}
    write_model(trees | {"D": split("A", 4, split("A", 2, low, high), low)})
    fields = ("cause", "effect", "gain", "lag", "direction")
    assert [tuple(map(edge.get, fields)) for edge in cli("graph m.json --json").json["edges"]] == [
        ("A", "B", None, 1, "raises"),
        ("B", "C", None, None, "lowers"),
        ("A", "D", None, 2, "mixed"),
    ]


def test_a_hand_written_sum_has_the_edges_of_its_trees(cli):
    own = {"rate": 1, "ceiling": 9, "trees": [split("A", 2, {"factor": 3}, {"factor": 1})]}
    write_model({"A": {"rate": 1}, "B": {"rate": 1}}, sums={"B": own})
    (edge,) = cli("graph m.json --json").json["edges"]
    assert (edge["cause"], edge["effect"], edge["direction"]) == ("A", "B", "raises")


@pytest.mark.parametrize("options", ["", "--windows 0..1m", "--kind poisson-net"])
def test_learn_gives_the_edges_that_graph_shows(cli, options):
    with_follower(daily([50] * 20), "a", "z", lag=20).write_csv("e.csv")
    cli("learn e.csv --by host -o m.json", options)
    edges = cli("graph m.json --json").json["edges"]
    assert edges == es.load("m.json").graph().to_dicts()
    assert (edges[0]["cause"], edges[0]["effect"], edges[0]["direction"]) == ("a", "z", "raises")
    assert edges[0]["lag"] == (30 if "windows" in options else 20)
    assert cli("graph m.json").out.count("do not prove") == 1


def test_labels_stay_text_in_every_format(cli):
    write_model(
        {
            label: split(HOSTILE[at - 1], 1, {"rate": 1}, {"rate": 0})
            for at, label in enumerate(HOSTILE)
        }
    )
    for suffix in ("csv", "dot", "svg"):
        shown = cli(f"graph m.json -o g.{suffix}")
        assert shown.status == 0
        assert "\x1b" not in shown.out
    assert "'=1+1" in pl.read_csv("g.csv")["cause"]
    assert r'[label="</svg><b x=\"\\N\">&amp;amp;\\x1b"]' in Path("g.dot").read_text()
    texts = {text.text for text in ElementTree.parse("g.svg").findall("{*}text")}
    assert {"=1+1", '</svg><b x="\\N">&amp;\\x1b', "(empty)"} <= texts


def test_no_edges_make_whole_files(cli):
    write_model({"A": {"rate": 1}})
    for suffix in ("csv", "dot", "svg"):
        assert cli(f"graph m.json -o g.{suffix} --json").json == {"edges": []}
    assert pl.read_csv("g.csv").columns[:5] == ["cause", "effect", "gain", "lag", "direction"]
    assert ElementTree.parse("g.svg").findtext("{*}text") == "No edges"


def test_bad_outputs_and_edges_are_refused(cli):
    write_model({"A": {"rate": 1}}, edges=[{"cause": "A", "effect": "X", "direction": "raises"}])
    assert ".dot, .csv, .svg" in cli("graph m.json -o g.png").err
    assert "`X` is used, but has no entry" in cli("graph m.json").err


def test_tied_rows_are_counted_as_events_in_batches(cli):
    Path("e.csv").write_text("time,label\n" + "1,A\n" * 3)
    assert "from 3 events in 1 batch " in cli("learn e.csv --start 0 --end 10 -o m.json").out
    assert "in batches of 3 on average" in cli("rules m.json").out
    write_model({"A": {"rate": 1}}, batches={"A": {"1": 5000, "2": 1}})
    assert "batches" not in cli("rules m.json").out
