"""Exact counts of the values within stretches of a scanned stream, and how two stretches differ."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.detect.incident import Reason
from eventscope.events.bins import as_category
from eventscope.events.cells import count_codes
from eventscope.events.flow import Flow
from eventscope.events.views import Category, Stream

Counts = list[NDArray[np.float64]]  # for each attribute, the events with each of its values

CONTRAST = pl.Schema(
    {
        "attribute": pl.String,
        "value": pl.String,
        "events": pl.Int64,
        "share": pl.Float64,
        "baseline": pl.Float64,
        "bits": pl.Float64,
    }
)


class Contents:
    def __init__(self, stream: Stream | Flow, names: Sequence[str]) -> None:
        self._flow, self._names = Flow.of(stream), names
        self._attributes = _categories(self._flow.outline, names)

    def count(self, stretches: Iterable[tuple[int, int]]) -> Counts:
        """Over ranges of the stream's rows."""
        counts, names = [np.zeros(len(one.values)) for one in self._attributes], self._names

        def count(part: Stream) -> list[NDArray[Any]]:
            return [count_codes(one.codes, part.weights) for one in _categories(part, names)]

        for first, last in stretches:
            for found in self._flow[first:last].map(count):
                for total, own in zip(counts, found, strict=True):
                    total[: len(own)] += own
        return counts

    def blame(self, reasons: Sequence[Reason], rows: slice) -> pl.Series:
        """For each of some rows, the first of the `reasons` that rose and that it adds to."""
        if not self._names:
            return pl.repeat(None, len(self._flow[rows]), dtype=pl.String, eager=True)
        attributes = _categories(self._flow[rows].load(), self._names)
        cells = pl.DataFrame({one.name: one.values.gather(one.codes) for one in attributes})
        blamed = [
            pl.when(
                *(pl.nth(list(self._names).index(name)) == value for name, value in reason.values)
            ).then(pl.lit(f"{reason.attribute} {reason.value}"))
            for reason in reasons
            if reason.values and reason.observed > reason.expected
        ]
        none = pl.repeat(None, pl.len(), dtype=pl.String)
        return cells.select(pl.coalesce(*blamed, none)).to_series()

    def contrast(self, counts: Counts, baseline: Counts, top: int) -> list[tuple[Any, ...]]:
        """The `top` values that rose most against `baseline` and the `top` that fell most.

        They come as rows of `CONTRAST`, strongest first by `bits`: the value's part in the
        Jensen-Shannon divergence. With an empty baseline, they are the commonest values.
        """
        rows: list[tuple[Any, ...]] = []
        for attribute, now, before in zip(self._attributes, counts, baseline, strict=True):
            share, usual = now / max(now.sum(), 1), before / max(before.sum(), 1)
            middle = (share + usual) / 2
            bits = (_relative_entropy(share, middle) + _relative_entropy(usual, middle)) / 2
            for side in (share > usual, share < usual):
                codes = np.flatnonzero(side)
                if len(codes) > top:
                    codes = codes[bits[codes] >= np.partition(bits[codes], -top)[-top]]
                columns = (now[codes].astype(np.int64), share[codes], usual[codes], bits[codes])
                names = map(attribute.values.item, codes.tolist())
                found = zip(names, *(one.tolist() for one in columns), strict=True)
                rows += [(attribute.name, *row) for row in found]
        rows.sort(key=lambda row: (-row[5], row[0], row[1]))
        rose = [row for row in rows if row[3] > row[4]][:top]
        fell = [row for row in rows if row[3] < row[4]][:top]
        return sorted(rose + fell, key=lambda row: -row[5])


def _categories(stream: Stream, names: Sequence[str]) -> list[Category]:
    by_name = {attribute.name: attribute for attribute in stream.attributes}
    return [as_category(by_name[name]) for name in names]


def _relative_entropy(
    share: NDArray[np.float64], middle: NDArray[np.float64]
) -> NDArray[np.float64]:
    ratio = np.divide(share, middle, out=np.ones_like(share), where=share > 0)
    return share * np.log2(ratio)
