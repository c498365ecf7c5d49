"""What is particular to the kinds `graph`, `conjoint` and `boosted`."""

import itertools
import json
import math

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.events.clock import Scale
from eventscope.pcim.boosted import rounds, shapes, terms
from eventscope.pcim.growth import LEAF, NODE
from eventscope.pcim.histograms import index_columns
from eventscope.pcim.likelihood import score
from eventscope.pcim.merging import best_runs
from eventscope.pcim.model import CountTest, Leaf, Model, Prior, Split, Sum
from eventscope.pcim.states import find_rows, picked
from eventscope.pcim.thinning import thinned_rows
from eventscope.progress import silent
from eventscope.workers import Threads
from tests.naive import boosted as naive
from tests.pcim.worlds import LABELS, packed, random_sequences, random_tree, states_of, stump


@pytest.fixture(params=range(6))
def rng(request):
    return np.random.default_rng(request.param)


def simulated(trees, span, sequences, seed=0):
    truth = es.PCIM.of(Model(Scale("number"), trees), seed=seed)
    return es.read(truth.simulate(span, sequences=sequences), start=0, end=span)


def test_no_cut_into_runs_scores_higher(rng):
    exposures, prior = rng.uniform(1, 50, 7), Prior(0.5, 0.7)
    counts = rng.poisson(exposures * np.sort(rng.exponential(size=7)))

    def total(edges):
        a, b = prior.shape, prior.time
        runs = [(counts[i:j].sum(), exposures[i:j].sum()) for i, j in itertools.pairwise(edges)]
        constant = math.log(0.1) + a * math.log(b) - math.lgamma(a)
        return sum(constant + math.lgamma(a + c) - (a + c) * math.log(b + d) for c, d in runs)

    cuts = (cut for size in range(7) for cut in itertools.combinations(range(1, 7), size))
    best = max(([0, *cut, 7] for cut in cuts), key=total)
    assert [0, *(run.stop for run in best_runs(counts, exposures, prior, 0.1))] == best


def test_either_of_two_causes_is_one_rule_of_a_graph():
    either = [
        Split(CountTest("A", 0, 1, 1), 1, 2),
        Leaf(1),
        Split(CountTest("B", 0, 1, 1), 3, 4),
        Leaf(1),
        Leaf(0.05),
    ]
    events = simulated({"A": [Leaf(0.1)], "B": [Leaf(0.1)], "C": either}, 5000, 1)
    tree, graph = (
        es.PCIM(kind=k, windows="0..1").fit(events).rules("C") for k in ("tree", "graph")
    )
    assert (len(tree), len(graph)) == (3, 2)
    assert ") or (" in graph["when"][0]
    assert graph["count"][0] == tree["count"][:2].sum()
    assert graph["low"][0] < 1 < graph["high"][0]


def test_a_conjoint_tree_lends_rare_labels_what_the_others_show():
    trees = {f"L{number}": stump(f"L{number}", 1, 0.4, 0.002) for number in range(30)}
    train, test = (simulated(trees, 2000, 1, seed) for seed in (0, 1))
    tree, joint = (es.PCIM(kind=k, windows="0..1,0..5").fit(train) for k in ("tree", "conjoint"))
    assert all(joint.model_.tests(label) == [trees[label][0].test] for label in joint.model_.trees)
    assert joint.rules()["rate"].unique().sort().to_list() == pytest.approx([0.002, 0.4], rel=0.25)
    assert joint.score(test).per_event > tree.score(test).per_event + 0.2


def test_a_conjoint_tree_tells_labels_apart():
    events = simulated({"A": [Leaf(0.1)], "B": [Leaf(1)], "C": [Leaf(0.1)]}, 3000, 1)
    a, b, c = es.PCIM(kind="conjoint").fit(events).rules()["rate"]
    assert a == c == pytest.approx(0.1, rel=0.1)
    assert b == pytest.approx(1, rel=0.1)


def holds_of(answers):
    states = states_of(answers, np.ones(len(answers), int))
    return index_columns(states, answers.shape[1]).holds.whole()


def test_each_test_has_the_rows_in_which_it_holds(rng):
    answers = rng.random((700, 70)) < rng.choice([0, 0.005, 0.5, 1], 70)
    bits = np.unpackbits(holds_of(answers).view(np.uint8), axis=1, bitorder="little")
    assert np.array_equal(bits, np.pad(answers.T, ((0, 0), (0, 4))))


