"""The `eventscope` command."""

import gc
import io
import sys
from importlib import import_module
from typing import Any

import click
from click.shell_completion import shell_complete

from eventscope.cli.commands import as_command
from eventscope.cli.terminal import remark
from eventscope.errors import EventscopeError

_COMMANDS = "report demo scan watch learn rules graph score forecast simulate backtest"
_INTERRUPTED = 130  # the status by which shells know Ctrl-C


class _Commands(click.Group):
    """Each is the function of its own name in the file of that name, loaded when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            return None
        return as_command(getattr(import_module(f"eventscope.cli.{cmd_name}"), cmd_name))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, as for a crash.
            ctx.exit(_INTERRUPTED)


def _show_completion(context: click.Context, _: click.Parameter, shell: str | None) -> None:
    if shell and not context.resilient_parsing:
        source = f"{shell}_source"
        context.exit(shell_complete(app, {}, "eventscope", "_EVENTSCOPE_COMPLETE", source))


@click.group(
    cls=_Commands,
    commands=[click.Command(name) for name in _COMMANDS.split()],  # Stand-ins, for their names.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="eventscope", message="%(prog)s %(version)s")
@click.option(
    "--show-completion",
    type=click.Choice(["bash", "zsh", "fish", "powershell"]),
    callback=_show_completion,
    expose_value=False,
    help="Print a script that completes commands and options in this shell.",
)
def app() -> None:
    """What changed, what is odd and what triggers what, in any table of time-stamped events.

    Start with: eventscope report EVENTS -o report.html
    """


def main() -> None:
    # Loading the libraries makes many objects that all live to the end. Sweeping them for cycles,
    # as they load and again at exit, would take a good part of a short command's time.
    gc.set_threshold(100_000)
    # glibc hands freed memory back to the system, to fault it in again for the next array, unless
    # it has seen a larger block freed. This is about the largest that it takes note of.
    bytes(31 << 20)
    # A thread that comes back from a short kernel would wait 5 ms for the interpreter.
    sys.setswitchinterval(0.0002)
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
