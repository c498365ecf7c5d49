import bz2
import gzip
import io
import sys
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventscope.errors import EventscopeError, InputError, SettingsError
from eventscope.events import read
from tests.events.forms import xlsx

CLEAN = "time,label\n1.5,007\n2,7\n3,NA\n4,\n"
EXPECTED = [("all", 1.5, "007", 1), ("all", 2, "7", 1), ("all", 3, "NA", 1), ("all", 4, "", 1)]
JSON = [
    '{"time":1.5,"label":"007"}',
    '{"time":2,"label":7}',
    '{"label":"NA","time":3}',
    '{"time":4}',
]
FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "title": "Alarms of March\n\n" + CLEAN,
    "padded title": "Alarms,\n,\n" + CLEAN,
    "dated title": "Exported,2024-03-01\n" + CLEAN,
    "blank rows": CLEAN.replace("2,7\n", "\n2,7\n,\n  \n") + "\n\n",
    "header spelling": CLEAN.replace("time,label", " Time ,LABEL"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing commas": "time,label\n1.5,007,\n2,7,\n3,NA,\n4,,\n",
    "index column": ",time,label\n0,1.5,007\n1,2,7\n2,3,NA\n3,4,\n",
    "quoted": '"time","label"\n"1.5","007"\n2,7\n"3","NA"\n4,""',
    "joined files": CLEAN.replace("3,NA", "time,label\n3,NA"),
    "json lines": "\n".join(JSON),
    "json array": f"[{','.join(JSON)}]",
    "wrapped array": f'{{"Records": [{",".join(JSON)}]}}',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(form, file, arrivals):
    assert arrivals(read(file(FORMS[form]))) == EXPECTED


@pytest.mark.parametrize(
    "convert", [lambda f: f, pl.DataFrame.lazy, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow]
)
def test_frames(convert, arrivals):
    frame = pl.DataFrame({"time": [1.5, 2, 3, 4], "label": ["007", "7", "NA", None]})
    assert arrivals(read(convert(frame))) == EXPECTED


def test_pandas_time_index_and_ids_that_became_floats(arrivals):
    index = pd.to_datetime(["2024-03-01", "2024-03-02"], utc=True)
    events = read(pd.DataFrame({"user": [17850, None]}, index), by="user")
    assert arrivals(events) == [("17850", datetime(2024, 3, 1, tzinfo=UTC), "event", 1)]


def test_types_that_only_pandas_has(tmp_path):
    frame = pd.DataFrame(
        {
            "time": pd.period_range("2024-03-01", periods=2),
            "seen": pd.to_datetime(["2024-03-01T05:30+05:30"] * 2),
            "band": pd.cut([1, 3], [0, 2, 4]),
            "code": [7, "A"],
        }
    )
    for time in ("time", "seen"):
        events = read(frame, time=time, label="band,code")
        assert events.clock.moment(events.start) == datetime(2024, 3, 1, tzinfo=UTC)
        assert events.sequences().label_names == ["(0, 2] / 7", "(2, 4] / A"]
    spans = pd.DataFrame({"time": [1, 2], "band": pd.interval_range(0, 2)})
    spans.to_parquet(tmp_path / "e.parquet")
    assert read(tmp_path / "e.parquet").frame["band.right"].to_list() == [1, 2]


def test_standard_input(monkeypatch, arrivals):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert arrivals(read("-")) == EXPECTED


def workbook(tmp_path, rows, **others):
    (tmp_path / "book.xlsx").write_bytes(xlsx(Log=rows, **others))
    return tmp_path / "book.xlsx"


def test_sheets_that_continue_a_table_are_read_and_others_named(tmp_path):
    header, rows = ["time", "label"], [[1, "A"], [2, "B"], [3, "A"]]
    others = {"April": [["Label", "Time"], ["C", 4]], "Only A": [header, rows[0], rows[2]]}
    events = read(workbook(tmp_path, [header, *rows], Notes=[["Exported"]], Empty=[], **others))
    assert events.frame["label"].to_list() == list("ABAC")
    assert "`Only A`" in events.notes[0]
    assert "`Notes`" in events.notes[1]
    with pytest.raises(InputError, match="sheet `April`, row 2: `soon`"):
        read(workbook(tmp_path, [header, *rows], April=[header, ["soon", "C"]]))


def test_stored_cells_as_labels(tmp_path):
    cells = [7, 1.1, "1.10", 123456789012345, True, "007"]
    events = read(workbook(tmp_path, [["time", "label"], *map(list, enumerate(cells))]))
    assert events.frame["label"].to_list() == ["7", "1.1", "1.10", "123456789012345", "true", "007"]


def test_workbook(tmp_path, arrivals):
    rows = [["Alarms"], [], ["time", "label"], [1.5, "007"], [2, 7], [3, "NA"], [4]]
    assert arrivals(read(workbook(tmp_path, rows))) == EXPECTED


def test_points_in_a_workbook(tmp_path):
    def prices(*rows):
        events = read(workbook(tmp_path, [["time", "price"], *rows]), attrs="price")
        return events.stream().attributes[0].amounts.tolist(), len(events.notes)

    assert prices(["1,5", "1.234"], [2, 1.234], [3, 2.5]) == ([1234, 1.234, 2.5], 0)
    assert prices([1, 1.234]) == ([1.234], 0)
    assert prices([1, "1.234"]) == ([1.234], 1)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table"])
def test_json_from_pandas(orient, file, arrivals):
    frame = pd.DataFrame({"time": [1.5, 2, 3, 4], "label": ["007", "7", "NA", None]})
    assert arrivals(read(file(frame.to_json(orient=orient)))) == EXPECTED


def test_one_event_that_holds_a_list(file):
    assert len(read(file('{"time": 1, "items": [{"a": 1}, {"a": 2}]}'))) == 1


@pytest.mark.parametrize("odd", [["inf"] * 5, ["#DIV/0!"] * 5, ["timeout"]])
def test_failed_sums_leave_a_quantity_one(odd):
    cells = [*odd, *(f"{number}.5" for number in range(25))]
    events = read(pl.DataFrame({"time": [1] * len(cells), "speed": cells}))
    assert pl.Series(events.stream().attributes[0].amounts).is_nan().sum() == len(odd)
    assert odd[0] in events.notes[0]


def test_nested_fields(file, tmp_path):
    lines = file('{"time": 1, "alert": {"type": 1.10}}\n{"time": 2, "alert": {"type": 1.1}}')
    assert read(lines, label="alert.type").sequences().label_names == ["1.1", "1.10"]
    pl.DataFrame({"time": [1], "alert": [{"type": "A"}]}).write_parquet(tmp_path / "e.parquet")
    assert read(tmp_path / "e.parquet", label="alert.type").sequences().label_names == ["A"]


def test_a_folder_of_mixed_files_is_one_table(file, tmp_path, arrivals):
    file("time,label\n3,NA\n", "logs/a.csv")
    file("LABEL,Time\n,4\n", "logs/b.csv")
    file("time,label\n", "logs/quiet.csv")
    file("a,b\nx,y\n", "logs/links.csv")
    pl.DataFrame({"time": [1.5, 2], "label": ["007", "7"]}).write_parquet(
        tmp_path / "logs/c.parquet"
    )
    events = read(tmp_path / "logs")
    assert arrivals(events) == EXPECTED
    assert events.source == "a.csv and 2 others"
    assert "links.csv" in events.notes[0]
    assert len(read([tmp_path / "logs/[ab].csv", tmp_path / "logs/a.csv"])) == 2
    with pytest.raises(InputError, match="same columns"):
        read([tmp_path / "logs/a.csv", tmp_path / "logs/links.csv"])


def test_quotes_within_cells_and_repeated_names(file):
    events = read(file('time,label,label\n1,3" disk,a\n2,"x,\ny",b\n'), label="label,label_2")
    assert events.sequences().label_names == ['3" disk / a', "x,\ny / b"]


def test_a_title_with_commas(file):
    events = read(file("Alarms, March\ntime,host,label\n1,h,A\n2,h,B\n"))
    assert events.frame.columns == ["time", "host", "label"]
    assert "Skipped 1 line above the header" in events.notes[0]


@pytest.mark.parametrize("plain_rows", [0, 20_000])
@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        *(("cp1252", word) for word in ("Störung", "Arrêt", "Año", "Città", "20°C", "£5", "€ 10")),
        *(("cp1252", word) for word in ("it\u2019s", "Lunedì", "São Paulo", "Blåbær")),
        *(("cp1252", word) for word in ("5 µs", "µs", "Äö")),
        ("cp1250", "Awaria zasilania łącza"),
        ("cp1251", "Ошибка"),
        ("cp932", "温度異常"),
        ("gbk", "温度过高"),
        ("cp949", "온도 이상"),
        ("cp850", "Störung"),
        ("mac_roman", "Tür offen"),
    ],
)
def test_a_code_page_is_told_from_one_cell(encoding, label, plain_rows, file):
    events = read(file(("time,label\n" + "1,A\n" * plain_rows + f"1,{label}\n").encode(encoding)))
    assert label in events.sequences().label_names
    assert f"`{label}`. If that is misspelt, name its --encoding" in events.notes[0]


