"""A monitor that is saved and loaded goes on as if it had never stopped."""

import contextlib
import json
import shutil
from collections import deque
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import eventscope as es
from eventscope.cubescope import store as storing
from eventscope.cubescope.lexicon import Lexicon
from eventscope.cubescope.store import Store

FROZEN = Path(__file__).parent / "state-format-1"


def eventful(windows=90, size=120):
    """Regimes that come and go, a slow drift, a flood, a silence, and ever-new ids."""
    random, parts = np.random.default_rng(0), []
    for window in set(range(windows)) - {70, 71}:
        count = size * (8 if window == 33 else 3 if window > 75 else 1)
        offset = 10 * (24 <= window < 45) + max(window - 50, 0) / 8
        columns = {
            "time": np.sort(random.integers(0, 3600, count)) + 3600 * window + 1_700_006_400,
            "host": (random.random(count) * 5 + offset).astype(int).astype(str),
            "id": [f"é{n}" for n in random.integers(20 * window, 20 * window + 60, count)],
            "bytes": random.lognormal(3, 1, count),
            "site": random.choice(["north", "=south"], count),
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts).sort("time", maintain_order=True)


def monitor(**more):
    options = {"window": "1h", "tick": "20m", "components": 3, "warm_up": 8, "settle": 7}
    return es.CubeScope("host,id,bytes", quantities="bytes", max_values=150, **options | more)


def differences(one, other, path, seen):
    """Every attribute in which two objects differ, however private."""
    if isinstance(one, Lexicon):
        one, other = ((list(known), known.rows) for known in (one, other))
    if isinstance(one, np.ndarray) and one.dtype.names:
        for name in set(one.dtype.names) - DERIVED:
            yield from differences(one[name], other[name], f"{path}.{name}", seen)
    elif isinstance(one, np.ndarray):  # Spare room at the end may differ.
        size = min(len(one), len(other))
        if not np.array_equal(one[:size], other[:size], equal_nan=True):
            yield path
    elif isinstance(one, list | tuple | deque | dict) or hasattr(one, "__dict__"):
        if id(one) not in seen:
            seen[id(one)] = one
            ours, theirs = map(members, (one, other))
            if list(ours) != list(theirs):
                yield path
            for name in ours.keys() & theirs.keys() - DERIVED:
                yield from differences(ours[name], theirs[name], f"{path}.{name}", seen)
    elif one != other and one == one:
        yield path


def members(value):
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple | deque):
        return value._asdict() if hasattr(value, "_asdict") else dict(enumerate(value))
    return getattr(value, "__dict__", {})


# Caches, scratch space, and what is stored in another form.
DERIVED = {"epoch", "_positions", "_pieces", "places", "calendar"}
DERIVED |= {"lines", "tail", "names", "highest", "onset"}  # of the detector; the windows test them


@pytest.mark.parametrize("more", [{}, {"per": "site"}, {"normal_until": "2023-11-15T20:00"}])
def test_stopping_anywhere_changes_nothing(more, tmp_path):
    batches = list(eventful().iter_slices(331))
    unbroken, broken, rows = monitor(**more), monitor(**more), []
    expected = pl.concat([*map(unbroken.update, batches), unbroken.flush()])
    for batch in batches:
        rows.append(broken.update(batch))
        broken.save(tmp_path)
        saved, broken = broken, es.load(tmp_path)
        assert list(differences(saved._monitor, broken._monitor, "monitor", {})) == []
    assert pl.concat([*rows, broken.flush()]).equals(expected)
    assert expected["alert"].any()
    assert expected["regime"].max() > 0
    assert "capped" in broken.notes[-1]
    assert len(list(tmp_path.glob("*.npz"))) == 1


@pytest.mark.parametrize("more", [{}, {"per": "site"}])
def test_with_a_quantity_too_batches_and_the_order_of_rows_change_nothing(more):
    events, random = eventful(45), np.random.default_rng(100)
    whole = monitor(**more).scan(events)
    shuffled = events.sample(fraction=1, shuffle=True, seed=100)
    assert monitor(**more).scan(shuffled).to_json() == whole.to_json()
    cuts = [0, 50, 51, 130, *np.sort(random.integers(131, len(events), 25)), len(events)]
    live = monitor(**more)
    rows = [live.update(events[first:end].reverse()) for first, end in pairwise(cuts)]
    assert pl.concat([*rows, live.flush()]).equals(whole.windows)


@pytest.mark.parametrize("per", [None, "site"])
def test_a_scan_leaves_a_state_with_its_last_window_open(per, tmp_path):
    events = eventful(30)
    whole, head = monitor(per=per).scan(events).windows, events.head(2000)
    kept = monitor(per=per).scan(head, state=tmp_path)
    assert kept.windows.equals(monitor(per=per).scan(head).windows)
    loaded = es.load(tmp_path)
    rest = pl.concat([loaded.update(events.slice(2000)), loaded.flush()])
    assert rest.equals(whole.filter(pl.col("start") >= kept.windows["start"].max()))


@pytest.mark.parametrize("more", [{}, {"per": "site"}, {"normal_until": "2023-11-15T20:00"}])
def test_a_second_thread_changes_neither_the_tables_nor_the_state(more, tmp_path):
    def scanned(threads):
        found = monitor(threads=threads, **more).scan(eventful(), state=tmp_path / str(threads))
        return found.to_json(), (tmp_path / str(threads) / "state.json").read_text()

    assert scanned(1) == scanned(2)


