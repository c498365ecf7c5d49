"""The tests on the last events, the calendar, covariates and neighbours."""

import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.events.clock import Clock, Scale
from eventscope.forecast import outlook
from eventscope.forecast.present import Present
from eventscope.forecast.tables import Forecaster
from eventscope.pcim import forest, likelihood
from eventscope.pcim.context_tests import (
    CalendarTest,
    CovariateTest,
    ElapsedTest,
    LastTest,
    NeighbourTest,
)
from eventscope.pcim.learning import learn
from eventscope.pcim.likelihood import score
from eventscope.pcim.model import CountTest, Leaf, Model, Split
from eventscope.pcim.settings import Settings
from eventscope.progress import silent
from eventscope.workers import Threads
from tests.naive import pcim as naive
from tests.pcim.worlds import LABELS, packed, random_sequences, random_tree

# A tick is an hour, so that a short sequence crosses days.
HOURS = Clock("date", "Asia/Tokyo", ticks_per_unit=Fraction(1, 3600))
LINKS = [("000", "001"), ("000", "003"), ("002", "003"), ("004", "absent")]
SIZES = {"000": "1", "001": "5", "002": "", "003": "12", "004": "5"}


def random_test(rng):
    label, far = str(rng.choice(LABELS)), 3600 * float(rng.choice([1, 2, 5, math.inf]))
    part, length = [("hour", 24), ("day", 7)][rng.integers(2)]
    return [
        CountTest(label, 0.0, far, 1),
        LastTest(label, int(rng.integers(1, 3))),
        ElapsedTest(far, int(rng.integers(1, 4))),
        NeighbourTest(label, far),
        CalendarTest(part, *sorted(rng.choice(length + 1, 2, replace=False).tolist())),
        CovariateTest("size", equals=str(rng.choice(["5", ""]))),
        CovariateTest("size", at_least=5.0),
    ][rng.integers(7)]


def holds(test, sequences, own, now):
    name, events = f"{own:03}", [event for event in sequences[own].events if event[0] < now]
    match test:
        case CountTest():
            return naive.holds(test._replace(far=test.far / 3600), events, now)
        case LastTest():
            times = sorted({time for time, _ in events})
            return len(times) >= test.back and (times[-test.back], test.label) in events
        case ElapsedTest():
            return sum(now <= time + test.far / 3600 for time, _ in events) >= test.at_least
        case NeighbourTest():
            near = [
                other
                for other in range(len(sequences))
                if tuple(sorted([name, f"{other:03}"])) in LINKS
            ]
            count = CountTest(test.label, 0, test.far / 3600, 1)
            return any(naive.holds(count, sequences[other].events, now) for other in near)
        case CalendarTest():
            local = datetime.fromtimestamp(3600 * now, ZoneInfo("Asia/Tokyo"))
            return test.start <= (local.hour if test.part == "hour" else local.weekday()) < test.end
    size = SIZES.get(name, "")
    return (
        size == test.equals
        if test.at_least is None
        else bool(size) and float(size) >= test.at_least
    )


def naive_log_likelihood(trees, sequences):
    def rate(label, own, now):
        node = trees[label][0]
        while isinstance(node, Split):
            node = trees[label][node.yes if holds(node.test, sequences, own, now) else node.no]
        return node.rate

    total = 0.0
    for own, (events, history, start, end) in enumerate(sequences):
        total -= 3600 * sum(
            rate(label, own, now) for label in trees for now in range(start + 1, end + 1)
        )
        total += sum(math.log(rate(label, own, now)) for now, label in events[history:])
    return total


