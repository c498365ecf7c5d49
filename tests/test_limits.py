"""Each limit of docs/limits.md, passed by as little as is cheap, gets one refusal with a cure."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.events.forms import xlsx

YEAR = 365 * 86_400


def numbers(count):
    return ",".join(map(str, range(1, count + 1)))


def events(rows=3000):
    row = np.arange(rows)
    columns = {"time": 1_400_000_000 + row * (10 * YEAR // rows), "id": row, "label": row % 200}
    return pl.DataFrame(columns | {"n": 10**6, "huge": 10**15, "half": row // 2}).write_csv()


def model(depth=0):
    test = {"kind": "count", "label": "A", "far": 1}
    subtrees = {
        str(level): {"test": test, "yes": {"rate": 1}, "no": {"subtree": str(level + 1)}}
        for level in range(depth)
    }
    subtrees[str(depth)] = {"rate": 1}
    document = {"clock": "number", "trees": {"A": {"subtree": "0"}}, "subtrees": subtrees}
    return json.dumps({"format": "eventscope.pcim/1"} | document)


def zeros_zipped():
    out = io.BytesIO()
    with (
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(257):
            sheet.write(bytes(10**6))
    return out.getvalue()


def star(size=10_001):
    Path("links.csv").write_text("a,b\n" + "".join(f"hub,{n}\n" for n in range(size)))
    return "time,sequence\n" + "".join(f"{n},hub\n{n},{n}\n" for n in range(size))


LEARN, ASK = "learn in -o out.json --by none", "forecast in --query"
# What the file `in` holds, the command, and words of the refusal.
CASES = {
    "columns": (lambda: f"a{numbers(5001).replace(',', ',a')}\n", "scan in", "limit is 5,000"),
    "keys": (lambda: "".join(f'{{"k{n}":1}}\n' for n in range(5001)), "scan in", "limit is 5,000"),
    "line": (lambda: "time,label\n1," + "x" * 10**7, "scan in", "line 2: longer than"),
    "json line": (lambda: f'{{"a":1}}\n{{"a":"{"x" * 10**7}"}}', "scan in", "line 2: longer than"),
    "gzip": (lambda: gzip.compress(bytes(10**6)) * 257, "scan in", "unpacks to over"),
    "xlsx": (zeros_zipped, "scan in", "unpacks to over"),
    "sheet": (lambda: xlsx(A=[["time"], *[[]] * 9999, [None] * 16_000 + [1]]), "scan in", "Delete"),
    "count": (events, "scan in --count huge", "not of ids or amounts"),
    "expanded count": (events, f"{LEARN} --count n --ties count", "--ties batch"),
    "time": (lambda: "time\n1\n1e30\n", "scan in", "2^62"),
    "id as label": (events, f"{LEARN} --label id", "more like an id"),
    "labels": (lambda: events(200_002), f"{LEARN} --label half", "fewer values in --label"),
    "windows": (events, f"{LEARN} --boundaries {numbers(46)}", "at most 1,000"),
    "threshold": (events, f"{LEARN} --thresholds 1000000001", "to 1,000,000,000"),
    "tests": (events, f"{LEARN} --boundaries {numbers(33)}", "fewer --windows"),
    "links": (star, "learn in -o out.json --links links.csv", "fewer links"),
    "calendar": (
        lambda: "time\n1700-01-05\n2024-01-01\n",
        f"{LEARN} --tests calendar",
        "300 years",
    ),
    "component labels": (events, f"{LEARN} --component-labels --component-count 33", "2 to 32"),
    "depth": (lambda: model(5001), "rules in", "5,000 tests deep"),
    "query": (model, f"{ASK} '{'A' * 10_001}'", "10,000 characters"),
    "intervals": (model, f"{ASK} '{' or '.join(['A in 0..1'] * 33)}'", "32 intervals"),
    "brackets": (model, f"{ASK} '{'(' * 17}A in 0..1{')' * 17}'", "16 deep"),
    "at least": (model, f"{ASK} 'at least 1000001 A in 0..1'", "to 1,000,000"),
    "range": (model, f"{ASK} 'A in 0..1e-15 then A in 0..1'", "Lengthen it"),
    "samples": (model, f"{ASK} 'A in 0..1' --samples 10000001", "fewer"),
    "steps": (model, "forecast in --counts 200000 --samples 10000000", "steps"),
    "arrivals": (model, "forecast in --counts 1e7", "1,000,000 events"),
    "sequences": (model, "simulate in --for 1 --sequences 10000001 -o out.csv", "--sequences"),
    "origins": (events, "backtest in --target 1 --horizon 1d --origins 1001", "--origins"),
    "attributes": (
        lambda: f"time,a{numbers(33).replace(',', ',a')}\n{numbers(34)}\n",
        f"scan in --attrs a{numbers(33).replace(',', ',a')}",
        "limit of 32",
    ),
    "tick over ten years": (events, "scan in --tick 1ms", "Lengthen --window and --tick"),
    "ticks": (events, "scan in --tick 1ms --window 1d", "Lengthen --tick"),
    "window": (events, "scan in --window 400000d", "1,000 years"),
    "gibbs": (events, "scan in --count n --window 52w --method gibbs", "variational"),
    "components": (events, "scan in --components 257", "at most 256"),
    "settle": (events, f"scan in --settle {10**30}", "1,000,000 windows"),
    "keys of --per": (events, "scan in --per id", "coarser column"),
}


@pytest.mark.parametrize("case", CASES)
def test_past_a_limit(case, cli):
    make, command, words = CASES[case]
    content = make()
    Path("in").write_bytes(content.encode() if isinstance(content, str) else content)
    outcome = cli(command)
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err
    assert not list(Path().glob("out.*"))


def test_a_long_cell_below_the_limit_is_read(cli):
    Path("in").write_text(f"time, label, note\n1, A, {'x' * 10**6}\n2, A, y\n")
    assert cli(LEARN, "--json").json["events"] == 2
