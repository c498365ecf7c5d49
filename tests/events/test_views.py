from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventscope.errors import InputError, LimitError, SettingsError
from eventscope.events import Category, Quantity, ReadOptions, read

TWO = pl.DataFrame({"sequence": list("aaabb"), "time": [1, 1, 4, 3, 6], "label": list("ABABA")})


def periods(events):
    """Each sequence's start, end, rows of history and scored rows."""
    view, units = events.sequences(), events.clock.units
    return {
        name: (
            units(view.starts[i]),
            units(view.ends[i]),
            view.first_scored[i] - view.offsets[i],
            view.offsets[i + 1] - view.first_scored[i],
        )
        for i, name in enumerate(view.sequence_names)
    }


def spans(*rows):
    return pl.DataFrame(rows, ["sequence", "start", "end"], orient="row")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"a": (1, 6, 0, 3), "b": (1, 6, 0, 2)}),
        ({"start": 0, "end": "10.5"}, {"a": (0, 10.5, 0, 3), "b": (0, 10.5, 0, 2)}),
        ({"start": 3, "end": 4}, {"a": (3, 4, 2, 1), "b": (3, 4, 0, 1)}),
        ({"observed": "since-first"}, {"a": (1, 6, 2, 1), "b": (3, 6, 1, 1)}),
        ({"observed": "since-first", "start": 2}, {"a": (2, 6, 2, 1), "b": (3, 6, 1, 1)}),
        ({"observed": "own"}, {"a": (1, 4, 2, 1), "b": (3, 6, 1, 1)}),
        (
            {"spans": spans(("a", 2, 9), ("b", 3, 5), ("c", 100, 110))},
            {"a": (2, 9, 2, 1), "b": (3, 5, 0, 1), "c": (100, 110, 0, 0)},
        ),
        ({"spans": spans(("b", 0.5, 9.0)), "end": 8}, {"a": (0.5, 8, 0, 3), "b": (0.5, 8, 0, 2)}),
    ],
)
def test_observed_periods(options, expected):
    assert periods(read(TWO, **options)) == expected


def test_rows_outside_the_period_are_counted_and_leave_the_stream():
    events = read(TWO, start=3, end=4)
    assert len(events) == events.frame.height == len(events.stream().ticks) == 2
    assert "1 row after --end" in events.notes[0]
    assert "2 rows before --start" in events.notes[1]
    assert (events.stream().start, read(TWO).stream().start) == (events.start, None)


def test_spans_of_dates(file):
    frame = pl.DataFrame({"sequence": ["007"], "time": ["2024-03-01 12:00"]})
    path = file("sequence,start,end\n007,2024-03-01,2024-03-02\n")
    view = read(frame, spans=path, tz="Asia/Tokyo").sequences()
    assert view.ticks[0] - view.starts[0] == view.ends[0] - view.ticks[0] == 12 * 3600 * 10**6


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", 0, 9), ("a", 0, 9)], "row 2.*twice"),
        ([("a", 9, 0)], "before the span's start"),
        ([("a", "2024-03-01", "2024-03-02")], "not a number"),
    ],
)
def test_bad_spans(rows, message):
    with pytest.raises(InputError, match=message):
        read(TWO, spans=spans(*rows))


def test_ties_and_counts(arrivals):
    frame = pl.DataFrame({"time": [1, 1, 2, 3], "n": [2, 1, 0, 1]})
    assert [size for *_, size in arrivals(read(frame, label="none"))] == [2, 1, 1]
    counted = read(frame, count="n")
    assert arrivals(counted) == [("all", 1, "event", 3), ("all", 3, "event", 1)]
    assert counted.stream().weights.tolist() == [2, 1, 0, 1]
    described = read(frame.with_columns(host=pl.lit("a")), count="n", attrs="host")
    assert described.stream().weights.tolist() == [2, 1, 1]
    assert [row[1::2] for row in arrivals(counted.replace(ties="count"))] == [(1, 1)] * 3 + [(3, 1)]
    with pytest.raises(InputError, match=r"row 2: `1\.5`"):
        read(frame.with_columns(n=pl.Series([1.0, 1.5, 1, -1])), count="n")
    with pytest.raises(LimitError, match="--ties batch"):
        read(frame.with_columns(n=10**9), count="n", ties="count")


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "b", "10", "9"]), st.integers(-3, 3), st.sampled_from("ABC")
        ),
        min_size=1,
    )
)
def test_arrivals_are_the_sorted_distinct_rows(rows):
    view = read(pl.DataFrame(rows, TWO.columns, orient="row"), needs=["sequences"]).sequences()
    owners = view.sequence_names.gather(
        np.repeat(np.arange(len(view.starts)), np.diff(view.offsets))
    )
    keys = zip(
        owners,
        map(view.clock.units, view.ticks),
        np.array(view.label_names)[view.labels],
        strict=True,
    )
    assert list(zip(keys, view.sizes, strict=True)) == sorted(Counter(rows).items())


