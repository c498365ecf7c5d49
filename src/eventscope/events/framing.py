"""Where the rows of a block of CSV end, so that blocks may be cut anywhere.

The answer for a row depends only on the bytes from its start, never on where a block ends.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel, step

MOST_LINES = 100  # of one row; a quote that stays open for longer is taken for a slip
BROKEN = -1  # in place of a row's width

_QUOTE, _NEWLINE, _RETURN, _SPACE = b'"\n\r '
_UNFINISHED = -2


class Frames(NamedTuple):
    ends: NDArray[np.int64]  # the offset that follows each row
    widths: NDArray[np.int64]  # its cells
    loose_quotes: bool  # whether a quote stands within a bare cell, as in 5" disk


def frame_rows(data: bytes, separator: str, spaced: bool, final: bool) -> Frames:
    """The whole rows of `data`, which ends with a line. If `final`, no open quote will close."""
    text = np.frombuffer(data, np.uint8)
    ends, widths = np.empty((2, np.count_nonzero(text == _NEWLINE)), np.int64)
    rows, loose = _frame(text, ord(separator), spaced, final, ends, widths)
    return Frames(ends[:rows], widths[:rows], loose > 0)


@kernel
def _frame(
    text: NDArray[np.uint8],
    separator: int,
    spaced: bool,
    final: bool,
    ends: NDArray[np.int64],
    widths: NDArray[np.int64],
) -> tuple[int, int]:
    rows = loose = start = 0
    while start < len(text):
        at, width, lines, opening = start, 1, 1, True
        while text[at] != _NEWLINE:
            byte = text[at]
            if byte == _QUOTE and opening:
                at, lines = _past_quoted(text, at + 1, separator, lines)
                opening = False
                if at < 0:
                    break
                continue
            if not (opening and spaced and byte == _SPACE):
                loose += byte == _QUOTE
                opening = byte == separator
                width += opening
            at += 1
        if at == _UNFINISHED and not final:
            break
        if at < 0:  # Only the first line is given up: the next may well be a sound row.
            at, width = start, BROKEN
            while text[at] != _NEWLINE:
                at += 1
        start = at + 1
        ends[rows], widths[rows] = start, width
        rows += 1
    return rows, loose


@step
def _past_quoted(text: NDArray[np.uint8], at: int, separator: int, lines: int) -> tuple[int, int]:
    """The offset after the closing quote, and the lines of the row so far."""
    while at < len(text):
        if text[at] == _QUOTE:
            at += 1  # The text ends with a newline, so something follows.
            if text[at] == _RETURN and text[at + 1] == _NEWLINE:
                return at, lines
            if text[at] != _QUOTE:
                return (at if text[at] == separator or text[at] == _NEWLINE else BROKEN), lines
        lines += text[at] == _NEWLINE
        if lines > MOST_LINES:
            return BROKEN, lines
        at += 1
    return _UNFINISHED, lines
