"""Work spread over threads. Kernels release the GIL, so they run side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

from eventscope.errors import SettingsError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(Protocol):
    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`function` of each item, in the order of the items."""


class Threads:
    """Runs on `count` threads; by default, one for each core that this process may use."""

    def __init__(self, count: int | None = None) -> None:
        if count is not None and count < 1:
            raise SettingsError(f"--threads must be at least 1, not {count}.")
        self.count = count or _usable_cores()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        if self.count == 1:
            yield from map(function, items)
            return
        # Only a few items run ahead of the reader, so that results do not pile up in memory.
        pending: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(self.count)
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) >= 4 * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
