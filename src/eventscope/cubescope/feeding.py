"""A finished stream through a monitor, some windows at a time."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from eventscope.cubescope.monitor import Monitor, WindowRow
from eventscope.events.flow import Flow
from eventscope.events.views import Stream
from eventscope.progress import Progress, silent


def feed(
    monitor: Monitor, flow: Flow, whole: Stream, progress: Progress = silent, *, last: bool
) -> list[WindowRow]:
    """As one `update`. `whole` is the outline of the stream, of which `flow` may be one key's."""
    grid, clock = monitor.grid, whole.clock
    grid.check_count(grid.index(grid.time(whole.ticks[-1], clock)) + 1 - monitor.open_window)
    # Cutting between windows spares the monitor from holding rows over.
    windows = {grid.index(grid.time(tick, clock)) for tick in flow.seams()}
    edges = [grid.edges(grid.start(one), grid.start(one + 1), clock)[0] for one in windows]
    cuts = flow.rows_before(np.array(edges)).tolist() if edges else []
    rows: list[WindowRow] = []
    for first, end in pairwise(sorted({0, *cuts, len(flow)})):
        part, is_final = flow[first:end].load(), end == len(flow)
        until = whole.ticks[-1] if is_final else flow[end : end + 1].load().ticks[0]
        rows += monitor.update(
            part,
            lambda task, done, _, before=first: progress(task, before + done, len(flow)),  # type: ignore[misc]
            last=last and is_final,
            whole=replace(whole, ticks=np.array([part.ticks[0], until])),
            forgets=False,
        )
        del part  # before the next is loaded
    return rows
