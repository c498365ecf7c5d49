"""The `eventscope` command."""

import gc
import io
import sys
from typing import Annotated

import typer

from eventscope.cli.backtest import backtest
from eventscope.cli.demo import demo
from eventscope.cli.forecast import forecast
from eventscope.cli.graph import graph
from eventscope.cli.learn import learn
from eventscope.cli.options import with_groups
from eventscope.cli.report import report
from eventscope.cli.rules import rules
from eventscope.cli.scan import scan
from eventscope.cli.score import score
from eventscope.cli.simulate import simulate
from eventscope.cli.terminal import remark, say
from eventscope.cli.watch import watch
from eventscope.errors import EventscopeError

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS = (report, demo, scan, watch, learn, rules, graph, score, forecast, simulate, backtest)
for command in _COMMANDS:
    app.command()(with_groups(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"eventscope {version('eventscope')}")
        raise typer.Exit


@app.callback()
def _eventscope(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """What changed, what is odd and what triggers what, in any table of time-stamped events.

    Start with: eventscope report EVENTS -o report.html
    """


def main() -> None:
    # Loading the libraries makes many objects that all live to the end. Sweeping them for cycles,
    # as they load and again at exit, would take a good part of a short command's time.
    gc.set_threshold(100_000)
    try:
        run(None)
    finally:
        gc.freeze()


def run(arguments: list[str] | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Labels may not fit the locale.
    try:
        app(arguments, prog_name="eventscope")
    except EventscopeError as error:
        remark(*f"Error: {error}".split("\n"))
        sys.exit(2)
