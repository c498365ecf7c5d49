"""Work spread over a Dask cluster.

Nothing is scattered: every value is the result of a task. So the scheduler can make again whatever
is lost with a worker.
"""

import asyncio
import atexit
import itertools
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from operator import getitem
from typing import Any

import dask.config
from distributed import Client, Future, KilledWorker

from eventscope.errors import ClusterError
from eventscope.workers import parcels
from eventscope.workers.executor import Item, Result
from eventscope.workers.kept import Kept, Records
from eventscope.workers.threads import Threads

PATIENCE = 30.0  # seconds without any worker
_GLANCE = 2.0  # seconds between looks at whether there is one


class Cluster:
    def __init__(self, client: Client, address: str, resources: ExitStack) -> None:
        """`resources` are closed with it."""
        self.client: Any = client
        self._address = address
        self._closer = weakref.finalize(self, resources.close)
        atexit.register(self._closer)  # Before Dask's own, which would log a lost scheduler.

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, (1,)  # Work that is already on a worker stays there.

    @property
    def is_open(self) -> bool:
        return self._closer.alive and self.client.status == "running"

    def close(self) -> None:
        self._closer()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return (result for result, _ in self._run(function, items, keeps=False))

    def keep(
        self, function: Callable[[Item], tuple[Result, Records]], items: Iterable[Item]
    ) -> Iterator[tuple[Result, Kept]]:
        def measured(item: Item) -> tuple[tuple[Result, int], Records]:
            result, records = function(item)
            return (result, len(records)), records

        for (result, length), future in self._run(measured, items, keeps=True):
            yield result, Kept(_OnWorkers(self, future, length), 0, length)

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        # A state table is meant to go through the scheduler, so that it outlives any worker.
        quiet = {"distributed.admin.large-graph-warning-threshold": "1PB"}
        with self._explained(), dask.config.set(quiet):
            return self.client.submit(function, *arguments, pure=False, **options)

    def wait(self, future: Any) -> Any:
        """Dask would wait for ever for a worker to come.

        Its own timeout would start a slow transfer over, and leave a traceback that keeps the
        callers' tables alive, on the workers too.
        """

        async def fetch() -> Any:
            return await future

        staffed = time.monotonic()
        with self._explained():
            fetching = asyncio.run_coroutine_threadsafe(fetch(), self.client.loop.asyncio_loop)
            while time.monotonic() < staffed + PATIENCE:
                if futures.wait([fetching], _GLANCE).done:
                    return fetching.result()
                if self.client.nthreads():
                    staffed = time.monotonic()
            fetching.cancel()
        raise ClusterError(
            f"--scheduler: {self._address} has had no worker for {PATIENCE:g} seconds. "
            "See their logs, and start them again."
        )

    def _run(
        self, function: Callable[[Item], Any], items: Iterable[Item], keeps: bool
    ) -> Iterator[tuple[Any, Future[Records]]]:
        packed = parcels.pack(function, lambda _: None)
        parcel = self.submit(parcels.Parcel, packed, parcels.edition())
        with self._explained():
            seats = [name for name, count in self.client.nthreads().items() for _ in range(count)]
        pending: deque[tuple[Any, Any]] = deque()

        def finished() -> tuple[Any, Future[Records]]:
            result, records = pending.popleft()
            return parcels.opened(self.wait(result)), records

        for item, seat in zip(items, itertools.cycle(seats or [None]), strict=False):
            task = self._task(parcel, keeps, item, seat)
            if keeps:
                pending.append((self.submit(getitem, task, 0), self.submit(getitem, task, 1)))
            else:
                pending.append((task, None))
            if len(pending) > 4 * len(seats):
                yield finished()
        while pending:
            yield finished()

    def _task(self, parcel: Any, keeps: bool, item: object, seat: str | None) -> Any:
        inputs: list[Any] = []

        def enclose(kept: Kept) -> int:
            shelf = kept.shelf
            if isinstance(shelf, _OnWorkers) and shelf.cluster is self:
                inputs.append(shelf.part(kept.first, kept.last))
            else:
                inputs.append(kept.load())
            return len(inputs) - 1

        packed = parcels.pack(item, enclose)
        # A task goes to its inputs. With none, all would go to the worker that holds the parcel.
        placed = seat is None or any(isinstance(one, Future) for one in inputs)
        hint = {} if placed else {"workers": [seat], "allow_other_workers": True}
        run = parcels.run_and_keep if keeps else parcels.run
        return self.submit(run, parcel, packed, *inputs, **hint)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        lost = ClusterError(
            f"--scheduler: the connection to {self._address} has ended. "
            "See the scheduler's log, and run this again."
        )
        if not self.is_open:
            raise lost
        try:
            yield
        except KilledWorker:
            raise ClusterError(
                "--scheduler: several workers died on the same piece of work, most likely for "
                "want of memory. Give each worker more."
            ) from None
        except (futures.CancelledError, OSError):
            raise lost from None


@dataclass(frozen=True)
class _OnWorkers:
    cluster: Cluster
    future: Future[Records]
    length: int

    def part(self, first: int, last: int) -> Any:
        if last - first == self.length:
            return self.future
        return self.cluster.submit(parcels.cut, self.future, first, last)

    def read(self, first: int, last: int) -> Records:
        records: Records = self.cluster.wait(self.part(first, last))
        return records