def test_a_named_encoding_is_never_second_guessed(file):
    path = file("time,label\n1,Störung\n".encode("cp1252"))
    assert read(path, encoding="cp1251").sequences().label_names == ["St\u0446rung"]
    with pytest.raises(InputError, match="line 2: not UTF-8"):
        read(path, encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "rows", "skipped"),
    [
        ("time,label\n1,A\n2,B\nTotal,2\n\n", 2, True),
        ("label,time\nA,1\nB,2\nGrand Total,\n", 2, True),
        ("time,label\n1,A\n2,B\n(2 rows)\n", 2, True),
        ("label,time\nA,1\nTotal,2\n", 2, False),
        ("label,time,note\nA1,2024-03-01,\nTotal,2024-03-02,\n", 2, False),
        ("label,time,note\nTotal,1,\nTotal,2,\n", 2, False),
    ],
)
def test_a_closing_total_is_skipped_but_an_event_is_not(content, rows, skipped, file):
    events = read(file(content))
    assert len(events) == rows
    assert any("closing row" in note for note in events.notes) == skipped


@pytest.mark.parametrize("cell", ["2024-03-01 10:00:00", "1 March 2024", "1"])
def test_spaces_within_the_only_column(cell, file):
    assert read(file(f"Event time\n{cell}\n{cell}\n{cell}\n")).columns == ["Event time"]


