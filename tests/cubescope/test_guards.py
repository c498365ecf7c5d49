"""Wild timestamps, and files that a scan must not destroy."""

import numpy as np
import polars as pl
import pytest

import eventscope as es


def at(times):
    return pl.DataFrame({"time": times, "host": [f"h{time % 3}" for time in times]})


@pytest.mark.parametrize("per", [None, "host"])
@pytest.mark.parametrize("alone", [False, True])
def test_a_wild_row_in_a_later_batch_is_set_aside(per, alone):
    wild, plain = (es.CubeScope(attrs="host", window=10, per=per) for _ in range(2))
    first, second, third = (at(np.arange(start, start + 50)) for start in (0, 50, 100))
    middle = [second, at([70_000])] if alone else [pl.concat([second, at([70_000])])]
    rows = pl.concat(map(wild.update, [first, *middle, third]))
    assert rows.equals(pl.concat(map(plain.update, [first, second, third])))
    assert "Set aside 1 row far ahead" in wild.notes[-1]


def test_a_leap_that_is_confirmed_loses_nothing():
    monitor = es.CubeScope(attrs="host", window=10)
    batches = [at(np.arange(50)), at([10_100]), at([10_101, 10_125])]
    rows = pl.concat([*map(monitor.update, batches), monitor.flush()])
    assert rows["events"].sum() == 53


def test_a_wild_row_in_a_small_file_is_set_aside():
    events = es.read(at([*range(200), 70_000]))
    assert len(events) == 200
    assert "1 row as strays" in events.notes[0]


def test_tables_replace_only_those_of_a_scan(tmp_path):
    frame = at(np.arange(300))
    found = es.CubeScope(attrs="host", window=10).scan(frame)
    es.CubeScope(attrs="host", window=10, per="host").scan(frame).save(tmp_path)
    found.save(tmp_path)
    (tmp_path / "windows.csv").unlink()
    (tmp_path / "incidents.csv").write_text("incident,start,owner\n")
    with pytest.raises(es.SettingsError, match="not a table of an earlier scan"):
        found.save(tmp_path)
    assert (tmp_path / "incidents.csv").read_text() == "incident,start,owner\n"
    assert not (tmp_path / "windows.csv").exists()
