"""What the detector loses when one of its parts is taken out."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import planted, stories
from benchmarks.bench import Bench, print_table, share
from benchmarks.quiet import KINDS, quiet
from benchmarks.windows import scan
from eventscope.detect.offline import findings, leaders, review, series
from eventscope.detect.offline.expectation import Cycles
from eventscope.detect.offline.findings import Examiner
from eventscope.detect.offline.search import PEAK
from eventscope.detect.offline.turnover import Life

_SEEDS = range(2)


def _without_panels(is_dropped: Any) -> AbstractContextManager[Any]:
    examine = Examiner._examine

    def others(self: Examiner, number: int, panel: series.Panel) -> Any:
        return [] if is_dropped(panel) else examine(self, number, panel)

    return patch.object(Examiner, "_examine", others)


def _no_peers(self: Examiner, _: series.Panel, bounds: Any) -> Any:
    return np.ones((len(bounds), 2, self._rungs + 1))


_FLAT = Cycles.of(None)
_PARTS = {
    "Nothing": nullcontext,
    "Cycles": lambda: patch.object(Cycles, "of", lambda _: _FLAT),
    "Pairs": lambda: _without_panels(lambda panel: len(panel.family.attributes) > 1),
    "Values not met lately": lambda: _without_panels(lambda panel: panel.measure == "fresh"),
    "Levels of quantities": lambda: _without_panels(lambda panel: panel.measure == "level"),
    "Tied rows as one arrival": lambda: patch.object(series, "_TIED", math.inf),
    "Steps and drifts": lambda: patch.object(
        findings, "lasting_changes", lambda *_: [np.zeros(0, PEAK)] * 2
    ),
    "Refits without the peaks": lambda: patch.object(findings, "ROUNDS", 1),
    "Tails of like slices": lambda: patch.object(Examiner, "_peer_scales", _no_peers),
    "Peaks of the family": lambda: patch.object(findings, "surprise", lambda *_: math.inf),
    "Turnover": lambda: patch.object(Life, "explains", lambda *_: False),
    "A flat base under bursts": lambda: patch.object(findings, "has_bursts", lambda _: False),
    "The test for a record": lambda: patch.object(leaders, "is_record", lambda *_: True),
    "Gatekeeping": lambda: patch.object(review, "_listed", lambda found, _: [x for x, _ in found]),
}


def run(bench: Bench) -> None:
    print_table(_rows(bench))


def _rows(bench: Bench) -> Iterator[dict[str, str]]:
    whole = replace(bench, only="", seeds=bench.seeds or _SEEDS)
    calm = [quiet(kind, seed) for kind in KINDS for seed in whole.seeds or ()]
    for part in filter(bench.wants, _PARTS):
        with _PARTS[part]():
            *_, mean = planted.rows(planted.measure(whole))
            told = [file for files in stories.measure(whole).values() for file in files.values()]
            yield {
                "Taken out": part,
                **{key: mean[key] for key in ("Found", "Timed", "Others a file")},
                "Stories right": share([stories.is_right(file) for file in told]),
                "Quiet files with an incident": share([len(scan(f).incidents) > 0 for f in calm]),
            }
