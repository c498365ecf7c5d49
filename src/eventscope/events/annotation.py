"""Labels and regimes that no column holds, but that follow from the rows' attributes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from eventscope.errors import InputError
from eventscope.events.options import ReadOptions
from eventscope.events.stream import build_stream
from eventscope.events.table import Table
from eventscope.events.tallies import Tally
from eventscope.events.timeline import Timeline
from eventscope.events.views import Category, RegimePath, Stream
from eventscope.text import quoted


class Rows:
    """Every kept row, the history before the observed period too."""

    def __init__(self, table: Table, timeline: Timeline) -> None:
        self._table = table
        self._timeline = replace(timeline, start=int(timeline.ticks.min()))

    def stream(self, tallies: Sequence[Tally]) -> Stream:
        """With the attributes of `tallies`, in their order."""
        columns = [self._column(tally.attribute) for tally in tallies]
        amounts = [name for name, tally in zip(columns, tallies, strict=True) if tally.quantity]
        options = ReadOptions(attrs=columns, quantities=amounts)
        return build_stream(self._table, self._timeline, options)[0]

    def as_kept(self, codes: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """From the stream's order to the timeline's."""
        moved = np.empty_like(codes)
        moved[self._timeline.in_period] = codes
        return moved

    def _column(self, attribute: str) -> str:
        if (column := self._table.find(attribute)) is None:
            raise InputError(
                f"{self._table.name} has no column {quoted(attribute)}, by which the model tells "
                "its components or regimes apart. Give events with the columns it was learned from."
            )
        return column


class Annotator(Protocol):
    def labels(self, rows: Rows) -> Category | None:
        """For the kept rows, in the timeline's order. None leaves them to the label's columns."""

    def regime_path(self, rows: Rows) -> RegimePath | None: ...