def test_a_shape_is_the_best_first_tree(rng):
    answers = rng.random((300, 150)) < rng.uniform(0.1, 0.9, 150)
    real, expected = rng.poisson(np.exp(answers @ rng.normal(0, 0.1, 150))), rng.poisson(9, 300)
    sides = [np.arange(300, dtype=np.uint32).repeat(counts) for counts in (real, expected)]
    banks, opened = shapes.deal(holds_of(answers)), np.array([2, 0])
    assert sorted(banks.tests[banks.tests != LEAF]) == list(range(150))
    tests = banks.tests[opened].ravel()
    offered = np.flatnonzero(tests != LEAF)[::2].copy()
    grower = shapes.Grower(banks, max(map(len, sides)), worth := real.sum() / expected.sum())
    found = grower.grow(sides, opened, offered)
    limits = shapes.LEAVES, shapes.STEADYING, shapes.LEAST_GAIN
    splits = naive.shape(answers[:, tests[offered]], real, worth * expected, *limits)
    assert len(splits) > 3
    assert {node: test for node, test in enumerate(found.tests) if test != LEAF} == {
        node: tests[offered[place]] for node, place in splits.items()
    }


def test_a_term_gives_each_row_its_leaf(rng):
    answers = rng.random((5000, 20)) < 0.5
    tests, yes = np.full(shapes.NODES, LEAF), np.zeros(shapes.NODES, int)
    for size in range(1, shapes.NODES, 2):
        node = rng.choice(np.flatnonzero(tests[:size] == LEAF))
        tests[node], yes[node] = rng.integers(20), size
    term = terms.Term(shapes.Shape(tests, yes), rng.uniform(1, 2, shapes.LEAVES))
    stub = terms.Term(shapes.Shape(np.array([3, LEAF, LEAF]), np.ones(3, int)), term.factors)
    ranks, holds = np.cumsum(tests == LEAF) - 1, holds_of(answers)
    leaves = ranks[[naive.leaf(tests, yes, row) for row in answers]]
    rates, exposures = terms.product(holds, [term, stub, term])[:5000], rng.random(5000)
    assert rates == pytest.approx(term.factors[leaves] ** 2 * term.factors[1 - answers[:, 3]])
    assert terms.sums_by_leaf(terms.leaves_of(holds, term.shape), rates, exposures) == (
        pytest.approx(np.bincount(leaves, rates * exposures, shapes.LEAVES))
    )


def test_expected_events_are_drawn_at_even_steps(rng):
    rates, exposures = rng.exponential(size=(2, 200)) ** 2
    rows = np.empty(100_000, np.uint32)
    drawn = rows[: rounds._draw(rates, exposures, 0.7, 0.25, rows)]
    ends = np.cumsum(rates * exposures * 0.7) + 0.25
    assert drawn.tolist() == ends.searchsorted(np.arange(1, ends[-1])).tolist()
    assert rounds._draw(rates, exposures, 0.7, 0.25, rows[:20]) == 18


def test_thinning_keeps_the_events_and_the_exposure(rng):
    answers, exposures = rng.random((20_000, 4)) < 0.3, rng.integers(1, 1000, 20_000)
    states = states_of(answers, exposures)
    seen = rng.integers(20_000, size=50, dtype=np.int32)
    guide = np.zeros(3, NODE)
    guide["test"], guide["yes"], guide["rate"] = [0, LEAF, LEAF], 1, [0, 30, 1]
    guide["exposure"][1:] = exposures[answers[:, 0]].sum(), exposures[~answers[:, 0]].sum()
    rows, chances = thinned_rows(index_columns(states, 4), exposures * 1.0, seen, guide, 2000)
    assert chances[rows.searchsorted(seen)].tolist() == [1] * 50
    assert len(rows) == pytest.approx(2045, abs=10)
    assert answers[rows, 0].mean() > 0.6
    assert (exposures[rows] / chances).sum() == pytest.approx(exposures.sum(), rel=0.08)
    expected = states_of(answers[rows], exposures[rows])
    assert all(map(np.array_equal, picked(states, rows), expected))


def test_rows_are_found_by_their_keys(rng):
    keys = rng.integers(2**64, size=500, dtype=np.uint64)
    wanted = rng.permutation(500)[:200]
    assert (
        find_rows(keys[:400], keys[wanted]).tolist() == np.where(wanted < 400, wanted, -1).tolist()
    )


def test_the_score_of_sums_matches_the_definition(rng):
    def trees(count):
        return [random_tree(rng, 4, lambda rng: rng.uniform(0.5, 2)) for _ in range(count)]

    sums = {label: Sum(0.5, 3.0, trees(5), follows_common=label != "B") for label in LABELS}
    summaries = dict(zip(LABELS, trees(3), strict=True))
    model, sequences = (
        Model(Scale("number"), summaries, sums=sums, common=trees(3)),
        random_sequences(rng),
    )
    scored = score(model, packed(sequences), Threads(2), silent)
    assert scored.log_likelihood == pytest.approx(naive.log_likelihood(model, sequences))


