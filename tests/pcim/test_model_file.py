import json
import math

import numpy as np
import pytest

from eventscope.errors import InputError
from eventscope.events.clock import Scale
from eventscope.pcim.loading import load_model
from eventscope.pcim.model import CountTest, Feature, Leaf, Model, Prior, Split
from eventscope.pcim.rules import rules
from eventscope.pcim.saving import model_text
from tests.pcim.worlds import LABELS, random_tree

TEST = {"kind": "count", "label": "A", "near": 0, "far": 2, "at_least": 1}
LEAF = {"rate": 1}


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "m.json").write_text(text, encoding="utf-8")
        return load_model(tmp_path / "m.json")

    return load_text


def document(tree=LEAF, **fields):
    return json.dumps(
        {"format": "eventscope.pcim/1", "clock": "number", "trees": {"A": tree}} | fields
    )


def split(**changes):
    return {"test": TEST | changes, "yes": LEAF, "no": LEAF}


def feature(**changes):
    return {"A": [{"label": "A", "far": 2, "weight": 1} | changes]}


def test_a_net_survives_the_round_trip(load):
    features = [Feature("A", 0, 2, -1.5), Feature("B", 1, math.inf, 0.25, 3, 7.5, 12.0, 1.0)]
    model = Model(
        Scale("number"), {"A": [Leaf(1)], "B": [Leaf(2, 5, 9.0)]}, {"B": features}, {"B": 4.0}
    )
    assert load(model_text(model)) == model


@pytest.mark.parametrize("seed", range(5))
def test_a_model_survives_the_round_trip(load, seed):
    rng = np.random.default_rng(seed)
    model = Model(
        scale=Scale("date", "Europe/Paris"),
        trees={label: random_tree(rng, 9) for label in [*LABELS, 'é "\n']},
        priors={"A": Prior(0.1, 2.0)},
        batches={"B": {1: 5, 3: 2}},
        pools={"C": ["x", "y"]},
        roles={"time": "at", "label": "a,b"},
        training={"events": 3},
    )
    loaded = load(model_text(model))
    assert model_text(loaded) == model_text(model)
    assert rules(loaded) == rules(model)
    assert vars(loaded) | {"trees": None} == vars(model) | {"trees": None}


def test_a_tree_of_any_depth_is_stored(load):
    tree = []
    for depth in range(1500):
        test = CountTest("A", depth, math.inf, 1)
        tree += [Split(test, 2 * depth + 1, 2 * depth + 2, 1.5), Leaf(depth, 1, 2.0)]
    model = Model(Scale("number"), {"A": [*tree, Leaf(0.5, 0, 3.0)]})
    assert load(model_text(model)) == model


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("time,label", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        (document().replace('"rate": 1', '"rate": 1, "rate": 2'), "`rate` is given twice"),
        (document(pools={"A": ["\ud800"]}), "surrogates"),
        ("[]", "not a model"),
        (document(format="eventscope.pcim/2"), "Upgrade"),
        (document(clock="sundial"), "clock"),
        (document(zone="Mars/Olympus"), "zone"),
        (document(trees={}), "trees"),
        (document(roles={"spans": "x.csv"}), "spans"),
        (document(batches={"A": {"0": 1}}), "batches"),
        (document(pools={"Z": ["x"]}), "`Z`"),
        (document({"rate": -1}), "trees.A.rate"),
        (document({"rate": math.nan}), "trees.A.rate"),
        (document({"rat": 1}), "trees.A.rat"),
        (document({"test": TEST, "yes": LEAF}), "yes and no"),
        (document(split(label="Z")), "`Z`"),
        (document(split(near=2)), "far must be greater"),
        (document(split(at_least=0)), "at_least"),
        (document(split(at_least=2**40)), "at_least"),
        (document(features=feature(label="Z")), "`Z`"),
        (document(features={"Z": feature()["A"]}), "`Z`"),
        (document(features=feature(per=0)), "features.A.0.per"),
        (document(ceilings={"Z": 2}), "ceiling of `Z`"),
        (document(features=feature(), ceilings={"A": 0.5}), "ceiling of `A`"),
        (document(features=feature(near=2)), "far must be greater"),
        (document(features=feature(weight="1")), "features.A.0.weight"),
        (document(features=feature(weight=math.inf)), "features.A.0.weight"),
        (document(features=feature(weight=1e7)), "smaller weights"),
        (document(features=feature(far=1e-320, weight=0)), "smaller weights"),
        (document(features=feature(at_least=2)), "at_least"),
        (document(split(), features=feature()), "single rate"),
        (document({"subtree": "1"}, subtrees={"1": split() | {"no": {"subtree": "1"}}}), "twice"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_faulty_file_is_refused_with_the_place(load, text, named):
    with pytest.raises(InputError, match=named):
        load(text)
