"""A real scheduler and two worker processes, on loopback."""

import asyncio
import gc
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil
import pytest
from polars.testing import assert_frame_equal

import eventscope as es
from eventscope.errors import ClusterError
from eventscope.events import sharded
from eventscope.events.large import pieces, sizes
from eventscope.workers import cluster as clusters
from eventscope.workers import executor_for, joining, parcels
from tests.scale.logs import alarms, partitioned

LOG = alarms()
WINDOWS = "0..5m,5m..1h"
LONG = 300  # seconds


def listeners(*processes):
    found = (one for process in processes for one in process.net_connections())
    return {one.laddr for one in found if one.status == "LISTEN"}


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """However slow the machine is, only the tests of a timeout reach one."""
    monkeypatch.setattr(joining, "CONNECTING", LONG)
    monkeypatch.setattr(joining, "WAITING", LONG)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """What `--scheduler local` starts, and the worker processes. Nothing of it may outlast it."""
    scratch, before = tmp_path_factory.mktemp("scratch"), set(psutil.Process().children())
    listening = listeners(psutil.Process())  # for other tests
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(scratch))
        cluster = executor_for(2, "local")
    joining._joined.clear()  # The tests reach it by its address, as any other.
    workers = set(psutil.Process().children()) - before
    yield cluster, workers, listeners(psutil.Process(), *workers) - listening
    cluster.close()
    assert not any(worker.is_running() for worker in workers)
    assert not list(scratch.iterdir())


@pytest.fixture
def client(started):
    return started[0].client


@pytest.fixture
def address(client):
    return client.scheduler.address


@pytest.fixture
def folder(tmp_path, in_blocks, monkeypatch):
    """In two blocks, as each task costs Dask some milliseconds."""
    monkeypatch.setattr(sizes, "FEWEST_BLOCKS", 1)
    monkeypatch.setattr(sizes, "BLOCK_ROWS", 2100)
    monkeypatch.setattr(sharded, "RUN_ROWS", 2100)
    return partitioned(LOG, tmp_path / "log")


@pytest.fixture
def agree(cli, address, folder):
    def check(command, *outputs):
        def run(where):
            found = cli(command, where, "--json").json
            return found, [Path(name).read_bytes() for name in outputs]

        alone = run("")
        assert run(f"--scheduler {address}") == alone
        return alone[0]

    return check


def test_local_listens_on_loopback_alone_and_serves_no_page(started, client):
    assert {one.ip for one in started[2]} == {"127.0.0.1"}
    assert len(started[1]) == 2
    port = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.port)
    for page in ("/status", "/info/main/workers.html"):
        with closing(HTTPConnection("127.0.0.1", port, timeout=LONG)) as connection:
            connection.request("GET", page)
            assert connection.getresponse().status == 404


def test_learn_and_score(agree):
    assert agree("learn log --covariates site -o m.json", "m.json")["leaves"] > 5
    agree("score m.json log --fit")


def test_scan(agree):
    command = "scan log --time at --attrs alarm,site --window 1d -o out"
    assert agree(command, "out/incident_rows.csv")["incidents"]


