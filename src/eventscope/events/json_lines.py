"""JSON Lines, or one array of objects. Numbers keep the digits that they were written with."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from eventscope.errors import InputError
from eventscope.events.header import unique_names
from eventscope.events.part import Part, numbered_row

_BATCH = 50_000  # rows held as Python objects at once
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def is_json(text: str) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*"', text) is not None


def read_json(text: str, file: str) -> Part:
    array = _decoded(text, file, 1) if re.match(r"\s*\[", text) else _wrapped_array(text)

    def place(row: int) -> str:
        if array is not None:
            return numbered_row(row)
        return f"line {next(islice(_lines(text), row, None))[0]}"

    if array is not None:
        records = iter(array)
    else:
        records = (_decoded(line, file, number) for number, line in _lines(text))
    batches: list[pl.DataFrame] = []
    while batch := list(islice(records, _BATCH)):
        rows: list[dict[str, str]] = []
        for record in batch:
            if not isinstance(record, dict):
                raise InputError(
                    f"{file}, {place(len(batches) * _BATCH + len(rows))}: not a JSON object. "
                    'Write each event as one, such as {"time": 1, "label": "A"}.'
                )
            rows.append(_flattened(record, "", {}))
        keys = list({key: None for row in rows for key in row})
        names = unique_names(keys, file)
        columns = {n: [row.get(key) for row in rows] for n, key in zip(names, keys, strict=True)}
        try:
            batches.append(pl.DataFrame(columns, dict.fromkeys(names, pl.String)))
        except UnicodeError:
            raise InputError(f"{file} holds half of a \\u surrogate pair. Mend it.") from None
    cells = pl.concat(batches, how="diagonal")
    return Part(file, cells.columns, cells.height, cells.get_column, place)


def _wrapped_array(text: str) -> list[Any] | None:
    """The events of a document such as {"Records": [...]}, which is how many services export."""
    with suppress(json.JSONDecodeError, RecursionError):
        values = _DECODER.decode(text).values()
        arrays = [v for v in values if type(v) is list and v and type(v[0]) is dict]
        # Other fields may belong to one event that holds a list, unless the text is laid out.
        if len(arrays) == 1 and (len(values) == 1 or "\n" in text.strip()):
            return arrays[0]
    return None


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _decoded(text: str, file: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line, cause = first_line + error.lineno - 1, error.msg.removesuffix(" at")
    except RecursionError:
        line, cause = first_line, "nested too deeply"
    raise InputError(
        f"{file}, line {line}: not valid JSON ({cause}). Write one whole object on each line."
    )


def _flattened(record: dict[str, Any], prefix: str, row: dict[str, str]) -> dict[str, str]:
    for key, value in record.items():
        if type(value) is str:
            row[prefix + key] = value
        elif type(value) is dict:
            _flattened(value, f"{prefix}{key}.", row)
        elif value is not None:
            row[prefix + key] = json.dumps(value, ensure_ascii=False)
    return row
