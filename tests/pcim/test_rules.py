import math

import pytest

from eventscope.events.clock import Scale
from eventscope.pcim.context_tests import ElapsedTest
from eventscope.pcim.model import CountTest, Feature, Leaf, Model, Split
from eventscope.pcim.rules import rules
from eventscope.pcim.wording import spoken_conditions, spoken_rate

DATES = Scale("date")
MODEL = Model(
    DATES,
    {
        "down": [Leaf(1e-5, 10, 1e6)],
        "flap": [
            Split(CountTest("down", 0, 300, 1), 1, 2, 90.0),
            Split(CountTest("down", 0, 60, 1), 3, 4, 10.0),
            Split(CountTest("flap", 0, 300, 1), 5, 6, 5.0),
            Leaf(0.1, 60, 600),
            Leaf(0.0125, 30, 2400),
            Leaf(0, 0, 97_000),
            Leaf(1e-5, 9, 900_000),
        ],
    },
)


def test_rules_leave_out_implied_conditions():
    assert [rule.when for rule in rules(MODEL)] == [
        "always",
        "`down` in the last 1 min",
        "`down` in the last 5 min; no `down` in the last 1 min",
        "no `down` or `flap` in the last 5 min",
        "`flap` in the last 5 min; no `down` in the last 5 min",
    ]


def test_lift_is_over_the_mean_and_an_empty_leaf_is_uncertain():
    first, *_, empty = rules(MODEL, "flap")
    assert first.lift == pytest.approx(0.1 / (99 / 1e6))
    assert (empty.low, empty.high) == pytest.approx((0, -math.log(0.025) / 97_000))


def test_a_net_tells_what_one_event_does_where_windows_overlap():
    features = [
        Feature("down", 0, far, math.log(factor) / math.log1p(1 / far), 7, 50.0, gain)
        for far, factor, gain in [(60, 400, 90.0), (300, 0.5, 4.0)]
    ]
    net = Model(DATES, {"down": [Leaf(1)], "flap": [Leaf(0.01, 20, 1000)]}, {"flap": features})
    assert [(rule.when, rule.rate, rule.lift) for rule in rules(net, "flap")] == [
        ("one `down` in the last 1 min", pytest.approx(2), pytest.approx(100)),
        ("at rest", 0.01, 0.5),
        ("one `down` 1 min to 5 min ago", pytest.approx(0.005), pytest.approx(0.25)),
    ]


def test_rates_in_words():
    assert spoken_rate(1 / 1200, DATES) == "3 per hour"
    assert spoken_rate(2, Scale("number", time_unit="h")) == "2 per hour"
    assert spoken_rate(0.25, Scale("number")) == "0.25"


@pytest.mark.parametrize(
    ("near", "age"),
    [(3600, "1 h to 15 days ago"), (15 * 86400 - 240, "15 days ago, to within 4 min")],
)
def test_two_bounds_on_the_last_event_read_as_one(near, age):
    conditions = [(ElapsedTest(15 * 86400), True), (ElapsedTest(near), False)]
    assert spoken_conditions(conditions, DATES) == f"the last event was {age}"
