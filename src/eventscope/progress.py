"""How the library tells its caller about long work. It never prints."""

from collections.abc import Callable

# Called with a stage's name, the steps done and the steps in all, on the caller's own thread.
Progress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """Ignore progress."""
