"""Blocks of CSV or JSON Lines bytes as cells of text. A bad row is handed back, not raised."""

import codecs
import csv
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.errors import InputError
from eventscope.events.decoding import code_page
from eventscope.events.delimited import Dialect, past_lines, read_cells, read_header
from eventscope.events.framing import BROKEN, frame_rows
from eventscope.events.header import unique_names
from eventscope.events.json_cells import Record, line_columns
from eventscope.events.json_shapes import DECODER, HALF_PAIR
from eventscope.events.limits import MAX_LINE
from eventscope.events.table import folded
from eventscope.text import counted

_HEAD = 1 << 18
_OBJECT_LINE = re.compile(rb'(?m)^\s*\{\s*"')
_LONE_RETURN = re.compile(rb"\r[^\n]")

Faults = dict[int, str]  # why each bad row is bad, by its number in the block


class Cells(NamedTuple):
    """The rows of a block are numbered from 0. Blank ones and repeated headers are in neither."""

    frame: pl.DataFrame  # of the good rows
    rows: NDArray[np.intp]  # their numbers
    faults: Faults
    bounds: NDArray[np.int64]  # row `r` is the bytes `bounds[r]:bounds[r + 1]`


@dataclass(frozen=True)
class Layout:
    """How bytes become cells. With no `separator`, they are JSON Lines."""

    encoding: str = "utf-8"
    separator: str | None = None
    names: Sequence[str] = ()
    spaced: bool = False
    code_page: str | None = None  # a guess, for the lines that are not in `encoding`

    @classmethod
    def of(cls, head: bytes, file: str, encoding: str | None = None) -> tuple["Layout", int]:
        """The layout of a file that begins so, and the offset of its first row."""
        plain = cls().named(encoding) if encoding else cls().guessing(head)
        mark = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
        head = head[mark : mark + _HEAD]
        if _OBJECT_LINE.search(opening := head.lstrip(), 0, past_lines(opening, 2)):
            return plain, mark  # The first line may have lost its beginning.
        (separator, names, spaced), header_end, _ = read_header(plain.text(head, "replace"), file)
        layout = replace(plain, separator=separator, names=names, spaced=spaced)
        return layout, mark + past_lines(head, header_end)

    def named(self, encoding: str) -> "Layout":
        name = codecs.lookup(encoding).name.removesuffix("-sig")
        return replace(self, encoding=name, code_page=None)

    def guessing(self, data: bytes) -> "Layout":
        """With a code page, if it has none yet and the whole lines of `data` show one."""
        if self.code_page or data.isascii():
            return self
        lines = data[: data.rfind(b"\n") + 1]
        guess = None if self._is_text(lines.replace(b"\0", b"")) else code_page(lines)
        return self if guess is None else replace(self, code_page=guess[0])

    def text(self, data: bytes, errors: str = "strict") -> str:
        """Line by line where need be, so that a guess never garbles sound UTF-8."""
        if self.code_page is None:
            return data.decode(self.encoding, errors)
        try:
            return data.decode(self.encoding)
        except UnicodeDecodeError:
            lines = data.split(b"\n")
        if lines[1:]:
            return "\n".join(self.text(line, errors) for line in lines)
        return data.decode(self.code_page, errors)

    def cells(self, data: bytes, wanted: Sequence[str] | None = None, final: bool = False) -> Cells:
        """The whole rows of `data`, or all of them if it is `final`. `bounds[-1]` bytes are used.

        A `wanted` column that the rows lack is empty.
        """
        size = len(data)
        if final and not data.endswith(b"\n"):
            data += b"\n"
        data = data[: data.rfind(b"\n") + 1]
        cells = self._from_csv(data, final) if self.separator else self._from_json(data, wanted)
        cells.bounds[-1] = min(cells.bounds[-1], size)
        if wanted is None:
            return cells
        own = {folded(name): name for name in cells.frame.columns}
        own |= {name: name for name in cells.frame.columns}
        nothing = pl.Series(dtype=pl.String).clear(len(cells.rows))
        found = ((name, own.get(name, own.get(folded(name)))) for name in wanted)
        frame = {name: nothing if at is None else cells.frame[at] for name, at in found}
        return cells._replace(frame=pl.DataFrame(frame))

    def _from_csv(self, data: bytes, final: bool) -> Cells:
        dialect = Dialect(str(self.separator), list(self.names), self.spaced)
        ends, widths, loose = frame_rows(data, dialect.separator, self.spaced, final)
        bounds, width, separator = np.append(0, ends), len(self.names), dialect.separator.encode()
        data = data[: bounds[-1]]
        faults, blank = self._unreadable(data, bounds), []
        for row in np.flatnonzero(widths != width).tolist():
            line = data[bounds[row] : bounds[row + 1]]
            bare = line.rstrip(b" \t\r\n" + separator)
            if widths[row] == BROKEN:
                faults[row] = "a quote is left open, or stands in the middle of a quoted cell"
            elif not bare:
                blank.append(row)
            elif not 0 < widths[row] - width <= line.count(separator, len(bare)):
                faults[row] = f"{counted(int(widths[row]), 'cell')} where the header has {width}"
            else:
                loose = True  # Empty cells at the end are for the slower reader to drop.
        loose = loose or (b"\r" in data and _LONE_RETURN.search(data) is not None)
        try:
            frame = self._parse(_only(data, bounds, [*faults, *blank]), dialect, loose)
        except InputError:
            faults = self._unsplittable(data, bounds, {*faults, *blank}) | faults
            frame = self._parse(_only(data, bounds, [*faults, *blank]), dialect, loose=True)
        rows = np.delete(np.arange(len(ends)), [*faults, *blank])
        return _without_fillers(Cells(frame, rows, faults, bounds))

    def _parse(self, data: bytes, dialect: Dialect, loose: bool) -> pl.DataFrame:
        if self.code_page or self.encoding != "utf-8":
            data = self.text(data).encode()
        return read_cells(data, dialect, "a block", loose_quotes=loose)

    def _unsplittable(self, data: bytes, bounds: NDArray[np.int64], known: set[int]) -> Faults:
        faults = {}
        form: dict[str, Any] = {"delimiter": self.separator, "skipinitialspace": self.spaced}
        for row in set(range(len(bounds) - 1)) - known:
            line = self.text(data[bounds[row] : bounds[row + 1]])
            try:
                next(csv.reader([line], strict=True, **form))
            except csv.Error as error:
                faults[row] = f"cannot be split into cells ({str(error).partition(' - ')[0]})"
        return faults

    def _unreadable(self, data: bytes, bounds: NDArray[np.int64]) -> Faults:
        long = np.flatnonzero(np.diff(bounds) > MAX_LINE).tolist()
        faults = dict.fromkeys(long, f"longer than {MAX_LINE:,} bytes")
        if not self._is_text(data):
            for row, (start, end) in enumerate(pairwise(bounds.tolist())):
                if b"\0" in data[start:end]:
                    faults[row] = "holds a NUL character, which text does not"
                elif not self._is_text(data[start:end]):
                    faults[row] = f"not {self.encoding.upper()} text; --encoding names another"
        return faults

    def _is_text(self, data: bytes) -> bool:
        with suppress(UnicodeError):
            self.text(data)
            return b"\0" not in data
        return False

    def _from_json(self, data: bytes, wanted: Sequence[str] | None) -> Cells:
        bounds = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
        faults = self._unreadable(data, bounds)
        rows = np.delete(np.arange(len(bounds) - 1), list(faults))

        def sift(lines: dict[int, str]) -> dict[int, Record]:
            outcomes = {line: _object(text) for line, text in lines.items()}
            faults.update(
                {int(rows[n]): why for n, why in outcomes.items() if isinstance(why, str)}
            )
            return {line: one for line, one in outcomes.items() if isinstance(one, dict)}

        text = self.text(_only(data, bounds, list(faults)))
        lines, columns = line_columns(text, sift, "The input", wanted)
        if wanted is None:
            named = dict(
                zip(unique_names(list(columns), "The input"), columns.values(), strict=True)
            )
        else:
            named = {key.strip(): cells for key, cells in columns.items()} | columns
        return Cells(pl.DataFrame(named), rows[lines], faults, bounds)


