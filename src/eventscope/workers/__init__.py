"""The executor that the cores are handed. Results never depend on its workers."""

from eventscope.workers.executor import Executor
from eventscope.workers.kept import Kept, Records, in_memory
from eventscope.workers.threads import Threads

__all__ = ["Executor", "Kept", "Records", "Threads", "executor_for", "in_memory"]


def executor_for(threads: int | None, scheduler: str | None) -> Executor:
    """A cluster is shared by all who name it, and is left when the last of them lets go."""
    own = Threads(threads)
    if scheduler is None:
        return own
    from eventscope.workers.joining import join

    return join(scheduler, own.count)
