"""Long columns take quicker ways, which must give what the plain ones give."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from eventscope.events.cells import encode
from eventscope.events.dates import parse_dates, typed_dates
from eventscope.events.timeline import stable_order
from eventscope.events.zones import instants

ODD = [None, "", "soon", "2024-03-01", "2024-03-01T10:00:00.", "2024-02-30T10:00:00.123", "é" * 30]
ODD += ["2024-03-01T10:00:00.5-03:30", "2024-3-1T1:00:00.25", "2024-03-01T10:00:00.123456789012Z"]


def read(cells, time_format=None):
    dates = parse_dates(pl.Series(cells, dtype=pl.String), time_format)
    nanos = [0] * len(cells) if dates.nanos is None else dates.nanos
    micros = instants(dates, "Europe/Paris")[0]
    return [None if m is None else m * 1000 + n for m, n in zip(micros, nanos, strict=True)]


@pytest.mark.parametrize("odd", [[], ODD], ids=["clean", "odd"])
@pytest.mark.parametrize("zones", [[""], ["Z"], ["+01:00", "-02:30"], ["+05"], ["+0100", "Z", ""]])
@pytest.mark.parametrize("digits", [[0], [3], [4], [7], [9], [0, 6], [3, 2, 1, 0]], ids=str)
def test_fractions_and_offsets(digits, zones, odd):
    rng = np.random.default_rng(0)
    cells = []
    for row in range(60):
        moment = datetime(1960, 1, 1) + timedelta(seconds=int(rng.integers(3 * 10**9)))
        fraction = f".{rng.integers(10**9):09}"[: digits[row % len(digits)] + 1].rstrip(".")
        cells.append(moment.isoformat() + fraction + zones[row % len(zones)])
    cells += odd
    expected = read(cells)
    assert None not in expected[:60]
    assert read(cells * 20) == expected * 20


def test_a_given_pattern_with_days_of_any_width():
    cells = ["1/2/2024 9:00:00.5", "11/12/2024 10:00:00.25", "1/2/2024 19:00:00.125"]
    expected = [1706774400_500000000, 1733907600_250000000, 1706810400_125000000]
    assert read(cells * 30_000, "%d/%m/%Y %H:%M:%S.%f") == expected * 30_000


@pytest.mark.parametrize("last", [7, None])
def test_typed_dates_in_chunks(last):
    chunks = [pl.Series(own, dtype=pl.Int64).cast(pl.Datetime("ms")) for own in ([1, -2], [last])]
    assert typed_dates(pl.concat(chunks)).local.to_list() == [1000, -2000, last and 7000]


@pytest.mark.parametrize("kind", [np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("rows", [0, 1, 2, 1024, 5000])
@pytest.mark.parametrize("spread", ["narrow", "wide", "outliers"])
def test_stable_order(kind, rows, spread):
    rng, limits = np.random.default_rng(0), np.iinfo(kind)
    low, high = (limits.min, limits.max) if spread == "wide" else (max(limits.min, -50), 50)
    keys = rng.choice(rng.integers(low, high, 300, kind), rows)
    if spread == "outliers":
        keys[:1], keys[-1:] = limits.max, limits.min
    assert stable_order(keys).tolist() == keys.argsort(kind="stable").tolist()


def test_only_values_that_occur_are_listed():
    cells = pl.Series(["gone", *["a"] * 70_000, "late"], dtype=pl.Categorical)[1:]
    codes, values = encode(cells)
    assert sorted(values) == ["a", "late"]
    assert values.gather(codes).to_list() == cells.to_list()
