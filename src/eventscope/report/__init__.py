"""One page that says what changed, what was odd and what triggers what."""

from typing import TYPE_CHECKING, Any

from eventscope.progress import Progress, silent

if TYPE_CHECKING:
    from eventscope.api.cubescope import CubeScope
    from eventscope.api.pcim import PCIM
    from eventscope.report.document import Report


def report(
    events: Any,
    *,
    pcim: "PCIM | None" = None,
    cubescope: "CubeScope | None" = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = silent,
) -> "Report":
    """Findings and their evidence, from `Events` or from anything that `read` takes.

    A method that is left out runs with its defaults, `seed` and `threads`, and is skipped, with
    the reason, where the events do not suit it. One that is passed in always runs on the events.
    """
    # Imported here, as the package binds this function at once and --help must not wait.
    from eventscope.events import Events, read
    from eventscope.report.analysis import analyse
    from eventscope.report.document import Report

    if not isinstance(events, Events):
        events = read(events)
    return Report(analyse(events, pcim, cubescope, seed, threads, progress))
