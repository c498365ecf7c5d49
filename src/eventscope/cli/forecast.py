from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from eventscope.cli.commands import flag, option
from eventscope.cli.options import At, Common, HistoryFiles, Input, ModelFile
from eventscope.cli.running import load_for_future, read_history, running
from eventscope.cli.terminal import moment, say, say_json_tables, say_table
from eventscope.errors import SettingsError
from eventscope.text import figure, quoted

if TYPE_CHECKING:
    import polars as pl

    from eventscope.events.clock import Scale

SHOWN = 20  # rows; the JSON has them all


def forecast(
    model_file: ModelFile,
    files: HistoryFiles = None,
    query: Annotated[str | None, option("Q", "Such as 'B in 0..1h and no C in 0..1d'.")] = None,
    counts: Annotated[str | None, option("D", "Expected counts over this horizon.")] = None,
    next_event: Annotated[bool, flag("The likeliest next event.", "--next")] = False,
    at: At = None,
    method: Annotated[str, option("auto|importance|forward", "How to estimate a query.")] = "auto",
    samples: Annotated[
        int | None, option("N", "For each sequence. [default: 100 to 10,000, by the job's size]")
    ] = None,
    *,
    reading: Input,
    common: Common,
) -> None:
    """Say what is likely next for every sequence, likeliest first."""
    if (query is not None) + (counts is not None) + next_event != 1:
        raise SettingsError("Give one of --query 'LABEL in 0..1h', --counts 1d and --next.")
    with running(common) as progress:
        from eventscope.forecast.probability import check_method
        from eventscope.forecast.query import parse_query
        from eventscope.forecast.tables import total_counts

        check_method(method)
        model = load_for_future(model_file, reading, common)
        if query is not None:
            parse_query(query, model.model_)  # A slip in it should not wait for the reading.
        events = read_history(model, files, at, reading)
        if query is not None:
            found = model.forecast(
                events, query, at=at, method=method, samples=samples, progress=progress
            )
        elif counts is not None:
            found = model.expected_counts(events, counts, at=at, samples=samples, progress=progress)
        else:
            found = model.next_event(events, at=at)
    tables = {"forecasts": found} | ({} if counts is None else {"totals": total_counts(found)})
    if common.json:
        say_json_tables(tables)
    elif query is not None:
        header = ["sequence", "probability", "95% interval", "now"]
        _show(found, header, "<>><", lambda row: _chance(row, model.model_.scale))
    elif counts is not None:
        _show(tables["totals"], ["label", "expected", "95% range"], "<>>", _total)
        if found["sequence"].n_unique() > 1:
            say("")
            _show(found, ["sequence", "label", "expected", "95% range"], "<<>>", _count)
    else:
        _show(found, ["sequence", "next", "probability", "even odds by"], "<<><", _next)


def _show(
    table: "pl.DataFrame",
    header: list[str],
    aligned: str,
    cells: Callable[[dict[str, Any]], list[str]],
) -> None:
    say_table(header, map(cells, table.head(SHOWN).to_dicts()), aligned)
    if len(table) > SHOWN:
        say(f"  and {len(table) - SHOWN:,} more, which --json lists")


def _chance(row: dict[str, Any], scale: "Scale") -> list[str]:
    from eventscope.pcim.wording import spoken_rate

    interval = f"{figure(row['low'])} to {figure(row['high'])}" if row["std_error"] else "exact"
    now = " | ".join(
        f"{quoted(rule['label'])} at {spoken_rate(rule['rate'], scale)}: {rule['when']}"
        for rule in row["rules"]
    )
    return [row["sequence"], figure(row["probability"], 4), interval, now]


def _total(row: dict[str, Any]) -> list[str]:
    return [row["label"], figure(row["expected"]), f"{row['low']:,} to {row['high']:,}"]


def _count(row: dict[str, Any]) -> list[str]:
    return [row["sequence"], *_total(row)]


def _next(row: dict[str, Any]) -> list[str]:
    label = "nothing" if row["label"] is None else quoted(row["label"])
    by = "never" if row["time"] is None else moment(row["time"])
    return [row["sequence"], label, figure(row["probability"]), by]