@pytest.mark.parametrize("seed", range(20))
def test_scoring_and_learning_match_the_definitions(seed, tmp_path):
    rng = np.random.default_rng(seed)
    sequences = random_sequences(rng)
    given = replace(packed(sequences), clock=HOURS, covariates={"size": SIZES}, linked=LINKS)
    trees = {
        label: [
            replace(node, test=random_test(rng)) if isinstance(node, Split) else node
            for node in random_tree(rng, 8, lambda rng: rng.exponential(1e-4))
        ]
        for label in LABELS
    }
    es.PCIM.of(Model(Scale("date", "Asia/Tokyo"), trees, links=LINKS)).save(tmp_path / "m.json")
    stored = es.load(tmp_path / "m.json")
    assert len(stored.rules()) == 27
    scored = score(stored.model_, replace(given, linked=[]), Threads(1), silent)
    assert scored.log_likelihood == pytest.approx(naive_log_likelihood(trees, sequences))

    settings = Settings(
        tests="last,covariate,neighbour", windows="0..2h,0..5h", kappa=1, prior_time="1h"
    )
    model = learn(given, settings, Threads(1), silent).model
    assert model.training["log_likelihood"] == pytest.approx(
        naive_log_likelihood(model.trees, sequences)
    )


def stump(test, yes, no):
    return [Split(test, 1, 2), Leaf(yes), Leaf(no)]


def kinds_asked(model, label):
    return {type(test) for test in model.model_.tests(label)}


def trees_on_a_ladder(rng):
    """Half of their tests ask the age of the last event."""

    def test():
        far = 3600 * float(rng.choice([1, 2, 3, 5, 8, math.inf]))
        return ElapsedTest(far) if rng.random() < 0.5 else random_test(rng)

    return {
        label: [
            replace(node, test=test()) if isinstance(node, Split) else node
            for node in random_tree(rng, 12, lambda rng: rng.exponential(3e-5))
        ]
        for label in LABELS
    }


