from eventscope.events.clock import Scale
from eventscope.pcim.model import CountTest, Edge, Leaf, Split
from eventscope.report import outline
from eventscope.report.arcs import arcs

TREE = [
    Split(CountTest("a", 0, 60, 1), 1, 2, gain=50),
    Split(CountTest("b", 0, 5, 1), 3, 4, gain=1),
    Split(CountTest("c", 0, 5, 1), 5, 6, gain=9),
    *(Leaf(count / 10, count, 10) for count in (60, 20, 15, 5)),
]


def test_a_cut_tree_keeps_its_best_questions_and_pools_the_rest(monkeypatch):
    monkeypatch.setattr(outline, "QUESTIONS", 2)
    branches = outline.outline(TREE, Scale("date"))
    conditions = [branch.condition for branch in branches]
    assert conditions == ["`a` in the last 1 min", "`c` in the last 5 s", None]
    assert branches[0].then == outline.Outcome(rate=4, lift=1.6, count=80, finer=2)
    assert [branch.then.rate for branch in branches[1:]] == [1.5, 0.5]


def test_causes_stand_above_their_effects_and_chains_stay_together():
    pairs = "bc", "xy", "ab", "ca", "aa"
    labels, drawn = arcs([Edge(*pair, 9 - at, 1, "raises") for at, pair in enumerate(pairs)])
    assert "".join(labels) == "abcxy"
    assert len(drawn) == 4
