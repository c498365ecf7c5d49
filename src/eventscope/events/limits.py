"""Sizes past which reading refuses at once, instead of eating the machine."""

from eventscope.errors import LimitError

MAX_ATTRIBUTES = 32
MAX_COLUMNS = 5_000
MAX_LINE = 10_000_000  # characters
MAX_SHEET_CELLS = 100_000_000  # A sheet is held as a full rectangle, however empty.
# Under `--ties count` every counted event becomes a row of its own.
MAX_EXPANDED_EVENTS = 50_000_000
# Sums of counts stay exact, even as floats.
MAX_COUNTED_EVENTS = 2**53
# Tables pack by 5 to 50 times. A file may unpack to the larger of these.
MAX_PACKING, ALWAYS_UNPACKED = 200, 256 * 10**6


def check_unpacked(size: int, packed: int, file: str) -> None:
    if size > (most := max(MAX_PACKING * packed, ALWAYS_UNPACKED)):
        raise LimitError(
            f"{file} unpacks to over {most:,} bytes, the limit for a file of its size. "
            "If it is a table of events, give it as plain CSV or as Parquet."
        )


def check_columns(count: int, file: str) -> None:
    if count > MAX_COLUMNS:
        raise LimitError(
            f"{file} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give a table with a row for each event."
        )


def check_lines(utf8: bytes, file: str) -> None:
    start = 0
    while start + MAX_LINE < len(utf8):
        end = utf8.rfind(b"\n", start, start + MAX_LINE + 1)
        if end < 0:  # A character may take four bytes.
            opening = utf8[start : start + 4 * (MAX_LINE + 1)].partition(b"\n")[0]
            if len(opening.decode(errors="ignore")) > MAX_LINE:
                line = utf8.count(b"\n", 0, start) + 1
                raise LimitError(
                    f"{file}, line {line}: longer than the limit of {MAX_LINE:,} characters. "
                    "Put each event on a line of its own."
                )
            end = start + len(opening)
        start = end + 1