def test_rows_without_a_sequence_stay_in_the_stream():
    events = read(TWO.with_columns(sequence=pl.Series(["a", None, "", "NA", "a"])))
    assert events.sequences().sequence_names.to_list() == ["NA", "a"]
    assert len(events.stream().ticks) == 5
    assert events.notes == ["Set aside 2 rows with no `sequence` from the sequences."]


def test_joined_labels_stay_distinct_and_lookalikes_are_noted():
    frame = pl.DataFrame(
        {"time": [1, 2], "x": ["a / b", "a"], "y": ["c", "b / c"], "z": ["Up", "up "]}
    )
    assert len(read(frame, label=["x", "y"]).sequences().label_names) == 2
    assert "`Up` and `up `" in read(frame, label="z").notes[0]


def test_stream_attributes():
    frame = pl.DataFrame({"time": [3, 1, 2], "port": [80, None, 443], "size, kB": ["1.5", "2", ""]})
    events = read(frame, attrs="port,size, kB")
    port, size = events.stream().attributes
    assert port.values.gather(port.codes).to_list() == ["", "443", "80"]
    np.testing.assert_array_equal(size.amounts, [2, np.nan, 1.5])
    swapped = events.replace(quantities="port", categories=["size, kB"]).stream().attributes
    assert [type(attribute) for attribute in swapped] == [Quantity, Category]
    assert events.replace(attrs="none").stream().attributes == []
    assert read(frame.select("time")).stream().attributes == []
    with pytest.raises(InputError, match="--categories"):
        read(TWO, quantities="label")


def test_too_many_attributes():
    columns = {f"c{number}": ["x"] for number in range(33)}
    with pytest.raises(LimitError, match="--attrs"):
        read(pl.DataFrame({"time": [1], **columns}), attrs=list(columns))


def test_only_needed_roles_are_guessed():
    events = read(TWO, needs=("sequences",))
    assert events.given == ReadOptions()
    assert events.read_as() == "--time time --label label --by sequence --observed shared"
    assert len(events.stream().attributes) == 2
    assert read(TWO, needs=("stream",)).options.label is None


def test_options_as_shell_text():
    options = ReadOptions(by="Case ID", attrs=[], start=-1, label=["a", "b"])
    assert options.as_text() == "--label a,b --by 'Case ID' --attrs none --start=-1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ties": "all"}, "--ties"),
        ({"tz": "America/New York"}, "America/New_York"),
        ({"lable": "x"}, "Did you mean `label`"),
        ({"attrs": [1]}, "--attrs"),
        ({"encoding": "gzip"}, "--encoding"),
        ({"start": 5, "end": 5}, "later than"),
        ({"start": 50}, "after the last event"),
        ({"epoch": "s", "time_unit": "s"}, "only one"),
        ({"quantities": "time", "categories": "time"}, "both"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(SettingsError, match=message):
        read(TWO, **options)


def test_the_end_goes_by_the_name_that_the_user_gave_it():
    frame = pl.DataFrame({"time": [1, 2, 3], "--end": list("ABA")})
    events = read(frame, label="--end", end=2, end_flag="--at").replace(ties="count")
    assert events.notes == ["Set aside 1 row after --at 2."]
    assert "--label=--end" in events.read_as()
    assert "--at 2" in events.read_as()


def test_spans_and_links_say_what_was_assumed(file):
    frame = pl.DataFrame({"time": ["2024-03-10"] * 2, "sequence": ["Tür", "b"]})
    spans = file("sequence,start,end\nTür,45360,45362\nb ,45360,45362\n".encode("cp1252"), "s.csv")
    events = read(frame, spans=spans, links=file("Wiring\na,b\nTür,b\nb,\n", "l.csv"))
    assert events.clock.written(events.start) == "2024-03-09 00:00:00"
    assert events.sequences().linked == [("Tür", "b")]
    for said in ("as cp1252", "`b` and `b `", "above the header", "with an empty end"):
        assert any(said in note for note in events.notes)
