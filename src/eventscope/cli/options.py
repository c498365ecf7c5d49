"""Options that several commands share, each declared once in a group."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from eventscope.cli.commands import argument, flag, option

EventFiles = Annotated[
    list[str],
    argument(
        "EVENTS",
        "Files, folders or globs (CSV, TSV, JSON Lines, Parquet, xlsx); - for standard input.",
    ),
]
HistoryFiles = Annotated[list[str] | None, argument("EVENTS", "The histories to continue, if any.")]
ModelFile = Annotated[Path, argument("MODEL", "A model file.")]
At = Annotated[str | None, option("T", "The present. [default: the end of the events, or 0]")]
Validation = Annotated[
    str | None, option("FILE", "Other events, on which --kind boosted is stopped early.")
]


@dataclass
class Common:
    json: Annotated[bool, flag("Print one JSON document.")] = False
    seed: Annotated[int, option("N", "Fixes every result.", within=(0, 2**63 - 1))] = 0
    threads: Annotated[int | None, option("N", "[default: all cores]", within=(1, 4096))] = None
    scheduler: Annotated[
        str | None, option("ADDRESS|local", "Work on this Dask cluster, or start one here.")
    ] = None

    def work(self) -> dict[str, Any]:
        """The options that the library's classes and functions share."""
        return {"seed": self.seed, "threads": self.threads, "scheduler": self.scheduler}


@dataclass
class Input:
    time: Annotated[str | None, option("COL", "When: dates, or plain numbers.", "--time")] = None
    label: Annotated[str | None, option("COL[,COL]", "The event's type, or none.")] = None
    by: Annotated[str | None, option("COL", "One sequence for each value, or none.")] = None
    ties: Annotated[
        str | None,
        option("batch|count", "Equal rows at one time: one arrival (default), or separate events."),
    ] = None
    count: Annotated[str | None, option("COL", "How many events each row stands for.")] = None
    attrs: Annotated[str | None, option("A,B", "The attributes of regimes, or none.")] = None
    quantities: Annotated[str | None, option("A,B", "Attributes that are amounts.")] = None
    categories: Annotated[str | None, option("A,B", "Attributes that are names or codes.")] = None
    ignore: Annotated[str | None, option("A,B", "Columns that no guess may use.")] = None
    start: Annotated[str | None, option("T", "When the observed period begins.")] = None
    end: Annotated[str | None, option("T", "When it ends.")] = None
    observed: Annotated[
        str | None,
        option(
            "shared|since-first|own",
            "Each sequence was watched throughout, from its first event, or from first to last.",
        ),
    ] = None
    spans: Annotated[
        str | None, option("FILE", "Each sequence's own period: columns sequence,start,end.")
    ] = None
    covariates: Annotated[
        str | None,
        option("A,B", "Columns that are fixed for a sequence, which rules may ask about."),
    ] = None
    links: Annotated[str | None, option("FILE", "Pairs of linked sequences: columns a,b.")] = None
    tz: Annotated[
        str | None,
        option("ZONE", "The zone of dates that name none, and of output. [default: UTC]"),
    ] = None
    time_unit: Annotated[str | None, option("ms|s|m|h|d", "The unit of a numeric clock.")] = None
    epoch: Annotated[
        str | None, option("s|ms|us|ns|excel|none", "The numbers are Unix time, or Excel's days.")
    ] = None
    time_format: Annotated[str | None, option("FMT", "A strptime pattern for the dates.")] = None
    encoding: Annotated[
        str | None, option("NAME", "Of text that is not Unicode, if misjudged.")
    ] = None


@dataclass
class Learning:
    kind: Annotated[
        str, option("tree|graph|conjoint|boosted|poisson-net", "The kind of model.", "--kind")
    ] = "tree"
    tests: Annotated[
        str | None,
        option("A,B", "What trees may ask: count, last, calendar, covariate, neighbour, regime."),
    ] = None
    windows: Annotated[str | None, option("A..B,C..D", "Spans of the past: 0..1h,1h..1d.")] = None
    boundaries: Annotated[
        str | None, option("D,D", "A window for every pair of these: 0,1h,1d,inf.")
    ] = None
    thresholds: Annotated[str | None, option("N,N", "The counts that trees ask for: 1,4.")] = None
    feature: Annotated[
        str | None,
        option("count|density", "What a net takes the log of. [default: density with own windows]"),
    ] = None
    prior_rate: Annotated[
        float | None, option("R", "The prior's mean rate. [default: each label's own]")
    ] = None
    prior_time: Annotated[str | None, option("D", "The exposure that the prior is worth.")] = None
    kappa: Annotated[float | None, option("K", "A rule's prior odds; less gives fewer rules.")] = (
        None
    )
    component_labels: Annotated[
        bool,
        flag("Label events by groups of like attributes."),
    ] = False
    component_count: Annotated[
        int | None, option("K", "The most such groups. [default: from the data]")
    ] = None
    regime_window: Annotated[
        str | None, option("D", "The window of the regime test. [default: as in scan]")
    ] = None


@dataclass
class Scanning:
    tick: Annotated[str | None, option("D", "The step at which the mixture may change.")] = None
    window: Annotated[str | None, option("D", "The span that is judged as one.")] = None
    components: Annotated[int | None, option("K", "How many groups of like events to seek.")] = None
    memory: Annotated[int | None, option("L", "How many past windows guide the next.")] = None
    warm_up: Annotated[int | None, option("N", "Windows before alerts begin. [default: 20]")] = None
    normal_until: Annotated[
        str | None, option("T", "Normal is what was seen up to this time, and stays so.")
    ] = None
    false_alarms: Annotated[
        float | None, option("P", "The share of ordinary windows that alert. [default: 0.001]")
    ] = None
    settle: Annotated[
        int | None, option("N", "Windows after which a change is the new normal.")
    ] = None
    per: Annotated[str | None, option("COL", "One monitor for each value of this column.")] = None
    holidays: Annotated[
        str | None, option("CODE", "Whose public holidays are a kind of day, such as US or DE-BY.")
    ] = None
    method: Annotated[
        str, option("variational|gibbs", "How components are fitted; gibbs is slower.")
    ] = "variational"
