import argparse
import os
import platform
import re
import shlex
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    ablation,
    accuracy,
    detection,
    edges,
    false_alarms,
    forecasting,
    growth,
    kernels,
    large,
    learning_size,
    matrix,
    modelling,
    page,
    paper,
    planted,
    random_queries,
    scale,
    segmentation,
    series,
    speed,
    start_up,
    steadiness,
    stories,
    watching,
)
from benchmarks.bench import SHARED, Bench
from benchmarks.timing import yardstick

SUITES = {
    "detection": detection.run,
    "segmentation": segmentation.run,
    "modelling": modelling.run,
    "planted": planted.run,
    "stories": stories.run,
    "quiet": false_alarms.run,
    "series": series.run,
    "growth": growth.run,
    "ablation": ablation.run,
    "scaling": steadiness.scaling,
    "paper": paper.run,
    "speed": speed.run,
    "kernels": kernels.run,
    "matrix": matrix.run,
    "threads": scale.run_threads,
    "threads-large": scale.run_threads_large,
    "cluster": scale.run_cluster,
    "edges": edges.run,
    "start-up": start_up.run,
    "page": page.run,
    "forecast": forecasting.run_speed,
    "rare": forecasting.run_rare,
    "random-queries": random_queries.run,
    "likelihood": accuracy.run,
    "made-up": accuracy.run_made_up,
    "learning-size": learning_size.run,
    "large-scan": large.run_scan,
    "large-learn": large.run_learn,
    "taxi": accuracy.run_taxi,
    "watch": watching.speed,
    "watch-latency": watching.latency,
    "watch-memory": watching.memory,
    "watch-kills": watching.kills,
    "watch-kafka-kills": watching.kafka_kills,
}


def _seeds(text: str) -> range:
    ends = re.fullmatch(r"(\d+)\.\.(\d+)", text)
    if not ends or not (seeds := range(int(ends[1]), int(ends[2]) + 1)):
        raise argparse.ArgumentTypeError("give the first and the last, such as 100..103")
    return seeds


def arguments(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure eventscope.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; or all")
    parser.add_argument("--repeat", type=int, default=5, help="runs of each of our commands")
    parser.add_argument("--only", default="", metavar="PATTERN", help="some rows of a long suite")
    parser.add_argument("--seeds", type=_seeds, metavar="A..B", help="of the detector's suites")
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="COMMAND=PROGRAM",
        help="time PROGRAM beside our COMMAND (learn or scan), on the same file and options. If "
        'its last line is JSON with "seconds", that time counts; otherwise its whole run does.',
    )
    given = parser.parse_args(words)
    if unknown := set(given.suites) - SUITES.keys():
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    given.peer = peers = dict(peer.partition("=")[::2] for peer in given.peer)
    if not (peers.keys() <= {"learn", "scan"} and all(peers.values())):
        parser.error("--peer takes learn=PROGRAM or scan=PROGRAM")
    return given


def main() -> None:
    given = arguments()
    if not SHARED.is_dir():
        sys.exit("The benchmarks need the workloads and data in ../shared.")

    with tempfile.TemporaryDirectory() as folder:
        programs = {command: shlex.split(program) for command, program in given.peer.items()}
        bench = Bench(Path(folder), given.repeat, programs, yardstick(), given.only, given.seeds)
        print(
            f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}. "
            f"One yardstick is {bench.yardstick:.3f} s."
        )
        for name in given.suites or SUITES:
            print(f"\n## {name}\n", flush=True)
            SUITES[name](bench)


if __name__ == "__main__":
    main()
