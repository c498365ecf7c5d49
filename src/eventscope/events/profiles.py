"""What the columns hold, judged on a sample."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events import names
from eventscope.events.cells import encode_sorted, is_failed_sum, is_missing
from eventscope.events.dates import TIME_OF_DAY, looks_like_date
from eventscope.events.names import Name
from eventscope.events.stream import most_non_numbers
from eventscope.events.survey import Sample, Survey
from eventscope.events.table import Table

_ENOUGH_ROWS = 20  # to tell a column of ids from one that has not yet repeated itself
_COMMON_PORTS = (22, 53, 80, 123, 443, 445, 3389, 8080)


class Kind(Enum):
    CATEGORY = auto()
    QUANTITY = auto()
    CONSTANT = auto()
    TIME = auto()  # a second timestamp, or a count that only grows with time
    PROSE = auto()


class Profile:
    """One column, on the sampled rows in the order of time."""

    def __init__(self, table: Table, survey: Survey, column: str, sample: Sample) -> None:
        self.column = column
        self.name = Name.of(column)
        self._table, self._survey = table, survey
        self._cells, self._ticks = sample.cells[column], sample.ticks
        self.codes, self.values = encode_sorted(self._cells)
        self.counts = np.bincount(self.codes)
        self._present = ~is_missing(self.values).to_numpy()
        self.filled = float(self.counts[self._present].sum() / len(self.codes))
        self.distinct = int(self._present.sum())
        self.entropy = _entropy(self.counts)

    def share(self, flags: pl.Series) -> float:
        """Of the rows that have a value, the share whose value is flagged."""
        counts = self.counts * self._present
        return float(counts[flags.fill_null(False).to_numpy()].sum() / max(counts.sum(), 1))

    @cached_property
    def numbers(self) -> pl.Series | None:
        """Each sampled row's number, if the column holds numbers."""
        typed = self._cells.dtype.is_numeric() or isinstance(self._cells.dtype, pl.Duration)
        if typed:
            numbers = self._table.as_numbers(self._cells)
            return numbers if numbers.count() else None
        numbers = self._table.as_numbers(self.values)
        words = numbers.is_null() & ~is_failed_sum(self.values)
        rows = int(self.counts[self._present].sum())
        if not numbers.count() or round(self.share(words) * rows) > most_non_numbers(rows):
            return None
        if self.values.str.contains(r"^\s*0\d+\s*$").any():
            return None  # Only codes have leading zeros.
        return numbers.gather(self.codes)

    @cached_property
    def length(self) -> float:
        """The mean number of characters in a cell."""
        return float(np.average(self.values.str.len_chars().to_numpy(), weights=self.counts))

    @cached_property
    def is_unique(self) -> bool:
        """Whether most rows have a value that the sample holds only once."""
        rows = self.counts[self._present].sum()
        return bool(rows >= _ENOUGH_ROWS and self.share(pl.Series(self.counts == 1)) > 0.6)

    @cached_property
    def is_fleeting(self) -> bool:
        """Whether there are many values, each in use only briefly, like the numbers of orders."""
        if self.distinct < 100 or self.counts[self._present].max() > 0.02 * len(self.codes):
            return False
        positions = np.arange(len(self.codes))
        first, last = np.full(len(self.values), len(positions)), np.zeros(len(self.values), int)
        np.minimum.at(first, self.codes, positions)
        np.maximum.at(last, self.codes, positions)
        return self.share(pl.Series(last - first < 0.1 * len(positions))) > 0.9

    @cached_property
    def moments_per_value(self) -> float:
        """At how many different times a value occurs, on average, in the whole table."""
        pairs = pl.DataFrame({"value": self.codes, "tick": self._ticks})
        if pairs.n_unique() < 2 * len(self.values):
            # A sample splits up short sequences, so it can only prove them long.
            return self._survey.moments_per_value(self.column)
        return pairs.n_unique() / max(pairs["value"].n_unique(), 1)

    @cached_property
    def is_quantity(self) -> bool:
        """Whether the column holds amounts, as opposed to names or numeric codes."""
        if self.numbers is None or self.name.last in names.CODES:
            return False
        numbers = self.numbers.drop_nulls().to_numpy()
        if self.name.has(names.AMOUNTS) or (numbers != np.floor(numbers)).any():
            return True
        if self.name.subject in names.ACTORS | names.CASES | names.PLACES | names.HAPPENINGS:
            return False
        if self.distinct <= 30 or np.isin(numbers, _COMMON_PORTS).mean() > 0.4:
            return False
        low, middle, high = np.quantile(numbers, [0.01, 0.5, 0.99])
        # Codes fill their range or have one width; amounts thin out in a long tail.
        long_tail = high - middle > 4 * (middle - low) and self.distinct < 0.8 * np.ptp(numbers)
        sparse = self.distinct < 0.2 * (high - low) and high > 10 * low
        return bool(low < -1 or long_tail or sparse or self.is_unique)

    @cached_property
    def kind(self) -> Kind:
        if not self.distinct or (len(self.values) == 1 and self._survey.is_constant(self.column)):
            return Kind.CONSTANT
        if self._tells_time():
            return Kind.TIME
        if self.is_quantity:
            return Kind.QUANTITY
        wordy = self.share(self.values.str.count_matches(r"\S+") >= 4) > 0.5
        spaced = self.share(self.values.str.contains(" ", literal=True)) > 0.5
        varied = self.distinct > 300 or self.share(pl.Series(self.counts == 1)) > 0.2
        if varied and (wordy or (spaced and self.name.last in names.PROSE)):
            return Kind.PROSE
        return Kind.CATEGORY

    def _tells_time(self) -> bool:
        if isinstance(self._cells.dtype, pl.Datetime | pl.Date | pl.Time):
            return True
        if self.name.is_only(names.CALENDAR) and self.name.words != ("name",):
            return True
        if self.numbers is None:
            some = self.values.gather_every(max(1, len(self.values) // 200))
            return 2 * (looks_like_date(some) | some.str.contains(TIME_OF_DAY)).sum() > len(some)
        if self.name.last in names.STAMPS:
            return True
        in_time = pl.Series(self._ticks)
        return self.distinct >= _ENOUGH_ROWS and _rank_correlation(self.numbers, in_time) > 0.98

    def restates(self, other: "Profile") -> bool:
        """Whether each of the two columns nearly gives away the other."""
        if self.is_quantity and other.is_quantity:
            assert self.numbers is not None
            assert other.numbers is not None
            enough = len(self.codes) >= _ENOUGH_ROWS
            return enough and abs(_rank_correlation(self.numbers, other.numbers)) > 0.9999
        fewer, more = sorted((len(self.values), len(other.values)))
        if fewer < 2 or more > 1.5 * fewer or 2 * fewer > len(self.codes):
            return False
        pairs = self._pair_counts(other)
        shared = self.entropy + other.entropy - _entropy(pairs)
        return len(pairs) <= 1.5 * fewer and shared > 0.8 * max(self.entropy, other.entropy)

    def settles(self, other: "Profile") -> bool:
        """Whether `other` hardly varies among rows with the same value here."""
        both = self._present[self.codes]
        pairs = self._pair_counts(other, both)
        left = _entropy(pairs) - _entropy(self.counts[self._present])
        rows = int(both.sum())
        repeats = rows - self.distinct
        return repeats >= _ENOUGH_ROWS and left * rows / repeats < 0.05 * other.entropy

    def _pair_counts(
        self, other: "Profile", rows: NDArray[np.bool_] | slice = slice(None)
    ) -> NDArray[np.intp]:
        pairs = self.codes.astype(np.int64) * len(other.values) + other.codes
        return np.unique_counts(pairs[rows]).counts


def profile(table: Table, survey: Survey, columns: Sequence[str]) -> dict[str, Profile]:
    if not columns:
        return {}
    sample = survey.sample(columns)
    return {column: Profile(table, survey, column, sample) for column in columns}


def _entropy(counts: NDArray[np.intp]) -> float:
    shares = counts / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def _rank_correlation(first: pl.Series, second: pl.Series) -> float:
    both = pl.DataFrame({"first": first, "second": second}).drop_nulls()
    correlation = both.select(pl.corr("first", "second", method="spearman")).item()
    return 0.0 if correlation is None or math.isnan(correlation) else float(correlation)
