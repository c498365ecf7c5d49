import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

from eventscope.cli.commands import argument, flag, option
from eventscope.cli.options import Common, Input, Scanning
from eventscope.cli.running import prepared
from eventscope.cli.terminal import remark, say, say_json
from eventscope.errors import SettingsError
from eventscope.text import counted

if TYPE_CHECKING:
    from eventscope.live.status import Status

_REDRAW = 0.25  # seconds


@dataclass
class Watching:
    out: Annotated[
        Path | None, option("FILE", "Append a JSON line for each window. [default: -]", "--out")
    ] = None
    follow: Annotated[bool, flag("Wait for a file to grow.")] = False
    flush: Annotated[bool, flag("Close the last window too.")] = False
    lateness: Annotated[
        str | None, option("D", "How long to wait for late rows. [default: from the first events]")
    ] = None
    rejects: Annotated[
        Path | None, option("FILE", "For rows that are set aside. [default: DIR/rejects.jsonl]")
    ] = None
    report: Annotated[Path | None, option("FILE.html", "Keep a page up to date.")] = None
    kafka_config: Annotated[
        Path | None, option("FILE", "The client's settings, such as for TLS and SASL.")
    ] = None
    skip_lost: Annotated[bool, flag("Go on though Kafka has dropped unread events.")] = False


def watch(
    source: Annotated[
        str,
        argument("SOURCE", "A file, - for a pipe, or kafka://HOST:PORT/TOPIC."),
    ],
    state: Annotated[Path, option("DIR", "Where the monitor is kept between runs.")],
    watching: Watching,
    metrics_port: Annotated[
        int | None, option("N", "Serve Prometheus metrics.", within=(0, 65535))
    ] = None,
    metrics_host: Annotated[str, option("HOST", "The address to serve them on.")] = "127.0.0.1",
    model: Annotated[Path | None, option("MODEL", "For early warnings.", "--model")] = None,
    query: Annotated[str | None, option("Q", "What to warn of, such as 'B in 0..1h'.")] = None,
    above: Annotated[float | None, option("P", "Warn when its probability passes this.")] = None,
    *,
    scanning: Scanning,
    reading: Input,
    common: Common,
) -> None:
    """Monitor a pipe, a growing file or a Kafka topic, and lose nothing in a crash."""
    if len({model is None, query is None, above is None}) > 1:
        raise SettingsError("An early warning takes all of --model, --query and --above.")
    if common.scheduler is not None:
        remark("Each window builds on the last, so watch works here, and not on the cluster.")
    to_screen = watching.out is None and sys.stdout.isatty() and not common.json
    watching.out = None if to_screen else watching.out or Path("-")
    screen = _Screen(in_words=watching.out != Path("-") and not common.json)
    with _stopping() as stop, prepared(common), ExitStack() as stack:
        from eventscope.cubescope.settings import Request
        from eventscope.events import ReadOptions
        from eventscope.live.metrics import serving
        from eventscope.live.plan import EarlyWarning, Plan
        from eventscope.live.watch import Audience, Watch

        stack.callback(screen.clear)
        plan = Plan(
            source,
            state,
            Request(**vars(scanning), seed=common.seed),
            ReadOptions(**vars(reading)),
            warning=None if model is None else EarlyWarning(model, str(query), above or 0.0),
            **vars(watching),
        )
        run = Watch(plan, Audience(screen.note, screen.lines, screen.status), common.threads)
        if metrics_port is not None:
            port = stack.enter_context(serving(run.status, metrics_host, metrics_port))
            remark(f"Serving metrics at http://{metrics_host}:{port}/metrics")
        run.run(stop)
    status = run.status
    if common.json and watching.out != Path("-"):
        say_json(status.counts | {"waiting": status.waiting, "rejects": status.rejects})
    elif status.window:
        remark(f"So far: {_totals(status)}.")


@contextmanager
def _stopping() -> Iterator[Event]:
    """The first signal asks the loop to save and leave. A second ends the process at once."""
    stop = Event()

    def ask(number: int, _: Any) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Screen:
    """On a terminal, a line of status stays below all else."""

    def __init__(self, in_words: bool) -> None:
        self._in_words, self._is_terminal = in_words, sys.stderr.isatty()
        self._drawn = 0.0

    def note(self, text: str) -> None:
        self.clear()
        remark(text)

    def lines(self, lines: list[dict[str, Any]]) -> None:
        from eventscope.live.wording import spoken_alert

        odd = [line for line in lines if line.get("alert") or "warning" in line]
        if self._in_words and odd:
            self.clear()
            with suppress(OSError):  # The lines themselves are safe, so the monitor goes on.
                say(*("  ".join(spoken_alert(line)) for line in odd))
                sys.stdout.flush()

    def status(self, status: "Status") -> None:
        from eventscope.live.wording import spoken_time

        if not self._is_terminal or time.monotonic() < self._drawn + _REDRAW:
            return
        self._drawn = time.monotonic()
        mode = "no answer" if not status.reachable else "live" if status.live else "reading"
        reached = f" to {spoken_time(status.windows[-1]['end'])}" if status.windows else ""
        text = _totals(status) if status.window else "waiting for the first events"
        width = shutil.get_terminal_size().columns - 1
        sys.stderr.write(f"\x1b[K{f'[{mode}{reached}] {text}'[:width]}\r")
        sys.stderr.flush()

    def clear(self) -> None:
        if self._is_terminal:
            sys.stderr.write("\x1b[K")
            sys.stderr.flush()


def _totals(status: "Status") -> str:
    counts = status.counts
    parts = [
        f"{counted(counts['events'], 'event')} in {counted(counts['windows'], 'window')}",
        counted(counts["alerts"], "alert"),
        *[counted(counts["warnings"], "warning")] * bool(counts["warnings"]),
        *(f"{count:,} {reason}" for reason, count in status.rejects.items() if count),
        *[f"{counted(status.waiting, 'row')} in open windows"] * bool(status.waiting),
    ]
    return ", ".join(parts)
