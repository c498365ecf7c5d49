"""A model as the JSON text of its file. docs/model-file.md describes the format."""

import json
import math
from dataclasses import asdict
from typing import Any

from eventscope.pcim.model import CountTest, Feature, Leaf, Model, Test, Tree

FORMAT = "eventscope.pcim/1"
# JSON readers limit nesting, so deeper branches go on in `subtrees`.
MAX_NESTING = 24


def model_text(model: Model) -> str:
    subtrees: dict[str, Any] = {}
    trees = {label: _nested(tree, subtrees) for label, tree in model.trees.items()}
    optional = {
        "subtrees": subtrees,
        "features": {label: list(map(_feature, own)) for label, own in model.features.items()},
        "ceilings": model.ceilings,
        "sums": {
            label: vars(own) | {"trees": [_nested(tree, subtrees, "factor") for tree in own.trees]}
            for label, own in model.sums.items()
        },
        "common": [_nested(tree, subtrees, "factor") for tree in model.common],
        "priors": {label: prior._asdict() for label, prior in model.priors.items()},
        "batches": model.batches,
        "pools": model.pools,
        "links": model.links,
        "components": model.components and asdict(model.components),
        "regimes": model.regimes and asdict(model.regimes),
    }
    heading = {
        "zone": model.scale.zone if model.scale.kind == "date" else None,
        "time_unit": model.scale.time_unit,
        "roles": model.roles,
        "training": model.training,
    }
    document = {
        "format": FORMAT,
        "clock": model.scale.kind,
        **{key: value for key, value in heading.items() if value},
        "trees": trees,
        **{key: value for key, value in optional.items() if value},
        **({} if model.edges is None else {"edges": list(map(vars, model.edges))}),
    }
    return _laid_out(document, "") + "\n"


def _known(part: object) -> dict[str, Any]:
    return {key: value for key, value in vars(part).items() if value is not None}


def _far(far: float) -> float | None:
    return None if far == math.inf else far


def _test(test: Test) -> dict[str, Any]:
    fields = (
        {"kind": "count", **test._asdict()}
        if isinstance(test, CountTest)
        else {"kind": test.kind, **_known(test)}
    )
    return {key: _far(value) if key == "far" else value for key, value in fields.items()}


def _feature(feature: Feature) -> dict[str, Any]:
    return _known(feature) | {"far": _far(feature.far)}


def _nested(tree: Tree, subtrees: dict[str, Any], amount: str = "rate") -> dict[str, Any]:
    written: list[dict[str, Any]] = [{} for _ in tree]
    depths = [0] * len(tree)
    for place, node in enumerate(tree):
        fields = {amount if key == "rate" else key: value for key, value in _known(node).items()}
        if not isinstance(node, Leaf):
            fields["test"] = _test(node.test)
            for side in ("yes", "no"):
                child = fields.pop(side)  # Put back last, so that the branches close the object.
                depths[child] = depths[place] + 1
                fields[side] = written[child]
                if depths[child] % MAX_NESTING == 0:
                    name = str(len(subtrees) + 1)
                    subtrees[name], fields[side] = written[child], {"subtree": name}
        written[place].update(fields)
    return written[0]


_on_one_line = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def _laid_out(value: Any, indent: str) -> str:
    """Indented JSON with a test, a leaf, a feature or a tree of a sum to a line."""
    inner = indent + "  "
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return "[\n" + ",\n".join(inner + _on_one_line(item) for item in value) + f"\n{indent}]"
    if not (isinstance(value, dict) and any(isinstance(v, dict | list) for v in value.values())):
        return _on_one_line(value)
    lines = (f"{inner}{_on_one_line(key)}: {_laid_out(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
