"""Count a stream's values by group, and weigh other events against those counts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.bins import as_category
from eventscope.events.tallies import MAX_VALUES, Tally
from eventscope.events.views import Category, Quantity, Stream

_FEWEST_ROWS = 3  # with a value, for it to be listed
_LONGEST_VALUE = 200


class Listed(NamedTuple):
    """An attribute cut down to its common values."""

    attribute: Category | Quantity
    values: list[str]
    codes: NDArray[np.uint32]  # by row: an index into `values`, or one past them

    def tally(self, counts: NDArray[np.float64]) -> Tally:
        """`counts` has a line for each code."""
        *lines, other = np.rint(counts).astype(np.int64).tolist()
        values = {value: line for value, line in zip(self.values, lines, strict=True) if any(line)}
        return Tally(self.attribute.name, isinstance(self.attribute, Quantity), values, other)


def listed(stream: Stream) -> list[Listed]:
    """The commonest values first, and equals by name, so that row order leaves no trace."""
    found = []
    for attribute in stream.attributes:
        category = as_category(attribute)
        rows = np.bincount(category.codes, minlength=len(category.values))
        common = (
            pl.DataFrame({"value": category.values, "rows": rows})
            .filter(
                pl.col("rows") >= _FEWEST_ROWS, pl.col("value").str.len_chars() <= _LONGEST_VALUE
            )
            .sort("rows", "value", descending=[True, False])
            .head(MAX_VALUES // len(stream.attributes))["value"]
            .to_list()
        )
        found.append(Listed(attribute, common, _codes(category, common)))
    return found


def sizes(tallies: Sequence[Tally]) -> NDArray[np.float64]:
    """The events in each group."""
    totals: NDArray[np.float64] = _counts(tallies[0]).sum(axis=0)
    return totals


def evidence(
    tallies: Sequence[Tally], stream: Stream
) -> Iterator[tuple[NDArray[np.uint32], NDArray[np.float64]]]:
    """For each attribute: the rows' codes, and each code's log lift in each group."""
    for tally, attribute in zip(tallies, stream.attributes, strict=True):
        yield _codes(as_category(attribute), list(tally.values)), log_lifts(tally)


def log_lifts(tally: Tally) -> NDArray[np.float64]:
    """A value's share of a group over its share of all. One never seen speaks for no group."""
    counts = _counts(tally)
    seen, smoothing = counts.any(axis=1), len(counts)
    usual = counts[seen].sum(axis=1, keepdims=True) / counts.sum()
    lifts = np.zeros(counts.shape)
    lifts[seen] = np.log((counts[seen] / usual + smoothing) / (counts.sum(axis=0) + smoothing))
    return lifts


def _counts(tally: Tally) -> NDArray[np.float64]:
    return np.array([*tally.values.values(), tally.other], np.float64)


def _codes(category: Category, values: list[str]) -> NDArray[np.uint32]:
    places = category.values.cast(pl.Enum(values), strict=False).to_physical().cast(pl.UInt32)
    return places.fill_null(len(values)).to_numpy()[category.codes]
