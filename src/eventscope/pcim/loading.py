"""A model file, checked and read. People write these by hand, so nothing in it is trusted."""

import json
import math
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PositiveInt, ValidationError, model_validator

from eventscope.errors import InputError, LimitError
from eventscope.events.clock import DAY, Scale
from eventscope.pcim.context_tests import CalendarTest, RegimeTest
from eventscope.pcim.model import (
    FEATURE_COUNTS,
    ROLES,
    Direction,
    Edge,
    Feature,
    Leaf,
    Model,
    Prior,
    Split,
    Sum,
    Tree,
    cause,
)
from eventscope.pcim.saving import FORMAT
from eventscope.pcim.stored_tables import StoredComponents, StoredRegimes
from eventscope.pcim.stored_tests import Amount, Part, PositiveAmount, StoredTest, Window
from eventscope.text import printable, quoted

Count = Annotated[int, Field(ge=0, lt=2**63, strict=True)]
# A running model sums a label's log factors in fixed point, which has room for this much.
_MAX_LOG_FACTORS = 8e6
_LONGEST_WINDOW = 1000 * 365 * DAY  # of a scan
MAX_DEPTH = 5_000  # Each rule spells out its path, so the rules grow as the square of the depth.


class _Feature(Window):
    weight: Annotated[float, Field(strict=True)]
    per: PositiveAmount | None = None
    count: Count | None = None
    exposure: Amount | None = None
    gain: float | None = None


class _Node(Part):
    rate: Amount | None = None
    factor: PositiveAmount | None = None
    shared: Annotated[Count, Field(gt=0)] | None = None
    count: Count | None = None
    exposure: Amount | None = None
    test: StoredTest | None = None
    gain: float | None = None
    yes: "_Node | None" = None
    no: "_Node | None" = None
    subtree: str | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = {key for key, value in vars(self).items() if value is not None}
        forms = ({"rate"}, {"rate", "count", "exposure"}, {"test", "yes", "no"}, {"subtree"})
        if given - {"gain", "shared" if self.rate is not None else ""} not in (*forms, {"factor"}):
            raise ValueError(
                "a node holds a rate (with both count and exposure, or neither), "
                "or a test with yes and no, or a subtree, or in a sum a factor"
            )
        return self


class _Sum(Part):
    rate: Amount
    ceiling: Amount
    follows_common: bool = False
    trees: list[_Node]

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.ceiling < self.rate:
            raise ValueError("the ceiling must be no less than the rate")
        return self


class _Prior(Part):
    rate: PositiveAmount
    time: PositiveAmount


class _Edge(Part):
    cause: str
    effect: str
    gain: Amount | None = None
    lag: Amount | None = None
    direction: Direction
    near: Amount = 0
    far: Amount | None = None
    linked: bool = False


class _File(Part):
    format: str
    clock: Literal["number", "date"]
    zone: ZoneInfo | None = None
    time_unit: Literal["ms", "s", "m", "h", "d"] | None = None
    roles: dict[str, str] = Field({})
    training: dict[str, Any] = Field({})
    trees: Annotated[dict[str, _Node], Field(min_length=1)]
    subtrees: dict[str, _Node] = Field({})
    features: dict[str, list[_Feature]] = Field({})
    ceilings: dict[str, PositiveAmount] = Field({})
    sums: dict[str, _Sum] = Field({})
    common: list[_Node] = Field([])
    priors: dict[str, _Prior] = Field({})
    batches: dict[str, Annotated[dict[PositiveInt, PositiveInt], Field(min_length=1)]] = Field({})
    pools: dict[str, list[str]] = Field({})
    links: list[tuple[str, str]] = Field([])
    components: StoredComponents | None = None
    regimes: StoredRegimes | None = None
    edges: list[_Edge] | None = None


def load_model(path: str | os.PathLike[str]) -> Model:
    try:
        document = json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats)
        json.dumps(document, ensure_ascii=False).encode()  # Half a \u pair could not be written.
    except KeyError as repeat:
        raise InputError(
            f"{path}: the key {quoted(repeat.args[0])} is given twice in one object. Keep one."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a model: it is not valid JSON ({error}). "
            "`eventscope learn` makes one from events."
        ) from error
    found = document.get("format") if isinstance(document, dict) else None
    if found != FORMAT:
        newer = str(found).startswith(FORMAT.rstrip("0123456789"))
        raise InputError(
            f"{path} has the format {quoted(str(found))}. Upgrade eventscope to read it."
            if newer
            else f'{path} is not a model: it lacks "format": "{FORMAT}".'
        )
    try:
        return _model(_File.model_validate(document))
    except ValidationError as error:
        fault = error.errors()[0]
        place = printable(".".join(map(str, fault["loc"][:30])))
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "recursion_loop":
            cause = "nested too deeply; move deep branches to subtrees"
        raise InputError(f"{path}, at {place}: {printable(cause)}.") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return fields


