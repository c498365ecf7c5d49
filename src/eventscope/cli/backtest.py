from typing import TYPE_CHECKING, Annotated

from eventscope.cli.commands import option
from eventscope.cli.options import Common, EventFiles, Input, Learning, Validation
from eventscope.cli.running import read_to_learn, running
from eventscope.cli.terminal import moment, remark, say, say_json, say_table
from eventscope.text import counted, figure, quoted

if TYPE_CHECKING:
    import polars as pl

_HEADER = ("model", "average precision", "AUC", "Brier", "mean forecast")


def backtest(
    files: EventFiles,
    target: Annotated[str, option("LABEL", "The label to forecast.", "--target")],
    horizon: Annotated[str, option("D", "How far ahead.", "--horizon")],
    at: Annotated[
        str | None, option("T", "Learn up to here. [default: a horizon before the end]")
    ] = None,
    origins: Annotated[
        int | None,
        option("N", "The most origins, a horizon apart. [default: 1, unless sequences are few]"),
    ] = None,
    samples: Annotated[int, option("N", "For each forecast.")] = 200,
    *,
    learning: Learning,
    reading: Input,
    common: Common,
    validation: Validation = None,
) -> None:
    """Learn on the past, forecast what followed, and compare with two baselines."""
    with running(common) as progress:
        import eventscope as es

        events = read_to_learn(files, reading, learning, common)
        found = es.backtest(
            events,
            target=target,
            horizon=horizon,
            at=at,
            origins=origins,
            samples=samples,
            validation=validation,
            progress=progress,
            **common.work(),
            **vars(learning),
        )
    remark(*found.notes)
    if common.json:
        say_json(found.to_json())
        return
    within = events.clock.spoken(found.horizon)
    say(f"Learned up to {moment(found.at)}. Will {quoted(found.target)} come within {within}?", "")
    _show("All cases", found.cases, found.models)
    if len(new := found.cases.filter(seen=False)):
        _show("Where it had never come before", new, found.first_occurrences)
    say("Higher precision and AUC are better, and a lower Brier score. --json has the curves.")


def _show(title: str, cases: "pl.DataFrame", models: "pl.DataFrame") -> None:
    hits = int(cases["happened"].sum())
    say(f"{title}: it came in {hits:,} of {counted(len(cases), 'case')}.")
    rows = (
        [name, *("-" if value is None else figure(value) for value in values)]
        for name, *values in models.drop("undefined").rows()
    )
    say_table(_HEADER, rows, "<>>>>")
    say(*(f"  {reason}" for reason in models["undefined"].drop_nulls().unique()), "")
