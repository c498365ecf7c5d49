"""JSON Lines, or one document."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import polars as pl

from eventscope.errors import InputError
from eventscope.events.header import unique_names
from eventscope.events.json_cells import Columns, Record, line_columns, record_columns, stacked
from eventscope.events.json_shapes import DECODER
from eventscope.events.limits import check_columns, check_lines
from eventscope.events.names import TIMES, Name
from eventscope.events.part import Part, numbered_row
from eventscope.text import quoted

_BATCH = 50_000  # rows held as Python objects at once
_BLOCK = 1 << 22  # characters of lines
_NOT_SPACE = re.compile(r"\S")


def is_json(utf8: bytes) -> bool:
    return re.match(rb'\s*(\[\s*)?\{\s*"', utf8) is not None


def read_json(utf8: bytes, file: str, in_lines: bool = False) -> Part:
    """`in_lines` says that it is known to be JSON Lines, however it begins."""
    try:
        return _read(utf8, file, in_lines)
    except RecursionError:
        raise InputError(f"{file} is JSON that is nested too deeply. Flatten it.") from None
    except UnicodeError:
        raise InputError(f"{file} holds half of a \\u surrogate pair. Mend it.") from None


def _read(utf8: bytes, file: str, in_lines: bool) -> Part:
    text = utf8.decode()
    array, notes = (None, []) if in_lines else _document(text, file)
    if array is None:
        check_lines(utf8, file)

    def place(row: int) -> str:
        if array is not None:
            return numbered_row(row)
        return f"line {next(islice(_line_numbers(text), row, None))}"

    batches, keys = [], dict[str, None]()
    for rows, columns in _from_lines(text, file) if array is None else _from_array(array, file):
        batches.append((rows, columns))
        keys |= dict.fromkeys(columns)
        check_columns(len(keys), file)
    names = unique_names(list(keys), file)
    cells = pl.DataFrame(dict(zip(names, stacked(batches, keys).values(), strict=True)))
    return Part(file, cells.columns, cells.height, cells.get_column, place, notes)


def _from_array(array: list[Any], file: str) -> Iterator[tuple[int, Columns]]:
    for row in (row for row, value in enumerate(array) if type(value) is not dict):
        raise _no_object(file, numbered_row(row))
    for first in range(0, len(array), _BATCH):
        batch = array[first : first + _BATCH]
        yield len(batch), record_columns(batch, file)


def _from_lines(text: str, file: str) -> Iterator[tuple[int, Columns]]:
    def sift(start: int, lines: dict[int, str]) -> dict[int, Record]:
        first, records = text.count("\n", 0, start) + 1, {}
        for number, line in lines.items():
            if line.strip():
                records[number] = _decoded(line, file, first + number)
                if type(records[number]) is not dict:
                    raise _no_object(file, f"line {first + number}")
        return records

    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        lines, columns = line_columns(text[start:end], partial(sift, start), file)
        yield len(lines), columns
        start = end


def _no_object(file: str, place: str) -> InputError:
    return InputError(
        f"{file}, {place}: not a JSON object. "
        'Write each event as one, such as {"time": 1, "label": "A"}.'
    )


def _document(text: str, file: str) -> tuple[list[Any] | None, list[str]]:
    """The events, unless they come one to a line, and a note if they were one list of several."""
    if re.match(r"\s*\[", text):
        return _decoded(text, file, 1), []
    start = _after_spaces(text, 0)
    first, end = _next_value(text, start, file)
    laid_out = text.find("\n", start, end) >= 0
    if (end := _after_spaces(text, end)) < len(text):
        if not laid_out and text.find("\n", start, end) >= 0:
            return None, []
        objects = [first]  # as jq prints them
        while end < len(text):
            value, end = _next_value(text, end, file)
            objects.append(value)
            end = _after_spaces(text, end)
        return objects, []
    if rows := _from_pandas(first):
        return rows, []
    arrays = dict(_arrays(first, ""))
    if not arrays:
        return [first], []
    longest = max(arrays, key=lambda path: len(arrays[path]))
    if not laid_out and _has_time(first) and not _has_time(arrays[longest][0]):
        return [first], []  # one event that holds a list
    note = f"Read only {quoted(longest)}, the longest list in {file}."
    return arrays[longest], [note] * (len(arrays) > 1)


def _has_time(record: dict[str, Any]) -> bool:
    return any(Name.of(key).has(TIMES) for key in record)


def _arrays(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    """The lists of objects in an export such as {"Records": [...]} or {"hits": {"hits": [...]}}."""
    for key, value in record.items():
        if type(value) is dict:
            yield from _arrays(value, f"{prefix}{key}.")
        elif type(value) is list and value and type(value[0]) is dict:
            yield prefix + key, value


def _from_pandas(document: dict[str, Any]) -> list[Any]:
    """The rows of a table as pandas writes one: by column (its default), by index, or split."""
    values = list(document.values())
    if all(type(cells) is dict for cells in values):
        if all(map(str.isdecimal, document)):
            return values
        rows = values[0].keys()
        if all(map(str.isdecimal, rows)) and all(cells.keys() == rows for cells in values):
            return [{name: cells[row] for name, cells in document.items()} for row in rows]
    names, data = document.get("columns", ()), document.get("data", ())
    are_lists = type(names) is list and type(data) is list
    if are_lists and all(type(row) is list and len(row) == len(names) for row in data):
        return [dict(zip(map(str, names), row, strict=True)) for row in data]
    return []


def _after_spaces(text: str, start: int) -> int:
    found = _NOT_SPACE.search(text, start)
    return found.start() if found else len(text)


def _next_value(text: str, start: int, file: str) -> tuple[Any, int]:
    try:
        return DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise _invalid(error, file, 1) from None


def _line_numbers(text: str) -> Iterator[int]:
    return (number for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _decoded(text: str, file: str, first_line: int) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise _invalid(error, file, first_line) from None


def _invalid(error: json.JSONDecodeError, file: str, first_line: int) -> InputError:
    return InputError(
        f"{file}, line {first_line + error.lineno - 1}: not valid JSON "
        f"({error.msg.removesuffix(' at')}). Write one whole object on each line."
    )