def test_both_workers_share_the_items_and_refusals_come_back(address, tmp_path):
    def meet(_):  # so that a quick worker cannot take a slow one's items
        (tmp_path / str(os.getpid())).touch()
        deadline = time.monotonic() + LONG
        while len(list(tmp_path.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return os.getpid()

    cluster = executor_for(None, address)
    assert len(set(cluster.map(meet, range(2))) - {os.getpid()}) == 2
    (_, kept), *_ = cluster.keep(lambda size: (None, np.arange(size)), [10])
    assert list(cluster.map(lambda own: own[1:].load().tolist(), [kept[2:5]])) == [[3, 4]]
    with pytest.raises(es.SettingsError, match="at least 1"):
        list(cluster.map(lambda count: executor_for(count, None), [0]))


def test_large_arrays_travel_beside_the_pickle_and_arrive_fit_for_kernels(address):
    table = np.arange(1 << 18).reshape(2, -1)
    assert len(parcels.pack(lambda: table, lambda _: None).data) < 10_000

    def look(row):
        return table.flags.writeable, table.flags.aligned, table[1, -1] + row.sum()

    found = executor_for(None, address).map(look, table)
    assert list(found) == [(True, True, table[1, -1] + row.sum()) for row in table]


def test_a_table_is_let_go_after_work_that_took_a_while(address, monkeypatch):
    def work():
        table = np.ones(3)
        assert list(cluster.map(lambda at: time.sleep(0.3) or table[at], [0])) == [1]
        return weakref.ref(table)

    monkeypatch.setattr(clusters, "_GLANCE", 0.01)
    cluster = executor_for(None, address)
    gc.disable()  # A command seldom collects.
    try:
        assert work()() is None
    finally:
        gc.enable()


def test_a_result_that_is_slow_to_fetch_is_asked_for_once(address, monkeypatch):
    cluster, asked = executor_for(None, address), []
    gather = cluster.client._gather

    async def slowly(*arguments, **options):
        asked.append(arguments)
        await asyncio.sleep(0.2 * (len(asked) == 1))
        return await gather(*arguments, **options)

    monkeypatch.setattr(clusters, "_GLANCE", 0.02)
    monkeypatch.setattr(cluster.client, "_gather", slowly)
    assert list(cluster.map(abs, [-1])) == [1]
    assert len(asked) == 1


def test_a_program_that_ends_with_its_cluster_open_ends_quietly():
    program = "from eventscope.workers import executor_for; kept = executor_for(1, 'local')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_worker_of_another_version_is_refused(address, monkeypatch):
    cluster = executor_for(None, address)
    monkeypatch.setattr(parcels, "edition", lambda: "eventscope 9.9")
    with pytest.raises(ClusterError, match=r"a worker has eventscope 0.* this is eventscope 9\.9"):
        list(cluster.map(abs, [1]))  # as one that joins late
    cluster.close()
    with pytest.raises(ClusterError, match=r"the worker tcp.* Install the same"):
        executor_for(None, address)


def test_files_that_the_workers_cannot_see_are_named(cli, address, folder, monkeypatch):
    found = pieces.ParquetPiece.of
    elsewhere = folder.parent / "not mounted"
    monkeypatch.setattr(
        pieces.ParquetPiece, "of", lambda *file: replace(found(*file), path=elsewhere)
    )
    outcome = cli("scan log --scheduler", address)
    assert outcome.status == 2
    assert f"every worker must see it as {elsewhere}" in outcome.err


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler_is_explained(cli, folder, monkeypatch, listens):
    monkeypatch.setattr(joining, "CONNECTING", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        outcome = cli(f"learn log -o m.json --scheduler 127.0.0.1:{ours.getsockname()[1]}")
    assert outcome.status == 2
    assert "cannot reach a Dask scheduler at 127.0.0.1" in outcome.err


@pytest.mark.parametrize("scheduler", ["", "nonsense", "127.0.0.1:99999"])
def test_what_is_no_address_is_refused(scheduler):
    with pytest.raises(es.SettingsError, match="neither local nor an address"):
        es.PCIM(scheduler=scheduler).fit(LOG)


# The rest use the workers up.


def test_a_worker_that_is_killed_part_way_changes_nothing(started, address, folder, monkeypatch):
    victim = next(iter(started[1]))
    lock = threading.Lock()  # A progress callback need not be able to travel.
    monkeypatch.setattr(pieces.ParquetPiece, "load", None)  # The workers read the files.

    def kill(task, done, total):
        if task.startswith("Sweeping") and done == 1 < total:
            with lock:
                victim.kill()
                os.waitid(os.P_PID, victim.pid, os.WEXITED | os.WNOWAIT)

    roles = {"time": "at", "label": "alarm", "by": "host", "attrs": "alarm,site"}
    spread = es.read(folder, scheduler=address, **roles)  # Half of it will be lost.
    whole = es.read(folder, **roles)
    model = es.PCIM(windows=WINDOWS, scheduler=address).fit(spread, kill)
    alone = es.PCIM(windows=WINDOWS).fit(whole)
    assert victim.status() == psutil.STATUS_ZOMBIE
    assert_frame_equal(model.rules(), alone.rules(), check_exact=True)
    ours = model.forecast(spread, "flap in 0..1h", samples=50)
    assert_frame_equal(ours, alone.forecast(whole, "flap in 0..1h", samples=50), check_exact=True)
    scanned = es.CubeScope(window="1d", per="site", scheduler=address).scan(spread)
    assert scanned.to_json() == es.CubeScope(window="1d", per="site").scan(whole).to_json()


def test_a_cluster_without_workers_is_explained(started, address, monkeypatch):
    cluster = executor_for(None, address)
    monkeypatch.setattr(clusters, "PATIENCE", 0.2)
    monkeypatch.setattr(clusters, "_GLANCE", 0.1)
    monkeypatch.setattr(joining, "WAITING", 0.2)
    for worker in started[1]:
        worker.kill()
    with pytest.raises(ClusterError, match="has had no worker"):
        list(cluster.map(abs, [1]))
    cluster.close()
    with pytest.raises(ClusterError, match="has no workers"):
        executor_for(None, address)


def test_a_connection_that_ends_is_explained(started):
    cluster = started[0]
    waiting = cluster.submit(time.sleep, LONG)
    (closer := threading.Timer(0.2, cluster.client.close)).start()
    with pytest.raises(ClusterError, match="has ended"):
        cluster.wait(waiting)
    closer.join()
