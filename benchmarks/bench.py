"""What every suite is handed: a scratch folder, the workloads, and a way to print a table."""

import importlib.util
import re
import subprocess
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType

SHARED = Path(__file__).resolve().parents[2] / "shared"
EVENTSCOPE = str(Path(sys.executable).with_name("eventscope"))
SEEDS = range(20)  # of a suite with no protocol of its own


@dataclass(frozen=True)
class Bench:
    folder: Path
    repeat: int
    peers: dict[str, list[str]]  # by the command of ours that they stand beside
    yardstick: float
    only: str = ""  # a pattern for the names of the matrix's rows
    seeds: range | None = None  # None leaves them to the suite

    def wants(self, name: str) -> bool:
        return bool(re.search(self.only, name))

    def workload(self, recipe: str, suffix: str = "csv") -> Path:
        """A file from ../shared/workloads.py, such as `regimes --scale 10`."""
        kind, *options = recipe.split()
        path = self.folder / f"{kind}{''.join(options)}.{suffix}"
        if not path.exists():
            command = [sys.executable, SHARED / "workloads.py", kind, path, *options]
            subprocess.run(command, check=True, capture_output=True)
        return path


@cache
def shared_script(name: str) -> ModuleType:
    """A script of ../shared, imported in place."""
    spec = importlib.util.spec_from_file_location(name, SHARED / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def share(flags: Collection[bool]) -> str:
    return f"{sum(flags):,} of {len(flags):,}" if len(flags) else ""


def print_table(rows: Iterable[dict[str, str]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    for index, row in enumerate(rows):
        if not index:
            print("|", " | ".join(row), "|")
            print("|" + "---|" * len(row))
        print("|", " | ".join(row.values()), "|", flush=True)
    print()
