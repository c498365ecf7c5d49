"""The frame around a command that reads events and runs kernels."""

import glob
import logging
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from eventscope.cli.options import Common, Input, Learning
from eventscope.cli.terminal import progress_bar, remark
from eventscope.errors import SettingsError
from eventscope.progress import Progress
from eventscope.text import counted, quoted

if TYPE_CHECKING:
    from eventscope.api.pcim import PCIM
    from eventscope.events import Events

_NAMED = 10  # unknown labels


@contextmanager
def running(common: Common) -> Iterator[Progress]:
    """As `prepared`, with a progress bar, and one cluster for all of the command."""
    with progress_bar() as progress, prepared(common):
        from eventscope.workers import executor_for

        if common.scheduler:  # Dask logs a traceback for each fault that we put in a sentence.
            logging.disable()
        if common.scheduler == "local":  # Only by unwinding is its folder removed.
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        with closing(executor_for(common.threads, common.scheduler)):
            yield progress


@contextmanager
def prepared(common: Common) -> Iterator[None]:
    """Enter this before importing the library: thread pools are sized as their modules load."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if common.threads:
        os.environ["POLARS_MAX_THREADS"] = str(common.threads)
    from eventscope.compiled import on_first_compile

    with on_first_compile(lambda: remark("Compiling for this machine. Later runs skip this.")):
        yield


def read_events(files: list[str], options: Input, common: Common, *needs: str) -> "Events":
    from eventscope.events import read

    return _announced(
        read(files, needs=needs, scheduler=common.scheduler, **vars(options)), options
    )


def read_to_learn(
    files: list[str], options: Input, learning: Learning, common: Common, *needs: str
) -> "Events":
    """Where components will be the labels, none is guessed."""
    if learning.component_labels and options.label is None:
        options = replace(options, label="none")
    return read_events(files, options, common, "sequences", *needs)


def load_for_future(model_file: Path, options: Input, common: Common) -> "PCIM":
    """--tz and --time-unit hold for --at and for durations too, even with no events to read."""
    from eventscope.api.pcim import PCIM, load
    from eventscope.events import ReadOptions
    from eventscope.forecast.assumptions import assumption_notes

    model, given = load(model_file).model_, ReadOptions(tz=options.tz, time_unit=options.time_unit)
    scale = replace(model.scale, zone=given.tz or model.scale.zone)
    if scale.kind == "number":
        scale = replace(scale, time_unit=scale.time_unit or given.time_unit)
    remark(*assumption_notes(model))
    return PCIM.of(replace(model, scale=scale), **common.work())


def read_history(
    model: "PCIM", files: list[str] | None, at: str | None, options: Input
) -> "Events | None":
    if not files:
        return None
    from eventscope.pcim.labels import unknown_labels

    events = _announced(model.read(files, at=at, **vars(options)), options)
    lacking = unknown_labels(events.sharded(), list(model.model_.trees), model.model_.pools)
    if unknown := sorted(lacking.items(), key=lambda item: -item[1]):
        named = ", ".join(f"{quoted(label)} ({count:,})" for label, count in unknown[:_NAMED])
        more = f" and {len(unknown) - _NAMED:,} more" if len(unknown) > _NAMED else ""
        remark(f"Left out the events of labels that the model lacks: {named}{more}.")
    return events


def _announced(events: "Events", options: Input) -> "Events":
    from eventscope.events import ReadOptions

    read_as = events.read_as(ReadOptions(**vars(options)))
    remark(f"Read {counted(len(events), 'row')} as: {read_as}", *events.notes)
    return events


def check_output(output: Path, inputs: Iterable[str | None]) -> None:
    """Refuse, before the work, an output that could not be written or would destroy an input."""
    if output.is_dir():
        raise SettingsError(f"-o {output} is a folder. Name a file in it.")
    for given in filter(None, inputs):
        files = [given, *glob.glob(given, recursive=True)]  # noqa: PTH207 - it may be absolute
        if output.is_file() and any(Path(f).is_file() and output.samefile(f) for f in files):
            raise SettingsError(f"-o {output} would overwrite the input. Choose another name.")
