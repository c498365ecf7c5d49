"""Work spread over threads. Kernels release the GIL, so they run side by side."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from threading import get_ident

from eventscope.errors import SettingsError
from eventscope.workers.executor import Item, Result
from eventscope.workers.kept import Kept, Records, SpillFile

_AHEAD = 4  # items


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

    def ahead(self, items: Iterator[Item]) -> Generator[Item, None, None]:
        """The same items. A second thread, if there is one, makes a few while these are in use."""
        if self.count == 1:
            yield from items
            return
        pool = ThreadPoolExecutor(1)
        try:
            pending = deque(pool.submit(_next, items) for _ in range(_AHEAD))
            while made := pending.popleft().result():
                pending.append(pool.submit(_next, items))
                yield made[0]
        finally:
            pool.shutdown(cancel_futures=True)

    def keep(
        self, function: Callable[[Item], tuple[Result, Records]], items: Iterable[Item]
    ) -> Iterator[tuple[Result, Kept]]:
        files: defaultdict[int, SpillFile] = defaultdict(SpillFile)  # so that none waits to write

        def spilled(item: Item) -> tuple[Result, Kept]:
            result, records = function(item)
            return result, files[get_ident()].put(records)

        return self.map(spilled, items)

    def close(self) -> None:
        pass  # Each `map` stops its own threads.


def _next(items: Iterator[Item]) -> list[Item]:
    return list(islice(items, 1))


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
