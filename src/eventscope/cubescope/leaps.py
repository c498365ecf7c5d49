"""A timestamp far ahead moves a monitor's clock only once further rows confirm it."""

import numpy as np

from eventscope.cubescope.grid import Grid
from eventscope.events.flow import part_of
from eventscope.events.views import Stream
from eventscope.text import counted

FAR = 1000  # windows

_CONFIRMING = 10  # rows


class Leaps:
    """Holds back the few rows that follow a silence of `FAR` windows, and longer than the past."""

    def __init__(self, grid: Grid, first: int, reached: int, held: Stream | None = None) -> None:
        """The monitor has had the windows from `first` to `reached`."""
        self._grid, self._first, self._reached, self.held = grid, first, reached, held

    def admit(self, stream: Stream) -> tuple[list[Stream], list[str]]:
        """What the monitor may take, in order, and notes on the rows that are kept back."""
        if not len(stream.ticks):
            return [], []
        held, self.held = self.held, None
        ready, notes = [], []
        if held is not None and self._window(stream, 0) >= self._window(held, -1):
            ready, self._reached = [held], self._window(held, -1)
        elif held is not None:
            notes = [f"Set aside {_described(held)}, as earlier ones came next."]
        rows = np.arange(len(stream.ticks))
        for row in rows[1 - _CONFIRMING :].tolist():
            before = self._window(stream, row - 1) if row else self._reached
            if self._window(stream, row) - before > max(FAR, before - self._first):
                self.held, stream = part_of(stream, rows[row:]), part_of(stream, rows[:row])
                notes.append(f"Held back {_described(self.held)}, until a batch confirms it.")
                break
        if len(stream.ticks):
            self._reached = max(self._reached, self._window(stream, -1))
        return [*ready, stream], notes

    def _window(self, stream: Stream, row: int) -> int:
        return self._grid.index(self._grid.time(stream.ticks[row], stream.clock))


def _described(held: Stream) -> str:
    at = held.clock.moment(int(held.ticks[0]))
    return f"{counted(len(held.ticks), 'row')} far ahead of the rest, from {at}"
