"""A real scheduler and two worker processes, on loopback."""

import os
import socket
import tempfile
import threading
import time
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
from eventscope.events.large import pieces
from eventscope.workers import cluster as clusters
from eventscope.workers import executor_for, joining, parcels
from tests.scale.logs import alarms, partitioned

LOG = alarms()
WINDOWS = "0..5m,5m..1h"


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """What `--scheduler local` starts, and the worker processes. Nothing of it may outlast it."""
    scratch, before = tmp_path_factory.mktemp("scratch"), set(psutil.Process().children())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(scratch))
        cluster = executor_for(2, "local")
    joining._joined.clear()  # The tests reach it by its address, as any other.
    workers = set(psutil.Process().children()) - before
    yield cluster, workers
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
def folder(tmp_path, in_blocks):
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
    processes = [psutil.Process(), *started[1]]
    open_ports = [one for process in processes for one in process.net_connections()]
    assert {one.laddr.ip for one in open_ports if one.status == "LISTEN"} == {"127.0.0.1"}
    assert len(started[1]) == 2
    port = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.port)
    for page in ("/status", "/info/main/workers.html"):
        with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
            connection.request("GET", page)
            assert connection.getresponse().status == 404


def test_learn_score_and_forecast(agree):
    assert agree("learn log --covariates site -o m.json", "m.json")["leaves"] > 5
    agree("score m.json log --fit")
    assert agree("forecast m.json log --query 'flap in 0..1h' --samples 50")["forecasts"]


@pytest.mark.parametrize("options", ["", "--per site"])
def test_scan(agree, options):
    assert agree(f"scan log --window 1d {options} -o out", "out/incident_rows.csv")["incidents"]


def test_the_workers_read_the_files(address, folder, monkeypatch):
    alone = es.PCIM(windows=WINDOWS).fit(folder)
    monkeypatch.setattr(pieces.ParquetPiece, "load", None)
    lock = threading.Lock()  # A progress callback need not be able to travel.
    shared = es.PCIM(windows=WINDOWS, scheduler=address)
    assert_frame_equal(shared.fit(folder, lambda *_: lock).rules(), alone.rules())


def test_both_workers_share_the_items_and_refusals_come_back(address):
    cluster = executor_for(None, address)
    assert len(set(cluster.map(lambda _: os.getpid(), range(8))) - {os.getpid()}) == 2
    (_, kept), *_ = cluster.keep(lambda size: (None, np.arange(size)), [10])
    assert list(cluster.map(lambda own: own[1:].load().tolist(), [kept[2:5]])) == [[3, 4]]
    with pytest.raises(es.SettingsError, match="at least 1"):
        list(cluster.map(lambda count: executor_for(count, None), [0]))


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


def test_a_worker_that_is_killed_part_way_changes_nothing(started, address, folder):
    victim = next(iter(started[1]))

    def kill(task, done, total):
        if task.startswith("Sweeping") and done == 1 < total:
            victim.kill()

    stream = es.read(folder, needs="stream", scheduler=address)  # Half of it will be lost.
    model = es.PCIM(windows=WINDOWS, scheduler=address).fit(folder, kill)
    alone = es.PCIM(windows=WINDOWS).fit(folder)
    assert victim.status() == psutil.STATUS_ZOMBIE
    assert_frame_equal(model.rules(), alone.rules(), check_exact=True)
    ours, theirs = (one.forecast(folder, "flap in 0..1h", samples=50) for one in (model, alone))
    assert_frame_equal(ours, theirs, check_exact=True)
    scanned = es.CubeScope(window="1d", per="site", scheduler=address).scan(stream)
    assert scanned.to_json() == es.CubeScope(window="1d", per="site").scan(folder).to_json()


def test_a_cluster_without_workers_is_explained(started, address, monkeypatch):
    monkeypatch.setattr(clusters, "PATIENCE", 0.5)
    monkeypatch.setattr(joining, "WAITING", 0.3)
    cluster = executor_for(None, address)
    for worker in started[1]:
        worker.kill()
    with pytest.raises(ClusterError, match="has had no worker"):
        list(cluster.map(abs, [1]))
    cluster.close()
    with pytest.raises(ClusterError, match="has no workers"):
        executor_for(None, address)


def test_a_connection_that_ends_is_explained(started):
    cluster = started[0]
    waiting = cluster.map(time.sleep, [5])
    threading.Timer(0.3, cluster.client.close).start()
    with pytest.raises(ClusterError, match="has ended"):
        list(waiting)
