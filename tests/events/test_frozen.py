"""The reader of endless streams: the same events as a whole file's, however it is cut."""

import json
from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eventscope as es
from eventscope.events import Quantity, ReadOptions
from eventscope.events.blocks import Layout
from eventscope.events.framing import frame_rows
from eventscope.events.frozen import ROW, FrozenReader, first_events
from tests.naive import framing


def in_blocks(data, size, head=None, **options):
    """The stream, and the text of each bad row with its reason."""
    layout, body = Layout.of(data[:head], "file")
    first = layout.cells(data[body:head], final=head is None)
    reader = FrozenReader.of(
        first_events(first, layout, "file", ReadOptions(**options)), first, layout
    )
    pending, frames, bad = b"", [], []
    for start in range(body, len(data), size):
        pending += data[start : start + size]
        cells = layout.cells(pending, reader.columns, final=start + size >= len(data))
        rows, faults = reader.read(cells)
        frames.append(rows.drop(ROW))
        bad += [
            (pending[slice(*cells.bounds[r : r + 2])].strip(), faults[r]) for r in sorted(faults)
        ]
        pending = pending[cells.bounds[-1] :]
    assert not pending
    return reader.stream(pl.concat(frames)), bad


def listed(stream):
    columns = [
        map(str, one.amounts) if isinstance(one, Quantity) else one.values.gather(one.codes)
        for one in stream.attributes
    ]
    times = [int(tick) / stream.clock.ticks_per_unit for tick in stream.ticks]
    return sorted(zip(times, *columns, strict=True))


@given(st.text('a,"\n\r', max_size=30))
def test_rows_end_where_the_grammar_says(text):
    data = text.encode() + b"\n"
    ends, widths, _ = frame_rows(data, ",", False, True)
    assert list(zip(ends, widths, strict=True)) == framing.frame_rows(data)


CLOCKS = {
    "iso": lambda n: f"2024-03-09T{n // 6:02}:{n % 6}0:00",
    "day first": lambda n: f"{13 + n // 9}/03/2024 08:{n:02}",
    "epoch": lambda n: f"{1_700_000_000 + n}.25",
    "whole": lambda n: f"{n**4}",
    "fraction": lambda n: f"{n**3}.3",
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("form", ["csv", "semicolons", "json"])
def test_blocks_give_the_events_of_the_whole_file(clock, form, tmp_path):
    hosts = ["007", "7", "", 'a "b"\nc', "x,y;z", "é", "1.10"]
    rows = [(CLOCKS[clock](n), hosts[n % 7], f"{n}.5") for n in range(60)]
    frame = pl.DataFrame(rows, ["time", "host", "size"], orient="row")
    if form == "json":
        text = "".join(
            f'{{"time": "{time}", "host": {json.dumps(host)}, "size": {size}}}\n'
            for time, host, size in rows
        )
    elif form == "csv":
        text = frame.write_csv()
    else:
        frame = frame.with_columns(pl.col("size").str.replace(".", ",", literal=True))
        text = "\ufeffAn export\r\n" + frame.write_csv(separator=";", line_terminator="\r\n")
    (path := tmp_path / "events").write_bytes(data := text.encode())
    options = {"attrs": "host,size", "quantities": "size", "tz": "Europe/Paris"}
    whole = listed(es.read(path, **options).stream())
    for size in (97, 10**6):
        stream, bad = in_blocks(data, size, len(data) // 3, **options)
        assert (listed(stream), bad) == (whole, [])


@pytest.mark.parametrize("size", [1, 20, 10**6])
def test_bad_csv_rows_are_handed_back(size):
    lines = {
        b"2024-03-01,a,1": None,
        b"2024-03-01,a": "2 cells where the header has 3",
        b'2024-03-02,5" disk,2': None,
        b'2024-03-01,"a,1': "a quote is left open",
        b'2024-03-03,"b",1': None,
        b"time,host,n": None,
        b"": None,
        b"2024-03-04,c,3,,": None,
        b"soon,a,1": "no time can be read in `time`",
        b"25/03/2024,a,1": "no time",
        b"2024-03-01 08:00 IST,a,1": "no time",
        b"2024-03-01,\xff,1": "not UTF-8",
        b"2024-03-01,a\rb,1": "cannot be split",
        b"2024-03-01,a,1.5": "no count",
        b"2024-03-05,d,1": None,
        b"2024-03-06,e,1": None,
    }
    data = b"time,host,n\n" + b"\n".join(lines)
    stream, bad = in_blocks(data, size, 27, time="time", attrs="host", count="n")
    assert [host for _, host in listed(stream)] == ["a", '5" disk', "b", "c", "d", "e"]
    assert stream.weights.tolist() == [1, 2, 1, 3, 1, 1]
    assert [line for line, _ in bad] == [line for line, why in lines.items() if why]
    assert all(why.startswith(lines[line]) for line, why in bad)


@pytest.mark.parametrize("size", [7, 10**6])
def test_bad_json_lines_are_handed_back(size):
    data = rb"""{"time": 1, "at": {"host": 1.10}}
{"time": 2, "at": {"ho
[1]

{"time": 3, "at": {"host": "\ud800"}}
{"at": {"host": "a"}}
{"time": 4, "at": {"host": true}}
{"time": 5}"""
    stream, bad = in_blocks(data, size, attrs="at.host")
    assert listed(stream) == [(1, "1.10"), (4, "true"), (5, "")]
    assert [why[:10] for _, why in bad] == ["not valid ", "not a JSON", "holds half", "no time ca"]


@settings(max_examples=25)
@given(st.text('1a,"\n\r ', max_size=40))
def test_any_bytes_are_read_alike_in_any_blocks(junk):
    data = f"time,host\n1,a\n2,b\n{junk}".encode()
    (one, bad), (other, also_bad) = (in_blocks(data, n, 18, attrs="host") for n in (9, 10**6))
    assert (listed(one), bad) == (listed(other), also_bad)


def test_a_numeric_clock_has_room_to_grow():
    stream, bad = in_blocks(b"time,a\n0.1,x\n0.9,y\n1000000.3,x\n1e300,y\n", 99, 19, attrs="a")
    assert listed(stream)[-1][0] == Fraction("1000000.3")
    assert len(bad) == 1


def test_first_dates_that_settle_no_order_are_refused():
    with pytest.raises(es.SettingsError, match="--time-format"):
        in_blocks(b"time,a\n01/01/2024 08:00,x\n01/01/2024 09:00,y\n", 99, attrs="a")
