"""The executor that the cores are handed. Results never depend on how many workers it has."""

from eventscope.workers.threads import Executor, Threads

__all__ = ["Executor", "Threads"]
