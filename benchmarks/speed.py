"""The headline workloads on one thread: whole commands, the cores alone, and the peers."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.bench import EVENTSCOPE, Bench, print_table
from benchmarks.timing import call_warm, on_one_thread, run_once, run_warm


class Case(NamedTuple):
    command: str
    workload: str
    suffix: str
    reading: dict[str, Any]
    settings: dict[str, Any]
    peer_yardsticks: float  # as recorded in ../shared/baselines.md

    @property
    def options(self) -> list[str]:
        given = self.reading | self.settings
        return [word for key in given for word in (f"--{key.replace('_', '-')}", str(given[key]))]


WEB = Case(
    "learn",
    "web",
    "csv",
    {"start": 0, "end": 5184000},
    {
        "tests": "count",
        "windows": "0..3600,3600..86400,86400..604800",
        "thresholds": "1",
        "prior_rate": 3.171e-8,
        "prior_time": 86400,
        "kappa": 0.1,
    },
    1240,
)
NODES = Case(
    "learn",
    "nodes",
    "csv",
    {"start": 0, "end": 18576000},
    {
        "tests": "count",
        "windows": "0..0.0166667,0.0166667..1,1..60,60..3600,3600..inf",
        "thresholds": "1,4,16,64",
        "prior_rate": 1.1574e-7,
        "prior_time": 1,
        "kappa": 0.1,
    },
    1570,
)
REGIMES = Case(
    "scan",
    "regimes --scale 10",
    "parquet",
    {"attrs": "a,b,c"},
    {"tick": "1h", "window": "10h", "components": 8},
    228,
)


def run(bench: Bench) -> None:
    cases = (case for case in (WEB, NODES, REGIMES) if bench.wants(case.command))
    print_table(_measure(bench, case) for case in cases)


def _measure(bench: Bench, case: Case) -> dict[str, str]:
    file = bench.workload(case.workload, case.suffix)
    output = ["-o", bench.folder / "model.json"] if case.command == "learn" else []
    command = [EVENTSCOPE, case.command, file, *case.options, *output, "--threads", 1, "--json"]
    whole = run_warm(command, bench.repeat)
    core = on_one_thread(_time_core, case, file, bench.repeat)
    peer, peer_result, mark = case.peer_yardsticks * bench.yardstick, "not run", " (estimate)"
    if case.command in bench.peers:
        outside = run_once([*bench.peers[case.command], file, *case.options])
        said = _last_json(outside.stdout)
        peer, peer_result, mark = said.get("seconds", outside.seconds), _result(said), ""
    return {
        "Workload": f"`{case.command}` on `{case.workload}`",
        "Peer": f"{peer:.0f} s{mark}",
        "Whole command": f"{whole.seconds:.2f} s, {peer / whole.seconds:,.0f} times",
        "Core alone": f"{core:.2f} s, {peer / core:,.0f} times",
        "Peak memory": f"{whole.megabytes:,.0f} MB",
        "Our result": _result(json.loads(whole.stdout)),
        "Peer's result": peer_result,
    }


def _time_core(case: Case, file: Path, repeat: int) -> float:
    """From Python with the input loaded, as the peers are timed."""
    import eventscope as es

    events = es.read(file, **case.reading)
    calls: dict[str, Callable[[], object]] = {
        "learn": lambda: es.PCIM(**case.settings, threads=1).fit(events),
        "scan": lambda: es.CubeScope(**case.settings, threads=1).scan(events).incidents,
    }
    return call_warm(calls[case.command], repeat)


def _last_json(output: str) -> dict[str, Any]:
    try:
        said = json.loads(output.strip().rpartition("\n")[2])
    except ValueError:
        return {}
    return said if isinstance(said, dict) else {}


def _result(said: dict[str, Any]) -> str:
    if "leaves" in said and "log_likelihood" in said:
        return f"{said['leaves']:,} leaves, {said['log_likelihood']:,.1f} nats"
    regimes = said.get("regimes", "unknown")
    return f"{len(regimes) if isinstance(regimes, list) else regimes} regimes"
