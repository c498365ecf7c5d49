"""What threads and a cluster both offer."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from eventscope.workers.kept import Kept, Records

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(Protocol):
    """A function may be a closure. It must change nothing, as it may run elsewhere, and twice.

    It can load the `Kept` records that its item holds, but not those that it holds itself.
    """

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`function` of each item, in the order of the items."""

    def keep(
        self, function: Callable[[Item], tuple[Result, Records]], items: Iterable[Item]
    ) -> Iterator[tuple[Result, Kept]]:
        """Like `map`, but the second of each pair stays out of this process's memory."""

    def close(self) -> None:
        """Stop now whatever would otherwise stop when the executor is dropped."""