def test_a_state_of_the_first_format_still_opens():
    """Never write this fixture anew: it stands for the states that users hold."""
    loaded = es.load(FROZEN)
    later = eventful(40, 30).filter(pl.col("time") >= 1_700_006_400 + 3600 * 29.5)
    rows = loaded.update(later)
    assert (loaded.settings_.window, loaded.settings_.attributes[0]) == (3600, "host")
    assert rows["events"].to_list() == [30] * 4 + [240] + [30] * 5
    assert rows["score"].arg_max() == 4


def test_a_state_of_the_second_format_still_opens():
    """It holds a scan of `eventful(30, 30)`. Once that format is released, never write it anew."""
    loaded = es.load(FROZEN.with_name("state-format-2"))
    rows = loaded.update(eventful(40, 30).filter(pl.col("time") >= 1_700_006_400 + 3600 * 30))
    assert rows["events"].to_list() == [30] * 4 + [240] + [30] * 5
    assert rows["expected"][:4].to_list() == pytest.approx([30] * 4, rel=0.15)
    assert rows["score"].null_count() == 0
    assert (rows["score"].arg_max(), rows["alert"][4]) == (4, True)


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(FROZEN, tmp_path / "state"))


def test_any_damage_is_found(folder):
    random = np.random.default_rng(0)
    for path in (folder / "state.json", *folder.glob("*.npz")):
        data = path.read_bytes()
        for at in random.integers(0, len(data) - 1, 30):
            for damaged in (data[:at], data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :]):
                path.write_bytes(damaged)
                with pytest.raises(es.InputError, match=r"damaged|Upgrade"):
                    es.load(folder)
        path.write_bytes(data)
    path.unlink()
    with pytest.raises(es.InputError, match="damaged"):
        es.load(folder)


def test_a_newer_state_is_named_as_such(folder):
    document = json.loads((folder / "state.json").read_text())
    (folder / "state.json").write_text(json.dumps(document | {"format": "eventscope.monitor/3"}))
    with pytest.raises(es.InputError, match=r"monitor/3.*Upgrade"):
        es.load(folder)
    with pytest.raises(es.SettingsError, match="overwritten"):
        es.load(FROZEN).save(folder)


def leaves(record):
    for name, value in record.items() if isinstance(record, dict) else enumerate(record):
        if isinstance(value, dict | list):
            yield from leaves(value)
        else:
            yield record, name, value


def stored(folder):
    with Store(folder).read() as saved:
        return saved._record


def assert_refused(record, owner, name, edits, folder):
    value, store = owner[name], Store(folder)
    for owner[name] in edits:
        store.write(record)
        with pytest.raises(es.InputError, match="damaged"):
            es.load(folder)
    owner[name] = value


def out_of_range(value):
    return [np.full_like(value, np.iinfo(value.dtype).max), value.astype(float)]


def test_edits_behind_a_right_checksum_cannot_reach_a_kernel(tmp_path):
    """Every array of indexes, and every size, is refused once it is out of range."""
    es.load(FROZEN).save(tmp_path)
    record, tried = stored(tmp_path), set()
    indexes = {"rows", "free_rows", "cells", "starts", "keys", "lengths", "ticks", "codes"}
    indexes |= {"number", "family", "one", "other"}
    for owner, name, value in list(leaves(record)):
        if not (isinstance(value, np.ndarray) and value.size):
            continue
        edits = [value[..., :-1]] if value.ndim > 1 or name in ("totals", "smoothing") else []
        if name in indexes and value.dtype.kind in "iu":
            tried.add(name)
            edits += out_of_range(value)
        if name in ("stride", "shift"):
            edits.append(np.zeros_like(value))
        assert_refused(record, owner, name, edits, tmp_path)
    assert tried >= indexes - {"codes", "free_rows"}
    detector = record["monitor"]["sentinel"]["detector"]
    families = detector["records"]["family"]
    assert_refused(record, detector["records"], "family", [families[::-1]], tmp_path)
    assert_refused(record, detector, "quantities", [[]], tmp_path)
    assert_refused(record, record["monitor"]["sentinel"], "detector", [None], tmp_path)


def test_edits_of_what_the_migration_reads_are_refused(tmp_path):
    record = stored(FROZEN)
    sentinel = record["monitor"]["sentinel"]
    baseline, ledger = sentinel["baseline"], sentinel["baseline"]["ledger"]
    for name in ("keys", "families"):
        assert_refused(record, ledger, name, out_of_range(ledger[name]), tmp_path)
    floats = {"sums": ledger, "gram": baseline, "new_features": baseline}
    for name, owner in (floats | {"profile": sentinel["volume"]}).items():
        assert_refused(record, owner, name, [owner[name][..., :-1], owner[name] * np.nan], tmp_path)


def test_a_failed_write_leaves_the_last_state(folder, monkeypatch):
    loaded, write = es.load(folder), storing.write_whole
    before = {path.name: path.read_bytes() for path in folder.iterdir()}

    def arrays_only(path, content):
        if path.suffix == ".json":
            raise es.SettingsError from OSError(28, "No space left on device")
        write(path, content)

    monkeypatch.setattr(storing, "write_whole", arrays_only)
    loaded.flush()
    with pytest.raises(es.SettingsError, match="No space left"):
        loaded.save(folder)
    with contextlib.suppress(FileNotFoundError):
        (folder / "state.lock").unlink()
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_no_stray_memory_is_saved(tmp_path, monkeypatch):
    events, empty = eventful(60), np.empty

    def saved(byte):
        def soiled(*arguments, **options):
            array = empty(*arguments, **options)
            if not array.dtype.hasobject:
                array.ravel("K").view(np.uint8).fill(byte)
            return array

        monkeypatch.setattr(np, "empty", soiled)
        monitor().scan(events, state=(folder := tmp_path / str(byte)))
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    assert saved(0) == saved(255)
