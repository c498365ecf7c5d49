"""A column of any type as text, as numbers or as codes."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

# Ways to write "no value" where a number or a date belongs. A label keeps them as written.
PLACEHOLDERS = ["", "-", "--", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "nil", "\\n"]

CELL = pl.col("cell")  # in an expression for `streamed`

_PIECE = 1 << 16  # rows that stay in the cache
_GLANCE = 200  # rows
_NARROW = list("0123456789+-.,")
_WIDE = [chr(ord(sign) + 0xFEE0) for sign in _NARROW]  # as East Asian keyboards type them

_COMMA_GROUPS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_POINT_GROUPS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"
_DECIMAL_COMMA = r"^[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?$"


def streamed(column: pl.Series, of_cell: pl.Expr) -> pl.Series:
    """On all threads, and in pieces, so that no step of the expression fills fresh memory."""
    frame = column.to_frame("cell")
    if len(column) > _PIECE:
        frame = frame.lazy().select(of_cell).collect(engine="streaming")
    else:
        frame = frame.select_seq(of_cell)
    return frame.to_series().alias(column.name)


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


def as_text(column: pl.Series) -> pl.Series:
    """Cells as a CSV file would hold them. Empty ones may be null or ""."""
    if column.dtype.is_float():
        # pandas turns a column of ids into floats as soon as one is missing.
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        if whole.null_count() == column.null_count() and (whole == column).all():
            column = whole
    elif isinstance(column.dtype, pl.Duration):
        return column.dt.to_string("polars")
    elif column.dtype == pl.Binary:
        return column.bin.encode("hex")
    elif column.dtype.is_nested() or column.dtype == pl.Object:
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String)


def is_missing(column: pl.Series) -> pl.Series:
    """Which cells are empty, or hold a placeholder such as NA."""
    if column.dtype.is_float():
        return column.fill_nan(None).is_null()
    if not is_text(column):
        return column.is_null()
    return as_text(column).fill_null("").str.strip_chars().str.to_lowercase().is_in(PLACEHOLDERS)


def is_failed_sum(column: pl.Series) -> pl.Series:
    """Which cells hold what a program leaves when it cannot work a number out."""
    return as_text(column).str.contains(r"(?i)^\s*([+-]?inf(inity)?|#[a-z/0]+[!?])\s*$")


def as_numbers(column: pl.Series, decimal_comma: bool = False) -> pl.Series:
    """Int64 if every number is written whole, else Float64. Null where a cell is no number.

    `decimal_comma` settles 1,234 and 1.234 where no other cell of the column does.
    """
    if isinstance(column.dtype, pl.Duration):
        return column.dt.total_seconds(fractional=True)
    if column.dtype.is_float():
        # A Float32 is widened through its digits, or 0.1 would become 0.10000000149.
        return _finite(column if column.dtype == pl.Float64 else column.cast(pl.String))
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else _finite(column)
    text = as_text(column)
    if not decimal_comma and (numbers := _parsed(text)).null_count() == text.null_count():
        return numbers
    return _parsed(_plain_digits(text, decimal_comma))


def has_decimal_commas(text: pl.Series, certain: bool) -> bool:
    """Whether a cell has a decimal comma; if `certain`, one that cannot mark thousands."""
    found = text.filter(text.str.contains(_DECIMAL_COMMA))
    return not found.str.contains(_COMMA_GROUPS).all() if certain else len(found) > 0


def fits_point_groups(text: pl.Series) -> pl.Series:
    """Which cells have points that may mark thousands, as in 1.234."""
    return text.str.contains(_POINT_GROUPS).fill_null(False)


def has_grouping_points(text: pl.Series) -> bool:
    """Whether points must mark thousands: nothing writes both 250 and 1.500 as decimals."""
    glance = text.head(_GLANCE)
    if (glance.str.contains(".", literal=True) & ~fits_point_groups(glance)).any():
        return False
    pointed = text.str.contains(".", literal=True)
    points, others = text.filter(pointed), text.filter(~pointed)
    if not points.str.ends_with("0").any() or not fits_point_groups(points).all():
        return False
    return others.str.contains(r"^-?\d{1,3}$").any() and not others.str.contains(r"\d{4}").any()


def _plain_digits(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """Numbers without currency signs or marks for thousands, and with a decimal point."""
    text = text.str.replace_many(_WIDE, _NARROW).str.strip_chars(" \t\u00a0$€£¥%")
    text = text.str.replace("\u2212", "-", literal=True)
    text = text.str.replace_all(r"(\d)[ '\u00a0\u202f](\d{3})", "${1}${2}")
    if not (decimal_comma or has_decimal_commas(text, certain=True)):
        grouped = text.str.contains(_COMMA_GROUPS)
        return text.str.replace_all(",", "", literal=True).zip_with(grouped, text)
    if fits_point_groups(text.filter(text.str.contains(".", literal=True))).all():
        text = text.str.replace_all(".", "", literal=True)
    return text.str.replace(",", ".", literal=True)


def _finite(column: pl.Series) -> pl.Series:
    floats = streamed(column, CELL.cast(pl.Float64, strict=False))
    finite = floats.is_finite()
    return floats if finite.all() else floats.set(~finite.fill_null(True), None)


def _parsed(text: pl.Series) -> pl.Series:
    floats = _finite(text)
    if not (floats == floats.floor()).all():
        return floats
    if (floats.abs() < 2**53).all():
        return floats.cast(pl.Int64)
    # Read again from the digits, which the floats have rounded.
    whole = text.str.strip_suffix(".0").cast(pl.Int64, strict=False)
    return whole if whole.null_count() == floats.null_count() else floats


def fresh_categorical() -> pl.Categorical:
    """A dictionary type that shares its values with no other column."""
    return pl.Categorical(pl.Categories.random())


def encode(column: pl.Series) -> tuple[NDArray[np.uint32], pl.Series]:
    """The distinct texts of a column, in no order, and each row's index into them."""
    if column.dtype.is_integer():
        # Only the distinct numbers are turned into text.
        distinct = column.unique()
        indexes = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
        replaced = column.replace_strict(distinct, indexes, return_dtype=pl.UInt32)
        return replaced.to_numpy(), as_text(distinct).fill_null("")
    if not isinstance(column.dtype, pl.Categorical):
        column = streamed(as_text(column), CELL.cast(fresh_categorical()))
    if column.has_nulls():
        column = column.fill_null("")
    assert isinstance(column.dtype, pl.Categorical)
    codes = column.to_physical().cast(pl.UInt32).to_numpy()
    used = _used(codes)
    # Listing the categories themselves would make a Python string of each.
    numbers = pl.Series(np.flatnonzero(used)).cast(column.to_physical().dtype)
    values = numbers.cat.to(column.dtype).cast(pl.String)
    return (codes if used.all() else (np.cumsum(used) - 1).astype(np.uint32)[codes]), values


def _used(codes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Which codes occur. As a rule the first rows have them all."""
    used = np.zeros(int(codes.max()) + 1 if len(codes) else 0, bool)
    step = max(len(used), _PIECE)
    for first in range(0, len(codes), step):
        used[codes[first : first + step].astype(np.intp)] = True
        if used.all():
            break
    return used


def count_codes(
    codes: NDArray[np.uint32], weights: NDArray[np.int64] | None = None
) -> NDArray[np.float64]:
    """`np.bincount`, in pieces: it widens its input, which is slow once that outgrows the cache."""
    counts = np.zeros(int(codes.max()) + 1 if len(codes) else 0)
    step = max(len(counts), _PIECE)
    for first in range(0, len(codes), step):
        rows = slice(first, first + step)
        counts += np.bincount(codes[rows], None if weights is None else weights[rows], len(counts))
    return counts


def encode_sorted(column: pl.Series) -> tuple[NDArray[np.int32], pl.Series]:
    """Like `encode`, with the texts sorted, so that row order leaves no trace."""
    codes, values = encode(column)
    order = values.arg_sort().to_numpy()
    ranks = np.empty(len(values), np.int32)
    ranks[order] = np.arange(len(values))
    return ranks.take(codes), values.gather(order)