def test_boosting_finds_little_in_noise():
    trees = {label: [Leaf(0.2)] for label in LABELS}
    train, test = (simulated(trees, 3000, 1, seed) for seed in (0, 1))
    tree, boosted = (es.PCIM(kind=kind).fit(train).score(test) for kind in ("tree", "boosted"))
    assert boosted.per_event == pytest.approx(tree.per_event, abs=0.01)


def test_a_ticket_that_is_never_closed_does_not_ruin_the_score():
    rng = np.random.default_rng(0)
    opened = rng.uniform(0, 9000, 600)
    waits = np.where(rng.random(600) < 0.5, rng.uniform(0, 60, 600), rng.uniform(60, 60.5, 600))
    tickets = pl.DataFrame(
        {
            "sequence": np.tile(np.arange(600), 2),
            "time": np.concatenate([opened, opened + waits]),
            "label": ["open"] * 600 + ["close"] * 600,
        }
    )
    model = es.PCIM(kind="boosted").fit(es.read(tickets, observed="since-first"))
    forgotten = model.read(tickets.head(1).with_columns(time=0.0), end=5000)
    assert -model.score(forgotten).log_likelihood < 100


def test_validation_events_decide_when_to_stop(cli, tmp_path):
    linked = {"A": [Leaf(0.2)], "B": stump("A", 1, 2, 0.05)}
    worlds = {"train": linked, "like": linked, "unlike": {**linked, "B": stump("A", 1, 0, 0.5)}}
    for seed, (name, trees) in enumerate(worlds.items()):
        truth = es.PCIM.of(Model(Scale("number"), trees), seed=seed)
        truth.simulate(1500).write_csv(tmp_path / f"{name}.csv")
    for name in ("like", "unlike"):
        learned = cli(
            f"learn train.csv --kind boosted --validation {name}.csv -o {name}.json --json"
        )
        scored = cli(f"score {name}.json train.csv --json")
        assert learned.json["log_likelihood"] == pytest.approx(scored.json["log_likelihood"])
    like, unlike = (
        es.load(tmp_path / f"{name}.json").model_.sums["B"] for name in ("like", "unlike")
    )
    assert like.ceiling > 1.5
    assert not unlike.trees
    assert "summary" in cli("rules like.json").out
    for name in ("like", "unlike"):
        options = f"train.csv --kind boosted --validation {name}.csv --json"
        tested = cli("backtest", options, "--target B --horizon 0.5 --at 1400 --samples 20").json
        assert (tested["models"][0]["auc"] > 0.7) == (name == "like")
    made = cli("report", options, "-o page.html").json
    assert made["settings"]["validation"] == "unlike.csv"
    assert "--validation unlike.csv" in (tmp_path / "page.html").read_text()
    assert "not used" in cli("learn train.csv --validation like.csv -o tree.json").err
    (tmp_path / "other.csv").write_text("sequence,time,label\n0,1,X\n0,2,X\n")
    refused = cli("learn train.csv --kind boosted --validation other.csv -o m.json")
    assert (refused.status, "--validation has no event" in refused.err) == (2, True)


TEST = {"kind": "count", "label": "Z", "far": 1}
SUM = {"rate": 1, "ceiling": 2}


@pytest.mark.parametrize(
    ("parts", "complaint"),
    [
        ({"trees": {"A": {"factor": 2}}}, "a rate in trees"),
        ({"trees": {"A": {"rate": 1, "shared": 1}, "B": {"rate": 2, "shared": 1}}}, "one rate"),
        ({"sums": {"A": SUM | {"trees": [{"rate": 2}]}}}, "a factor in sums"),
        ({"sums": {"A": SUM | {"trees": [{"factor": 0}]}}}, "greater than 0"),
        ({"sums": {"A": SUM | {"rate": 3, "trees": []}}}, "no less than the rate"),
        ({"sums": {"Z": SUM | {"trees": []}}}, "`Z` is used"),
        (
            {
                "sums": {
                    "A": SUM
                    | {"trees": [{"test": TEST, "yes": {"factor": 2}, "no": {"factor": 1}}]}
                }
            },
            "`Z` is used",
        ),
    ],
)
def test_a_faulty_file_is_refused(parts, complaint, tmp_path):
    whole = {"format": "eventscope.pcim/1", "clock": "number", "trees": {"A": {"rate": 1}}}
    (tmp_path / "m.json").write_text(json.dumps(whole | parts))
    with pytest.raises(es.InputError, match=complaint):
        es.load(tmp_path / "m.json")
