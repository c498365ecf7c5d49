"""Lines that share a shape are read by regular expressions, and must read as `json` reads them."""

import json
import random

import pytest

from eventscope.errors import InputError
from eventscope.events import json_cells, json_lines
from eventscope.events.blocks import Layout
from eventscope.events.sources import open_table

TEXTS = [
    '"a"',
    '""',
    '"é😀"',
    r'"\u00e9\ud83d\ude00"',
    r'"a\"b\\"',
    r'"\/\n\t"',
    '"1, \\"x\\": 2"',
    "null",
]
NUMBERS = ["0", "-0", "1.50", "1e3", "-2.5E-07", "123456789012345678901234567890", "NaN"]
NUMBERS += ["-Infinity", "true", "false", "null"]
LISTS = ["[]", '[1.0, "a"]', r'[ "\u00e9",null , true]', "null"]
OTHERS = [*TEXTS, *NUMBERS, *LISTS, "{}", '{"z": 1}', '[[1], {"a": 2}]']
BROKEN = [
    "01",
    "1.",
    ".5",
    "+1",
    "tru",
    '"a',
    '"a\tb"',
    r'"\x"',
    r'"\u12"',
    "[1,]",
    "1,",
    "'a'",
    "",
]
BROKEN += ['1} {"a": 1', "1}}", r'"\ud83d"', r'"\ude00\ud83d"', r'["\ud83d"]']


def lines_of(rng, rows, width=1):
    def line():
        def value(usual):
            return rng.choice(usual if rng.random() > 0.03 / width else OTHERS)

        fields = [f'"n{k}":{value(NUMBERS)}' for k in range(width)]
        fields += [
            f'"o" : {{"é(": {value(TEXTS)}, "none": null, "e": {{}}}}',
            f'"l":{value(LISTS)}',
        ]
        fields += [f'" t": {value(TEXTS)}'] * (rng.random() < 0.6)
        fields += [rng.choice(['"rare": 1', '"n0": 7', '"o.none": 2'])] * (rng.random() < 0.03)
        return rng.choice(["", " "]) + "{" + ", ".join(fields) + "}" + rng.choice(["", "\r"])

    return [line() if rng.random() > 0.01 else " " for _ in range(rows)]


def flat(record, prefix=""):
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield (prefix + key).strip(), text


def expected(lines):
    as_written = dict.fromkeys(["parse_int", "parse_float", "parse_constant"], str)
    rows = [dict(flat(json.loads(line, **as_written))) for line in lines if line.strip()]
    return {key: [row.get(key) for row in rows] for key in {k: 0 for row in rows for k in row}}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(json_cells, "_FEW_LINES", 20)
    monkeypatch.setattr(json_lines, "_BLOCK", 30_000)


@pytest.mark.parametrize("width", [1, 12, 40])
@pytest.mark.parametrize("seed", range(3))
def test_ragged_mixed_and_nested_lines(seed, width, file):
    lines = lines_of(random.Random(seed), 500, width)
    text, columns = "\n".join(lines), expected(lines)
    table = open_table(file(text), None)
    assert table.names == list(columns)
    assert {name: table.column(name).to_list() for name in table.names} == columns
    cells = Layout().cells(text.encode(), ["t", "n0", "absent"], final=True)
    assert cells.rows.tolist() == [row for row, line in enumerate(lines) if line.strip()]
    assert cells.frame.rows() == [
        (*row, None) for row in zip(columns["t"], columns["n0"], strict=True)
    ]


@pytest.mark.parametrize("width", [1, 40])
def test_few_lines_are_left_to_python(width, file, monkeypatch):
    left, decode = [], json_cells._all_objects
    monkeypatch.setattr(json_cells, "_all_objects", lambda own: left.extend(own) or decode(own))
    monkeypatch.setattr(json_lines, "_BLOCK", 10**7)
    open_table(file("\n".join(lines_of(random.Random(0), 2000, width))), None)
    assert 0 < len(left) < 500


@pytest.mark.parametrize("usual", ["1", '"a"', "[1]"])
@pytest.mark.parametrize("broken", BROKEN)
def test_a_broken_line_among_many_alike(broken, usual, file):
    text = "".join(f'{{"time": 1, "a": {broken if n == 1500 else usual}}}\n' for n in range(1600))
    with pytest.raises(
        InputError, match="surrogate" if "ud83d" in broken else "line 1501: not valid"
    ):
        open_table(file(text), None)
    cells = Layout().cells(text.encode(), ["time"])
    assert list(cells.faults) == [1500]
    assert len(cells.frame) == len(cells.rows) == 1599
