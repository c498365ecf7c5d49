"""The Python interface, as a user meets it."""

import base64
import copy
import inspect
import pickle
import re
from dataclasses import fields
from datetime import timedelta
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from mypy import api as mypy

import eventscope as es
from eventscope.events.options import ReadKeywords

ROLES = {"time": "at", "label": "alarm", "by": "device"}
MARKUP = "</td></svg><script>alert(1)</script>"


@pytest.fixture(scope="module")
def events(alarms):
    marked = alarms.with_columns(pl.col("alarm").replace("link_down", MARKUP))
    return es.read(marked.rename({"device": MARKUP}), **ROLES | {"by": MARKUP})


@pytest.fixture(scope="module")
def things(events):
    model = es.PCIM().fit(events)
    return {
        "events": events,
        "model": model,
        "blank model": es.PCIM(kind=MARKUP),
        "monitor": es.CubeScope(window="1d").fit(events),
        "blank monitor": es.CubeScope(per=MARKUP),
        "score": model.score(events, fit=True),
        "scan": es.CubeScope(window="1d").scan(events),
        "keyed scan": es.CubeScope(window="1d", per=MARKUP).scan(events),
        "backtest": es.backtest(events, target=MARKUP, horizon="1d", samples=10, origins=6),
        "report": es.report(events),
    }


@pytest.mark.parametrize("form", [pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_every_kind_of_frame_gives_the_same_results(alarms, form):
    def results(form):
        model = es.PCIM().fit(es.read(form(alarms), **ROLES))
        monitor = es.CubeScope(attrs=["device", "alarm"], tick="1h", window="1d")
        batches = (alarms[:0], alarms[:900], alarms[:0], alarms[900:])
        windows = pl.concat([monitor.update(form(batch)) for batch in batches][1:])
        forecast = model.forecast(form(alarms), "link_down in 0..1h", samples=20)
        return model.rules(), forecast, windows, monitor.score(form(alarms[-50:]))

    assert all(map(pl.DataFrame.equals, results(form), results(pl.DataFrame.clone)))


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        (es.PCIM, {"windows": ["0..1h", (0, timedelta(days=1))], "seed": np.int64(3)}),
        (es.CubeScope, {"attrs": ["alarm"], "window": "1d", "time": "at", "seed": 3}),
    ],
)
def test_scikit_learns_habits(kind, params, alarms):
    blank = kind(**params)
    assert all(blank.get_params()[name] is value for name, value in params.items())
    assert kind(**blank.get_params()).get_params() == blank.get_params()  # as `clone` does
    assert not any(name.endswith("_") for name in vars(blank))
    assert not blank.__sklearn_is_fitted__()
    with pytest.raises(es.NotFittedError, match="first"):
        blank.score(alarms)
    assert blank.fit(es.read(alarms, **ROLES)) is blank
    assert blank.__sklearn_is_fitted__()
    assert blank.get_params() == kind(**params).get_params()
    assert blank.set_params(seed=4).get_params()["seed"] == 4
    with pytest.raises(es.SettingsError, match="Did you mean `seed`"):
        blank.set_params(sed=4)
    unchecked = kind(seed="x")
    assert repr(unchecked) == f"{kind.__name__}(seed='x')"
    with pytest.raises(es.SettingsError, match="seed takes a whole number"):
        unchecked.fit(alarms)


def test_a_second_fit_starts_afresh(alarms):
    twice = es.CubeScope(window="1h").fit(alarms).set_params(window="1d").fit(alarms)
    assert twice.flush().equals(es.CubeScope(window="1d").fit(alarms).flush())


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_copies_work_alike(things, events, copied):
    twins = copied(things)
    assert twins["model"].score(twins["events"], fit=True) == things["score"] == twins["score"]
    assert twins["monitor"].flush().equals(copied(things["monitor"]).flush())
    for name in ("scan", "keyed scan"):
        assert twins[name].incident_rows().equals(things[name].incident_rows())
    assert twins["report"].to_json() == things["report"].to_json()


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.sources = set(), []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.names.add(tag)
        self.sources += [value for name, value in attrs if name == "src"]


def test_everything_draws_itself_and_text_stays_text(things):
    for name, thing in things.items():
        page = thing._repr_html_()
        tags = Tags(page)
        assert tags.names <= {"div", "p", "b", "img", "table", "caption", "tr", "th", "td"}, name
        assert len(page) < 200_000
        assert len(repr(thing)) < 1_000
        for source in tags.sources:
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")).decode()
            assert not ElementTree.fromstring(svg).findall(".//{*}script")
            assert "var(--" not in svg
        assert bool(tags.sources) == (name in ("model", "score", "scan", "backtest", "report"))
    assert "&lt;script&gt;" in things["model"]._repr_html_()


def test_a_huge_model_draws_small():
    frame = pl.DataFrame({"time": range(900), "label": [f"{n % 300}" * 400 for n in range(900)]})
    model = es.PCIM(windows="0..1").fit(frame)
    assert len(model._repr_html_()) < 250_000
    assert len(model.score(frame)._repr_html_()) < 100_000


@pytest.mark.parametrize("name", ["model", "score", "scan", "keyed scan", "backtest", "report"])
def test_charts_save(things, name, tmp_path):
    chart = things[name].chart()
    chart.save(tmp_path / "chart.PNG")
    chart.save(tmp_path / "chart.svg")
    assert (tmp_path / "chart.PNG").read_bytes().startswith(b"\x89PNG")
    assert len(ElementTree.parse(tmp_path / "chart.svg").findall(".//{*}path")) > 3
    with pytest.raises(es.SettingsError, match=r"\.png or \.svg"):
        chart.save(tmp_path / "chart.pdf")


