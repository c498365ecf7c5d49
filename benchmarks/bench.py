"""What every suite is handed: a scratch folder, the workloads, and a way to print a table."""

import re
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
EVENTSCOPE = str(Path(sys.executable).with_name("eventscope"))


@dataclass(frozen=True)
class Bench:
    folder: Path
    repeat: int
    peers: dict[str, list[str]]  # by the command of ours that they stand beside
    yardstick: float
    only: str = ""  # a pattern for the names of the matrix's rows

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


def print_table(rows: Iterable[dict[str, str]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    for index, row in enumerate(rows):
        if not index:
            print("|", " | ".join(row), "|")
            print("|" + "---|" * len(row))
        print("|", " | ".join(row.values()), "|", flush=True)
    print()
