"""The three-label model of ../shared/workloads.py, and its independent sampler."""

import json
import runpy
from pathlib import Path
from typing import Any

import eventscope as es
from benchmarks.bench import SHARED

_WORKLOADS = runpy.run_path(str(SHARED / "workloads.py"))

sample = _WORKLOADS["abc"]
UNITS_A_SCALE = 2_000


def true_model(folder: Path, copies: int = 1, seed: int = 0) -> es.PCIM:
    suffixes = [""] if copies == 1 else [str(copy + 1) for copy in range(copies)]
    trees = {
        label + suffix: _node(tree, suffix)
        for suffix in suffixes
        for label, tree in _WORKLOADS["ABC_RULES"].items()
    }
    path = folder / "abc.json"
    path.write_text(json.dumps({"format": "eventscope.pcim/1", "clock": "number", "trees": trees}))
    return es.load(path, seed=seed, threads=1)


def _node(tree: Any, suffix: str) -> dict[str, Any]:
    if not isinstance(tree, tuple):
        return {"rate": tree}
    (label, near, far), yes, no = tree
    test = {"kind": "count", "label": label + suffix, "near": near, "far": far, "at_least": 1}
    return {"test": test, "yes": _node(yes, suffix), "no": _node(no, suffix)}
