import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from eventscope.cli.commands import flag, option
from eventscope.cli.options import Common, EventFiles, Input, Scanning
from eventscope.cli.running import check_output, read_events, running
from eventscope.cli.terminal import moment, remark, say, say_json, say_table
from eventscope.errors import SettingsError
from eventscope.text import counted

if TYPE_CHECKING:
    import polars as pl

    from eventscope.cubescope import KeyedScan, Scan

SHOWN = 40  # lines of a table; the JSON has them all


def scan(
    files: EventFiles,
    scanning: Scanning,
    reading: Input,
    common: Common,
    output: Annotated[
        Path | None, option("DIR", "Save the tables, and a state for watch.", "-o", "--output")
    ] = None,
    fail_on_incident: Annotated[bool, flag("Exit with 1 if there is any incident.")] = False,
) -> None:
    """Find what changed and what was odd: regimes, their segments, and incidents."""
    with running(common) as progress:
        from eventscope.api.cubescope import CubeScope

        if output is not None:
            _check_folder(output, [*files, reading.spans])
        monitor = CubeScope(**vars(scanning), **common.work())
        result = monitor.scan(read_events(files, reading, common, "stream"), progress, state=output)
        if output is not None:
            result.save(output)
        _ = (
            result.segments,
            result.regimes,
            result.incidents,
        )  # They count the rows, which a cluster may hold.
    remark(*result.notes[:SHOWN])
    if common.json:
        say_json(result.to_json())
    else:
        _say_regimes(result)
        _say_incidents(result)
        if output is not None:
            say("", f"Saved the tables in {output}.")
    if fail_on_incident and len(result.incidents):
        sys.exit(1)


def _check_folder(folder: Path, inputs: list[str | None]) -> None:
    from eventscope.cubescope.output import FILES
    from eventscope.cubescope.store import Store

    if folder.exists() and not folder.is_dir():
        raise SettingsError(f"-o {folder} is a file. Name a folder for the tables.")
    for name in FILES:
        check_output(folder / name, inputs)
    Store(folder).check_replaceable()


def _say_regimes(result: "Scan | KeyedScan") -> None:
    say(
        f"{counted(len(result.regimes), 'regime')} in {counted(len(result.segments), 'segment')}, "
        f"over {counted(len(result.windows), 'window')} of "
        f"{result.clock.spoken(result.settings.window)}."
    )
    _say(
        result.regimes,
        result.settings.per,
        {
            ">regime": lambda row: row["regime"],
            ">windows": lambda row: f"{row['windows']:,}",
            "<name": lambda row: row["name"] + " (normal)" * row["normal"],
        },
    )
    if len(result.segments) > len(result.regimes.filter("normal")):
        _say(
            result.segments,
            result.settings.per,
            _PERIOD
            | {
                ">regime": lambda row: row["regime"],
                "<what changed": lambda row: row["change"] or "",
            },
        )


def _say_incidents(result: "Scan | KeyedScan") -> None:
    scored, alerts = result.windows["score"].count(), int(result.windows["alert"].sum())
    found = (
        "Could not judge what is odd"
        if result.unjudged
        else counted(len(result.incidents), "incident")
    )
    say(
        "",
        f"{found}. From the past alone, {alerts:,} of {counted(scored, 'scored window')} alerted.",
    )
    if len(result.incidents):
        _say(
            result.incidents.sort("score", descending=True, maintain_order=True),
            None,
            {
                ">incident": lambda row: row["incident"],
                "<kind": lambda row: row["kind"],
                "<what happened, the oddest first": lambda row: row["text"],
            },
        )


_PERIOD = {
    "<from": lambda row: moment(row["start"]),
    "<to": lambda row: moment(row["end"]),
    ">events": lambda row: f"{row['events']:,}",
}


def _say(frame: "pl.DataFrame", per: str | None, columns: dict[str, Any]) -> None:
    """Each of `columns` is a heading, led by < or > to align it, and what makes a row's cell."""
    cells = [*([(f"<{per}", lambda row: row["per"])] if per else []), *columns.items()]
    rows = ([str(cell(row)) for _, cell in cells] for row in frame.head(SHOWN).to_dicts())
    say("")
    say_table([name[1:] for name, _ in cells], rows, "".join(name[0] for name, _ in cells))
    if len(frame) > SHOWN:
        say(f"  and {len(frame) - SHOWN:,} more, which --json and -o list")