def test_wrong_types_get_our_own_errors(things, alarms, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    few = es.read(alarms[:60], **ROLES)
    model, monitor, scan = es.PCIM(windows="0..1h").fit(few), things["monitor"], things["scan"]
    calls = [
        (es.read, {"source": alarms[:60]}, ReadKeywords.__optional_keys__),
        (lambda **params: es.PCIM(**params).fit(few), {}, es.PCIM().get_params()),
        (lambda **params: es.CubeScope(**params).fit(few), {}, es.CubeScope().get_params()),
        (es.backtest, {"events": few, "target": "crc_errors", "horizon": "1h"}, ["kind", "odd"]),
        (es.report, {"events": few}, []),
        (es.load, {"path": "m.json"}, []),
        (es.CubeScope.load, {"folder": "state"}, []),
        (es.PCIM().fit, {"events": few}, []),
        (model.read, {"events": few}, ["by", "odd"]),
        (model.score, {"events": few}, []),
        (model.rules, {}, []),
        (model.forecast, {"events": few, "query": "crc_errors in 0..1h"}, ["odd"]),
        (model.expected_counts, {"events": few, "horizon": "1h"}, []),
        (model.next_event, {"events": few}, []),
        (model.simulate, {"duration": "1h"}, []),
        (es.CubeScope().scan, {"events": few}, []),
        *((call, {}, []) for call in (monitor.update, monitor.score, monitor.save, model.save)),
        *((call, {}, []) for call in (scan.changes, scan.incident_rows, scan.save)),
        (things["backtest"].skill, {"name": "full"}, []),
        (things["report"].save, {"path": "r.html"}, []),
    ]
    wrong = [object(), {"a": object}, [object()], b"\xff", 1j, np.zeros((2, 2))]
    leaks, unused = [], ("first", "end_flag", "links")  # Some calls have no use for these.
    for call, right, further in calls:
        named = inspect.signature(call).parameters.values()
        for name in [*(one.name for one in named if one.kind != one.VAR_KEYWORD), *further]:
            for value in wrong if name not in unused else []:
                try:
                    call(**right | {name: value})
                    leaks.append((call.__name__, name, value, "accepted"))
                except es.EventscopeError:
                    pass
                except Exception as error:
                    leaks.append((call.__name__, name, value, error))
    assert not leaks, "\n".join(map(str, leaks))


def test_the_typed_keywords_are_the_options(events):
    assert ReadKeywords.__optional_keys__ == {field.name for field in fields(events.options)}


SCRIPT = """
import polars as pl
import eventscope as es

events: es.Events = es.read("alarms.csv", time="at", label=["alarm"], by="device")
model: es.PCIM = es.PCIM(kind="graph").set_params(seed=1).fit(events)
table: pl.DataFrame = es.load("m.json").forecast(events, "link_down in 0..1h")
fit: float = model.score(events).per_event
tested: es.Backtest = es.backtest(events, target="link_down", horizon="1d")
monitor = es.CubeScope(attrs=["host", "alarm"], tick="1m", window="10m", time="at")
windows: pl.DataFrame = monitor.update(table)
chart: es.Chart = monitor.scan(events).chart()
es.report(events).save("report.html")

es.read("alarms.csv", lable="alarm")  # wrong
es.PCMI()  # wrong
model.rulez()  # wrong
model.forecast(events, 3)  # wrong
es.load("m.json").score(events).per_evnt  # wrong
"""


def test_mypy_passes_a_users_script_and_catches_its_slips(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    # The project's own settings, so that `make lint` has filled the cache.
    found, _, _ = mypy.run([str(tmp_path / "script.py")])
    wrong = {n for n, line in enumerate(SCRIPT.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"script\.py:(\d+): error", found))) == wrong, found


def test_a_series_is_a_table_of_one_column(alarms):
    for series in (alarms["at"], alarms.to_pandas()["at"]):
        assert len(es.read(series)) == len(alarms)
    indexed = alarms.to_pandas().set_index("at")["alarm"]
    assert es.read(indexed).options.label == "alarm"


def test_fit_takes_the_absent_targets_of_a_pipeline(alarms):
    assert es.PCIM(windows="0..1h").fit(alarms, None).labels_
    assert es.CubeScope(window="1d").fit(alarms, None).settings_


@pytest.mark.parametrize("option", ["links", "spans"])
def test_a_model_takes_back_events_whose_further_table_is_a_frame(option, tmp_path):
    rows = pl.DataFrame({"at": range(60), "alarm": ["A", "B"] * 30, "device": ["x", "y", "y"] * 20})
    table = pl.DataFrame(
        {"a": ["x"], "b": ["y"]}
        if option == "links"
        else {"sequence": ["x", "y"], "start": [0, 0], "end": [70, 80]}
    )
    table.write_csv(tmp_path / "table.csv")
    # With every role given, the model has none to add.
    roles = ROLES | {"ties": "count", "epoch": "none", "tz": "UTC"}
    roles |= {"observed": "shared"} if option == "links" else {}
    scores = []
    for given in (table, table.to_pandas(), tmp_path / "table.csv"):
        events = es.read(rows, **roles, **{option: given})
        scores.append(es.PCIM().fit(events).score(events).log_likelihood)
    assert scores[0] == scores[1] == scores[2] < 0
