"""What a user waits for on small jobs: help, the first run's compiling, and warm commands."""

from collections.abc import Iterator

from benchmarks.bench import EVENTSCOPE, Bench, print_table
from benchmarks.timing import run_once, run_warm


def run(bench: Bench) -> None:
    print_table(_measure(bench))


def _measure(bench: Bench) -> Iterator[dict[str, str]]:
    sequence, stream = bench.workload("abc"), bench.workload("regimes --scale 0.01")
    model = bench.folder / "small.json"
    commands = {
        "--help": [],
        "learn": [sequence, "-o", model],
        "rules": [model],
        "score": [model, sequence],
        "scan": [stream, "--attrs", "a,b,c"],
        "demo": ["-o", bench.folder / "demo"],
    }
    for name, arguments in commands.items():
        command = [EVENTSCOPE, name, *arguments]
        cold = run_once(command, NUMBA_CACHE_DIR=str(bench.folder / f"cache{name}"))
        yield {
            "Command": f"`{name}`",
            "First run": f"{cold.seconds:.2f} s",
            "Says it is compiling": "yes" if "Compiling" in cold.stderr else "no",
            "Warm": f"{run_warm(command, bench.repeat).seconds:.2f} s",
        }
