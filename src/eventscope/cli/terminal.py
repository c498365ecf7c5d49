"""What every command prints: results on standard output, all else on standard error."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

from eventscope.progress import Progress, silent
from eventscope.text import printable

if TYPE_CHECKING:
    import polars as pl

_WIDEST = 60  # A longer cell pushes only its own row out of line.


def say(*lines: str) -> None:
    sys.stdout.writelines(printable(line) + "\n" for line in lines)


def remark(*lines: str) -> None:
    sys.stderr.writelines(printable(line) + "\n" for line in lines)


def say_json(document: Any) -> None:
    sys.stdout.write(json.dumps(document, allow_nan=False, default=datetime.isoformat) + "\n")


def say_json_tables(tables: "dict[str, pl.DataFrame]") -> None:
    """As `say_json` would say each table's rows, but without a Python object for every cell."""
    import polars as pl

    def rows(table: pl.DataFrame) -> str:
        times = pl.selectors.datetime().map_elements(datetime.isoformat, pl.String)
        text = table.with_columns(times).write_json()
        if text.isascii() and "\x7f" not in text:
            return text
        return re.sub(r"[^\0-~]+", lambda run: json.dumps(run[0])[1:-1], text)

    members = (f"{json.dumps(name)}: {rows(table)}" for name, table in tables.items())
    sys.stdout.writelines(["{", ", ".join(members), "}\n"])


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], aligned: str) -> None:
    """`aligned` has < or > for each column. The last is left ragged, as it may be long."""
    lines = [header, *([printable(cell) for cell in row] for row in rows)]
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, aligned, widths, strict=True)
        say("  " + "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())


def moment(at: datetime | float) -> str:
    """A time in the clock's own zone, to the minute if that is exact."""
    if not isinstance(at, datetime):
        return f"{at:.15g}"
    return at.replace(tzinfo=None).isoformat(" ").removesuffix(":00")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar that shows on a terminal only, and is gone when the work is done."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)

        def show(stage: str, done: int, total: int) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task)
            bar.update(task, description=stage, completed=done, total=total)

        yield show
