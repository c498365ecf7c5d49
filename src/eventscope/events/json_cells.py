"""JSON objects as columns of text. Numbers keep the digits that they were written with."""

import json
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eventscope.events.json_shapes import DECODER, HALF_PAIR, as_cell, commonest_shape
from eventscope.events.limits import check_columns

_FEW_LINES = 2_000  # are decoded sooner than a regular expression is compiled
_LEAST_GAIN = 0.05  # the share of the lines left that a shape must take, for another to be tried

Record = dict[str, Any]
Columns = dict[str, pl.Series]  # by key, in the order in which the keys first have a value
Sift = Callable[[dict[int, str]], dict[int, Record]]


class _Piece(NamedTuple):
    lines: NDArray[np.intp]
    columns: Columns


def line_columns(
    text: str, sift: Sift, file: str, wanted: Collection[str] | None = None
) -> tuple[NDArray[np.intp], Columns]:
    """The lines that hold an object, counted from 0, and their cells.

    Where some lines may hold none, `sift` is given them by number, and returns the objects.
    """
    lines = pl.Series([text]).str.split("\n").explode()
    lines = lines.head(-1) if lines[-1] == "" else lines
    left, pieces = np.arange(len(lines)), []
    rest, gain = lines, 1.0
    while len(rest) > _FEW_LINES and gain > _LEAST_GAIN and (shape := commonest_shape(rest)):
        fits, columns = shape.cells(rest, lambda key: _is_among(key, wanted))
        taken = fits.to_numpy()
        pieces.append(_Piece(left[taken], columns))
        rest, left, gain = rest.filter(~fits), left[~taken], taken.mean()
    texts = rest.to_list()
    if (records := _all_objects(texts)) is None:
        found = sift(dict(zip(left.tolist(), texts, strict=True)))
        left, records = np.array(list(found), np.intp), list(found.values())
    pieces.append(_Piece(left, record_columns(records, file, wanted)))
    return _merged([piece for piece in pieces if len(piece.lines)] or pieces, lines)


def record_columns(
    records: list[Record], file: str, wanted: Collection[str] | None = None
) -> Columns:
    if not set(map(type, chain.from_iterable(map(dict.values, records)))) <= {str}:
        records = [_flattened(record, "", {}) for record in records]
    keys = [key for key in dict.fromkeys(chain.from_iterable(records)) if _is_among(key, wanted)]
    check_columns(len(keys), file)
    return {key: pl.Series([row.get(key) for row in records], dtype=pl.String) for key in keys}


def stacked(pieces: Iterable[tuple[int, Columns]], keys: Iterable[str]) -> Columns:
    """One below the other. Each comes with its number of rows."""
    nothing, pieces = pl.Series(dtype=pl.String), list(pieces)
    return {
        key: pl.concat([own[key] if key in own else nothing.clear(rows) for rows, own in pieces])
        for key in keys
    }


def _is_among(key: str, wanted: Collection[str] | None) -> bool:
    return wanted is None or key in wanted or key.strip() in wanted


def _merged(pieces: list[_Piece], lines: pl.Series) -> tuple[NDArray[np.intp], Columns]:
    firsts: dict[str, int] = {}
    for numbers, columns in pieces:
        for key, cells in columns.items():
            if cells.count():
                first = int(numbers[cells.is_not_null().arg_max()])
                firsts[key] = min(first, firsts.get(key, first))
    records = (
        DECODER.decode(lines[n].removeprefix("\ufeff")) for n in sorted(set(firsts.values()))
    )
    keys = dict.fromkeys(key for one in records for key in _flattened(one, "", {}) if key in firsts)
    columns = stacked(((len(numbers), own) for numbers, own in pieces), keys)
    if len(pieces) == 1:
        return pieces[0].lines, columns
    numbers = np.concatenate([piece.lines for piece in pieces])
    order = numbers.argsort(kind="stable")
    return numbers[order], {key: cells.gather(order) for key, cells in columns.items()}


def _all_objects(lines: list[str]) -> list[Record] | None:
    """One call decodes sound lines several times as fast as a call for each."""
    # The newlines stay, so that no string can run on into the next line.
    text = ",\n".join(lines)
    if "\\u" in text and HALF_PAIR.search(text):
        return None
    with suppress(json.JSONDecodeError, RecursionError):
        records = DECODER.decode(f"[{text}]")
        if len(records) == len(lines) and set(map(type, records)) <= {dict}:
            return list(records)
    return None


def _flattened(record: Record, prefix: str, row: dict[str, str]) -> dict[str, str]:
    for key, value in record.items():
        if type(value) is str:
            row[prefix + key] = value
        elif type(value) is dict:
            _flattened(value, f"{prefix}{key}.", row)
        elif value is not None:
            row[prefix + key] = as_cell(value)
    return row
