"""The likelihood of held-out events under every kind of model, beside a Hawkes process."""

import time
from functools import partial

import numpy as np
import polars as pl

import eventscope as es
from benchmarks import hawkes, rate_table
from benchmarks.bench import SHARED, Bench, print_table
from benchmarks.processes import PROCESSES
from eventscope.events.views import Sequences
from eventscope.pcim.learning import learn
from eventscope.pcim.likelihood import score
from eventscope.pcim.settings import KINDS, Settings
from eventscope.progress import silent
from eventscope.workers import Threads

FOLDER = SHARED / "data" / "sequences"
_ALARMS = {"time": "start_timestamp", "label": "alarm_id", "by": "device_id", "epoch": "none"}
_SYSTEM_LOGS = {"windows": "0..1,1..60,60..3600,3600..inf", "thresholds": "1,4,16,64"}
_SEARCH_LOGS = {"windows": "0..1h,1h..1d,1d..1w"}
# The file, its roles, and the windows of the paper's experiment on the like.
DATA = {
    "Mira": ("mira_fatal.csv.gz", {"label": "message_id", "by": "rack"}, _SYSTEM_LOGS),
    "Ratings": ("movie_ratings.csv.gz", {"label": "genre", "by": "user"}, _SEARCH_LOGS),
    "Help desk": (
        "helpdesk.csv.gz",
        {"time": "Complete Timestamp", "label": "Activity", "by": "Case ID"},
        _SEARCH_LOGS,
    ),
    "alarms_18": ("alarms_18/alarms.csv.gz", _ALARMS, _SYSTEM_LOGS),
    "alarms_24": ("alarms_24/alarms.csv.gz", _ALARMS, _SYSTEM_LOGS),
}


def run(_: Bench) -> None:
    print("Nats an event on a quarter of the sequences, after learning on the rest.\n")
    print_table(map(_row, DATA))


def run_made_up(_: Bench) -> None:
    def row(name: str) -> dict[str, str]:
        make, observed = PROCESSES[name]
        train, test = _divided(es.read(make(np.random.default_rng(0)), observed=observed))
        figures = {
            "Table": rate_table.per_event(train, test),
            "`tree`": _ours(train, test, Settings()),
        }
        return _shown(name, figures)

    print_table(map(row, PROCESSES))


def split(name: str) -> tuple[Sequences, Sequences]:
    file, roles, _ = DATA[name]
    return _divided(es.read(FOLDER / file, needs=("sequences",), **roles))


def _divided(events: es.Events) -> tuple[Sequences, Sequences]:
    sequences = events.sequences()
    held = np.random.default_rng(0).permutation(len(sequences.starts)) % 4 == 0
    return sequences.only(~held), sequences.only(held)


def _ours(train: Sequences, test: Sequences, settings: Settings) -> float:
    model = learn(train, settings, Threads(), silent).model
    return score(model, test, Threads(), silent).per_event


def _row(name: str) -> dict[str, str]:
    train, test = split(name)
    ours = partial(_ours, train, test)
    decay = hawkes.best_decay(train)
    held_out = hawkes.design(test, decay)
    figures = {
        "Constant": ours(Settings(kappa=1e-100, windows="1e9..inf", tests="count")),
        "Hawkes, tick": held_out.per_event(hawkes.fit_with_tick(train, decay)),
        "Hawkes, exact": held_out.per_event(hawkes.fit_exactly(hawkes.design(train, decay))),
        "Table": rate_table.per_event(train, test),
        "Paper's windows": ours(Settings(tests="count", **DATA[name][2])),
        **{f"`{kind}`": ours(Settings(kind)) for kind in KINDS},
    }
    return _shown(name, figures)


def _shown(name: str, figures: dict[str, float]) -> dict[str, str]:
    return {"Data": name} | {column: f"{figure:.3f}" for column, figure in figures.items()}


def run_taxi(_: Bench, part: str = "test") -> None:
    train, dev, scored = (
        es.read(FOLDER / "taxi" / f"{name}.csv.gz", observed="own", ties="count")
        for name in ("train", "dev", part)
    )
    rows = []
    for kind in ("tree", "boosted"):
        began = time.perf_counter()
        model = es.PCIM(kind=kind).fit(train, validation=dev if kind == "boosted" else None)
        seconds = time.perf_counter() - began
        accuracy, error = _next_event_errors(model, pl.read_csv(FOLDER / "taxi" / f"{part}.csv.gz"))
        rows.append(
            {
                "Kind": f"`{kind}`",
                "Nats an event": f"{model.score(scored).per_event:.4f}",
                "Next label right": f"{accuracy:.1%}",
                "RMSE of its time": f"{error:.3f}",
                "Learning": f"{seconds:.0f} s",
            }
        )
    print_table(rows)


def _next_event_errors(model: es.PCIM, events: pl.DataFrame) -> tuple[float, float]:
    """Each event is forecast from those before it alone, without knowing when it comes."""
    events = events.with_columns(row=pl.int_range(pl.len()))
    targets = events.with_columns(present=pl.col("time").shift().over("sequence")).drop_nulls()
    histories = (
        targets.select("sequence", "present", target="row")
        .join(events, on="sequence")
        .filter(pl.col("row") < pl.col("target"))
        .select("label", sequence="target", time=pl.col("time") - pl.col("present"))
    )
    guesses = model.next_event(model.read(histories, observed="shared"), at=0)
    both = targets.join(guesses, left_on=pl.col("row").cast(pl.String), right_on="sequence")
    errors = both["time"] - both["present"] - both["mean_wait"]
    return (both["label"] == both["label_right"]).mean(), errors.pow(2).mean() ** 0.5
