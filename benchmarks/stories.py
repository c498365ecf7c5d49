"""Small streams with known incidents, each of which must be found and timed, with no other."""

from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench, print_table, share, shared_script
from benchmarks.planted import Judged, judged
from benchmarks.windows import incidents, scan

_SEEDS = range(10)


def run(bench: Bench) -> None:
    print_table(rows(measure(bench)))


def measure(bench: Bench, **settings: Any) -> dict[str, dict[int, Judged]]:
    """By story and seed."""
    stories = shared_script("stories")

    def told(story: Any, seed: int) -> Judged:
        frame, truth = stories.tell(story, seed)
        return judged(truth, incidents(scan(frame, **settings)))

    return {
        story.__name__: {seed: told(story, seed) for seed in bench.seeds or _SEEDS}
        for story in stories.STORIES
        if bench.wants(story.__name__)
    }


def is_right(file: Judged) -> bool:
    return not file.others and all(verdict["timed"] for verdict in file.verdicts)


def rows(measured: dict[str, dict[int, Judged]]) -> Iterator[dict[str, str]]:
    for name, files in measured.items():
        verdicts = [verdict for file in files.values() for verdict in file.verdicts]
        yield {
            "Story": name,
            "Seeds that are right": share([is_right(file) for file in files.values()]),
            "Found": share([verdict["found"] for verdict in verdicts]),
            "Timed": share([verdict["timed"] for verdict in verdicts]),
            "Others": str(sum(file.others for file in files.values())),
            "Wrong seeds": ", ".join(str(s) for s, file in files.items() if not is_right(file)),
        }