def _only(data: bytes, bounds: NDArray[np.int64], dropped: list[int]) -> bytes:
    edges = [-1, *sorted(set(dropped)), len(bounds) - 1]
    return b"".join(data[bounds[after + 1] : bounds[before]] for after, before in pairwise(edges))


def _without_fillers(cells: Cells) -> Cells:
    """Less the rows that are blank or repeat the header, as those of joined files do."""
    frame, first = cells.frame, cells.frame.to_series(0)
    suspects = (first.is_null() | (first == "") | first.str.ends_with(first.name)).arg_true()
    if not len(suspects):
        return cells
    texts = frame[suspects].select(pl.all().fill_null("").str.strip_chars(" \t\ufeff"))
    filler = pl.select(pl.all_horizontal(text.is_in(["", text.name]) for text in texts))
    kept = np.delete(np.arange(len(frame)), suspects.filter(filler.to_series()).to_numpy())
    return cells._replace(frame=frame[kept], rows=cells.rows[kept])


def _object(line: str) -> dict[str, Any] | str | None:
    """The line's object, or why it has none; None if it is blank."""
    if not line.strip():
        return None
    try:
        record = DECODER.decode(line.removeprefix("\ufeff"))
        if HALF_PAIR.search(line):
            json.dumps(record, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        return f"not valid JSON ({error.msg.removesuffix(' at')})"
    except RecursionError:
        return "not valid JSON (nested too deeply)"
    except UnicodeError:
        return "holds half of a \\u surrogate pair"
    return record if isinstance(record, dict) else "not a JSON object"
