"""Forecasts of interests"""

import altair as alt
import polars as pl

import eventscope as es
from benchmarks.bench import SHARED, Bench, print_table
from benchmarks.paper import plots
from benchmarks.speed import WEB
from eventscope.forecast.track_record import MODELS, Backtest, thinned

_WEEK = 604_800
_RANKS = (0, 4, 9)  # of the targets, by their number of events
_PLOTTED = 4


def run(bench: Bench) -> None:
    sources = {
        "Ratings": es.read(SHARED / "data/sequences/movie_ratings.csv.gz"),
        "web": es.read(bench.workload("web", "parquet"), **WEB.reading),
    }
    rows, panels = [], []
    for name, events in sources.items():
        sequences = events.sequences()
        ranked = pl.Series("label", sequences.labels).value_counts().sort("count", descending=True)
        for rank in _RANKS:
            target = sequences.label_names[ranked["label"][rank]]
            found = es.backtest(
                events, target=target, horizon=_WEEK, samples=100, threads=1, **WEB.settings
            )
            rows.append(
                {
                    "Data": name,
                    "Target": f"`{target}`",
                    "All cases": _precisions(found, first=False),
                    "First occurrences": _precisions(found, first=True),
                }
            )
            if rank == _PLOTTED:
                panels.append(_panel(found, f"{name}: {target}"))
    print("Average precision of", " / ".join([*MODELS, "random"]), "\n")
    print_table(rows)
    plots.save(panels, "interests")


def _precisions(found: Backtest, first: bool) -> str:
    skills = [found.skill(name, first=first) for name in MODELS]
    values = [*(skill.average_precision for skill in skills), skills[0].happened.mean()]
    return " / ".join(f"{value:.3f}" for value in values)


def _panel(found: Backtest, title: str) -> alt.Chart:
    curves = found.precision_recall().filter(pl.col("cases") >= 10)
    lines = [thinned(curve, 100) for curve in curves.partition_by("name")]
    lines = [pl.concat([line.head(1).with_columns(recall=0.0), line]) for line in lines]
    share = found.cases["happened"].mean()
    random = pl.DataFrame({"name": "random", "recall": [0.0, 1.0], "precision": share})
    return (
        alt.Chart(pl.concat([*lines, random], how="diagonal").with_row_index(), title=title)
        .mark_line(interpolate="step-before")
        .encode(
            plots.colour("name", (*MODELS, "random")),
            x="recall:Q",
            y="precision:Q",
            order="index:Q",
        )
    )