def _model(file: _File) -> Model:
    unused = dict(file.subtrees)
    trees = {label: _flattened(root, unused) for label, root in file.trees.items()}
    common = [_flattened(root, unused, "factor") for root in file.common]
    sums = {label: _sum(label, own, file, common, unused) for label, own in file.sums.items()}
    planted = [*trees.values(), *common, *(tree for own in sums.values() for tree in own.trees)]
    tests = [node.test for tree in planted for node in tree if isinstance(node, Split)]
    _check_shared(trees)
    if file.clock != "date" and any(isinstance(test, CalendarTest) for test in tests):
        raise ValueError('a calendar test needs "clock": "date"')
    for regime in (test.regime for test in tests if isinstance(test, RegimeTest)):
        if not (file.regimes and regime in file.regimes.names):
            raise ValueError(f"the regime {quoted(regime)} is used, but is not named in regimes")
    if file.components:
        for name in sorted(trees.keys() - file.components.names):
            raise ValueError(f"the label {quoted(name)} has a tree, but is not named in components")
    if file.regimes and file.clock == "date" and file.regimes.window > _LONGEST_WINDOW:
        raise ValueError("the window of regimes may be at most 1,000 years")
    tested = [label for test in tests if (label := cause(test)) is not None]
    tested += [feature.label for own in file.features.values() for feature in own]
    tested += [label for edge in file.edges or [] for label in (edge.cause, edge.effect)]
    for label in [*tested, *file.features, *sums, *file.priors, *file.batches, *file.pools]:
        if label not in trees:
            raise ValueError(f"the label {quoted(label)} is used, but has no entry in trees")
    for label, ceiling in file.ceilings.items():
        if not file.features.get(label) or ceiling < (file.trees[label].rate or 0):
            raise ValueError(f"the ceiling of {quoted(label)} needs features and a rate below it")
    for role in file.roles.keys() - ROLES:
        raise ValueError(f"{quoted(role)} is not one of the roles: {', '.join(ROLES)}")
    return Model(
        scale=Scale(file.clock, file.zone.key if file.zone else "UTC", file.time_unit),
        trees=trees,
        features={
            label: _features(label, own, trees[label])
            for label, own in file.features.items()
            if own
        },
        ceilings=file.ceilings,
        sums=sums,
        common=common,
        priors={label: Prior(prior.rate, prior.time) for label, prior in file.priors.items()},
        batches=file.batches,
        pools=file.pools,
        links=file.links,
        components=file.components.table if file.components else None,
        regimes=file.regimes.table if file.regimes else None,
        edges=None if file.edges is None else [Edge(**vars(edge)) for edge in file.edges],
        roles=file.roles,
        training=file.training,
    )


def _features(label: str, given: list[_Feature], tree: Tree) -> list[Feature]:
    if len(tree) > 1:
        raise ValueError(f"{quoted(label)} has features, so its tree must be a single rate")
    features = [
        Feature(each.label, *each.ends, each.weight, each.count, each.exposure, each.gain, each.per)
        for each in given
    ]
    reach = sum(abs(each.weight) * each.value(FEATURE_COUNTS[-1]) for each in features)
    _check_reach(reach, f"the features of {quoted(label)}", "give them smaller weights")
    return features


def _sum(label: str, given: _Sum, file: _File, common: list[Tree], unused: dict[str, _Node]) -> Sum:
    if file.features.get(label):
        raise ValueError(f"{quoted(label)} may have features or a sum, but not both")
    trees = [_flattened(root, unused, "factor") for root in given.trees]
    reach = sum(
        max(abs(math.log(node.rate)) for node in tree if isinstance(node, Leaf))
        for tree in trees + common
    )
    _check_reach(reach, f"the sum of {quoted(label)}", "give it factors nearer to 1")
    return Sum(given.rate, given.ceiling, trees, given.follows_common)


def _check_reach(reach: float, terms: str, cure: str) -> None:
    if not reach <= _MAX_LOG_FACTORS:
        raise ValueError(f"{terms} could move its log rate by over {_MAX_LOG_FACTORS:,.0f}; {cure}")


def _check_shared(trees: dict[str, Tree]) -> None:
    rates: dict[int, float] = {}
    for leaf in (node for tree in trees.values() for node in tree if isinstance(node, Leaf)):
        if leaf.shared and rates.setdefault(leaf.shared, leaf.rate) != leaf.rate:
            raise ValueError(f'the leaves with "shared": {leaf.shared} must have one rate')


def _flattened(root: _Node, unused: dict[str, _Node], amount: str = "rate") -> Tree:
    """Takes each subtree out of `unused` as it is met, which also rules out cycles."""
    tree: Tree = []
    queue = [(root, 0)]
    for node, depth in queue:
        if depth > MAX_DEPTH:
            raise LimitError(
                f"The model has a tree over {MAX_DEPTH:,} tests deep, which is the limit. "
                "Balance the tree, or learn it with a smaller --kappa."
            )
        while node.subtree is not None:
            if node.subtree not in unused:
                raise ValueError(f"the subtree {quoted(node.subtree)} is missing or used twice")
            node = unused.pop(node.subtree)
        if node.test and node.yes and node.no:
            tree.append(Split(node.test.test, len(queue), len(queue) + 1, node.gain))
            queue += [(node.yes, depth + 1), (node.no, depth + 1)]
        elif (value := getattr(node, amount)) is None:
            raise ValueError("a leaf holds a factor in sums and common, and a rate in trees")
        else:
            tree.append(Leaf(value, node.count, node.exposure, node.shared))
    return tree
