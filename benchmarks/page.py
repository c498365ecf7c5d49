"""The report's size, and the time that Chromium takes to draw all of it."""

import shutil
import time
from collections.abc import Iterator

from benchmarks import shapes
from benchmarks.bench import EVENTSCOPE, SHARED, Bench, print_table
from benchmarks.timing import run_once

_FILES = (
    "streams/green_taxi_2020.parquet",
    "streams/alerts_fox.parquet",
    "sequences/mira_fatal.csv.gz",
)


def run(bench: Bench) -> None:
    print_table(_measure(bench))


def _measure(bench: Bench) -> Iterator[dict[str, str]]:
    from playwright.sync_api import sync_playwright

    many, saved = bench.folder / "1,000 labels.parquet", bench.folder / "page.html"
    shapes.write(shapes.SHAPES["1,000 labels"](1_000_000), many)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for events in (*(SHARED / "data" / name for name in _FILES), many):
            run_once([EVENTSCOPE, "report", events, "-o", saved])
            page = browser.new_page(offline=True)
            began = time.perf_counter()
            page.goto(saved.as_uri())
            page.wait_for_selector(".chart:not(.drawn)", state="detached")
            yield {
                "Events": events.name,
                "Page": f"{saved.stat().st_size / 1e6:.1f} MB",
                "Every chart drawn": f"{time.perf_counter() - began:.1f} s",
            }
            page.close()
