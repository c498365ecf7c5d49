"""From `--scheduler` to a cluster that is fit to work on."""

import asyncio
import logging
import os
import re
import subprocess
import sys
import tempfile
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from eventscope.errors import ClusterError, SettingsError
from eventscope.extras import import_extra
from eventscope.text import printable, quoted

if TYPE_CHECKING:
    from eventscope.workers.cluster import Cluster

LOCAL = "local"
CONNECTING = 4.0  # seconds
WAITING = 10.0  # seconds, for a first worker
_STARTING = 120.0  # seconds, for local ones
_LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):(?P<port>\d{1,5})")

_joined: "weakref.WeakValueDictionary[str, Cluster]" = weakref.WeakValueDictionary()


def join(scheduler: str, local_workers: int) -> "Cluster":
    match = _ADDRESS.fullmatch(str(scheduler))
    if scheduler != LOCAL and not (match and int(match["port"]) < 2**16):
        raise SettingsError(
            f"--scheduler: {quoted(str(scheduler))} is neither local nor an address such as "
            "tcp://10.0.0.5:8786."
        )
    if (cluster := _joined.get(scheduler)) is not None and cluster.is_open:
        return cluster
    distributed = import_extra("distributed", extra="cluster", needed_by="--scheduler")
    from eventscope.workers.cluster import Cluster

    with ExitStack() as resources:
        is_local = scheduler == LOCAL
        address = _start(distributed, local_workers, resources) if is_local else scheduler
        client = _connect(distributed, address, resources)
        try:
            client.wait_for_workers(*((local_workers, _STARTING) if is_local else (1, WAITING)))
        except TimeoutError:
            raise ClusterError(
                f"--scheduler: {scheduler} has no workers. Start some with: dask worker {address}"
            ) from None
        _check_workers(client)
        cluster = _joined[scheduler] = Cluster(client, scheduler, resources.pop_all())
    return cluster


def _connect(distributed: Any, address: str, resources: ExitStack) -> Any:
    async def greet() -> None:  # A client would wait for ever on a port that does not answer.
        security = distributed.Security().get_connection_args("client")
        async with distributed.rpc(address, timeout=CONNECTING, connection_args=security) as peer:
            identity = await asyncio.wait_for(peer.identity(), CONNECTING + 1)
        if identity["type"] != "Scheduler":
            raise OSError(f"a {identity['type']} answers there")

    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs a loop.
            thread.submit(asyncio.run, greet()).result()
    except Exception as error:  # Another kind of server can answer anything.
        cause = printable(str(error.__cause__ or error).rpartition(": ")[2][:120]) or "no answer"
        raise ClusterError(
            f"--scheduler: cannot reach a Dask scheduler at {address} ({cause}). "
            "Check the address, and that the scheduler is running."
        ) from None
    client = distributed.Client(address, set_as_default=False)
    resources.callback(client.close)
    return client


def _check_workers(client: Any) -> None:
    from eventscope.workers.parcels import check_edition, edition

    def own_edition() -> str:  # Nested, so that it travels whole to a worker without eventscope.
        try:
            from eventscope.workers.parcels import edition
        except ImportError as error:
            return f"no eventscope that works ({error})"
        return edition()

    for worker, theirs in client.run(own_edition, on_error="ignore").items():
        check_edition(edition(), theirs, f"the worker {worker}")


def _start(distributed: Any, workers: int, resources: ExitStack) -> str:
    """A scheduler in this process, and workers that end when it does.

    Dask's own way to start them would run the user's script again in each.
    """
    import dask.config

    folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="eventscope-"))
    plain = {"distributed.scheduler.http.routes": [], "distributed.worker.profile.enabled": False}
    with dask.config.set({"temporary-directory": folder, **plain}):
        scheduler = distributed.LocalCluster(
            n_workers=0,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False, "worker_ttl": None},
            silence_logs=logging.CRITICAL,
        )
    resources.callback(scheduler.close)
    address: str = scheduler.scheduler_address
    command = [
        *(sys.executable, "-P", "-m", "distributed.cli.dask_worker", address, "--host", _LOOPBACK),
        *("--no-nanny", "--nthreads=1", "--no-dashboard", f"--dashboard-address={_LOOPBACK}:0"),
        f"--death-timeout={_STARTING}",
    ]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "POLARS_MAX_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "DASK_TEMPORARY_DIRECTORY": folder,
        "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
        "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        "DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False",  # Nothing would wake it.
    }
    silent = subprocess.DEVNULL
    for _ in range(workers):
        worker = subprocess.Popen(
            command, env=environment, stdin=silent, stdout=silent, stderr=silent
        )
        resources.callback(worker.wait)
        resources.callback(worker.kill)
    return address
