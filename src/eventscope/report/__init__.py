"""One page that says what changed, what was odd and what triggers what."""

from typing import TYPE_CHECKING, Any

from eventscope.arguments import checked
from eventscope.errors import SettingsError
from eventscope.progress import Progress, silent

if TYPE_CHECKING:
    from eventscope.api.cubescope import CubeScope
    from eventscope.api.pcim import PCIM
    from eventscope.report.document import Report


@checked
def report(
    events: Any,
    *,
    pcim: "PCIM | None" = None,
    cubescope: "CubeScope | None" = None,
    validation: Any = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> "Report":
    """Findings and their evidence, from `Events` or from anything that `read` takes.

    A method that is left out runs with its defaults, `seed`, `threads` and `scheduler`, and is
    skipped, with the reason, where the events do not suit it. One that is passed in always runs.
    `validation` goes to `pcim.fit`.
    """
    # Imported here, as the package binds this function at once and --help must not wait.
    from eventscope.api.cubescope import CubeScope
    from eventscope.api.pcim import PCIM
    from eventscope.events import Events, read
    from eventscope.report.analysis import analyse
    from eventscope.report.document import Report

    for name, given, kind in (("pcim", pcim, PCIM), ("cubescope", cubescope, CubeScope)):
        if not (given is None or isinstance(given, kind)):
            raise SettingsError(f"{name} takes a {kind.__name__}(), not a {type(given).__name__}.")
    if pcim is None and validation is not None:
        raise SettingsError("--validation is for --kind boosted. Give that too, or neither.")
    if not isinstance(events, Events):
        events = read(events, scheduler=scheduler)
    return Report(analyse(events, pcim, cubescope, seed, threads, scheduler, progress, validation))
