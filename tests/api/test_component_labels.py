import json

import polars as pl
import pytest

import eventscope as es
from eventscope.api.bridge import with_component_labels
from eventscope.events.tallies import MAX_VALUES
from tests.api.planted import KINDS, kinds_of_event


@pytest.fixture(scope="module")
def truth():
    return kinds_of_event(0)


@pytest.fixture(scope="module")
def frame(truth):
    return truth.drop("kind")


@pytest.fixture(scope="module")
def model(frame):
    return es.PCIM(component_labels=True).fit(frame)


def named(model, kind):
    (name,) = (name for name in model.model_.trees if kind in name)
    return name


def labels_by_time(events):
    view = events.sequences()
    return [view.label_names[label] for label in view.labels[view.ticks.argsort()]]


def test_the_planted_kinds_are_the_labels_of_new_events(model):
    new = kinds_of_event(1)
    assert len(model.model_.trees) == len(KINDS)
    assert labels_by_time(model.read(new.drop("kind"))) == [named(model, k) for k in new["kind"]]


def test_the_planted_trigger_is_the_only_edge(model):
    edges = model.graph().filter(pl.col("cause") != pl.col("effect"), direction="raises")
    assert edges.select("cause", "effect").rows() == [
        (named(model, "probe"), named(model, "login"))
    ]


def test_what_only_describes_a_sequence_is_left_out(model):
    used = {tally.attribute for tally in model.model_.components.tallies}
    assert used == {"tool", "path", "user", "level"}


def test_unseen_values_leave_the_choice_to_the_other_attributes(model, truth, frame):
    renamed = frame.with_columns(tool=pl.lit("new"), path=pl.lit(None, pl.String))
    assert labels_by_time(model.read(renamed)) == [named(model, kind) for kind in truth["kind"]]
    strange = renamed.with_columns(user=pl.lit("new"), level=pl.lit("new"))
    assert set(labels_by_time(model.read(strange))) == {named(model, "backup")}  # the largest


def test_names_tell_long_values_apart_and_say_nothing_twice(truth):
    message = "The intrusion detection system reports a suspicious " + pl.col("kind")
    frame = truth.select("time", "sequence", "tool", message=message, again=message)
    names = es.PCIM(component_labels=True, windows="0..2").fit(frame).labels_
    for name, kind in zip(names, ("backup", "login", "probe"), strict=True):
        assert name.count(f"suspicious {kind}") == 1
        assert len(name) < 80


def test_row_order_changes_nothing(model, frame):
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    assert es.PCIM(component_labels=True).fit(shuffled).model_ == model.model_


def test_history_before_the_start_is_labelled_too(model, frame):
    parts = ({"start": 0, "end": 1000}, {"start": 1000, "end": 2000}, {"start": 0, "end": 2000})
    early, late, whole = (model.score(model.read(frame, **part)).log_likelihood for part in parts)
    assert early + late == pytest.approx(whole)


def test_later_rows_change_no_forecast_and_no_backtest(model, frame):
    other = frame.with_columns(
        pl.when(pl.col("time") > 1500).then(pl.lit("odd")).otherwise(name).alias(name)
        for name in ("tool", "path")
    )
    forecasts = [
        model.forecast(each, "c3 in 0..5", at=1500)
        for each in (frame, other, frame.filter(pl.col("time") <= 1500))
    ]
    assert forecasts[0].equals(forecasts[1])
    assert forecasts[0].equals(forecasts[2])
    one, two = (
        es.backtest(each, target="c2", horizon=20, at=1500, origins=1, component_labels=True)
        for each in (frame, other)
    )
    assert one.target == two.target
    assert one.cases["full"].equals(two.cases["full"])
    tables = [with_component_labels(es.read(each), until=1500).annotator for each in (frame, other)]
    assert tables[0] == tables[1]


def test_the_table_is_bounded_whatever_the_attributes_hold(frame, tmp_path):
    many = pl.concat([frame.with_columns(pl.col("time") + 2000 * copy) for copy in range(12)])
    many = many.with_columns(id=pl.int_range(pl.len()) // 3, essay=pl.col("tool") + "x" * 5000)
    events = es.read(many, attrs="tool,id,essay", categories="id")
    model = es.PCIM(component_labels=True, component_count=3, windows="0..2").fit(events)
    assert sum(len(tally.values) for tally in model.model_.components.tallies) <= MAX_VALUES
    model.save(tmp_path / "m.json")
    assert (tmp_path / "m.json").stat().st_size < 200_000


def test_every_command_works_with_no_option_repeated(cli, frame):
    frame.write_csv("e.csv")
    assert cli("learn e.csv --component-labels -o m.json --json").json["labels"] == 3
    assert cli("score m.json e.csv --json").json["events"] == len(frame)
    assert "probe" in cli("rules m.json --target c2").out
    assert "probe" in cli("graph m.json").out
    assert len(cli("forecast m.json e.csv --query 'c2 in 0..5' --json").json["forecasts"]) == 12
    made = cli("simulate m.json --for 500 -o s.csv --json").json["events"]
    assert cli("score m.json s.csv --json").json["events"] == made
    tested = cli("backtest e.csv --component-labels --target c2 --horizon 10 --json").json
    assert tested["target"].startswith("c2: ")
    findings = cli("report e.csv --component-labels -o r.html --json").json["findings"]
    assert any("probe" in one["title"] and "login" in one["title"] for one in findings)


def test_refusals(model, frame):
    with pytest.raises(es.InputError, match="no column `tool`"):
        model.score(frame.drop("tool"))
    with pytest.raises(es.SettingsError, match="not both"):
        es.PCIM(component_labels=True).fit(es.read(frame, label="tool"))
    with pytest.raises(es.SettingsError, match="--attrs"):
        es.PCIM(component_labels=True).fit(frame.select("time"))
    with pytest.raises(es.SettingsError, match="from 2 to 32"):
        es.PCIM(component_labels=True, component_count=99).fit(frame)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda table: table["names"].pop(), "one for each of the names"),
        (lambda table: table["tallies"][0]["other"].__setitem__(0, -1), "greater than or equal"),
        (lambda table: table["tallies"].append(table["tallies"][0]), "only one tally"),
        (lambda table: table["tallies"].clear(), "at least 1"),
        (lambda table: table.update(names=["x"] * 3), "must all differ"),
        (lambda table: table.update(names=["x", "y", "z"]), "not named in components"),
    ],
)
def test_a_damaged_table_is_refused(model, tmp_path, damage, complaint):
    model.save(path := tmp_path / "m.json")
    assert es.load(path).model_.components == model.model_.components
    document = json.loads(path.read_text())
    damage(document["components"])
    path.write_text(json.dumps(document))
    with pytest.raises(es.InputError, match=complaint):
        es.load(path)
