"""A finished stream through a monitor, some windows at a time."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from eventscope.cubescope.monitor import Monitor
from eventscope.cubescope.placing import Judged, WindowRow
from eventscope.events.flow import Flow
from eventscope.events.views import Stream
from eventscope.progress import Progress, silent
from eventscope.workers import Threads


def feed(
    monitor: Monitor,
    flow: Flow,
    whole: Stream,
    progress: Progress = silent,
    *,
    last: bool,
    threads: int | None = 1,
) -> list[WindowRow]:
    """As one `update`, but the monitor keeps all its changes of regime, which give the segments."""
    runs = Threads(threads).ahead(judged_runs(monitor, flow, whole, last))
    with closing(runs):
        return monitor.placed(runs, len(flow), progress)


def judged_runs(monitor: Monitor, flow: Flow, whole: Stream, last: bool) -> Iterator[Judged]:
    """`whole` is the outline of the stream, of which `flow` may be one key's."""
    grid, clock = monitor.grid, whole.clock
    grid.check_count(grid.index(grid.time(whole.ticks[-1], clock)) + 1 - monitor.open_window)
    first, window = 0, grid.index(grid.time(flow.outline.ticks[0], clock))
    for end in [*flow.seams(), len(flow)]:
        is_final = end == len(flow)
        until = whole.ticks[-1] if is_final else flow[end : end + 1].load().ticks[0]
        began, window = window, grid.index(grid.time(until, clock))
        if window == began and not is_final:
            continue
        part = flow[first:end].load()
        if not is_final:  # Cutting between windows spares the monitor from holding rows over.
            (size,) = part.ticks.searchsorted(grid.first_ticks([grid.start(window)], clock))
            part, first = Flow.of(part)[:size].load(), first + int(size)
        reach = replace(whole, ticks=np.array([part.ticks[0], until]))
        yield from monitor.judged(part, reach, last and is_final)
        del part  # before the next is loaded