@pytest.mark.parametrize(
    ("content", "amounts"),
    [
        ('time,price\n1,"$1,200.50"\n2,NA\n', [1200.5, None]),
        ('time,price\n1,"1,200"\n2,3\n', [1200, 3]),
        ("time;price\n1;1.200,5\n2;1,250\n", [1200.5, 1.25]),
        ("time;price\n1,5;1.200\n2;3\n", [1200, 3]),
        ("time;price\n1;1.200\n2;3\n", [1200, 3]),
        ("time;price\n1;1.200\n2;3.000\n", [1.2, 3]),
        ("time;price\n1;1.234\n2;3\n", [1.234, 3]),
        ("time,price\n1,\uff11\uff12\n", [12]),
    ],
)
def test_spellings_of_numbers(content, amounts, file):
    (price,) = read(file(content), attrs="price").stream().attributes
    assert pl.Series(price.amounts).fill_nan(None).to_list() == amounts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("time,label\n", "no rows"),
        ("2024-03-01,A\n2024-03-02,B\n", "no header"),
        ("time,label\n1,A\n2,B,C\n3,A\n", "line 3: 3 cells where the header has 2"),
        ("time,label\n1,A\n2\n3,A\n", "line 3: 1 cell where"),
        ('time,label\n1,A\n2,"B\n3,A\n', "line 3: the row cannot be split"),
        ('time,label\n1,"A\nB"\n\nsoon,A\n3,A\n', "line 5: `soon` in column `time`"),
        ('{"time": 1}\n\n{"time": \n', "line 3: not valid JSON"),
        ('{"time": 1}\n[2]\n', "line 2: not a JSON object"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "incomplete gzip"),
        (b"PAR1 and no more", "incomplete Parquet"),
        (b"PK\x03\x04 and no more", "workbook"),
        ("time\n1.71138E+12\n1.71139E+12\n", "line 2: .* a spreadsheet has rounded"),
        (b"time,label\n1,A\x00\n", "line 2: a NUL"),
        (bz2.compress(CLEAN.encode()), "Unpack it"),
        ("time,label\n1,Tür\n".encode() + "2,Tür\n".encode("cp1252"), "line 3: .* mixes encodings"),
        ("time,label\n1,Tür\n2,Tü".encode()[:-1], "line 3: not UTF-8"),
        (CLEAN.encode("utf-16")[:-1], "not UTF-16"),
        ("sep=;\ntime;label\n1;A\n2;B;C\n3;A\n", "line 4: 3 cells"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_are_refused_by_name(content, message, file):
    with pytest.raises(InputError, match=f"events.csv.*{message}"):
        read(file(content))


def test_missing_things_are_named(file, tmp_path):
    with pytest.raises(InputError, match="no file"):
        read(tmp_path / "nothing*.csv")
    with pytest.raises(InputError, match="frame"):
        read(42)
    with pytest.raises(SettingsError, match=r"--label: .* `lable`. Did you mean `label`"):
        read(file(CLEAN), label="lable")


PIECES = [*',;\n\r" .-', "1", "2.5", "A", "time", "NA", "1e400", "2024-03-01", "1/2/20", "9" * 20]


@given(
    st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["", "time,user\n", "date\n"])
)
def test_any_text_is_read_or_refused_cleanly(tmp_path_factory, pieces, header):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(header + "".join(pieces))
    try:
        events = read(path)
    except EventscopeError:
        return
    assert len(events) == len(events.stream().ticks) > 0
