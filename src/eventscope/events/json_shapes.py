"""Lines of JSON that have the same keys, taken apart by regular expressions.

polars' own reader of JSON would respell numbers, and drop the keys that it was not told of.
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from types import NoneType
from typing import Any, NamedTuple

import polars as pl

from eventscope.events.cells import CELL, streamed

DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
HALF_PAIR = re.compile(r"\\u[dD][89a-fA-F]")  # of surrogates

_SAMPLE = 32  # lines
_MOST_CHARACTERS = 4_000  # of a line whose shape is taken
# The quickest engine of regular expressions takes 16 groups, and several hundred states.
_STAGE_FIELDS, _STAGE_STATES = 15, 750
_MOST_STAGES = 5  # Each passes over the rest of the line, so with more Python is as quick.

_SPACE = r"[ \t\r]*"
_HEX = "[0-9a-fA-F]"
_PAIR = rf"[89abAB]{_HEX}{_HEX}\\u[dD][c-fC-F]"  # Half of one is no text.
_ESCAPE = rf'\\(?:["\\/bfnrt]|u(?:[0-9a-cefA-CEF]{_HEX}|[dD](?:[0-7]|{_PAIR})){_HEX}{_HEX})'
_TEXT = rf'(?:[^"\\\x00-\x1f]|{_ESCAPE})*'
_NUMBER = r"(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_BARE = rf"-?(?:{_NUMBER}|Infinity)|NaN|true|false"
_ITEM = rf'(?:"{_TEXT}"|{_BARE}|null){_SPACE}'
_LIST = rf"\[{_SPACE}(?:{_ITEM}(?:,{_SPACE}{_ITEM})*)?\]"


class Field(NamedTuple):
    key: str  # with those of the objects around it, as in `outer.inner`
    value: str  # `_TEXT`, `_BARE` or `_LIST`; empty where only null was seen
    after: str  # a pattern for what follows, up to the next value or the end of the line

    def pattern(self, captured: bool) -> str:
        quote, group = '"' * (self.value == _TEXT), "" if captured else "?:"
        return f"{_SPACE}(?:{quote}({group}{self.value}){quote}|null){self.after}"


class Shape(NamedTuple):
    opening: str
    fields: tuple[Field, ...]

    def cells(
        self, lines: pl.Series, is_wanted: Callable[[str], bool]
    ) -> tuple[pl.Series, dict[str, pl.Series]]:
        """Which lines are sound JSON of this shape, and the cells of those."""
        rest, found, stages = lines, [], self.stages()
        for stage in stages:
            pattern = self.opening * (stage is stages[0])
            pattern += "".join(field.pattern(is_wanted(field.key)) for field in stage)
            pattern += "()" if stage is stages[-1] else "(.*)"
            groups = streamed(rest, CELL.str.extract_groups(f"^{pattern}$"))
            *own, rest = groups.struct.unnest()
            found += own
        fits, wanted = rest.is_not_null(), (one for one in self.fields if is_wanted(one.key))
        return fits, {
            one.key: _plain(cells.filter(fits), one)
            for one, cells in zip(wanted, found, strict=True)
        }

    def stages(self) -> list[list[Field]]:
        """Each takes some fields off the front of the line."""
        stages: list[list[Field]] = [[]]
        for field in self.fields:
            states = sum(len(one.after) + len(one.value) // 8 for one in [*stages[-1], field])
            if len(stages[-1]) == _STAGE_FIELDS or (stages[-1] and states > _STAGE_STATES):
                stages.append([])
            stages[-1].append(field)
        return stages


def commonest_shape(lines: pl.Series) -> Shape | None:
    """Unless it is too rare to pay for a pass over the lines."""
    # An odd step does not fall in with lines that take turns.
    shapes = list(filter(None, map(_shape, lines.gather_every(len(lines) // _SAMPLE | 1))))
    kinds = Counter((one.key, one.value) for shape in shapes for one in shape.fields if one.value)
    usual = {key: value for (key, value), _ in reversed(kinds.most_common())}

    def filled(shape: Shape) -> Shape:
        own = (
            Field(key, kind or usual.get(key, _TEXT), after) for key, kind, after in shape.fields
        )
        return Shape(shape.opening, tuple(own))

    for shape, count in Counter(map(filled, shapes)).most_common(1):
        if count > 2 and len(shape.stages()) <= _MOST_STAGES:
            return shape
    return None


def _shape(line: str) -> Shape | None:
    keys, values, joints = [], [], [""]

    def add(record: dict[str, Any], prefix: str) -> None:
        joints[-1] += rf"{_SPACE}\{{"
        for place, (key, value) in enumerate(record.items()):
            name = pl.escape_regex(json.dumps(key, ensure_ascii=line.isascii()))
            joints[-1] += f"{_SPACE}," * bool(place) + f"{_SPACE}{name}{_SPACE}:"
            if type(value) is dict:
                add(value, f"{prefix}{key}.")
            else:
                keys.append(prefix + key)
                values.append({str: _TEXT, NoneType: "", list: _LIST}.get(type(value), _BARE))
                joints.append("")
        joints[-1] += rf"{_SPACE}\}}"

    with suppress(ValueError, RecursionError):
        if len(line) <= _MOST_CHARACTERS and type(record := json.loads(line)) is dict:
            add(record, "")
            joints[-1] += _SPACE
            if len(set(keys)) == len(keys) and not HALF_PAIR.search("".join(joints)):
                return Shape(joints[0], tuple(map(Field, keys, values, joints[1:])))
    return None


def _plain(cells: pl.Series, field: Field) -> pl.Series:
    """Without escapes, and lists in one spelling."""
    if field.value == _LIST:
        lists = cells.drop_nulls().unique()
        return cells.replace(
            lists, pl.Series([as_cell(DECODER.decode(one)) for one in lists], dtype=pl.String)
        )
    if field.value == _TEXT and len(rows := cells.str.contains("\\", literal=True).arg_true()):
        return cells.scatter(
            rows, json.loads('["' + '","'.join(cells.gather(rows).to_list()) + '"]')
        )
    return cells


def as_cell(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