@pytest.mark.parametrize("seed", range(12))
def test_a_ladder_and_a_tab_change_no_score(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    sequences, trees = random_sequences(rng), trees_on_a_ladder(rng)
    given = replace(packed(sequences), clock=HOURS, covariates={"size": SIZES}, linked=LINKS)
    model = Model(Scale("date", "Asia/Tokyo"), trees)
    assert len(forest.compile_forest(model).ladder) > 2
    dense = score(model, given, Threads(1), silent, fit_seed=0)
    assert dense.log_likelihood == pytest.approx(naive_log_likelihood(trees, sequences))

    monkeypatch.setattr(likelihood, "_FEW_RATES", 0)
    tabbed = score(model, given, Threads(1), silent, fit_seed=0)
    assert tabbed.log_likelihood == pytest.approx(dense.log_likelihood)
    for ours, theirs in zip(tabbed.fit.labels, dense.fit.labels, strict=True):
        assert ours.statistic == pytest.approx(theirs.statistic)
    expected = [[odd.expected for odd in one.fit.surprising_sequences] for one in (tabbed, dense)]
    assert expected[0] == pytest.approx(expected[1])


@pytest.mark.parametrize("seed", range(4))
def test_a_ladder_changes_no_forecast(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    given = replace(packed(random_sequences(rng)), clock=HOURS, covariates={"size": SIZES})
    model = Model(Scale("date", "Asia/Tokyo"), trees_on_a_ladder(rng))
    present = Present(given.only(np.ones(6, bool), 10), 10)

    def forecasts():
        ahead = Forecaster(model, present)
        chances = ahead.probabilities("A in 0..9h then B in 0..12h", "auto", 100).sort("sequence")
        counts = ahead.counts("1d", 50).sort("sequence", "label")
        waits = ahead.next_events().sort("sequence")
        return [*chances["probability"], *counts["expected"], *waits["mean_wait"]]

    on_ladder = forecasts()
    monkeypatch.setattr(outlook, "_MOST_SAVED", 0)
    assert forecasts() == on_ladder
    monkeypatch.setattr(forest, "_MOST_CELLS", 0)
    assert forecasts() == pytest.approx(on_ladder)


def test_a_shared_daily_cycle_is_put_down_to_the_calendar():
    office = stump(CalendarTest("hour", 9, 18), 1 / 600, 1 / 20_000)
    truth = es.PCIM.of(Model(Scale("date", "America/New_York"), {"A": office, "B": office}))
    events = truth.simulate("60d", at="2024-02-15", sequences=3)
    assert events["time"].dt.hour().is_between(9, 17).mean() == pytest.approx(0.952, abs=0.01)
    learned = es.PCIM().fit(es.read(events, tz="America/New_York"))
    assert kinds_asked(learned, "A") == kinds_asked(learned, "B") == {CalendarTest}
    assert learned.rules("A")["when"].to_list() == [
        "from 09:00 to 18:00",
        "not from 09:00 to 18:00",
    ]


def test_a_forecast_follows_the_calendar_through_a_change_of_clocks():
    night = stump(CalendarTest("hour", 0, 6), 1e-5, 0)
    model = es.PCIM.of(Model(Scale("date", "America/New_York"), {"A": night}))
    chance = model.forecast(None, "A in 0..20h", at="2024-03-09T22:00")["probability"][0]
    assert chance == pytest.approx(1 - math.exp(-5 * 3600 * 1e-5))


def test_a_chain_of_labels_is_learned_and_forecast():
    follows = {"A": "B", "B": "C", "C": "A"}
    trees = {label: stump(LastTest(before), 1, 0.01) for before, label in follows.items()}
    truth = es.PCIM.of(Model(Scale("number"), trees))
    learned = es.PCIM().fit(truth.simulate(5000))
    assert {label: learned.model_.tests(label)[0] for label in trees} == {
        label: tree[0].test for label, tree in trees.items()
    }
    long_ago = pl.DataFrame({"time": [1, 2, 3], "label": ["C", "B", "A"]})
    assert truth.next_event(long_ago, at=1e6).row(0)[1:3] == ("B", pytest.approx(1 / 1.02))


def test_links_and_covariates_are_remembered(tmp_path):
    rng, began = np.random.default_rng(0), datetime(2024, 1, 1, tzinfo=UTC)
    rows = []
    for pair in range(15):
        for second in rng.uniform(0, 3e6, 40):
            rows += [
                (f"a{pair}", second, "down", "old"),
                (f"b{pair}", second + rng.uniform(1, 50), "lost", "new"),
            ]
    frame = pl.DataFrame(
        [(name, began + timedelta(seconds=second), *rest) for name, second, *rest in rows],
        ["sequence", "time", "label", "make"],
        orient="row",
    )
    links = pl.DataFrame(
        {"a": [f"a{pair}" for pair in range(15)], "b": [f"b{pair}" for pair in range(15)]}
    )
    learned = es.PCIM(tests="covariate,neighbour").fit(
        es.read(frame, links=links, covariates="make")
    )
    assert NeighbourTest in kinds_asked(learned, "lost")
    assert CovariateTest in kinds_asked(learned, "down")
    learned.save(tmp_path / "m.json")
    model = es.load(tmp_path / "m.json")
    assert model.score(frame).log_likelihood == pytest.approx(learned.summary()["log_likelihood"])
    last = frame.filter(label="down").sort("time").row(-1, named=True)
    top = model.forecast(frame, "lost in 0..1h", at=last["time"], samples=100).row(0, named=True)
    assert (top["sequence"], top["probability"] > 0.2) == (last["sequence"].replace("a", "b"), True)


def test_a_covariate_is_its_first_value():
    frame = pl.DataFrame(
        {"sequence": "x", "time": [2, 1], "label": "A", "state": ["closed", "open"]}
    )
    assert es.read(frame, covariates="state").sequences().covariates == {"state": {"x": "open"}}


@pytest.mark.parametrize("kind", ["calendar", "covariate", "neighbour"])
def test_a_test_without_its_data_is_refused(kind):
    with pytest.raises(es.SettingsError, match=f"--tests {kind} needs"):
        es.PCIM(tests=kind).fit(pl.DataFrame({"time": [1, 2], "label": "A"}))
