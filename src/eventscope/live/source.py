"""What `watch` asks of a source: bytes, in lanes that each keep their own order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import NamedTuple

from eventscope.events.blocks import Layout
from eventscope.events.saved import Record

BLOCK = 2 << 20  # bytes read at once
PATIENCE = 0.05  # seconds for which a read waits

Notify = Callable[[str], None]


class Chunk(NamedTuple):
    lane: int
    data: bytes
    opens: bool = False  # whether a new file begins with it, and so perhaps a header


class Source(ABC):
    """A file or a pipe has one lane, and a topic one for each partition."""

    name: str  # for people; it holds no secret
    identity: str  # a stored position means nothing to a source with another
    encoding: str | None = None
    layout: Layout | None = None  # where the source does not leave it to the bytes
    lanes: Collection[int] = (0,)
    replays = True  # whether what is read but not saved will come again after a crash
    ended = False  # whether nothing more will come in this run
    reachable = True

    @abstractmethod
    def read(self) -> list[Chunk]:
        """Whatever has come, after a wait of about `PATIENCE` at most."""

    @abstractmethod
    def caught_up(self, lane: int) -> bool:
        """Whether nothing is known to be unread."""

    def confirm(self, lanes: Collection[int]) -> bool:
        """Whether these lanes are truly drained, and not merely cut off."""
        return True

    def hold(self, lanes: Collection[int]) -> None:  # noqa: B027
        """Read only the other lanes for now."""

    def last_words(self) -> list[Chunk]:
        """What must still be read before stopping."""
        return []

    def position(self) -> Record:
        return {}

    def saved(self) -> None:  # noqa: B027
        """The last `position` is now on disk."""

    def close(self) -> None:  # noqa: B027
        pass
